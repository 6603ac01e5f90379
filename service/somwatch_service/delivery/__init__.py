"""Getting committed alarm events to webhooks and to people, at least once, and never giving up in silence."""

"""Normal operation: what each sensor should read, given the others, and how far it is from that."""

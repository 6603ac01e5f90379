"""Other people's text, made fit to show."""


def printable(text: object) -> str:
    """Names come from producers, and must not be able to send control codes or begin a line of their own."""
    return "".join(c if c.isprintable() else " " for c in str(text))

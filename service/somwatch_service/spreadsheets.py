"""Text in the CSV that somwatch writes."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def as_plain_text(text: str) -> str:
    """A spreadsheet would run text that begins like a formula. A leading apostrophe keeps it text."""
    return f"'{text}" if _FORMULA.match(text) else text

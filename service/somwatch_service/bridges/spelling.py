"""Which name was probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches

from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import quoted

LIKENESS = 0.8  # one slip in a name of four letters or more


def nearest(name: str, known: Iterable[str]) -> str | None:
    spellings = {plain_name(other): other for other in known}
    close = get_close_matches(plain_name(name), spellings, 1, LIKENESS)
    return spellings[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to add to a complaint, with its leading space, or nothing."""
    return f" Is it {quoted(meant)}?" if (meant := nearest(name, known)) else ""

"""What a cell in a column of labels means, however it was typed."""

import re

from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.patterns import key
from somwatch.recordings.recording import NORMAL

_EMPTY = ("", "-", "na", "n/a", "#n/a", "<na>", "nan", "null")  # what programs write for no value


class Spellings:
    """The labels of one table. Those that differ only in case or spacing are one, spelled as first seen."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._first: dict[str, str] = {}

    def label(self, text: str, column: str = "label") -> str:
        """`normal`, a fault's name, or "". In a column of flags or codes, 0 and false are normal."""
        word = plain_name(text)
        if code := re.fullmatch(r"([0-9]+)(?:[.,]0+)?", word):
            word = code[1]
        if word in _EMPTY:
            return ""
        if word in (NORMAL, "0", "false"):
            return NORMAL
        if word == "true":
            return column
        if code:
            return word if key(column) == "label" else f"{column}_{word}"
        first = self._first.setdefault(word, text)
        if first != text:
            self._notes.add(f"the label {quoted(text)} was read as {quoted(first)}.")
        return first

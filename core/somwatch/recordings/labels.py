"""What a cell in a column of labels means, however it was typed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from somwatch.recordings.names import as_known, plain_name
from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.patterns import key
from somwatch.recordings.recording import NORMAL, Recording

_EMPTY = ("", "-", "na", "n/a", "#n/a", "<na>", "nan", "null")  # what programs write for no value
_HEALTHY = (NORMAL, "healthy", "no fault", "fault free", "fault-free")
# Control characters, line separators, halves of surrogate pairs, and what reverses the direction of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")


def one_line(label: str) -> str:
    """A label that is safe in a terminal, a log and a mail's subject: with blanks for control characters."""
    return _CONTROL.sub(" ", label).strip() if _CONTROL.search(label) else label


def says_healthy(texts: Iterable[str]) -> bool:
    """Whether any of these is a label for normal operation."""
    return any(plain_name(text) in _HEALTHY for text in texts)


class Spellings:
    """The labels of one table. Those that differ only in case or spacing are one, spelled as first seen."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._first: dict[str, str] = {}

    def label(self, text: str, column: str = "label") -> str:
        """`normal`, a fault's name, or "". In a column of flags or codes, 0 and false are normal."""
        text, word = unicodedata.normalize("NFC", text).replace("\xa0", " "), plain_name(text).rstrip(".")
        if code := re.fullmatch(r"([0-9]+)(?:[.,]0+)?", word):
            word = code[1]
        if word in _EMPTY:
            return ""
        if word in (*_HEALTHY, "0", "false"):
            return NORMAL
        if word == "true":
            return column
        if code:
            return word if key(column) == "label" else f"{column}_{word}"
        first = self._first.setdefault(word, text)
        if first != text:
            self._notes.add(f"the label {quoted(text)} was read as {quoted(first)}.")
        return first


def with_one_spelling(recordings: Iterable[Recording], faults: Sequence[str] = ()) -> Iterator[Recording]:
    """The recordings with each fault spelled as in `faults`, or else as first seen."""
    known: dict[str, list[str]] = {}
    for name in (NORMAL, *faults):
        known.setdefault(plain_name(name), []).append(name)

    def spelled(name: str) -> str:
        name = one_line(name)
        return as_known(name, known.setdefault(plain_name(name), [name]))

    for recording in recordings:
        labels, notes = recording.labels, list(recording.notes)
        for label in () if labels is None else dict.fromkeys(labels.tolist()):
            if labels is not None and spelled(label) != label:
                labels = labels.copy()
                labels[labels == label] = spelled(label)
                notes.append(f"The label {quoted(label)} was read as {quoted(spelled(label))}.")
        advice = {spelled(fault): text for fault, text in recording.advice.items()}
        yield replace(recording, labels=labels, advice=advice, notes=tuple(notes))

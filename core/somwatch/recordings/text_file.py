"""A text file as whole lines of UTF-8 that end in a line feed. ASCII is passed on as it is."""

import gzip
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from somwatch.recordings.notes import Notes

MAX_LINE = 1_000_000  # characters
_SAMPLE_BYTES = 1 << 18


class TextFile:
    """One pass over a file."""

    def __init__(self, file: gzip.GzipFile | io.BufferedReader, notes: Notes) -> None:
        self._notes = notes
        start = file.read(_SAMPLE_BYTES) + file.readline(MAX_LINE)
        file.seek(0)
        # ASCII does not show the encoding, so that waits for the first lines with anything else.
        self._encoding = None if start.isascii() and b"\0" not in start else self._detect(start)
        self._plain = file if isinstance(file, io.BufferedReader) else None
        self._read: Callable[[int], bytes] = file.read
        self._readline: Callable[[int], bytes] = file.readline
        if self._encoding == "utf_16":
            self._through(io.TextIOWrapper(file, "utf_16", "replace"), "utf_8")
            self._encoding = "utf_8"
        elif b"\r" in start and re.search(rb"\r[^\n]", start):
            self._through(io.TextIOWrapper(file, "latin_1"), "latin_1")  # for its line ends alone

    def _through(self, text: io.TextIOWrapper, encoding: str) -> None:
        self._plain = None
        self._read = lambda size: text.read(size).encode(encoding)
        self._readline = lambda size: text.readline(size).encode(encoding)

    def lines(self) -> Iterator[str]:
        while line := self._line():
            yield self._as_utf_8(line).decode()

    def block(self, size: int) -> bytes:
        """At least this many bytes of the file, to the end of a line, unless it ends before."""
        if self._plain:  # a look at where the line ends spares a copy of the block
            start = self._plain.tell()
            self._plain.seek(size, io.SEEK_CUR)
            rest = len(self._line())
            self._plain.seek(start)
            lines = self._read(size + rest)
        else:
            lines = self._read(size)
            lines += self._line()
        last, lines = len(lines) < size, self._as_utf_8(lines)
        # Blank lines at the end are no rows.
        return lines.rstrip(b"\n") if last and lines[-2:] in (b"\n", b"\n\n") else lines

    def _line(self) -> bytes:
        line = self._readline(MAX_LINE)
        if len(line) >= MAX_LINE and not line.endswith(b"\n"):
            raise self._notes.error(f"it has a line of more than {MAX_LINE:,} characters.")
        return line

    def _as_utf_8(self, lines: bytes) -> bytes:
        if not lines.isascii():
            self._encoding = self._encoding or self._detect(lines)
            lines = lines.decode(self._encoding, "replace").encode()
        return _with_line_feeds(lines) if b"\r" in lines else lines

    def _detect(self, sample: bytes) -> str:
        from charset_normalizer import from_bytes

        if len(sample) % 2:
            sample = sample.removesuffix(b"\n")  # which in UTF-16 is half a character
        # A table of numbers has too few words to judge a code page by, so the first that decodes is taken.
        match = from_bytes(
            sample, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=10
        ).best()
        if match is None or "\0" in str(match):
            raise self._notes.error(
                "it is not CSV or other text, gzip, Parquet or xlsx, or it holds zero bytes. "
                "Save it as CSV in UTF-8."
            )
        return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def _with_line_feeds(lines: bytes) -> bytes:
    if len(lines) > _SAMPLE_BYTES:  # one byte is found several times as fast as a pair
        codes = np.frombuffer(lines, np.uint8)
        if (codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip") == ord("\n")).all():
            return lines.replace(b"\r", b"")
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


@contextmanager
def open_text(path: Path, zipped: bool, notes: Notes) -> Iterator[TextFile]:
    with gzip.GzipFile(path) if zipped else path.open("rb") as file:
        yield TextFile(file, notes)

"""Text in which every line is one full row. polars reads it ten times as fast as `csv` does."""

import sys

import numpy as np
import polars as pl

from somwatch.recordings.table import NUMBERS

WORTH_COMPILED = 150_000_000  # bytes of file, from which the time saved pays for importing numba

# A comma, or points between thousands. After one, 1.234 may be a thousand and more in any column.
_OTHER_MARKS = r"[,\uff0c]\s?\d|\d[.\uff0e]\d{3}[.\uff0e]\d{3}"


class RegularLines:
    """Reads one file's blocks. The `numeric` columns come as NUMBERS for as long as they hold nothing else.

    That is only a short cut: `NumberReader` makes the same of a plain number as of its text.
    """

    def __init__(self, separator: str, columns: list[str], numeric: list[str], size: int) -> None:
        """`numeric` may be filled in after the first block, which comes as text."""
        self._separator, self._columns, self._numeric = separator, columns, numeric
        self._as_text: set[str] = set()
        self._short_cut = size >= WORTH_COMPILED or "numba" in sys.modules
        self._unexamined: pl.DataFrame | None = None

    def read(self, block: bytes) -> pl.DataFrame | None:
        """The block's cells, or None if it is not regular."""
        self._examine()
        width = len(self._columns)
        if width == 1 or (
            b'"' in block and (f'{self._separator} "'.encode() in block or block.count(b'"') % 2)
        ):
            return None
        block = block if block.endswith(b"\n") else block + b"\n"
        codes = np.frombuffer(block, np.uint8)  # numpy counts several times as fast as bytes
        lines = int(np.count_nonzero(codes == ord("\n")))
        if (frame := self._with_numbers(codes, lines)) is not None:
            return frame
        if np.count_nonzero(codes == ord(self._separator)) != lines * (width - 1):
            return None
        frame = self._parse(block, lines, self._columns)
        return None if frame is None else self.noting(frame)

    def noting(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Take note of a block of text, whose marks may rule out the short cut."""
        self._examine()
        self._unexamined = frame
        return frame

    def _examine(self) -> None:
        frame, self._unexamined = self._unexamined, None
        if frame is not None and self._short_cut:
            self._short_cut = not _has_other_marks(frame, self._numeric)

    def _with_numbers(self, codes: np.ndarray, lines: int) -> pl.DataFrame | None:
        place = {name: k for k, name in enumerate(self._numeric) if name not in self._as_text}
        if not (place and self._short_cut) or lines * len(self._columns) > len(codes):
            return None
        from somwatch.recordings.plain_numbers import split_numbers

        places = np.array([place.get(name, -1) for name in self._columns])
        values, failed = np.empty((lines, len(self._numeric))), np.zeros(len(places), np.bool_)
        rest = np.empty(len(codes) + lines, np.uint8)
        length = split_numbers(codes, ord(self._separator), places, values, rest, failed)
        if length < 0:
            return None
        if failed.any():
            self._as_text.update(self._columns[k] for k in np.flatnonzero(failed))
            return self._with_numbers(codes, lines)
        frame = self._parse(
            rest[:length].tobytes(), lines, [*(n for n in self._columns if n not in place), NUMBERS]
        )
        if frame is None or _has_other_marks(frame, list(self._as_text)):
            return None
        return pl.DataFrame([*frame.get_columns()[:-1], pl.Series(NUMBERS, values)])

    def _parse(self, content: bytes, lines: int, columns: list[str]) -> pl.DataFrame | None:
        schema = dict.fromkeys(columns, pl.String)
        try:
            frame = pl.read_csv(
                content,
                has_header=False,
                separator=self._separator,
                schema=schema,
                truncate_ragged_lines=False,
            )
        except pl.exceptions.PolarsError:
            return None
        return frame if frame.height == lines else None


def _has_other_marks(frame: pl.DataFrame, columns: list[str]) -> bool:
    return bool(columns) and bool(pl.concat(frame[columns].get_columns()).str.contains(_OTHER_MARKS).any())

"""Lines that are each one full row, kept as they were written. A cell becomes text only when asked for."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.regular_lines import Bytes, Places, RegularLines

ROW = "\0row"  # the column of a block that holds each row's number in its source
_FEW_ROWS = 100
_WORD = 8  # bytes
_LONGEST_COMPARED = 5 * _WORD


class LineBlock:
    """Stands in for a frame of text with its ROW, and answers some questions straight from the bytes."""

    def __init__(self, lines: RegularLines, firsts: Places, numbers: NDArray[np.int64]) -> None:
        """For each row, `firsts` has the number of its first cell, and `numbers` that of its line."""
        self._lines, self._firsts = lines, firsts
        self._texts = {ROW: pl.Series(ROW, numbers)}
        self._numbers = numbers
        self.height, self.width = len(firsts), len(lines.places) + 1

    def __len__(self) -> int:
        return self.height

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._texts:
            self._texts[name] = self._lines.texts(self._cells(name)).alias(name)
        return self._texts[name]

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        return dict.fromkeys(self._lines.places, pl.String())

    def frame(self) -> pl.DataFrame:
        """All of it as text, which is kept: together, columns come twice as fast as one by one."""
        new = [name for name in self._lines.places if name not in self._texts]
        if new and self.height > _FEW_ROWS:
            self._texts |= self._lines.parse(self._firsts, new, pl.String).to_dict()
        return pl.DataFrame([self[name] for name in (*self._lines.places, ROW)])

    def filter(self, keep: NDArray[np.bool_]) -> "LineBlock":
        return self._part(keep)

    def head(self, rows: int) -> "LineBlock":
        return self._part(slice(rows))

    def reverse(self) -> "LineBlock":
        return self._part(slice(None, None, -1))

    def outer_cells(self, count: int) -> dict[str, Sequence[str]]:
        """By column, its first and its last filled cells: `count` of each, or all if there are fewer."""
        lines, width = self._lines, self.width - 1
        firsts = _outer(self._firsts, count)
        bounds = zip(lines.edges[firsts].tolist(), lines.edges[firsts + width].tolist(), strict=True)
        cells = lines.separator.encode().join(lines.content[a + 1 : b] for a, b in bounds)
        texts = cells.decode().split(lines.separator)
        found: dict[str, Sequence[str]] = {name: texts[k::width] for name, k in lines.places.items()}
        for name in [name for name, own in found.items() if not all(own)]:
            starts, ends = lines.bounds(every := self._cells(name))
            found[name] = lines.few_texts(_outer(every[starts < ends], count))
        return found

    def aligned(self, name: str) -> Bytes | None:
        """(rows, bytes) of a column whose cells all have one length."""
        starts, ends = self._lines.bounds(self._cells(name))
        length = int(ends[0] - starts[0])
        return self._lines.windows(starts, length) if length and (ends - starts == length).all() else None

    def changes(self, name: str) -> NDArray[np.bool_]:
        """The rows whose cell may differ from the one before."""
        starts, ends = self._lines.bounds(self._cells(name))
        lengths = ends - starts
        span = -(-min(int(lengths.max()), _LONGEST_COMPARED) // _WORD) * _WORD or _WORD
        changed = (lengths > span) | (ends < span)
        if changed.all():
            return changed
        changed[1:] |= (lengths[1:] != lengths[:-1]) | changed[:-1]
        changed[0] = True
        words = self._lines.windows(np.maximum(ends - span, 0), span).view("<u8")
        for k, word in enumerate(words.T):
            outside = (span - k * _WORD - lengths[1:]).clip(0, _WORD).astype(np.uint8)
            changed[1:] |= (word[1:] ^ word[:-1]) >> (outside * 8) != 0
        return changed

    def numbers(self, names: Sequence[str]) -> tuple[NDArray[np.float64], dict[str, pl.Series]]:
        """(rows, columns) values as polars would cast them, and by column the texts that it would not."""
        values, others = self._lines.plain_numbers(self._firsts, names)
        if not len(others):
            return values, {}
        rows, columns = np.divmod(others, len(names))
        texts = self._lines.texts(self._firsts[rows] + self._lines.places_of(names)[columns])
        cast = texts.cast(pl.Float64, strict=False)
        values.put(others, cast.to_numpy())
        failed = np.flatnonzero(cast.is_null().to_numpy())
        columns = columns[failed].astype(np.int16)  # which numpy sorts by counting
        texts, counts = texts.gather(failed[np.argsort(columns, kind="stable")]), np.bincount(columns)
        stops = np.cumsum(counts)
        return values, {
            names[k]: texts.slice(stops[k] - counts[k], counts[k]) for k in counts.nonzero()[0].tolist()
        }

    def _cells(self, name: str) -> Places:
        return self._firsts + self._lines.places[name]

    def _part(self, rows: NDArray[np.bool_] | slice) -> "LineBlock":
        return LineBlock(self._lines, self._firsts[rows].copy(), self._numbers[rows].copy())


def line_block(lines: RegularLines, first_line: int) -> LineBlock:
    firsts = np.arange(0, len(lines.edges) - 1, len(lines.places), dtype=np.int32)
    return LineBlock(lines, firsts, np.arange(first_line, first_line + len(firsts)))


def _outer(cells: Places, count: int) -> Places:
    return np.concatenate([cells[:count], cells[max(count, len(cells) - count) :]])

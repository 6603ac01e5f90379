"""Named columns of cells, a block of rows at a time: the form that every kind of source is brought to."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.ahead import one_ahead
from somwatch.recordings.notes import Notes, quoted

ROW = "\0row"  # the column of a block that holds each row's number in its source
NUMBERS = "\0numbers"  # a column of arrays, with a place for each numeric column, that stands for any absent
BLOCK_CELLS = 1_000_000
_SAMPLE_CELLS = 25  # from each end

# Takes the names to give the columns, and a list that may later name some to give as numbers where they are.
# Yields blocks: those columns, then ROW.
BlockReader = Callable[[list[str], list[str]], Iterator[pl.DataFrame]]


class Table:
    """A source's cells, as text unless the source has types of its own.

    Attributes:
        columns: Unique names.
        unnamed: The columns whose names were made up.
        units: By column, from a row of units.
        above: The rows above the names.
        first: The first block, from which the columns' roles are judged.
    """

    def __init__(
        self,
        names: Sequence[str],
        units: Sequence[str],
        reader: BlockReader,
        notes: Notes,
        above: Sequence[Sequence[str]] = (),
    ) -> None:
        self.notes = notes
        self.above = above
        self.columns = _unique(names, notes)
        self.unnamed = {column for column, name in zip(self.columns, names, strict=True) if not name}
        self.units = {column: unit for column, unit in zip(self.columns, units, strict=False) if unit}
        self._reader = reader
        self._numeric: list[str] = []
        self._rest = (block for block in reader(self.columns, self._numeric) if block.height)
        first = next(self._rest, None)
        if first is None:
            raise notes.error("it has no rows of data.")
        self.first = first
        self._samples: dict[str, list[str]] = {}

    def blocks(self, numeric: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Every block. Good for one pass. The `numeric` columns may come together as NUMBERS."""
        self._numeric += numeric
        return one_ahead(chain([self.first], self._rest))

    def in_columns(self, block: pl.DataFrame) -> pl.DataFrame:
        """A block with a column for each of its NUMBERS."""
        if NUMBERS not in block.columns:
            return block
        numbers = zip(self._numeric, block[NUMBERS].to_numpy().T, strict=True)
        present = set(block.columns)
        return block.hstack(
            [pl.Series(name, own, nan_to_null=True) for name, own in numbers if name not in present]
        )

    def look_ahead(self) -> Iterator[pl.DataFrame]:
        """Every block, read anew, for a question that the first does not settle."""
        return self._reader(self.columns, [])

    def sample(self, column: str) -> list[str]:
        """Some of a column's filled cells, as text, from both ends of the first block."""
        if column not in self._samples:
            cells = self.first.get_column(column)
            cells = cells.drop_nulls() if cells.null_count() else cells
            last = max(_SAMPLE_CELLS, len(cells) - _SAMPLE_CELLS)
            picked = cells.slice(0, _SAMPLE_CELLS).to_list() + cells.slice(last).to_list()
            self._samples[column] = [text for cell in picked if (text := str(cell).strip())]
        return self._samples[column]


def frame_table(
    frame: pl.DataFrame,
    names: Sequence[str],
    notes: Notes,
    units: Sequence[str] = (),
    first_row: int = 1,
    above: Sequence[Sequence[str]] = (),
) -> Table:
    """A table of cells that are already in memory."""

    def reader(columns: list[str], _: list[str]) -> Iterator[pl.DataFrame]:
        named = frame.rename(dict(zip(frame.columns, columns, strict=True)))
        return numbered(named.iter_slices(block_rows(frame.width)), first_row)

    return Table(names, units, reader, notes, above)


def block_rows(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), 1)


def numbered(frames: Iterator[pl.DataFrame], first_row: int) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield frame.hstack([pl.int_range(first_row, first_row + frame.height, eager=True).alias(ROW)])
        first_row += frame.height


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as stripped text, with "" for an empty one."""
    return cells.cast(pl.String).str.strip_chars().fill_null("")


def as_names(cells: pl.Series) -> pl.Series:
    """As `as_text`, in one Unicode form, so that names that look the same are the same."""
    text = as_text(cells)
    return text if (text.str.len_bytes() == text.str.len_chars()).all() else text.str.normalize("NFC")


def encode(cells: pl.Series) -> tuple[list[str], NDArray[np.uint32]]:
    """The distinct texts, and each row's index into them, so that a million rows share a few strings."""
    text = cells.cast(pl.String).fill_null("")
    written = text.unique(maintain_order=True)
    names: dict[str, int] = {}
    places = [names.setdefault(unicodedata.normalize("NFC", name.strip()), len(names)) for name in written]
    return list(names), np.array(places, np.uint32)[text.cast(pl.Enum(written)).to_physical().to_numpy()]


def _unique(names: Sequence[str], notes: Notes) -> list[str]:
    columns: dict[str, None] = {}
    suffixes: dict[str, Iterator[int]] = {}
    for position, written in enumerate(names, start=1):
        # polars reads `*` and `^...$` as patterns wherever it takes a column's name.
        name = " ".join(written.replace("\0", "").split()).lstrip("^")
        column = name = name if name.strip("*") else f"column_{position}"
        while column in columns:
            column = f"{name} ({next(suffixes.setdefault(name, count(2)))})"
        if column != name:
            notes.add(f"several columns are called {quoted(name)}; the later ones are numbered from (2).")
        columns[column] = None
    return list(columns)

"""Named columns of cells, a block of rows at a time: the form that every kind of source is brought to."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.ahead import one_ahead
from somwatch.recordings.line_block import ROW as ROW
from somwatch.recordings.line_block import LineBlock
from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.regular_lines import FEW_CELLS

BLOCK_CELLS = 1_000_000
_SAMPLE_CELLS = 25  # from each end

Block = pl.DataFrame | LineBlock  # the table's columns, then ROW
BlockReader = Callable[[list[str]], Iterator[Block]]  # takes the names to give the columns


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
        self._rest = (block for block in reader(self.columns) if block.height)
        first = next(self._rest, None)
        if first is None:
            raise notes.error("it has no rows of data.")
        self.first = first
        self._samples: dict[str, list[str]] = {}

    def blocks(self) -> Iterator[Block]:
        """Every block. Good for one pass."""
        return one_ahead(chain([self.first], self._rest))

    def look_ahead(self) -> Iterator[Block]:
        """Every block, read anew, for a question that the first does not settle."""
        return self._reader(self.columns)

    def sample(self, column: str) -> list[str]:
        """Some of a column's filled cells, as text, from both ends of the first block."""
        if column not in self._samples:
            if isinstance(self.first, LineBlock):
                picked = self.first.outer_cells(_SAMPLE_CELLS)
            else:
                cells = self.first[column].drop_nulls()
                last = max(_SAMPLE_CELLS, len(cells) - _SAMPLE_CELLS)
                picked = {
                    column: [str(cell) for cell in cells[:_SAMPLE_CELLS].to_list() + cells[last:].to_list()]
                }
            self._samples |= {name: list(filter(None, map(str.strip, own))) for name, own in picked.items()}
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

    def reader(columns: list[str]) -> Iterator[pl.DataFrame]:
        named = frame.rename(dict(zip(frame.columns, columns, strict=True)))
        return numbered(named.iter_slices(block_rows(frame.width)), first_row)

    return Table(names, units, reader, notes, above)


def block_rows(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), 1)


def numbered(frames: Iterator[pl.DataFrame], first_row: int) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield frame.hstack([pl.int_range(first_row, first_row + frame.height, eager=True).alias(ROW)])
        first_row += frame.height


def as_frame(block: Block) -> pl.DataFrame:
    return block.frame() if isinstance(block, LineBlock) else block


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as stripped text, with "" for an empty one."""
    return cells.cast(pl.String).str.strip_chars().fill_null("")


def as_names(cells: pl.Series) -> pl.Series:
    """As `as_text`, in one Unicode form, so that names that look the same are the same."""
    text = as_text(cells)
    return text if (text.str.len_bytes() == text.str.len_chars()).all() else text.str.normalize("NFC")


def encode(cells: pl.Series) -> tuple[list[str], NDArray[np.uint32]]:
    """The distinct texts, and each row's index into them, so that a million rows share a few strings."""
    text, names = cells.cast(pl.String), dict[str, int]()

    def places(written: pl.Series) -> NDArray[np.uint32]:
        plain = (unicodedata.normalize("NFC", (name or "").strip()) for name in written.to_list())
        return np.array([names.setdefault(name, len(names)) for name in plain], np.uint32)

    if len(text) <= FEW_CELLS:
        codes = places(text)
    else:
        text = text.fill_null("")
        written = text.unique(maintain_order=True)
        codes = places(written)[text.cast(pl.Enum(written)).to_physical().to_numpy()]
    return list(names), codes


def by_text(block: Block, column: str, meaning: Callable[[str], str]) -> NDArray[np.object_]:
    """What each row's cell means. That is asked once for each text, in the order of the rows."""
    changes = block.changes(column) if isinstance(block, LineBlock) else None
    names, codes = encode((block if changes is None else block.filter(changes))[column])
    meanings = np.array([meaning(name) for name in names], object)[codes]
    return meanings if changes is None else meanings.repeat(np.diff(changes.nonzero()[0], append=len(block)))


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

"""The time, label and asset of each row of a table."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.labels import Spellings
from somwatch.recordings.line_block import LineBlock
from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import NUMBER
from somwatch.recordings.recording import DEFAULT_ASSET
from somwatch.recordings.roles import Roles
from somwatch.recordings.table import ROW, Block, Table, as_frame, as_text, by_text
from somwatch.recordings.time_cells import TimeColumns, are_periods, period_ends
from somwatch.recordings.times import parse_moment

# What a footer says in place of a time.
SUMMARY = (
    r"(?i)\b(?:(?:sub)?totals?|sum|summe|gesamt|average|avg|mean|mittel\w*|median|min|max|minimum|maximum"
    r"|std\w*|deviation|count|rows|records)\b"
)


@dataclass(frozen=True)
class TimedRows:
    """A block's rows that hold readings, with their times in seconds since the epoch."""

    cells: Block
    times: NDArray[np.float64] | None
    newest_first: bool = False

    def where(self, keep: NDArray[np.bool_]) -> "TimedRows":
        if keep.all():
            return self
        times = None if self.times is None else self.times[keep]
        return TimedRows(self.cells.filter(keep), times, self.newest_first)


class _TimeSource:
    """A table's cells of time, and their reader. A period is timed by its start."""

    def __init__(self, table: Table, time: TimeColumns, options: ReadOptions, notes: Notes) -> None:
        self._time = time
        self._periods = not options.time_format and are_periods(time.cells(table.first.head(200)))
        self.reader = time.reader(table, options, notes, lambda: map(self.cells, table.look_ahead()))
        if self._periods:
            notes.add(f"{quoted(time.clock or time.name)} holds periods, so each row is timed by its start.")

    def cells(self, block: Block) -> pl.Series:
        cells = self._time.cells(block)
        return period_ends(cells)[0] if self._periods else cells

    def read(self, block: Block, series: pl.Series | None = None) -> NDArray[np.float64]:
        if isinstance(block, LineBlock) and len(self._time.names) == 1 and not self._periods:
            codes = block.aligned(self._time.name)
            if (
                codes is not None
                and (times := self.reader.read_aligned(codes, block[ROW], series)) is not None
            ):
                return times
        return self.reader.read(self.cells(block), block[ROW], series)


def row_times(
    table: Table, time: TimeColumns, options: ReadOptions, notes: Notes, block: Block
) -> NDArray[np.float64]:
    """The times of one block by itself, NaN where there is none."""
    return _TimeSource(table, time, options, notes).read(block)


class RowReader:
    """Times the rows of a table by one of its columns, and accounts for those that have no time."""

    def __init__(self, table: Table, roles: Roles, options: ReadOptions, time: TimeColumns | None) -> None:
        self._table = table
        self._roles = roles
        self._column = time.name if time else None
        self._found = False
        self._keep_untimed = options.keep_untimed and not (roles.tag or roles.own_times)
        self._source = _TimeSource(table, time, options, table.notes) if time else None

    def read(self, block: Block) -> TimedRows:
        if self._source is None:
            return TimedRows(block, None)
        owners = [as_text(block[name]) for name in (self._roles.asset, self._roles.tag) if name]
        series = owners[0] + "\0" + owners[-1] if owners else None
        times = self._source.read(block, series)
        timed = ~np.isnan(times)
        keep = timed.copy()
        if not timed.all():
            cells = self._source.cells(block).filter(~timed)
            keep[~timed] = self._account_for(as_frame(block.filter(~timed)), cells, int(timed.sum()))
        self._found |= bool(timed.any())
        return TimedRows(block, times, self._source.reader.newest_first).where(keep)

    def _account_for(self, untimed: pl.DataFrame, cells: pl.Series, timed: int) -> NDArray[np.bool_]:
        """Which rows to keep. The others are left out with a note; times in an unknown form are an error."""
        notes, columns = self._table.notes, self._table.columns
        own = {name: time.name for name, time in self._roles.own_times.items()}
        used = [name for name in columns if not own or self._column in (name, own.get(name))]
        text = pl.DataFrame([as_text(untimed[n]) for n in used if not untimed[n].dtype.is_nested()])
        filled = text.select(pl.any_horizontal(pl.all() != "")).to_series()
        names = text.select(pl.sum_horizontal(pl.all().is_in(columns))).to_series()
        in_place = text.select(pl.sum_horizontal(pl.col(n) == n for n in text.columns)).to_series()
        if (names > in_place + 1).any():
            problem = "the header comes again with its columns in another order. Split the file there."
            raise notes.error(problem, untimed[ROW].filter(names > in_place + 1)[0])
        unread = filled & (in_place == 0) & ~text.to_series().str.starts_with("#")
        written = unread & (as_text(cells) != "")
        if written.sum() > max(timed / 10, 10) or (written.any() and not timed and not self._found):
            at = int(written.arg_true()[0])
            problem = (
                f"{quoted(cells[at])} is not a time in a known form. Give its pattern with --time-format."
            )
            raise notes.error(problem, untimed[ROW][at], self._column)
        kept = unread & self._keep_untimed
        if kept.any():
            numeric = pl.any_horizontal(pl.all().str.to_lowercase().str.contains(NUMBER))
            kept &= text[self._roles.values].select(numeric).to_series()
            kept &= ~as_text(cells).str.contains(SUMMARY)
        for remark, rows in (
            ("no readable time in {rows}; each is taken to follow the reading before it.", kept),
            ("left out for having no readable time: {rows}.", unread & ~kept),
            ("left out as a repeated header: {rows}.", filled & ~unread),
        ):
            notes.tally(remark, untimed[ROW].filter(rows).to_list())
        return kept.to_numpy()


def time_range(options: ReadOptions) -> tuple[float, float]:
    """The times to keep, from the first up to but not including the second."""
    return (
        -np.inf if options.since is None else parse_moment(options.since, options.timezone),
        np.inf if options.until is None else parse_moment(options.until, options.timezone),
    )


def read_labels(block: Block, column: str, spellings: Spellings) -> NDArray[np.object_]:
    return by_text(block, column, lambda text: spellings.label(text, column))


def read_assets(block: Block, column: str) -> NDArray[np.object_]:
    return by_text(block, column, lambda text: text or DEFAULT_ASSET)

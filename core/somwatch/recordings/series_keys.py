"""Finding the columns that say which tag or machine a row belongs to, by what they do to times and values."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.errors import InputError
from somwatch.recordings.headings import (
    identifies,
    is_kind_of_machine,
    marks_faults,
    names_machines,
    names_modes,
)
from somwatch.recordings.notes import Notes
from somwatch.recordings.patterns import is_number, is_unit
from somwatch.recordings.recording import NORMAL
from somwatch.recordings.roles import FreeColumns
from somwatch.recordings.rows import row_times
from somwatch.recordings.table import ROW, Block, as_frame, as_text, encode
from somwatch.recordings.time_cells import TimeColumns
from somwatch.recordings.units import in_base
from somwatch.values import switch_word

_NARROW = 10  # columns. Such a table may hold nothing but one tag for all of its first block
_MOST_PAIRED = 6  # candidates that are tried two at a time
_GLANCE = 200  # rows, that mostly suffice to show that a column varies
_SHORTEST_RUN = 10  # rows, of each of many numbered machines
_PART_OF_TIME = r"ms|msec|milli\w*|sec|seconds?|min|minutes?|hour|hr|sample|step|frame"
_READING = r"[-+]?[.,]?[0-9][0-9.,eE+-]*(?:(?:\s|(?=[°%]))(.+))?"
_WHOLE = re.compile(r"[0-9]+(?:\.0)?")

Codes = NDArray[np.int64]
Floats = NDArray[np.float64]


class SeriesKeys:
    """Several series in one table show in three ways.

    They share their times; or each starts again from the beginning; or they take turns, so that the
    values jump from row to row. A key is a column of words or whole numbers that explains one of these.
    """

    def __init__(
        self, free: FreeColumns, time: TimeColumns | None, names: Sequence[str], values: Sequence[str]
    ) -> None:
        """`values` are known to hold values, and `names` may hold anything."""
        self._free, self._table, self._time = free, free.table, time
        self._candidates = [name for name in names if self._could_be_key(name)]
        self._measures = [*values, *filter(self._readings, names)]

    def measures(self, keys: Sequence[str]) -> list[str]:
        """The other columns of numbers. One that only describes the series, as its address does, is none."""
        found = [name for name in self._measures if name not in keys]
        if len(found) > _NARROW or not keys:
            return found
        return self._varying(keys, self._rows) or found

    def _varying(self, keys: Sequence[str], rows: Block) -> list[str]:
        """The columns of numbers that change within a series."""

        def distinct(*names: str) -> int:
            return pl.DataFrame([rows[name] for name in names]).n_unique()

        series, others = distinct(*keys), (name for name in self._measures if name not in keys)
        return [n for n in others if distinct(*keys, n) > series and not self._counts_rows(n)]

    def contrast(self, name: str, keys: Sequence[str]) -> float:
        """How much the values differ by one of the keys. Tags differ more than machines do."""
        return self._jumps([name], [other for other in keys if other != name]) if len(keys) > 1 else 0

    def machine(self) -> str | None:
        """A column that is named for machines, and gives each its own stretch of rows."""
        for name in self._candidates:
            numbered = is_kind_of_machine(name) and self._free.mostly(name, re.compile(r"[A-Za-z].*\d").match)
            if not (numbered or names_machines(name)):
                continue
            cells = as_text(self._table.first[name])
            if self._is_numeric(name) and cells.n_unique() > max(_NARROW, len(cells) / _SHORTEST_RUN):
                continue  # such as an engine's temperature, while it warms up
            if cells.rle_id().n_unique() == cells.n_unique() and not set(cells.unique()) <= {"0", "1", ""}:
                return name
        return None

    def find(self, known: Sequence[str]) -> list[str]:
        """The one or two columns that tell apart the series which the `known` keys still pool."""
        names = [name for name in self._candidates if name not in known]
        if not names or len(self._times) < 4:
            return []
        base = self._codes(known)
        steps = _steps(self._times, base)
        if (steps > 0).all() or (steps < 0).all():  # so series could only take turns, as no such sensor does
            names = [name for name in names if not self._is_one_of_many(name, known)]
            if not names:
                return []
        series = {name: n for name in names if 1 < (n := self._rows[name].n_unique()) <= len(base) / 2}
        # Of keys that say the same, names serve better than numbers, and a path better than its unit.
        ranked = sorted(
            series, key=lambda n: (self._is_numeric(n), -series[n] * identifies(n), not identifies(n))
        )
        ranked = ranked[: 4 * _MOST_PAIRED]
        repeats = self._repeats(base)
        if 5 * repeats >= len(base):
            for keys in (*([name] for name in ranked), *map(list, combinations(ranked[:_MOST_PAIRED], 2))):
                if self._share_times(keys, known, repeats):
                    return keys
        return next(([n] for n in ranked if self._start_again(n, known) or self._take_turns(n, known)), [])

    def _could_be_key(self, name: str) -> bool:
        cells = self._table.sample(name)
        if not cells or name in self._free.sensors:
            return False
        if self._is_numeric(name):
            whole = all(map(_WHOLE.fullmatch, cells))
            few = self._table.first.width <= 4 and 2 * len(set(cells)) <= len(cells)  # such as 1.1 and 1.2
            return (whole or few) and not (
                names_modes(name) or marks_faults(name) or re.fullmatch(_PART_OF_TIME, self._free.keys[name])
            )
        if (
            names_modes(name)
            or NORMAL in map(str.lower, cells)
            or self._free.mostly(name, lambda c: switch_word(c) is not None)
        ):
            return False
        return 2 * self._readings(name) < len(cells)

    def _is_numeric(self, name: str) -> bool:
        return self._free.is_plain(name) or self._free.mostly(name, is_number)

    def _readings(self, name: str) -> int:
        """How many of its sample are readings. Text such as `1 Flow` is one only if it keeps changing."""
        cells = self._table.sample(name)
        if self._free.is_plain(name):
            return len(cells)
        varied = 2 * len(set(cells)) > len(cells)
        ends = (found[1] for cell in cells if (found := re.fullmatch(_READING, cell)))
        return sum(varied or not end or is_unit(end) or bool(in_base(end)) or "{" in end for end in ends)

    def _is_one_of_many(self, name: str, known: Sequence[str]) -> bool:
        """Whether it is a column of numbers beside several others, and not named as a key would be."""
        if identifies(name) or not self._is_numeric(name):
            return False
        keys = [*known, name]
        many = len(set(self._measures).difference(keys)) > _NARROW
        return many or len(self._varying(keys, self._rows.head(_GLANCE))) > 1

    def _counts_rows(self, name: str) -> bool:
        return identifies(name) and self._rows[name].n_unique() == len(self._rows)

    @cached_property
    def _block(self) -> Block:
        first = self._table.first
        if first.width <= _NARROW:
            narrow = len(self._measures) <= 2
            likely = (n for n in self._candidates if narrow or identifies(n) or not self._is_numeric(n))
            if same := [name for name in likely if first[name].n_unique() == 1]:
                for block in self._table.look_ahead():
                    if any(block[name].ne_missing(first[name].head(1)).any() for name in same):
                        return pl.concat([as_frame(first), as_frame(block)])
        return first

    @cached_property
    def _all_times(self) -> Floats:
        if self._time:
            with suppress(InputError):  # which reading the rows will raise in its turn
                return row_times(self._table, self._time, self._free.options, Notes(""), self._block)
        return np.full(len(self._block), np.nan)

    @cached_property
    def _times(self) -> Floats:
        return self._all_times[~np.isnan(self._all_times)]

    @cached_property
    def _rows(self) -> Block:
        return (
            self._block.filter(~np.isnan(self._all_times))
            if 0 < len(self._times) < len(self._block)
            else self._block
        )

    def _codes(self, keys: Sequence[str]) -> Codes:
        codes = np.zeros(len(self._rows[ROW]), np.int64)
        for name in keys:
            names, own = encode(self._rows[name])
            codes = codes * len(names) + own
        return codes

    def _repeats(self, codes: Codes) -> int:
        return len(codes) - pl.DataFrame({"time": self._times, "series": codes}).n_unique()

    def _share_times(self, keys: list[str], known: Sequence[str], repeats: int) -> bool:
        codes = self._codes([*known, *keys])
        series = len(np.unique(codes))
        if 10 * self._repeats(codes) > repeats or 2 * series > len(codes):
            return False
        if all(identifies(name) or not self._is_numeric(name) for name in keys):
            return True
        # A sensor's whole numbers also differ between rows of one time, but each comes only now and then.
        return series * len(np.unique(self._times)) <= 2 * len(codes) and self._jumps(keys, known) > 0.7

    def _start_again(self, name: str, known: Sequence[str]) -> bool:
        base, own = self._codes(known), self._codes([*known, name])
        steps, within = _steps(self._times, base), _steps(self._times, own)
        changes, way = _steps(own, base) != 0, np.sign(np.sign(within).sum())
        back = -way * steps[changes & (way * steps < 0)]
        if not len(back) or 3 * len(back) < changes.sum() or 2 * (way * within < 0).sum() > len(back):
            return False
        stretch = np.abs(within).mean() * len(within) / (changes.sum() + 1)
        return bool(2 * np.median(back) >= stretch)

    def _take_turns(self, name: str, known: Sequence[str]) -> bool:
        base, own = self._codes(known), self._codes([*known, name])
        changes = _steps(own, base) != 0
        if marks_faults(name, or_states=True):
            return False  # a log with a row at each change of state
        if changes.sum() < max(5, 2 * self._rows[name].n_unique(), len(changes) / 10):
            return False
        steps = np.abs(_steps(self._times, base))
        even = np.quantile(steps, 0.9) <= 1.2 * np.quantile(steps, 0.1)
        if even and changes.mean() < 0.8:
            return False  # as a machine's mode does in a table of sensors
        worded, lone = not self._is_numeric(name), len(self.measures([*known, name])) == 1
        # At an even pace series come round in order, and a sensor's whole numbers come at random.
        turns = _steps(np.arange(len(own)), own)
        if not len(turns):
            return False
        in_order = not even or np.quantile(turns, 0.9) <= 2 * np.quantile(turns, 0.1)
        if identifies(name) and (worded or (in_order and (lone or names_machines(name)))):
            return True
        if worded and changes.mean() > 0.8 and not even:
            return True
        return (worded or lone) and self._jumps([name], known) > 2

    def _jumps(self, keys: Sequence[str], known: Sequence[str]) -> float:
        """How many times as far the values move from row to row, as within each series."""
        base, own, ratios = self._codes(known), self._codes([*known, *keys]), []
        for name in self.measures([*known, *keys])[:_NARROW]:
            text = as_text(self._rows[name]).str.extract(r"^([-+]?[0-9]*[.,]?[0-9]+)").str.replace(",", ".")
            values = text.cast(pl.Float64, strict=False).to_numpy()
            known_rows = np.isfinite(values)
            pooled, apart = (np.abs(_steps(values[known_rows], each[known_rows])) for each in (base, own))
            if len(apart) and pooled.any():
                ratios.append(pooled.mean() / max(apart.mean(), 1e-9 * pooled.mean()))
        return float(np.median(ratios)) if ratios else 1.0


def _steps(values: Floats | Codes, series: Codes) -> Floats:
    """From each row to the next of its series."""
    if not series.any():
        return np.asarray(np.diff(values), np.float64)
    order = np.argsort(series, kind="stable")
    return np.asarray(np.diff(values[order])[np.diff(series[order]) == 0], np.float64)

"""The uses of a table's columns, and the columns that have none yet."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import polars as pl

from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import CLOCK, is_time, key
from somwatch.recordings.table import Table, as_text
from somwatch.recordings.time_cells import TimeColumns

_PLAIN_NUMBERS = re.compile(r"(?:-?[0-9]++\.?[0-9]*+\0)++")


@dataclass
class Roles:
    """The columns by their use.

    Attributes:
        time: None in an untimed table.
        tag: In a long table, the column that names the sensor.
        values: The sensors; in a long table, the columns of which one holds each row's value.
        own_times: By sensor, its own time, in a table of pairs.
        quality: By column of qualities, the values that it qualifies.
        units: By column of values, the column that gives each one's unit.
    """

    time: TimeColumns | None = None
    label: str | None = None
    asset: str | None = None
    tag: str | None = None
    values: list[str] = field(default_factory=list)
    own_times: dict[str, TimeColumns] = field(default_factory=dict)
    quality: dict[str, list[str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)


def is_ignored(name: str, options: ReadOptions) -> bool:
    return any(matches(name, pattern) for pattern in options.ignore)


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.lower(), pattern.lower())


class FreeColumns:
    """The columns that have no role yet."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        self.options = options
        self.keys = {name: key(name) for name in table.columns}
        self.types = table.first.schema
        self.sensors = options.switches_among(table.columns)  # a model's, which can have no other use
        self._plain: dict[str, bool] = {}

    def take(self, name: str | None) -> str | None:
        self.keys.pop(name or "", None)
        return name

    def named(self, keys: Sequence[str]) -> list[str]:
        """The columns with one of these names, best first."""
        return sorted((n for n, k in self.keys.items() if k in keys), key=lambda n: keys.index(self.keys[n]))

    def matching(self, pattern: str) -> list[str]:
        fits = re.compile(pattern).fullmatch
        return [name for name, plain in self.keys.items() if fits(plain)]

    def find(self, name: str) -> str | None:
        return name if name in self.keys else next((n for n in self.keys if n.lower() == name.lower()), None)

    def take_given(self, name: str | None, option: str) -> str | None:
        if name is not None and self.find(name) is None:
            problem = f"it has no column {quoted(name)} for {option}, only {listed(self.table.columns)}."
            raise self.table.notes.error(problem)
        return name and self.take(self.find(name))

    def take_wanted(self, name: str | None, usual: str, option: str) -> str | None:
        if name is not None:
            return self.take_given(name, option)
        found = self.find(usual)
        return None if found is None or is_ignored(found, self.options) else self.take(found)

    def drop(self, names: Sequence[str], why: str) -> None:
        for name in names:
            self.take(name)
        if names:
            self.table.notes.add(f"left out {why}: {listed(names)}.")

    def drop_ignored(self) -> None:
        self.drop([name for name in self.keys if is_ignored(name, self.options)], "as asked")
        kinds = set(self.types.values())
        odd = {kind for kind in kinds if kind.is_nested() or kind in (pl.Binary, pl.Object)}
        nested = [name for name in self.keys if self.types[name] in odd] if odd else []
        self.drop(nested, "for holding neither numbers nor text")

    def mostly(self, name: str, test: Callable[[str], object]) -> bool:
        cells = self.table.sample(name)
        cells = cells[:: len(cells) // 7 + 1]
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    def is_plain(self, name: str) -> bool:
        """Whether its whole sample is numbers such as -12.5, which spares most columns most questions."""
        if name not in self._plain:
            self._plain[name] = bool(_PLAIN_NUMBERS.fullmatch("\0".join([*self.table.sample(name), ""])))
        return self._plain[name]

    def holds_times(self, name: str) -> bool:
        return self.mostly(name, is_time) and not self.holds_clock(name)

    def holds_clock(self, name: str) -> bool:
        return self.types[name] != pl.Duration and self.mostly(name, lambda cell: re.match(CLOCK, cell))

    def distinct(self, name: str) -> list[str]:
        """Up to a hundred of the texts in the first block."""
        return [
            text for text in as_text(self.table.first[name]).unique(maintain_order=True).head(100) if text
        ]

    def numbers_rows(self, name: str) -> bool:
        steps = (
            as_text(self.table.first[name].drop_nulls().head(100))
            .cast(pl.Float64, strict=False)
            .diff()
            .slice(1)
        )
        return len(steps) > 1 and bool(steps.eq_missing(1).all())

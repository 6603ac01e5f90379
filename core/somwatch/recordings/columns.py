"""What each column of a table is for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import polars as pl

from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import CLOCK, TIME_NAMES, bracketed, is_number, is_time, key
from somwatch.recordings.quality import is_quality
from somwatch.recordings.table import Table, as_text

_TAG_NAMES = (
    "tag", "tagname", "tagpath", "varname", "field", "variable", "sensor", "sensorid", "signal", "point",
    "pointname", "metric", "parameter", "channel", "item", "name", "tagid", "nodeid", "measurement",
)  # fmt: skip
_VALUE = r"(?:var|float|int|double|numeric|real|tag|sensor)?value|val|reading|(?:mess)?wert"
_QUALITY = r"(?:opc)?quality(?:code)?|dataintegrity|validity|(?:opcuaattr)?statuscode|status|(?:is)?good"


@dataclass
class Roles:
    """The columns by their use.

    Attributes:
        time: None in an untimed table.
        clock: The time of day, where `time` holds only the date.
        tag: In a long table, the column that names the sensor.
        values: The sensors; in a long table, the columns of which one holds each row's value.
        own_times: By sensor, its own time column, in a table of pairs.
        quality: By column of qualities, the values that it qualifies.
    """

    time: str | None = None
    clock: str | None = None
    label: str | None = None
    asset: str | None = None
    tag: str | None = None
    unit: str | None = None
    values: list[str] = field(default_factory=list)
    own_times: dict[str, str] = field(default_factory=dict)
    quality: dict[str, list[str]] = field(default_factory=dict)


def is_ignored(name: str, options: ReadOptions) -> bool:
    return any(_matches(name, pattern) for pattern in options.ignore)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.lower(), pattern.lower())


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    free = _Columns(table, options)
    roles = Roles(
        time=free.take_given(options.time_column, "--time-column"),
        tag=free.take_given(options.tag_column, "--tag-column"),
    )
    value = free.take_given(options.value_column, "--value-column")
    roles.label = free.take_wanted(options.label_column, "label", "--label-column")
    roles.asset = free.take_wanted(options.asset_column, "asset", "--asset-column")
    free.drop_ignored()
    if roles.time and free.holds_clock(roles.time):  # the time of day was named, so its date is sought
        roles.clock, roles.time = roles.time, None
    _find_times(free, roles, options)
    if not _find_long_form(free, roles, value):
        _find_sensors(free, roles)
        idle = [p for p in options.ignore if not any(_matches(name, p) for name in table.columns)]
        if idle:
            table.notes.add(f"no column matches --ignore {listed(idle)}.")
    if not roles.values:
        raise table.notes.error(f"it has no column of readings, only {listed(table.columns)}.")
    return roles


class _Columns:
    """The columns that have no role yet."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        self.options = options
        self.keys = {name: key(name) for name in table.columns}
        self.types = table.first.schema

    def take(self, name: str | None) -> str | None:
        self.keys.pop(name or "", None)
        return name

    def named(self, keys: Sequence[str]) -> list[str]:
        """The columns with one of these names, best first."""
        return sorted((n for n, k in self.keys.items() if k in keys), key=lambda n: keys.index(self.keys[n]))

    def matching(self, pattern: str) -> list[str]:
        return [name for name, plain in self.keys.items() if re.fullmatch(pattern, plain)]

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
        nested = [
            n for n in self.keys if self.types[n].is_nested() or self.types[n] in (pl.Binary, pl.Object)
        ]
        self.drop(nested, "for holding neither numbers nor text")

    def mostly(self, name: str, test: Callable[[str], object]) -> bool:
        cells = self.table.sample(name)
        cells = cells[:: len(cells) // 7 + 1]
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    def holds_times(self, name: str) -> bool:
        return self.mostly(name, is_time) and not self.holds_clock(name)

    def holds_clock(self, name: str) -> bool:
        return self.types[name] != pl.Duration and self.mostly(name, lambda cell: re.match(CLOCK, cell))


def _find_times(free: _Columns, roles: Roles, options: ReadOptions) -> None:
    table = free.table
    others = [name for name in free.keys if not free.mostly(name, _is_plain_number)]
    timed = [name for name in others if free.holds_times(name)]
    clocks = [roles.clock] if roles.clock else [name for name in others if free.holds_clock(name)]
    if roles.time is None:
        named = [name for name in free.named(TIME_NAMES) if name not in clocks]
        named += free.matching(r"(?:time|timestamp|epoch)(?:s|ms|us|ns|sec|min|h|utc)")
        counting = [n for n in named if _counts_time(table, n) and not (timed and free.keys[n] != "time")]
        pairs = _pairs(free, timed)
        if pairs:
            roles.own_times = pairs
            for name in (*pairs, *timed):
                free.take(name)
            return
        by_variety = sorted(timed, key=lambda name: -len(set(table.sample(name))))
        vague = [name for name, plain in free.keys.items() if plain in ("t", "ts") or name in table.unnamed]
        first = [name for name in vague[:1] if _is_epoch(table, name)]
        unread = [name for name in named if table.sample(name) and not free.mostly(name, is_number)]
        if options.time_format:
            unread += list(free.keys)[:1]
        best = [*(name for name in named if name in timed), *by_variety, *counting, *first, *unread]
        roles.time = free.take(next(iter(best), None))
    if clocks and roles.time is None:
        problem = "it has times of day but no dates. Add the dates, or leave it out with --ignore."
        raise table.notes.error(problem, column=clocks[0])
    if roles.time is None:
        table.notes.add("no column of times was found, so rows count as evenly spaced.")
    elif clocks and free.mostly(roles.time, lambda cell: ":" not in cell.removesuffix("00:00:00")):
        roles.clock = free.take(clocks[0])
    free.drop([name for name in (*timed, *clocks) if name in free.keys], "as further times")


def _is_plain_number(cell: str) -> bool:
    return is_number(cell) and not is_time(cell)


def _counts_time(table: Table, name: str) -> bool:
    """Whether numbers under a name like `time` run one way, as a measured duration would not."""
    cells = as_text(table.first[name].head(1000)).str.replace(",", ".", literal=True)
    steps = cells.cast(pl.Float64, strict=False).drop_nulls().diff()
    up, down = int((steps > 0).sum()), int((steps < 0).sum())
    return (
        table.first.schema[name] == pl.Duration
        or _is_epoch(table, name)
        or 4 * min(up, down) < max(up, down)
        or len(steps) == 1
    )


def _is_epoch(table: Table, name: str) -> bool:
    cells = table.sample(name)
    return bool(cells) and all(
        re.fullmatch(r"[12][0-9]{9}(?:[0-9]{3}){0,3}(?:[.,][0-9]*)?", c) for c in cells
    )


def _pairs(free: _Columns, timed: list[str]) -> dict[str, str]:
    """In a table that alternates times and values, each value's time column."""
    names = [name for name in free.keys if name not in free.table.unnamed or free.table.sample(name)]
    if len(timed) < 2 or names[::2] != timed or len(names) % 2:
        return {}
    return dict(zip(names[1::2], timed, strict=True))


def _find_long_form(free: _Columns, roles: Roles, value: str | None) -> bool:
    """A long table has a row per sensor and time: one column names the sensor, and one holds its value."""
    table = free.table
    if roles.time is None:
        if roles.tag or value:
            raise table.notes.error("a table with a row per tag needs times. Name them with --time-column.")
        return False
    qualities = free.matching(_QUALITY)
    values = [value] if value else free.matching(_VALUE)
    tags = (
        n for n in free.named(_TAG_NAMES) if not free.mostly(n, lambda c: is_number(c) and not c.isdecimal())
    )
    tag = roles.tag or next(tags, None)
    if tag is None or not values:
        # Under other names, it shows as one column of words and one of numbers, with times that repeat.
        rest = [n for n in free.keys if n != tag and n not in (*qualities, *values) and table.sample(n)]
        numeric = [name for name in rest if free.mostly(name, is_number)]
        words = [name for name in rest if name not in numeric]
        times = table.first[roles.time]
        asked = roles.tag or value
        if not (asked or (times.n_unique() < 0.6 * len(times) and not roles.asset and not roles.clock)):
            return False
        values = values or (numeric if len(numeric) == 1 else [])
        tag = tag or (words[0] if len(words) == 1 else None)
        if asked and not (tag and values):
            raise table.notes.error("give both --tag-column and --value-column.")
        if not (tag and values):
            return False
    table.notes.add(f"read as a row per tag, with names in {quoted(tag)} and values in {listed(values)}.")
    roles.tag, roles.values = free.take(tag), values
    for name in values:
        free.take(name)
    roles.unit = free.take(next(iter(free.named(("unit", "units", "uom", "engunits", "einheit"))), None))
    roles.quality = {name: values for name in qualities if free.take(name)}
    free.drop([name for name in free.keys if table.sample(name)], "as neither tag, time, value nor quality")
    return True


def _find_sensors(free: _Columns, roles: Roles) -> None:
    table = free.table
    if roles.own_times:
        roles.values = list(roles.own_times)
        return
    if len(table.unnamed) < len(table.columns):
        unnamed = [name for name in free.keys if name in table.unnamed]
        free.drop([name for name in unnamed if not table.sample(name)], "for having no name and no values")
        free.drop([n for n in unnamed if n in free.keys and _numbers_rows(table, n)], "as row numbers")
    sensors = free.options.switches_among(list(free.keys))  # the model's are never qualities
    named = (name for name in free.matching(f".*(?:{_QUALITY})") if name not in sensors)
    qualities = [name for name in named if is_quality(name, table.sample(name))]
    roles.values = [name for name in free.keys if name not in qualities]
    by_key = {re.sub("value$", "", free.keys[name]): name for name in roles.values}
    for name in qualities:
        stem = re.sub(f"(?:{_QUALITY})$", "", free.keys[name])
        before = table.columns[table.columns.index(name) - 1]
        if stem in by_key:
            roles.quality[name] = [by_key[stem]]
        elif not stem and len(qualities) == 1:
            roles.quality[name] = roles.values
        elif not stem and before in roles.values:
            roles.quality[name] = [before]
    roles.values = [name for name in free.keys if name not in roles.quality]
    if roles.quality:
        table.notes.add(f"read as qualities, not as sensors: {listed(roles.quality)}.")


def _numbers_rows(table: Table, name: str) -> bool:
    steps = as_text(table.first[name].head(100)).cast(pl.Int64, strict=False).diff().slice(1)
    return len(steps) > 1 and bool(steps.eq_missing(1).all())


def time_unit(table: Table, name: str) -> str:
    """The unit of a column of elapsed time, as in `time [min]` or `time_min`."""
    suffix = re.fullmatch(r"[a-z]+[ _]([a-z]+)", name.lower())
    return (table.units.get(name) or bracketed(name) or (suffix[1] if suffix else "")).lower()

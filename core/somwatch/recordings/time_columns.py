"""Finding the columns that hold a table's times."""

import re
from dataclasses import replace

import polars as pl

from somwatch.recordings.headings import edge, words
from somwatch.recordings.notes import listed
from somwatch.recordings.patterns import TIME_NAMES, is_number, is_time, key
from somwatch.recordings.roles import FreeColumns, Roles
from somwatch.recordings.table import Table, as_text
from somwatch.recordings.time_cells import TimeColumns
from somwatch.recordings.zones import zone_in

# The names of each part of a time, and its range. `mm` is the month, and the minute if it comes again.
_PARTS = {
    "year": (r"year|yr|yyyy|yy|jahr|ann[ée]e|a[ñn]o", 0, 2200),
    "month": (r"month|mon?|mm|monat|mois|mes", 1, 12),
    "day": (r"day|dy|dd|dayofmonth|tag|jour|d[ií]a", 1, 31),
    "yearday": (r"doy|day|dayofyear|j(?:ulian)?day", 1, 366),
    "hour": (
        r"hour(?:ending|beginning|ofday)?|hr|hh|he|hhmm|hrmn|hourminute|stunde|heure|hora|time",
        0,
        2400,
    ),
    "minute": (r"minutes?|min|mi|mn|mm2?|minuto", 0, 59),
    "second": (r"seconds?|sec|ss|sekunde", 0, 60),
}
_ELAPSED = r"(?:time|timestamp|epoch)(?:s|ms|us|ns|sec|min|h|utc)|xvalue|rel(?:ative)?time|sec(?:ond)?s?"
_ZONE = r"timezone|tz|tzcd|zeitzone|utcoffset"


def find_times(free: FreeColumns, roles: Roles, given: str | None) -> None:
    """`given` is the column that the user named, which may be the time of day alone."""
    table = free.table
    timed, clocks = times_and_clocks(free)
    if given and free.holds_clock(given):
        clocks, given = [given], None
    if given is None and (pairs := _pairs(free, timed)):
        roles.own_times = {value: TimeColumns(time) for value, time in pairs.items()}
        for name in (*pairs, *timed):
            free.take(name)
        return
    parts = _parts(free, given)
    if not timed and given in (None, parts.get("year")) and _make_dates(parts):
        time = TimeColumns(parts.pop("year"), clocks[0] if clocks else None, parts)
    elif best := given or _best(free, timed, clocks):
        time = with_clock(free, best, timed, clocks)
        hours: dict[str, str] = {part: parts[part] for part in ("hour", "minute", "second") if part in parts}
        if (
            hours.get("hour", best) != best
            and not time.clock
            and _holds_dates(free, best)
            and table.first[best].is_duplicated().any()
        ):
            time = replace(time, parts=hours)
    elif clocks:
        problem = "it has times of day but no dates. Add the dates, or leave it out with --ignore."
        raise table.notes.error(problem, column=clocks[0])
    else:
        table.notes.add("no column of times was found, so rows count as evenly spaced.")
        return
    zones = [name for name in free.matching(_ZONE) if free.mostly(name, _is_zone)]
    if zones and not free.mostly(time.name, lambda cell: re.search(r"^[0-9.]{9,}$|:.*[-+Z]", cell)):
        time = replace(time, zone=zones[0])
    if time.parts:
        table.notes.add(f"the time was put together from {listed(time.names)}.")
    roles.time = time
    for name in time.names:
        free.take(name)
    free.drop([name for name in (*timed, *clocks) if name in free.keys], "as further times")


def times_and_clocks(free: FreeColumns) -> tuple[list[str], list[str]]:
    """The columns that hold dates, with or without a time of day, and those that hold only the latter."""
    others = [name for name in free.keys if not (free.is_plain(name) or free.mostly(name, _is_plain_number))]
    return [n for n in others if free.holds_times(n)], [n for n in others if free.holds_clock(n)]


def with_clock(free: FreeColumns, date: str, timed: list[str], clocks: list[str]) -> TimeColumns:
    """A column of dates with its own time of day: the one named like it, or else the one in its place."""
    if not clocks or not _holds_dates(free, date):
        return TimeColumns(date)
    dates = [
        name for name in free.table.columns if name == date or (name in timed and _holds_dates(free, name))
    ]
    in_place = clocks[min(dates.index(date), len(clocks) - 1)]

    def likeness(clock: str) -> tuple[bool, bool, bool]:
        same_end = (edge(clock) == "end") == (edge(date) == "end")
        return same_end, _subject(clock) == _subject(date), clock == in_place

    return TimeColumns(date, max(clocks, key=likeness))


def _subject(name: str) -> str:
    return re.sub(r"date|datum|day|time|uhrzeit|zeit|clock|\s", "", words(name))


def _holds_dates(free: FreeColumns, name: str) -> bool:
    return free.mostly(name, lambda cell: ":" not in re.sub("[ T]00:00(?::00)?$", "", cell))


def _is_zone(cell: str) -> bool:
    return bool(re.fullmatch(r"[A-Z]{1,5}|(?:UTC|GMT)?[-+][0-9:]{1,5}|[A-Z]\w+/[\w/+-]+", cell))


def _best(free: FreeColumns, timed: list[str], clocks: list[str]) -> str | None:
    table = free.table
    named = [name for name in free.named(TIME_NAMES) if name not in clocks] + free.matching(_ELAPSED)
    counting = (n for n in named if n not in free.sensors and not timed and _counts_time(table, n))
    # A period is timed by its start. A column that hardly changes is the export's time, not the row's.
    variety = {name: len(set(table.sample(name))) for name in timed}
    most = max(variety.values(), default=0)
    varied = sorted(timed, key=lambda name: (3 * variety[name] < most, edge(name) == "end"))
    # Of the same times by two clocks, one that states its zone leaves nothing to assume.
    peers = [name for name in varied if 3 * variety[name] >= most and _only_says_time(name)]
    zoned = [name for name in peers if (stated := zone_in(name)) and stated.zone is not None]
    vague = [name for name, plain in free.keys.items() if plain in ("t", "ts") or name in table.unnamed]
    first = [name for name in vague[:1] if _is_epoch(table, name)]
    unread = [name for name in named if table.sample(name) and not free.mostly(name, is_number)]
    if free.options.time_format:
        unread += list(free.keys)[:1]
    usual = [name for name in named if name in timed]
    return next(iter([*zoned, *usual, *varied, *counting, *first, *unread]), None)


def _only_says_time(name: str) -> bool:
    """Unlike `Received UTC`, which is the time of something else."""
    return re.sub(r"utc|gmt|[0-9]", "", key(name)) in ("", *TIME_NAMES)


def _parts(free: FreeColumns, given: str | None) -> dict[str, str]:
    """The columns that count years, months and so on, by their names and ranges."""
    parts: dict[str, str] = {}
    names = {name: re.sub(r"\W|_", "", name.casefold()) for name in free.table.columns}
    for part, (pattern, low, high) in _PARTS.items():
        if (part == "day" and "month" not in parts) or (part == "yearday" and "day" in parts):
            continue
        fits_name = re.compile(pattern).fullmatch
        for name in (n for n, plain in names.items() if fits_name(plain) or fits_name(free.keys.get(n, ""))):
            unused = (name in free.keys or name == given) and name not in (*parts.values(), *free.sensors)
            if unused:
                whole = (re.fullmatch(r"([0-9]{1,4})(?:[.,]0+)?", cell) for cell in free.table.sample(name))
                fits = [bool(found and low <= int(found[1]) <= high) for found in whole]
                if 2 * sum(fits) > len(fits) or (part == "month" and free.mostly(name, str.isalpha)):
                    parts[part] = name
                    break
    return parts


def _make_dates(parts: dict[str, str]) -> bool:
    return "year" in parts and ("day" in parts or "yearday" in parts)


def _is_plain_number(cell: str) -> bool:
    return is_number(cell) and not is_time(cell)


def _counts_time(table: Table, name: str) -> bool:
    """Whether numbers under a name like `time` run one way, as a measured duration would not."""
    cells = as_text(table.first.head(1000)[name]).str.replace(",", ".", literal=True)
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


def _pairs(free: FreeColumns, timed: list[str]) -> dict[str, str]:
    """In a table that alternates times and values, each value's time column."""
    if list(map(edge, timed)) == ["start", "end"]:
        return {}
    names = [name for name in free.keys if name not in free.table.unnamed or free.table.sample(name)]
    if (
        len(timed) < 2
        or any(free.holds_clock(name) for name in names[1::2])
        or names[::2] != timed
        or len(names) % 2
    ):
        return {}
    return dict(zip(names[1::2], timed, strict=True))

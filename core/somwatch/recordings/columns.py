"""What each column of a table is for."""

import re

from somwatch.recordings import headings
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import is_number, is_unit, key
from somwatch.recordings.quality import holds_flags, is_quality
from somwatch.recordings.roles import FreeColumns, Roles, matches
from somwatch.recordings.series_keys import SeriesKeys
from somwatch.recordings.table import Table
from somwatch.recordings.time_columns import find_times
from somwatch.recordings.units import in_base


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    free = FreeColumns(table, options)
    time = free.take_given(options.time_column, "--time-column")
    roles = Roles(tag=free.take_given(options.tag_column, "--tag-column"))
    value = free.take_given(options.value_column, "--value-column")
    roles.label = free.take_wanted(options.label_column, "label", "--label-column")
    roles.asset = free.take_wanted(options.asset_column, "asset", "--asset-column")
    free.drop_ignored()
    find_times(free, roles, time)
    if roles.time is None and (roles.tag or value):
        raise table.notes.error("a table with a row per tag needs times. Name them with --time-column.")
    if roles.own_times:
        roles.values = list(roles.own_times)
    else:
        _drop_clutter(free)
        _find_keys(free, roles, value)
        if roles.tag:
            _finish_long_form(free, roles)
        else:
            _find_sensors(free, roles)
    idle = [p for p in options.ignore if not any(matches(name, p) for name in table.columns)]
    if idle and not roles.tag:
        table.notes.add(f"no column matches --ignore {listed(idle)}.")
    if not roles.values:
        raise table.notes.error(f"it has no column of readings, only {listed(table.columns)}.")
    return roles


def _drop_clutter(free: FreeColumns) -> None:
    table = free.table
    unnamed = (
        [name for name in free.keys if name in table.unnamed] if table.unnamed < set(table.columns) else []
    )
    free.drop([name for name in unnamed if not table.sample(name)], "for having no name and no values")
    named = [name for name in free.matching(headings.ROW_NUMBER) if name not in free.sensors]
    free.drop([n for n in (*unnamed, *named) if n in free.keys and free.numbers_rows(n)], "as row numbers")
    remarks = [name for name in free.matching(headings.REMARKS) if name not in free.sensors]
    free.drop([name for name in remarks if not free.mostly(name, is_number)], "as remarks")


def _flag_columns(free: FreeColumns) -> list[str]:
    return [name for name in free.keys if not free.is_plain(name) and holds_flags(free.table.sample(name))]


def _qualities_of_tags(free: FreeColumns) -> list[str]:
    """Beside one column of values, Good or 192 is a quality under any name."""
    good = re.compile(r"(?i)good\b|192$").match
    worded = (name for name in free.keys if not free.is_plain(name) or "192" in free.table.sample(name))
    usual = [name for name in worded if free.mostly(name, good)]
    found = [name for name in usual if is_quality("", free.distinct(name), False)]
    return [*free.matching(headings.QUALITY), *_flag_columns(free), *found]


def _unit_columns(free: FreeColumns) -> list[str]:
    """`unit` may as well name a machine, so its content decides."""
    named = free.matching(rf".*(?:{headings.UNIT})[0-9]*")
    known = (name for name in named if name not in free.sensors)
    return [
        n
        for n in known
        if any(len(c) > 1 and (is_unit(c) or in_base(c)) for c in free.distinct(n))
        or (free.mostly(n, is_unit) and set(free.distinct(n)) <= set("%WVACFKsmgl"))
    ]


def _find_keys(free: FreeColumns, roles: Roles, value: str | None) -> None:
    """The columns that name each row's tag and machine. With a tag, also the columns of its values."""
    table = free.table
    aside = {*_qualities_of_tags(free), *_unit_columns(free)}
    values = [value] if value else free.matching(headings.VALUE)
    asked = roles.tag or value
    keys = SeriesKeys(
        free, roles.time, [name for name in free.keys if name not in aside and name not in values], values
    )
    named = [
        name
        for name in free.named(headings.TAG_NAMES)
        if not free.mostly(name, lambda cell: is_number(cell) and not cell.isdecimal())
    ]
    if roles.time and values:
        roles.tag = roles.tag or next(iter(named), None)
    known = [name for name in (roles.tag, roles.asset) if name]
    found = [] if len(known) == 2 else keys.find(known)
    if not (found or roles.asset) and (machine := keys.machine()) and machine != roles.tag:
        found = [machine] if len(free.distinct(machine)) > 1 or not roles.tag else []

    measures = keys.measures([*known, *found])
    statistics = [name for name in free.named(headings.STATISTICS) if name not in found]
    if not values and statistics and set(measures) <= set(statistics):
        values = statistics[:1]
    anonymous = bool(values) and all(map(headings.is_anonymous, set(measures) - {value}))
    if roles.tag is None and roles.time and (anonymous or value or len(measures) == 1):
        tags = [name for name in found if not headings.names_machines(name)]
        if anonymous and not tags:  # a value must be of something, even if that is called a device
            tags = named or [name for name in found if len(free.distinct(name)) > 1]
        roles.tag = max(tags, key=lambda name: (name in named, keys.contrast(name, found)), default=None)
    if roles.tag:
        roles.values = values or (measures if len(measures) == 1 else [])
    if asked and not roles.values:
        raise table.notes.error("give both --tag-column and --value-column.")
    others = [name for name in found if name != roles.tag]
    if len(others) + bool(roles.asset) > 1:
        raise table.notes.error(
            f"its rows are of several series, by {listed(others)}. Say what each of these is with "
            "--asset-column, --tag-column and --value-column, or --ignore."
        )
    if others:
        roles.asset = free.take(others[0])
        table.notes.add(
            f"{quoted(others[0])} was taken to name the machines, so each is a run of its own. "
            "--asset-column, --tag-column or --ignore says otherwise."
        )


def _finish_long_form(free: FreeColumns, roles: Roles) -> None:
    """A long table has a row per sensor and time: one column names the sensor, and one holds its value."""
    table, values = free.table, roles.values
    table.notes.add(
        f"read as a row per tag, with names in {quoted(roles.tag)} and values in {listed(values)}."
    )
    for name in (roles.tag, *values):
        free.take(name)
    if unit := free.take(next(iter(free.matching(headings.UNIT)), None)):
        roles.units = dict.fromkeys(values, unit)
    roles.quality = {name: values for name in _qualities_of_tags(free) if free.take(name)}
    free.drop([name for name in free.keys if table.sample(name)], "as neither tag, time, value nor quality")


def _find_sensors(free: FreeColumns, roles: Roles) -> None:
    table = free.table
    units, flags = _unit_columns(free), _flag_columns(free)
    named = [name for name in free.matching(f".*(?:{headings.QUALITY})[0-9]*") if name not in free.sensors]
    others = [name for name in free.keys if name not in (*named, *flags, *units)]
    lone = len(others) == 1 and headings.is_anonymous(others[0])
    qualities = flags + [n for n in named if n not in flags and is_quality(n, free.distinct(n), lone)]
    values = [name for name in free.keys if name not in (*qualities, *units)]
    for name in qualities:
        ending = "flags?|state|" * (name in flags) + headings.QUALITY
        if owners := _owners(table, name, ending, values, qualities, name in flags):
            roles.quality[name] = owners
    for name in units:
        roles.units |= dict.fromkeys(_owners(table, name, headings.UNIT, values, units, False)[-1:], name)
    roles.values = [name for name in free.keys if name not in (*roles.quality, *roles.units.values())]
    if roles.quality:
        table.notes.add(f"read as qualities, not as sensors: {listed(roles.quality)}.")


def _owners(
    table: Table, name: str, ending: str, values: list[str], peers: list[str], sure: bool
) -> list[str]:
    """The values that a column of qualities or units is about. If its use is `sure`, its name may be any."""
    stem = re.sub(f"(?:{ending})$", "", key(name))
    by_key = {re.sub("value$", "", key(value)): value for value in values}
    if stem in by_key and (stem or len(peers) == 1):
        return [by_key[stem]]
    if stem and not sure:
        return []
    if len(peers) == 1 or len(values) == 1:
        return values
    # Each stands after its value, unless the last column is a value and the first of them comes before any.
    place = {column: k for k, column in enumerate(table.columns)}
    if values and place[peers[0]] < place[values[0]]:
        return [value for value in values if place[value] > place[name]][:1]
    return [value for value in values if place[value] < place[name]][-1:]

"""Tables with a column per sensor, read a block at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from somwatch.recordings.labels import Spellings
from somwatch.recordings.notes import Notes, counted, listed
from somwatch.recordings.numbers import NumberReader, has_numbers
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import bracketed, is_unit
from somwatch.recordings.quality import BAD_QUALITY, QualityReader
from somwatch.recordings.recording import Recording
from somwatch.recordings.roles import Roles
from somwatch.recordings.rows import RowReader, TimedRows, read_assets, read_labels, time_range
from somwatch.recordings.table import ROW, Block, Table, as_frame, as_text
from somwatch.recordings.timeline import Timeline


def read_wide(table: Table, roles: Roles, options: ReadOptions) -> Iterator[Recording]:
    """The table in chunks, oldest first. The last carries the notes and the status counts of them all."""
    notes, sensors = table.notes, roles.values
    units = {name: unit for name in sensors if (unit := unit_of(table, name))}
    switches, states = options.switches_among(sensors), options.states_among(sensors)
    numbers = NumberReader(options.decimal, switches, states, units, notes)
    qualities = {name: QualityReader(name, notes) for name in roles.quality}
    position = {name: k for k, name in enumerate(sensors)}
    timeline, spellings = Timeline(notes), Spellings(notes)
    has_values = np.zeros(len(sensors), bool)
    chunk = Recording(tuple(sensors), np.empty((0, len(sensors))), name=notes.source)
    for rows in _wanted_rows(table, roles, options):
        if len(chunk):
            yield chunk
        cells = with_units_joined(rows.cells, roles)
        values = numbers.read(cells, sensors)
        for name, reader in qualities.items():
            bad = reader.bad(cells[name])
            for sensor in roles.quality[name] if bad.any() else ():
                values[bad, position[sensor]] = np.nan
                numbers.status[sensor][BAD_QUALITY] += int(bad.sum())
        has_values |= has_numbers(values)
        labels = read_labels(cells, roles.label, spellings) if roles.label else None
        assets = read_assets(cells, roles.asset) if roles.asset else None
        if rows.times is not None:
            untimed = np.isnan(rows.times)
            timed = ~untimed if untimed.any() else slice(None)
            owners = None if assets is None else assets[timed]
            timeline.check(rows.times[timed], owners, cells[ROW].to_numpy()[timed])
        chunk = Recording(
            chunk.sensors, values, rows.times, labels, assets, chunk.name, dict(numbers.units.found)
        )
    numbers.finish()
    if len(chunk) and not has_values.all():
        wordy = [sensors[k] for k in np.flatnonzero(~has_values)]
        notes.add(f"there are no numbers in {listed(wordy)}.")
    note_status(numbers.status, notes)
    yield replace(chunk, notes=notes.sentences(), status=dict(numbers.status), words=dict(numbers.words))


def with_units_joined(cells: Block, roles: Roles) -> Block:
    """Numbers with their units beside them, where those have columns of their own."""
    for name, column in roles.units.items():
        text = as_text(cells[name])
        cells = as_frame(cells).with_columns(
            (text + " " + as_text(cells[column])).zip_with(text.str.contains("[0-9]$"), text)
        )
    return cells


def unit_of(table: Table, column: str) -> str:
    """From the row of units, or else from the end of the name: in brackets, or after a comma."""
    if ", " not in column and not column.endswith((")", "]")):
        return table.units.get(column, "")
    after_comma = re.search(r", ([^\s,]+)(?: \(.*\))?$", column)
    in_name = after_comma[1] if after_comma and is_unit(after_comma[1]) else bracketed(column)
    return table.units.get(column) or (in_name if is_unit(in_name) else "")


def note_status(status: Mapping[str, Counter[str]], notes: Notes) -> None:
    texts: Counter[str] = Counter()
    for counts in status.values():
        texts.update(counts)
    if texts:
        common = [text for text, _ in texts.most_common()]
        notes.add(f"{counted(texts.total(), 'value')} counted as missing for {listed(common, 4)}.")


def _wanted_rows(table: Table, roles: Roles, options: ReadOptions) -> Iterator[TimedRows]:
    since, until = time_range(options)
    if roles.time is None and (options.since or options.until):
        raise table.notes.error("--from and --until need a column of times. Name it with --time-column.")
    reader = RowReader(table, roles, options, roles.time)
    backwards: list[TimedRows] = []
    latest = np.nan
    for block in table.blocks():
        rows = reader.read(block)
        if rows.times is not None and (options.since or options.until):
            # A reading without a time goes with the one before it.
            places = pl.Series(np.append(latest, rows.times), nan_to_null=True).forward_fill().to_numpy()
            latest = places[-1]
            inside = ~((places[1:] < since) | (places[1:] >= until))
            table.notes.tally(
                "outside the time asked for: {rows}.", rows.cells[ROW].filter(~inside).to_list()
            )
            rows = rows.where(inside)
        if rows.cells.height and rows.newest_first and rows.times is not None:
            backwards.append(TimedRows(rows.cells.reverse(), rows.times[::-1].copy()))
        elif rows.cells.height:
            yield rows
    if backwards:
        table.notes.add("the newest reading comes first, so the rows were reversed.")
    while backwards:
        yield backwards.pop()

"""Reading a table of events: start, end, label, and optionally asset and advice."""

from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from somwatch.recordings.events import EXCLUDE, Event
from somwatch.recordings.files import open_table
from somwatch.recordings.labels import Spellings
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import EVENT_NAMES, key
from somwatch.recordings.table import ROW, Table, as_text
from somwatch.recordings.times import TimeReader

MAX_EVENTS = 10_000

_EXCLUDING = (EXCLUDE, "excluded", "ignore")


def read_events(path: str | PathLike[str], options: ReadOptions | None = None) -> list[Event]:
    """Read events from any kind of file that recordings come in. Of the options, those on times apply."""
    return read_event_file(Path(path), options or ReadOptions())[0]


def read_event_file(path: Path, options: ReadOptions) -> tuple[list[Event], list[str]]:
    """The events, and the notes on reading them."""
    with open_table(path, None) as table:
        cells = _cells(table)
    notes = table.notes
    # A pattern is given for an export's unusual times; a list typed by hand need not share it.
    typed = ReadOptions(options.timezone, options.day_first)
    # An end without a time of day includes that whole day.
    dated = cells["end"].str.contains(r"^\w+[-/. ]+\w+[-/., ]+\w+$")
    ends = (cells["end"] + " 23:59:59.999").zip_with(dated, cells["end"])
    both = pl.concat([cells["start"], ends])
    starts_at, ends_at = (
        TimeReader(typed, notes, lambda: [both], "date").read(column, cells[ROW], cells[ROW].cast(pl.String))
        for column in (cells["start"], ends)
    )
    events, spellings = [], Spellings(notes)
    for row, start, end in zip(
        cells.iter_rows(named=True), starts_at.tolist(), ends_at.tolist(), strict=True
    ):
        for column, time in (("start", start), ("end", end)):
            if np.isnan(time):
                problem = f"{quoted(row[column])} is not a time. Write it as 2025-03-13 06:00."
                raise notes.error(problem, row[ROW], column)
        if end < start:
            raise notes.error("the event ends before it starts. Check the order of day and month.", row[ROW])
        label = EXCLUDE if row["label"].lower() in _EXCLUDING else spellings.label(row["label"])
        if not label:
            raise notes.error(f"it is empty. Write a fault's name, or {EXCLUDE}.", row[ROW], "label")
        events.append(Event(start, end, label, row.get("asset") or None, row.get("advice", "")))
    return events, list(notes.sentences())


def _cells(table: Table) -> pl.DataFrame:
    """The filled rows as text, under the standard names."""
    by_key = {key(name): name for name in reversed(table.columns)}
    found = {role: next((by_key[k] for k in keys if k in by_key), None) for role, keys in EVENT_NAMES.items()}
    if lacking := [role for role in ("start", "end", "label") if found[role] is None]:
        problem = (
            f"events need the columns start, end and label; {listed(table.columns)} has no {lacking[0]}."
        )
        raise table.notes.error(problem)
    if unused := [name for name in table.columns if name not in found.values() and table.sample(name)]:
        table.notes.add(f"not used: {listed(unused)}.")
    parts = []
    for block in table.blocks():
        part = pl.DataFrame({role: as_text(block[name]) for role, name in found.items() if name})
        filled = part.select(pl.any_horizontal(pl.all() != "")).to_series()
        parts.append(part.hstack([block[ROW]]).filter(filled))
        if sum(map(len, parts)) > MAX_EVENTS:
            raise table.notes.error(f"it has more than {MAX_EVENTS:,} events. Use a label column instead.")
    cells = pl.concat(parts)
    if cells.is_empty():
        raise table.notes.error("it has no events.")
    return cells

"""Reading a table of events: start, end, label, and optionally asset and advice."""

from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from somwatch.recordings.events import EXCLUDE, Event
from somwatch.recordings.files import open_table
from somwatch.recordings.labels import Spellings
from somwatch.recordings.listing import read_listing
from somwatch.recordings.notes import quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import EVENT_NAMES
from somwatch.recordings.table import ROW
from somwatch.recordings.times import TimeReader

MAX_EVENTS = 10_000

_NEEDED = ("start", "end", "label")
_EXCLUDING = (EXCLUDE, "excluded", "ignore")


def read_events(path: str | PathLike[str], options: ReadOptions | None = None) -> list[Event]:
    """Read events from any kind of file that recordings come in. Of the options, those on times apply."""
    return read_event_file(Path(path), options or ReadOptions())[0]


def read_event_file(path: Path, options: ReadOptions) -> tuple[list[Event], list[str]]:
    """The events, and the notes on reading them."""
    with open_table(path, None) as table:
        cells = read_listing(table, "events", EVENT_NAMES, _NEEDED, MAX_EVENTS, "Use a label column instead.")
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

"""Reading a table of events: periods, or a log of the changes between them."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.event_columns import COMES, GOES, EventColumns, find_event_columns, plain_change
from somwatch.recordings.events import EXCLUDE, Event
from somwatch.recordings.files import open_table
from somwatch.recordings.labels import Spellings
from somwatch.recordings.listing import filled_rows
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import Notes, listed, quoted
from somwatch.recordings.numbers import NumberReader
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import NORMAL
from somwatch.recordings.rows import SUMMARY
from somwatch.recordings.table import ROW, Table, as_names, as_text
from somwatch.recordings.time_cells import TimeColumns, period_ends
from somwatch.recordings.times import DAY, duration_seconds

MAX_EVENTS = 10_000
MAX_ROWS = 100_000  # of which a log needs several for one event

_UNNAMED = "fault"
_EXCLUDING = (EXCLUDE, "excluded", "ignore")
_HEALTHY = (
    r"(?:(?:system|machine|turbine|unit|status|all) )?(?:is )?(?:back |return(?:ed)? )?(?:in |to )?"
    r"(?:normal(?: operation)?|ok(?:ay)?|run(?:ning)?|operati(?:on|ng|onal)|produc(?:tion|ing)|healthy"
    r"|good|service|online|up|cleared|no (?:faults?|errors?|alarms?)|betrieb|läuft)"
)
_CANCELLED = r"can(?:cell?ed)?|rejected|void(?:ed)?|duplicate|storniert|annulée?"
_PROGRESS = r"|comp(?:leted?)?|closed?|done|finished|open|in progress|approved"
# What stands for an end that has not come yet.
_OPEN = (
    r"(?i)^(?:|[-\u2013\u2014?.]+|#?n/?a|na[nt]|null|none|open|ongoing|(?:still )?active|pending|in progress"
    r"|now|present|tbd|offen|0|0000-00-00.*|0001-01-01.*|1900-01-01.*"
    r"|1970-01-01.00:00.*|.*\b9999\b[-/ ].*|.*[./]9999)$"
)
_DATE_ONLY = r"^\w+[-/. ]+\w+[-/., ]+\w+$"
_IN_TEXT = (
    r"(?i)^(.+?)[\s:,(-]+(cleared|reset|resolved|restored|ended|gone|returned to normal|raised|started)\)?$"
)

Seconds = NDArray[np.float64]


class _LogLine(NamedTuple):
    number: int
    event: Event  # with its label as written
    status: str
    change: str


def read_events(path: str | PathLike[str], options: ReadOptions | None = None) -> list[Event]:
    """Read events from any kind of file that recordings come in. Of the options, those on times apply too."""
    return read_event_file(Path(path), options or ReadOptions())[0]


def read_event_file(
    path: Path, options: ReadOptions, assets: Collection[str] = ()
) -> tuple[list[Event], list[str]]:
    """The events, and the notes on reading them. `assets` are those that the recordings name."""
    with open_table(path, None) as table:
        cells = filled_rows(table, "rows of events", MAX_ROWS, "Use a label column instead.")
        columns = find_event_columns(table, options, assets)
    cells = _begun(_without_totals(cells, columns, table.notes), columns, table.notes)
    starts, ends = _times(table, cells, columns, options)
    label, asset, advice, status, change = (
        as_names(cells[name]).to_list() if name else [""] * len(cells)
        for name in (columns.label, columns.asset, columns.advice, columns.status, columns.change)
    )
    lines = [
        _LogLine(row, Event(start, end, label[k], asset[k] or None, advice[k]), status[k], change[k])
        for k, (row, start, end) in enumerate(zip(cells[ROW], starts.tolist(), ends.tolist(), strict=True))
    ]
    labels = _Labels(table.notes, columns.label, options.events.normal)
    by_day = not columns.has_ends and as_text(columns.start.cells(cells)).str.contains(_DATE_ONLY).all()
    events = (
        _periods(lines, labels)
        if columns.has_ends or options.events.duration_s
        else _from_changes(lines, labels, by_day)
    )
    if len(events) > MAX_EVENTS:
        raise table.notes.error(f"it has more than {MAX_EVENTS:,} events. Use a label column instead.")
    if not events:
        raise table.notes.error(f"it has no events, since {quoted(columns.label)} never names a fault.")
    if labels.healthy:
        table.notes.add(f"taken to mean a healthy machine: {listed(labels.healthy)}.")
    if open_ended := [event.label for event in events if event.end == math.inf]:
        table.notes.add(f"without an end, so lasting to the end of the readings: {listed(open_ended)}.")
    return events, list(table.notes.sentences())


def _without_totals(cells: pl.DataFrame, columns: EventColumns, notes: Notes) -> pl.DataFrame:
    """A row of totals has no time, and says what it is in its first cell."""
    first = as_text(cells.drop(ROW).to_series())
    totals = first.str.contains(SUMMARY) & ~as_text(columns.start.cells(cells)).str.contains("[0-9]")
    if totals.all():
        return cells
    notes.tally("left out as totals: {rows}.", cells[ROW].filter(totals).to_list())
    return cells.filter(~totals)


def _begun(cells: pl.DataFrame, columns: EventColumns, notes: Notes) -> pl.DataFrame:
    """Without the work orders that have neither a start nor an end yet, unless there are no others."""
    if columns.end is None:
        return cells
    waiting = (as_text(cells[columns.start.name]) == "") & (as_text(cells[columns.end.name]) == "")
    if waiting.all():
        return cells
    notes.tally(
        "left out for having neither a start nor an end: {rows}.", cells[ROW].filter(waiting).to_list()
    )
    return cells.filter(~waiting)


def _times(
    table: Table, cells: pl.DataFrame, columns: EventColumns, options: ReadOptions
) -> tuple[Seconds, Seconds]:
    """Each row's start and end. An end that is not given is infinite."""
    notes, rows, first, last = table.notes, cells[ROW], columns.start, columns.end or columns.start
    starts, ends = as_text(first.cells(cells)), pl.repeat("", len(cells), eager=True)
    if columns.periods:
        starts, ends = period_ends(starts)
    elif columns.end:
        own = as_text(cells[last.clock if last.clock and last.name == first.name else last.name])
        ends = as_text(last.cells(cells)).zip_with(~own.str.contains(_OPEN), ends)
    # An end that is only a time of day is on the day of the start, or on the next if that puts it before.
    undated = ends.str.contains(r"^[0-9]{1,2}[:.][0-9]{2}(?::[0-9]{2})? ?(?i:[ap]m)?$")
    ends = (starts.str.replace(r"[ T][0-9]{1,2}:.*", "") + " " + ends).zip_with(undated, ends)
    if last.name == first.name and last.clock != first.clock:
        undated = ends != ""
        ends = ends.str.replace(r"[ T][0-9]{1,2}:\S+(?: [AaPp][Mm])?( [0-9]{1,2}:)", "${1}")
    # An end without a time of day includes that whole day.
    ends = (ends + " 23:59:59.999").zip_with(ends.str.contains(_DATE_ONLY), ends)

    def read(time: TimeColumns, text: pl.Series, needed: pl.Series) -> Seconds:
        text = text.alias(time.clock or time.name)
        # A pattern is given for an export's unusual times; a list typed by hand need not share it.
        typed = ReadOptions(options.timezone, options.day_first)
        reader = time.reader(table, typed, notes, lambda: [pl.concat([starts, ends])], "date")
        times = reader.read(text, rows, rows.cast(pl.String)) if needed.any() else np.full(len(text), np.nan)
        if (unread := needed & pl.Series(np.isnan(times))).any():
            at = int(unread.arg_true()[0])
            raise notes.error(
                f"{quoted(text[at])} is not a time. Write it as 2025-03-13 06:00.", rows[at], text.name
            )
        return times

    start, end = read(first, starts, starts.is_not_null()), read(last, ends, ends != "")
    end = end + DAY * (undated.to_numpy() & (end < start))
    if columns.duration:
        end = start + _durations(table, cells, columns.duration, options.decimal)
    if options.events.duration_s:
        end = np.where(np.isnan(end), start + options.events.duration_s, end)
    if (end < start).any():
        at = int(np.argmax(end < start))
        raise notes.error("the event ends before it starts. Check the order of day and month.", rows[at])
    return start, np.where(np.isnan(end), np.inf, end)


def _durations(table: Table, cells: pl.DataFrame, name: str, decimal: str | None) -> Seconds:
    found = []
    text, heading = as_text(cells[name]), f"{name} {table.units.get(name, '')}"
    # Bare numbers are read as a column, which shows whether 1,200 is more than a thousand.
    bare = pl.select(
        pl.when(~text.str.contains("[a-df-zA-DF-Z:]")).then(text).otherwise(pl.lit("")).alias(name)
    )
    numbers = NumberReader(decimal, {name: False}, {}, {}, table.notes).read(
        bare.hstack([cells[ROW]]), [name]
    )
    are_open = text.str.contains(_OPEN) & (text != "0")
    for row, cell, count, is_open in zip(cells[ROW], text, numbers[:, 0], are_open, strict=True):
        seconds = (
            math.nan if is_open else duration_seconds(cell if np.isnan(count) else f"{count:f}", heading)
        )
        if seconds is None:
            problem = (
                f"{quoted(cell)} is no length of time. Put its unit in the heading, as in 'duration [min]'."
            )
            raise table.notes.error(problem, row, name)
        found.append(seconds)
    return np.array(found)


class _Labels:
    """What the texts of one table mean.

    Attributes:
        healthy: The texts, other than `normal`, that were taken to mean it.
    """

    def __init__(self, notes: Notes, column: str, normal: Collection[str]) -> None:
        self.notes, self.column = notes, column
        self.healthy: dict[str, None] = {}
        self._is_flag = bool(re.search("(?i)fault|alarm|fail|error|trip", column))  # so On is the fault
        self._normal = set(map(plain_name, normal))
        self._spellings = Spellings(notes)

    def is_healthy(self, text: str) -> bool:
        plain = plain_name(text)
        found = (
            plain in self._normal
            or plain == "0"
            or bool(re.fullmatch(_HEALTHY, re.sub(r"^[\W\d]+|\W+$", "", plain)))
        )
        found |= self._is_flag and bool(re.fullmatch(GOES, plain)) and plain != "-"
        if found and plain != NORMAL:
            self.healthy[text] = None
        return found

    def of_period(self, line: _LogLine) -> str:
        """A work order's problem is often left blank, and how far the work has come does not name it."""
        blank = not line.event.label and re.fullmatch(_PROGRESS, plain_name(line.status))
        if blank and plain_name(self.column) not in ("", "label"):
            self.notes.tally(f"named {_UNNAMED!r} for having no label: {{rows}}.", [line.number])
            return _UNNAMED
        return self.of(line)

    def of(self, line: _LogLine) -> str:
        text = (line.event.label or line.status) if self.column else _UNNAMED
        if self._is_flag and re.fullmatch(COMES, plain_name(text)) and not text.isdecimal():
            return self.column
        if self.is_healthy(text):
            return NORMAL
        label = EXCLUDE if text.lower() in _EXCLUDING else self._spellings.label(text, self.column)
        if not label:
            raise self.notes.error(
                f"it is empty. Write a fault's name, or {EXCLUDE}.", line.number, self.column
            )
        return label


def _periods(lines: list[_LogLine], labels: _Labels) -> list[Event]:
    """A log's healthy periods are no events: they would undo the margins, which only `normal` may do."""
    events, healthy_from = [], dict[str | None, float]()
    cancelled = {line.number for line in lines if re.fullmatch(_CANCELLED, plain_name(line.status))}
    labels.notes.tally("left out for being cancelled: {rows}.", sorted(cancelled))
    named = [
        (line, replace(line.event, label=labels.of_period(line)))
        for line in lines
        if line.number not in cancelled
    ]
    for line, event in sorted(named, key=lambda each: -each[1].start):
        if event.label == NORMAL:
            healthy_from[event.asset] = event.start
            if plain_name(line.event.label) not in (NORMAL, "0"):
                continue
        elif event.end == math.inf and plain_name(line.status).startswith("info"):
            labels.notes.tally("left out as messages for information, with no end: {rows}.", [line.number])
            continue
        elif event.end == math.inf:
            event = replace(event, end=_just_before(healthy_from.get(event.asset, math.inf), event))
        events.append((line.number, event))
    return [event for _, event in sorted(events, key=lambda each: each[0])]


def _just_before(time: float, event: Event) -> float:
    """An event includes its end, and the reading at the time of a change belongs to the new status."""
    return max(time - 0.001, event.start)


def _from_changes(lines: list[_LogLine], labels: _Labels, by_day: bool) -> list[Event]:
    if lines[0].event.start > lines[-1].event.start:
        lines = lines[::-1]
    lines = sorted(lines, key=lambda line: line.event.start)
    worded = [re.match(_IN_TEXT, line.event.label) for line in lines]
    if not any(line.change for line in lines) and any(f and re.fullmatch(GOES, f[2].lower()) for f in worded):
        lines = [
            line._replace(event=replace(line.event, label=found[1]), change=found[2])
            if found
            else line._replace(change="on")
            for line, found in zip(lines, worded, strict=True)
        ]
    if any(line.change for line in lines):
        labels.notes.add("read as a journal, in which each fault lasts from when it comes until it goes.")
        return sorted(_paired(lines, labels), key=lambda event: event.start)
    names = [
        NORMAL if labels.is_healthy(line.status) and line.status != "0" else labels.of(line) for line in lines
    ]
    if NORMAL in names:
        labels.notes.add("read as a log of changes, in which each status lasts until the next.")
        return sorted(_successive(lines, names), key=lambda event: event.start)
    if by_day:
        labels.notes.add("it gives only dates, so each event lasts its day.")
        return [
            replace(line.event, label=name, end=line.event.start + DAY - 0.001)
            for line, name in zip(lines, names, strict=True)
        ]
    raise labels.notes.error(
        f"its events have no ends, and none of {listed(dict.fromkeys(names))} is known to mean a healthy "
        "machine. Give the column of ends (--event-end), their length (--event-duration) or the healthy "
        "status (--event-normal)."
    )


def _successive(lines: list[_LogLine], names: list[str]) -> Iterator[Event]:
    current: dict[str | None, Event] = {}
    for line, name in zip(lines, names, strict=True):
        before = current.get(line.event.asset)
        if before is None or before.label != name:
            current[line.event.asset] = replace(line.event, label=name)
            if before and before.label != NORMAL:
                yield replace(before, end=_just_before(line.event.start, before))
    yield from (event for event in current.values() if event.label != NORMAL)


def _paired(lines: list[_LogLine], labels: _Labels) -> Iterator[Event]:
    standing: dict[tuple[str | None, str], Event] = {}
    for line in lines:
        change, asset = plain_change(line.change), line.event.asset
        name = labels.of(line) if line.event.label else NORMAL
        if name != NORMAL and re.fullmatch(COMES, change):
            standing.setdefault((asset, name), replace(line.event, label=name))
        elif name == NORMAL or re.fullmatch(GOES, change):
            gone = [key for key in standing if key[0] == asset and name in (NORMAL, key[1])]
            if not gone and name != NORMAL:
                labels.notes.tally("left out for ending a fault that had not begun: {rows}.", [line.number])
            for event in map(standing.pop, gone):
                yield replace(event, end=_just_before(line.event.start, event))
    yield from standing.values()

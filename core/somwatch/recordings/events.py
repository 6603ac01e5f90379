"""Labelling recordings from a list of dated events, such as work orders."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from somwatch.errors import InputError
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import counted, listed
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import NORMAL, Recording

EXCLUDE = "exclude"
_LONGEST_MARGIN = 86_400  # seconds


@dataclass(frozen=True)
class Event:
    """A labelled period, both ends included.

    Attributes:
        start: Seconds since the epoch.
        end: The same; infinite if it has not ended.
        label: A fault's name, `normal`, or `exclude` for a period to leave out.
        asset: None for every asset.
        advice: What to check when this fault is named.
    """

    start: float
    end: float
    label: str
    asset: str | None = None
    advice: str = ""

    def __post_init__(self) -> None:
        if not self.start <= self.end:
            raise InputError(f"The event {self.label!r} ends before it starts.")


def label_recordings(
    recordings: Sequence[Recording],
    events: str | PathLike[str] | Iterable[Event],
    options: ReadOptions | None = None,
    margin_s: float | None = None,
) -> list[Recording]:
    """Apply events, or a file of them, to each recording. The first one's notes name the events unused."""
    events, notes = events_for(recordings, events, options)
    labelled = [apply_events(recording, events, margin_s) for recording in recordings]
    unused = without_readings(recordings, events)
    if unused:
        names = dict.fromkeys(e.label + (f" on {e.asset}" if e.asset else "") for e in unused)
        notes.append(f"No readings fall in {counted(len(unused), 'event')}: {listed(names)}.")
    return [replace(r, notes=(*r.notes, *notes)) for r in labelled[:1]] + labelled[1:]


def events_for(
    recordings: Sequence[Recording],
    events: str | PathLike[str] | Iterable[Event],
    options: ReadOptions | None,
) -> tuple[list[Event], list[str]]:
    """The events, or those of a file, as they apply to these recordings; and the notes on the file."""
    notes: list[str] = []
    assets = {name for r in recordings for name in ([_stem(r)] if r.assets is None else set(r.assets))}
    spellings = {plain_name(name): name for name in sorted(assets)} | {name: name for name in assets}
    if isinstance(events, str | PathLike):
        from somwatch.recordings.event_file import read_event_file

        events, notes = read_event_file(Path(events), options or ReadOptions(), assets)
    events = [
        replace(e, asset=e.asset and spellings.get(e.asset, spellings.get(plain_name(e.asset), e.asset)))
        for e in events
    ]
    named = {event.asset for event in events if event.asset}
    if len(named) == 1 and not any(r.assets is not None or _stem(r) in named for r in recordings):
        events = [replace(event, asset=None) for event in events]  # one machine on both sides
    return events, notes


def without_readings(
    recordings: Sequence[Recording], events: Iterable[Event], margin_s: float = 0
) -> list[Event]:
    """The events that have no reading of their asset within the margin."""
    return [e for e in events if not any(_rows(r, e, margin_s).any() for r in recordings)]


def apply_events(recording: Recording, events: Iterable[Event], margin_s: float | None = None) -> Recording:
    """Label a recording. Rows outside the events keep their label, or are normal.

    Normal rows within `margin_s` of a fault get an empty label, because work orders are vague about
    times. By default the margin is half the event's length, and at most a day. Excluded rows get an
    empty label and no values. In a recording without assets, an event's asset is the file's name.
    """
    if recording.times is None:
        raise InputError(f"{recording.name}: events need a column of times. Name it with --time-column.")
    if margin_s is not None and not margin_s >= 0:
        raise InputError(f"The margin must be 0 or more, not {margin_s}.")
    events = sorted(events, key=lambda event: event.start)
    faults = [event for event in events if event.label not in (NORMAL, EXCLUDE)]
    labels = (
        np.array([NORMAL], object).repeat(len(recording))
        if recording.labels is None
        else recording.labels.copy()
    )
    notes = []

    near = np.zeros(len(recording), bool)
    for event in faults:
        end = event.end if np.isfinite(event.end) else np.nanmax(recording.times, initial=event.start)
        margin = min((end - event.start) / 2, _LONGEST_MARGIN) if margin_s is None else margin_s
        near |= _rows(recording, event, margin)
    near &= labels == NORMAL
    labels[near] = ""
    for rows in _each(recording, events, NORMAL):
        labels[rows] = NORMAL
    taken = np.zeros(len(recording), bool)
    for event in faults:
        rows = _rows(recording, event)
        if (labels[rows & taken] != event.label).any():
            notes.append(f"{event.label!r} overlaps an earlier event, and labels the rows that they share.")
        labels[rows] = event.label
        taken |= rows
    excluded = np.zeros(len(recording), bool)
    for rows in _each(recording, events, EXCLUDE):
        excluded |= rows
    values = recording.values
    if excluded.any():
        values = np.where(excluded[:, None], np.nan, values)
        labels[excluded] = ""
        notes.append(f"{counted(int(excluded.sum()), 'row')} excluded by the events.")
    if unlabelled := int((near & (labels == "") & ~excluded).sum()):
        notes.append(f"{counted(unlabelled, 'row')} near a fault left unlabelled (see --margin).")
    advice = {**recording.advice, **{event.label: event.advice for event in faults if event.advice}}
    all_notes = (*recording.notes, *(f"{recording.name}: {note}" for note in notes))
    return replace(recording, values=values, labels=labels, advice=advice, notes=all_notes)


def _each(recording: Recording, events: list[Event], label: str) -> Iterator[np.ndarray]:
    return (_rows(recording, event) for event in events if event.label == label)


def _rows(recording: Recording, event: Event, margin: float = 0) -> np.ndarray:
    times = np.asarray(recording.times)
    rows = (times >= event.start - margin) & (times <= event.end + margin)
    if event.asset and recording.assets is None:
        rows &= event.asset == _stem(recording)
    elif event.asset and recording.assets is not None:
        rows[rows] = recording.assets[rows] == event.asset
    return rows


def _stem(recording: Recording) -> str:
    return Path(recording.name.removesuffix(".gz")).stem

"""The rules that match one asset's alarms to its events. somwatch and the baseline are held to the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.recordings.recording import NORMAL, Recording, rows_by_asset

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Matching:
    """Alarms against events.

    Attributes:
        caught_at: Per event, the row at which the alarm that caught it was raised, or None.
        masked: Per event, whether it passed under a false alarm that was already standing.
        false_alarms: The rows of each alarm that no event accounts for.
    """

    caught_at: list[int | None]
    masked: list[bool]
    false_alarms: list[slice]


def by_asset(recording: Recording) -> Iterator[tuple[str | None, Recording]]:
    """Each asset's readings, always with labels: a recording with none is normal throughout."""
    labels = np.full(len(recording), NORMAL, dtype=object) if recording.labels is None else recording.labels
    groups: dict[str | None, Indices | slice] = {None: slice(None)}
    if recording.assets is not None:
        groups = dict(rows_by_asset(recording.assets).items())
    for asset, own in groups.items():
        times = None if recording.times is None else recording.times[own]
        assets = None if recording.assets is None else recording.assets[own]
        yield (
            asset,
            Recording(recording.sensors, recording.values[own], times, labels[own], assets, recording.name),
        )


def runs(column: NDArray[Any]) -> list[slice]:
    """Each stretch of equal values."""
    if not len(column):
        return []
    edges = [0, *(np.flatnonzero(column[1:] != column[:-1]) + 1).tolist(), len(column)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def spans(active: NDArray[np.bool_]) -> list[slice]:
    """Each stretch in which a condition holds."""
    return [run for run in runs(active) if active[run.start]]


def covering(stretches: list[slice], rows: int) -> NDArray[np.bool_]:
    """The inverse of `spans`."""
    covered = np.zeros(rows, dtype=bool)
    for stretch in stretches:
        covered[stretch] = True
    return covered


def match(events: list[slice], healthy: NDArray[np.bool_], alarms: list[slice]) -> Matching:
    """Decide which events the alarms caught, and which alarms were false. Each is given as its rows.

    An alarm that stands without a break into an event gave warning of it, unless it had stood through
    more than half of the healthy readings since the event before: an alarm that is always on must not
    pass for foresight. An alarm that lies wholly in unlabelled rows is neither right nor false.
    """
    stops = np.array([alarm.stop for alarm in alarms])
    healthy_before = np.concatenate([[0], np.cumsum(healthy)])
    caught_at: list[int | None] = []
    masked: list[bool] = []
    explained: set[int] = set()
    previous_end = 0
    for event in events:
        row, hidden = None, False
        index = int(np.searchsorted(stops, event.start, side="right"))
        while row is None and index < len(alarms) and alarms[index].start < event.stop:
            raised = max(alarms[index].start, previous_end)
            stood = healthy_before[event.start] - healthy_before[raised]
            if 2 * stood > healthy_before[event.start] - healthy_before[previous_end]:
                hidden = True
            else:
                row = raised
                explained.add(index)
            index += 1
        caught_at.append(row)
        masked.append(hidden and row is None)
        previous_end = event.stop

    during_event = covering(events, len(healthy))
    false_alarms = []
    for index, alarm in enumerate(alarms):
        # An alarm raised during an event is true, however long it lingers.
        first_labelled = np.flatnonzero(healthy[alarm] | during_event[alarm])[:1]
        if index not in explained and healthy[alarm][first_labelled].any():
            false_alarms.append(alarm)
    return Matching(caught_at, masked, false_alarms)

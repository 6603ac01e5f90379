"""The state of a recording's sensors, for checking an export before training on it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somwatch.recordings.habits import is_counter, stretches, wild_values
from somwatch.recordings.recording import Recording, rows_by_asset

_MOST_STATES = 5  # a sensor with no more distinct values is a switch, whose holding still means nothing
_FROZEN_READINGS = 30  # the shortest frozen stretch
_FROZEN_HOLDS = 10  # and how many times longer than the sensor's usual hold it must be
_GAP_INTERVALS = 5


@dataclass(frozen=True)
class Frozen:
    """A stretch of equal values. Its start is in seconds since the epoch."""

    readings: int
    start: float | None


@dataclass(frozen=True)
class SensorSurvey:
    """One sensor.

    Attributes:
        kind: `measured`, `switch`, `counter`, `constant` or `empty`.
        coverage: The share of rows that have a value.
        interval_s: The median time between its values.
        status: How often each text stood in for a value.
        wild: How many values lie far outside the rest, as spikes and sentinels do.
        frozen: Longest first.
    """

    name: str
    unit: str
    kind: str
    coverage: float
    low: float | None
    median: float | None
    high: float | None
    interval_s: float | None
    status: Mapping[str, int]
    wild: int
    frozen: tuple[Frozen, ...]


@dataclass(frozen=True)
class Survey:
    """A recording. Times are seconds since the epoch; `gaps` are (start, end), longest first."""

    name: str
    rows: int
    start: float | None
    end: float | None
    interval_s: float | None
    gaps: tuple[tuple[float, float], ...]
    assets: Mapping[str, int]
    labels: Mapping[str, int]
    sensors: tuple[SensorSurvey, ...]
    notes: tuple[str, ...]


def survey(recording: Recording) -> Survey:
    """Describe a recording and each of its sensors."""
    everything = np.arange(len(recording))
    groups = {asset: everything[rows] for asset, rows in rows_by_asset(recording.assets).items()}
    order = np.concatenate(list(groups.values()))  # asset after asset, so that neighbours belong together
    owners = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups.values()])
    times = None if recording.times is None else recording.times[order]
    interval = _interval(times, owners)
    gaps: list[tuple[float, float]] = []
    if times is not None and interval:
        long = np.flatnonzero((np.diff(times) > _GAP_INTERVALS * interval) & (np.diff(owners) == 0))
        gaps = list(zip(times[long].tolist(), times[long + 1].tolist(), strict=True))
    return Survey(
        recording.name,
        len(recording),
        None if times is None else float(times.min()),
        None if times is None else float(times.max()),
        interval,
        tuple(sorted(gaps, key=lambda gap: gap[0] - gap[1])),
        {asset: len(rows) for asset, rows in groups.items() if asset},
        dict(Counter(() if recording.labels is None else recording.labels.tolist())),
        tuple(
            _sensor(recording, name, recording.values[:, k][order], times, owners)
            for k, name in enumerate(recording.sensors)
        ),
        recording.notes,
    )


def _sensor(
    recording: Recording,
    name: str,
    column: NDArray[np.float64],
    times: NDArray[np.float64] | None,
    owners: NDArray[np.intp],
) -> SensorSurvey:
    unit, status = recording.units.get(name, ""), dict(recording.status.get(name, {}))
    present = ~np.isnan(column)
    values, owners, times = column[present], owners[present], None if times is None else times[present]
    if not len(values):
        return SensorSurvey(name, unit, "empty", 0.0, None, None, None, None, status, 0, ())
    ranked = np.sort(values)
    low, median, high = ranked[[0, len(ranked) // 2, -1]].tolist()
    steps, together = np.diff(values), np.diff(owners) == 0
    frozen: tuple[Frozen, ...] = ()
    if low == high:
        kind = "constant"
    elif is_counter(steps[together], high - low):
        kind = "counter"
    elif name in recording.states or np.count_nonzero(np.diff(ranked)) < min(_MOST_STATES, len(values) / 10):
        kind = "switch"
    else:
        kind, frozen = "measured", _frozen((steps == 0) & together, times)
    coverage, wild, interval = float(present.mean()), int(wild_values(values).sum()), _interval(times, owners)
    return SensorSurvey(name, unit, kind, coverage, low, median, high, interval, status, wild, frozen)


def _frozen(held: NDArray[np.bool_], times: NDArray[np.float64] | None) -> tuple[Frozen, ...]:
    usual_hold = np.median(np.diff(np.flatnonzero(~held), prepend=-1, append=len(held)))
    first, last = stretches(held)
    lengths = last - first + 1
    long = np.flatnonzero(lengths >= max(_FROZEN_READINGS, _FROZEN_HOLDS * usual_hold))
    found = [Frozen(int(lengths[k]), None if times is None else float(times[first[k]])) for k in long]
    return tuple(sorted(found, key=lambda stretch: -stretch.readings))


def _interval(times: NDArray[np.float64] | None, owners: NDArray[np.intp]) -> float | None:
    if times is None:
        return None
    steps = np.diff(times)
    forward = steps[(steps > 0) & (np.diff(owners) == 0)]
    return round(float(np.median(forward)), 6) if len(forward) else None

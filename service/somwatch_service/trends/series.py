"""Buckets of any widths as evenly spaced series."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.verdicts import State
from somwatch_service.trends.records import (
    COUNT,
    DAY_S,
    EXPECTED,
    HIGH,
    HOUR_S,
    LOW,
    MEAN,
    STATS,
    WIDTHS_S,
    Records,
    TrendTable,
    merged,
    pick,
    widened,
)

Doubles = NDArray[np.float64]

_WORST_LAST = State.STOPPED, State.NORMAL, State.NO_DATA, State.DRIFTING, State.UNKNOWN, State.FAULT
_ROUND_STEPS_S = sorted({*WIDTHS_S.tolist(), 2, 15, 120, 900, 2 * HOUR_S, 2 * DAY_S, 7 * DAY_S})


@dataclass(frozen=True)
class Band:
    """One value for each step; NaN where there was none."""

    min: Doubles
    mean: Doubles
    max: Doubles


@dataclass(frozen=True)
class SensorBand(Band):
    expected: Doubles


@dataclass(frozen=True)
class TrendSeries:
    """An asset over a period. A step that lies between two successive readings repeats the later one.

    Attributes:
        times: The start of each step, in seconds since the epoch.
        readings: How many each step has.
        bmu: The unit of its latest reading; -1 if there is none, or it is on another model's map.
        units: That unit on whichever map it is, and `models` the number of that map.
        state: The worst State in it; -1 if there is none.
        seconds: (steps, states) in each State, within the period.
        unwatched_s: The rest of each step's part of the period, for which there are no readings.
    """

    times: Doubles
    step_s: int
    readings: NDArray[np.int64]
    score: Band
    drift: Band
    bmu: NDArray[np.int64]
    units: NDArray[np.int32]
    models: NDArray[np.int32]
    state: NDArray[np.int64]
    seconds: Doubles
    unwatched_s: Doubles
    sensors: dict[str, SensorBand]


def overlapping(buckets: Records, since: float, until: float) -> Records:
    return pick(buckets, (buckets["start"] + buckets["width"] > since) & (buckets["start"] < until))


def series(
    health: Records, sensors: TrendTable, since: float, until: float, points: int, model: int
) -> TrendSeries:
    """At most `points` steps, as short as the buckets and the feed allow. `model` is the map's number."""
    inside, values = overlapping(health, since, until), overlapping(sensors.records, since, until)
    width = int(max(inside["width"].max(initial=1), values["width"].max(initial=1)))
    intervals = inside["seconds"].sum(axis=1) / inside["readings"]
    interval = float(np.quantile(intervals, 0.25)) if len(inside) else 0.0
    times, step = _grid(since, until, points, width, interval)

    edges = np.clip(np.append(times, times[-1] + step), since, until)
    seconds = _seconds(health, edges)
    steps, place = _on_grid(inside, times, step)
    source = _sources(steps, place, times, step)
    state = np.full(len(steps), -1)
    for each in _WORST_LAST:
        state[steps["seconds"][:, each] > 0] = each
    readings = np.zeros(len(times), np.int64)
    readings[place] = steps["readings"]
    figures = _stats(steps, place, source, 0.0)
    columns = _stats(*_on_grid(values, times, step), source, np.array(sensors.columns.origins))
    return TrendSeries(
        times=times,
        step_s=step,
        readings=readings,
        score=Band(*figures[0, [LOW, MEAN, HIGH]]),
        drift=Band(*figures[1, [LOW, MEAN, HIGH]]),
        bmu=_spread(np.where(steps["model"] == model, steps["bmu"], -1), place, source, -1),
        units=_spread(steps["bmu"], place, source, -1),
        models=_spread(steps["model"], place, source, -1),
        state=_spread(state, place, source, -1),
        seconds=seconds,
        unwatched_s=np.maximum(0, np.diff(edges) - seconds.sum(axis=1)).round(3),
        sensors={
            name: SensorBand(*columns[column, [LOW, MEAN, HIGH, EXPECTED]])
            for column, name in enumerate(sensors.columns.sensors)
        },
    )


def stops(health: Records) -> list[tuple[float, float]]:
    """When the machine stood still. Within a bucket, its stop is taken to adjoin that of a neighbour."""
    buckets = merged(health, health["start"].copy(), health["width"].copy())
    stopped = buckets["seconds"][:, State.STOPPED].astype(np.float64)
    found: list[tuple[float, float]] = []
    for row in np.flatnonzero(stopped).tolist():
        since, last = float(buckets["since"][row]), float(buckets["last"][row])
        lasted = min(float(stopped[row]), last - since)
        if found and since <= found[-1][1] + 1e-3:
            found[-1] = found[-1][0], max(found[-1][1], since + lasted)
        elif row + 1 == len(stopped) or stopped[row + 1]:
            found.append((last - lasted, last))
        else:
            found.append(((since + last - lasted) / 2, (since + last + lasted) / 2))
    return found


def most_suspect(table: TrendTable, since: float, until: float) -> list[str]:
    """Sensors by their mean error in a period, in units of that error's own noise from bucket to bucket."""
    buckets = overlapping(table.records, since, until)
    stats = buckets["stats"][np.argsort(buckets["start"], kind="stable")]
    return [table.columns.sensors[column] for column in by_error(stats[:, MEAN], stats[:, EXPECTED])]


def by_error(actual: NDArray[Any], expected: NDArray[Any]) -> list[int]:
    """Columns by their mean error, in units of that error's own noise from row to row."""
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(actual - expected)
        noise = np.abs(np.diff(errors, axis=0)).sum(axis=0)
        offset = np.nan_to_num(np.abs(errors.sum(axis=0)) / noise)
    order: list[int] = np.argsort(-offset, kind="stable").tolist()
    return order


def _grid(since: float, until: float, points: int, width: int, interval: float) -> tuple[Doubles, int]:
    """Steps that split no bucket, on round times if any round step fits."""
    for step in _ROUND_STEPS_S:
        first = since // step * step
        if step % width == 0 and step >= 0.9 * interval and until - first <= points * step:
            break
    else:
        first = since // width * width
        step = width * math.ceil((until - first) / (points * width))
    return np.arange(first, until, step, dtype=np.float64), step


def _on_grid(buckets: Records, times: Doubles, step: int) -> tuple[Records, NDArray[np.intp]]:
    steps = merged(buckets, (buckets["start"] - times[0]) // step, np.full(len(buckets), step))
    return steps, steps["start"].astype(np.intp)


def _sources(steps: Records, place: NDArray[np.intp], times: Doubles, step: int) -> NDArray[np.intp]:
    """Which step each shows: itself, or if it is empty and no gap, the next that has a reading."""
    own = np.arange(len(times))
    if not len(place):
        return own
    following = np.minimum(np.searchsorted(place, own), len(place) - 1)
    covered = (place[0] < own) & (own < place[following]) & (steps["since"][following] < times)
    return np.where(covered, place[following], own)


def _spread(values: NDArray[Any], place: NDArray[np.intp], source: NDArray[np.intp], blank: float) -> Any:
    full = np.full((len(source), *values.shape[1:]), blank, values.dtype)
    full[place] = values
    return full[source]


def _stats(steps: Records, place: NDArray[np.intp], source: NDArray[np.intp], origins: Any) -> Doubles:
    """(columns, STATS less the count, steps)."""
    stats = steps["stats"].reshape(len(steps), STATS, steps["stats"].shape[-1])[:, :COUNT].copy()
    stats[:, MEAN] = np.clip(stats[:, MEAN], stats[:, LOW], stats[:, HIGH])  # a sum's rounding can stray
    return np.asarray(_spread(widened(stats, origins), place, source, np.nan).T)


def _seconds(health: Records, edges: Doubles) -> Doubles:
    """Each bucket's time in each state is spread evenly over the span that its readings stand for."""
    buckets = pick(health, (health["last"] > edges[0]) & (health["since"] < edges[-1]))
    since, last = buckets["since"], np.maximum(buckets["last"], buckets["since"] + 1e-3)
    rates = buckets["seconds"] / (last - since)[:, None]
    moments = np.concatenate([since, last, edges])
    order = np.argsort(moments, kind="stable")
    changes = np.concatenate([rates, -rates, np.zeros((len(edges), len(State)))])
    shares = np.maximum(0, np.cumsum(changes[order], axis=0)[:-1])
    pieces = shares * np.diff(moments[order])[:, None]
    totals = np.vstack([np.zeros(len(State)), np.cumsum(pieces, axis=0)])
    seconds = np.diff(totals[np.argsort(order)[-len(edges) :]], axis=0)
    # A time that was sent twice, as after a clock is set back, has passed only once.
    seconds *= np.minimum(1, np.diff(edges) / np.maximum(seconds.sum(axis=1), 1e-9))[:, None]
    return np.asarray(seconds.round(3))

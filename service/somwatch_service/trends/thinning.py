"""Making an asset's trend fit its room: older buckets get wider, and older samples fewer.

Age is the time that has readings, counted outward from the asset's own clock. So neither the date of
recorded data, nor a wrong date, nor a long shutdown makes anything old.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch_service.trends.records import (
    DAY_S,
    HOUR_S,
    WIDTHS_S,
    Records,
    TrendPart,
    TrendTable,
    merged,
    pick,
    record_type,
)

SENSOR_DAYS, HEALTH_DAYS = 31, 366
SPARE_DAYS = 2  # for the day in progress, and one with a wrong date
MOST_BYTES = 4 << 20  # for one asset, whose trend is read and rewritten whole
HEALTH_SHARE, HEALTH_FIRST_BYTES = 0.15, 48_000  # the latter holds a year, by the day
SAMPLE_SHARE = 0.3  # of the rest
FEWEST_RECORDS = 32  # with less room, a part would be rewritten at nearly every checkpoint, and is not kept
FILL = 0.8  # of its room that a part has after thinning
COARSE_SHARE = 0.75  # of those records, for the whole span at one width. The rest gives recent detail
OLD_WIDTH = 6  # times as wide as the last month's are the buckets of health before it
ONSET_WORTH = 64  # a run from early in an abnormal episode outlasts this many others

_WIDEST_S = {TrendPart.HEALTH: DAY_S, TrendPart.SENSORS: 6 * HOUR_S}
_DAYS = {TrendPart.HEALTH: HEALTH_DAYS, TrendPart.SENSORS: SENSOR_DAYS, TrendPart.SAMPLES: SENSOR_DAYS}


@dataclass(frozen=True)
class Kept:
    """For how many seconds of readings there is room."""

    sensors_s: int
    health_s: int


@dataclass(frozen=True)
class TrendRoom:
    """The bytes that one asset's trend may take."""

    size: int
    sensors: int

    def of(self, part: TrendPart) -> int:
        health = max(HEALTH_SHARE * self.size, min(self.size, HEALTH_FIRST_BYTES))
        share = SAMPLE_SHARE if part is TrendPart.SAMPLES else 1 - SAMPLE_SHARE
        size = int(health if part is TrendPart.HEALTH else share * (self.size - health))
        return size if size >= FEWEST_RECORDS * record_type(part, self.sensors).itemsize else 0

    def records(self, part: TrendPart) -> int:
        """How many are left by thinning."""
        return int(FILL * self.of(part) / record_type(part, self.sensors).itemsize)

    def kept(self) -> Kept:
        parts = TrendPart.SENSORS, TrendPart.HEALTH
        return Kept(*(min(_DAYS[part] * DAY_S, self.records(part) * _WIDEST_S[part]) for part in parts))


def thinned(table: TrendTable, size: int, clock: float) -> TrendTable:
    """The table in `FILL` of `size` bytes. `clock` is the time of the asset's latest reading."""
    records, most = table.records, int(FILL * size / table.records.itemsize)
    times = records["time" if table.part is TrendPart.SAMPLES else "start"]
    days, day_of = np.unique(times // DAY_S, return_inverse=True)
    age_days = np.argsort(np.argsort(np.abs(days - clock // DAY_S), kind="stable"))[day_of]
    within = age_days < _DAYS[table.part] + SPARE_DAYS
    records, age_days = pick(records, within), age_days[within]
    if table.part is TrendPart.SAMPLES:
        return replace(table, records=_best_runs(records, age_days, most))
    return replace(table, records=_coarsened(records, age_days, clock, most, _WIDEST_S[table.part]))


def _coarsened(buckets: Records, age_days: NDArray[Any], clock: float, most: int, widest_s: int) -> Records:
    starts, own = buckets["start"].copy(), buckets["width"].astype(np.int64)
    factor = np.where(age_days < SENSOR_DAYS + SPARE_DAYS, 1, OLD_WIDTH)

    def widths(wanted_s: NDArray[Any]) -> NDArray[np.int64]:
        return np.asarray(np.maximum(own, WIDTHS_S[np.searchsorted(WIDTHS_S[:-1], wanted_s)]))

    def count(width: NDArray[np.int64]) -> int:
        return len(np.unique(starts // width * width + width / (2 * DAY_S)))

    for coarsest_s in WIDTHS_S[widest_s >= WIDTHS_S]:
        if count(chosen := widths(coarsest_s * factor)) <= COARSE_SHARE * most:
            break
    age_s = np.minimum(np.abs(starts - clock), (age_days + 1) * DAY_S)
    for detail in 2 ** np.arange(4, 13):  # a bucket is about this many times older than it is wide
        if count(finer := widths(np.minimum(coarsest_s * factor, age_s / detail))) > most:
            break
        chosen = finer
    result = merged(buckets, starts // chosen * chosen, chosen)
    return pick(result, np.sort(np.argsort(np.abs(result["start"] - clock), kind="stable")[:most]))


def _best_runs(samples: Records, age_days: NDArray[Any], most: int) -> Records:
    """Every second run outlasts its neighbours, and every fourth those, so what is left is spread evenly."""
    runs, firsts, run_of, sizes = np.unique(
        samples["run"].astype(np.int64), return_index=True, return_inverse=True, return_counts=True
    )
    onset = np.bincount(run_of, samples["onset"]) / sizes
    worth = np.minimum(runs & -runs, 1 << 16) * (1 + ONSET_WORTH * onset) / np.sqrt(1 + age_days[firsts])
    best = np.lexsort((-runs, -worth))
    return pick(samples, np.isin(run_of, best[np.cumsum(sizes[best]) <= most]))

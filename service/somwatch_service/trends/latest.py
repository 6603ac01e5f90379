"""An asset's latest readings as buckets of their own, beside the stored ones or in their place."""

import zlib
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from somwatch_service.trends.records import (
    COUNT,
    EXPECTED,
    GAP_STEPS,
    HEALTH,
    LARGEST,
    Records,
    TrendPart,
    TrendTable,
    pick,
    record_type,
)
from somwatch_service.trends.series import overlapping

UNFOLDED_ROWS = 5  # that an asset's buckets may lack while someone looks at it. The shortest trail has them


class RecentReadings(Protocol):
    """Columns, oldest row first."""

    @property
    def models(self) -> NDArray[np.object_]: ...
    @property
    def sensors(self) -> tuple[str, ...]: ...
    @property
    def readings(self) -> NDArray[np.int64]: ...
    @property
    def times(self) -> NDArray[np.float64]: ...
    @property
    def units(self) -> NDArray[np.int32]: ...
    @property
    def state(self) -> NDArray[np.int32]: ...
    @property
    def score(self) -> NDArray[np.float64]: ...
    @property
    def drift_progress(self) -> NDArray[np.float64]: ...
    @property
    def values(self) -> NDArray[np.float64]: ...
    @property
    def expected(self) -> NDArray[np.float64]: ...


def model_number(label: str) -> int:
    return zlib.crc32(label.encode()) >> 1


def with_latest(
    health: TrendTable,
    values: TrendTable,
    recent: RecentReadings,
    folded: int,
    period: tuple[float, float],
    period_s: float,
) -> tuple[TrendTable, TrendTable]:
    """The tables with the readings after number `folded`; or only `recent`, if it has all of a period's.

    `period_s` is the model's.
    """
    if not len(recent.times):
        return health, values
    own = _health(recent, period_s)
    columns = values.columns.only(recent.sensors)
    sensors = np.zeros(len(own), record_type(TrendPart.SENSORS, len(columns.sensors)))
    sensors["start"], sensors["width"], sensors["readings"] = own["start"], 1, 1
    _fill(sensors, recent.values - columns.origins, recent.expected - columns.origins)

    stored, new = overlapping(health.records, *period), recent.readings > folded
    first, last = (
        stored["start"].min(initial=np.inf),
        (stored["start"] + stored["width"]).max(initial=-np.inf),
    )
    if np.count_nonzero(~new & (first <= recent.times) & (recent.times < last)) >= stored["readings"].sum():
        health, values = (replace(table, records=table.records[:0]) for table in (health, values))
        new[:] = True
    return (
        TrendTable.join(TrendPart.HEALTH, [health, replace(health, records=pick(own, new))]),
        TrendTable.join(
            TrendPart.SENSORS, [values, TrendTable(TrendPart.SENSORS, columns, pick(sensors, new))]
        ),
    )


def _health(recent: RecentReadings, period_s: float) -> Records:
    steps = np.diff(recent.times, prepend=np.nan)
    usual = float(np.median(steps[steps > 0])) if np.count_nonzero(steps > 0) > 1 else period_s
    spans = np.where((steps > 0) & (steps <= GAP_STEPS * max(usual, period_s)), steps, usual)
    buckets = np.zeros(len(steps), HEALTH)
    buckets["start"], buckets["width"], buckets["readings"] = recent.times // 1, 1, 1
    buckets["since"], buckets["last"] = recent.times - spans, recent.times
    buckets["bmu"], buckets["model"] = recent.units, list(map(model_number, recent.models))
    buckets["seconds"][np.arange(len(steps)), recent.state] = spans
    _fill(buckets, np.column_stack([recent.score, recent.drift_progress]), np.nan)
    return buckets


def _fill(buckets: Records, values: NDArray[np.float64], expected: NDArray[np.float64] | float) -> None:
    stats = buckets["stats"]
    stats[:] = np.clip(values, -LARGEST, LARGEST)[:, None]
    stats[:, EXPECTED] = np.where(np.isnan(values), np.nan, np.clip(expected, -LARGEST, LARGEST))
    stats[:, COUNT] = ~np.isnan(values)

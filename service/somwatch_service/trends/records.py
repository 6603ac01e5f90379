"""What a trend is made of.

An asset's trend is three collections of records, in no order. Buckets that overlap are merged when they are
read or thinned, so a writer only ever appends, and back-fill is no special case.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from somwatch.detection.verdicts import State
from somwatch.recordings.names import match_names

Records = NDArray[np.void]

HOUR_S, DAY_S = 3600, 86_400
# The widths of buckets. Each divides the next, so a bucket is never split.
WIDTHS_S = np.array([1, 5, 10, 30, 60, 300, 600, 1800, HOUR_S, 3 * HOUR_S, 6 * HOUR_S, DAY_S // 2, DAY_S])
LOW, HIGH, MEAN, EXPECTED, COUNT, STATS = range(6)  # rows of a bucket's `stats`
LARGEST = 1e30  # of a value, so that sums stay finite in single precision
GAP_STEPS = 3  # a longer step than this many of the feed's, and of the model's, is a gap
RUN_ROWS = 20  # successive readings that are sampled together, since a model learns from their order

# By a single's exponent: the largest power of ten whose reciprocal is no finer than its last bit.
_DECIMALS = 10.0 ** np.clip(np.floor((150 - np.arange(256)) * np.log10(2)), 0, 22)
_BUCKET = [("start", "<f8"), ("width", "<f4"), ("readings", "<u4")]
HEALTH = np.dtype(
    [
        *_BUCKET,
        (
            "since",
            "<f8",
        ),  # a reading stands for the time since the one before, so it can precede `start`
        ("last", "<f8"),  # the time of its latest reading,
        ("bmu", "<i4"),  # that reading's unit,
        ("model", "<i4"),  # and whose map that is on
        ("seconds", "<f4", (len(State),)),
        ("stats", "<f4", (STATS, 2)),  # of the score and the drift
    ]
)


class TrendPart(StrEnum):
    HEALTH = "health"
    SENSORS = "sensors"
    SAMPLES = "samples"  # real readings, to learn from: a bucket's mean has too little noise


@lru_cache(maxsize=256)
def record_type(part: TrendPart, sensors: int) -> np.dtype[np.void]:
    if part is TrendPart.HEALTH:
        return HEALTH
    if part is TrendPart.SENSORS:
        return np.dtype([*_BUCKET, ("stats", "<f4", (STATS, sensors))])
    return np.dtype([("time", "<f8"), ("run", "<u4"), ("onset", "<u4"), ("values", "<f4", (sensors,))])


@dataclass(frozen=True)
class TrendColumns:
    """The sensors of some records. Values are kept less their `origins`, so that a counter loses no digit."""

    sensors: tuple[str, ...] = ()
    origins: tuple[float, ...] = ()

    @cached_property
    def tag(self) -> bytes:
        return hashlib.sha256(msgspec.json.encode(self)).digest()[:8]

    def only(self, sensors: tuple[str, ...]) -> "TrendColumns":
        """These sensors, each with the origin that it has here, if any."""
        own, shared = dict(zip(self.sensors, self.origins, strict=True)), match_names(self.sensors, sensors)
        return TrendColumns(sensors, tuple(own[shared[name]] if name in shared else 0.0 for name in sensors))

    def plus(self, other: "TrendColumns") -> "TrendColumns":
        known = set(match_names(other.sensors, self.sensors).values())
        more = [column for column, sensor in enumerate(other.sensors) if sensor not in known]
        return TrendColumns(
            (*self.sensors, *(other.sensors[column] for column in more)),
            (*self.origins, *(other.origins[column] for column in more)),
        )


@dataclass(frozen=True)
class TrendTable:
    part: TrendPart
    columns: TrendColumns
    records: Records

    @classmethod
    def join(cls, part: TrendPart, tables: Sequence["TrendTable"]) -> "TrendTable":
        """With the sensors of the last, and then those that only others have."""
        columns = tables[-1].columns if tables else TrendColumns()
        for other in dict.fromkeys(table.columns for table in tables):
            columns = columns.plus(other) if other != columns else columns
        data = b"".join(table.under(columns).records.data for table in tables)
        return cls(part, columns, np.frombuffer(data, record_type(part, len(columns.sensors))))

    def under(self, columns: TrendColumns) -> "TrendTable":
        """The same records with other sensors. Those that it lacks have no values."""
        if columns == self.columns:
            return self
        shared, old = match_names(self.columns.sensors, columns.sensors), self.records
        to = list(map(columns.sensors.index, shared))
        own = list(map(self.columns.sensors.index, shared.values()))
        shift = np.array(self.columns.origins)[own] - np.array(columns.origins)[to]
        new = np.zeros(len(old), record_type(self.part, len(columns.sensors)))
        *header, field = new.dtype.names or ()
        for name in header:
            new[name] = old[name]
        new[field] = np.nan
        new[field][..., to] = old[field][..., own] + shift
        if self.part is TrendPart.SENSORS:
            new[field][:, COUNT] = 0
            new[field][:, COUNT, to] = old[field][:, COUNT, own]
        return TrendTable(self.part, columns, new)


def pick(records: Records, rows: NDArray[Any]) -> Records:
    """As `records[rows]`, which numpy would copy field by field."""
    picked: Records = records.view(f"V{records.itemsize}")[rows].view(records.dtype)
    return picked


def origins_of(centre: NDArray[np.float64], scale: NDArray[np.float64]) -> NDArray[np.float64]:
    """0, but for a sensor whose changes are small beside its value."""
    return np.where(np.abs(centre) > 1000 * scale, np.round(centre), 0.0)


def widened(singles: NDArray[np.float32], origins: NDArray[np.float64] | float = 0.0) -> NDArray[np.float64]:
    """Doubles, in which a value of up to six digits, such as 20.1, comes back as it was sent."""
    factor, doubles = _DECIMALS.take(singles.view(np.int32) >> 23 & 0xFF), singles.astype(np.float64)
    with np.errstate(all="ignore"):
        short = np.rint(doubles * factor) / factor
        return np.where(short.astype(np.float32) == singles, short, doubles) + origins


def merged(buckets: Records, starts: NDArray[np.float64], widths: NDArray[Any]) -> Records:
    """One bucket, in order of time, for each new start and width that these are given."""
    if not len(buckets):
        return buckets
    is_health = buckets.dtype == HEALTH
    order = np.lexsort((buckets["last" if is_health else "start"], widths, starts))
    starts, widths = starts[order], widths[order]
    firsts = np.flatnonzero(np.r_[True, (starts[1:] != starts[:-1]) | (widths[1:] != widths[:-1])])
    sizes = np.diff(firsts, append=len(order))
    result = pick(buckets, order[firsts + sizes - 1])
    result["start"], result["width"] = starts[firsts], widths[firsts]
    for size in np.unique(sizes[sizes > 1]).tolist():  # far faster than reduceat across rows
        which = np.flatnonzero(sizes == size)
        groups = pick(buckets, order[firsts[which, None] + np.arange(size)])
        result["readings"][which] = groups["readings"].sum(axis=1)
        result["stats"][which] = _pooled(groups["stats"])
        if is_health:
            result["since"][which] = groups["since"].min(axis=1)
            result["seconds"][which] = groups["seconds"].sum(axis=1)
    return result


def _pooled(stats: NDArray[np.float32]) -> NDArray[np.float32]:
    """(groups, buckets, STATS, columns) to (groups, STATS, columns).

    Where nothing was expected, as in a stop, the actual value stands in. Otherwise a bucket that is half
    stopped would show a departure that no reading had.
    """
    counts, means, expected = stats[:, :, COUNT], stats[:, :, MEAN], stats[:, :, EXPECTED]
    pooled = np.empty_like(stats[:, 0])
    pooled[:, LOW], pooled[:, HIGH] = (
        np.fmin.reduce(stats[:, :, LOW], 1),
        np.fmax.reduce(stats[:, :, HIGH], 1),
    )
    pooled[:, COUNT] = total = counts.sum(axis=1)
    means, unexpected = np.where(counts > 0, means, 0), np.isnan(expected)
    with np.errstate(invalid="ignore"):
        for row, values in ((MEAN, means), (EXPECTED, np.where(unexpected, means, expected))):
            pooled[:, row] = np.einsum("gbc,gbc->gc", values, counts, dtype=np.float64) / total
    pooled[:, EXPECTED][unexpected.all(axis=1)] = np.nan
    return pooled

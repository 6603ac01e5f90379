"""Recent readings with their verdicts, as kept for an asset's trend and for an alarm's evidence.

Both are Redis lists with one binary row an item. A row's tag says which model judged it, and through
the stream's layouts, which sensors it has.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from somwatch.alarms import Alarm, Kind
from somwatch.detection.verdicts import PROCESS, Condition
from somwatch.recordings.names import match_names
from somwatch.recordings.recording import Recording
from somwatch_service.store.errors import Full
from somwatch_service.store.keys import Keys
from somwatch_service.store.server import Server

TrailRows = NDArray[np.void]  # of `row_type`

EVIDENCE_BYTES = 1 << 20  # of a long process alarm's readings,
EVIDENCE_ROWS = 1000  # or this many of them if that is more

# Columns of Verdicts, in the order of a row's `figures`.
FIGURES = (
    "time",
    "bmu",
    "state",
    "alarms",
    "score",
    "drift_progress",
    "drift_eta_s",
    "drift_eta_low_s",
    "drift_eta_high_s",
)


@lru_cache(maxsize=256)
def row_type(sensors: int) -> np.dtype[np.void]:
    """Values keep every digit, for teaching. Expected values are only shown."""
    fields = [
        ("tag", "<i8"),
        ("reading", "<i8"),  # 1 for the asset's first
        ("figures", "<f8", (len(FIGURES),)),
        ("values", "<f8", (sensors,)),
        ("expected", "<f4", (sensors,)),
    ]
    return np.dtype(fields, align=True)


def evidence_rows(row: np.dtype[np.void]) -> int:
    """For how many readings a process alarm is recorded, so that a long one can be taught whole."""
    return max(EVIDENCE_ROWS, EVIDENCE_BYTES // row.itemsize)


@dataclass(frozen=True)
class RowLayout:
    model: str
    digest: str
    sensors: tuple[str, ...]

    @property
    def tag(self) -> int:
        return int.from_bytes(hashlib.sha256(f"{self.model} {self.digest}".encode()).digest()[:7])


@dataclass(frozen=True)
class Trail:
    """Columns, oldest row first. NaN is an empty value. `model` judged the newest."""

    model: str
    sensors: tuple[str, ...]
    readings: NDArray[np.int64]  # their numbers
    times: NDArray[np.float64]
    models: NDArray[np.object_]  # the version that judged each row,
    units: NDArray[np.int32]  # and its best match on that version's map
    state: NDArray[np.int32]
    alarms: NDArray[np.int32]
    score: NDArray[np.float64]
    drift_progress: NDArray[np.float64]
    drift_eta_s: NDArray[np.float64]
    drift_eta_low_s: NDArray[np.float64]
    drift_eta_high_s: NDArray[np.float64]
    values: NDArray[np.float64]
    expected: NDArray[np.float64]

    @property
    def bmu(self) -> NDArray[np.int32]:
        """-1 where it is not a unit of `model`."""
        return np.where(self.models == self.model, self.units, np.int32(-1))

    def under(self, sensors: tuple[str, ...]) -> "Trail":
        """The same readings under another model's sensors."""
        values, expected = np.full((2, len(self.times), len(sensors)), np.nan)
        for wanted, own in match_names(self.sensors, sensors).items():
            to, column = sensors.index(wanted), self.sensors.index(own)
            values[:, to], expected[:, to] = self.values[:, column], self.expected[:, column]
        return replace(self, sensors=sensors, values=values, expected=expected)

    def recording(self, asset: str, name: str) -> Recording:
        assets = np.full(len(self.times), asset, dtype=object)
        return Recording(self.sensors, self.values, self.times, assets=assets, name=name)


@dataclass(frozen=True)
class Evidence:
    """The readings before an alarm and during it."""

    alarm: Alarm
    trail: Trail

    @property
    def during(self) -> NDArray[np.bool_]:
        mask = {Kind.SENSOR: Condition.SENSOR, Kind.NO_DATA: Condition.NO_DATA}.get(self.alarm.kind, PROCESS)
        raised = self.alarm.raised_at.timestamp() - 1e-6  # a datetime is rounded to microseconds
        during: NDArray[np.bool_] = (self.trail.alarms & int(mask) != 0) & (self.trail.times >= raised)
        return during

    def recording(self, label: str) -> Recording:
        """For teaching: the alarm's rows have the label, and those that lead up to it have none."""
        labels = np.where(self.during, label, "").astype(object)
        readings = self.trail.recording(self.alarm.asset, f"alarm {self.alarm.id}")
        return replace(readings, labels=labels)


def as_bytes(rows: TrailRows) -> NDArray[np.void]:
    """A view without fields, which is how rows are stored, and which numpy copies far faster."""
    return rows.view(f"V{rows.itemsize}")


def read_rows(server: Server, keys: Keys, key: str) -> tuple[RowLayout, TrailRows]:
    """A list's rows in order, each once, with the sensors of the newest."""
    return _rows_of(server, keys, server.call(key, "LRANGE", key, 0, -1))[:2]


def _rows_of(
    server: Server, keys: Keys, items: Sequence[bytes]
) -> tuple[RowLayout, TrailRows, dict[int, RowLayout]]:
    if not items:
        return RowLayout("", "", ()), np.zeros(0, row_type(0)), {}
    tags = [int.from_bytes(item[:8], "little") for item in items]
    distinct = list(set(tags))
    stored = server.call(keys.layouts, "HMGET", keys.layouts, *distinct)
    layouts = {
        tag: msgspec.json.decode(data, type=RowLayout) for tag, data in zip(distinct, stored, strict=True)
    }
    newest = layouts[tags[-1]]
    parts = [
        _with_sensors(b"".join(item for _, item in run), layouts[tag].sensors, newest.sensors)
        for tag, run in groupby(zip(tags, items, strict=True), key=itemgetter(0))
    ]
    rows = np.frombuffer(b"".join(parts), row_type(len(newest.sensors)))[::-1]
    return newest, rows[np.unique(rows["reading"], return_index=True)[1]], layouts


def _with_sensors(data: bytes, own: tuple[str, ...], wanted: tuple[str, ...]) -> bytes:
    """Stored rows, rearranged for another model's sensors. None are left if it shares none."""
    if own == wanted:
        return data
    shared, old = match_names(own, wanted), np.frombuffer(data, row_type(len(own)))
    new = np.zeros(len(old), row_type(len(wanted)))
    for name in ("tag", "reading", "figures"):
        new[name] = old[name]
    for name in ("values", "expected"):
        new[name] = np.nan
        new[name][:, list(map(wanted.index, shared))] = old[name][:, list(map(own.index, shared.values()))]
    return new.tobytes() if shared else b""


def note_watching(server: Server, keys: Keys, asset: str) -> None:
    """Have the worker serve this asset's trail and trend ahead of others."""
    # To the nearest ten seconds, so that most calls change nothing, and wait for no disk.
    seconds = round(server.now(keys.head).timestamp(), -1)
    with suppress(Full):
        server.call(keys.watched, "ZADD", keys.watched, seconds, asset)


def last_reading(server: Server, key: str) -> int:
    """The number of a list's newest row; 0 if it has none."""
    item = server.call(key, "LINDEX", key, -1)
    return int(np.frombuffer(item, row_type(0), count=1)["reading"][0]) if item else 0


def read_trail(server: Server, keys: Keys, key: str) -> Trail:
    return trail_of(server, keys, server.call(key, "LRANGE", key, 0, -1))


def trail_of(server: Server, keys: Keys, items: Sequence[bytes]) -> Trail:
    layout, rows, layouts = _rows_of(server, keys, items)
    columns: dict[str, Any] = dict(zip(FIGURES, _finite(rows["figures"]).T.copy(), strict=True))
    columns["times"], columns["units"] = columns.pop("time"), columns.pop("bmu")
    columns["models"] = np.array([layouts[tag].model for tag in rows["tag"].tolist()], object)
    for name in ("units", "state", "alarms"):
        columns[name] = columns[name].astype(np.int32)
    values, expected = _finite(rows["values"]), _finite(rows["expected"])
    return Trail(
        layout.model, layout.sensors, rows["reading"].copy(), values=values, expected=expected, **columns
    )


def joined(trails: Sequence[Trail]) -> Trail:
    """The latest rows of an asset that has a trail on each of several streams. Its present one is last."""
    own = trails[-1]
    if len(trails) == 1 or not len(own.times):
        return own
    parts = [trail.under(own.sensors) for trail in trails]
    names = [name for name, column in vars(own).items() if isinstance(column, np.ndarray)]
    columns: dict[str, Any] = {name: np.concatenate([getattr(t, name) for t in parts]) for name in names}
    # Of a time sent twice, the present stream's row. Further back than a full trail, rows would be missing.
    times, firsts = np.unique(columns["times"][::-1], return_index=True)
    rows = (len(columns["times"]) - 1 - firsts)[times <= own.times.max()]
    kept = min((len(t.times) for t in trails if len(t.times) and t.readings[0] > 1), default=len(rows))
    return replace(own, **{name: column[rows[-kept:]] for name, column in columns.items()})


def _finite(numbers: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(np.isfinite(numbers), numbers, np.nan).astype(np.float64)

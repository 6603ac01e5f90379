"""Reading assets' long trends. The latest readings, which no bucket has yet, come from the trail."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from somwatch.alarms import Alarm
from somwatch.errors import InputError
from somwatch.recordings.recording import Recording
from somwatch_service.store.alarms import AlarmFilter, Alarms
from somwatch_service.store.baselines import Baselines
from somwatch_service.store.errors import NotFound
from somwatch_service.store.keys import Keys
from somwatch_service.store.models import ModelRegistry
from somwatch_service.store.records import MAX_PAGE, Asset, Progress
from somwatch_service.store.server import Server
from somwatch_service.store.stays import Stays
from somwatch_service.store.trails import Trail, last_reading, note_watching, read_trail, trail_of
from somwatch_service.store.trend_lists import (
    JudgingChange,
    TrendHead,
    decode_head,
    read_tables,
    tables_of,
)
from somwatch_service.trends.latest import UNFOLDED_ROWS, model_number, with_latest
from somwatch_service.trends.records import DAY_S, TrendColumns, TrendPart, TrendTable, widened
from somwatch_service.trends.series import TrendSeries, most_suspect, series, stops
from somwatch_service.trends.thinning import MOST_BYTES, Kept, TrendRoom

POINTS, MAX_POINTS = 1000, 5000
MAX_VALUES = 500_000  # points times sensors, beyond which there are fewer points
SUSPECTS = 6  # sensors that are given when none is chosen
WAIT_S, POLL_S = 3.0, 0.02  # for a worker to write out what it has scored
EARLIER_ALARMS = 50  # that are looked at, for one that lasts into a period

# At one moment, or a reading could be both in a bucket and among the latest, or in neither.
_SNAPSHOT = """
local found = {redis.call('HGET', KEYS[1], ARGV[1]) or ''}
for i = 2, #KEYS do found[i] = redis.call('LRANGE', KEYS[i], 0, -1) end
return found
"""


@dataclass(frozen=True)
class TrendMark:
    """`end` is null for a moment, and for an alarm that is still active. `alarm` is an id."""

    kind: Literal["alarm", "stop", "baseline", "model"]
    start: datetime
    end: datetime | None
    label: str
    alarm: str | None = None


@dataclass(frozen=True)
class AssetTrend:
    series: TrendSeries
    marks: list[TrendMark]
    kept: Kept


@dataclass(frozen=True)
class KeptHealth:
    """`first` and `last` bound all that is kept, in any period. It is `whole` if none has been dropped."""

    series: TrendSeries
    first: float
    last: float
    whole: bool


class _Snapshot(NamedTuple):
    """What one stream has of an asset's trend."""

    health: TrendTable
    values: TrendTable
    trail: Trail
    head: TrendHead | None
    changes: list[JudgingChange]


class Trends:
    def __init__(
        self,
        server: Server,
        asset: Callable[[str], Asset],
        stays: Stays,
        models: ModelRegistry,
        alarms: Alarms,
        baselines: Baselines,
    ) -> None:
        self._server, self._asset, self._models = server, asset, models
        self._stays, self._alarms, self._baselines = stays, alarms, baselines

    def of(
        self,
        name: str,
        since: datetime | None = None,
        until: datetime | None = None,
        sensors: Sequence[str] | None = None,
        points: int = POINTS,
    ) -> AssetTrend:
        """One asset. `sensors` may have `*` for all; None is the most suspect.

        By default the period ends with the asset's latest reading, and lasts a day.
        """
        asset = self._asset(name)
        parts = list(map(self._snapshot, self._stays.of(asset)))
        start, stop = _period(since, until, self._clock(parts[-1].trail, parts[-1].head), points)
        tables = (
            with_latest(
                health, values, trail, head.readings if head else 0, (start, stop), asset.period_s or 1.0
            )
            for health, values, trail, head, _ in parts
        )
        fine, values = (TrendTable.join(each[0].part, each) for each in zip(*tables, strict=True))

        alarms = self.alarms(name, start, stop)
        chosen = self._chosen(asset, values, sensors, alarms, start, stop)
        points = min(points, MAX_VALUES // max(1, len(chosen.sensors)))
        found = series(fine.records, values.under(chosen), start, stop, points, model_number(asset.model))
        marks = [
            *(TrendMark("stop", _moment(a), _moment(b), "Stopped") for a, b in stops(fine.records)),
            *self._changes(name, [change for part in parts for change in part.changes]),
        ]
        marks = [mark for mark in marks if _meets(mark.start, mark.end or mark.start, start, stop)][
            -MAX_PAGE:
        ]
        marks += (TrendMark("alarm", a.raised_at, _end(a), a.message, a.id) for a in alarms)
        return AssetTrend(found, sorted(marks, key=lambda mark: mark.start), self.kept(asset))

    def health(
        self, assets: Sequence[Asset], since: datetime, until: datetime, points: int = POINTS
    ) -> Iterator[KeptHealth]:
        """Many assets in turn, without sensors. It can lack the readings since the last checkpoint."""
        start, stop = _period(since, until, 0, points)
        deadline, none = time.monotonic() + WAIT_S, TrendTable.join(TrendPart.SENSORS, [])
        elsewhere = self._stays.elsewhere(assets)
        for asset in assets:
            parts = [self._health(stay, deadline) for stay in (*elsewhere.get(asset.asset, ()), asset)]
            records = TrendTable.join(TrendPart.HEALTH, [table for own, _ in parts for table in own]).records
            yield KeptHealth(
                series(records, none, start, stop, points, model_number(asset.model)),
                first=float(records["since"].min(initial=np.inf)),
                last=float(records["last"].max(initial=-np.inf)),
                whole=bool(records["readings"].sum() >= sum(taken for _, taken in parts)),
            )

    def kept(self, asset: Asset) -> Kept:
        keys, version = Keys(asset.stream), self._models.catalog().resolve(asset.asset)
        stored = self._server.call(keys.head, "HGET", keys.head, "progress")
        size = msgspec.json.decode(stored or b"{}", type=Progress).trend_bytes
        return TrendRoom(MOST_BYTES if size is None else size, len(version.sensors) if version else 0).kept()

    def readings(self, name: str, since: datetime | None, until: datetime | None) -> Recording:
        """The real readings that are kept of a period, in order: samples, alarms' evidence and the trail."""
        asset, version = self._asset(name), self._models.for_asset(name)[0]
        start, stop = since.timestamp() if since else -np.inf, until.timestamp() if until else np.inf
        trails, samples = [], []
        for stay in self._stays.of(asset):
            keys = Keys(stay.stream)
            self._catch_up(keys, stay)
            trails.append(read_trail(self._server, keys, keys.trail(name)))
            samples += read_tables(self._server, keys, name, TrendPart.SAMPLES)
        for alarm in self.alarms(name, start, stop)[:EARLIER_ALARMS]:
            with suppress(NotFound):
                trails.append(self._alarms.evidence(alarm.id).trail)
        parts = [(trail.times, trail.under(version.sensors).values) for trail in trails]
        for table in samples:
            own = table.columns.only(version.sensors)
            records = table.under(own).records
            parts.append((records["time"], widened(records["values"], np.array(own.origins))))
        times, values = map(np.concatenate, zip(*parts, strict=True))
        rows = np.unique(times, return_index=True)[1]  # the first of each, which has every digit
        rows = rows[(start <= times[rows]) & (times[rows] < stop)]
        assets = np.full(len(rows), name, dtype=object)
        return Recording(version.sensors, values[rows], times[rows], assets=assets, name="a marked period")

    def alarms(self, name: str, start: float, stop: float) -> list[Alarm]:
        """Those that were active in a period, newest first."""
        since, until = (_moment(seconds) if np.isfinite(seconds) else None for seconds in (start, stop))
        during = AlarmFilter(all=True, asset=name, since=since, until=until)
        found = self._alarms.page(during, limit=MAX_PAGE).items
        if since:
            found += self._alarms.page(replace(during, since=None, until=since), limit=EARLIER_ALARMS).items
        return [a for a in {a.id: a for a in found}.values() if _meets(a.raised_at, _end(a), start, stop)]

    def _snapshot(self, stay: Asset) -> _Snapshot:
        keys, name = Keys(stay.stream), stay.asset
        self._catch_up(keys, stay)
        lists = keys.trend(name, TrendPart.HEALTH), keys.trend(name, TrendPart.SENSORS), keys.trail(name)
        head, *stored, rows, changes = self._server.call(
            keys.head, "EVAL", _SNAPSHOT, 5, keys.trend_heads, *lists, keys.trend_changes(name), name
        )
        health, values = (
            TrendTable.join(part, tables_of(self._server, keys, part, items))
            for part, items in zip((TrendPart.HEALTH, TrendPart.SENSORS), stored, strict=True)
        )
        changes = [msgspec.json.decode(item, type=JudgingChange) for item in changes]
        trail = trail_of(self._server, keys, rows)
        return _Snapshot(health, values, trail, decode_head(head) if head else None, changes)

    def _health(self, stay: Asset, deadline: float) -> tuple[list[TrendTable], int]:
        """One stream's buckets of health, and how many readings have gone into them."""
        keys, name = Keys(stay.stream), stay.asset
        while stay.watched and time.monotonic() < deadline and self._far_behind(keys, stay):
            time.sleep(POLL_S)
        lists = keys.trend_heads, keys.trend(name, TrendPart.HEALTH)
        stored, items = self._server.call(keys.head, "EVAL", _SNAPSHOT, 2, *lists, name)
        head = stored and decode_head(stored)
        # Before its first checkpoint, an asset has dropped nothing.
        taken = head.readings + head.past if head else stay.readings * (stay.readings > UNFOLDED_ROWS)
        return tables_of(self._server, keys, TrendPart.HEALTH, items), taken

    def _catch_up(self, keys: Keys, asset: Asset) -> None:
        """Wait until buckets and trail together have all that the asset is shown to have."""
        deadline = time.monotonic() + WAIT_S
        note_watching(self._server, keys, asset.asset)
        while asset.watched and time.monotonic() < deadline:
            head = self._head(keys, asset.asset)
            past, readings = (head.past, head.readings) if head else (asset.past, 0)
            written = max(readings, last_reading(self._server, keys.trail(asset.asset)))
            if past >= asset.past and written >= asset.readings and not self._far_behind(keys, asset):
                return
            time.sleep(POLL_S)

    def _head(self, keys: Keys, name: str) -> TrendHead | None:
        stored = self._server.call(keys.head, "HGET", keys.trend_heads, name)
        return decode_head(stored) if stored else None

    def _far_behind(self, keys: Keys, asset: Asset) -> bool:
        head = self._head(keys, asset.asset)
        return not head or head.past < asset.past or asset.readings - head.readings > UNFOLDED_ROWS

    def _clock(self, trail: Trail, head: TrendHead | None) -> float:
        """The time of the latest reading."""
        if len(trail.times) and (not head or trail.readings[-1] >= head.readings):
            return float(trail.times[-1])
        return head.clock if head and np.isfinite(head.clock) else time.time()

    def _chosen(
        self,
        asset: Asset,
        values: TrendTable,
        wanted: Sequence[str] | None,
        alarms: Sequence[Alarm],
        start: float,
        stop: float,
    ) -> TrendColumns:
        version = self._models.catalog().resolve(asset.asset)
        current = version.sensors if version else ()
        if wanted is None:
            blamed = (blame.sensor for alarm in alarms for blame in alarm.blame)
            ranked = dict.fromkeys([*blamed, *most_suspect(values, start, stop), *current])
            wanted = [sensor for sensor in ranked if sensor in current][:SUSPECTS]
        elif "*" in wanted:
            wanted = current
        if unknown := set(wanted) - {*current, *values.columns.sensors}:
            raise NotFound(f"The model {asset.model} has no sensor {min(unknown)!r:.80}.")
        return values.columns.only(tuple(dict.fromkeys(wanted)))

    def _changes(self, name: str, changes: Sequence[JudgingChange]) -> list[TrendMark]:
        return [TrendMark(change.kind, _moment(change.time), None, change.label) for change in changes] + [
            TrendMark("baseline", own.since, own.until, f"Baseline learned from {own.source}")
            for own in self._baselines.of(name).given
            if own.since
        ]


def _period(since: datetime | None, until: datetime | None, clock: float, points: int) -> tuple[float, float]:
    if not 1 <= points <= MAX_POINTS:
        raise InputError(f"A trend has from 1 to {MAX_POINTS:,} points, not {points:,}.")
    stop = until.timestamp() if until else max(clock, since.timestamp() if since else clock) // 1 + 1
    start = since.timestamp() if since else stop - DAY_S
    if start >= stop:
        raise InputError("The period must end after it begins.")
    if start < _EARLIEST or stop > _LATEST:
        raise InputError("The period must lie within the years 1000 to 9000.")
    return start, stop


_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1000, 9000))


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _meets(first: datetime, last: datetime | None, start: float, stop: float) -> bool:
    return first.timestamp() < stop and (last is None or last.timestamp() >= start)


def _end(alarm: Alarm) -> datetime | None:
    return None if alarm.active else max(alarm.raised_at, alarm.returned_at or alarm.raised_at)

"""Bringing the trends in Redis up to date, and keeping each within its room."""

import math
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from somwatch_service.store.lease import Lease
from somwatch_service.store.trend_lists import JudgingChange, TrendHead, TrendWrites, read_tables
from somwatch_service.trends.records import RUN_ROWS, TrendPart, TrendTable
from somwatch_service.trends.thinning import MOST_BYTES, TrendRoom, thinned
from somwatch_service.worker.fleet import TrackedAssets
from somwatch_service.worker.folding import FINEST, Detail
from somwatch_service.worker.trend_buffer import TrendParcel

WAITING_BYTES = 8 << 20  # of folded rows, beyond which they are written without waiting for a checkpoint
OVERHEAD = 1.1  # of Redis's lists and its allocator
# A large fleet's trends, and those of a large backlog, would soon be thinned, so they are folded coarser.
ASSETS_A_READING, BACKLOG_A_READING, MOST_READINGS = 20, 2000, 60
FINEST_ASSETS = 100


class TrendWriter:
    """`heads` are as stored, by asset. `size` is the bytes that each asset may take."""

    def __init__(self, lease: Lease, heads: dict[str, TrendHead]) -> None:
        self._lease, self.heads, self.size = lease, heads, MOST_BYTES
        self._held = sum(sum(head.sizes) for head in heads.values())
        self._allowed = math.inf
        self._outbox: dict[str, list[TrendParcel]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._outbox)

    @property
    def held(self) -> float:
        """The bytes of Redis's memory that the stream's trends take."""
        return OVERHEAD * self._held

    def detail(self, assets: int, backlog_rows: float) -> Detail:
        readings = max(FINEST.readings, assets / ASSETS_A_READING, backlog_rows / BACKLOG_A_READING)
        crowding = max(1.0, assets / FINEST_ASSETS)
        onset_rows = float(max(RUN_ROWS, FINEST.onset_rows / crowding))
        return Detail(float(min(MOST_READINGS, readings)), FINEST.run_every_s * crowding, onset_rows)

    def allow(self, size: float, fleet: TrackedAssets) -> None:
        """Share these bytes among the assets. Any that has more than its room is thinned."""
        before, self._allowed = self.size, size
        self.size = int(min(MOST_BYTES, max(0, size) / OVERHEAD / max(1, len(fleet.places))))
        if self.size < before:
            for tracker in fleet.trackers:
                rooms = _rooms(self.size, len(tracker.model.sensors))
                for name in tracker.names:
                    if (head := self.heads.get(name)) and any(map(int.__gt__, head.sizes, rooms)):
                        self._outbox.setdefault(name, [])

    def collect(self, fleet: TrackedAssets) -> None:
        """Take all that has been folded. It must be written with or after the commit of its rows."""
        for tracker in fleet.trackers:
            for name, parcel in tracker.trend_parcels(None):
                self._outbox.setdefault(name, []).append(parcel)

    def collect_urgent(self, fleet: TrackedAssets, watched: Collection[str]) -> None:
        """Take what would use too much memory here, and what someone is waiting to see."""
        if not self.busy and sum(tracker.trends.size for tracker in fleet.trackers) > WAITING_BYTES:
            self.collect(fleet)
        located = [fleet.locate(name) for name in watched if name in fleet.places]
        for tracker in {tracker for tracker, _ in located}:
            if slots := [
                slot for owner, slot in located if owner is tracker and owner.trends.far_behind(slot)
            ]:
                for name, parcel in tracker.trend_parcels(slots):
                    self._outbox.setdefault(name, []).append(parcel)

    def next_writes(self, fleet: TrackedAssets, size: int) -> TrendWrites:
        """About this many bytes of what was collected. If their commit fails, this writer is spent."""
        writes = TrendWrites(self._lease.keys)
        self.allow(self._allowed, fleet)  # there may be new assets
        while self._outbox and writes.size < size:
            name = next(iter(self._outbox))
            rooms = _rooms(self.size, len(fleet.locate(name)[0].model.sensors))
            self._write(writes, name, self._outbox.pop(name), rooms)
        return writes

    def forget(self, asset: str) -> None:
        self._outbox.pop(asset, None)
        if head := self.heads.pop(asset, None):
            self._held -= sum(head.sizes)

    def _write(
        self, writes: TrendWrites, name: str, parcels: list[TrendParcel], rooms: tuple[int, ...]
    ) -> None:
        before = self.heads.get(name)
        head, changes = _follow(before, parcels)
        sizes = list(before.sizes if before else head.sizes)
        self._held -= sum(sizes)
        for k, (part, room) in enumerate(zip(TrendPart, rooms, strict=True)):
            new = [parcel.tables[k] for parcel in parcels if len(parcel.tables[k].records)]
            if not room:
                sizes[k] = writes.add(name, part, [], afresh=True) if sizes[k] else 0
            elif sizes[k] + sum(table.records.nbytes for table in new) > room:
                self._lease.keep_alive()
                stored = read_tables(self._lease.server, self._lease.keys, name, part)
                table = thinned(TrendTable.join(part, stored + new), room, float(np.nan_to_num(head.clock)))
                sizes[k] = writes.add(name, part, [table], afresh=True)
            elif new:
                sizes[k] += writes.add(name, part, new)
        head.sizes, self.heads[name] = tuple(sizes), head
        self._held += sum(sizes)
        writes.head(name, head, changes)


@lru_cache(maxsize=64)
def _rooms(size: int, sensors: int) -> tuple[int, ...]:
    return tuple(map(TrendRoom(size, sensors).of, TrendPart))


def _follow(head: TrendHead | None, parcels: list[TrendParcel]) -> tuple[TrendHead, list[JudgingChange]]:
    """The head after these parcels, and the changes of model and baseline that live readings have met."""
    changes = []
    for _, new, resumed in parcels:
        if head and math.isnan(resumed):
            new.model, new.baseline = head.model, head.baseline
        if head and head.model != new.model:
            changes.append(JudgingChange("model", resumed, f"Model {new.model}"))
        if head and head.baseline != new.baseline:
            label = "Baseline changed" if new.baseline else "Baseline removed"
            changes.append(JudgingChange("baseline", resumed, label))
        head = new
    assert head is not None  # an asset without parcels is written only to be thinned
    return head, changes

"""Keeping each asset's latest verdict and trail in Redis fresh, at a cost that the rate cannot raise."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from somwatch_service.store import Asset
from somwatch_service.store.trails import TrailRows
from somwatch_service.worker.fleet import TrackedAssets

# In each round, of which there are about ten a second. An alarm that comes meanwhile waits for it.
SHOWN = 50  # assets at least, and never less than a sixth of them
TRAILS = 30
TRAIL_BYTES = 1 << 17
LAST_TRAIL_BYTES = 1 << 24  # when a worker stops or changes models


class Share(Enum):
    """How much of what is out of date to write, besides what is urgent."""

    NONE = auto()
    ROUND = auto()  # those that have waited longest
    ALL = auto()


@dataclass
class Display:
    stream: str
    shown: dict[str, Asset] = field(default_factory=dict)

    def assets(self, fleet: TrackedAssets, urgent: Iterable[str], share: Share) -> list[Asset]:
        located = [fleet.locate(name) for name in urgent if name in fleet.places]
        assets = []
        for tracker in fleet.trackers:
            slots = {slot for owner, slot in located if owner is tracker}
            if share is not Share.NONE:
                quota = None if share is Share.ALL else max(SHOWN, len(tracker.names) // 6)
                slots.update(tracker.longest_behind("shown", quota).tolist())
            if slots:
                assets += tracker.show(np.array(sorted(slots)), self.stream, self.shown, time.monotonic())
        self.shown.update((asset.asset, asset) for asset in assets)
        return assets

    def trails(self, fleet: TrackedAssets, watched: Iterable[str], share: Share) -> dict[str, TrailRows]:
        """New rows for the trails that someone is looking at, and for as many others as the share allows."""
        now, trails = time.monotonic(), dict[str, TrailRows]()
        located = [fleet.locate(name) for name in watched if name in fleet.places]
        quota, allowance = (None, LAST_TRAIL_BYTES) if share is Share.ALL else (TRAILS, TRAIL_BYTES)
        for tracker in fleet.trackers:
            if slots := [slot for owner, slot in located if owner is tracker]:
                trails |= tracker.trails(np.array(slots), now)
            if share is not Share.NONE:
                size = allowance * len(tracker.names) / max(1, len(fleet.places))
                trails |= tracker.trails(tracker.longest_behind("trailed", quota), now, size)
        return trails

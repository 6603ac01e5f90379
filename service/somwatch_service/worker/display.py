"""Keeping each asset's latest verdict and trail in Redis fresh, at a cost that the rate cannot raise."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from somwatch_service.store import Asset
from somwatch_service.store.trails import TrailRows
from somwatch_service.worker.fleet import TrackedAssets
from somwatch_service.worker.tracker import Slots, Tracker

# In each round, of which there are about ten a second.
SHOWN = 50  # assets at least, and never less than a sixth of them
TRAILS = 30
TRAIL_BYTES = 1 << 17
LAST_TRAIL_BYTES = 1 << 24  # when a worker stops or changes models
PIECES = 4  # commits of a full round. An alarm that comes meanwhile waits for one of them


class Share(Enum):
    """How much of what is out of date to write, besides what is urgent."""

    NONE = auto()
    ROUND = auto()  # those that have waited longest
    ALL = auto()


class Outdated(NamedTuple):
    """The assets whose latest verdicts are to be written, and those whose trails are."""

    verdicts: Sequence[str] = ()
    trails: Sequence[str] = ()

    @classmethod
    def of(cls, fleet: TrackedAssets, verdicts: Share, trails: Share, spare: float) -> Self:
        """`spare` is the most bytes that the trails may take."""
        shown: list[str] = []
        trailed: list[str] = []
        quota, allowance = (None, LAST_TRAIL_BYTES) if trails is Share.ALL else (TRAILS, TRAIL_BYTES)
        for tracker in fleet.trackers:
            assets, name = len(tracker.names), tracker.names.__getitem__
            if verdicts is not Share.NONE:
                most = None if verdicts is Share.ALL else _shown_in_a_round(assets)
                shown += map(name, tracker.longest_behind("shown", most).tolist())
            if trails is not Share.NONE:
                size = min(allowance, spare) * assets / max(1, len(fleet.places))
                trailed += map(name, tracker.trails_behind(quota, size).tolist())
        return cls(shown, trailed)

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        return cls(*(list(chain(*names)) for names in zip(*pieces, strict=True)))

    def pieces(self, fleet: TrackedAssets) -> list["Outdated"]:
        """At least one."""
        count = max(1, math.ceil(PIECES * len(self.verdicts) / _shown_in_a_round(len(fleet.places))))
        return [Outdated(self.verdicts[k::count], self.trails[k::count]) for k in range(count)]


@dataclass
class Display:
    stream: str
    shown: dict[str, Asset] = field(default_factory=dict)

    def assets(self, fleet: TrackedAssets, names: Iterable[str]) -> list[Asset]:
        assets = []
        for tracker, slots in _by_tracker(fleet, names).items():
            assets += tracker.show(slots, self.stream, self.shown, time.monotonic())
        self.shown.update((asset.asset, asset) for asset in assets)
        return assets

    def trails(self, fleet: TrackedAssets, names: Iterable[str]) -> dict[str, TrailRows]:
        """The rows that these assets' trails lack."""
        trails: dict[str, TrailRows] = {}
        for tracker, slots in _by_tracker(fleet, names).items():
            trails |= tracker.trails(slots, time.monotonic())
        return trails


def _shown_in_a_round(assets: int) -> int:
    return max(SHOWN, assets // 6)


def _by_tracker(fleet: TrackedAssets, names: Iterable[str]) -> dict[Tracker, Slots]:
    found = defaultdict(list)
    for tracker, slot in map(fleet.locate, fleet.places.keys() & names):
        found[tracker].append(slot)
    return {tracker: np.array(sorted(slots)) for tracker, slots in found.items()}

"""Taking an asset's rows out of its ring before they are overwritten, to be written at the next commit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from somwatch_service.store.trails import TrailRows
from somwatch_service.worker.fleet import TrackedAssets


@dataclass(eq=False)
class Clip:
    """`taken` and `until` are numbers of the asset's readings."""

    asset: str
    taken: int
    until: int
    unwritten: list[TrailRows] = field(default_factory=list)


class Clips:
    """Those that are running. `ring` is the length of a trail, of which the worker has at least half."""

    def __init__(self, fleet: TrackedAssets, ring: int) -> None:
        self.fleet, self.ring = fleet, ring
        self._running: dict[str, list[Clip]] = defaultdict(list)  # by asset

    def run(self, clip: Clip) -> Clip:
        self._running[clip.asset].append(clip)
        self.catch_up([clip.asset])
        return clip

    def catch_up(self, assets: Iterable[str]) -> None:
        """Take these assets' new rows into their clips, before the ring comes round."""
        for asset in self._running.keys() & assets:
            tracker, slot = self.fleet.locate(asset)
            reading = tracker.readings(slot)
            for clip in self._running[asset]:
                if clip.taken < reading:
                    clip.unwritten.append(tracker.rows(slot, clip.taken))
                    clip.taken = reading
            self._running[asset] = [clip for clip in self._running[asset] if clip.taken < clip.until]
            self._schedule(asset)

    def keep(self, clips: Iterable[Clip]) -> None:
        """After a commit: all that was taken has been written, and only these go on."""
        before, self._running = self._running, defaultdict(list)
        for clip in dict.fromkeys(clips):
            clip.unwritten.clear()
            if clip.taken < clip.until:
                self._running[clip.asset].append(clip)
        for asset in before.keys() | self._running.keys():
            if before.get(asset) != self._running.get(asset):
                self._schedule(asset)

    def move_to(self, fleet: TrackedAssets) -> None:
        """Go on with a rebuilt fleet, in which none runs until it is kept."""
        self.fleet, self._running = fleet, defaultdict(list)

    def _schedule(self, asset: str) -> None:
        tracker, slot = self.fleet.locate(asset)
        due = (min(clip.until, clip.taken + self.ring // 2) for clip in self._running.get(asset, ()))
        tracker.stop_at(slot, min(due, default=0))

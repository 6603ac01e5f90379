"""Assets that are silent on a stream because they have moved to another."""

import time
from collections.abc import Collection
from contextlib import suppress

from somwatch_service.store import Store, Unavailable
from somwatch_service.worker.fleet import TrackedAssets

LOOK_S = 5.0  # between looks for those that have been silent for a while


class Departures:
    def __init__(self, store: Store, stream: str) -> None:
        self._store, self._stream = store, stream
        self._gone: set[str] = set()
        self._looked = time.monotonic()

    def find(self, fleet: TrackedAssets, fallen: Collection[str]) -> set[str]:
        """The silent assets that are newly found to have moved. `fallen` have fallen silent just now."""
        self._gone.difference_update(fallen)
        silent = list(fallen)
        if time.monotonic() - self._looked >= LOOK_S:
            self._looked = time.monotonic()
            silent = [
                name for tracker in fleet.trackers for name in tracker.silent() if name not in self._gone
            ]
        moved: set[str] = set()
        with suppress(Unavailable):  # another stream's node is down, which must hold up no alarm here
            moved = self._store.moved_from(self._stream, silent) if silent else moved
        self._gone |= moved
        return moved

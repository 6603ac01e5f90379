"""Rows that wait for a source which has fallen behind. If no entry comes to end that wait, the clock does."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from somwatch_service.ingest.assembly import awaits_catch_up, give_up_waiting
from somwatch_service.ingest.decoder import SLOT_BITS, SLOT_MASK, DecodedRows
from somwatch_service.worker.fleet import TrackedAssets

LOOK_S = 1.0


class HeldRows:
    def __init__(self) -> None:
        self._since: dict[tuple[str, float], float] = {}  # by asset, and how far its oldest row has got
        self._looked = time.monotonic()

    def overdue(self, fleet: TrackedAssets) -> set[str]:
        """The assets that have had no news of such a source for all of their patience."""
        if (now := time.monotonic()) - self._looked < LOOK_S:
            return set()
        waits = (
            (asset, track.advanced)
            for asset, intake in fleet.intakes.items()
            for track in intake.tracks
            if len(track.scans) > 1
        )
        self._since, self._looked = {wait: self._since.get(wait, now) for wait in waits}, now
        return {
            asset
            for (asset, _), since in self._since.items()
            if now - since >= (layout := fleet.layouts[fleet.layout_of(asset)]).patience_s
            and awaits_catch_up(fleet.intakes[asset], layout)
        }


def released(fleet: TrackedAssets, assets: Iterable[str]) -> Iterator[dict[int, DecodedRows]]:
    """The held rows of each, as the decoder would give them."""
    for asset in assets:
        number, slot = fleet.places[asset] >> SLOT_BITS, fleet.places[asset] & SLOT_MASK
        times, values = zip(*give_up_waiting(fleet.intake(asset), fleet.layouts[number]), strict=True)
        entries, slots = np.zeros(len(times), np.int64), np.full(len(times), slot, np.int64)
        yield {number: DecodedRows(entries, slots, np.array(times), np.array(values))}

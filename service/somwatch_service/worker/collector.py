"""Collecting the readings that are to become an asset's baseline. Only judged ones count."""

import sys
from collections.abc import Mapping
from typing import NamedTuple

from somwatch.detection.verdicts import State
from somwatch_service.store.baseline_records import Collection
from somwatch_service.store.lease import Commit
from somwatch_service.store.records import SavedClip
from somwatch_service.store.trails import FIGURES
from somwatch_service.worker.clips import Clip, Clips

_STATE = FIGURES.index("state")
_NO_END = sys.maxsize  # it is not known how many readings a stop will take


class Quota(NamedTuple):
    clip: Clip
    needed: int  # readings, as of the last commit


class Collector:
    """A complete collection stays in Redis until it has been learned, and so is no longer wanted."""

    def __init__(self, clips: Clips, saved: Mapping[str, SavedClip]) -> None:
        self._clips = clips
        self._quotas = {  # by baseline
            id_: Quota(Clip(clip.asset, clip.taken, _NO_END), clip.until - clip.taken)
            for id_, clip in saved.items()
        }
        self._wanted = set(saved)
        self._waiting: dict[str, Collection] = {}  # by asset
        for clip in self.keep():
            clips.run(clip)

    def want(self, collections: Mapping[str, Collection]) -> None:
        self._wanted = {collection.id for collection in collections.values()}
        self._waiting = {asset: each for asset, each in collections.items() if each.id not in self._quotas}

    def begin(self) -> None:
        """Call it with no backlog, which may hold readings from before the machine was mended."""
        for asset in [asset for asset in self._waiting if asset in self._clips.fleet.places]:
            collection, (tracker, slot) = self._waiting.pop(asset), self._clips.fleet.locate(asset)
            reading = tracker.readings(slot)
            clip = Clip(asset, reading, _NO_END, [tracker.rows(slot, reading)])  # no rows, but news to commit
            self._quotas[collection.id] = Quota(self._clips.run(clip), collection.readings)

    def write(self, commit: Commit) -> dict[str, Quota]:
        """Add the new rows to a commit, changing nothing here. Gives the quotas to `keep` if it succeeds."""
        quotas = {}
        for id_, (clip, needed) in self._quotas.items():
            if id_ not in self._wanted or clip.asset not in self._clips.fleet.places:
                commit.collection(id_, [], None)
                continue
            parts = []
            for rows in clip.unwritten:
                parts.append(rows[rows["figures"][:, _STATE] < State.STOPPED][:needed])
                needed -= len(parts[-1])
            if parts:
                commit.collection(id_, parts, SavedClip(clip.asset, clip.taken, clip.taken + needed))
            quotas[id_] = Quota(clip if needed else Clip(clip.asset, clip.taken, clip.taken), needed)
        return quotas

    def keep(self, quotas: dict[str, Quota] | None = None) -> list[Clip]:
        """Gives the clips that go on."""
        self._quotas = self._quotas if quotas is None else quotas
        places = self._clips.fleet.places
        return [clip for clip, needed in self._quotas.values() if needed and clip.asset in places]

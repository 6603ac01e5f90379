"""Recording the readings before and during each alarm.

A clip starts whenever an asset's conditions change, because the rows that led up to it are about to be
overwritten. Only at the commit is it known which alarm, if any, the clip belongs to.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from somwatch.alarms import AlarmEvent, Observation
from somwatch_service.store.lease import Commit, Lease
from somwatch_service.store.records import SavedClip
from somwatch_service.store.trails import TrailRows
from somwatch_service.worker.fleet import TrackedAssets

SHORT_ROWS = 10  # for `no_data`, which a whole fleet may raise at once, and when Redis is nearly full


@dataclass(eq=False)
class Clip:
    """`taken` and `until` are numbers of the asset's readings."""

    asset: str
    taken: int
    until: int
    unwritten: list[TrailRows] = field(default_factory=list)


@dataclass(frozen=True)
class ConditionChange:
    """A change of conditions that is waiting to be committed."""

    observation: Observation
    clip: Clip | None


class Recorder:
    def __init__(self, fleet: TrackedAssets, lease: Lease, rows: int, saved: Mapping[str, SavedClip]) -> None:
        self._fleet, self._lease, self._rows = fleet, lease, rows
        self._running: dict[str, list[Clip]] = defaultdict(list)  # by asset
        self._owned: dict[str, Clip] = {}  # by alarm
        clips = {alarm: Clip(clip.asset, clip.taken, clip.until) for alarm, clip in saved.items()}
        self.keep({alarm: clip for alarm, clip in clips.items() if clip.asset in fleet.places})

    def start(self, asset: str, short: bool) -> Clip:
        tracker, slot = self._fleet.locate(asset)
        reading = tracker.readings(slot)
        after = max(0, reading - (SHORT_ROWS if short else self._rows // 2))
        lead = tracker.rows(slot, after)
        clip = Clip(asset, reading, reading if short else reading + self._rows, [lead])
        if len(lead) < reading - after:  # the rest came before this worker, or this model
            rows = self._lease.trail(asset)
            end = lead["reading"][0] if len(lead) else reading + 1
            clip.unwritten.insert(0, rows[(rows["reading"] > after) & (rows["reading"] < end)])
        self._running[asset].append(clip)
        self.catch_up([asset])
        return clip

    def catch_up(self, assets: Iterable[str]) -> None:
        """Take these assets' new rows into their clips, before the ring comes round."""
        for asset in self._running.keys() & assets:
            tracker, slot = self._fleet.locate(asset)
            reading = tracker.readings(slot)
            for clip in self._running[asset]:
                if clip.taken < reading:
                    clip.unwritten.append(tracker.rows(slot, clip.taken))
                    clip.taken = reading
            self._running[asset] = [clip for clip in self._running[asset] if clip.taken < clip.until]
            self._schedule(asset)

    def write(
        self, commit: Commit, changes: Sequence[tuple[AlarmEvent, ConditionChange | None]]
    ) -> dict[str, Clip]:
        """Add the new rows to a commit, changing nothing here. Gives the clips to `keep` if it succeeds."""
        owned = dict(self._owned)
        for event, notice in changes:
            alarm = event.alarm
            starts = event.action in ("raised", "escalated") or (event.action == "updated" and event.announce)
            if (starts or not alarm.active) and (ended := owned.pop(alarm.id, None)):
                last = notice.observation.reading if notice else ended.taken
                commit.evidence(alarm.id, [rows[rows["reading"] <= last] for rows in ended.unwritten], None)
            if starts and notice and notice.clip:
                owned[alarm.id] = notice.clip
        for id_, clip in owned.items():
            if clip.unwritten:
                rest = SavedClip(clip.asset, clip.taken, clip.until) if clip.taken < clip.until else None
                commit.evidence(id_, clip.unwritten, rest)
        return {id_: clip for id_, clip in owned.items() if clip.taken < clip.until}

    def keep(self, owned: dict[str, Clip]) -> None:
        self._owned = owned
        before, self._running = self._running, defaultdict(list)
        for clip in dict.fromkeys(owned.values()):
            clip.unwritten.clear()
            self._running[clip.asset].append(clip)
        for asset in before.keys() | self._running.keys():
            if before.get(asset) != self._running.get(asset):
                self._schedule(asset)

    def move_to(self, fleet: TrackedAssets) -> list[str]:
        """Go on with a rebuilt fleet. Gives the alarms whose clips end here, so as to stay on one map."""
        going_on = {
            alarm: clip
            for alarm, clip in self._owned.items()
            if clip.asset in fleet.places
            and fleet.locate(clip.asset)[0].label == self._fleet.locate(clip.asset)[0].label
        }
        ended = [alarm for alarm in self._owned if alarm not in going_on]
        self._fleet, self._running = fleet, {}
        self.keep(going_on)
        return ended

    def _schedule(self, asset: str) -> None:
        tracker, slot = self._fleet.locate(asset)
        tracker.stop_at(slot, min((clip.until for clip in self._running.get(asset, ())), default=0))

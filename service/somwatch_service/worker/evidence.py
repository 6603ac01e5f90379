"""Recording the readings before and during each alarm.

A clip starts whenever an asset's conditions change, because the rows that led up to it are about to be
overwritten. Only at the commit is it known which alarm, if any, the clip belongs to, and for how long.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from somwatch.alarms import AlarmEvent, Observation
from somwatch.alarms.alarm import JOINED, PROCESS_KINDS
from somwatch_service.store.lease import Commit, Lease
from somwatch_service.store.records import SavedClip
from somwatch_service.store.trails import TrailRows, evidence_rows
from somwatch_service.worker.clips import Clip, Clips
from somwatch_service.worker.fleet import TrackedAssets

SHORT_ROWS = 10  # for `no_data`, which a whole fleet may raise at once, and when memory is short
LONG_AT_ONCE = 50  # alarms that are recorded for longer than a ring, so that a flood costs no more


@dataclass(frozen=True)
class ConditionChange:
    """A change of conditions that is waiting to be committed."""

    observation: Observation
    clip: Clip | None


class Claim(NamedTuple):
    """An alarm's share of a clip: up to a reading's number."""

    clip: Clip
    until: int

    def rows(self, until: int) -> list[TrailRows]:
        return [rows[rows["reading"] <= min(until, self.until)] for rows in self.clip.unwritten]


class Recorder:
    def __init__(self, clips: Clips, lease: Lease, saved: Mapping[str, SavedClip]) -> None:
        self._clips, self._lease = clips, lease
        self._claims = {  # by alarm
            alarm: Claim(clips.run(Clip(clip.asset, clip.taken, clip.until)), clip.until)
            for alarm, clip in saved.items()
            if clip.asset in clips.fleet.places
        }

    def start(self, asset: str, short: bool) -> Clip:
        tracker, slot = self._clips.fleet.locate(asset)
        reading = tracker.readings(slot)
        after = max(0, reading - (SHORT_ROWS if short else self._clips.ring // 2))
        lead = tracker.rows(slot, after)
        clip = Clip(asset, reading, reading if short else reading + evidence_rows(lead.dtype), [lead])
        if len(lead) < reading - after:  # the rest came before this worker, or this model
            rows = self._lease.trail(asset)
            end = lead["reading"][0] if len(lead) else reading + 1
            clip.unwritten.insert(0, rows[(rows["reading"] > after) & (rows["reading"] < end)])
        return self._clips.run(clip)

    def write(
        self, commit: Commit, changes: Sequence[tuple[AlarmEvent, ConditionChange | None]], long_at_once: int
    ) -> dict[str, Claim]:
        """Add the new rows to a commit, changing nothing here. Gives the claims to `keep` if it succeeds."""
        claims, ring = dict(self._claims), self._clips.ring
        long = (
            {id_ for id_, claim in claims.items() if claim.until > claim.clip.taken + ring}
            if changes
            else set()
        )
        for event, notice in changes:
            alarm, owed = event.alarm, 0
            starts = event.action in ("raised", "escalated") or (event.action == "updated" and event.announce)
            ends = starts or not alarm.active or event.reason == JOINED
            if ends and (ended := claims.pop(alarm.id, None)):
                commit.evidence(
                    alarm.id, ended.rows(notice.observation.reading if notice else ended.until), None
                )
                owed = ended.until
            if not alarm.active:
                long.discard(alarm.id)
            if starts and notice and notice.clip and not alarm.past:  # the clip has only live readings
                if (
                    event.action == "raised"
                    and alarm.kind in PROCESS_KINDS
                    and notice.clip.until > notice.observation.reading + ring
                    and len(long) < long_at_once
                ):
                    long.add(alarm.id)
                    owed = notice.clip.until
                until = min(max(owed, notice.observation.reading + ring), notice.clip.until)
                claims[alarm.id] = Claim(notice.clip, until)
        for id_, claim in claims.items():
            clip, until = claim
            if clip.unwritten:
                rest = SavedClip(clip.asset, clip.taken, until) if clip.taken < until else None
                commit.evidence(id_, claim.rows(until), rest)
        return {id_: claim for id_, claim in claims.items() if claim.clip.taken < claim.until}

    def keep(self, claims: dict[str, Claim]) -> list[Clip]:
        """Gives the clips that go on."""
        self._claims = claims
        return [claim.clip for claim in claims.values()]

    def promised(self) -> int:
        """The bytes that the running clips are about to add."""
        locate, ring = self._clips.fleet.locate, self._clips.ring
        return sum(
            locate(clip.asset)[0].row_bytes * min(ring, max(0, until - clip.taken))
            for clip, until in self._claims.values()
        )

    def stop(self, alarms: Iterable[str]) -> None:
        for alarm in alarms:
            self._claims.pop(alarm, None)

    def going_on(self, fleet: TrackedAssets) -> tuple[dict[str, Claim], list[str]]:
        """The claims to keep in a rebuilt fleet, and the alarms whose clips end, so as to stay on one map."""
        claims = {
            alarm: claim
            for alarm, claim in self._claims.items()
            if (asset := claim.clip.asset) in fleet.places
            and fleet.locate(asset)[0].label == self._clips.fleet.locate(asset)[0].label
        }
        return claims, [alarm for alarm in self._claims if alarm not in claims]

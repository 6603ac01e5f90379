"""Holding one stream to the memory budget, so that readings and alarms can always get in.

A worker's own writes ignore Redis's limit. Unchecked, they could keep producers out for good.
"""

import logging
import math
import random
import time
from collections.abc import Collection, Mapping

from somwatch_service.store import Store
from somwatch_service.store.lease import Lease
from somwatch_service.store.memory import LARGEST_WRITE, USUAL_WRITE, Holdings, NodeMemory, Tier
from somwatch_service.store.trails import EVIDENCE_BYTES
from somwatch_service.worker.budget import (
    ASSET_BYTES,
    CRITICAL,
    MOST_TRENDS,
    SHARES,
    USUAL_LIMIT,
    Allowance,
    Budget,
)
from somwatch_service.worker.clips import Clip
from somwatch_service.worker.evidence import LONG_AT_ONCE, SHORT_ROWS, Recorder
from somwatch_service.worker.recovery import StreamState

MEASURE_S = 1.0
AMPLE = 0.25  # of the limit. Below it, the tiers are not worth measuring
UNMEASURED = 0.01  # of the limit, which new alarms may take before it is measured again
LONE = 5  # alarms a second, which are not taken for a flood

log = logging.getLogger("somwatch.worker")


class MemoryPressure:
    """What the budget allows until it is next measured.

    Attributes:
        keeps_trails: Of all assets, and not only of those that someone is looking at.
        spare: Bytes for what no measurement sees in time: scored entries, and a commit on its way.
        long_at_once: How many alarms may be recorded whole.
    """

    def __init__(self, store: Store, lease: Lease, state: StreamState, recorder: Recorder, ring: int) -> None:
        self._store, self._lease, self._holdings = store, lease, Holdings(lease)
        self._state, self._recorder, self._ring = state, recorder, ring
        self.keeps_trails, self.spare, self.long_at_once = True, math.inf, LONG_AT_ONCE
        self._allowed = Allowance()
        self._spent, self._started = 0, 0  # bytes and clips
        self._due, self._unmeasured = 0.0, math.inf  # the next measurement comes by time, or by bytes spent
        self._last: tuple[NodeMemory, int] | None = None  # with the count of entries then
        self._refused_with = 0.0  # bytes of room
        self._reported: set[Tier] = set()

    def start_clip(self, asset: str, short: bool = False) -> Clip | None:
        """Record as much around a change of conditions as there is room for."""
        row_bytes, self._started = self._state.fleet.locate(asset)[0].row_bytes, self._started + 1
        whole, brief = row_bytes * (self._ring * 3 // 2), row_bytes * SHORT_ROWS
        room = self._allowed.lone if self._started <= LONE else self._allowed.flood
        self._spent += ASSET_BYTES  # for the alarm itself
        if not short and self._spent + whole <= room:
            self._spent += whole
            return self._recorder.start(asset, short=False)
        if not short:
            self._state.progress.evidence_cut_at = self._state.now
        if self._spent + brief > max(room, self._allowed.brief):
            return None
        self._spent += brief
        return self._recorder.start(asset, short=True)

    def relieve(self, watched: Collection[str] = ()) -> None:
        """If it is time, or alarms have taken much since: measure, and free what must go."""
        if time.monotonic() >= self._due:
            self._due, self._started = time.monotonic() + MEASURE_S, 0
        elif self._spent <= self._unmeasured:
            return
        self._spent = 0
        self._holdings.prune()
        node, fleet = self._holdings.node(), self._state.fleet
        self._note_refusals(node)
        if not node.limit:
            self.keeps_trails, self.spare, self.long_at_once = True, math.inf, LONG_AT_ONCE
            self._unmeasured = math.inf
            self._allowed, fleet.fitting = Allowance(), math.inf
            self._allow_trends(MOST_TRENDS * USUAL_LIMIT)
            return
        others = self._holdings.neighbours(self._store.roster.streams())
        assets, state_bytes = (len(fleet.places), *others.assets), fleet.state_bytes()
        promised = self._recorder.promised()
        unsaved = max(0, sum(assets) - others.states) * state_bytes  # of new assets, until a checkpoint
        stored = self._holdings.lasting(others.trimmed) + promised + unsaved
        held = dict.fromkeys(SHARES, 0.0)
        if stored > AMPLE * node.limit:
            held |= self._holdings.measure(list(fleet.places))
        held[Tier.TRENDS] = self._state.trends.held
        held[Tier.OPEN_EVIDENCE] += promised
        budget = Budget(node.limit, stored, held, assets, state_bytes)

        self.keeps_trails = budget.keeps_trails()
        self.spare = budget.spare(node.room - promised - unsaved)
        self._allowed, fleet.fitting = budget.allowance(), budget.most_assets()
        self._unmeasured = UNMEASURED * budget.part
        self.long_at_once = min(LONG_AT_ONCE, math.ceil(self._allowed.flood / (4 * EVIDENCE_BYTES)))
        self._allow_trends(budget.for_trends())
        if not self.keeps_trails:
            self._state.progress.trails_cut_at = self._state.now
        for tier, size in budget.to_free().items():
            self._free(tier, size, held, watched)
            if budget.level > CRITICAL:
                self._unmeasured = -1

    def _allow_trends(self, size: float) -> None:
        self._state.trends.allow(size, self._state.fleet)
        self._state.progress.trend_bytes = self._state.trends.size

    def _free(self, tier: Tier, size: float, held: Mapping[Tier, float], watched: Collection[str]) -> None:
        if tier not in self._reported:
            self._reported.add(tier)
            log.warning("Redis is short of memory, so %s gives up %s.", self._lease.keys.stream, tier.value)
        fraction, fleet = size / held[tier], self._state.fleet
        match tier:
            case Tier.TRAILS:
                chosen = [name for name in fleet.places if name not in watched and random.random() < fraction]
                commit = self._lease.begin()
                commit.drop_trails(chosen)
                self._lease.finish(commit)
                for tracker, slot in map(fleet.locate, chosen):
                    tracker.forget_trail(slot)
            case Tier.TRENDS:
                pass  # their room has shrunk, and they are thinned with the next commits
            case Tier.CLOSED_EVIDENCE:
                self._holdings.prune(evidence_share=1 - fraction)
            case Tier.OPEN_EVIDENCE:
                if alarms := self._holdings.least_needed_evidence(size):
                    commit = self._lease.begin()
                    commit.drop_evidence(alarms)
                    self._lease.finish(commit)
                    self._recorder.stop(alarms)
                    self._state.progress.evidence_cut_at = self._state.now
            case Tier.HISTORY:
                self._holdings.shorten_history(fraction)

    def _note_refusals(self, node: NodeMemory) -> None:
        """Whether a frame fits depends on its size, so only Redis's own count shows that none does."""
        progress = self._state.progress
        (before, entries), self._last = self._last or (node, 0), (node, progress.counts.entries)
        if entries != progress.counts.entries or node.room > self._refused_with + USUAL_WRITE:
            progress.refused_at = None
        if (
            entries == progress.counts.entries
            and node.refusals > before.refusals
            and node.room < LARGEST_WRITE
        ):
            progress.refused_at, self._refused_with = self._state.now, node.room + node.buffers

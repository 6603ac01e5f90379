"""One worker's unbroken run on one stream. It owns the order of reading, scoring and committing.

A change of alarms is committed as soon as its batch is scored, the latest verdicts and the counts ten
times a second, and the detector's states only now and then. After any error the session is thrown away,
and the next one starts from what Redis has.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from threading import Event
from typing import NamedTuple

from somwatch.alarms import AlarmEvent, Observation, observe, retire
from somwatch.alarms.conditions import conditions, silence
from somwatch_service.ingest.decoder import decode
from somwatch_service.ingest.entries import Entry
from somwatch_service.store import Asset, Store
from somwatch_service.store.lease import Checkpoint, Commit, Lease, PendingWork
from somwatch_service.store.reader import Batch, Reader
from somwatch_service.store.records import Cursor, SavedAsset
from somwatch_service.store.trails import TrailRows
from somwatch_service.worker.clips import Clips
from somwatch_service.worker.collector import Collector
from somwatch_service.worker.display import Share
from somwatch_service.worker.evidence import ConditionChange, Recorder
from somwatch_service.worker.fleet import ActiveModels, TrackedAssets
from somwatch_service.worker.pressure import MemoryPressure
from somwatch_service.worker.recovery import StreamState
from somwatch_service.worker.tracker import NotableRow
from somwatch_service.worker_options import WorkerOptions

ROUND_S = 0.1
SHORTEST_CYCLE_S = 0.002  # a worker that keeps up gathers entries for this long, instead of spinning
RECONNECT_S = 30.0  # after an outage, producers get this long to come back before silence counts
CHECKPOINT_S = 1.0, 20.0  # shortest and longest time between checkpoints
CHECKPOINT_ASSETS_PER_S = 50  # between those, it is the time that saving at this rate would take,
CHECKPOINT_ROWS = 500  # or the time that this many rows for each asset take to arrive
CHECKPOINT_BYTES = 4 << 20  # of states in one commit

NO_WORK = PendingWork()


class Update(NamedTuple):
    """What a commit writes besides the session's notices, dead letters and progress."""

    assets: list[Asset]
    trails: dict[str, TrailRows]
    alarmed: list[str]  # assets whose alarms may change
    retiring: dict[str, tuple[str, str]]


class Session:
    """Works on a recovered state. `stored` says what was being recorded."""

    def __init__(
        self,
        store: Store,
        lease: Lease,
        options: WorkerOptions,
        state: StreamState,
        stored: Checkpoint,
    ) -> None:
        self._lease, self._options, self._stream, self._state = lease, options, lease.keys.stream, state
        self._notices: list[ConditionChange] = []
        self._rejected: list[tuple[Entry, str]] = []
        self._unsaved_rows = 0
        self._clips = Clips(state.fleet, options.trail_rows)
        self._recorder = Recorder(self._clips, lease, stored.clips)
        self._pressure = MemoryPressure(store, lease, state, self._recorder, options.trail_rows)
        self._collector = Collector(self._clips, stored.collections)
        self._followed: ActiveModels | None = None
        self._opened = self._committed = self._saved = self._round = time.monotonic()

    def begin(self) -> None:
        """Commit the recovered state, and mark the stream as the one that it belongs to."""

        def mark(commit: Commit) -> None:
            commit.mark()
            commit.routing(self._state.fleet.active.routing)

        self._checkpoint(mark)
        self._pressure.relieve()

    def run(self, stop: Event, active: Callable[[], ActiveModels]) -> None:
        while not stop.is_set():
            with closing(self._lease.reader(self._state.progress.done)) as reader:
                while not stop.is_set() and self._cycle(reader, active()):
                    pass
        self._checkpoint(last=True)

    def _cycle(self, reader: Reader, active: ActiveModels) -> bool:
        """Work one batch. False if the stream has been replaced, and must be read from its start."""
        started = time.monotonic()
        batch = reader.read()
        self._state.now = batch.now
        if batch.replaced:
            self._lease.check_rights()  # or it would look replaced for ever
            self._state.note_reset(self._state.lag)
            self._state.progress.done = Cursor()
            self.begin()
            return False
        if active is not self._followed:
            self._follow(active)
        reader.pace(len(batch.entries), self._score(batch))
        if time.monotonic() - self._round >= ROUND_S:
            self._do_round()
        elif self._notices or len(self._rejected) > self._lease.retention.dead_letters:
            self._commit(self._gather(NO_WORK, Share.NONE, Share.NONE))
            self._pressure.relieve()
        if not batch.lag and (spare := started + SHORTEST_CYCLE_S - time.monotonic()) > 0:
            time.sleep(spare)
        return True

    def _score(self, batch: Batch) -> int:
        """Gives the number of rows."""
        fleet, progress, counts = self._state.fleet, self._state.progress, self._state.progress.counts
        fleet.now, progress.done, self._state.lag = batch.now.timestamp(), batch.cursor, batch.lag
        if batch.lost:
            counts.lost += batch.lost
            progress.lost_at = batch.now
        if not batch.entries:
            return 0
        rejected: list[tuple[Entry, str]] = []
        rows, (scored, skipped) = 0, fleet.totals()
        for decoded in decode(batch.entries, fleet, rejected):
            rows += sum(len(found.slots) for found in decoded.values())
            for notable in fleet.advance(decoded):
                self._clips.catch_up([notable.asset])
                if notable.changed:
                    self._notice(notable)
            self._lease.keep_alive()
        now_scored, now_skipped = fleet.totals()
        counts.entries += len(batch.entries)
        counts.readings += now_scored - scored
        counts.skipped += now_skipped - skipped
        counts.dead_letters += len(rejected)
        self._rejected += rejected
        if rejected:
            progress.rejected_at = batch.now
        self._unsaved_rows += rows
        return rows

    def _notice(self, notable: NotableRow) -> None:
        asset, verdicts, row, _ = notable
        tracker, slot = self._state.fleet.locate(asset)
        found = conditions(verdicts, row, asset, tracker.label, tracker.model.units, tracker.model.advice)
        at, past = datetime.fromtimestamp(verdicts.time[row], UTC), bool(verdicts.past[row])
        era = self._state.progress.retirements
        observation = Observation(self._stream, asset, tracker.readings(slot), at, found, era=era, past=past)
        clip = self._pressure.start_clip(asset) if found and not past else None
        self._notices.append(ConditionChange(observation, clip))

    def _do_round(self) -> None:
        """Everything that goes by the clock."""
        self._round = now = time.monotonic()
        if not self._state.lag:  # otherwise a quiet asset's readings may be among those still to be read
            self._find_silence()
            self._collector.begin()
        pending = self._lease.pending(self._state.now)
        if self._checkpoint_is_due(now - self._saved):
            self._checkpoint(pending=pending)
        else:
            self._commit(self._gather(pending, Share.ROUND, Share.ROUND))
        if pending.retiring:
            self._rebuild(self._state.fleet.active, pending.retiring)
        self._pressure.relieve(pending.watched)

    def _find_silence(self) -> None:
        for tracker in self._state.fleet.trackers:
            if time.monotonic() - self._opened < min(tracker.silent_after_s, RECONNECT_S):
                continue
            for slot in tracker.fall_silent(self._state.now.timestamp()):
                asset = tracker.names[slot]
                found = (silence(asset, tracker.label),)
                observation = Observation(
                    self._stream,
                    asset,
                    tracker.readings(slot),
                    self._state.now,
                    found,
                    True,
                    self._state.progress.retirements,
                )
                self._notices.append(
                    ConditionChange(observation, self._pressure.start_clip(asset, short=True))
                )

    def _checkpoint_is_due(self, elapsed_s: float) -> bool:
        shortest_s, longest_s = CHECKPOINT_S
        too_soon = elapsed_s < shortest_s and not self._pressure.tight
        if too_soon or self._state.progress.done == self._state.progress.saved:
            return False
        assets = sum(len(tracker.behind("saved")) for tracker in self._state.fleet.trackers)
        waited = elapsed_s >= min(longest_s, assets / CHECKPOINT_ASSETS_PER_S)
        return waited or self._pressure.tight or self._unsaved_rows >= CHECKPOINT_ROWS * assets

    def _checkpoint(
        self,
        also: Callable[[Commit], None] | None = None,
        pending: PendingWork = NO_WORK,
        last: bool = False,
    ) -> None:
        """Commit with the states. `last` ends this fleet's use, so its trails are written out too."""
        # An asset that a checkpoint covers is not replayed, so what is shown of it must be complete.
        update = self._gather(pending, Share.ALL, Share.ALL if last else Share.ROUND)
        states, cursor = self._state.fleet.save(everything=False), self._state.progress.done
        if sum(len(saved.state) for saved in states.values()) > CHECKPOINT_BYTES:
            self._commit(update, also)
            self._save_ahead(states)
            update, also, states = Update([], {}, [], {}), None, {}
        self._state.progress.saved, self._saved, self._unsaved_rows = cursor, time.monotonic(), 0

        def save(commit: Commit) -> None:
            if also:
                also(commit)
            commit.checkpoint(states, cursor)

        self._commit(update, save)

    def _save_ahead(self, states: dict[str, SavedAsset]) -> None:
        """In parts: one command for a large fleet would need its size again, and stop Redis for seconds.

        All that the states have seen is committed, and nothing is read until the checkpoint is complete.
        So after a crash each is either as at the last checkpoint, or marked as needing no replay.
        """
        entries, names = self._state.progress.counts.entries, list(states)
        step = max(1, CHECKPOINT_BYTES // max(len(saved.state) for saved in states.values()))
        for part in (names[start : start + step] for start in range(0, len(names), step)):
            commit = self._lease.begin()
            commit.states({name: replace(states[name], entries=entries) for name in part})
            self._lease.finish(commit)

    def _gather(self, pending: PendingWork, verdicts: Share, trails: Share) -> Update:
        noticed = [notice.observation.asset for notice in self._notices]
        assets = self._state.display.assets(self._state.fleet, noticed, verdicts)
        self._clips.catch_up(asset.asset for asset in assets)
        share = trails if self._pressure.keeps_trails else Share.NONE
        rows = self._state.display.trails(self._state.fleet, pending.watched, share)
        return Update(assets, rows, [*noticed, *pending.shelves, *pending.retiring], pending.retiring)

    def _commit(self, update: Update, also: Callable[[Commit], None] | None = None) -> None:
        """Commit all that has been scored, unless that is nothing and the lease has time to run."""
        progress = self._state.progress
        news = also or any(update) or progress.counts.entries != self._state.written_entries
        if not news and time.monotonic() - self._committed < self._options.lease_s / 4:
            return
        progress.committed_at, progress.assets = self._state.now, len(self._state.fleet.places)
        while True:  # again only if an operator acted on one of these assets meanwhile
            commit = self._lease.begin()
            changes = self._change_alarms(commit, update)
            claims = self._recorder.write(commit, changes, self._pressure.long_at_once)
            quotas = self._collector.write(commit)
            raised = Counter(str(e.alarm.kind) for e, _ in changes if e.action in ("raised", "escalated"))
            counts = replace(progress.counts, alarms=dict(Counter(progress.counts.alarms) + raised))
            commit.progress(replace(progress, counts=counts))
            commit.live(update.assets)
            commit.dead_letters(self._rejected)
            for asset, rows in update.trails.items():
                commit.trail(asset, rows, self._options.trail_rows)
            if also:
                also(commit)
            if self._lease.finish(commit):
                break
        self._clips.keep([*self._recorder.keep(claims), *self._collector.keep(quotas)])
        progress.counts, self._state.written_entries, self._committed = (
            counts,
            counts.entries,
            time.monotonic(),
        )
        self._notices, self._rejected = [], []

    def _change_alarms(
        self, commit: Commit, update: Update
    ) -> list[tuple[AlarmEvent, ConditionChange | None]]:
        boards = self._lease.boards(update.alarmed)
        boards.expire_shelves(self._state.now)
        changes: list[tuple[AlarmEvent, ConditionChange | None]] = []
        for notice in self._notices:
            events = observe(boards.open(notice.observation.asset), notice.observation, self._state.now)
            boards.apply(events)
            changes += ((event, notice) for event in events)
        for asset, (by, reason) in update.retiring.items():
            events = [retire(alarm, by, reason, self._state.now) for alarm in boards.open(asset)]
            boards.apply(events)
            changes += ((event, None) for event in events)
        commit.alarms(boards)
        return changes

    def _follow(self, active: ActiveModels) -> None:
        """Take up other models or baselines, between two entries."""
        if active.routing != self._state.fleet.active.routing:
            self._rebuild(active, ())
        self._collector.want(active.collections_on(self._stream))
        if self._state.fleet.follow(active):
            self._checkpoint()  # so that no replay has to cross the change
        self._followed = active

    def _rebuild(self, active: ActiveModels, without: Collection[str]) -> None:
        """Change models, or drop assets, between two entries. No replay will have to cross the change."""
        self._checkpoint(last=True)
        kept = {
            name: saved
            for name, saved in self._state.fleet.save(everything=True).items()
            if name not in without
        }
        self._state.fleet = TrackedAssets(active, self._options, kept, stored=False)
        boards = self._lease.boards(list(kept))
        self._state.fleet.expect(alarm for asset in kept for alarm in boards.open(asset))
        claims, ended = self._recorder.going_on(self._state.fleet)
        self._clips.move_to(self._state.fleet)
        self._clips.keep([*self._recorder.keep(claims), *self._collector.keep()])
        for asset in without:
            self._state.display.shown.pop(asset, None)
            self._state.progress.retirements += 1  # so that the same readings cannot reopen its closed alarms

        def record(commit: Commit) -> None:
            commit.routing(active.routing)
            for alarm in ended:
                commit.evidence(alarm, [], None)
            for asset in without:
                commit.forget(asset)

        self._checkpoint(record)

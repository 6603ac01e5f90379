"""One worker's unbroken run on one stream. It owns the order of reading, scoring and committing.

A change of alarms is committed as soon as its batch is scored, the latest verdicts and the counts ten
times a second, and the detector's states only now and then. After any error the session is thrown away,
and the next one starts from what Redis has.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from threading import Event
from typing import NamedTuple

from somwatch.alarms import AlarmEvent, Observation, observe, retire
from somwatch.alarms.conditions import conditions, silence
from somwatch_service.ingest.decoder import DecodedRows, decode
from somwatch_service.ingest.entries import Entry
from somwatch_service.store import Asset, Store
from somwatch_service.store.boards import Boards
from somwatch_service.store.lease import Checkpoint, Commit, Lease, PendingWork
from somwatch_service.store.reader import Batch, Reader
from somwatch_service.store.trails import TrailRows
from somwatch_service.worker.checkpoints import Checkpoints
from somwatch_service.worker.clips import Clips
from somwatch_service.worker.collector import Collector
from somwatch_service.worker.departures import Departures
from somwatch_service.worker.display import Outdated, Share
from somwatch_service.worker.evidence import ConditionChange, Recorder
from somwatch_service.worker.fleet import ActiveModels, TrackedAssets
from somwatch_service.worker.held_rows import HeldRows, released
from somwatch_service.worker.pressure import MemoryPressure
from somwatch_service.worker.recovery import StreamState
from somwatch_service.worker.tracker import NotableRow
from somwatch_service.worker_options import WorkerOptions

ROUND_S = 0.1
BACKLOG_ROWS, BACKLOG_ROUNDS = 20_000, 5  # with more unread, verdicts are shown in one round of this many
SHORTEST_CYCLE_S = 0.002  # a worker that keeps up gathers entries for this long, instead of spinning
RECONNECT_S = 30.0  # after an outage, producers get this long to come back before silence counts

NO_WORK, NOTHING = PendingWork(), Outdated()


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
        self._checkpoints, self._backlog_rows = Checkpoints(state), 0.0
        self._rounds = 0
        self._pieces: list[Outdated] = []  # of the last round, each to be written after a batch
        self._clips = Clips(state.fleet, options.trail_rows)
        self._recorder = Recorder(self._clips, lease, stored.clips)
        self._pressure = MemoryPressure(store, lease, state, self._recorder, options.trail_rows)
        self._collector = Collector(self._clips, stored.collections)
        self._departures, self._held = Departures(store, self._stream), HeldRows()
        self._followed: ActiveModels | None = None
        self._opened = self._committed = self._round = time.monotonic()

    @property
    def _behind(self) -> bool:
        return self._backlog_rows > BACKLOG_ROWS

    @property
    def _tight(self) -> bool:
        """Scored entries take the room that new ones need, so they must be trimmed at once."""
        return self._lease.trims and self._checkpoints.unsaved_bytes > self._pressure.spare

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
        batch = reader.read(wait=not (self._pieces or self._checkpoints.busy))
        self._state.now = batch.now
        if batch.replaced:
            self._lease.check_rights()  # or it would look replaced for ever
            self._state.start_again(self._state.lag)
            self.begin()
            return False
        if active is not self._followed:
            self._follow(active)
        reader.pace(len(batch.entries), self._score(batch), self._state.fleet.batch_rows)
        if urgent := self._notices or len(self._rejected) > self._lease.retention.dead_letters:
            self._commit(self._gather(NOTHING))
            self._pressure.relieve()
        if time.monotonic() - self._round >= ROUND_S or self._tight:
            self._do_round()
        elif not urgent and self._pieces:
            self._commit(self._gather(self._pieces.pop()))
        elif not urgent and (part := self._next_part()):
            self._commit(Update([], {}, [], {}), part)
        if not batch.lag:
            self._checkpoints.tidy()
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
            self._backlog_rows = 0
            return 0
        fleet.detail = self._state.trends.detail(len(fleet.places), self._backlog_rows)
        rejected: list[tuple[Entry, str]] = []
        rows = self._judge(decode(batch.entries, fleet, rejected))
        counts.entries += len(batch.entries)
        counts.dead_letters += len(rejected)
        self._rejected += rejected
        if rejected:
            progress.rejected_at = batch.now
        self._checkpoints.count(batch.entries, rows)
        self._backlog_rows = batch.lag * rows / len(batch.entries)
        return rows

    def _judge(self, portions: Iterable[Mapping[int, DecodedRows]]) -> int:
        """Gives the number of rows."""
        fleet, counts = self._state.fleet, self._state.progress.counts
        rows, (scored, skipped) = 0, fleet.totals()
        for decoded in portions:
            rows += sum(len(found.slots) for found in decoded.values())
            for notable in fleet.advance(decoded):
                self._clips.catch_up([notable.asset])
                if notable.changed:
                    self._notice(notable)
            self._lease.keep_alive()
        now_scored, now_skipped = fleet.totals()
        counts.readings += now_scored - scored
        counts.skipped += now_skipped - skipped
        return rows

    def _notice(self, notable: NotableRow) -> None:
        asset, verdicts, row, _ = notable
        tracker, slot = self._state.fleet.locate(asset)
        model = tracker.model
        found = conditions(verdicts, row, asset, tracker.label, model.units, model.advice, model.states)
        at, past = datetime.fromtimestamp(verdicts.time[row], UTC), bool(verdicts.past[row])
        era = self._state.progress.retirements
        observation = Observation(self._stream, asset, tracker.readings(slot), at, found, era=era, past=past)
        clip = self._pressure.start_clip(asset) if found and not past else None
        self._notices.append(ConditionChange(observation, clip))

    def _do_round(self) -> None:
        """Everything that goes by the clock."""
        self._round = time.monotonic()
        if not self._state.lag:  # otherwise a quiet asset's readings may be among those still to be read
            self._release_held_rows()
            self._find_silence()
            self._collector.begin()
        pending = self._lease.pending(self._state.now)
        if due := self._checkpoints.is_due(self._tight):
            self._checkpoints.start()
        self._state.trends.collect_urgent(self._state.fleet, pending.watched)
        self._rounds += 1
        resting = self._behind and self._rounds % BACKLOG_ROUNDS and not due
        share = Share.NONE if resting else Share.ROUND
        # An asset that a checkpoint covers is not replayed, so all verdicts go before the first of its parts.
        outdated = self._outdated(Share.ALL if due else share, share)
        if hurry := self._state.lag or self._pieces or self._tight:
            self._pieces = [Outdated.join([*self._pieces, outdated])]
        else:
            self._pieces = outdated.pieces(self._state.fleet)
        update = self._gather(self._pieces.pop(), pending)
        self._commit(update, self._next_part() if hurry or (due and not self._pieces) else None)
        for _ in range(1, self._checkpoints.hurried_parts(self._pressure.spare)):
            if self._tight and (part := self._next_part()):
                self._commit(Update([], {}, [], {}), part)
        if pending.retiring:
            self._rebuild(self._state.fleet.active, pending.retiring)
        self._pressure.relieve(pending.watched)

    def _release_held_rows(self) -> None:
        """No entry records this, so it falls between two checkpoints, and no replay has to cross it."""
        if overdue := self._held.overdue(self._state.fleet):
            self._checkpoint()
            self._judge(released(self._state.fleet, sorted(overdue)))
            self._checkpoint()

    def _find_silence(self) -> None:
        fleet, now, opened_s = self._state.fleet, self._state.now, time.monotonic() - self._opened
        fallen = [
            tracker.names[slot]
            for tracker in fleet.trackers
            if opened_s >= min(tracker.silent_after_s, RECONNECT_S)
            for slot in tracker.fall_silent(now.timestamp())
        ]
        # Nothing holds here for one that has moved. Its alarms are the new stream's to raise.
        moved, era = self._departures.find(fleet, fallen), self._state.progress.retirements
        for asset in dict.fromkeys([*fallen, *moved]):
            (tracker, slot), silent = fleet.locate(asset), asset not in moved
            found = (silence(asset, tracker.label),) if silent else ()
            observation = Observation(self._stream, asset, tracker.readings(slot), now, found, silent, era)
            clip = self._pressure.start_clip(asset, short=True) if silent else None
            self._notices.append(ConditionChange(observation, clip))

    def _checkpoint(self, also: Callable[[Commit], None] | None = None, last: bool = False) -> None:
        """Save everything before reading on. `last` ends this fleet's use, so its trails are written too."""
        update = self._gather(self._outdated(Share.ALL, Share.ALL if last else Share.ROUND))
        self._pieces = []
        self._checkpoints.start()
        self._commit(update, also, self._next_part(hurry=True))
        while self._checkpoints.busy:
            self._commit(Update([], {}, [], {}), self._next_part(hurry=True))

    def _next_part(self, hurry: bool = False) -> Callable[[Commit], None] | None:
        hurry = hurry or self._behind or self._tight
        return self._checkpoints.next_part(hurry, self._pressure.spare) if self._checkpoints.busy else None

    def _outdated(self, verdicts: Share, trails: Share) -> Outdated:
        trails = trails if self._pressure.keeps_trails else Share.NONE
        return Outdated.of(self._state.fleet, verdicts, trails, self._pressure.spare)

    def _gather(self, outdated: Outdated, pending: PendingWork = NO_WORK) -> Update:
        noticed = [notice.observation.asset for notice in self._notices]
        assets = self._state.display.assets(self._state.fleet, [*noticed, *outdated.verdicts])
        self._clips.catch_up(asset.asset for asset in assets)
        rows = self._state.display.trails(self._state.fleet, [*pending.watched, *outdated.trails])
        return Update(assets, rows, [*noticed, *pending.shelves, *pending.retiring], pending.retiring)

    def _commit(self, update: Update, *also: Callable[[Commit], None] | None) -> None:
        """Commit all that has been scored, unless that is nothing and the lease has time to run."""
        progress = self._state.progress
        news = any(also) or any(update) or progress.counts.entries != self._state.written_entries
        if not news and time.monotonic() - self._committed < self._options.lease_s / 4:
            return
        progress.committed_at, progress.assets = self._state.now, len(self._state.fleet.places)
        boards = self._lease.remembered_boards(update.alarmed)
        while True:  # again only if an operator has acted on one of these assets
            commit = self._lease.begin()
            changes = self._change_alarms(commit, boards, update)
            claims = self._recorder.write(commit, changes, self._pressure.long_at_once)
            quotas = self._collector.write(commit)
            raised = Counter(str(e.alarm.kind) for e, _ in changes if e.action in ("raised", "escalated"))
            counts = replace(progress.counts, alarms=dict(Counter(progress.counts.alarms) + raised))
            commit.progress(replace(progress, counts=counts))
            commit.live(update.assets)
            commit.dead_letters(self._rejected)
            for asset, rows in update.trails.items():
                commit.trail(asset, rows, self._options.trail_rows)
            for write in filter(None, also):
                write(commit)
            if self._lease.finish(commit):
                break
            boards = self._lease.boards(update.alarmed)
        self._clips.keep([*self._recorder.keep(claims), *self._collector.keep(quotas)])
        progress.counts, self._state.written_entries, self._committed = (
            counts,
            counts.entries,
            time.monotonic(),
        )
        self._notices, self._rejected = [], []

    def _change_alarms(
        self, commit: Commit, boards: Boards, update: Update
    ) -> list[tuple[AlarmEvent, ConditionChange | None]]:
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
        self._state.fleet = TrackedAssets(active, self._options, kept, False, self._state.trends.heads)
        boards = self._lease.boards(list(kept))
        self._state.fleet.expect(alarm for asset in kept for alarm in boards.open(asset))
        claims, ended = self._recorder.going_on(self._state.fleet)
        self._clips.move_to(self._state.fleet)
        self._clips.keep([*self._recorder.keep(claims), *self._collector.keep()])
        for asset in without:
            self._state.display.shown.pop(asset, None)
            self._state.trends.forget(asset)
            self._state.progress.retirements += 1  # so that the same readings cannot reopen its closed alarms

        def record(commit: Commit) -> None:
            commit.routing(active.routing)
            for alarm in ended:
                commit.evidence(alarm, [], None)
            for asset in without:
                commit.forget(asset)

        self._checkpoint(record)

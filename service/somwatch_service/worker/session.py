"""One worker's unbroken run on one stream. It owns the order of reading, scoring and committing.

A change of alarms is committed as soon as its batch is scored, the latest verdicts and the counts ten
times a second, and the detector's states only now and then. After any error the session is thrown away,
and the next one starts from what Redis has.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from threading import Event
from typing import NamedTuple

from somwatch.alarms import AlarmEvent, Observation, observe, retire
from somwatch.alarms.conditions import conditions, silence
from somwatch.errors import InputError
from somwatch_service.store import Asset, Store
from somwatch_service.store.decoder import decode
from somwatch_service.store.lease import Checkpoint, Commit, Lease, Requests
from somwatch_service.store.reader import Batch, Entry, Reader
from somwatch_service.store.records import Cursor, Progress
from somwatch_service.store.rights import check_rights
from somwatch_service.store.trails import TrailRows
from somwatch_service.worker.display import Display, Share
from somwatch_service.worker.evidence import Notice, Recorder
from somwatch_service.worker.fleet import Fleet, Lineup
from somwatch_service.worker.options import WorkerOptions
from somwatch_service.worker.pressure import Pressure

ROUND_S = 0.1
SHORTEST_CYCLE_S = 0.002  # a worker that keeps up gathers entries for this long, instead of spinning
RECONNECT_S = 30.0  # after an outage, producers get this long to come back before silence counts
CHECKPOINT_S = 1.0, 20.0  # shortest and longest time between checkpoints
CHECKPOINT_ASSETS_PER_S = 50  # between those, it is the time that saving at this rate would take,
CHECKPOINT_ROWS = 500  # or the time that this many rows for each asset take to arrive

NO_REQUESTS = Requests()


class Update(NamedTuple):
    """What a commit writes besides the session's notices, dead letters and progress."""

    assets: list[Asset]
    trails: dict[str, TrailRows]
    alarmed: list[str]  # assets whose alarms may change
    retiring: dict[str, tuple[str, str]]


class Session:
    """`previous` is this worker's last session on the stream, in case Redis has forgotten it since."""

    def __init__(
        self, store: Store, lease: Lease, options: WorkerOptions, lineup: Lineup, previous: "Session | None"
    ) -> None:
        self._lease, self._options, self._stream = lease, options, lease.keys.stream
        self._notices: list[Notice] = []
        self._rejected: list[tuple[Entry, str]] = []
        self._lag = self._unsaved_rows = self._written_entries = 0
        self._pressure = Pressure(store, lease)
        self._opened = self._committed = self._saved = self._round = self._measured = time.monotonic()

        stored = lease.load()
        self._now = stored.survey.now
        forgotten = previous if stored.progress is None else None
        if forgotten:
            stored = forgotten._remembered(stored)
        start = Cursor(position=stored.survey.removed)  # what was trimmed before the first read is not lost
        self._progress = stored.progress or Progress(start, start)
        self._progress.webhooks = tuple(webhook.name for webhook in options.webhooks)
        self._display = Display(self._stream, stored.live)

        # The entries since the checkpoint must meet the models that they met the first time.
        earlier = lineup
        if stored.routing and stored.routing != lineup.routing:
            with suppress(InputError):  # removed since, or too old for this version
                earlier = Lineup.load(store, stored.routing)
        self._fleet = Fleet(earlier, options, stored.assets, stored=not forgotten)
        if stored.progress and not stored.survey.marked:
            self._note_reset(previous._lag if previous else 0)
            self._progress.done = self._progress.saved = Cursor()
        elif previous and previous._written_entries > self._progress.counts.entries:
            self._note_reset(0)  # Redis has gone back, to a replica or a snapshot
        self._replay()
        self._fleet.expect(stored.alarms)
        self._recorder = Recorder(self._fleet, lease, options.trail_rows, stored.clips)
        self._checkpoint(self._begin)

    def run(self, stop: Event, lineup: Callable[[], Lineup]) -> None:
        while not stop.is_set():
            with closing(self._lease.reader(self._progress.done)) as reader:
                while not stop.is_set() and self._cycle(reader, lineup()):
                    pass
        self._checkpoint(last=True)

    def _cycle(self, reader: Reader, lineup: Lineup) -> bool:
        """Work one batch. False if the stream has been replaced, and must be read from its start."""
        started = time.monotonic()
        batch = reader.read()
        self._now = batch.now
        if batch.replaced:
            check_rights(self._lease.server, self._lease.keys)  # or it would look replaced for ever
            self._note_reset(self._lag)
            self._progress.done = Cursor()
            self._checkpoint(self._begin)
            return False
        if lineup is not self._fleet.lineup:
            self._rebuild(lineup, ())
        reader.pace(len(batch.entries), self._score(batch))
        if time.monotonic() - self._round >= ROUND_S:
            self._do_round()
        elif self._notices or len(self._rejected) > self._lease.retention.dead_letters:
            self._commit(self._gather(NO_REQUESTS, Share.NONE, Share.NONE))
        if not batch.lag and (spare := started + SHORTEST_CYCLE_S - time.monotonic()) > 0:
            time.sleep(spare)
        return True

    def _score(self, batch: Batch) -> int:
        """Gives the number of rows."""
        fleet, progress, counts = self._fleet, self._progress, self._progress.counts
        fleet.now, progress.done, self._lag = batch.now.timestamp(), batch.cursor, batch.lag
        if batch.lost:
            counts.lost += batch.lost
            progress.lost_at = batch.now
        if not batch.entries:
            return 0
        decoded, rejected = decode(batch.entries, fleet)
        scored, skipped = fleet.totals()
        for asset, verdicts, row, changed in fleet.advance(decoded):
            self._recorder.catch_up([asset])
            if changed:
                tracker, slot = fleet.locate(asset)
                found = conditions(
                    verdicts, row, asset, tracker.label, tracker.model.units, tracker.model.advice
                )
                at = datetime.fromtimestamp(verdicts.time[row], UTC)
                observation = Observation(
                    self._stream, asset, tracker.readings(slot), at, found, era=progress.retirements
                )
                clip = self._recorder.start(asset, short=self._pressure.critical) if found else None
                self._notices.append(Notice(observation, clip))
        now_scored, now_skipped = fleet.totals()
        counts.entries += len(batch.entries)
        counts.readings += now_scored - scored
        counts.skipped += now_skipped - skipped
        counts.dead_letters += len(rejected)
        self._rejected += rejected
        if rejected:
            progress.rejected_at = batch.now
        rows = sum(len(found.slots) for found in decoded.values())
        self._unsaved_rows += rows
        return rows

    def _do_round(self) -> None:
        """Everything that goes by the clock."""
        self._round = now = time.monotonic()
        if now - self._measured > CHECKPOINT_S[0]:
            self._measured = now
            self._pressure.relieve(self._fleet.places)
        if not self._lag:  # otherwise a quiet asset's readings may be among those still to be read
            self._find_silence()
        requests = self._lease.requests(self._now)
        if self._checkpoint_is_due(now - self._saved):
            self._checkpoint(requests=requests)
        else:
            self._commit(self._gather(requests, Share.ROUND, Share.ROUND))
        if requests.retiring:
            self._rebuild(self._fleet.lineup, requests.retiring)

    def _find_silence(self) -> None:
        for tracker in self._fleet.trackers:
            if time.monotonic() - self._opened < min(tracker.silent_after_s, RECONNECT_S):
                continue
            for slot in tracker.fall_silent(self._now.timestamp()):
                asset = tracker.names[slot]
                found = (silence(asset, tracker.label),)
                observation = Observation(
                    self._stream,
                    asset,
                    tracker.readings(slot),
                    self._now,
                    found,
                    True,
                    self._progress.retirements,
                )
                self._notices.append(Notice(observation, self._recorder.start(asset, short=True)))

    def _checkpoint_is_due(self, elapsed_s: float) -> bool:
        shortest_s, longest_s = CHECKPOINT_S
        too_soon = elapsed_s < shortest_s and not self._pressure.tight
        if too_soon or self._progress.done == self._progress.saved:
            return False
        assets = sum(len(tracker.behind("saved")) for tracker in self._fleet.trackers)
        waited = elapsed_s >= min(longest_s, assets / CHECKPOINT_ASSETS_PER_S)
        return waited or self._pressure.tight or self._unsaved_rows >= CHECKPOINT_ROWS * assets

    def _checkpoint(
        self,
        also: Callable[[Commit], None] | None = None,
        requests: Requests = NO_REQUESTS,
        last: bool = False,
    ) -> None:
        """Commit with the states. `last` ends this fleet's use, so its trails are written out too."""
        # An asset that a checkpoint covers is not replayed, so what is shown of it must be complete.
        update = self._gather(requests, Share.ALL, Share.ALL if last else Share.ROUND)
        states, cursor = self._fleet.save(everything=False), self._progress.done
        self._progress.saved, self._saved, self._unsaved_rows = cursor, time.monotonic(), 0

        def save(commit: Commit) -> None:
            if also:
                also(commit)
            commit.checkpoint(states, cursor, trim=self._options.trim or self._lease.keys.ours)

        self._commit(update, save)

    def _gather(self, requests: Requests, verdicts: Share, trails: Share) -> Update:
        noticed = [notice.observation.asset for notice in self._notices]
        assets = self._display.assets(self._fleet, noticed, verdicts)
        self._recorder.catch_up(asset.asset for asset in assets)
        rows = self._display.trails(
            self._fleet, requests.watched, Share.NONE if self._pressure.tight else trails
        )
        return Update(assets, rows, [*noticed, *requests.shelves, *requests.retiring], requests.retiring)

    def _commit(self, update: Update, also: Callable[[Commit], None] | None = None) -> None:
        """Commit all that has been scored, unless that is nothing and the lease has time to run."""
        progress = self._progress
        news = also or any(update) or progress.counts.entries != self._written_entries
        if not news and time.monotonic() - self._committed < self._options.lease_s / 4:
            return
        progress.committed_at = self._now
        while True:  # again only if an operator acted on one of these assets meanwhile
            commit = self._lease.begin()
            changes = self._change_alarms(commit, update)
            clips = self._recorder.write(commit, changes)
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
        self._recorder.keep(clips)
        progress.counts, self._written_entries, self._committed = counts, counts.entries, time.monotonic()
        self._notices, self._rejected = [], []

    def _change_alarms(self, commit: Commit, update: Update) -> list[tuple[AlarmEvent, Notice | None]]:
        boards = self._lease.boards(update.alarmed)
        boards.expire_shelves(self._now)
        changes: list[tuple[AlarmEvent, Notice | None]] = []
        for notice in self._notices:
            events = observe(boards.open(notice.observation.asset), notice.observation, self._now)
            boards.apply(events)
            changes += ((event, notice) for event in events)
        for asset, (by, reason) in update.retiring.items():
            events = [retire(alarm, by, reason, self._now) for alarm in boards.open(asset)]
            boards.apply(events)
            changes += ((event, None) for event in events)
        commit.alarms(boards)
        return changes

    def _rebuild(self, lineup: Lineup, without: Collection[str]) -> None:
        """Change models, or drop assets, between two entries. No replay will have to cross the change."""
        self._checkpoint(last=True)
        kept = {
            name: saved for name, saved in self._fleet.save(everything=True).items() if name not in without
        }
        self._fleet = Fleet(lineup, self._options, kept, stored=False)
        boards = self._lease.boards(list(kept))
        self._fleet.expect(alarm for asset in kept for alarm in boards.open(asset))
        ended = self._recorder.move_to(self._fleet)
        for asset in without:
            self._display.shown.pop(asset, None)
            self._progress.retirements += 1  # so that the same readings cannot reopen its closed alarms

        def record(commit: Commit) -> None:
            commit.routing(lineup.routing)
            for alarm in ended:
                commit.evidence(alarm, [], None)
            for asset in without:
                commit.forget(asset)

        self._checkpoint(record)

    def _begin(self, commit: Commit) -> None:
        commit.mark()
        commit.routing(self._fleet.lineup.routing)

    def _replay(self) -> None:
        """Bring the states from the checkpoint up to the last commit. The alarms are there already."""
        fleet, progress = self._fleet, self._progress
        fleet.now = (progress.committed_at or self._now).timestamp()
        reader, after, renewed = self._lease.reader(progress.saved), progress.saved.entry, time.monotonic()
        while entries := reader.reread(after, progress.done.entry):
            decoded, _ = decode(entries, fleet)
            for _ in fleet.advance(decoded):
                pass
            reader.pace(len(entries), sum(len(rows.slots) for rows in decoded.values()))
            after = entries[-1][0].decode()
            if time.monotonic() - renewed > self._options.lease_s / 4:
                self._lease.finish(self._lease.begin())
                renewed = time.monotonic()

    def _note_reset(self, unread: int) -> None:
        self._progress.counts.resets += 1
        self._progress.counts.lost += unread
        self._progress.lost_at, self._lag = self._now, 0

    def _remembered(self, empty: Checkpoint) -> Checkpoint:
        """What this session knew, in place of what Redis has lost. Standing alarms will be raised again."""
        for tracker in self._fleet.trackers:
            tracker.forget_readings()  # the alarms are gone, so what is sent again should be scored again
        assets = self._fleet.save(everything=True)
        survey = replace(empty.survey, marked=False)
        return replace(empty, progress=self._progress, assets=assets, live=self._display.shown, survey=survey)

"""Where a stream's work stands: from the checkpoint in Redis, brought up to the last commit."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime

from somwatch.errors import InputError
from somwatch_service.ingest.decoder import decode
from somwatch_service.store import Store
from somwatch_service.store.lease import Checkpoint, Lease
from somwatch_service.store.records import Cursor, Progress, SavedAsset
from somwatch_service.worker.display import Display
from somwatch_service.worker.fleet import ActiveModels, TrackedAssets
from somwatch_service.worker.trend_writer import TrendWriter
from somwatch_service.worker_options import WorkerOptions


@dataclass
class StreamState:
    """What a session knows of its stream. It outlives the session, in case Redis forgets."""

    progress: Progress
    fleet: TrackedAssets
    display: Display
    trends: TrendWriter
    now: datetime  # by Redis's clock, at the last read
    lag: int = 0  # entries that were then waiting
    written_entries: int = 0  # the count of entries in the last commit

    def note_reset(self, unread: int) -> None:
        self.progress.counts.resets += 1
        self.progress.counts.lost += unread
        self.progress.lost_at, self.lag = self.now, 0

    def start_again(self, unread: int) -> None:
        """The stream was replaced, so no place in the old one holds."""
        self.note_reset(unread)
        self.progress.done = self.progress.saved = Cursor()
        self.progress.saving = {}


def recover(
    store: Store, lease: Lease, options: WorkerOptions, active: ActiveModels, previous: StreamState | None
) -> tuple[StreamState, Checkpoint]:
    """The state to go on from, and what it was made from. It writes nothing but the lease.

    `previous` is from this worker's last session on the stream, if nobody else has had it since.
    """
    stored = lease.load()
    forgotten = previous if stored.progress is None else None
    if forgotten:
        stored = _from_memory(forgotten, stored)
    start = Cursor(position=stored.info.removed)  # what was trimmed before the first read is not lost
    progress = stored.progress or Progress(start, start)

    # The entries since the checkpoint must meet the models that they met the first time.
    if stored.routing and stored.routing != active.routing:
        with suppress(InputError):  # removed since, or too old for this version
            active = ActiveModels.load(store, stored.routing)
    fleet = TrackedAssets(active, options, stored.assets, not forgotten, stored.trends)
    state = StreamState(
        progress,
        fleet,
        Display(lease.keys.stream, stored.live),
        TrendWriter(lease, stored.trends),
        stored.info.now,
    )
    if stored.progress and not stored.info.marked:
        state.start_again(previous.lag if previous else 0)
    elif previous and previous.written_entries > progress.counts.entries:
        state.note_reset(0)  # Redis has gone back, to a replica or a snapshot
    after = progress.saved.entry
    for entry, ahead in _saved_ahead(stored.assets, progress):
        _replay(state, lease, after, entry)
        # Redis has the trends up to here, so what this replay has folded is not wanted.
        assets, after = state.fleet.save(everything=True) | ahead, entry
        state.fleet = TrackedAssets(active, options, assets, False, stored.trends)
    _replay(state, lease, after, progress.done.entry)
    for tracker in state.fleet.trackers:
        tracker.trends.end_replay()
    state.fleet.expect(stored.alarms)
    return state, stored


def _from_memory(known: StreamState, empty: Checkpoint) -> Checkpoint:
    """What a session knew, in place of what Redis has lost. Standing alarms will be raised again."""
    for tracker in known.fleet.trackers:
        tracker.forget_readings()  # the alarms are gone, so what is sent again should be scored again
    assets = known.fleet.save(everything=True)
    info = replace(empty.info, marked=False)
    return replace(
        empty, progress=known.progress, assets=assets, live=known.display.shown, trends={}, info=info
    )


def _saved_ahead(
    assets: dict[str, SavedAsset], progress: Progress
) -> list[tuple[str, dict[str, SavedAsset]]]:
    """The states that unfinished checkpoints wrote, each after the entry that they are as of.

    They are copies, since a replay changes intakes.
    """
    moments = {**progress.saving, progress.counts.entries: progress.done.entry}
    found = (
        (entry, {name: deepcopy(saved) for name, saved in assets.items() if saved.entries == entries})
        for entries, entry in sorted(moments.items())
        if entry != progress.saved.entry
    )
    return [(entry, states) for entry, states in found if states]


def _replay(state: StreamState, lease: Lease, after: str, until: str) -> None:
    """Bring the assets from one committed entry to another. The alarms are there already."""
    fleet, progress = state.fleet, state.progress
    fleet.now = (progress.committed_at or state.now).timestamp()
    fleet.detail = state.trends.detail(len(fleet.places), 0)
    if progress.assets is not None:
        fleet.fitting = progress.assets  # those that found no room then must find none now
    reader = lease.reader(progress.saved)
    while entries := reader.reread(after, until):
        rows = 0
        for decoded in decode(entries, fleet, []):
            rows += sum(len(found.slots) for found in decoded.values())
            for _ in fleet.advance(decoded):
                pass
            lease.keep_alive()
        reader.pace(len(entries), rows, fleet.batch_rows)
        after = entries[-1][0].decode()

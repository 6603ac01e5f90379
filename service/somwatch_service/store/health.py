"""Whether readings are being turned into alarms, and if not, why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import msgspec

from somwatch_service.store.errors import Unavailable
from somwatch_service.store.keys import Keys, check_format
from somwatch_service.store.memory import NodeMemory
from somwatch_service.store.reader import Backlog, backlog
from somwatch_service.store.receivers import ReceiverStatus, Roll
from somwatch_service.store.records import LOSS_SHOWN, REJECTION_SHOWN, Asset, Counts, Progress
from somwatch_service.store.roster import WorkerInfo
from somwatch_service.store.server import Server, clock
from somwatch_service.store.sources import SourceStatus

MAX_LAG_S = 10.0
NEARLY_FULL = 0.85  # of Redis's memory limit, which is more than the budget lets lasting data take
MEMORY_NEWS_SHOWN = timedelta(minutes=1)

_SHORT = "Redis needs a higher maxmemory: "


@dataclass(frozen=True)
class StreamStatus:
    """A stream's figures. `lag` counts entries not yet worked, and `lag_s` is the age of the first.

    `dead_letters` are those that are still kept.
    """

    stream: str
    worker: str | None
    lag: int
    lag_s: float
    length: int
    assets: int
    dead_letters: int
    committed_at: datetime | None
    lost_at: datetime | None
    rejected_at: datetime | None
    refused_at: datetime | None
    trails_cut_at: datetime | None
    evidence_cut_at: datetime | None
    error: str | None
    counts: Counts
    webhooks: tuple[ReceiverStatus, ...]

    def problem(self) -> str | None:
        if self.error:
            return f"The stream {self.stream} cannot be read. {self.error}"
        if self.worker is None:
            return f"No worker is reading the stream {self.stream}."
        if self.lag_s > MAX_LAG_S:
            return f"The stream {self.stream} is {self.lag} entries and {self.lag_s:.0f} s behind."
        return None

    def warnings(self, now: datetime) -> list[str]:
        found = [warning for receiver in self.webhooks for warning in receiver.warnings()]
        if self.lost_at and now - self.lost_at < LOSS_SHOWN:
            found.append(
                f"The stream {self.stream} lost data at {self.lost_at:%H:%M:%S} UTC. Entries removed unread, "
                f"in all: {self.counts.lost}. Times found emptied or set back: {self.counts.resets}."
            )
        # An asset whose every entry is refused never comes to exist, so nothing else would show it.
        if self.dead_letters and self.rejected_at and now - self.rejected_at < REJECTION_SHOWN:
            found.append(
                f"The stream {self.stream} is getting entries that cannot be used. "
                "See its dead letters, under Sources."
            )
        if self.trails_cut_at and now - self.trails_cut_at < MEMORY_NEWS_SHOWN:
            found.append(f"{_SHORT}the latest readings are kept only for assets that are being looked at.")
        if self.evidence_cut_at and now - self.evidence_cut_at < LOSS_SHOWN:
            found.append(f"{_SHORT}some open alarms have little or no evidence.")
        return found


@dataclass(frozen=True)
class ServiceHealth:
    """`problems` mean that the plant is not being watched now. Memory is the fullest node's, in bytes."""

    redis_up: bool
    error: str | None
    problems: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    streams: tuple[StreamStatus, ...] = ()
    workers: tuple[WorkerInfo, ...] = ()
    memory_used: int = 0
    memory_max: int = 0
    sources: tuple[SourceStatus, ...] = ()

    @property
    def ready(self) -> bool:
        return not self.problems


def examine(
    server: Server, streams: Sequence[Keys], workers: Sequence[WorkerInfo], has_model: bool
) -> ServiceHealth:
    statuses = tuple(_status(server, keys, workers) for keys in streams)
    nodes = [NodeMemory.read(server, keys.head) for keys in streams]
    fullest = max(nodes, key=lambda node: node.share)
    problems = [problem for status in statuses if (problem := status.problem())]
    if not has_model:  # workers wait for one, so that is all that is wrong
        problems = ["There is no model. Upload one, or name one when starting the service."]
    now = server.now(streams[0].head)
    refusing = all(each.refused_at and now - each.refused_at < MEMORY_NEWS_SHOWN for each in statuses)
    if refusing or any(node.full for node in nodes):
        problems.append("Redis is full, and is refusing new readings.")
    if any(
        node.disk_failing and _refuses_writes(server, keys) for node, keys in zip(nodes, streams, strict=True)
    ):
        problems.append("Redis cannot write to its disk, which may be full.")
    warnings = dict.fromkeys(warning for status in statuses for warning in status.warnings(now))
    if fullest.share > NEARLY_FULL:
        warnings["Redis is nearly full. Raise its maxmemory."] = None
    memory = fullest.used, fullest.limit
    return ServiceHealth(True, None, tuple(problems), tuple(warnings), statuses, tuple(workers), *memory)


def _refuses_writes(server: Server, keys: Keys) -> bool:
    """A failed snapshot stops writes only if Redis is set so. Then it refuses PING too."""
    try:
        server.call(keys.head, "PING")
    except Unavailable as error:
        return "MISCONF" in str(error)
    return False


def as_of_now(server: Server, keys: Keys, assets: list[Asset]) -> list[Asset]:
    """A stream's assets as a worker left them, with those marked that none is following.

    That is all of them if none holds the stream. A worker that holds it but is behind has not followed
    those that it should by now have heard from, or called silent.
    """
    holder, time = server.run(keys.lease, ("GET", keys.lease), ("TIME",))
    now = clock(time)

    def current(asset: Asset) -> Asset:
        overdue_s = 0 if asset.silent else (now - asset.heard_at).total_seconds() - asset.silent_after_s
        if holder and overdue_s < MAX_LAG_S:
            return asset
        return replace(asset, watched=False)

    return list(map(current, assets))


def _status(server: Server, keys: Keys, workers: Sequence[WorkerInfo]) -> StreamStatus:
    (version, stored), worker, assets, dead_letters = server.run(
        keys.head,
        ("HMGET", keys.head, "format", "progress"),
        ("GET", keys.lease),
        ("HLEN", keys.live),
        ("XLEN", keys.dead),
    )
    check_format(version)
    progress = msgspec.json.decode(stored or b"{}", type=Progress)
    holder = worker.decode() if worker else None
    # Only a worker knows its own Redis user, and whether it is to trim.
    denials = (other.denied.get(keys.stream) for other in workers if holder in (None, other.id))
    unread, error = Backlog(), next(filter(None, denials), None)
    try:
        unread = backlog(server, keys.stream, progress.done)
    except Unavailable as failure:  # such as a key of another type
        error = str(failure)
    return StreamStatus(
        stream=keys.stream,
        worker=holder,
        lag=unread.entries,
        lag_s=unread.age_s,
        length=unread.length,
        assets=assets,
        dead_letters=dead_letters,
        committed_at=progress.committed_at,
        lost_at=progress.lost_at,
        rejected_at=progress.rejected_at,
        refused_at=progress.refused_at,
        trails_cut_at=progress.trails_cut_at,
        evidence_cut_at=progress.evidence_cut_at,
        error=error,
        counts=progress.counts,
        webhooks=Roll(server, keys).statuses(),
    )

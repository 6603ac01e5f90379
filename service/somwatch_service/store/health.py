"""Whether readings are being turned into alarms, and if not, why."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from somwatch_service.store.errors import Unavailable
from somwatch_service.store.keys import Keys, check_format
from somwatch_service.store.reader import Backlog, backlog
from somwatch_service.store.receivers import ReceiverStatus, Roll
from somwatch_service.store.records import LOSS_SHOWN, REJECTION_SHOWN, Counts, Progress
from somwatch_service.store.roster import WorkerInfo
from somwatch_service.store.server import Server
from somwatch_service.store.sources import SourceStatus

MAX_LAG_S = 10.0
TIGHT_SHARE = 0.8  # of Redis's memory limit


@dataclass(frozen=True)
class StreamStatus:
    """A stream's figures. `lag` counts entries not yet worked, and `lag_s` is the age of the first."""

    stream: str
    worker: str | None
    lag: int
    lag_s: float
    length: int
    assets: int
    committed_at: datetime | None
    lost_at: datetime | None
    rejected_at: datetime | None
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
        if self.rejected_at and now - self.rejected_at < REJECTION_SHOWN:
            found.append(
                f"The stream {self.stream} is getting entries that cannot be used. See its dead letters."
            )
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
    used, limit = max((server.memory(keys.head) for keys in streams), key=lambda m: m[1] and m[0] / m[1])
    problems = [problem for status in statuses if (problem := status.problem())]
    if not has_model:  # workers wait for one, so that is all that is wrong
        problems = ["There is no model. Upload one, or name one when starting the service."]
    if 0 < limit <= used:
        problems.append("Redis is full, and is refusing new readings.")
    now = server.now(streams[0].head)
    warnings = dict.fromkeys(warning for status in statuses for warning in status.warnings(now))
    if 0 < TIGHT_SHARE * limit < used:
        warnings["Redis is nearly full, so trends are not being kept up. Raise its maxmemory."] = None
    return ServiceHealth(True, None, tuple(problems), tuple(warnings), statuses, tuple(workers), used, limit)


def _status(server: Server, keys: Keys, workers: Sequence[WorkerInfo]) -> StreamStatus:
    (version, stored), worker, assets = server.run(
        keys.head, ("HMGET", keys.head, "format", "progress"), ("GET", keys.lease), ("HLEN", keys.live)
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
        committed_at=progress.committed_at,
        lost_at=progress.lost_at,
        rejected_at=progress.rejected_at,
        error=error,
        counts=progress.counts,
        webhooks=Roll(server, keys).statuses(),
    )

"""Which workers are alive, and which streams they want and hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from somwatch_service.store.keys import REGISTRY, STREAMS, STREAMS_EVER, WORKERS
from somwatch_service.store.server import Server, clock
from somwatch_service.store.transaction import Transaction


@dataclass(frozen=True)
class WorkerInfo:
    id: str
    streams: tuple[str, ...]
    held: tuple[str, ...]
    expires: float  # seconds since the epoch
    denied: dict[str, str] = field(default_factory=dict)  # by stream, the right that it lacks, in a sentence


class Roster:
    def __init__(self, server: Server) -> None:
        self._server = server

    def workers(self) -> list[WorkerInfo]:
        now, listed = self._read()
        return [worker for worker in listed if worker.expires > now]

    def streams(self) -> list[str]:
        return sorted(name.decode() for name in self._server.call(STREAMS, "SMEMBERS", STREAMS))

    def streams_ever(self) -> list[str]:
        return sorted(name.decode() for name in self._server.call(STREAMS, "SUNION", STREAMS, STREAMS_EVER))

    def report(
        self, id: str, streams: Sequence[str], held: Sequence[str], denied: Mapping[str, str], lasts_s: float
    ) -> list[WorkerInfo]:
        """A worker's heartbeat, which also registers its streams. Gives the other live workers."""
        now, listed = self._read()
        me = WorkerInfo(id, tuple(streams), tuple(held), now + lasts_s, dict(denied))
        transaction = Transaction(self._server, REGISTRY, when_full=True)
        transaction.write_all("HDEL", WORKERS, [worker.id for worker in listed if worker.expires <= now])
        transaction.write("HSET", WORKERS, id, msgspec.json.encode(me))
        for key in (STREAMS, STREAMS_EVER):
            transaction.write_all("SADD", key, streams)
        transaction.commit()
        return [worker for worker in listed if worker.expires > now and worker.id != id]

    def leave(self, id: str) -> None:
        self._server.call(WORKERS, "HDEL", WORKERS, id)

    def _read(self) -> tuple[float, list[WorkerInfo]]:
        now, stored = self._server.run(WORKERS, ("TIME",), ("HVALS", WORKERS))
        return clock(now).timestamp(), [msgspec.json.decode(data, type=WorkerInfo) for data in stored]

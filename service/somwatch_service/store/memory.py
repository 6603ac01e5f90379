"""What a Redis node's memory is spent on, and freeing the parts that can be spared."""

import math
import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from somwatch.alarms import Alarm, Kind
from somwatch_service.ingest.frames import MAX_FRAME_BYTES
from somwatch_service.store.boards import PRUNED_AT_ONCE, decode_board, prune
from somwatch_service.store.errors import Denied
from somwatch_service.store.keys import Keys
from somwatch_service.store.lease import Lease
from somwatch_service.store.server import Server

# Redis counts a command against its limit while reading it, and may hold it twice.
LARGEST_WRITE = 2 * MAX_FRAME_BYTES
USUAL_WRITE = 1 << 19
SAMPLED = 32  # keys, to tell the size of a tier
CONSIDERED = 256  # assets, to choose whose evidence goes
CROWD = 5  # other alarms. The nearer in time they are, the more an alarm is one of a flood
ATTEMPTS = 3  # to measure a node between two trims

_LEAST_FIRST = (Kind.NO_DATA, Kind.SENSOR, Kind.DRIFT, Kind.UNKNOWN, Kind.FAULT)


class Tier(Enum):
    """Data that can be spared. `worker/budget.py` ranks them."""

    TRAILS = "assets' latest readings"
    TRENDS = "the detail of assets' trends"
    CLOSED_EVIDENCE = "the evidence of closed alarms"
    OPEN_EVIDENCE = "the evidence of open alarms"
    HISTORY = "the oldest closed alarms and events"


@dataclass(frozen=True)
class NodeMemory:
    """In bytes. `limit` is 0 if there is none, or if Redis does not say.

    Attributes:
        buffers: The part of `used` that holds commands and replies on their way.
        refusals: How many writes it has refused for lack of memory.
    """

    used: int
    limit: int
    buffers: int
    refusals: int
    disk_failing: bool

    @classmethod
    def read(cls, server: Server, key: str) -> "NodeMemory":
        info = server.info(key)
        return cls(
            used=int(info.get("used_memory", 0)) - int(info.get("mem_not_counted_for_evict", 0)),
            limit=int(info.get("maxmemory", 0)),
            buffers=int(info.get("mem_clients_normal", 0)),
            refusals=int(info.get("errorstat_OOM", "count=0").split(",")[0].partition("=")[2]),
            disk_failing="err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")),
        )

    @property
    def room(self) -> float:
        return self.limit - self.used if self.limit else math.inf

    @property
    def share(self) -> float:
        return self.used / self.limit if self.limit else 0.0

    @property
    def full(self) -> bool:
        """Too full for a frame. A small Redis is not expected to take the largest."""
        return self.room < min(LARGEST_WRITE, max(USUAL_WRITE, self.limit / 16))


@dataclass(frozen=True)
class Neighbours:
    """The streams on a stream's node."""

    assets: tuple[int, ...]  # of each of the others
    states: int  # that are saved, of all
    trimmed: tuple[str, ...]  # those whose readings go once they are read


class Holdings:
    """One stream's part of its node's memory. Sizes are in bytes, and estimated from samples."""

    def __init__(self, lease: Lease) -> None:
        self._lease, self._server, self._keys = lease, lease.server, lease.keys

    def node(self) -> NodeMemory:
        return NodeMemory.read(self._server, self._keys.head)

    def neighbours(self, streams: Iterable[str]) -> Neighbours:
        own, assets, states, trimmed = self._keys.stream, [], 0, []
        for stream in {own, *streams}:
            if self._server.on_one_node(own, stream):
                with suppress(Denied):  # another team's
                    if stream != own:
                        assets.append(self._server.call(stream, "HLEN", Keys(stream).live))
                    states += self._server.call(stream, "HLEN", Keys(stream).states)
                    if self._lease.would_trim(stream):
                        trimmed.append(stream)
        return Neighbours(tuple(assets), states, tuple(trimmed))

    def lasting(self, trimmed: Sequence[str]) -> int:
        """What the node holds besides its buffers and the readings of these streams."""
        before = self._readings(trimmed)
        for _ in range(ATTEMPTS):
            node, after = self.node(), self._readings(trimmed)
            if after >= before:  # or another worker has trimmed, and its readings would seem to stay
                break
            before = after
        return node.used - node.buffers - after

    def measure(self, assets: Sequence[str]) -> dict[Tier, float]:
        keys = self._keys
        boards, evidenced, some_closed, alarms, closed = self._server.run(
            keys.head,
            ("HLEN", keys.boards),
            ("ZCARD", keys.evidenced),
            ("ZRANDMEMBER", keys.evidenced, SAMPLED),
            ("HLEN", keys.alarms),
            ("ZCARD", keys.closed),
        )
        trails = self._sizes([keys.trail(name) for name in random.sample(assets, min(SAMPLED, len(assets)))])
        of_closed = self._sizes([keys.evidence(id_.decode()) for id_ in some_closed])
        of_open = self._sizes([keys.evidence(alarm.id) for alarm in self._some_open(SAMPLED)])
        events, *records = self._sizes([keys.events, keys.alarms, keys.order], samples=SAMPLED)
        return {
            Tier.TRAILS: sum(trails) * max(1, len(assets) / SAMPLED),
            Tier.CLOSED_EVIDENCE: sum(of_closed) * max(1, evidenced / SAMPLED),
            Tier.OPEN_EVIDENCE: sum(of_open) * max(1, boards / SAMPLED),
            Tier.HISTORY: events + sum(records) * closed / max(1, alarms),
        }

    def prune(self, evidence_share: float = 1.0) -> None:
        """Apply retention, and keep at most this share of the closed alarms' evidence."""
        prune(self._server, self._keys, self._lease.retention, evidence_share)

    def shorten_history(self, fraction: float) -> None:
        """Delete the oldest closed alarms and events alike: up to this fraction of each."""
        keys = self._keys
        closed, events = self._server.run(keys.head, ("ZCARD", keys.closed), ("XLEN", keys.events))
        kept = 1 - min(fraction, PRUNED_AT_ONCE / max(1, closed))
        prune(self._server, keys, replace(self._lease.retention, alarms=math.ceil(kept * closed)), 1.0)
        with suppress(Denied):
            self._server.call(keys.events, "XTRIM", keys.events, "MAXLEN", math.ceil(kept * events))

    def least_needed_evidence(self, size: float) -> list[str]:
        """Open alarms with up to this much evidence: the least grave, and those of a flood before others."""
        alarms = self._some_open(CONSIDERED)
        times = np.array([alarm.created_at.timestamp() for alarm in alarms])

        def worth(alarm: Alarm) -> tuple[int, float]:
            apart_s = np.sort(np.abs(times - alarm.created_at.timestamp()))
            return _LEAST_FIRST.index(alarm.kind), apart_s[: CROWD + 1][-1]

        alarms.sort(key=worth)
        sizes = self._sizes([self._keys.evidence(alarm.id) for alarm in alarms])
        held = [(alarm.id, own) for alarm, own in zip(alarms, sizes, strict=True) if own]
        chosen = []
        for id_, own in held[: (len(held) + 1) // 2]:  # the next sample may hold better ones than the rest
            if size > 0:
                chosen.append(id_)
                size -= own
        return chosen

    def _readings(self, streams: Sequence[str]) -> int:
        return sum(self._sizes([stream])[0] for stream in streams)

    def _some_open(self, assets: int) -> list[Alarm]:
        key = self._keys.boards
        flat = self._server.call(key, "HRANDFIELD", key, assets, "WITHVALUES")
        return [alarm for board in flat[1::2] for alarm in decode_board(board)]

    def _sizes(self, keys: Sequence[str], samples: int = 0) -> list[int]:
        """Of keys in one slot. With no `samples`, all of each is measured."""
        with suppress(Denied):
            commands = [("MEMORY", "USAGE", key, "SAMPLES", samples) for key in keys]
            return [size or 0 for size in self._server.run(keys[0], *commands)] if keys else []
        return [0] * len(keys)

"""One worker's hold on one stream, and the commit that all its work goes through.

The lease key only tells other workers when to take over. Safety comes from the fence: a random token
and a revision, which each commit checks and advances. So a worker that was frozen past its lease, or
that never saw a commit's reply, can write nothing until it has read everything again.
"""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec

from somwatch.alarms import Alarm
from somwatch_service.ingest.entries import Entry, order
from somwatch_service.store.boards import Boards, decode_board
from somwatch_service.store.catalog import Routing
from somwatch_service.store.dead_letters import letter_fields
from somwatch_service.store.errors import Denied, LeaseLost
from somwatch_service.store.keys import FORMAT, MARKER, Keys, check_format
from somwatch_service.store.reader import Reader, StreamInfo
from somwatch_service.store.records import Asset, Cursor, Progress, Retention, SavedAsset, SavedClip
from somwatch_service.store.server import Server, pairs
from somwatch_service.store.trails import RowLayout, TrailRows, as_bytes, evidence_rows, read_rows
from somwatch_service.store.transaction import Transaction
from somwatch_service.store.trend_lists import TrendHead, decode_head
from somwatch_service.trends.records import TrendPart

WATCHED_S = 30  # how long an asset's trail is served first after someone has asked for it
RESTATED_ROWS = 900  # of evidence beyond an alarm's first recording: its lead-up, and later changes of name

# A commit lets XGROUP fail, and reaches XTRIM after writes that cannot be taken back, so we ask first.
_FIRST_DENIED = """
local may = redis.acl_check_cmd
if not may then return '' end
if not may('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0') then return 'XGROUP CREATE' end
if not may('XGROUP', 'SETID', KEYS[1], ARGV[1], '0') then return 'XGROUP SETID' end
if ARGV[2] == '1' and not may('XTRIM', KEYS[1], 'MINID', '0') then return 'XTRIM' end
return ''
"""


@dataclass(frozen=True)
class Checkpoint:
    """All that a worker starts from. `progress` is None for a stream that has never been worked."""

    progress: Progress | None
    routing: Routing | None
    assets: dict[str, SavedAsset]
    live: dict[str, Asset]
    alarms: list[Alarm]
    clips: dict[str, SavedClip]  # by alarm
    collections: dict[str, SavedClip]  # by baseline
    trends: dict[str, TrendHead]
    info: StreamInfo


@dataclass(frozen=True)
class PendingWork:
    """What time and other processes are asking of the worker."""

    shelves: list[str] = field(default_factory=list)  # assets with a shelf that has ended
    retiring: dict[str, tuple[str, str]] = field(default_factory=dict)  # who asked and why, by asset
    watched: list[str] = field(default_factory=list)


class Lease:
    """`trim` has what was read removed from any stream, not only from one that exists for somwatch alone."""

    def __init__(
        self, server: Server, keys: Keys, retention: Retention, worker: str, lasts_s: float, trim: bool
    ) -> None:
        self._trim = trim
        self.trims = self.would_trim(keys.stream)
        self.server, self.keys, self.retention = server, keys, retention
        self._worker, self._lasts_ms = worker, int(lasts_s * 1000)
        self._token, self._revision, self._renewed = "", 0, time.monotonic()
        self._boards: dict[str, bytes] = {}  # as this worker last saw them

    def would_trim(self, stream: str) -> bool:
        return self._trim or stream.startswith("somwatch:")

    def holder(self) -> str | None:
        held: bytes | None = self.server.call(self.keys.lease, "GET", self.keys.lease)
        return held.decode() if held else None

    def is_new(self) -> bool:
        return not self.server.call(self.keys.head, "EXISTS", self.keys.head)

    def acquire(self) -> bool:
        """Take the stream if it is free, or if this worker had it before an error."""
        keys = self.keys
        version, holder = self.server.run(keys.head, ("HGET", keys.head, "format"), ("GET", keys.lease))
        check_format(version)
        if holder not in (None, self._worker.encode()):
            return False
        self.check_rights()
        self._token, self._revision = secrets.token_hex(8), 0
        transaction = Transaction(self.server, keys.head, when_full=True)
        transaction.expect(keys.lease, "", holder)
        transaction.write("SET", keys.lease, self._worker, "PX", self._lasts_ms)
        transaction.write("HSET", keys.head, "format", FORMAT, "fence", self._fence(0))
        return transaction.commit() is None

    def check_rights(self) -> None:
        """Raise Denied if this Redis user could not work the stream."""
        stream = self.keys.stream
        if denied := self.server.call(stream, "EVAL", _FIRST_DENIED, 1, stream, MARKER, int(self.trims)):
            raise Denied(
                f"Redis's ACL does not let this user run {denied.decode()} on it. A worker needs that."
            )

    def release(self) -> None:
        transaction = Transaction(self.server, self.keys.head)
        transaction.expect(self.keys.lease, "", self._worker)
        transaction.write("DEL", self.keys.lease)
        transaction.commit()

    def load(self) -> Checkpoint:
        keys = self.keys
        info = StreamInfo.parse(self.server.run(keys.stream, StreamInfo.command(keys.stream))[0])
        progress, routing = self.server.call(keys.head, "HMGET", keys.head, "progress", "routing")
        saved = msgspec.msgpack.Decoder(SavedAsset).decode
        self._boards = dict(self._scan(keys.boards))
        return Checkpoint(
            progress=msgspec.json.decode(progress, type=Progress) if progress else None,
            routing=msgspec.json.decode(routing, type=Routing) if routing else None,
            assets={name: saved(data) for name, data in self._scan(keys.states)},
            live={name: msgspec.json.decode(data, type=Asset) for name, data in self._scan(keys.live)},
            alarms=[alarm for data in self._boards.values() for alarm in decode_board(data)],
            clips=self._clips(keys.clips),
            collections=self._clips(keys.collections),
            trends={name: decode_head(data) for name, data in self._scan(keys.trend_heads)},
            info=info,
        )

    def pending(self, now: datetime) -> PendingWork:
        keys, seconds = self.keys, now.timestamp()
        shelves, retiring, watched = self.server.run(
            keys.head,
            ("ZRANGEBYSCORE", keys.shelves, "-inf", seconds),
            ("HGETALL", keys.retiring),
            ("ZREVRANGEBYSCORE", keys.watched, "+inf", seconds - WATCHED_S, "LIMIT", 0, 50),
        )
        signed = {
            name.decode(): msgspec.json.decode(data, type=tuple[str, str])
            for name, data in pairs(retiring).items()
        }
        return PendingWork([name.decode() for name in shelves], signed, [name.decode() for name in watched])

    def reader(self, cursor: Cursor) -> Reader:
        return Reader(self.server, self.keys.stream, cursor)

    def boards(self, assets: Sequence[str]) -> Boards:
        return Boards.read(self.server, self.keys, assets)

    def remembered_boards(self, assets: Sequence[str]) -> Boards:
        """They spare an alarm a round trip. If an operator has changed one since, their commit fails."""
        return Boards(self.keys, {asset: self._boards.get(asset) for asset in assets})

    def trail(self, asset: str) -> TrailRows:
        return read_rows(self.server, self.keys, self.keys.trail(asset))[1]

    def begin(self) -> "Commit":
        commit = Commit(self)
        commit.expect(self.keys.head, "fence", self._fence(self._revision))
        commit.write("HSET", self.keys.head, "fence", self._fence(self._revision + 1))
        commit.write("SET", self.keys.lease, self._worker, "PX", self._lasts_ms)
        return commit

    def finish(self, commit: "Commit") -> bool:
        """Write a commit, which also renews the lease. False if an operator changed one of its boards."""
        failed = commit.commit()
        if failed == self.keys.head:
            raise LeaseLost(f"The lease on {self.keys.stream} was lost.")
        if failed is None:
            self._revision, self._renewed = self._revision + 1, time.monotonic()
            for asset, board in commit.boards.items():
                if board:
                    self._boards[asset] = board
                else:
                    self._boards.pop(asset, None)
        return failed is None

    def keep_alive(self) -> None:
        """For long work between two commits."""
        if time.monotonic() - self._renewed > self._lasts_ms / 4000:
            self.finish(self.begin())

    def _fence(self, revision: int) -> str:
        return f"{self._token}:{revision}"

    def _clips(self, key: str) -> dict[str, SavedClip]:
        return {name: msgspec.json.decode(data, type=SavedClip) for name, data in self._scan(key)}

    def _scan(self, key: str) -> Iterator[tuple[str, bytes]]:
        cursor = 0
        while True:
            place, flat = self.server.call(key, "HSCAN", key, cursor, "COUNT", 1000)
            yield from ((name.decode(), data) for name, data in pairs(flat).items())
            if not (cursor := int(place)):
                return


class Commit(Transaction):
    """The writes that a worker can make."""

    def __init__(self, lease: Lease) -> None:
        super().__init__(lease.server, lease.keys.head, when_full=True)
        self._keys, self._retention, self._trims = lease.keys, lease.retention, lease.trims
        self.boards: dict[str, bytes | None] = {}  # as it leaves them

    def progress(self, progress: Progress) -> None:
        self.write("HSET", self._keys.head, "progress", msgspec.json.encode(progress))

    def routing(self, routing: Routing) -> None:
        layouts = [RowLayout(found.label, found.digest, found.sensors) for found in routing.serving.values()]
        self.write("HSET", self._keys.head, "routing", msgspec.json.encode(routing))
        self._fields(self._keys.layouts, {layout.tag: msgspec.json.encode(layout) for layout in layouts})

    def mark(self) -> None:
        """Mark the stream, making it if need be, so that it will show if it is ever replaced."""
        self.group("CREATE", self._keys.stream, MARKER, 0, "MKSTREAM")

    def states(self, assets: Mapping[str, SavedAsset]) -> None:
        encoded = {name: msgspec.msgpack.encode(saved) for name, saved in assets.items()}
        self._fields(self._keys.states, encoded)

    def checkpoint(self, cursor: Cursor, most: int | None = None) -> None:
        """Every state is saved as of `cursor`, so the entries up to there can go, or `most` of them."""
        stream = self._keys.stream
        self.group("SETID", stream, MARKER, cursor.entry)
        if self._trims:
            milliseconds, sequence = order(cursor.entry)
            first = f"{milliseconds}-{min(sequence + 1, 2**64 - 1)}"
            self.write("XTRIM", stream, "MINID", *(("~", first, "LIMIT", most) if most else (first,)))

    def live(self, assets: Sequence[Asset]) -> None:
        self._fields(self._keys.live, {asset.asset: msgspec.json.encode(asset) for asset in assets})

    def trail(self, asset: str, rows: TrailRows, kept: int) -> None:
        self._append(self._keys.trail(asset), [rows], kept)

    def alarms(self, boards: Boards) -> None:
        self.boards = boards.write(self, self._retention)

    def evidence(self, alarm: str, parts: Sequence[TrailRows], clip: SavedClip | None) -> None:
        """Add to an alarm's evidence, and say how much is still to come."""
        if parts:
            self._append(self._keys.evidence(alarm), parts, evidence_rows(parts[-1].dtype) + RESTATED_ROWS)
        self._clip(self._keys.clips, alarm, clip)

    def collection(self, baseline: str, parts: Sequence[TrailRows], clip: SavedClip | None) -> None:
        """Add to the readings collected for a baseline. With no `clip`, they are no longer wanted."""
        key = self._keys.collected(baseline)
        self.write_all("RPUSH", key, _items(parts))
        self._clip(self._keys.collections, baseline, clip)
        if not clip:
            self.write("DEL", key)

    def dead_letters(self, rejected: Sequence[tuple[Entry, str]]) -> None:
        kept = self._retention.dead_letters
        for entry, reason in rejected[-kept:]:
            self.write("XADD", self._keys.dead, "MAXLEN", kept, "*", *letter_fields(entry, reason))

    def forget(self, asset: str) -> None:
        keys = self._keys
        for key in (keys.states, keys.live, keys.retiring, keys.trend_heads):
            self.write("HDEL", key, asset)
        self.write("ZREM", keys.watched, asset)
        self.drop_trails([asset])
        for key in (*(keys.trend(asset, part) for part in TrendPart), keys.trend_changes(asset)):
            self.write("DEL", key)

    def drop_trails(self, assets: Iterable[str]) -> None:
        for asset in assets:
            self.write("DEL", self._keys.trail(asset))

    def drop_evidence(self, alarms: Iterable[str]) -> None:
        for alarm in alarms:
            self.write("DEL", self._keys.evidence(alarm))
            self._clip(self._keys.clips, alarm, None)

    def _clip(self, key: str, name: str, clip: SavedClip | None) -> None:
        if clip:
            self.write("HSET", key, name, msgspec.json.encode(clip))
        else:
            self.write("HDEL", key, name)

    def _fields(self, key: str, fields: Mapping[Any, bytes]) -> None:
        self.write_all("HSET", key, list(chain.from_iterable(fields.items())))

    def _append(self, key: str, parts: Sequence[TrailRows], kept: int) -> None:
        if items := _items(parts):
            self.write_all("RPUSH", key, items)
            self.write("LTRIM", key, -kept, -1)


def _items(parts: Sequence[TrailRows]) -> list[bytes]:
    return [item for rows in parts for item in as_bytes(rows).tolist()]

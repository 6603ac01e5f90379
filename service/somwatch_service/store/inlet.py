"""A source's way into the streams. Entries are written together with the record that they were.

A write whose reply was lost can therefore be tried again, and a bridge that starts after a kill knows
what is already there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec

from somwatch_service.store.dead_letters import message_fields
from somwatch_service.store.errors import Overtaken
from somwatch_service.store.keys import Keys
from somwatch_service.store.records import Retention
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction

RECEIPTS_KEPT = 10_000  # a source must have no more messages than this unacknowledged


@dataclass
class Consignment:
    """One write to one stream: JSON readings, their messages' receipts, and dead letters with reasons."""

    entries: list[bytes] = field(default_factory=list)
    receipts: list[bytes] = field(default_factory=list)
    refused: list[tuple[str, bytes]] = field(default_factory=list)


class Delivery(msgspec.Struct, array_like=True):
    """The record of a write. `number` rises over all streams, and `cursor` is the source's own affair."""

    number: int
    bridge: str
    cursor: bytes


_decode = msgspec.msgpack.Decoder(Delivery).decode


class Inlet:
    def __init__(self, server: Server, retention: Retention, source: str, bridge: str) -> None:
        self._server, self._retention = server, retention
        self._source, self._bridge = source, bridge
        self._last: dict[str, bytes | None] = {}  # by stream, the record that should be there
        self._number = 0

    def load(self, streams: Sequence[str]) -> tuple[bytes | None, dict[str, set[bytes]]]:
        """The newest cursor, and each stream's receipts."""
        receipts = {}
        for keys in map(Keys, streams):
            # In this order, a write that comes between the two is found out by the next commit.
            self._last[keys.stream], listed = self._server.run(
                keys.head,
                ("HGET", keys.deliveries, self._source),
                ("LRANGE", keys.receipts(self._source), 0, -1),
            )
            receipts[keys.stream] = set(listed)
        found = [_decode(stored) for stored in self._last.values() if stored]
        if not found:
            return None, receipts
        newest = max(found, key=lambda delivery: delivery.number)
        self._number = max(self._number, newest.number)
        return newest.cursor, receipts

    def prepare(self, stream: str, consignment: Consignment, cursor: bytes) -> Callable[[], None]:
        """A write that happens once, however often it is called. It raises Overtaken, or Unavailable."""
        self._number += 1
        record = msgspec.msgpack.encode(Delivery(self._number, self._bridge, cursor))
        return partial(self._write, Keys(stream), consignment, record)

    def _write(self, keys: Keys, consignment: Consignment, record: bytes) -> None:
        while self._last.get(keys.stream) != record:
            if self._transaction(keys, consignment, record).commit() is None:
                self._last[keys.stream] = record
                return
            # An earlier try got through, or Redis has lost its last writes, or another bridge is at work.
            stored = self._server.call(keys.head, "HGET", keys.deliveries, self._source)
            if stored and _decode(stored).bridge != self._bridge:
                raise Overtaken
            self._last[keys.stream] = stored

    def _transaction(self, keys: Keys, consignment: Consignment, record: bytes) -> Transaction:
        transaction = Transaction(self._server, keys.head)
        transaction.expect(keys.deliveries, self._source, self._last.get(keys.stream))
        transaction.write("HSET", keys.deliveries, self._source, record)
        for data in consignment.entries:
            transaction.write("XADD", keys.stream, "*", "data", data)
        if consignment.receipts:
            transaction.write_all("RPUSH", keys.receipts(self._source), consignment.receipts)
            transaction.write("LTRIM", keys.receipts(self._source), -RECEIPTS_KEPT, -1)
        for reason, content in consignment.refused:
            fields = message_fields(content, reason)
            transaction.write("XADD", keys.dead, "MAXLEN", self._retention.dead_letters, "*", *fields)
        return transaction

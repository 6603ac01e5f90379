"""How far each webhook has got through a stream's alarm events."""

from dataclasses import dataclass, replace

import msgspec

from somwatch_service.ingest.entries import order
from somwatch_service.store.events import read_after
from somwatch_service.store.keys import Keys
from somwatch_service.store.reader import StreamInfo, backlog
from somwatch_service.store.records import Cursor
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction


@dataclass(frozen=True)
class Deliveries:
    """What is stored of a webhook: totals of events and of failed attempts, and the last attempt's error."""

    name: str
    cursor: Cursor
    delivered: int = 0
    failures: int = 0
    dropped: int = 0  # refused for good by the receiver, or past retention before they could be sent
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class WebhookStatus(Deliveries):
    """`backlog` counts the events that have yet to be delivered, and `waiting_s` is the age of the first."""

    backlog: int
    waiting_s: float


class Outbox:
    """For one thread. It changes only the record that it last read, so a frozen worker undoes nothing."""

    def __init__(self, server: Server, keys: Keys, name: str) -> None:
        self._server, self._keys, self._name = server, keys, name
        self._stored: bytes | None = None

    def deliveries(self) -> Deliveries:
        """The stored record. A new webhook starts after the events that there already are."""
        keys = self._keys
        while True:
            self._stored, described = self._server.run(
                keys.outbox, ("HGET", keys.outbox, self._name), StreamInfo.command(keys.events)
            )
            info = StreamInfo.parse(described)
            if self._stored is None:
                self._swap(Deliveries(self._name, Cursor(info.last.decode() or "0-0", info.added)))
                continue
            record = msgspec.json.decode(self._stored, type=Deliveries)
            missed = info.removed - record.cursor.position
            if missed <= 0 or order(record.cursor.entry) >= order(info.first):
                return record
            cursor = Cursor(record.cursor.entry, info.removed)
            self._swap(replace(record, cursor=cursor, dropped=record.dropped + missed))

    def status(self) -> WebhookStatus:
        record = self.deliveries()
        waiting = backlog(self._server, self._keys.events, record.cursor)
        return WebhookStatus(**vars(record), backlog=waiting.entries, waiting_s=waiting.age_s)

    def next(self, record: Deliveries, wait_s: float) -> tuple[str, bytes] | None:
        """The entry id and the JSON of the first event that has not been settled."""
        found = read_after(self._server, self._keys.events, record.cursor.entry, int(wait_s * 1000), count=1)
        return (found[0][0].decode(), found[0][1]) if found else None

    def settle(self, record: Deliveries, entry: str, error: str | None) -> None:
        """Move past an event that was delivered or, with an error, given up on."""
        delivered, dropped = record.delivered + (not error), record.dropped + bool(error)
        cursor = Cursor(entry, record.cursor.position + 1)
        self._swap(replace(record, cursor=cursor, error=error, delivered=delivered, dropped=dropped))

    def fail(self, record: Deliveries, error: str) -> None:
        self._swap(replace(record, failures=record.failures + 1, error=error))

    def _swap(self, after: Deliveries) -> None:
        transaction = Transaction(self._server, self._keys.head, when_full=True)
        transaction.expect(self._keys.outbox, self._name, self._stored)
        transaction.write("HSET", self._keys.outbox, self._name, msgspec.json.encode(after))
        transaction.commit()

"""How far one receiver has got through a stream's alarm events, and which of them it has refused."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

import msgspec

from somwatch.alarms import Alarm, AlarmEvent
from somwatch_service.ingest.entries import order
from somwatch_service.store.boards import decode_alarm, decode_board, decode_event
from somwatch_service.store.events import read_after
from somwatch_service.store.keys import Keys
from somwatch_service.store.reader import StreamInfo
from somwatch_service.store.records import MAX_PAGE, Cursor
from somwatch_service.store.server import Server, pairs
from somwatch_service.store.transaction import Transaction


@dataclass(frozen=True)
class Sent:
    """A recent message to people."""

    at: datetime
    alarms: int
    digest: bool


@dataclass(frozen=True)
class Deliveries:
    """What is stored of a receiver.

    Attributes:
        cursor: Every event up to here was delivered, set aside, or not for this receiver.
        dropped: Events that passed retention undelivered, or that someone gave up.
        dismissed: How many of those someone has taken note of.
        error: Why the last attempt failed, if it did.
        refusal: Why an event was last set aside.
        token: Names its sets of refused events, which stay with it when its URL is corrected.
        removed: The workers no longer have it, and events were waiting.
        not_before: As the receiver asked with `Retry-After`.
        resends: How often someone has asked for everything to be tried again at once.
    """

    name: str
    cursor: Cursor
    delivered: int = 0
    failures: int = 0
    dropped: int = 0
    error: str | None = None
    kind: str = "webhook"
    selection: str = ""
    token: str = ""
    dismissed: int = 0
    refusal: str | None = None
    removed: bool = False
    delivered_at: datetime | None = None
    not_before: datetime | None = None
    resends: int = 0
    reminded_at: datetime | None = None
    recent: tuple[Sent, ...] = ()


@dataclass(frozen=True)
class Waiting:
    """An event that has yet to be delivered: its place, and its JSON as it was committed."""

    cursor: Cursor
    body: bytes
    event: AlarmEvent


@dataclass(frozen=True)
class Standing:
    """A receiver's record at one moment, and how many events it has refused."""

    record: Deliveries
    refused: int
    now: datetime


decode_deliveries = msgspec.json.Decoder(Deliveries).decode


def past_retention(record: Deliveries, events: StreamInfo) -> Deliveries:
    """The record once the events that were trimmed ahead of its cursor have been counted as dropped."""
    missed = events.removed - record.cursor.position
    if missed <= 0 or order(record.cursor.entry) >= order(events.first):
        return record
    cursor = Cursor(record.cursor.entry, events.removed)
    return replace(record, cursor=cursor, dropped=record.dropped + missed)


class Outbox:
    """A worker's side of one receiver's record."""

    def __init__(self, server: Server, keys: Keys, name: str) -> None:
        self._server, self._keys, self._name = server, keys, name

    def standing(self) -> Standing | None:
        """None if Redis has lost the record, or another worker has handed it on."""
        keys = self._keys
        stored, described = self._server.run(
            keys.outbox, ("HGET", keys.outbox, self._name), StreamInfo.command(keys.events)
        )
        if stored is None:
            return None
        record, info = decode_deliveries(stored), StreamInfo.parse(described)
        if past_retention(record, info) != record:
            self.change(record, lambda latest: past_retention(latest, info))
            return self.standing()
        return Standing(record, self._server.call(keys.outbox, "ZCARD", keys.refused(record.token)), info.now)

    def waiting(self, record: Deliveries, most: int, wait_s: float) -> list[Waiting]:
        """The events after the cursor. With none, it waits for one."""
        found: list[Waiting] = []
        cursor, wait_ms = record.cursor, int(wait_s * 1000)
        while len(found) < most:
            page = read_after(self._server, self._keys.events, cursor.entry, wait_ms, min(most, MAX_PAGE))
            for id_, body in page:
                cursor = Cursor(id_.decode(), cursor.position + 1)
                found.append(Waiting(cursor, body, decode_event(body)))
            if len(page) < MAX_PAGE:
                break
            wait_ms = 0
        return found

    def refused(self, record: Deliveries, after: int, most: int) -> list[Waiting]:
        """Refused events past a position, oldest first. Any that have passed retention are dropped."""
        key, events = self._keys.refused(record.token), self._keys.events
        flat = self._server.call(
            key, "ZRANGEBYSCORE", key, f"({after}", "+inf", "WITHSCORES", "LIMIT", 0, most
        )
        cursors = [Cursor(id_.decode(), int(float(score))) for id_, score in pairs(flat).items()]
        reads = (("XRANGE", events, cursor.entry, cursor.entry) for cursor in cursors)
        found, gone = [], []
        for cursor, entries in zip(cursors, self._server.run(key, *reads) if cursors else (), strict=True):
            if entries:
                body = pairs(entries[0][1])[b"event"]
                found.append(Waiting(cursor, body, decode_event(body)))
            else:
                gone.append(cursor)
        if gone:
            self.change(record, lambda was: replace(was, dropped=was.dropped + len(gone)), settled=gone)
        return found

    def change(
        self,
        seen: Deliveries,
        revise: Callable[[Deliveries], Deliveries],
        *,
        settled: Sequence[Cursor] = (),
        refused: Sequence[Cursor] = (),
        partial: Sequence[Cursor] = (),
    ) -> None:
        """Revise the record, and take events out of the refused ones or set them aside.

        Nothing is done if the cursor has moved since `seen`, so a frozen worker undoes nothing.
        """
        keys = self._keys
        while stored := self._server.call(keys.outbox, "HGET", keys.outbox, self._name):
            latest = decode_deliveries(stored)
            if latest.cursor != seen.cursor:
                return
            transaction = Transaction(self._server, keys.head, when_full=True)
            transaction.expect(keys.outbox, self._name, stored)
            transaction.write("HSET", keys.outbox, self._name, msgspec.json.encode(revise(latest)))
            transaction.write_all("ZREM", keys.refused(latest.token), [cursor.entry for cursor in settled])
            for key, cursors in (keys.refused(latest.token), refused), (keys.partial(latest.token), partial):
                transaction.write_all("ZADD", key, list(chain(*((c.position, c.entry) for c in cursors))))
            if transaction.commit() is None:
                return

    def now(self) -> datetime:
        return self._server.now(self._keys.outbox)

    def open_alarms(self) -> list[Alarm]:
        boards = self._server.call(self._keys.boards, "HVALS", self._keys.boards)
        return [alarm for board in boards for alarm in decode_board(board)]

    def alarm(self, id: str) -> Alarm | None:
        stored = self._server.call(self._keys.alarms, "HGET", self._keys.alarms, id)
        return decode_alarm(stored) if stored else None

    def events_since(self, time: datetime) -> Iterator[AlarmEvent]:
        entry = f"{max(0, int(time.timestamp() * 1000))}-0"
        while page := read_after(self._server, self._keys.events, entry, 0, MAX_PAGE):
            yield from (decode_event(body) for _, body in page)
            entry = page[-1][0].decode()

"""The receivers of a stream's events: which there are, what each still lacks, and what people do about it."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec

from somwatch_service.ingest.entries import order
from somwatch_service.store.errors import Conflict, NotFound
from somwatch_service.store.keys import SERVICE, Keys
from somwatch_service.store.outbox import Deliveries, decode_deliveries, past_retention
from somwatch_service.store.reader import StreamInfo, backlog
from somwatch_service.store.records import Cursor, Progress
from somwatch_service.store.server import Server, pairs
from somwatch_service.store.transaction import Transaction

LATE_S = 300.0  # longer than any digest is held


@dataclass(frozen=True)
class Receiver:
    """What may be known of a receiver in Redis. `kind` is the option that gave it: webhook or notify."""

    name: str
    kind: str
    selection: str = ""


@dataclass(frozen=True, kw_only=True)
class ReceiverStatus(Receiver):
    """A receiver on one stream. `delivered`, `failures` and `dropped` are totals.

    Attributes:
        backlog: Events that have yet to be delivered, those set aside included.
        waiting_s: The age of the first of them.
        set_aside: Events that it refused, or that reached only some of its addresses.
        lost: Events that passed retention undelivered, since anyone last dismissed them.
        removed: No worker sends to it any more.
    """

    cursor: Cursor
    delivered: int
    failures: int
    dropped: int
    error: str | None
    backlog: int
    waiting_s: float
    set_aside: int
    refusal: str | None
    lost: int
    removed: bool
    delivered_at: datetime | None
    not_before: datetime | None

    def warnings(self) -> Iterator[str]:
        it = f"The {'webhook' if self.kind == 'webhook' else 'notification channel'} {self.name}"
        if self.removed:
            yield f"{it} is no longer configured. Changes that it never got: {self.backlog}."
        elif self.error:
            yield f"{it} is failing: {self.error}."
        elif self.waiting_s > LATE_S and not self.set_aside:
            yield f"{it} is {self.waiting_s / 60:.0f} minutes behind."
        if self.set_aside and not self.removed:
            yield f"{it} has changes set aside ({self.refusal}): {self.set_aside}. Resend or dismiss them."
        if self.lost:
            yield f"{it} has changes that can no longer be delivered: {self.lost}."


class Roll:
    """One stream's receivers as they were read, and a transaction that holds only while they are so."""

    def __init__(self, server: Server, keys: Keys) -> None:
        self._server, self._keys = server, keys
        (self._listed, progress), flat, described = server.run(
            keys.head,
            ("HMGET", keys.head, "receivers", "progress"),
            ("HGETALL", keys.outbox),
            StreamInfo.command(keys.events),
        )
        self._events = StreamInfo.parse(described)
        self._stored = {name.decode(): data for name, data in pairs(flat).items()}
        # A receiver that was taken away with nothing waiting is not listed, but keeps its place.
        self._records = {name: decode_deliveries(data) for name, data in self._stored.items()}
        if self._listed:
            names = msgspec.json.decode(self._listed, type=tuple[str, ...])
        else:  # format 1
            names = msgspec.json.decode(progress or b"{}", type=Progress).webhooks
        self.listed = {name: self._records[name] for name in names if name in self._records}

    def statuses(self) -> tuple[ReceiverStatus, ...]:
        return tuple(map(self._status, self.listed.values()))

    def enrol(self, receivers: Sequence[Receiver]) -> dict[str, str] | None:
        """Make these the stream's receivers. Gives whose place each new one took; None if it must be redone.

        A new one starts after the events that there are, unless it replaces one that is gone. That is how a
        corrected URL gets what was waiting.
        """
        wanted = {receiver.name: receiver for receiver in receivers}
        gone = {name: record for name, record in self.listed.items() if name not in wanted}
        places = _succession([r for r in wanted.values() if r.name not in self.listed], list(gone.values()))
        end = Cursor(self._events.last.decode() or "0-0", self._events.added)
        records = []
        for name, receiver in wanted.items():
            if name in places:
                record = replace(gone.pop(places[name]), error=None, not_before=None)
            else:
                record = self._records.get(name) or Deliveries(name, end)
            records.append(
                replace(
                    record,
                    name=name,
                    kind=receiver.kind,
                    selection=receiver.selection,
                    removed=False,
                    token=record.token or secrets.token_hex(8),
                    reminded_at=record.reminded_at or self._events.now,
                )
            )
        for record in gone.values():
            if (status := self._status(record)).backlog or status.lost:
                records.append(replace(record, removed=True))
        transaction = self._begin([record.name for record in records])
        transaction.write_all("HDEL", self._keys.outbox, list(places.values()))
        return places if self._commit(transaction, *records) else None

    def resend(self, name: str) -> bool:
        record, keys = self.listed[name], self._keys
        if record.removed:
            raise Conflict(f"No worker sends to {name}. Start one with its URL, or with a corrected one.")
        transaction, refused = self._begin(list(self.listed)), keys.refused(record.token)
        transaction.write("ZUNIONSTORE", refused, 2, refused, keys.partial(record.token), "AGGREGATE", "MIN")
        transaction.write("DEL", keys.partial(record.token))
        return self._commit(transaction, replace(record, resends=record.resends + 1, not_before=None))

    def dismiss(self, name: str) -> bool:
        record, keys = past_retention(self.listed[name], self._events), self._keys
        transaction = self._begin([other for other in self.listed if other != name or not record.removed])
        for key in keys.refused(record.token), keys.partial(record.token):
            transaction.write("DEL", key)
        if record.removed:
            transaction.write("HDEL", keys.outbox, name)
            return self._commit(transaction)
        status = self._status(record)
        dropped = record.dropped + status.set_aside
        error = record.error if status.backlog > status.set_aside else None
        return self._commit(transaction, replace(record, dropped=dropped, dismissed=dropped, error=error))

    def _begin(self, names: Sequence[str]) -> Transaction:
        keys = self._keys
        transaction = Transaction(self._server, keys.head, when_full=True)
        transaction.expect(keys.head, "receivers", self._listed)
        for name in {*names, *self.listed}:
            transaction.expect(keys.outbox, name, self._stored.get(name))
        transaction.write("HSET", keys.head, "receivers", msgspec.json.encode(names))
        return transaction

    def _commit(self, transaction: Transaction, *records: Deliveries) -> bool:
        for record in records:
            transaction.write("HSET", self._keys.outbox, record.name, msgspec.json.encode(record))
        return transaction.commit() is None

    def _status(self, stored: Deliveries) -> ReceiverStatus:
        record, keys, now = past_retention(stored, self._events), self._keys, self._events.now
        waiting, set_aside = backlog(self._server, keys.events, record.cursor), 0
        waiting_s = waiting.age_s
        for key in keys.refused(record.token), keys.partial(record.token):
            count, first = self._server.run(key, ("ZCARD", key), ("ZRANGE", key, 0, 0))
            set_aside += count
            waiting_s = max([waiting_s, *(now.timestamp() - order(id_)[0] / 1000 for id_ in first)])
        return ReceiverStatus(
            name=record.name,
            kind=record.kind,
            selection=record.selection,
            cursor=record.cursor,
            delivered=record.delivered,
            failures=record.failures,
            dropped=record.dropped,
            error=record.error,
            backlog=waiting.entries + set_aside,
            waiting_s=waiting_s,
            set_aside=set_aside,
            refusal=record.refusal if set_aside else None,
            lost=record.dropped - record.dismissed,
            removed=record.removed,
            delivered_at=record.delivered_at,
            not_before=record.not_before if record.not_before and record.not_before > now else None,
        )


def _succession(new: Sequence[Receiver], gone: Sequence[Deliveries]) -> dict[str, str]:
    """Whose place each new receiver takes: the most alike, among those whose every alarm it is to get."""

    def unlikeness(pair: tuple[Receiver, Deliveries]) -> tuple[bool, ...]:
        receiver, record = pair
        same_service = receiver.name.rpartition("-")[0] == record.name.rpartition("-")[0]
        return receiver.kind != record.kind, not same_service, receiver.selection != record.selection

    places: dict[str, str] = {}
    fitting = ((one, record) for one in new for record in gone if one.selection in ("", record.selection))
    for receiver, record in sorted(fitting, key=unlikeness):
        if receiver.name not in places and record.name not in places.values():
            places[receiver.name] = record.name
    return places


class Receivers:
    """The receivers of all streams."""

    def __init__(self, server: Server, streams: Callable[[], Sequence[Keys]]) -> None:
        self._server, self._streams = server, streams

    def resend(self, name: str) -> None:
        """Have everything that waits or was set aside tried again now."""
        self._on_each_stream(name, Roll.resend)

    def dismiss(self, name: str) -> None:
        """Give up what was set aside, and take note of what was lost. A removed receiver is forgotten."""
        self._on_each_stream(name, Roll.dismiss)

    def address(self) -> str | None:
        """Where the dashboard last said that it is, for workers that do not serve it themselves."""
        stored: bytes | None = self._server.call(SERVICE, "HGET", SERVICE, "address")
        return stored.decode() if stored else None

    def publish_address(self, url: str) -> None:
        transaction = Transaction(self._server, SERVICE, when_full=True)
        transaction.write("HSET", SERVICE, "address", url)
        transaction.commit()

    def _on_each_stream(self, name: str, act: Callable[[Roll, str], bool]) -> None:
        found = False
        for keys in self._streams():
            while name in (roll := Roll(self._server, keys)).listed:
                found = True
                if act(roll, name):
                    break
        if not found:
            raise NotFound(f"There is no receiver {name!r:.80}.")

"""Changing alarms.

An asset's open alarms are one value, its board. Workers and operators alike read a board, apply the
state machine, and write it back only if it is still the same, so that neither overwrites the other.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Self

import msgspec

from somwatch.alarms import Alarm, AlarmEvent, AlarmState, Kind, expire
from somwatch_service.store.keys import Keys
from somwatch_service.store.records import Retention
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction

decode_alarm = msgspec.json.Decoder(Alarm).decode
decode_board = msgspec.json.Decoder(list[Alarm]).decode
decode_event = msgspec.json.Decoder(AlarmEvent).decode
PRUNED_AT_ONCE = 1000


class Boards:
    """The boards of some assets as they were read, and the changes to them since."""

    def __init__(self, keys: Keys, stored: Mapping[str, bytes | None]) -> None:
        self._keys, self._stored = keys, stored
        self._open = {
            asset: {alarm.id: alarm for alarm in decode_board(data or b"[]")}
            for asset, data in self._stored.items()
        }
        self.events: list[AlarmEvent] = []

    @classmethod
    def read(cls, server: Server, keys: Keys, assets: Iterable[str]) -> Self:
        names = list(dict.fromkeys(assets))
        stored = server.call(keys.boards, "HMGET", keys.boards, *names) if names else []
        return cls(keys, dict(zip(names, stored, strict=True)))

    def open(self, asset: str) -> list[Alarm]:
        return list(self._open[asset].values())

    def apply(self, events: Iterable[AlarmEvent]) -> None:
        for event in events:
            board = self._open[event.alarm.asset]
            board[event.alarm.id] = event.alarm
            if event.alarm.state is AlarmState.NORMAL:
                del board[event.alarm.id]
            self.events.append(event)

    def expire_shelves(self, now: datetime) -> None:
        for asset in self._open:
            self.apply(filter(None, [expire(alarm, now) for alarm in self.open(asset)]))

    def write(self, transaction: Transaction, retention: Retention) -> dict[str, bytes | None]:
        """Gives the boards as the transaction leaves them."""
        keys, written = self._keys, dict(self._stored)
        for asset, stored in self._stored.items():
            transaction.expect(keys.boards, asset, stored)
        for asset in {event.alarm.asset for event in self.events}:
            alarms = self.open(asset)
            board = written[asset] = msgspec.json.encode(alarms) if alarms else None
            if board:
                transaction.write("HSET", keys.boards, asset, board)
            else:
                transaction.write("HDEL", keys.boards, asset)
            if ends := [alarm.shelved_until.timestamp() for alarm in alarms if alarm.shelved_until]:
                transaction.write("ZADD", keys.shelves, min(ends), asset)
            else:
                transaction.write("ZREM", keys.shelves, asset)
        for event in self.events:
            self._write_event(transaction, event, retention)
        return written

    def _write_event(self, transaction: Transaction, event: AlarmEvent, retention: Retention) -> None:
        keys, alarm = self._keys, event.alarm
        transaction.write("HSET", keys.alarms, alarm.id, msgspec.json.encode(alarm))
        if event.previous is None:
            for member in _members(alarm):
                transaction.write("ZADD", keys.order, 0, member)
        if alarm.state is AlarmState.NORMAL and event.previous is not AlarmState.NORMAL:
            transaction.write("ZADD", keys.closed, event.at.timestamp(), alarm.id)
            # One outage silences a whole fleet. That must not push out the evidence of real faults.
            rank = 0 if alarm.kind is Kind.NO_DATA else event.at.timestamp()
            transaction.write("ZADD", keys.evidenced, rank, alarm.id)
        elif event.previous in (None, AlarmState.NORMAL) and alarm.state is not AlarmState.NORMAL:
            transaction.write("ZREM", keys.closed, alarm.id)
            transaction.write("ZREM", keys.evidenced, alarm.id)
        transaction.write(
            "XADD",
            keys.events,
            *("MAXLEN", "~", retention.events, "*"),
            *("action", event.action, "alarm", alarm.id, "asset", alarm.asset),
            *("kind", alarm.kind, "fault", alarm.fault, "state", alarm.state),
            *("event", msgspec.json.encode(event)),
        )


def prune(server: Server, keys: Keys, retention: Retention, evidence_share: float) -> None:
    """Delete the oldest closed alarms and evidence past retention, or past that share of the evidence."""
    closed, evidenced = server.run(keys.head, ("ZCARD", keys.closed), ("ZCARD", keys.evidenced))
    gone = _oldest(server, keys, keys.closed, closed - retention.alarms)
    bare = _oldest(
        server, keys, keys.evidenced, evidenced - min(retention.evidence, int(evidence_share * evidenced))
    )
    if not gone and not bare:
        return
    transaction = Transaction(server, keys.head, when_full=True)
    for id_, stored in (gone | bare).items():
        transaction.expect(keys.alarms, id_, stored)  # an operator may be reopening it
        transaction.write("ZREM", keys.evidenced, id_)
        transaction.write("DEL", keys.evidence(id_))
    for id_, stored in gone.items():
        transaction.write("HDEL", keys.alarms, id_)
        transaction.write("ZREM", keys.closed, id_)
        transaction.write("ZREM", keys.order, *_members(decode_alarm(stored)))
    transaction.commit()


def rank(alarm: Alarm) -> str:
    """Text that sorts alarms by when they were raised."""
    return f"{time_rank(alarm.raised_at)}_{alarm.id}"


def time_rank(time: datetime) -> str:
    return f"{time.timestamp() + 1e11:016.3f}"  # shifted, so that no year is negative


def member(asset: str | None, rank: str) -> str:
    """An alarm's member of the `order` set: among those of its asset, or of all."""
    return f"{asset or ''}\n{rank}"


def _members(alarm: Alarm) -> Sequence[str]:
    return member(None, rank(alarm)), member(alarm.asset, rank(alarm))


def _oldest(server: Server, keys: Keys, key: str, excess: int) -> dict[str, bytes]:
    ids = server.call(key, "ZRANGE", key, 0, min(excess, PRUNED_AT_ONCE) - 1) if excess > 0 else []
    stored = server.call(key, "HMGET", keys.alarms, *ids) if ids else []
    return {
        id_.decode(): data
        for id_, data in zip(ids, stored, strict=True)
        if data and decode_alarm(data).state is AlarmState.NORMAL
    }

"""Entries that could not be used: recording, listing, retrying and dismissing them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from somwatch.errors import InputError
from somwatch_service.ingest.entries import Entry, Message, order, parse_entry
from somwatch_service.store.keys import Keys
from somwatch_service.store.records import MAX_PAGE
from somwatch_service.store.server import Server, pairs
from somwatch_service.store.transaction import Transaction

EXCERPT_BYTES = 500
WHOLE_BYTES = 4096  # an entry up to this size is kept whole, so that it can be retried

_ID = re.compile(r"([0-9]{1,10})-([0-9]{1,18}-[0-9]{1,18})")


@dataclass(frozen=True)
class DeadLetter:
    """`retryable` says that it is a well-formed reading, and was kept whole."""

    id: str
    stream: str
    entry: str
    at: datetime
    reason: str
    excerpt: str
    retryable: bool


def message_fields(content: bytes, reason: str, entry: bytes = b"") -> tuple[str | bytes, ...]:
    """The record of what was refused. A source's message never became an entry."""
    return "entry", entry, "reason", reason.encode(errors="replace"), "excerpt", content[:EXCERPT_BYTES]


def letter_fields(entry: Entry, reason: str) -> tuple[str | bytes, ...]:
    """The same for an entry that a worker refused, which may be retried."""
    id_, flat = entry
    excerpt = b" ".join(part[:EXCERPT_BYTES] for part in flat[:100])
    small = sum(map(len, flat)) + len(flat) <= WHOLE_BYTES
    whole = ("whole", msgspec.msgpack.encode(flat)) if small else ()
    return *message_fields(excerpt, reason, id_), *whole


class DeadLetterOffice:
    def __init__(self, server: Server, streams: Callable[[], Sequence[Keys]]) -> None:
        self._server, self._streams = server, streams

    def newest(self, limit: int = 100) -> list[DeadLetter]:
        limit = max(1, min(limit, MAX_PAGE))
        letters = [
            _letter(keys, id_, pairs(flat))
            for keys in self._streams()
            for id_, flat in self._server.call(keys.dead, "XREVRANGE", keys.dead, "+", "-", "COUNT", limit)
        ]
        return sorted(letters, key=lambda letter: letter.at, reverse=True)[:limit]

    def count(self) -> int:
        return sum(self._server.call(keys.dead, "XLEN", keys.dead) for keys in self._streams())

    def dismiss(self, ids: Sequence[str]) -> int:
        """Gives how many were still there."""
        return sum(self._server.call(keys.dead, "XDEL", keys.dead, *own) for keys, own in self._sorted(ids))

    def retry(self, ids: Sequence[str]) -> int:
        """Put those that are retryable back on their streams, oldest first, and give how many they were.

        Each has its time, so one that two people retry at once is skipped as a repeat.
        """
        retried = 0
        for keys, own in self._sorted(ids):
            transaction = Transaction(self._server, keys.head)
            for found in self._server.run(keys.dead, *(("XRANGE", keys.dead, id_, id_) for id_ in own)):
                if found and (fields := _entry_again(pairs(found[0][1]))):
                    transaction.write("XADD", keys.stream, "*", *fields)
                    transaction.write("XDEL", keys.dead, found[0][0])
                    retried += 1
            transaction.commit()
        return retried

    def _sorted(self, ids: Sequence[str]) -> Iterator[tuple[Keys, list[str]]]:
        """Each stream's part of these letters, oldest first."""
        parts = []
        for id_ in dict.fromkeys(ids):
            if not (match := _ID.fullmatch(id_)):
                raise InputError(f"{id_!r:.60} is not the id of a dead letter.")
            parts.append(match)
        for keys in self._streams():
            if own := [part[2] for part in parts if int(part[1]) == keys.number]:
                yield keys, sorted(own, key=order)


def _letter(keys: Keys, id_: bytes, fields: dict[bytes, bytes]) -> DeadLetter:
    entry, reason, excerpt = (
        fields[key].decode(errors="replace") for key in (b"entry", b"reason", b"excerpt")
    )
    at = datetime.fromtimestamp(order(id_)[0] / 1000, UTC)
    retryable = _entry_again(fields) is not None
    return DeadLetter(f"{keys.number}-{id_.decode()}", keys.stream, entry, at, reason, excerpt, retryable)


def _entry_again(fields: dict[bytes, bytes]) -> list[bytes] | None:
    """The entry's fields, with the time that it had. None if no change of model or room could help it."""
    if b"whole" not in fields:
        return None
    flat = msgspec.msgpack.decode(fields[b"whole"], type=list[bytes])
    try:
        parsed = parse_entry([fields[b"entry"], flat])
    except InputError:
        return None
    if isinstance(parsed, Message):  # one with no time of its own was dated by its place in the stream
        return [*flat, b"time", repr(parsed.time).encode()]
    # A frame whose id has been seen would be skipped whole.
    return [part for name, value in pairs(flat).items() if name != b"id" for part in (name, value)]

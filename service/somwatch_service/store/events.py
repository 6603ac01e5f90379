"""The audit history: paging back through it, and following it as it grows."""

import heapq
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import Any

import msgspec

from somwatch.alarms import AlarmEvent
from somwatch.errors import InputError
from somwatch_service.ingest.entries import order
from somwatch_service.store.alarms import Alarms
from somwatch_service.store.baseline_records import BaselineEvent
from somwatch_service.store.boards import decode_event
from somwatch_service.store.errors import NotFound
from somwatch_service.store.keys import BASELINE_EVENTS, Keys
from somwatch_service.store.records import MAX_PAGE, Item, Page
from somwatch_service.store.search import EventNames, NameSearch
from somwatch_service.store.server import Server, pairs

EventPosition = tuple[int, int, int]  # an entry's milliseconds and sequence number, and its stream's number
_Entry = tuple[bytes, list[bytes]]  # its id, and its fields and values
_Log = tuple[str, int, Callable[[bytes], Item]]  # a stream of events: its key, its number, and its decoder
_BASELINE_LOG = BASELINE_EVENTS, 0, msgspec.json.Decoder(BaselineEvent).decode

COMMIT_DELAY = timedelta(minutes=1)  # the most by which an event's entry can be later than the event
POLL_S = 0.05
_ID = r"[0-9]{1,18}-[0-9]{1,18}"


class Events:
    def __init__(self, server: Server, streams: Callable[[], Sequence[Keys]], alarms: Alarms) -> None:
        self._server, self._streams, self._alarms = server, streams, alarms
        self._names: defaultdict[str, EventNames] = defaultdict(EventNames)

    def page(self, cursor: str | None = None, limit: int = 100, **filters: Any) -> Page[AlarmEvent]:
        """Alarms' events, newest first, with the filters of `journal`."""
        page = self.journal(cursor, limit, baselines=False, **filters)
        return Page([event for event in page.items if isinstance(event, AlarmEvent)], page.next)

    def journal(
        self,
        cursor: str | None = None,
        limit: int = 100,
        *,
        baselines: bool = True,
        alarm: str | None = None,
        asset: str | None = None,
        action: str | None = None,
        by: str | None = None,
        search: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Page[AlarmEvent | BaselineEvent]:
        """Changes to alarms and to baselines, newest first.

        `search` looks in the names of the asset, the fault, the failed sensors and who made the change.
        """
        limit = max(1, min(limit, MAX_PAGE))
        if cursor is not None and not re.fullmatch(_ID + "-[0-9]{1,10}", cursor):
            raise InputError("The cursor is not one that a page of history gave.")
        before = tuple(map(int, cursor.split("-"))) if cursor else None
        span = since, until
        if alarm is not None:
            try:
                known = self._alarms.get(alarm)
                span = known.created_at - COMMIT_DELAY, known.updated_at  # spares a search of all history
            except NotFound:
                pass  # its events may have outlived it
        given = {b"alarm": alarm, b"asset": asset, b"action": action}
        wanted = {
            field: value.encode(errors="replace") for field, value in given.items() if value is not None
        }
        logs: list[_Log[AlarmEvent | BaselineEvent]] = [*self._alarm_logs(), *[_BASELINE_LOG] * baselines]
        names = NameSearch(search)
        matching = (
            (place, event)
            for place, event in self._search(logs, before, *span, wanted, limit + 1, names)
            if by in (None, event.by) and _within(event, since, until) and names.finds(event)
        )
        found = list(islice(matching, limit + 1))
        last = "-".join(map(str, found[limit - 1][0])) if len(found) > limit else None
        return Page([event for _, event in found[:limit]], last)

    def between(self, since: datetime, until: datetime) -> Iterator[AlarmEvent]:
        """Every event in a span of time, newest first."""
        return (
            event
            for _, event in self._search(self._alarm_logs(), None, since, until, {}, MAX_PAGE)
            if _within(event, since, until)
        )

    def follow(
        self, cursor: str | None, wait_s: float = 1.0, since: datetime | None = None
    ) -> tuple[list[tuple[str, AlarmEvent]], str]:
        """Events after a cursor, oldest first, each with the cursor after it; and the cursor to go on from.

        With no cursor it starts from `since`, or else from now.
        """
        if cursor is not None and not re.fullmatch(rf"[0-9]{{1,10}}:{_ID}(,[0-9]{{1,10}}:{_ID})*", cursor):
            raise InputError("The cursor is not the id of an event.")
        streams = {keys.number: keys.events for keys in self._streams()}
        if cursor is None:
            end = int(since.timestamp() * 1000) - 1 if since else "+"
            ends = {
                n: self._server.call(key, "XREVRANGE", key, end, "-", "COUNT", 1)
                for n, key in streams.items()
            }
            seen = {number: last[0][0].decode() for number, last in ends.items() if last}
        else:
            seen = {int(number): id_ for number, id_ in (part.split(":") for part in cursor.split(","))}
        seen = {number: seen.get(number, "0-0") for number in streams}

        deadline = time.monotonic() + wait_s
        while True:
            # Streams on different nodes cannot share a blocking read, so several are polled.
            wait_ms = int(1000 * min(deadline - time.monotonic(), 1)) if len(streams) == 1 else 0
            found = sorted(
                (order(id_), number, id_.decode(), data)
                for number, key in streams.items()
                for id_, data in read_after(self._server, key, seen[number], wait_ms)
            )
            if found or time.monotonic() >= deadline:
                break
            if wait_ms <= 0:
                time.sleep(max(0, min(POLL_S, deadline - time.monotonic())))
        events = []
        for _, number, id_, data in found:
            seen[number] = id_
            events.append((_cursor(seen), decode_event(data)))
        return events, _cursor(seen)

    def _alarm_logs(self) -> list[_Log[AlarmEvent]]:
        return [(keys.events, keys.number, decode_event) for keys in self._streams()]

    def _search(
        self,
        logs: Sequence[_Log[Item]],
        before: tuple[int, ...] | None,
        since: datetime | None,
        until: datetime | None,
        wanted: dict[bytes, bytes],
        chunk: int,
        names: NameSearch | None = None,
    ) -> Iterator[tuple[EventPosition, Item]]:
        low = max(0, int(since.timestamp() * 1000) - 1) if since else 0
        high = max(1, int((until.timestamp() + COMMIT_DELAY.total_seconds()) * 1000)) if until else 2**63
        start = f"{before[0]}-{before[1]}" if before and before[0] <= high else str(high)

        indexed = {keys.events: keys for keys in self._streams()} if names else {}

        def every(key: str) -> Iterator[_Entry]:
            end, count = start, chunk
            while entries := self._server.call(key, "XREVRANGE", key, end, low, "COUNT", count):
                yield from entries
                end, count = f"({entries[-1][0].decode()}", MAX_PAGE

        def named(key: str, names: NameSearch) -> Iterator[_Entry]:
            action = wanted[b"action"].decode() if b"action" in wanted else None
            span = low, min(high, before[0]) if before else high
            ids = self._names[key].entries(self._server, indexed[key], names, action, span)
            while reads := [("XRANGE", key, id_, id_) for id_ in islice(ids, chunk)]:
                yield from chain.from_iterable(self._server.run(key, *reads))

        def scan(log: _Log[Item]) -> Iterator[tuple[EventPosition, Item]]:
            key, number, decode = log
            for id_, flat in named(key, names) if names and key in indexed else every(key):
                fields = pairs(flat)
                if wanted.items() <= fields.items():
                    place = *order(id_), number
                    if before is None or place < before:
                        yield place, decode(fields[b"event"])

        return heapq.merge(*map(scan, logs), key=lambda found: found[0], reverse=True)


def read_after(
    server: Server, key: str, entry: str, wait_ms: int, count: int = 200
) -> list[tuple[bytes, bytes]]:
    """The ids and the JSON of the events that follow an entry."""
    wait = ("BLOCK", wait_ms) if wait_ms > 0 else ()
    found = server.call(key, "XREAD", "COUNT", count, *wait, "STREAMS", key, entry)
    return [(id_, pairs(flat)[b"event"]) for id_, flat in found[0][1]] if found else []


def _within(event: AlarmEvent | BaselineEvent, since: datetime | None, until: datetime | None) -> bool:
    at = event.at.timestamp()
    return (since is None or at >= since.timestamp()) and (until is None or at <= until.timestamp())


def _cursor(seen: dict[int, str]) -> str:
    return ",".join(f"{number}:{id_}" for number, id_ in seen.items())

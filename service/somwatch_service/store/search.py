"""Finding alarms and events by part of a name.

Redis cannot search text, and reading all that is on record takes seconds. So a process reads the names once,
at its first search, and from then on only the events since its last.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from threading import Lock

from somwatch.alarms import Alarm, AlarmEvent
from somwatch.recordings.names import plain_name
from somwatch_service.ingest.entries import order
from somwatch_service.store.baseline_records import BaselineEvent
from somwatch_service.store.boards import decode_alarm, decode_event, rank
from somwatch_service.store.keys import Keys
from somwatch_service.store.records import MAX_PAGE
from somwatch_service.store.server import Server, pairs

_plain = lru_cache(maxsize=1 << 16)(plain_name)  # the same few names come again and again

_Label = tuple[str, str | None]  # the names, and an event's action or an alarm's outcome


def names_of(record: Alarm | AlarmEvent | BaselineEvent) -> str:
    """What a search looks in."""
    if isinstance(record, BaselineEvent):
        names = [record.by, record.asset]
    elif isinstance(record, AlarmEvent):
        names = [record.by, record.alarm.asset, record.alarm.fault, *record.alarm.sensors]
    else:
        names = [record.by, record.acknowledged_by, record.asset, record.fault, *record.sensors]
    return "\n".join(map(_plain, names))


class NameSearch:
    """Parts of names, separated by commas. Letter case and spacing do not count, and `_` is a space."""

    def __init__(self, text: str | None) -> None:
        self._parts = [part for part in map(plain_name, (text or "").split(",")) if part]

    def __bool__(self) -> bool:
        return bool(self._parts)

    def finds(self, record: Alarm | AlarmEvent | BaselineEvent) -> bool:
        return not self._parts or self.is_in(names_of(record))

    def is_in(self, names: str) -> bool:
        return all(part in names for part in self._parts)


class AlarmNames:
    """The ranks of one stream's alarms, by their names and outcomes. Thread-safe."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._read: bytes | None = None  # the entry of the last event that has been taken in
        self._labels: dict[str, _Label] = {}
        self._ranks: defaultdict[_Label, set[str]] = defaultdict(set)

    def ranks(self, server: Server, keys: Keys, search: NameSearch, outcome: str | None) -> list[str]:
        """Newest first. Some may have been deleted since."""
        with self._lock:
            stored = server.call(keys.alarms, "HLEN", keys.alarms)
            if len(self._labels) > 2 * stored or not _still_there(server, keys, self._read):
                self._start_again(server, keys)
            for entry, event in _events_after(server, keys, self._read):
                self._add(event.alarm)
                self._read = entry
            found = (
                ranks
                for (names, its), ranks in self._ranks.items()
                if outcome in (None, its) and search.is_in(names)
            )
            return sorted((each for ranks in found for each in ranks), reverse=True)

    def _start_again(self, server: Server, keys: Keys) -> None:
        self._read, self._labels, self._ranks = None, {}, defaultdict(set)
        # Whatever changes during the scan has an event after this one.
        last = server.call(keys.events, "XREVRANGE", keys.events, "+", "-", "COUNT", 1)
        cursor = None
        while cursor != b"0":
            cursor, flat = server.call(keys.alarms, "HSCAN", keys.alarms, cursor or 0, "COUNT", MAX_PAGE)
            for data in flat[1::2]:
                self._add(decode_alarm(data))
        self._read = last[0][0] if last else None

    def _add(self, alarm: Alarm) -> None:
        key, label = rank(alarm), _shared((names_of(alarm), alarm.outcome))
        if before := self._labels.get(key):
            self._ranks[before].discard(key)
        self._labels[key] = label
        self._ranks[label].add(key)


class EventNames:
    """The entries of one stream's events, by their names and actions. Thread-safe."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._entries: list[bytes] = []
        self._labels: list[_Label] = []

    def entries(
        self, server: Server, keys: Keys, search: NameSearch, action: str | None, span: tuple[int, int]
    ) -> Iterator[bytes]:
        """Newest first, within a span of milliseconds. Some may have been trimmed since."""
        with self._lock:
            if not _still_there(server, keys, self._entries[-1] if self._entries else None):
                self._entries, self._labels = [], []
            for entry, event in _events_after(server, keys, self._entries[-1] if self._entries else None):
                self._entries.append(entry)
                self._labels.append(_shared((names_of(event), event.action)))
            trimmed = max(0, len(self._entries) - server.call(keys.events, "XLEN", keys.events))
            del self._entries[:trimmed], self._labels[:trimmed]
            first = bisect_left(self._entries, span[0], key=_milliseconds)
            end = bisect_right(self._entries, span[1], key=_milliseconds)
            entries, labels = self._entries[first:end], self._labels[first:end]

        @cache
        def wanted(label: _Label) -> bool:
            return action in (None, label[1]) and search.is_in(label[0])

        return (
            entry for entry, label in zip(reversed(entries), reversed(labels), strict=True) if wanted(label)
        )


@lru_cache(maxsize=1 << 16)
def _shared(label: _Label) -> _Label:
    """One copy for all the records that have it."""
    return label


def _milliseconds(entry: bytes) -> int:
    return order(entry)[0]


def _still_there(server: Server, keys: Keys, entry: bytes | None) -> bool:
    """If not, later events may have been trimmed too, or Redis has been emptied or set back."""
    return entry is not None and bool(server.call(keys.events, "XRANGE", keys.events, entry, entry))


def _events_after(server: Server, keys: Keys, entry: bytes | None) -> Iterator[tuple[bytes, AlarmEvent]]:
    start = b"(" + entry if entry else b"-"
    while found := server.call(keys.events, "XRANGE", keys.events, start, "+", "COUNT", MAX_PAGE):
        yield from ((id_, decode_event(pairs(flat)[b"event"])) for id_, flat in found)
        start = b"(" + found[-1][0]

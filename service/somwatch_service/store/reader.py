"""Reading a stream in order, and knowing exactly how many entries went missing."""

from bisect import bisect_left
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from somwatch_service.ingest.entries import Entry, order
from somwatch_service.store.keys import MARKER
from somwatch_service.store.records import Cursor
from somwatch_service.store.server import Command, PendingReplies, Server, clock

WAIT_MS = 100

_SURVEY = """
local found = redis.call('TYPE', KEYS[1]).ok
local now = redis.call('TIME')
if found == 'none' then return {now, 0, 0, '', '', 0} end
if found ~= 'stream' then
  return redis.error_reply('ERR ' .. KEYS[1] .. ' is a ' .. found .. ', not a stream')
end
local function fields(flat)
  local named = {}
  for i = 1, #flat, 2 do named[flat[i]] = flat[i + 1] end
  return named
end
local info, marked = fields(redis.call('XINFO', 'STREAM', KEYS[1])), 0
for _, group in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
  if fields(group).name == ARGV[1] then marked = 1 end
end
local first, last = info['first-entry'], info['last-entry']
return {now, info['entries-added'], info.length, first and first[1] or '', last and last[1] or '', marked}
"""

# The id alone, since the entry may be a large frame.
_NEXT_ID = """
local entry = redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', 1)[1]
return entry and entry[1] or ''
"""


@dataclass(frozen=True, slots=True)
class StreamInfo:
    """A stream at one moment."""

    now: datetime
    added: int  # ever
    length: int
    first: bytes  # ids; empty if there are no entries
    last: bytes
    marked: bool

    @staticmethod
    def command(stream: str) -> Command:
        return "EVAL", _SURVEY, 1, stream, MARKER

    @classmethod
    def parse(cls, reply: list[Any]) -> "StreamInfo":
        now, added, length, first, last, marked = reply
        return cls(clock(now), added, length, first, last, bool(marked))

    @property
    def removed(self) -> int:
        return self.added - self.length


@dataclass(frozen=True, slots=True)
class Backlog:
    """How many entries follow a cursor, the age of the first of them, and the whole stream's length."""

    entries: int = 0
    age_s: float = 0.0
    length: int = 0


def backlog(server: Server, stream: str, cursor: Cursor) -> Backlog:
    described, first = server.run(
        stream, StreamInfo.command(stream), ("EVAL", _NEXT_ID, 1, stream, cursor.entry)
    )
    info = StreamInfo.parse(described)
    if not first:
        return Backlog(length=info.length)
    entries = max(1, min(info.length, info.added - cursor.position))
    return Backlog(entries, max(0.0, info.now.timestamp() - order(first)[0] / 1000), info.length)


@dataclass(frozen=True, slots=True)
class Batch:
    """Entries, the cursor after them, and how many were lost before them or are waiting after them."""

    entries: list[Entry]
    cursor: Cursor
    lost: int
    lag: int
    now: datetime
    replaced: bool = False  # the stream is not the one that the cursor belongs to


class Reader:
    """Reads on from a cursor. While it is behind, a thread receives each batch during work on the last.

    Asking ahead is not enough, since a socket holds only a part of a batch.
    """

    def __init__(self, server: Server, stream: str, cursor: Cursor) -> None:
        self._server, self._stream, self._cursor = server, stream, cursor
        self._count = 4
        self._receiver = ThreadPoolExecutor(1, thread_name_prefix="somwatch-reader")
        self._ahead: Future[list[Any]] | None = None

    def read(self, wait: bool = True) -> Batch:
        """The next entries, waiting briefly if there are none."""
        ahead, self._ahead = self._ahead, None
        found, described = ahead.result() if ahead else self._request(wait).replies()
        info = StreamInfo.parse(described)
        if not info.marked:
            return Batch([], self._cursor, 0, 0, info.now, replaced=True)
        entries: list[Entry] = found[0][1] if found else []
        before = self._cursor

        position = before.position
        if info.removed > position:
            # Trimmed past the cursor. Only from the first surviving entry on is the position known.
            position = info.removed
            start = bisect_left(entries, order(info.first), key=lambda entry: order(entry[0]))
            entries = entries[start:] if info.length else []
        entry = entries[-1][0].decode() if entries else before.entry
        position += len(entries)
        if order(info.last) <= order(entry):
            position = info.added  # also accounts for unread entries that were deleted one by one

        self._cursor = Cursor(entry, position)
        lag = max(0, info.added - position)
        if lag:
            self._ahead = self._receiver.submit(self._request(wait=False).replies)
        return Batch(entries, self._cursor, max(0, position - before.position - len(entries)), lag, info.now)

    def reread(self, after: str, until: str) -> list[Entry]:
        """Some of the entries that an earlier worker read."""
        command = "XRANGE", self._stream, f"({after}", until, "COUNT", self._count
        entries: list[Entry] = self._server.call(self._stream, *command) if after != until else []
        return entries

    def pace(self, entries: int, rows: int, wanted: int) -> None:
        """Size later batches for the `wanted` rows. They grow gradually, as an entry can hold thousands."""
        if entries:
            self._count = max(1, min(wanted * entries // max(rows, entries), 4 * entries + 28))

    def close(self) -> None:
        self._receiver.shutdown(wait=False)  # a batch on its way is received, which frees its connection

    def _request(self, wait: bool) -> PendingReplies:
        stream, block = self._stream, ("BLOCK", WAIT_MS) if wait else ()
        read: Command = "XREAD", "COUNT", self._count, *block, "STREAMS", stream, self._cursor.entry
        # The stream's figures come second, so that any trim that the read could have met shows in them.
        return self._server.send(stream, read, StreamInfo.command(stream))

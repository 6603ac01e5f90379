"""Saving trends and states a part at a time, so that no alarm waits behind a large fleet's checkpoint.

The states are copied between two entries, and written while reading goes on. Each carries that moment, so
after a crash it is taken up there. They follow the trends up to that moment, which no replay could then make.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from somwatch_service.ingest.entries import Entry
from somwatch_service.store.lease import Commit
from somwatch_service.store.records import Cursor, SavedAsset
from somwatch_service.worker.arrays import release_free_memory
from somwatch_service.worker.recovery import StreamState

CHECKPOINT_S = 1.0, 20.0  # shortest and longest time between checkpoints
CHECKPOINT_ASSETS_PER_S = 25  # between those, it is the time that saving at this rate would take,
CHECKPOINT_ROWS = 1000  # or the time that this many rows for each asset take to arrive
PART_BYTES = 1 << 18, 4 << 20  # in one commit: while the worker keeps up, and when it is in a hurry
PART_SHARE = 0.25  # of the spare memory at most, since Redis holds a commit while it receives it
SAMPLED = 8  # entries, to tell the size of a batch
TRIM_ENTRIES = 2000  # in one commit while the worker keeps up. Redis takes about a millisecond over them
TIDY_BYTES = 16 << 20  # written, after which the memory that they passed through is given back


class Checkpoints:
    """`unsaved_bytes` is about the size of the entries since the last one that is complete."""

    def __init__(self, state: StreamState) -> None:
        self.unsaved_bytes = self._covered_bytes = self._unsaved_rows = self._written = 0
        self._state, self._started = state, time.monotonic()
        self._unwritten: dict[str, SavedAsset] = {}
        self._cursor: Cursor | None = None  # of the one in progress
        self._untrimmed = 0  # about how many entries before the last one's cursor are still in the stream

    @property
    def busy(self) -> bool:
        return self._cursor is not None or self._state.trends.busy or self._untrimmed > 0

    def count(self, entries: Sequence[Entry], rows: int) -> None:
        """Note a batch that has been scored."""
        sample = entries[:: math.ceil(len(entries) / SAMPLED)]
        self.unsaved_bytes += sum(sum(map(len, fields)) for _, fields in sample) * len(entries) // len(sample)
        self._unsaved_rows += rows

    def is_due(self, tight: bool) -> bool:
        """`tight` says that the stream should be trimmed at once."""
        (shortest_s, longest_s), progress = CHECKPOINT_S, self._state.progress
        elapsed_s = time.monotonic() - self._started
        if self._cursor or (elapsed_s < shortest_s and not tight) or progress.done == progress.saved:
            return False
        assets = sum(len(tracker.behind("saved")) for tracker in self._state.fleet.trackers)
        waited = elapsed_s >= min(longest_s, assets / CHECKPOINT_ASSETS_PER_S)
        return waited or tight or self._unsaved_rows >= CHECKPOINT_ROWS * assets

    def tidy(self) -> None:
        """Call it when there is time to spare."""
        if self._written > TIDY_BYTES and not self.busy:
            self._written = 0
            release_free_memory()

    def start(self) -> None:
        """It takes over from any that is in progress."""
        fleet, progress = self._state.fleet, self._state.progress
        self._state.trends.collect(fleet)
        entries = progress.counts.entries
        for name, saved in fleet.save(everything=False).items():
            self._unwritten[name] = replace(saved, entries=entries)
        progress.saving = {**progress.saving, entries: progress.done.entry}
        self._cursor, self._started = progress.done, time.monotonic()
        self._covered_bytes, self._unsaved_rows, self._untrimmed = self.unsaved_bytes, 0, 0

    def hurried_parts(self, spare: float) -> int:
        """How many to write between two reads, where there is no room for them in one commit."""
        return math.ceil(PART_BYTES[True] / _part_bytes(True, spare))

    def next_part(self, hurry: bool, spare: float) -> Callable[[Commit], None]:
        """What to add to the next commit, which must also have the progress."""
        size = whole = _part_bytes(hurry, spare)
        progress = self._state.progress
        trends, states = self._state.trends.next_writes(self._state.fleet, size), {}
        size -= trends.size
        while self._unwritten and size > 0:
            name = next(iter(self._unwritten))
            states[name] = self._unwritten.pop(name)
            size -= len(states[name].state)
        self._written += whole - size
        if self._cursor and not self._unwritten and not self._state.trends.busy:
            self._untrimmed = max(1, self._cursor.position - progress.saved.position)
            progress.saved, progress.saving, self._cursor = self._cursor, {}, None
            self.unsaved_bytes -= self._covered_bytes
        trim_to = progress.saved if self._untrimmed else None
        self._untrimmed = 0 if hurry else max(0, self._untrimmed - TRIM_ENTRIES)
        most = TRIM_ENTRIES if self._untrimmed else None

        def write(commit: Commit) -> None:
            trends.write(commit)
            commit.states(states)
            if trim_to:
                commit.checkpoint(trim_to, most)

        return write


def _part_bytes(hurry: bool, spare: float) -> int:
    return math.ceil(min(PART_BYTES[hurry], PART_SHARE * spare))

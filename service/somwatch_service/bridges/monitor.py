"""What a running source says of itself, for the log and for the bridge's next report."""

import logging
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from somwatch_service.store import SourceState, SourceStatus

log = logging.getLogger("somwatch")

MOST_REMARKS = 10  # of one kind, in a status
MOST_NAMES_SEEN = 20_000  # kept for checking against the models


class SourceFailure(Exception):
    """The broker or server cannot be used now. The message is a sentence, and holds no secret."""


class StoodDown(Exception):
    """The bridge is stopping, or another one has the source."""


def span(start: float | None, end: float) -> str:
    """Two times in seconds since the epoch, for a sentence about a gap."""
    first, last = (f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}" for time in (start or end, end))
    return f"from {first} to {last} UTC" if start else f"before {last} UTC"


class SourceMonitor:
    """Shared by the source's thread and the bridge's. `news` is set when a report should not wait."""

    def __init__(self, status: SourceStatus, news: threading.Event) -> None:
        self.status, self._news = status, news
        self.idle = threading.Event()  # set while this bridge must not run the source
        self.idle.set()
        self.is_new = False  # no earlier bridge has had a message from it
        self._lock = threading.RLock()
        self._remarks: dict[str, dict[str, Sequence[str]]] = {"mistakes": {}, "notes": {}}
        self._seen: dict[str, set[str]] = {}
        self._room = MOST_NAMES_SEEN

    def take_up(self, status: SourceStatus) -> None:
        with self._lock:
            self.status = replace(status, mistakes=self.status.mistakes, notes=self.status.notes)
        self.is_new = not status.messages
        self.idle.clear()

    def check(self) -> None:
        if self.idle.is_set():
            raise StoodDown

    def enter(self, state: SourceState, error: str | None = None) -> None:
        if (state, error) != (self.status.state, self.status.error):
            self._change(state=state, error=error)
            self._log(logging.WARNING if error else logging.INFO, error or f"{state.capitalize()}.")
            self._news.set()

    def heard(self, messages: int, refusals: Sequence[str] = ()) -> None:
        """Messages are safely in Redis."""
        now, before = datetime.now(UTC), self.status
        self._change(messages=before.messages + messages, heard_at=now)
        if refusals:
            self._change(rejected=before.rejected + len(refusals), rejection=refusals[-1], rejected_at=now)
            if not before.rejected_at or (now - before.rejected_at).total_seconds() > 60:
                self._log(logging.WARNING, f"A message cannot be used. {refusals[0]}")
                self._news.set()
        self.enter(SourceState.CONNECTED)

    def gap(self, sentence: str) -> None:
        self._change(gaps=self.status.gaps + 1, gap=sentence, gap_at=datetime.now(UTC))
        self._log(logging.WARNING, sentence)
        self._news.set()

    def mistakes(self, subject: str, sentences: Sequence[str]) -> None:
        """Replace what was said of a subject."""
        for sentence in self._remark("mistakes", subject, sentences):
            self._log(logging.WARNING, sentence)

    def notes(self, subject: str, sentences: Sequence[str]) -> None:
        self._remark("notes", subject, sentences)

    def saw(self, asset: str, names: Iterable[str]) -> None:
        """Names that came in a message, and may or may not be sensors."""
        known = self._seen.get(asset)
        if self._room > 0 and not (known and known.issuperset(names)):
            with self._lock:
                self._seen[asset] = {*(known or ()), *names}
                self._room -= len(self._seen[asset]) - len(known or ())

    def seen(self) -> dict[str, set[str]]:
        with self._lock:
            return dict(self._seen)

    def _remark(self, kind: str, subject: str, sentences: Sequence[str]) -> list[str]:
        with self._lock:
            subjects = self._remarks[kind]
            before, subjects[subject] = set(subjects.get(subject, ())), sentences
            every = [sentence for own in subjects.values() for sentence in own]
            if len(every) > MOST_REMARKS + 1:
                every[MOST_REMARKS:] = [f"And {len(every) - MOST_REMARKS} more."]
            self._change(**{kind: tuple(every)})
        if kind == "mistakes" and before != set(sentences):
            self._news.set()
        return [sentence for sentence in sentences if sentence not in before]

    def _change(self, **changes: Any) -> None:
        with self._lock:
            self.status = replace(self.status, **changes)

    def _log(self, level: int, sentence: str) -> None:
        log.log(level, "Source %s: %s", self.status.name, sentence)

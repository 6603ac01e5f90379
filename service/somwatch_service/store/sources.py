"""The health of each source, as its bridge reports it, and which bridge runs it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from somwatch.recordings.notes import quoted
from somwatch_service.store.errors import Conflict, NotFound
from somwatch_service.store.keys import REGISTRY, SOURCES, Keys
from somwatch_service.store.records import LOSS_SHOWN, REJECTION_SHOWN
from somwatch_service.store.server import Server, clock, pairs
from somwatch_service.store.transaction import Transaction

REPORT_LASTS = timedelta(seconds=15)  # a bridge that is silent for longer is taken for dead
SOURCES_NAMED = 5  # in the warnings, which head every page of the dashboard


class SourceState(StrEnum):
    CONNECTING = "connecting"
    WAITING = "waiting"  # connected, but nothing has ever arrived
    CONNECTED = "connected"
    DOWN = "down"
    STOPPED = "stopped"  # no bridge runs it


@dataclass(frozen=True)
class SourceStatus:
    """One `[[mqtt]]` or `[[opcua]]` of a sources file. Counts are totals over all bridges that have run it.

    Attributes:
        url: Without any user name or password.
        file: The machine and the path of the sources file.
        error: Why it is not `connected`.
        mistakes: Nodes that the server lacks, and sensors that the model lacks.
        notes: What is worth knowing, but needs nobody to act.
        gaps: Times that readings were, or may have been, lost on the way. `gap` describes the last.
        rejected: Messages that went to the dead letters. `rejection` is the reason for the last.
    """

    name: str
    kind: str
    url: str
    file: str
    bridge: str
    state: SourceState = SourceState.CONNECTING
    error: str | None = None
    mistakes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    reported_at: datetime | None = None
    heard_at: datetime | None = None
    messages: int = 0
    gaps: int = 0
    gap: str | None = None
    gap_at: datetime | None = None
    rejected: int = 0
    rejection: str | None = None
    rejected_at: datetime | None = None

    def trouble(self, now: datetime) -> list[str]:
        found = [self.error, *self.mistakes]
        if self.gap_at and now - self.gap_at < LOSS_SHOWN:
            found.append(self.gap)
        if self.rejected_at and now - self.rejected_at < REJECTION_SHOWN:
            found.append(f"Some messages cannot be used. {self.rejection}")
        return [sentence for sentence in found if sentence]


class Sources:
    def __init__(self, server: Server, streams: Callable[[], Sequence[Keys]]) -> None:
        self._server, self._streams = server, streams

    def examine(self) -> tuple[tuple[SourceStatus, ...], list[str]]:
        """Every source by name, and the warnings about them."""
        now, stored = self._read()
        sources = tuple(_as_of(now, stored[name]) for name in sorted(stored))
        troubled = [(source, trouble) for source in sources if (trouble := source.trouble(now))]
        troubled.sort(key=lambda pair: pair[0].state is SourceState.CONNECTED)
        warnings = [f"Source {source.name}: {' '.join(trouble)}" for source, trouble in troubled]
        if len(warnings) > SOURCES_NAMED + 1:
            warnings[SOURCES_NAMED:] = [f"{len(warnings) - SOURCES_NAMED} more sources are in trouble."]
        return sources, warnings

    def claim(self, wanted: Sequence[SourceStatus], by_force: bool) -> list[SourceStatus]:
        """Take over sources: all of them, or those that no bridge runs. Gives them with their past."""
        while True:
            (now, stored), claimed = self._read(), []
            for status in wanted:
                past = _as_of(now, stored[status.name]) if status.name in stored else None
                if past is None:
                    claimed.append(status)
                elif by_force or past.state is SourceState.STOPPED or past.bridge == status.bridge:
                    claimed.append(replace(status, **{name: getattr(past, name) for name in _LASTING}))
            if self._write(claimed, stored, now):
                return claimed

    def report(self, statuses: Sequence[SourceStatus]) -> set[str]:
        """A bridge's heartbeat. Gives the names of the sources that another bridge has taken from it."""
        while True:
            now, stored = self._read()
            taken = {
                s.name for s in statuses if s.name in stored and _decode(stored[s.name]).bridge != s.bridge
            }
            if self._write([status for status in statuses if status.name not in taken], stored, now):
                return taken

    def forget(self, name: str) -> None:
        now, stored = self._read()
        if name not in stored:
            raise NotFound(f"There is no source {quoted(name)}.")
        status = _as_of(now, stored[name])
        if status.state is not SourceState.STOPPED or not self._remove(name, stored[name]):
            raise Conflict(f"A bridge runs {quoted(name)}. Take it out of {status.file}, and restart that.")

    def forget_others(self, file: str, kept: Collection[str]) -> None:
        """Forget the sources that have been taken out of a file."""
        for name, data in self._read()[1].items():
            if name not in kept and _decode(data).file == file:
                self._remove(name, data)

    def _remove(self, name: str, data: bytes) -> bool:
        transaction = Transaction(self._server, REGISTRY, when_full=True)
        transaction.expect(SOURCES, name, data)
        transaction.write("HDEL", SOURCES, name)
        if transaction.commit():
            return False
        for keys in self._streams():
            self._server.run(keys.head, ("HDEL", keys.deliveries, name), ("DEL", keys.receipts(name)))
        return True

    def _read(self) -> tuple[datetime, dict[str, bytes]]:
        now, flat = self._server.run(SOURCES, ("TIME",), ("HGETALL", SOURCES))
        return clock(now), {name.decode(): data for name, data in pairs(flat).items()}

    def _write(self, statuses: Sequence[SourceStatus], stored: dict[str, bytes], now: datetime) -> bool:
        transaction = Transaction(self._server, REGISTRY, when_full=True)
        for status in statuses:
            transaction.expect(SOURCES, status.name, stored.get(status.name))
            data = msgspec.json.encode(replace(status, reported_at=now))
            transaction.write("HSET", SOURCES, status.name, data)
        return not statuses or transaction.commit() is None


_LASTING = ("heard_at", "messages", "gaps", "gap", "gap_at", "rejected", "rejection", "rejected_at")
_decode = msgspec.json.Decoder(SourceStatus).decode


def _as_of(now: datetime, data: bytes) -> SourceStatus:
    status = _decode(data)
    at = status.reported_at or now
    if status.state is not SourceState.STOPPED and now - at < REPORT_LASTS:
        return status
    error = f"No bridge has run it since {at:%Y-%m-%d %H:%M:%S} UTC. Start one on {status.file}."
    return replace(status, state=SourceState.STOPPED, error=error, mistakes=(), notes=())

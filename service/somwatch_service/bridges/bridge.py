"""Runs the sources of a file, each in a thread, and reports their health to Redis."""

import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self

from somwatch.errors import InputError
from somwatch_service.bridges.monitor import SourceFailure, SourceMonitor, StoodDown, log
from somwatch_service.bridges.sensor_names import NameCheck
from somwatch_service.bridges.sources_file import MqttSource, Source, read_sources
from somwatch_service.store import SourceState, SourceStatus, Store, Unavailable
from somwatch_service.store.errors import Overtaken

REPORT_S = 2.0
FIRST_RETRY_S, LAST_RETRY_S = 0.25, 5.0
STOP_S = 10.0  # for a source to write what it holds, and say goodbye


class Feed(Protocol):
    def run(self, store: Store, monitor: SourceMonitor) -> None:
        """One connection, from start to end. It ends with SourceFailure, StoodDown or Overtaken."""


def load_feeds(path: Path) -> list[tuple[Source, Feed]]:
    """A file's sources, with all that can be checked without a connection."""
    feeds: list[tuple[Source, Feed]] = []
    for source in read_sources(path):
        try:
            if isinstance(source, MqttSource):
                from somwatch_service.bridges.mqtt.feed import MqttFeed

                feeds.append((source, MqttFeed(source)))
            else:
                from somwatch_service.bridges.opcua.feed import OpcuaFeed

                feeds.append((source, OpcuaFeed(source)))
        except InputError as error:
            raise InputError(f"{path}, source {source.title}: {error}") from None
    return feeds


class Bridge:
    """Runs for the length of a `with` block.

    Of several bridges with the same source, the one that started last runs it, so that a restart after a
    kill waits for nothing. The others stand by until it stops reporting.
    """

    def __init__(self, store: Store, path: Path, feeds: Sequence[tuple[Source, Feed]]) -> None:
        self._store, self._feeds = store, feeds
        self._file = f"{socket.gethostname()}:{path.absolute()}".encode(errors="replace").decode()
        self._stopping, self._news = threading.Event(), threading.Event()
        bridge = secrets.token_hex(8)
        self._fresh = {
            source.title: SourceStatus(source.title, source.kind, source.shown_url, self._file, bridge)
            for source, _ in feeds
        }
        self._monitors = {name: SourceMonitor(status, self._news) for name, status in self._fresh.items()}
        self._held: set[str] | None = None  # None until the first report
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        self._reporter = _started(self._keep_reporting)
        self._threads = [_started(self._keep_checking_names)]
        for source, feed in self._feeds:
            if source.secret() and not source.encrypted:
                log.warning("Source %s: It has a password, but is not encrypted.", source.title)
            self._threads.append(_started(self._keep_running, feed, self._monitors[source.title]))
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._news.set()
        self._reporter.join()
        for monitor in self._monitors.values():
            monitor.idle.set()
        for thread in self._threads:
            thread.join(STOP_S)
        last = (self._monitors[name].status for name in self._held or ())
        with suppress(Unavailable):
            self._store.sources.report([replace(status, state=SourceState.STOPPED) for status in last])

    def _keep_running(self, feed: Feed, monitor: SourceMonitor) -> None:
        pause = FIRST_RETRY_S
        while not self._stopping.is_set():
            if monitor.idle.is_set():
                self._stopping.wait(0.05)
                continue
            messages = monitor.status.messages
            try:
                feed.run(self._store, monitor)
            except (StoodDown, Overtaken):
                self._news.set()
            except (SourceFailure, InputError) as error:
                monitor.enter(SourceState.DOWN, str(error))
            except Exception as error:  # the other sources go on, and so must this one if it can
                failure = f"The bridge failed with {type(error).__name__}. Its log has the details."
                if failure != monitor.status.error:
                    log.exception("Source %s failed.", monitor.status.name)
                monitor.enter(SourceState.DOWN, failure)
            pause = FIRST_RETRY_S if monitor.status.messages > messages else min(2 * pause, LAST_RETRY_S)
            monitor.idle.wait(pause)

    def _keep_reporting(self) -> None:
        while not self._stopping.is_set():
            self._news.clear()
            try:
                self._report()
            except Unavailable:  # the sources say so, and the API cannot be told
                self._stopping.wait(FIRST_RETRY_S)
            else:
                self._news.wait(REPORT_S)

    def _report(self) -> None:
        sources, held = self._store.sources, self._held or set()
        for name in sources.report([self._monitors[name].status for name in held]):
            log.warning("Source %s: Another bridge has taken it over. This one stands by.", name)
            self._monitors[name].idle.set()
            held.remove(name)
        if self._held is None:
            sources.forget_others(self._file, self._fresh)
        if wanted := [status for name, status in self._fresh.items() if name not in held]:
            for status in sources.claim(wanted, by_force=self._held is None):
                self._monitors[status.name].take_up(status)
                held.add(status.name)
        self._held = held

    def _keep_checking_names(self) -> None:
        """Apart from the reports, which must not wait for a model to open."""
        check = NameCheck(self._store)
        while True:
            with suppress(Unavailable, InputError):
                for source, _ in self._feeds:
                    check.run(source, self._monitors[source.title])
            if self._stopping.wait(REPORT_S):
                return


def _started(job: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=job, args=arguments, name="bridge", daemon=True)
    thread.start()
    return thread

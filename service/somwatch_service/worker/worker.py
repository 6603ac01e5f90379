"""Sharing streams with other workers, with a thread for each one that is held."""

import logging
import os
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread
from typing import Self

from somwatch.errors import InputError
from somwatch_service.delivery.couriers import delivering
from somwatch_service.store import Store, Unavailable, WorkerInfo
from somwatch_service.store.errors import Denied, LeaseLost
from somwatch_service.store.lease import Lease
from somwatch_service.worker.fleet import ActiveModels
from somwatch_service.worker.keeper import Keeper
from somwatch_service.worker.recovery import StreamState, recover
from somwatch_service.worker.session import Session
from somwatch_service.worker_options import WorkerOptions

LOOK_S = 0.2  # between looks at the models and the leases
COURTESY_S = 1.0  # how long a free stream is left for a worker that has less to do

log = logging.getLogger("somwatch.worker")


class Worker:
    """Works in background threads between `start` and `stop`, or for the length of a `with` block."""

    def __init__(self, store: Store, options: WorkerOptions | None = None) -> None:
        self.id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self._store, self._options = store, options or WorkerOptions()
        self._stop = Event()
        self._thread = Thread(target=self._supervise, name="somwatch-worker", daemon=True)
        self._keeper = Keeper(store)
        self._streams: tuple[str, ...] = ()
        self._held: dict[str, tuple[Thread, Event]] = {}
        self._states: dict[str, StreamState] = {}  # of each stream that nobody else has taken since
        self._free_since: dict[str, float] = {}
        self._seen_held: set[str] = set()  # by others
        self._reported: tuple[float, list[str]] = (0.0, [])
        self._others: Sequence[WorkerInfo] = ()
        self._denied: dict[str, str] = {}
        self._troubles: dict[str, str] = {}

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Save the states and hand the streams on."""
        self._stop.set()
        self._thread.join()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _supervise(self) -> None:
        self._keep()
        # Apart, so that a model that will not load, or a fleet's baselines to learn again, stop nothing.
        keeping = Thread(target=self._go_on_keeping, name="somwatch-models", daemon=True)
        keeping.start()
        while not self._stop.is_set():
            if self._keeper.active:
                with self._surviving("Sharing streams"):
                    self._share()
                    self._troubles.pop("Sharing streams", None)
            self._stop.wait(LOOK_S)
        for _, stop in self._held.values():
            stop.set()
        for thread, _ in self._held.values():
            thread.join()
        keeping.join()
        with suppress(Unavailable):
            self._store.roster.leave(self.id)

    def _go_on_keeping(self) -> None:
        while not self._stop.wait(LOOK_S):
            self._keep()

    def _keep(self) -> None:
        for what, work in (("Models", self._keeper.refresh), ("Baselines", self._keeper.finish_collections)):
            with self._surviving(what):
                work()
                self._troubles.pop(what, None)

    def _share(self) -> None:
        self._held = {stream: held for stream, held in self._held.items() if held[0].is_alive()}
        now, held = time.monotonic(), sorted(self._held)
        if held != self._reported[1] or now - self._reported[0] > self._options.lease_s / 4:
            if not self._streams or self._store.roster.streams():  # or else Redis has lost the list
                self._streams = self._store.streams()
            self._report()
            if any(stop.is_set() for _, stop in self._held.values()):
                return  # one at a time
            for stream, (_, stop) in self._held.items():
                if stream not in self._streams or self._lightest_rival(stream) < len(held) - 1:
                    stop.set()
                    return
        for stream in self._streams:
            if stream not in self._held:
                with self._surviving(f"Stream {stream}"):  # its node may be the only one that is down
                    self._try_to_take(stream)

    def _report(self) -> None:
        now, held, lasts_s = time.monotonic(), sorted(self._held), self._options.lease_s
        self._others = self._store.roster.report(self.id, self._streams, held, self._denied, lasts_s)
        self._reported = now, held

    def _lightest_rival(self, stream: str) -> float:
        return min(
            (len(other.held) for other in self._others if stream in other.streams), default=float("inf")
        )

    def _try_to_take(self, stream: str) -> None:
        lease = self._store.lease(stream, self.id, self._options.lease_s, self._options.trim)
        if lease.holder() not in (None, self.id):
            self._states.pop(stream, None)
            self._free_since.pop(stream, None)
            self._seen_held.add(stream)
            return
        waited_s = time.monotonic() - self._free_since.setdefault(stream, time.monotonic())
        if stream not in self._states and waited_s < COURTESY_S:
            # If Redis has lost the stream's past, the worker that remembers it should come first.
            forgotten = stream in self._seen_held and lease.is_new()
            if forgotten or self._lightest_rival(stream) < len(self._held):
                return
        if self._acquire(lease):
            del self._free_since[stream]
            stop = Event()
            thread = Thread(target=self._hold, args=(lease, stop), name=f"somwatch-{stream}", daemon=True)
            self._held[stream] = thread, stop
            thread.start()

    def _acquire(self, lease: Lease) -> bool:
        """Take a stream, or tell /readyz which right is lacking."""
        stream = lease.keys.stream
        try:
            taken = lease.acquire()
        except Denied as denial:
            if self._denied.get(stream) != str(denial):
                self._denied[stream] = str(denial)
                self._report()
            raise
        self._denied.pop(stream, None)
        return taken

    def _hold(self, lease: Lease, stop: Event) -> None:
        stream = lease.keys.stream
        with self._surviving(f"Stream {stream}"), ExitStack() as couriers:
            try:
                couriers.enter_context(delivering(self._store, lease, self._options))
                given = self._store, lease, self._options
                state, stored = recover(*given, self._active_models(), self._states.get(stream))
                session = Session(*given, state, stored)
                session.begin()
                self._states[stream] = state
                self._troubles.pop(f"Stream {stream}", None)
                log.info("Reading %s", stream)
                session.run(stop, self._active_models)
                couriers.close()
                lease.release()
                del self._states[stream]
            finally:
                stop.set()

    def _active_models(self) -> ActiveModels:
        assert self._keeper.active is not None  # no stream is taken before there is one
        return self._keeper.active

    @contextmanager
    def _surviving(self, what: str) -> Iterator[None]:
        """Log a failure, once however often it repeats, and carry on: everything here is tried again."""
        try:
            yield
        except Exception as error:
            if self._troubles.get(what) != str(error):
                expected = isinstance(error, Unavailable | LeaseLost | InputError)
                log.error("%s: %s", what, error, exc_info=not expected)
            self._troubles[what] = str(error)

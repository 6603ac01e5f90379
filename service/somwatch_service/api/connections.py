"""The HTTP server's connections: how many there may be, and for how long a client may leave one unused.

uvicorn times a connection only between two requests, and sees none until its TLS handshake is over. So
they are accepted and watched here, by looking at them all once a second, which costs a request nothing.
"""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from ssl import SSLContext

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from somwatch_service.api import limits

LOOK_S = 1.0
FRESH_S = 1.0  # a client needs this long to begin its request


class Phase(Enum):
    IDLE = auto()  # the handshake or the head of a request has yet to arrive
    TRANSFER = auto()  # the client has a body to send, or a reply to take
    WORKING = auto()  # on a request, or on a stream of events


@dataclass(eq=False)
class _Connection:
    protocol: HttpToolsProtocol
    opening: asyncio.Task[None] | None = None
    phase: Phase = Phase.IDLE
    since: float = field(default_factory=time.monotonic)  # when it was last seen to have moved on
    progress: tuple[object, ...] = (Phase.IDLE, None, 0)

    def look(self, now: float) -> None:
        cycle, transport = self.protocol.cycle, self.protocol.transport
        unsent = transport.get_write_buffer_size() if transport else 0
        answering = cycle and not cycle.response_complete
        if unsent or (answering and cycle.more_body):
            self.phase = Phase.TRANSFER
        else:
            self.phase = Phase.WORKING if answering else Phase.IDLE
        if self.progress != (progress := (self.phase, cycle, unsent)):
            self.progress, self.since = progress, now

    def is_overdue(self, now: float) -> bool:
        # Admission has had its time by then, and has told a slow sender why.
        allowed_s = limits.IDLE_S if self.phase is Phase.IDLE else limits.TURN_S + limits.BODY_S + LOOK_S
        return self.phase is not Phase.WORKING and now - self.since > allowed_s

    def drop(self) -> None:
        if self.protocol.transport:
            self.protocol.transport.abort()
        elif self.opening:
            self.opening.cancel()


def connection_limit() -> int:
    """Take more open files if the system allows. Half stay for Redis, webhooks and sources."""
    try:
        import resource
    except ImportError:  # Windows
        return limits.CONNECTIONS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * limits.CONNECTIONS
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft := min(wanted, hard) if hard >= 0 else wanted, hard))
        return soft // 2
    return limits.CONNECTIONS


class Connections:
    """At `most` connections, those that have been unused for longest make way for new ones."""

    def __init__(self, protocol: Callable[[], HttpToolsProtocol], tls: SSLContext | None, most: int) -> None:
        self._protocol, self._tls, self._most = protocol, tls, most
        self._open: set[_Connection] = set()

    async def serve(self, listener: socket.socket) -> None:
        """Until it is cancelled."""
        listener.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._accept(listener))
            while True:
                await asyncio.sleep(LOOK_S)
                now = self._look()
                self._drop([each for each in self._open if each.is_overdue(now)])

    async def _accept(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            if len(self._open) >= self._most and not await self._make_room():
                await asyncio.sleep(0.05)  # newcomers wait in the system's queue
                continue
            try:
                try:
                    client, _ = listener.accept()  # a burst is taken without a turn of the loop for each
                except BlockingIOError:
                    client, _ = await loop.sock_accept(listener)
            except OSError:  # it has gone again, or there are no files to be had
                await asyncio.sleep(0.05)
                continue
            connection = _Connection(self._protocol())
            connection.opening = loop.create_task(self._begin(connection, client))
            self._open.add(connection)

    async def _begin(self, connection: _Connection, client: socket.socket) -> None:
        with suppress(OSError):  # such as a failed handshake
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: connection.protocol, client, ssl=self._tls
            )

    async def _make_room(self) -> bool:
        await asyncio.sleep(0)  # so that each has begun, and can be dropped
        now = self._look()
        if len(self._open) >= self._most:
            # A slow upload is worth more than an idle connection, but not more than one that has just come.
            unused = [each for each in self._open if each.phase is not Phase.WORKING]
            unused.sort(key=lambda c: (c.phase is not Phase.IDLE or now - c.since < FRESH_S, c.since))
            self._drop(unused[: 1 + self._most // 20])
        return len(self._open) < self._most

    def _look(self) -> float:
        now = time.monotonic()
        self._open = {
            each
            for each in self._open
            if each.protocol in each.protocol.connections or (each.opening and not each.opening.done())
        }
        for each in self._open:
            each.look(now)
        return now

    def _drop(self, connections: list[_Connection]) -> None:
        for each in connections:
            each.drop()
        self._open.difference_update(connections)

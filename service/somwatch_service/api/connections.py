"""The HTTP server's connections: how many there may be, and for how long a client may leave one unused.

uvicorn times a connection only between two requests. So they are watched here, by looking at them all
once a second, which costs a request nothing.
"""

import asyncio
import socket
import time
from contextlib import closing
from enum import Enum, auto
from ssl import SSLContext

from uvicorn import Server

from somwatch_service.api import limits
from somwatch_service.api.shortcut import ShortcutProtocol

LOOK_S = 1.0
FRESH_S = 1.0  # a client needs this long to begin its request


class Phase(Enum):
    IDLE = auto()  # the handshake or the head of a request has yet to arrive
    TRANSFER = auto()  # the client has a body to send, or a reply to take
    WORKING = auto()  # on a request, or on a stream of events


class _Connection(ShortcutProtocol):
    watched: "set[_Connection]"
    since: float  # when it was last seen to have moved on
    opening: asyncio.Task[None] | None = None  # its TLS handshake
    phase = Phase.IDLE
    progress: tuple[object, ...] = (Phase.IDLE, None, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self.watched.discard(self)
        self.progress = ()
        super().connection_lost(exc)

    def look(self, now: float) -> None:
        cycle, transport = self.cycle, self.transport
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
        if self.transport:
            self.transport.abort()
        elif self.opening:
            self.opening.cancel()


class _Refusal(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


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

    def __init__(self, server: Server, most: int) -> None:
        self._server, self._most = server, most
        self._open: set[_Connection] = set()

    async def serve(self, listener: socket.socket) -> None:
        """Until it is cancelled."""
        config = self._server.config
        if tls := config.ssl:
            await asyncio.gather(self._accept(listener, tls), self._watch())
            return
        loop = asyncio.get_running_loop()
        with closing(await loop.create_server(self._admit, sock=listener, backlog=config.backlog)):
            await self._watch()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(LOOK_S)
            now = self._look()
            self._drop([each for each in self._open if each.is_overdue(now)])

    def _admit(self) -> asyncio.Protocol:
        return self._add() if self._make_room() else _Refusal()

    async def _accept(self, listener: socket.socket, tls: SSLContext) -> None:
        """The event loop's own server is faster, but shows no connection until its handshake is over."""
        loop = asyncio.get_running_loop()

        async def shake_hands(connection: _Connection, client: socket.socket) -> None:
            try:
                await loop.connect_accepted_socket(lambda: connection, client, ssl=tls)
            except OSError:
                self._open.discard(connection)

        listener.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(listener)
            except OSError:  # it has gone again, or there are no files to be had
                await asyncio.sleep(0.05)
                continue
            if not self._make_room():
                client.close()
                continue
            connection = self._add()
            connection.opening = loop.create_task(shake_hands(connection, client))
            await asyncio.sleep(0)  # so that it has begun, and can be dropped

    def _add(self) -> _Connection:
        server = self._server
        connection = _Connection(server.config, server.server_state, server.lifespan.state)
        connection.watched, connection.since = self._open, time.monotonic()
        self._open.add(connection)
        return connection

    def _make_room(self) -> bool:
        if len(self._open) < self._most:
            return True
        now = self._look()
        if len(self._open) >= self._most:
            # A slow upload is worth more than an idle connection, but not more than one that has just come.
            unused = [c for c in self._open if c.phase is not Phase.WORKING and (c.transport or c.opening)]
            unused.sort(key=lambda c: (c.phase is not Phase.IDLE or now - c.since < FRESH_S, c.since))
            self._drop(unused[: 1 + self._most // 20])
        return len(self._open) < self._most

    def _look(self) -> float:
        now = time.monotonic()
        for each in self._open:
            each.look(now)
        return now

    def _drop(self, connections: list[_Connection]) -> None:
        for each in connections:
            each.drop()
        self._open.difference_update(connections)

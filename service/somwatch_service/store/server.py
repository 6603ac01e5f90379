"""Connections to a single Redis, a Cluster or a Sentinel's primary, behind one small interface.

Commands go straight to a connection. That gives the same raw replies from every kind of server, skips
the client's work on each stream entry, and rules out its retries, which repeat writes.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import hiredis
import redis
from redis.exceptions import (
    MovedError,
    NoPermissionError,
    OutOfMemoryError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from somwatch_service.store.errors import Denied, Full, Unavailable
from somwatch_service.store.urls import connector

Command = Sequence[str | bytes | int | float]

_SECTIONS = "server", "memory", "persistence", "errorstats"


class Server:
    """Thread-safe, and connected on first use."""

    def __init__(self, connect: Callable[[], Any]) -> None:
        self._connect = connect
        self._client: Any = None
        self._lock = threading.Lock()
        self._stale = False  # the cluster may have changed since its slots were last read

    @classmethod
    def from_url(cls, url: str) -> "Server":
        return cls(connector(url))

    @classmethod
    def in_memory(cls) -> "Server":
        import fakeredis

        client = fakeredis.FakeRedis(server=fakeredis.FakeServer(), protocol=2)
        return cls(lambda: client)

    def call(self, key: str, *command: str | bytes | int | float) -> Any:
        """One command's reply, from the node that holds `key`."""
        return self.run(key, command)[0]

    def run(self, key: str, *commands: Command) -> list[Any]:
        """The replies to several commands on one slot. They share a round trip, and are not atomic."""
        try:
            return self.send(key, *commands).replies()
        except Unavailable as error:
            if not isinstance(error.__cause__, MovedError):
                raise
        return self.send(key, *commands).replies()  # the first was redirected, so it did nothing

    def send(self, key: str, *commands: Command) -> "PendingReplies":
        """Start commands, so that Redis works on them while the caller does something else."""
        with self.translating():
            return PendingReplies(self, self._pool(key), commands)

    def now(self, key: str) -> datetime:
        """Redis's clock, which is the one that every process shares."""
        return clock(self.call(key, "TIME"))

    def info(self, key: str) -> dict[str, str]:
        """The node's version and figures; empty where INFO is not offered."""
        try:
            sections = self.run(key, *(("INFO", section) for section in _SECTIONS))
        except Unavailable as error:
            if not isinstance(error.__cause__, ResponseError):
                raise
            return {}
        return dict(line.split(":", 1) for line in b"".join(sections).decode().splitlines() if ":" in line)

    def on_one_node(self, key: str, other: str) -> bool:
        with self.translating():
            return self._pool(key) is self._pool(other)

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except (RedisError, RedisClusterException, OSError) as error:
            if isinstance(error, OutOfMemoryError):
                raise Full("Redis is full. Try again when the workers have caught up.") from error
            self._stale = True
            problem = "refused" if isinstance(error, ResponseError) else "is unreachable"
            kind = Denied if isinstance(error, NoPermissionError) else Unavailable
            raise kind(f"Redis {problem}: {str(error)[:200]}") from error

    def _pool(self, key: str) -> Any:
        client = self._client
        if client is None:
            # Outside the lock: while Redis is down, callers must not queue up for a timeout each.
            connected = self._connect()
            with self._lock:
                client = self._client = self._client or connected
        if not isinstance(client, redis.RedisCluster):
            return client.connection_pool
        cluster: Any = client
        if self._stale:
            self._stale = False
            cluster.nodes_manager.initialize()
        return cluster.get_redis_connection(cluster.get_node_from_key(key)).connection_pool


class PendingReplies:
    """Commands that have been sent. Call `replies`, to free the connection."""

    def __init__(self, server: Server, pool: Any, commands: Sequence[Command]) -> None:
        self._server, self._pool, self._count = server, pool, len(commands)
        self._connection = pool.get_connection()
        try:
            self._connection.send_packed_command([b"".join(map(_pack, commands))])
        except BaseException:
            self._abandon()
            raise

    def replies(self) -> list[Any]:
        with self._server.translating():
            try:
                replies = [self._connection.read_response() for _ in range(self._count)]
            except BaseException:
                self._abandon()
                raise
        self._pool.release(self._connection)
        return replies

    def _abandon(self) -> None:
        self._connection.disconnect()
        self._pool.release(self._connection)


def _pack(command: Command) -> bytes:
    """The client would spend a microsecond of Python on each argument, and a commit has thousands."""
    packed: bytes = hiredis.pack_command(tuple(command))  # type: ignore[arg-type]
    return packed


def clock(reply: Sequence[bytes]) -> datetime:
    """The reply to TIME."""
    return datetime.fromtimestamp(int(reply[0]), UTC).replace(microsecond=int(reply[1]))


def pairs(flat: Sequence[bytes]) -> dict[bytes, bytes]:
    """The fields of a hash or a stream entry."""
    return dict(zip(flat[::2], flat[1::2], strict=True))

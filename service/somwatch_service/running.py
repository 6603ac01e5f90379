"""Puts a process together from its settings: a Redis and the HTTP server."""

import asyncio
import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from typing import Any

from pydantic import SecretStr

from somwatch.errors import InputError
from somwatch_service.private_redis import private_redis, url_file
from somwatch_service.settings import ServiceSettings
from somwatch_service.store import Retention, Store, Unavailable

log = logging.getLogger("somwatch")

# Long enough for a Redis that was started at the same moment, short enough for a mistyped URL.
CONNECT_PATIENCE_S = 5.0

HTTP_OPTIONS: dict[str, Any] = {
    "log_config": None,
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
    "ws": "none",
    "timeout_graceful_shutdown": 5,
}


@contextmanager
def long_running() -> Iterator[None]:
    """Log to stderr, and make SIGTERM and Ctrl-C unwind the block, so that the worker checkpoints."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


@contextmanager
def open_store(settings: ServiceSettings) -> Iterator[Store]:
    """The store in the Redis that the settings name, else in a private one started for this block."""
    with ExitStack() as stack:
        if settings.redis_url:
            url, process = settings.redis_url.get_secret_value(), None
        else:
            private = private_redis(
                settings.data_dir,
                memory_mb=settings.private_redis_memory_mb,
                port=settings.private_redis_port,
                url_copy=settings.private_redis_url_copy,
            )
            url, process = stack.enter_context(private)
        store = Store.connect(url, settings.streams, _retention(settings))
        store.host = process
        stack.callback(store.close)
        for warning in _first_check(store):
            log.warning(warning)
        yield store


def _retention(settings: ServiceSettings) -> Retention:
    given = {field.name: getattr(settings, f"keep_{field.name}") for field in fields(Retention)}
    return Retention(**{name: count for name, count in given.items() if count is not None})


def _first_check(store: Store) -> list[str]:
    deadline = time.monotonic() + CONNECT_PATIENCE_S
    while True:
        try:
            return store.check()
        except Unavailable as error:
            if time.monotonic() > deadline:
                raise InputError(str(error)) from None
            time.sleep(0.25)


def running_redis_url(settings: ServiceSettings) -> str:
    """The Redis to join: the one named, else the private one of a `somwatch serve` on this machine."""
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    file = url_file(settings.data_dir)
    if not file.exists():
        raise InputError(
            f"No `somwatch serve` has run in {settings.data_dir}. Start one, or give --redis or --data-dir."
        )
    return file.read_text().strip()


def joining(settings: ServiceSettings) -> ServiceSettings:
    """The settings of a process that must not start a private Redis of its own."""
    return settings.model_copy(update={"redis_url": SecretStr(running_redis_url(settings))})


def listen(settings: ServiceSettings) -> socket.socket:
    """Take the HTTP port. This comes first, so that a taken port is reported before anything has started."""
    settings.check_exposure()
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        # Not yet listening: until the service can answer, a client is better refused than kept waiting.
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        where = f"{settings.host} port {settings.port}"
        raise InputError(f"Cannot listen on {where}: {error.strerror}. Try another --port.") from None
    return listener


def serve_http(
    store: Store, settings: ServiceSettings, listener: socket.socket, started: Callable[[str], None]
) -> None:
    """Answer requests until a signal arrives. `started` gets the service's URL once it can be reached."""
    import uvicorn

    from somwatch_service.api.app import create_app
    from somwatch_service.api.connections import Connections, connection_limit

    stopping, most = threading.Event(), connection_limit()

    class StoppableServer(uvicorn.Server):
        async def main_loop(self) -> None:
            async with asyncio.TaskGroup() as tasks:
                serving = tasks.create_task(Connections(self, most).serve(listener))
                await super().main_loop()
                serving.cancel()
            listener.close()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            stopping.set()  # Event streams never end by themselves, and would hold the shutdown up.
            await super().shutdown(sockets)

    config = uvicorn.Config(
        create_app(store, settings, stopping),
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
        **HTTP_OPTIONS,
    )
    config.load()
    listener.listen(config.backlog)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    started(f"{'https' if config.is_ssl else 'http'}://{host}:{listener.getsockname()[1]}/")
    StoppableServer(config).run(sockets=[])

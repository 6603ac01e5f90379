"""A limit on the whole of an HTTP call.

The client's own limits are on each read, which a receiver that drips its answer never reaches, and there is
none on looking up a name.
"""

import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Event, Thread
from typing import Any

from somwatch_service.delivery.attempt import Attempt, failed, timed_out

Trace = Callable[[str, dict[str, Any]], None]  # httpx's `trace` extension


def within(limit_s: float, call: Callable[[Trace], Attempt]) -> Attempt:
    """Make a call that passes `trace` to its requests. At the limit their connections are cut."""
    outcome: Future[Attempt] = Future()
    sockets: list[socket.socket] = []
    over = Event()

    def cut() -> None:
        while sockets:
            with suppress(OSError, IndexError), sockets.pop() as connection:
                connection.shutdown(socket.SHUT_RDWR)

    def trace(step: str, details: dict[str, Any]) -> None:
        if step.endswith("connect_tcp.started"):
            cut()  # the request before, for whose end a server of one thread would wait
        elif step.endswith("connect_tcp.complete"):
            # A copy, since TLS takes the original over.
            sockets.append(details["return_value"].get_extra_info("socket").dup())
            if over.is_set():
                cut()

    def run() -> None:
        try:
            outcome.set_result(call(trace))
        except Exception as error:
            outcome.set_result(failed(error))

    Thread(target=run, name="somwatch-call", daemon=True).start()
    try:
        return outcome.result(limit_s)
    except TimeoutError:
        return timed_out(limit_s)
    finally:
        over.set()
        cut()

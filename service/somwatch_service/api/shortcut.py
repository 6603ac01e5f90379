"""Answering small plain requests to classify on their connection, with no task and in one write.

For one reading, the way through ASGI costs as much as the detector. The shortcut refuses nothing: a request
that it cannot answer with 200 goes on to the application as it came.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from somwatch_service.api.classify import Classifier
from somwatch_service.api.guard import REPLY_HEADERS, Guard
from somwatch_service.api.upgrades import NoUpgradeProtocol

# What uvicorn reads before the application asks. It is about a millisecond of work for the event loop.
SMALL_BYTES = HIGH_WATER_LIMIT

_HEADER = b"%b: %b\r\n"
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n" + b"".join(
    _HEADER % each for each in REPLY_HEADERS
)


@dataclass(frozen=True)
class Application:
    """The ASGI application, with the parts of it that the shortcut uses."""

    guard: Guard
    classifier: Classifier

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.guard(scope, receive, send)


class ShortcutProtocol(NoUpgradeProtocol):
    """For a server of an `Application`."""

    _held: RequestResponseCycle | None = None  # until its body has come

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        if cycle.more_body and not cycle.waiting_for_100_continue and self._may_take(cycle.scope):
            self._held = cycle
        else:
            super()._start_asgi_task(cycle, app)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if cycle := self._held:
            self._held = None
            classifier = self._application.classifier
            classifier.answer_soon(bytes(cycle.body), self.client, partial(self._reply, cycle))

    @property
    def _application(self) -> Application:
        return self.config.app  # type: ignore[return-value]

    def _may_take(self, scope: Any) -> bool:
        if scope["path"] != "/v1/classify" or scope["method"] != "POST" or scope["query_string"]:
            return False
        try:
            self._application.guard.check(scope)
        except HTTPException:
            return False
        return bool(0 < scope["body_bytes"] <= SMALL_BYTES)

    def _reply(self, cycle: RequestResponseCycle, body: bytes | None) -> None:
        if self.transport.is_closing():
            return
        if not body or self.flow.write_paused:  # a client that takes no replies must be kept waiting
            super()._start_asgi_task(cycle, self.app)
            return
        own = [_HEADER % each for each in cycle.default_headers]
        if not cycle.keep_alive:
            own.append(b"connection: close\r\n")
        self.transport.write(b"%b%bcontent-length: %d\r\n\r\n%b" % (_HEAD, b"".join(own), len(body), body))
        cycle.response_started = cycle.response_complete = True
        if not cycle.keep_alive:
            self.transport.close()
        self.on_response_complete()

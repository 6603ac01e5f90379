"""How many costly requests a process takes on at once.

They wait their turn here, with their bodies unread and without a thread, so that no number of them can
exhaust memory or keep an acknowledgement waiting.
"""

import asyncio
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from somwatch_service.api import limits


@dataclass(frozen=True)
class _Lane:
    what: str
    places: asyncio.Semaphore
    waits: bool = True


class Admission:
    """ASGI middleware, behind the guard."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._listeners = _Lane("event listeners", asyncio.Semaphore(limits.EVENT_LISTENERS), waits=False)
        self._uploads = _Lane("model uploads", asyncio.Semaphore(1))
        self._lessons = _Lane("models being taught or compared", asyncio.Semaphore(1))
        self._large = _Lane("large requests", asyncio.Semaphore(limits.LARGE_REQUESTS))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        lane = self._lane(scope) if scope["type"] == "http" else None
        if lane is None:
            return await self._app(scope, receive, send)
        try:
            async with asyncio.timeout(limits.TURN_S if lane.waits else 0):
                await lane.places.acquire()
        except TimeoutError:
            detail = f"This process is at its limit of {lane.what}. Try again shortly."
            return await JSONResponse({"detail": detail}, 429, {"Retry-After": "2"})(scope, receive, send)
        try:
            return await self._app(scope, _in_time(receive), send)
        finally:
            lane.places.release()

    def _lane(self, scope: Scope) -> _Lane | None:
        path, size = scope["path"], scope["body_bytes"]
        if path in limits.READINGS_PATHS:
            return None if 0 <= size <= limits.OTHER_BYTES else self._large
        if path == "/v1/events":
            return self._listeners
        if limits.is_upload(path):
            return self._uploads
        if (path.startswith("/v1/alarms/") and path.endswith("/teach")) or (
            path.startswith("/v1/models/") and path.endswith("/comparison")
        ):
            return self._lessons
        return None


def _in_time(receive: Receive) -> Receive:
    """Give a body a deadline, so that a sender that has stalled gives up its place."""
    deadline: float | None = asyncio.get_running_loop().time() + limits.BODY_S

    async def receive_in_time() -> Message:
        nonlocal deadline
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"The body took more than {limits.BODY_S} s to arrive.") from None
        if not message.get("more_body"):
            deadline = None  # a streamed reply goes on listening for a disconnection
        return message

    return receive_in_time

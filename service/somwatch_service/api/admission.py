"""How many costly requests a process takes on at once.

They wait their turn here, with their bodies unread and without a thread, so that no number of them can
exhaust memory or keep an acknowledgement waiting.
"""

import asyncio

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from somwatch_service.api import limits
from somwatch_service.api.policy import Lane

_BY_SIZE = Lane.READINGS, Lane.CLASSIFYING  # in which a small request need not wait


class Admission:
    """ASGI middleware, behind the guard."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        places = {Lane.LISTENERS: limits.EVENT_LISTENERS} | dict.fromkeys(_BY_SIZE, limits.LARGE_REQUESTS)
        self._places = {lane: asyncio.Semaphore(places.get(lane, 1)) for lane in Lane}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        lane = scope["policy"].lane if scope["type"] == "http" else None
        if lane is None or (lane in _BY_SIZE and _is_small(scope)):
            return await self._app(scope, receive, send)
        try:
            async with asyncio.timeout(0 if lane is Lane.LISTENERS else limits.TURN_S):
                await self._places[lane].acquire()
        except TimeoutError:
            detail = f"This process is at its limit of {lane.value}. Try again shortly."
            return await JSONResponse({"detail": detail}, 429, {"Retry-After": "2"})(scope, receive, send)
        try:
            return await self._app(scope, _in_time(receive), send)
        finally:
            self._places[lane].release()


def _is_small(scope: Scope) -> bool:
    """A packed body may unpack to any size."""
    packed = any(name == b"content-encoding" and value != b"identity" for name, value in scope["headers"])
    return not packed and bool(0 <= scope["body_bytes"] <= limits.OTHER_BYTES)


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

"""Every failure as `{"detail": "the cause"}` with a fitting status."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from somwatch.alarms import ActionRefused
from somwatch.errors import InputError
from somwatch_service.api.replies import Error, Json
from somwatch_service.store import Conflict, NotFound, Unavailable
from somwatch_service.validation import describe

RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request is refused, for the reason in `detail`."},
    503: {"model": Error, "description": "Redis is unreachable or full. Try again."},
}
_STATUS = {NotFound: 404, ActionRefused: 409, Conflict: 409, InputError: 422, Unavailable: 503}


def status_for(error: Exception) -> int:
    return next(status for kind, status in _STATUS.items() if isinstance(error, kind))


def _reply(status: int, detail: str) -> Json:
    headers = {"Retry-After": "2"} if status == 503 else None
    # A message may quote a lone surrogate from the request.
    return Json(Error(detail.encode(errors="replace").decode()), status, headers)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    @app.exception_handler(Unavailable)
    async def expected(_: Request, error: Exception) -> Json:
        return _reply(status_for(error), str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Json:
        if isinstance(error.body, bytes):
            return _reply(422, "Send the body as JSON, with the header `Content-Type: application/json`.")
        return _reply(422, describe(error.errors()))

    @app.exception_handler(404)
    async def nowhere(request: Request, _: Exception) -> Json:
        return _reply(404, f"There is nothing at {request.scope['path']!r:.80}. /docs lists the routes.")

    @app.exception_handler(405)
    async def other_method(request: Request, error: HTTPException) -> Json:
        detail = f"{request.scope['path']!r:.80} does not take {request.method}. /docs lists the routes."
        return Json(Error(detail), 405, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, __: Exception) -> Json:
        return _reply(400, "The connection closed before the body was complete.")

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> Json:
        return _reply(500, "An internal error. The service's log has the details.")

"""`POST /v1/classify`.

Most requests are plain: every sensor of the default model, as numbers. Those are decoded by a parser
made for that model, and the small ones are answered on the event loop, ahead of the router. Small
requests that arrive together share one pass of the detector, whose cost for one reading is nearly all
the fixed cost of the call.
"""

import asyncio
import math
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from somwatch.detection.verdicts import Verdicts
from somwatch.errors import InputError
from somwatch.recordings.recording import Recording
from somwatch_service.api import limits
from somwatch_service.api.context import RawBody
from somwatch_service.api.readings import READINGS_SCHEMA, parse_readings, request_body
from somwatch_service.api.replies import Json, Verdict, encode
from somwatch_service.store import Store, Unavailable, parse_time, parse_value
from somwatch_service.store.entries import DEFAULT_ASSET, asset_name

if TYPE_CHECKING:
    from somwatch import Model

router = APIRouter(tags=["Readings"])

SMALL_BYTES = 64 * 2**10  # about a millisecond of work, which the event loop can spare
RECHECK_S = 0.25  # how long another process's activation can go unnoticed

# Built and encoded several times faster than a dict.
_Row = msgspec.defstruct("Row", [field.name for field in fields(Verdict)], gc=False)


@dataclass(frozen=True)
class Classified:
    results: list[Verdict]
    notes: tuple[str, ...]


def _rows(verdicts: Verdicts) -> list[Any]:
    columns = verdicts.to_columns()
    return list(map(_Row, *[columns[name] for name in _Row.__struct_fields__]))


@dataclass(slots=True)
class _Window:
    """One plain request: a time and the packed values of each reading, and then its reply."""

    times: list[float]
    values: list[bytes]
    reply: bytes = b""


class _PlainReader:
    """Answers the plain requests for one model."""

    def __init__(self, model: "Model") -> None:
        self.model = model
        self._waiting: list[_Window] = []  # used on the event loop only
        names = {f"s{index}": sensor for index, sensor in enumerate(model.sensors)}
        members: list[Any] = [*((name, float) for name in names), ("time", float | str | None, None)]
        try:
            reading = msgspec.defstruct(
                "Reading", members, rename=names, forbid_unknown_fields=True, gc=False
            )
        except ValueError:  # msgspec takes no name that JSON would escape
            self._decoder = None
        else:
            window = Annotated[list[reading], msgspec.Meta(min_length=1, max_length=limits.READINGS)]  # type: ignore[valid-type]
            self._decoder = msgspec.json.Decoder(msgspec.defstruct("Request", [("readings", window)]))
        self._pack = struct.Struct(f"{len(names)}d").pack
        # The first call loads the kernels, which must not happen on the event loop.
        model.classify(np.zeros((1, len(names))))

    def read(self, body: bytes) -> _Window | None:
        """None unless the request is plain."""
        if self._decoder is None:
            return None
        try:
            readings: list[Any] = self._decoder.decode(body).readings  # type: ignore[attr-defined]
            times = _times([reading.time for reading in readings]) or [math.nan] * len(readings)
        except (ValueError, RecursionError):
            return None
        return _Window(times, [self._pack(*row[:-1]) for row in map(msgspec.structs.astuple, readings)])

    def answer(self, windows: Sequence[_Window]) -> None:
        """Give each window its reply. Each has a fresh state of its own, so none affects another."""
        slots = [slot for slot, window in enumerate(windows) for _ in window.times]
        times = [seconds for window in windows for seconds in window.times]
        packed = bytearray().join([row for window in windows for row in window.values])
        values = np.frombuffer(packed).reshape(len(slots), -1)
        rows = iter(_rows(self.model.advance(self.model.new_states(len(windows)), slots, times, values)))
        for window in windows:
            window.reply = encode(Classified(list(islice(rows, len(window.times))), ()))

    async def answer_in_company(self, window: _Window) -> None:
        """Answer a window along with the others that the event loop has ready. It waits for no more."""
        self._waiting.append(window)
        await asyncio.sleep(0)
        if not window.reply and self._waiting:
            together, self._waiting = self._waiting, []
            self.answer(together)


_plain_reader = lru_cache(maxsize=16)(_PlainReader)


def _times(given: list[Any]) -> list[float] | None:
    untimed = given.count(None)
    if untimed == len(given):
        return None
    if untimed:
        raise InputError(f"Reading {given.index(None) + 1} has no time. Give every reading one, or none.")
    return [parse_time(stamp) for stamp in given]


class Classifier:
    """Finds the model for a request. It remembers the default one, so as not to ask Redis every time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._default: _PlainReader | None = None
        self._recheck_at = 0.0

    def remembered(self) -> _PlainReader | None:
        return self._default if time.monotonic() < self._recheck_at else None

    def forget(self) -> None:
        self._default = None

    def answer(self, body: bytes, name: str | None) -> bytes:
        reader = _plain_reader(self._store.models.load(name)[1]) if name else self._default_reader()
        if window := reader.read(body):
            reader.answer([window])
            return window.reply
        if not (readings := parse_readings(body)):
            return encode(Classified([], ()))
        assets = [asset_name(reading.pop("asset", None)) for reading in readings]
        model = reader.model if name or set(assets) == {DEFAULT_ASSET} else self._model_of(set(assets))
        verdicts = model.score(_as_recording(readings, assets, model))
        return encode(Classified(_rows(verdicts), verdicts.notes))

    def _default_reader(self) -> _PlainReader:
        # Set first, so that while Redis hangs only a few requests wait for it.
        self._recheck_at = time.monotonic() + RECHECK_S
        reader = self._default
        try:
            reader = self._default = _plain_reader(self._store.models.load()[1])
        except Unavailable:
            # Classifying needs only the model, and /readyz reports the outage.
            if reader is None:
                raise
        return reader

    def _model_of(self, assets: set[str]) -> "Model":
        catalog = self._store.models.catalog()
        names = {version.name for version in map(catalog.resolve, assets) if version}
        if len(names) > 1:
            raise InputError("These assets have different models. Send their readings separately.")
        return self._store.models.load(next(iter(names), None))[1]


def _as_recording(readings: list[dict[str, Any]], assets: list[str], model: "Model") -> Recording:
    times = _times([reading.pop("time", None) for reading in readings])
    names = tuple(dict.fromkeys(name for reading in readings for name in reading))
    if len(readings) * max(len(names), len(model.sensors)) > limits.VALUES:
        raise HTTPException(
            413, f"Readings times sensors may be at most {limits.VALUES:,}. Send these in parts."
        )
    values = np.array([[parse_value(reading.get(name)) for name in names] for reading in readings], float)
    seconds = None if times is None else np.array(times)
    return Recording(names, values, seconds, assets=np.array(assets, dtype=object), name="The request")


@router.post("/classify", response_model=Classified, openapi_extra=request_body(READINGS_SCHEMA))
def classify(
    request: Request,
    body: RawBody,
    model: Annotated[str | None, Query(description="By default, the model of the readings' asset.")] = None,
) -> Response:
    """Judge one reading or a window of them, with no other history. Changes nothing."""
    return Response(request.app.state.classifier.answer(body, model), media_type=Json.media_type)


class Shortcut:
    """ASGI middleware that answers small plain requests itself, and passes every other one on."""

    def __init__(self, app: ASGIApp, classifier: Classifier) -> None:
        self._app = app
        self._classifier = classifier

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (
            scope.get("path") == "/v1/classify"
            and scope["method"] == "POST"
            and not scope["query_string"]
            and 0 < scope["body_bytes"] <= SMALL_BYTES
            and (reader := self._classifier.remembered())
        ):
            return await self._app(scope, receive, send)

        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())
        if window := reader.read(b"".join([part.get("body", b"") for part in parts])):
            await reader.answer_in_company(window)
        if window and window.reply:
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(window.reply))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            return await send({"type": "http.response.body", "body": window.reply})

        unread = parts[::-1]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)

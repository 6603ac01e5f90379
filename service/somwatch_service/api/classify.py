"""`POST /v1/classify`.

Most requests are plain: every sensor of the default model, as numbers. Those are decoded by a parser
made for that model, and the small ones are answered on the event loop, ahead of the router. Small
requests that arrive together share one pass of the detector, whose cost for one reading is nearly all
the fixed cost of the call.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from somwatch.detection.model import LoneReadings
from somwatch.detection.teaching import with_baselines
from somwatch.detection.verdicts import FIELD_TYPES, FIELDS, Verdicts
from somwatch.errors import InputError
from somwatch.recordings.recording import DEFAULT_ASSET
from somwatch_service.api import limits
from somwatch_service.api.context import RawBody
from somwatch_service.api.policy import Lane, Policy
from somwatch_service.api.readings import READINGS_SCHEMA, parse_readings, request_body
from somwatch_service.api.replies import Json, encode
from somwatch_service.api.tags import by_sensor
from somwatch_service.baselines import in_force
from somwatch_service.ingest.json_readings import plain_json
from somwatch_service.ingest.readings import Reading, Sensors
from somwatch_service.ingest.tags import TagRouter
from somwatch_service.ingest.window import as_recording, window_columns, window_times
from somwatch_service.names import asset_name
from somwatch_service.settings import AccessRole
from somwatch_service.store import Store, Unavailable
from somwatch_service.store.served_tags import ServedTags

if TYPE_CHECKING:
    from somwatch import Model

router = APIRouter(tags=["Readings"])

SMALL_BYTES = 64 * 2**10  # about a millisecond of work, which the event loop can spare
LOOK_EVERY = 8  # once this many have come alone, only one in so many looks for others to share a pass with
RECHECK_S = 0.25  # how long another process's activation can go unnoticed

# A verdict as the schema describes it, and as it is built: several times faster than a dict.
_ABOUT = {"__doc__": "What the detector says about one reading. A field with no value is null."}
Verdict = make_dataclass("Verdict", FIELD_TYPES.items(), namespace=_ABOUT, frozen=True)
_Row = msgspec.defstruct("Row", list(FIELDS), gc=False)


@dataclass(frozen=True)
class Classified:
    """`assets` is there only if the readings had tags. It says whose each result is."""

    results: list[Verdict]  # type: ignore[valid-type]
    notes: tuple[str, ...]
    assets: tuple[str, ...] = ()


def _reply(results: list[Any], notes: Sequence[str] = (), **more: object) -> bytes:
    return encode({"results": results, "notes": notes, **more})


def _rows(verdicts: Verdicts) -> list[Any]:
    return list(map(_Row, *verdicts.to_columns().values()))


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
        self.sensors, self._json = Sensors.of(model), plain_json(model.sensors)
        self._lone, self._alone = LoneReadings(model), 0  # the same; requests since two last came together
        self.tags = TagRouter([model.tags], lambda _: model.sensors)
        # The first call loads the kernels, which must not happen on the event loop.
        model.classify(np.zeros((1, len(model.sensors))))

    def read(self, body: bytes) -> _Window | None:
        """None unless the request is plain."""
        stamps, values = self._json.request(body) or ([], [])
        if not 0 < len(values) <= limits.READINGS:
            return None
        try:
            return _Window(window_times(stamps) or [math.nan] * len(values), values)
        except InputError:  # which the route will report
            return None

    def answer(self, windows: Sequence[_Window]) -> None:
        """Give each window its reply. Each has a fresh state of its own, so none affects another."""
        slots = [slot for slot, window in enumerate(windows) for _ in window.times]
        times = [seconds for window in windows for seconds in window.times]
        packed = bytearray().join([row for window in windows for row in window.values])
        values = np.frombuffer(packed).reshape(len(slots), -1)
        rows = iter(_rows(self.model.advance(self.model.new_states(len(windows)), slots, times, values)))
        for window in windows:
            window.reply = _reply(list(islice(rows, len(window.times))))

    async def answer_in_micro_batch(self, window: _Window) -> None:
        """Answer a window along with the others that the event loop has ready. It waits for no more."""
        self._waiting.append(window)
        if self._alone < LOOK_EVERY or self._alone % LOOK_EVERY == 0:
            await asyncio.sleep(0)
        if not window.reply and self._waiting:
            together, self._waiting = self._waiting, []
            self._alone = self._alone + 1 if len(together) == 1 else 0
            if len(together) == len(window.times) == 1:
                verdicts = self._lone.classify(window.times[0], np.frombuffer(window.values[0]))
                window.reply = _reply(_rows(verdicts))
            else:
                self.answer(together)


_plain_reader = lru_cache(maxsize=16)(_PlainReader)


class Classifier:
    """Finds the model for a request. It remembers the default one, so as not to ask Redis every time."""

    def __init__(self, store: Store, tags: ServedTags) -> None:
        self._store, self._tags = store, tags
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
            return _reply([])
        tags = reader.tags if name else self._served_tags(reader)
        split = by_sensor(tags, readings) if tags else None
        readings, notes = split or (readings, [])
        assets = [asset_name(reading.get("asset")) for reading in readings]
        if not name and set(assets) != {DEFAULT_ASSET}:
            reader = _plain_reader(self._model_of(set(assets)))
        matched = [Reading(reading, reader.sensors) for reading in readings]
        columns = window_columns(matched)
        if len(readings) * max(len(columns), len(reader.model.sensors)) > limits.VALUES:
            detail = f"Readings times sensors may be at most {limits.VALUES:,}. Send these in parts."
            raise HTTPException(413, detail)
        model = reader.model
        if any("asset" in reading for reading in readings):  # other requests are answered without Redis
            model = with_baselines(model, in_force(self._store, assets, model))
        recording = as_recording(matched, assets, columns)
        verdicts = model.scorer().score(recording)
        whose = {"assets": recording.assets} if split else {}
        return _reply(_rows(verdicts), [*notes, *verdicts.notes], **whose)

    def _served_tags(self, default: _PlainReader) -> TagRouter | None:
        try:
            return self._tags.router()
        except Unavailable:  # as for the model itself
            return default.tags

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


@router.post("/classify", response_model=Classified, openapi_extra=request_body(READINGS_SCHEMA))
@Policy(AccessRole.READ, limits.READINGS_BYTES, Lane.CLASSIFYING)
def classify(
    request: Request,
    body: RawBody,
    model: Annotated[str | None, Query(description="By default, the model of the readings' asset.")] = None,
) -> Response:
    """Judge one reading or a window of them, with no other history. Changes nothing."""
    return Response(request.app.state.classifier.answer(body, model), media_type=Json.media_type)


class FastPath:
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
            await reader.answer_in_micro_batch(window)
        if window and window.reply:
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(window.reply))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            return await send({"type": "http.response.body", "body": window.reply})

        unread = parts[::-1]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)

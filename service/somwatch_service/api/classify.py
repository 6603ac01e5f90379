"""`POST /v1/classify`.

Most requests are plain: every sensor of the default model, as numbers. Those are decoded by a parser
made for that model, and the small ones are answered on the event loop, by `shortcut.py`. Small
requests that arrive together share one pass of the detector, whose cost for one reading is nearly all
the fixed cost of the call.
"""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, make_dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response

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


class _Window(NamedTuple):
    """One plain request: a time and the packed values of each reading."""

    times: list[float]
    values: list[bytes]


_Answered = Callable[[bytes | None], None]


class _PlainReader:
    """Answers the plain requests for one model."""

    def __init__(self, model: "Model") -> None:
        self.model = model
        self._waiting: list[tuple[_Window, _Answered]] = []  # used on the event loop only
        self._last_client: object = None
        self.sensors, self._json = Sensors.of(model), plain_json(model.sensors)
        self.tags = TagRouter([model.tags], lambda _: model.sensors)
        # The first call loads the kernels, which must not happen on the event loop.
        model.classify(np.zeros((1, len(model.sensors))))
        self._lone = LoneReadings(model)  # used on the event loop only

    def read(self, body: bytes) -> _Window | None:
        """None unless the request is plain."""
        stamps, values = self._json.request(body) or ([], [])
        if not 0 < len(values) <= limits.READINGS:
            return None
        try:
            return _Window(window_times(stamps) or [math.nan] * len(values), values)
        except InputError:  # which the route will report
            return None

    def answer(self, windows: Sequence[_Window]) -> list[bytes]:
        """A reply to each window. Each has a fresh state of its own, so none affects another."""
        slots = [slot for slot, window in enumerate(windows) for _ in window.times]
        times = [seconds for window in windows for seconds in window.times]
        packed = bytearray().join([row for window in windows for row in window.values])
        values = np.frombuffer(packed).reshape(len(slots), -1)
        rows = iter(_rows(self.model.advance(self.model.new_states(len(windows)), slots, times, values)))
        return [_reply(list(islice(rows, len(window.times)))) for window in windows]

    def answer_in_micro_batch(self, window: _Window, client: object, answered: _Answered) -> None:
        """Answer a window along with the others that the event loop has ready. It waits for no more.

        A client that also sent the last one has no company, and is answered at once.
        """
        alone, self._last_client = client == self._last_client, client
        self._waiting.append((window, answered))
        if len(self._waiting) > 1:
            return
        if alone:
            self._answer_waiting()
        else:
            asyncio.get_running_loop().call_soon(self._answer_waiting)

    def _answer_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        replies: Sequence[bytes | None] = [None] * len(waiting)
        try:
            (times, values), _ = waiting[0]
            if len(waiting) == len(times) == 1:
                replies = [_reply(_rows(self._lone.classify(times[0], np.frombuffer(values[0]))))]
            else:
                replies = self.answer([window for window, _ in waiting])
        finally:
            for (_, answered), reply in zip(waiting, replies, strict=True):
                answered(reply)


_plain_reader = lru_cache(maxsize=16)(_PlainReader)


class Classifier:
    """Finds the model for a request. It remembers the default one, so as not to ask Redis every time."""

    def __init__(self, store: Store, tags: ServedTags) -> None:
        self._store, self._tags = store, tags
        self._default: _PlainReader | None = None
        self._recheck_at = 0.0

    def answer_soon(self, body: bytes, client: object, answered: _Answered) -> None:
        """On the event loop. `answered` gets the reply, or None if this takes more than the model at hand."""
        reader = self._default if time.monotonic() < self._recheck_at else None
        if reader and (window := reader.read(body)):
            reader.answer_in_micro_batch(window, client, answered)
        else:
            answered(None)

    def forget(self) -> None:
        self._default = None

    def answer(self, body: bytes, name: str | None) -> bytes:
        reader = _plain_reader(self._store.models.load(name)[1]) if name else self._default_reader()
        if window := reader.read(body):
            return reader.answer([window])[0]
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

"""Readings in: the body that two routes share, and the route that appends it to a stream."""

import gzip
import io
import zlib
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, HTTPException, Request

from somwatch.errors import InputError
from somwatch_service.api import limits
from somwatch_service.api.context import RawBody, TheStore
from somwatch_service.api.policy import Lane, Policy
from somwatch_service.api.replies import Json, encode
from somwatch_service.api.tags import by_tag
from somwatch_service.ingest import telegraf
from somwatch_service.ingest.entries import json_entry
from somwatch_service.ingest.json_readings import parse_request
from somwatch_service.settings import AccessRole

router = APIRouter(tags=["Readings"])

_REFUSED_SHOWN = 20  # of one request's metrics, as dead letters
_OBJECTS_PER_READING = 3  # a Telegraf metric, its tags and its fields

READINGS_SCHEMA = {
    "type": "object",
    "required": ["readings"],
    "properties": {
        "readings": {
            "type": "array",
            "maxItems": limits.READINGS,
            "items": {
                "type": "object",
                "properties": {
                    "asset": {"type": "string"},
                    "time": {"type": ["string", "number"], "description": "ISO 8601, or since the epoch."},
                    "quality": {"type": ["string", "number", "boolean"], "description": "Of all its values."},
                },
                "additionalProperties": {
                    "type": ["number", "string", "boolean", "null"],
                    "description": "A value by sensor.",
                },
            },
        }
    },
}
_TELEGRAF_SCHEMA = {
    "type": "object",
    "required": ["metrics"],
    "properties": {"metrics": {"type": "array", "items": telegraf.Metric.model_json_schema()}},
}


def request_body(schema: dict[str, Any], media_type: str = "application/json") -> dict[str, Any]:
    """The OpenAPI entry for a body that its route reads by itself."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def parse_readings(body: bytes) -> list[dict[str, Any]]:
    """The readings in a request's body, within the limit on their number."""
    too_many = HTTPException(413, f"One request may hold {limits.READINGS:,} readings. Send these in parts.")
    # Counted before parsing, because megabytes of `{}` would take a hundred times their size in memory.
    if body.count(b"{") + body.count(b"[") > _OBJECTS_PER_READING * (limits.READINGS + 1):
        raise too_many
    readings = parse_request(body)
    if len(readings) > limits.READINGS:
        raise too_many
    return readings


def _unpacked(body: bytes, encoding: str) -> bytes:
    """The same limit holds for a body once it is unpacked."""
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise HTTPException(415, f"The Content-Encoding {encoding!r:.40} is not read. Send gzip or identity.")
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            body = file.read(limits.READINGS_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The body is not gzip: {error}.") from None
    if len(body) > limits.READINGS_BYTES:
        raise HTTPException(413, f"Unpacked, the body is larger than {limits.READINGS_BYTES:,} bytes.")
    return body


def _sifted(metrics: telegraf.Metrics) -> tuple[list[dict[str, Any]], list[tuple[dict[str, Any], str]]]:
    """The readings that can be appended, and the others with why not."""
    good, bad = [], []
    for reading in metrics:
        try:
            json_entry(reading)
        except InputError as error:
            bad.append((reading, str(error)))
        else:
            good.append(reading)
    return good, bad


@dataclass(frozen=True)
class Accepted:
    """`notes` is there only if some names or some of Telegraf's metrics were left out."""

    accepted: int
    notes: tuple[str, ...] = ()


@router.post(
    "/readings",
    response_model=Accepted,
    openapi_extra=request_body({"anyOf": [READINGS_SCHEMA, _TELEGRAF_SCHEMA]}),
)
@Policy(AccessRole.OPERATE, limits.READINGS_BYTES, Lane.READINGS)
def append_readings(request: Request, store: TheStore, body: RawBody, stream: str | None = None) -> Json:
    """Append readings to their assets' streams. If any reading is malformed, none is written.

    The body may be gzipped. It may also be Telegraf's JSON, of which the good metrics are kept.
    """
    readings = parse_readings(_unpacked(body, request.headers.get("content-encoding", "").lower()))
    readings, refused = _sifted(readings) if isinstance(readings, telegraf.Metrics) else (readings, [])
    tags = request.app.state.tags.router()
    split, notes = by_tag(tags, readings) if tags else (readings, [])
    store.append(split, stream)
    if refused:  # Telegraf shows no reply, so they go on to become dead letters
        entries = [("data", encode(reading)) for reading, _ in refused[:_REFUSED_SHOWN]]
        store.add_entries(stream or next(iter(store.streams())), entries)
        notes.append(f"{len(refused):,} of the readings were left out. The first: {refused[0][1]}")
    return Json({"accepted": len(readings)} | ({"notes": notes} if notes else {}))

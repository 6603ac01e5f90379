"""JSON replies, and the shapes of those that are not simply a record of the store."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np
from starlette.responses import Response


@dataclass(frozen=True)
class Error:
    detail: str


@dataclass(frozen=True)
class Blamed:
    sensor: str
    actual: float | None
    expected: float | None


@dataclass(frozen=True)
class Verdict:
    """What the detector says about one reading. A field with no value is null."""

    time: str | None
    bmu: int | None
    cluster: int | None
    state: str
    score: float | None
    abnormal: bool
    fault: str | None
    drift_fault: str | None
    drift_progress: float | None
    drift_eta_s: float | None
    alarms: list[str]
    drift_eta_low_s: float | None
    drift_eta_high_s: float | None
    confidence: float | None
    runner_up: str | None
    runner_up_confidence: float | None
    faulty_sensor: str | None
    reason: str | None
    blamed: list[Blamed]


def fields_of(record: Any) -> dict[str, Any]:
    """A dataclass's fields, to extend it with more. `asdict` would convert the records inside as well."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


encode = msgspec.json.Encoder(enc_hook=_plain).encode


class Json(Response):
    """A reply made straight from records and arrays, NaN as null.

    Routes return this and name their `response_model` for the documentation only: validating a thousand
    records that the store has just typed would take most of the request's time.
    """

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return encode(content)

"""JSON replies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from starlette.responses import Response


@dataclass(frozen=True)
class Error:
    detail: str


def fields_of(record: Any) -> dict[str, Any]:
    """A dataclass's fields, to extend it with more. `asdict` would convert the records inside as well."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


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

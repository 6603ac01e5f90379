"""The one reader of readings in JSON, for the stream, `POST /v1/readings` and classify.

`parse_json` takes anything. `PlainJson` is its fast path for readings that hold only numbers under the
model's own names. It decides nothing: whatever is not plain is left to `parse_json`.
"""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from somwatch.errors import InputError
from somwatch_service.ingest import telegraf
from somwatch_service.ingest.readings import QUALITY_FIELDS

ABSENT = math.inf  # which JSON cannot spell. Such a sensor may be there under a slightly different name
NOT_PLAIN = (msgspec.DecodeError, UnicodeError, RecursionError)

_Stamp = float | str | None


def parse_json(text: bytes | str, what: str) -> Any:
    try:
        return from_json(text)  # NaN and Infinity are accepted, since Python's own json writes them
    except ValueError as error:
        raise InputError(f"{what}: {error}.") from None


def parse_request(body: bytes) -> list[dict[str, Any]]:
    """The readings in a request's body, which is ours or Telegraf's."""
    return readings_in(parse_json(body, "The body is not JSON"))


def readings_in(content: object) -> list[dict[str, Any]]:
    """The same, of a body that has been parsed."""
    match content:
        case {"readings": list(readings)} if all(isinstance(reading, dict) for reading in readings):
            return readings
        case {"metrics": metrics}:
            return telegraf.to_readings(metrics)
        case {"fields": _}:  # Telegraf with use_batch_format = false
            return telegraf.to_readings([content])
    raise InputError('The body must have the form {"readings": [{"SENSOR": 1.5, ...}, ...]}.')


class JsonColumns(NamedTuple):
    """Readings as columns. One that is not plain has only ABSENT values."""

    assets: list[str | None]
    stamps: list[_Stamp]
    qualities: list[list[Any]]  # a column for each field that may hold one
    values: NDArray[np.float64]  # (readings, sensors)


class PlainJson:
    """Types that msgspec fills straight from JSON, made for one list of sensors."""

    def __init__(self, sensors: tuple[str, ...]) -> None:
        self._width = len(sensors)
        self._pack = struct.Struct(f"{len(sensors)}d").pack
        names = {f"s{index}": sensor for index, sensor in enumerate(sensors)}
        time = ("time", _Stamp, None)
        header = [("asset", str | None, None), time, ("partial", None, None)]
        header += [(name, str | float | None, None) for name in QUALITY_FIELDS if name not in sensors]
        self._header = len(header)
        try:
            loose = _struct([*header, *((name, float | None, ABSENT) for name in names)], rename=names)
            exact = _struct(
                [*((name, float) for name in names), time], rename=names, forbid_unknown_fields=True
            )
        except ValueError:  # msgspec takes no name with a quote or a backslash, nor one of the header's
            loose = _struct([*header, *((name, None, ABSENT) for name in names)])
            exact = None
        self._blank = loose()
        self._entry = msgspec.json.Decoder(loose).decode
        self._request = exact and msgspec.json.Decoder(_struct([("readings", list[exact])])).decode  # type: ignore[valid-type]

    def entries(self, payloads: Sequence[bytes]) -> JsonColumns:
        """The JSON objects of some stream entries."""
        # Each is packed at once: a whole batch's floats, as objects, would not fit in the processor's cache.
        decode, pack, as_tuple, first = self._entry, self._pack, msgspec.structs.astuple, self._header
        headers: list[Any] = []
        rows = []
        for payload in payloads:
            try:
                cells = as_tuple(decode(payload))
            except NOT_PLAIN:
                cells = as_tuple(self._blank)
            headers += cells[:first]
            try:
                rows.append(pack(*cells[first:]))
            except struct.error:  # a null
                rows.append(pack(*[math.nan if cell is None else cell for cell in cells[first:]]))
        assets, stamps, _, *qualities = (headers[column::first] for column in range(first))
        values = np.frombuffer(bytearray().join(rows)).reshape(len(rows), self._width)
        return JsonColumns(assets, stamps, qualities, values)

    def request(self, body: bytes) -> tuple[list[_Stamp], list[bytes]] | None:
        """Each reading's time and packed values, if all have every sensor and at most `time` besides."""
        if self._request is None:
            return None
        try:
            readings = self._request(body).readings
        except NOT_PLAIN:
            return None
        rows = map(msgspec.structs.astuple, readings)
        return [reading.time for reading in readings], [self._pack(*row[:-1]) for row in rows]


plain_json = lru_cache(maxsize=256)(PlainJson)


def _struct(fields: list[Any], **options: Any) -> Any:
    return msgspec.defstruct("Plain", fields, gc=False, **options)

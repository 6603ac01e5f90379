"""The forms of a stream entry, read one entry at a time, and written."""

import json
import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from somwatch.errors import InputError
from somwatch_service.store.keys import MAX_NAME, check_name
from somwatch_service.store.reader import Entry, order
from somwatch_service.store.server import pairs

DEFAULT_ASSET = "default"
JSON_FIELDS = ("data", "body")
MAX_JSON_BYTES = 1 << 20
MAX_NAMES_BYTES = 1 << 18
MAX_FRAME_BYTES = 16 << 20
EARLIEST, LATEST = -2.2e9, 1e11  # seconds since the epoch: the years 1900 and 5138
_TAG_FIELDS = ("tag", "opcua_tag_name")
_RESERVED = frozenset({"asset", "time", "partial", *JSON_FIELDS})
_SWITCHES = {"true": 1.0, "false": 0.0, "": math.nan, "null": math.nan}


@dataclass(frozen=True, slots=True)
class Message:
    """An entry's fields, and those of the JSON object inside it."""

    asset: str
    time: float
    fields: dict[str, Any]

    def values(self, sensors: tuple[str, ...]) -> tuple[dict[str, float], bool]:
        """The values that it gives to a model's sensors, and whether they are only part of a vector."""
        given = {sensor: self.fields[name] for sensor, name in match(tuple(self.fields), sensors).items()}
        if given:
            values = {sensor: to_number(value) for sensor, value in given.items()}
            if all(value is None for value in values.values()):
                sensor, value = next(iter(given.items()))
                raise InputError(f"No sensor has a number: {sensor} is {value!r:.40}.")
            partial = len(given) == 1 < len(sensors) or to_number(self.fields.get("partial")) == 1
            return {sensor: math.nan if value is None else value for sensor, value in values.items()}, partial
        tag = next((self.fields[name] for name in _TAG_FIELDS if name in self.fields), None)
        if tag is None:
            raise _no_sensor(self.others(sensors), sensors)
        if tag not in sensors:
            if not (named := match((str(tag),), sensors)):
                raise _no_sensor([str(tag)], sensors)
            (tag,) = named
        value = parse_value(self.fields.get("value", self.fields.get("body")))
        return {tag: value if _is_good(self.fields.get("quality")) else math.nan}, True

    def others(self, sensors: tuple[str, ...]) -> list[str]:
        return sorted(self.fields.keys() - _RESERVED - set(match(tuple(self.fields), sensors).values()))


@dataclass(frozen=True, slots=True)
class Packed:
    """A frame of many rows."""

    assets: str | list[str]  # of all rows, or of each
    sensors: tuple[str, ...]
    times: NDArray[np.float64]
    table: NDArray[np.float64]
    id: bytes  # the same in a frame that is sent again; empty if it has none

    def values(self, sensors: tuple[str, ...]) -> NDArray[np.float64]:
        """The rows in the order of a model's sensors."""
        if sensors == self.sensors:
            return self.table
        named = match(self.sensors, sensors)
        if not named:
            raise _no_sensor(self.sensors, sensors)
        places = {name: column for column, name in enumerate(self.sensors)}
        columns = np.array([places[named[sensor]] if sensor in named else -1 for sensor in sensors])
        values = self.table.take(columns, axis=1)
        values[:, columns < 0] = np.nan
        return values


@lru_cache(maxsize=512)
def match(names: tuple[str, ...], sensors: tuple[str, ...]) -> Mapping[str, str]:
    """The name that stands for each sensor that has one, by the same rules as for a file's columns."""
    from somwatch.detection.matching import find_columns  # brings in numba, which a publisher does not need

    places = find_columns(names, sensors)
    return {sensor: names[place] for sensor, place in zip(sensors, places, strict=True) if place >= 0}


def parse_entry(entry: Entry) -> Message | Packed:
    """Raises InputError, with the reason for the dead letter."""
    raw = pairs(entry[1])
    if b"packed" in raw and b"sensors" in raw:
        return _unpack(raw)
    fields: dict[str, Any] = {key.decode(errors="replace"): _text(value) for key, value in raw.items()}
    payload = next((fields[name] for name in JSON_FIELDS if name in fields), None)
    if payload is not None and to_number(payload) is None:
        fields = _json_object(payload) | fields
    _check_size("list of names", sum(map(len, fields)), MAX_NAMES_BYTES)
    asset = fields.get("asset")
    stamp = fields.get("time")
    if stamp is None and any(name in fields for name in _TAG_FIELDS):
        stamp = fields.get("timestamp_ms")
    time = entry_time(entry[0]) if stamp is None else parse_time(stamp)
    if math.isnan(time):
        raise InputError("The entry has no time, and its id is not one.")
    return Message(asset_name(asset), time, fields)


def asset_name(value: object) -> str:
    return (
        DEFAULT_ASSET if value is None else check_name("asset", str(value) if type(value) is int else value)
    )


def parse_value(value: object) -> float:
    """A sensor's value as the stream reads it: anything that is not a number is missing."""
    number = to_number(value)
    return math.nan if number is None else number


def parse_time(value: object) -> float:
    """A reading's time as the stream reads it, in seconds since the epoch."""
    seconds = to_seconds(value)
    if math.isnan(seconds):
        raise InputError(f"The time {value!r:.60} is neither ISO 8601 nor a time since the epoch.")
    return seconds


def to_number(value: object) -> float | None:
    """A sensor's value: NaN if it is missing, None if it is something other than a number."""
    if value is None:
        return math.nan
    try:
        number = float(value)  # type: ignore[arg-type]
    except (ValueError, TypeError, OverflowError):
        return _SWITCHES.get(value.lower()) if isinstance(value, str) else None
    return number if math.isfinite(number) else math.nan


def to_seconds(value: Any) -> float:
    """Seconds since the epoch, from ISO 8601 or from epoch s, ms, µs or ns. NaN if it is none of these."""
    try:
        if isinstance(value, bytes):
            value = value.decode()
        if isinstance(value, str) and "-" in value[4:5]:
            value = datetime.fromisoformat(value)
        if isinstance(value, datetime):
            seconds = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        else:
            seconds = float(value)
            while LATEST <= seconds < 1e20:
                seconds /= 1000
    except (ValueError, TypeError, OverflowError):
        return math.nan
    return seconds if EARLIEST <= seconds < LATEST and not isinstance(value, bool) else math.nan


def entry_time(entry: bytes) -> float:
    """When an entry was added. Those of one millisecond are a microsecond apart, so none is a repeat."""
    milliseconds, sequence = order(entry)
    seconds = milliseconds / 1e3 + min(sequence, 999) / 1e6
    return seconds if seconds < LATEST else math.nan


def json_entry(reading: Mapping[str, Any]) -> tuple[str, bytes]:
    """A reading's asset, and the JSON for its `data` field."""
    asset = asset_name(reading.get("asset"))
    if reading.get("time") is not None:
        parse_time(reading["time"])
    try:
        data = msgspec.json.encode(reading, enc_hook=float)  # the hook takes numpy's numbers
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The reading cannot be written as JSON: {error}") from None
    _check_size("reading", len(data), MAX_JSON_BYTES)
    return asset, data


def packed_entry(
    assets: str | list[str], sensors: Sequence[str], times: NDArray[np.float64], values: NDArray[np.float64]
) -> list[str | bytes]:
    """The fields of a packed frame."""
    _check_times(times)
    named = ["asset", assets] if isinstance(assets, str) else ["assets", json.dumps(assets)]
    table = np.column_stack([times, values]).astype("<f8", copy=False)
    return [
        *named,
        "id",
        secrets.token_hex(8),
        "sensors",
        json.dumps(list(sensors)),
        "packed",
        table.tobytes(),
    ]


def _unpack(fields: dict[bytes, bytes]) -> Packed:
    data = fields[b"packed"]
    _check_size("frame", len(data), MAX_FRAME_BYTES)
    _check_size("list of sensors", len(fields[b"sensors"]), MAX_NAMES_BYTES)
    sensors = _sensor_names(fields[b"sensors"])
    width = 8 * (1 + len(sensors))
    if not data or len(data) % width:
        raise InputError(
            f"The frame has {len(data)} bytes, but a row of a time and {len(sensors)} sensors has {width}."
        )
    table = np.frombuffer(data, "<f8").reshape(-1, 1 + len(sensors))
    _check_times(table[:, 0])
    assets: str | list[str]
    if b"assets" in fields:
        assets = _names("assets", fields[b"assets"])
        if len(assets) != len(table):
            raise InputError(f"The frame has {len(table)} rows, but names the assets of {len(assets)}.")
    else:
        assets = asset_name(_text(fields[b"asset"]) if b"asset" in fields else None)
    _check_size("frame's id", len(fields.get(b"id", b"")), MAX_NAME)
    return Packed(assets, sensors, table[:, 0], table[:, 1:], fields.get(b"id", b""))


@lru_cache(maxsize=32)
def _sensor_names(field: bytes) -> tuple[str, ...]:
    sensors = tuple(_names("sensors", field))
    if len(set(sensors)) < len(sensors):
        raise InputError("The frame names a sensor twice.")
    return sensors


def _names(what: str, field: bytes) -> list[str]:
    try:
        return msgspec.json.decode(field, type=list[str])
    except (msgspec.DecodeError, UnicodeError):
        raise InputError(f"The frame's {what} must be a JSON array of names.") from None


def _json_object(payload: str) -> dict[str, Any]:
    _check_size("JSON", len(payload), MAX_JSON_BYTES)
    try:
        found = json.loads(payload)  # unlike msgspec, it takes the NaN that Python producers write
    except (ValueError, RecursionError) as error:
        raise InputError(f"The JSON cannot be read: {error}") from None
    if not isinstance(found, dict):
        raise InputError("The JSON must be an object of sensor names and values.")
    return found


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")  # which leaves a name that is not UTF-8 unprintable


def _is_good(quality: object) -> bool:
    """Good as OPC UA (0), OPC DA (192) and the usual bridges spell it. No quality at all is good too."""
    text = str(quality).lower()
    return text in ("none", "true", "0", "192") or text.startswith(("good", "ok"))


def _check_times(times: NDArray[np.float64]) -> None:
    fine = (times >= EARLIEST) & (times < LATEST)
    if not fine.all():
        raise InputError(f"A frame's times are seconds since the epoch, which {times[~fine][0]} is not.")


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"The {what} has {size} bytes; the limit is {limit}.")


def _no_sensor(found: Sequence[str], sensors: Sequence[str]) -> InputError:
    return InputError(f"None of {list(found[:5])!r:.200} is a sensor of the model, such as {sensors[0]!r}.")

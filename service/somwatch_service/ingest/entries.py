"""The forms of a stream entry, read one entry at a time, and written."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from somwatch.errors import InputError
from somwatch.recordings.units import is_quantity
from somwatch.values import is_moment, sensor_value, state_word
from somwatch_service.ingest.frames import MAX_NAMES_BYTES, Frame, unpack
from somwatch_service.ingest.json_readings import parse_json
from somwatch_service.ingest.readings import JSON_FIELDS, TAG_FIELDS, check_size, parse_time
from somwatch_service.names import asset_name

Entry = list[Any]  # [id, [field, value, ...]], all bytes

MAX_JSON_BYTES = 1 << 20


class Message(NamedTuple):
    """An entry's fields, and those of the JSON object inside it."""

    asset: str
    time: float
    fields: dict[str, Any]


def parse_entry(entry: Entry) -> Message | Frame:
    """Raises InputError, with the reason for the dead letter."""
    raw = dict(zip(entry[1][::2], entry[1][1::2], strict=True))
    if b"packed" in raw and b"sensors" in raw:
        return unpack(raw)
    # Surrogates leave an asset's name that is not UTF-8 unprintable, so that it is refused.
    fields: dict[str, Any] = {
        key.decode(errors="replace"): value.decode(errors="surrogateescape") for key, value in raw.items()
    }
    for name in JSON_FIELDS:
        if name in fields:
            if not _is_bare_value(fields[name], any(tag in fields for tag in TAG_FIELDS)):
                fields = _json_object(raw[name.encode()]) | fields
            break
    check_size("list of names", sum(map(len, fields)), MAX_NAMES_BYTES)
    stamp = fields.get("time")
    if stamp is None and any(name in fields for name in TAG_FIELDS):
        stamp = fields.get("timestamp_ms")
    time = entry_time(entry[0]) if stamp is None else parse_time(stamp)
    if math.isnan(time):
        raise InputError("The entry has no time, and its id is not one.")
    return Message(asset_name(fields.get("asset")), time, fields)


def order(entry: bytes | str) -> tuple[int, int]:
    """An entry's id as milliseconds and a sequence number."""
    milliseconds, _, sequence = (entry if isinstance(entry, str) else entry.decode()).partition("-")
    return int(milliseconds or 0), int(sequence or 0)


def entry_time(entry: bytes) -> float:
    """When an entry was added. Those of one millisecond are a microsecond apart, so none is a repeat."""
    milliseconds, sequence = order(entry)
    seconds = milliseconds / 1e3 + min(sequence, 999) / 1e6
    return seconds if is_moment(seconds) else math.nan


def json_entry(reading: Mapping[str, Any]) -> tuple[str, bytes]:
    """A reading's asset, and the JSON for its `data` field."""
    asset = asset_name(reading.get("asset"))
    if reading.get("time") is not None:
        parse_time(reading["time"])
    try:
        data = msgspec.json.encode(reading, enc_hook=float)  # the hook takes numpy's numbers
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The reading cannot be written as JSON: {error}") from None
    check_size("reading", len(data), MAX_JSON_BYTES)
    return asset, data


def _is_bare_value(payload: str, tagged: bool) -> bool:
    """Whether a body is one tag's value instead of an object. Any word may be a state of a tag."""
    if payload.startswith("{"):
        return False
    is_value = sensor_value(payload, is_switch=True) is not None or is_quantity(payload)
    return is_value or (tagged and bool(state_word(payload)))


def _json_object(payload: bytes) -> dict[str, Any]:
    check_size("JSON", len(payload), MAX_JSON_BYTES)
    # A unit in some other encoding, in a field that is not used, must not cost the reading.
    found = parse_json(payload.decode(errors="replace"), "The JSON cannot be read")
    if not isinstance(found, dict):
        raise InputError("The JSON must be an object of sensor names and values.")
    return found

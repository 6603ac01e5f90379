"""From a message's topic and payload to readings, in the forms that the stream takes."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from somwatch.errors import InputError
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.units import is_quantity
from somwatch.values import sensor_value, state_word
from somwatch_service.bridges.sources_file import MqttSource
from somwatch_service.ingest.entries import MAX_JSON_BYTES
from somwatch_service.ingest.json_readings import parse_json, readings_in
from somwatch_service.ingest.readings import QUALITY_FIELDS, TAG_FIELDS, check_size
from somwatch_service.names import asset_name

TIME_FIELDS = ("time", "timestamp", "timestamp_ms")
_KEPT_BESIDE_TAGS = ("asset", "time", "partial", *QUALITY_FIELDS)


def parse_payload(payload: bytes) -> list[dict[str, Any]]:
    """A reading, a list of them, or what `POST /v1/readings` takes."""
    content = parse_json(_text(payload), "The payload is not JSON")
    match content:
        case {"readings": list()} | {"metrics": list()} | {"fields": dict()}:
            return readings_in(content)
        case dict():
            return [content]
        case list() if all(isinstance(reading, dict) for reading in content):
            return content
    raise InputError("The payload is not a JSON object. For one value to a topic, put {tag} in the topic.")


def _text(payload: bytes) -> str:
    check_size("payload", len(payload), MAX_JSON_BYTES)
    # Some gateways lead with a byte order mark, and some end on the zero that ends a string in C.
    return payload.decode(errors="replace").strip("\ufeff\0 \t\r\n")


class PayloadReader:
    """`saw` is told each asset, and the names that came for it."""

    def __init__(self, source: MqttSource, saw: Callable[[str, Iterable[str]], None]) -> None:
        self._asset, self._saw = source.asset, saw
        self._match = lru_cache(maxsize=50_000)(source.pattern.match)
        self._sensors = {tag: sensor for sensor, tag in source.tags.items()} if source.tags else None
        self._time_field = source.time_field
        self._stamped = 0.0

    def readings(self, topic: str, payload: bytes, arrived: float) -> list[dict[str, Any]]:
        """None at all for a message that is not this source's. Raises InputError for one that is no use."""
        levels = self._match(topic)
        if levels is None or not payload:  # an empty one only clears a retained message
            return []
        asset, tag = levels
        if tag is not None and self._sensors and tag not in self._sensors:
            return []
        readings = []
        for reading in parse_payload(payload) if tag is None else [_one_value(tag, payload)]:
            self._date(reading, arrived)
            if self._sensors and not (reading := self._chosen(reading, self._sensors)):
                continue
            if (own := self._asset or asset) is not None:
                reading["asset"] = own
            field = _tag_field(reading)
            self._saw(asset_name(reading.get("asset")), (str(reading[field]),) if field else reading)
            readings.append(reading)
        return readings

    def _date(self, reading: dict[str, Any], arrived: float) -> None:
        for name in (self._time_field,) if self._time_field else TIME_FIELDS:
            if reading.get(name) is not None:
                reading["time"] = reading.pop(name)
                return
        if self._time_field:
            raise InputError(f"The payload has no {quoted(self._time_field)}, only {listed(reading)}.")
        # A microsecond apart at least, so that none is taken for a repeat.
        reading["time"] = self._stamped = max(arrived, self._stamped + 1e-6)

    @staticmethod
    def _chosen(reading: dict[str, Any], sensors: dict[str, str]) -> dict[str, Any]:
        """The listed tags alone, under their sensors' names; empty if it has none."""
        if field := _tag_field(reading):
            sensor = sensors.get(str(reading[field]))
            return reading | {field: sensor} if sensor else {}
        values = {sensors[name]: value for name, value in reading.items() if name in sensors}
        return values and {name: reading[name] for name in _KEPT_BESIDE_TAGS if name in reading} | values


def _tag_field(reading: dict[str, Any]) -> str | None:
    return next((name for name in TAG_FIELDS if name in reading), None) if "value" in reading else None


def _one_value(tag: str, payload: bytes) -> dict[str, Any]:
    text = _text(payload)
    if not text.startswith("{"):
        value = text.strip('"')
        if sensor_value(value, is_switch=True) is None and not (state_word(value) or is_quantity(value)):
            raise InputError(f"{quoted(text)} is not a number, a switch word or a quality.")
        return {"tag": tag, "value": value}
    content: dict[str, Any] = parse_json(text, "The payload is not JSON")
    if "value" not in content:
        raise InputError(f"The payload has no 'value', only {listed(content)}.")
    return content | {"tag": tag}

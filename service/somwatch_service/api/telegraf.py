"""Readings from the JSON of Telegraf's HTTP output."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

# OPC UA's status, as Telegraf words it: "OK (0x0)" or "The operation succeeded. StatusGood (0x0)".
_GOOD = re.compile(r"^ok\b|good", re.IGNORECASE)


class Metric(BaseModel):
    name: str
    fields: dict[str, Any]
    tags: dict[str, str] = {}
    timestamp: float | str | None = None


def to_readings(metrics: Iterable[Metric]) -> list[dict[str, Any]]:
    """One partial reading per asset and time, since each of Telegraf's inputs knows only some sensors."""
    readings: dict[tuple[str | None, float | str | None], dict[str, Any]] = {}
    for metric in metrics:
        asset, values = metric.tags.get("asset"), dict(metric.fields)
        if "value" in values:
            values[metric.tags.get("sensor", metric.name)] = values.pop("value")
        if not _GOOD.search(str(values.pop("Quality", "good"))):
            values = dict.fromkeys(values)
        reading = readings.setdefault((asset, metric.timestamp), {})
        reading.update(values, asset=asset, time=metric.timestamp, partial=True)
    return list(readings.values())

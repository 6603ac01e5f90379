"""Readings from the JSON of Telegraf's HTTP output."""

from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from somwatch.errors import InputError
from somwatch.values import QualityCode, quality
from somwatch_service.ingest.readings import QUALITY_FIELDS
from somwatch_service.validation import describe


class Metrics(list[dict[str, Any]]):
    """Readings that came from Telegraf, which drops a whole batch that is refused."""


class Metric(BaseModel):
    name: str
    fields: dict[str, Any]
    tags: dict[str, str] = {}
    timestamp: float | str | None = None


_METRICS = TypeAdapter(list[Metric])


def to_readings(content: object) -> Metrics:
    """One partial reading per asset and time, since each of Telegraf's inputs knows only some sensors."""
    try:
        metrics = _METRICS.validate_python(content)
    except ValidationError as error:
        raise InputError(f"Telegraf's metrics cannot be read. {describe(error.errors())}") from None
    readings: dict[tuple[object, ...], dict[str, Any]] = {}
    for metric in metrics:
        asset, values = metric.tags.get("asset"), dict(metric.fields)
        if "value" in values:
            values[metric.tags.get("sensor", metric.name)] = values.pop("value")
        if (code := quality(values.get("Quality"))) in (QualityCode.GOOD, QualityCode.BAD):
            values.pop("Quality", None)
            values = values if code is QualityCode.GOOD else dict.fromkeys(values)
        # Any other quality takes the model or the source's past to judge. It must stay with its own values.
        unjudged = [repr(values.get(name)) for name in QUALITY_FIELDS]
        reading = readings.setdefault((asset, metric.timestamp, *unjudged), {})
        reading.update(values, asset=asset, time=metric.timestamp, partial=True)
    return Metrics(readings.values())

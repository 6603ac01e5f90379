"""One reading, as named fields, and what it gives to a model's sensors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from somwatch.errors import InputError
from somwatch.recordings.names import match_names
from somwatch.recordings.notes import listed
from somwatch.recordings.units import in_unit
from somwatch.values import QualityCode, States, Trained, moment, quality, sensor_value, switches

JSON_FIELDS = ("data", "body")
TAG_FIELDS = ("tag", "opcua_tag_name")
QUALITY_FIELDS = ("quality", "Quality", "opcua_attr_statuscode")  # the last two: Telegraf's and benthos-umh's
_RESERVED = frozenset({"asset", "time", "partial", *JSON_FIELDS, *QUALITY_FIELDS})


@dataclass(frozen=True)
class Sensors:
    """A model's sensors in order, those of them that take switch words, their own words, and their units."""

    names: tuple[str, ...]
    switches: frozenset[str]
    states: Mapping[str, States] = field(default_factory=dict, hash=False)
    units: Mapping[str, str] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, model: Trained) -> "Sensors":
        names = frozenset(name for name, is_switch in switches(model).items() if is_switch)
        return cls(model.sensors, names, model.states, model.units)

    def value(self, sensor: str, cell: object) -> float | None:
        """As `sensor_value` reads this sensor's cell, or else as a number with a unit."""
        if sensor in self.switches:
            value = sensor_value(cell, True, self.states.get(sensor, ()))
        else:
            value = sensor_value(cell, False)
        return in_unit(cell, self.units.get(sensor, "")) if value is None else value


class FieldRoles(NamedTuple):
    """What the fields of a reading are for. A name that the model knows is always a sensor."""

    sensors: Mapping[str, str]  # by sensor, the field that holds it
    tag: str | None  # the field that names the sensor, in a reading of one tag
    qualities: tuple[str, ...]
    others: tuple[str, ...]  # neither those nor `asset`, `time` and the like; sorted


@lru_cache(maxsize=512)
def field_roles(fields: tuple[str, ...], sensors: tuple[str, ...]) -> FieldRoles:
    named = match_names(fields, sensors)
    rest = set(fields).difference(named.values())
    tag = next((name for name in TAG_FIELDS if name in rest), None)
    qualities = tuple(name for name in QUALITY_FIELDS if name in rest)
    return FieldRoles(named, tag, qualities, tuple(sorted(rest - _RESERVED)))


class Reading:
    """Fields as they were sent, matched to a model."""

    def __init__(self, fields: Mapping[str, Any], sensors: Sensors) -> None:
        self.fields, self.sensors = fields, sensors
        self.roles = field_roles(tuple(fields), sensors.names)

    @property
    def marked_partial(self) -> bool:
        return "partial" in self.fields and sensor_value(self.fields["partial"], is_switch=True) == 1

    def qualities(self) -> list[QualityCode]:
        """Each applies to all of its values."""
        return [quality(self.fields[name]) for name in self.roles.qualities]

    def cells(self, columns: Sequence[str]) -> Iterator[Any]:
        """What it sent for each of these sensors, or None."""
        return map(self.fields.get, map(self.roles.sensors.get, columns))  # type: ignore[arg-type]

    def values(self) -> tuple[dict[str, float], bool]:
        """By sensor, its values in any form, and whether they are only part of a vector.

        Raises InputError if it has none.
        """
        if not self.roles.sensors:
            return self._tagged_value(), True
        fields, read = self.fields, self.sensors.value
        values = {sensor: read(sensor, fields[name]) for sensor, name in self.roles.sensors.items()}
        if all(value is None for value in values.values()):
            sensor, name = next(iter(self.roles.sensors.items()))
            raise InputError(f"No sensor has a number: {sensor} is {self.fields[name]!r:.40}.")
        partial = len(values) == 1 < len(self.sensors.names) or self.marked_partial
        return {sensor: math.nan if value is None else value for sensor, value in values.items()}, partial

    def _tagged_value(self) -> dict[str, float]:
        fields, names = self.fields, self.sensors.names
        tag = None if self.roles.tag is None else fields[self.roles.tag]
        if tag is None:
            raise no_sensor(self.roles.others, names)
        if tag not in names:
            if not (named := field_roles((str(tag),), names).sensors):
                raise no_sensor([str(tag)], names)
            (tag,) = named
        value = self.sensors.value(tag, fields.get("value", fields.get("body")))
        return {tag: math.nan if value is None else value}


def parse_time(value: object) -> float:
    """A reading's time, in seconds since the epoch."""
    seconds = moment(value)
    if math.isnan(seconds):
        raise InputError(f"The time {value!r:.60} is neither ISO 8601 nor a time since the epoch.")
    return seconds


class Unmatched(InputError):
    """None of an entry's `names` is a sensor."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


def no_sensor(found: Sequence[str], sensors: Sequence[str]) -> Unmatched:
    message = f"None of {listed(found, 5) or 'its fields'} is a sensor of the model, such as {sensors[0]!r}."
    return Unmatched(message, found)


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"The {what} has {size} bytes; the limit is {limit}.")

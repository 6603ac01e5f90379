"""The optional settings of training. The defaults need no change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
    model_validator,
)

from somwatch.detection.timing.run_condition import parse_condition
from somwatch.errors import InputError
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.tags import TagMap
from somwatch.som.options import MapOptions

LIMIT_SCALES = {"low": 1.5, "normal": 1.0, "high": 0.75}
_MAP_OPTIONS_NOT_FOR_MONITORING = ("metric", "normalize", "stop_at", "seed")


def _readable(text: str) -> str:
    parse_condition(text)
    return text


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[0] < ends[1]:
        raise ValueError("it must be [lowest, highest]")
    return max(ends[0], -1e30), min(ends[1], 1e30)  # JSON has no infinity


def _for_monitoring(options: dict[str, Any]) -> dict[str, Any]:
    if unwanted := options.keys() & _MAP_OPTIONS_NOT_FOR_MONITORING:
        raise InputError(f"The setting map.{min(unwanted)} must be left out for monitoring.")
    MapOptions.from_mapping(options)
    return options


_Number = Annotated[StrictFloat, Field(allow_inf_nan=False)]


class SensorSettings(BaseModel):
    """For one sensor: its own sensitivity, or off; and hard limits, past which it always alarms."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    sensitivity: Literal["off", "low", "normal", "high"] | None = None
    low: _Number | None = None
    high: _Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be below high")
        return self

    def limits_kept_by(self, other: Self) -> bool:
        """Whether the other has each of these hard limits, or a tighter one."""
        low = self.low is None or (other.low is not None and other.low >= self.low)
        return low and (self.high is None or (other.high is not None and other.high <= self.high))


class Settings(BaseModel):
    """What an engineer may tell training. The keys of the TOML file are these names.

    Attributes:
        sensitivity: `high` alarms on smaller deviations, with more false alarms; `low` does the opposite.
        run_condition: When the machine counts as running, such as `speed > 100 and flow > 0.5`.
        startup_grace_s: Seconds after the run condition becomes true before readings are judged.
            By default, ten sampling periods.
        ranges: Lowest and highest possible value by sensor. A value outside is the sensor's fault.
        conditions: Sensors that explain the others and raise no process alarm themselves, such as the
            weather, the load and set points. By default, those whose names say so.
        sensors: The settings of single sensors, by name.
        keep: Times within upsets of the history that are to be learned as normal all the same.
        tags: A pattern or a table that maps names such as `GT3.TAT` to assets and sensors.
        advice: What to check, by fault name.
        map: Options of the map, such as `shape`, `lattice` and `method`.
        seed: Seeds the map's training.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    sensitivity: Literal["low", "normal", "high"] = "normal"
    run_condition: Annotated[StrictStr, AfterValidator(_readable)] | None = None
    startup_grace_s: Annotated[StrictFloat, Field(ge=0, allow_inf_nan=False)] | None = None
    ranges: dict[str, Annotated[tuple[StrictFloat, StrictFloat], AfterValidator(_rising)]] = {}
    conditions: tuple[StrictStr, ...] | None = None
    sensors: dict[str, SensorSettings] = {}
    keep: tuple[datetime | StrictInt, ...] = ()
    tags: TagMap = Field(default_factory=TagMap)
    advice: dict[str, StrictStr] = {}
    map: Annotated[dict[str, Any], AfterValidator(_for_monitoring)] = {}
    seed: Annotated[int, Field(ge=0, strict=True)] = 0

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _explained(error) from None

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Settings from a parsed file. Unknown keys are refused, since they are usually typing errors."""
        return cls(**values)

    def of(self, sensor: str) -> SensorSettings:
        own = self.sensors.get(sensor) or SensorSettings()
        return own.model_copy(update={"sensitivity": own.sensitivity or self.sensitivity})

    def read_options(self, options: ReadOptions | None = None) -> ReadOptions:
        """Options that map tags as these settings do, where they do not say otherwise themselves."""
        options = options or ReadOptions()
        expected = options.expect_tags and bool(options.tags)
        return replace(options, tags=self.tags.plus(options.tags), expect_tags=expected)

    def check_names(self, sensors: Sequence[str]) -> None:
        for name in ("ranges", "conditions", "sensors"):
            if strangers := set(getattr(self, name) or ()) - set(sensors):
                raise InputError(
                    f"The setting {name} names {min(strangers)!r}, which is not one of the sensors."
                )


def _explained(error: ValidationError) -> InputError:
    first = error.errors()[0]
    name, cause = ".".join(map(str, first["loc"])), first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        part = Settings if len(first["loc"]) == 1 else TagMap if first["loc"][0] == "tags" else SensorSettings
        known = part.__annotations__
        return InputError(f"There is no setting {name!r}. The settings are: {', '.join(known)}.")
    why = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    return InputError(f"The setting {name} is {first['input']!r}; {why}.")

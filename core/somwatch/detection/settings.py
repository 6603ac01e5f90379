"""The optional settings of training. The defaults need no change."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictFloat, StrictStr, ValidationError

from somwatch.detection.timing.run_condition import parse_condition
from somwatch.errors import InputError
from somwatch.som.options import MapOptions

LIMIT_SCALES = {"low": 1.5, "normal": 1.0, "high": 0.75}
_MAP_OPTIONS_NOT_FOR_MONITORING = ("metric", "normalize", "stop_at", "seed")


def _readable(text: str) -> str:
    parse_condition(text)
    return text


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[0] < ends[1]:
        raise ValueError("it must be [lowest, highest]")
    return ends


def _for_monitoring(options: dict[str, Any]) -> dict[str, Any]:
    if unwanted := options.keys() & _MAP_OPTIONS_NOT_FOR_MONITORING:
        raise InputError(f"The setting map.{min(unwanted)} must be left out for monitoring.")
    MapOptions.from_mapping(options)
    return options


class Settings(BaseModel):
    """What an engineer may tell training. The keys of the TOML file are these names.

    Attributes:
        sensitivity: `high` alarms on smaller deviations, with more false alarms; `low` does the opposite.
        run_condition: When the machine counts as running, such as `speed > 100 and flow > 0.5`.
        startup_grace_s: Seconds after the run condition becomes true before readings are judged.
            By default, ten sampling periods.
        ranges: Lowest and highest possible value by sensor. A value outside is the sensor's fault.
        advice: What to check, by fault name.
        map: Options of the map, such as `shape`, `lattice` and `method`.
        seed: Seeds the map's training.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    sensitivity: Literal["low", "normal", "high"] = "normal"
    run_condition: Annotated[StrictStr, AfterValidator(_readable)] | None = None
    startup_grace_s: Annotated[StrictFloat, Field(ge=0, allow_inf_nan=False)] | None = None
    ranges: dict[str, Annotated[tuple[StrictFloat, StrictFloat], AfterValidator(_rising)]] = {}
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


def _explained(error: ValidationError) -> InputError:
    first = error.errors()[0]
    name, cause = ".".join(map(str, first["loc"])), first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    if first["type"] == "extra_forbidden":
        return InputError(
            f"There is no setting {name!r}. The settings are: {', '.join(Settings.model_fields)}."
        )
    why = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    return InputError(f"The setting {name} is {first['input']!r}; {why}.")

"""The optional settings of training. The defaults need no change."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from somwatch.detection.run_condition import parse_condition
from somwatch.errors import InputError
from somwatch.som.options import MapOptions

LIMIT_SCALES = {"low": 1.5, "normal": 1.0, "high": 0.75}
_MAP_OPTIONS_NOT_FOR_MONITORING = ("metric", "normalize", "stop_at", "seed")


@dataclass(frozen=True)
class Settings:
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

    sensitivity: str = "normal"
    run_condition: str | None = None
    startup_grace_s: float | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    advice: Mapping[str, str] = field(default_factory=dict)
    map: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        _check(
            self.sensitivity in tuple(LIMIT_SCALES), "sensitivity", self.sensitivity, "low, normal or high"
        )
        if self.run_condition is not None:
            _check(isinstance(self.run_condition, str), "run_condition", self.run_condition, "text")
            parse_condition(self.run_condition)
        grace = self.startup_grace_s
        fine = grace is None or (_is_number(grace) and 0 <= grace < math.inf)
        _check(fine, "startup_grace_s", grace, "a number of seconds")
        _check(isinstance(self.seed, int) and self.seed >= 0, "seed", self.seed, "a whole number, 0 or more")
        for name in ("ranges", "advice", "map"):
            _check(isinstance(getattr(self, name), Mapping), name, getattr(self, name), "a table")
        for sensor, ends in self.ranges.items():
            pair = isinstance(ends, tuple | list) and len(ends) == 2 and all(map(_is_number, ends))
            _check(pair and ends[0] < ends[1], f"ranges.{sensor}", ends, "[lowest, highest]")
        for fault, text in self.advice.items():
            _check(isinstance(text, str), f"advice.{fault}", text, "text")
        for name in _MAP_OPTIONS_NOT_FOR_MONITORING:
            _check(name not in self.map, f"map.{name}", self.map.get(name), "left out for monitoring")
        MapOptions.from_mapping(self.map)

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> "Settings":
        """Settings from a parsed file. Unknown keys are refused, since they are usually typing errors."""
        known = [setting.name for setting in fields(cls)]
        for key in values:
            if key not in known:
                raise InputError(f"There is no setting {key!r}. The settings are: {', '.join(known)}.")
        return cls(**values)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _check(fine: bool, name: str, value: object, wanted: str) -> None:
    if not fine:
        raise InputError(f"The setting {name} is {value!r}; it must be {wanted}.")

"""Telling that a sensor may be arriving in another unit. A real leap can look just the same."""

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.som.compiled import routine

# As a factor and a zero: °C to °F and to K, bar to psi, psi to kPa, and decimal prefixes.
CONVERSIONS = (
    (1.8, 32.0),
    (1.0, 273.15),
    (14.5038, 0.0),
    (6.89476, 0.0),
    (10.0, 0.0),
    (100.0, 0.0),
    (1000.0, 0.0),
)


@routine
def in_another_unit(value: float, last: float, low: float, high: float, seen: bool, again: bool) -> bool:
    """Whether a value outside its range converts to about the `last` one, if one has been `seen`.

    Once that has been so, `again`, anywhere in the range will do.
    """
    slack = p.WRONG_UNIT_MATCH * (high - low)
    far = abs(value - (low + high) / 2) > (p.WRONG_UNIT_RANGES + 0.5) * (high - low)
    if (
        low - slack <= value <= high + slack
        or not (far or seen or again)
        or not low - slack <= last <= high + slack
    ):
        return False
    for factor, zero in CONVERSIONS:
        for other in (value * factor + zero, (value - zero) / factor):
            if seen and not again:
                # A spiky sensor often leaps by some factor, though not so far.
                if abs(other - last) <= slack and (
                    zero or (far and abs(other / last - 1) <= p.WRONG_UNIT_MATCH)
                ):
                    return True
            # Some conversion maps almost any value into a range that reaches down near zero.
            elif low - slack <= other <= high + slack and (again or low > (0 if zero else high / 2)):
                return True
    return False


@routine
def is_upset(profile: Profile, baseline: Doubles, values: Doubles) -> bool:
    """Whether some value is far outside its range in any unit. A leap beside it is then real too."""
    for j in range(len(values)):
        low, high, value = profile.low[j] + baseline[j], profile.high[j] + baseline[j], values[j]
        far = abs(value - (low + high) / 2) > 1.5 * (high - low) and profile.role[j] == Role.MEASURED.value
        if far and not in_another_unit(value, low, low, high, True, True):
            return True
    return False

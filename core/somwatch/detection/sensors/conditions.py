"""Conditions: what the plant is given, such as weather and set points, rather than what it does.

They are inferred from names alone. In the data, an oil temperature that nothing else explains looks just
like the weather, and taking it for a condition would leave it unwatched.
"""

import re
from collections.abc import Sequence

# The place must be followed by a weather quantity or by nothing: an outdoor air damper is no condition.
_CONDITION = re.compile(
    r" (ambient|outdoors?|outside|weather|atmospheric|barometric)( air)?"
    r" ($|(t|temp\w*|rh|(rel\w* )?hum\w*|p|press\w*|dew ?point|(wet|dry) ?bulb) )"
    r"| (wind ?(speed|dir|direction)|air density|irradiance|rainfall|set ?point|setpt) | sp $"
)


def infer_conditions(sensors: Sequence[str]) -> list[str]:
    """Those named for the weather or as set points, unless that would be most of the plant."""
    found = [sensor for sensor in sensors if _CONDITION.search(f" {_words(sensor)} ")]
    return found if 2 * len(found) <= len(sensors) else []


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[\[(].*", "", name))
    return " ".join(re.findall(r"[a-z]+", spaced.casefold()))

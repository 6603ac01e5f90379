"""The run condition: comparisons of sensors with numbers, joined by `and` and `or`. Never run as code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.errors import InputError

MAX_LENGTH = 2000
_OPERATORS = {
    ">": np.greater,
    ">=": np.greater_equal,
    "<": np.less,
    "<=": np.less_equal,
    "=": np.equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_COMPARISON = re.compile(
    r"""\s*(?:"(?P<quoted>[^"]+)"\s*|(?P<bare>[^"<>=!]+))(?P<operator>[<>=!]=|[<>=])
        \s*(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(?:\s+(?P<joint>and|or)\s(?=.*\S)|\s*$)""",
    re.VERBOSE | re.IGNORECASE,
)


class Comparison(NamedTuple):
    sensor: str
    operator: str
    number: float


Alternatives = list[list[Comparison]]  # true when all comparisons of any one list hold, or there is no list


def parse_condition(text: str | None) -> Alternatives:
    """Parse text such as `speed > 100 and "feed valve" >= 5`. `and` binds tighter than `or`."""
    if text is None:
        return []
    if len(text) > MAX_LENGTH:
        raise InputError(f"The run condition has {len(text)} characters; the limit is {MAX_LENGTH}.")
    alternatives: Alternatives = [[]]
    position = 0
    while match := _COMPARISON.match(text, position):
        sensor = match["quoted"] or match["bare"].strip()
        alternatives[-1].append(Comparison(sensor, match["operator"], float(match["number"])))
        if not match["joint"]:
            return alternatives
        if match["joint"].lower() == "or":
            alternatives.append([])
        position = match.end()
    raise InputError(
        f"The run condition cannot be read at {text[position:]!r}. "
        "Write comparisons such as speed > 100, joined by and or or."
    )


def running(
    alternatives: Alternatives, sensors: Sequence[str], values: NDArray[np.float64]
) -> NDArray[np.int8]:
    """(rows,): 1 where the machine runs, 0 where it is stopped, -1 where missing values leave that open."""
    if not alternatives:
        return np.ones(len(values), dtype=np.int8)
    surely = np.zeros(len(values), dtype=np.bool_)
    maybe = surely.copy()
    for comparisons in alternatives:
        all_hold = np.ones(len(values), dtype=np.bool_)
        none_fails = all_hold.copy()
        for sensor, operator, number in comparisons:
            if sensor not in sensors:
                raise InputError(f"The run condition names {sensor!r}, which is not one of the sensors.")
            column = values[:, sensors.index(sensor)]
            known = np.isfinite(column)
            holds = _OPERATORS[operator](column, number) & known
            all_hold &= holds
            none_fails &= holds | ~known
        surely |= all_hold
        maybe |= none_fails
    return np.where(surely, 1, np.where(maybe, -1, 0)).astype(np.int8)

"""Telling readings that are sent again from those of a clock that was set back.

Both go back in time, and the detector scores on from there. After a producer's retry, that would end
standing alarms and raise old ones again. The difference is in the values, so each asset keeps marks: the
time and a hash of its latest 64 readings, and of ever fewer older ones. Old readings are dropped until
one of them should have met a mark and has not. Only the readings count, so a replay drops the same ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.clock import LATE_RUN
from somwatch.som.compiled import jit

# Level k marks every THINNING**k-th reading, so the last level reaches back two million.
LEVELS, PER_LEVEL, THINNING = 6, 64, 8
UNDECIDED = -1

MARKS = np.dtype(
    [
        ("count", "<i8"),  # readings let through
        ("clock", "<f8"),  # the time that the detector has reached
        ("behind", "<i8"),  # readings in a row that were let through though older than that
        ("behind_from", "<f8"),  # the time of the first of those
        ("set_back_to", "<f8"),  # the same for the last set-back, whose first readings may have no mark
        ("set_back_at", "<i8"),  # the count then; 0 if there has been none
        ("tied", "<i8"),  # 1 if this asset gives the same time to different readings
        ("allowance", "<i8"),  # old readings that may yet be dropped without meeting a mark, or UNDECIDED
        ("confirmed", "<i8"),  # 1 if one of the present run of old readings has met its mark
        ("previous", "<f8"),  # the time of the last reading, dropped or not
        ("times", "<f8", (LEVELS * PER_LEVEL,)),
        ("hashes", "<u4", (LEVELS * PER_LEVEL,)),
    ]
)


@jit
def _hash(values: NDArray[np.float64], bits: NDArray[np.uint64]) -> np.uint32:
    """Of the values in any order, so that it outlives a change of model."""
    total = np.uint64(0)
    for sensor in range(len(values)):
        total += bits[sensor] if np.isfinite(values[sensor]) else np.uint64(0)
    return np.uint32(((total ^ (total >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))


@jit
def _unmarked_after(age: int) -> int:
    """The most readings that can lie between the mark of this age, in readings, and the next."""
    stride = 1
    while age >= PER_LEVEL * stride:
        stride *= THINNING
    return stride - 1


@jit
def _is_resent(asset: Any, time: float, hashed: np.uint32) -> bool:
    """Judge a reading that is no later than the asset's clock."""
    last, before, before_age, same_age = asset["count"] - 1, -np.inf, 0, -1
    if asset["set_back_at"] and asset["set_back_to"] <= time:
        before, before_age = asset["set_back_to"], last - asset["set_back_at"] + LATE_RUN
    for level in range(LEVELS):
        stride = THINNING**level
        for number in range(max(0, last // stride - PER_LEVEL + 1), last // stride + 1):
            at, age = level * PER_LEVEL + number % PER_LEVEL, last - number * stride
            if asset["times"][at] == time and asset["hashes"][at] == hashed:
                asset["allowance"], asset["confirmed"] = _unmarked_after(age), 1
                return True
            if asset["times"][at] == time:
                same_age = max(same_age, age)
            elif before < asset["times"][at] < time:
                before, before_age = asset["times"][at], age
    if not asset["confirmed"] and (time == asset["clock"] or (same_age >= 0 and not asset["tied"])):
        asset["allowance"] = 0  # other values at a time that has been marked
    elif asset["allowance"] == UNDECIDED or (asset["confirmed"] and time < asset["previous"]):
        asset["allowance"] = max(asset["allowance"], _unmarked_after(max(before_age, same_age)))
    if not asset["allowance"]:
        asset["confirmed"] = 0
        return False
    asset["allowance"] -= 1
    return True


@jit
def _mark(asset: Any, time: float, hashed: np.uint32) -> None:
    number = asset["count"]
    for level in range(LEVELS):
        at = level * PER_LEVEL + number % PER_LEVEL
        asset["times"][at], asset["hashes"][at] = time, hashed
        if number % THINNING:
            break
        number //= THINNING
    asset["count"] += 1


@jit
def find_resent(
    marks: NDArray[Any], slots: NDArray[np.int64], times: NDArray[np.float64], values: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Which rows have been sent before. The others are added to their slot's MARKS."""
    resent = np.zeros(len(slots), np.bool_)
    bits = values.view(np.uint64)
    for row in range(len(slots)):
        asset, time, hashed = marks[slots[row]], times[row], _hash(values[row], bits[row])
        if asset["count"] and time <= asset["clock"]:
            resent[row] = _is_resent(asset, time, hashed)
        if not resent[row]:
            asset["tied"] |= asset["count"] > 0 and time == asset["clock"]
            asset["behind"] = asset["behind"] + 1 if time > asset["previous"] else 1
            if asset["behind"] == 1:
                asset["behind_from"] = time
            elif asset["behind"] == LATE_RUN:
                asset["set_back_to"], asset["set_back_at"] = asset["behind_from"], asset["count"]
            if not asset["count"] or time >= asset["clock"] or asset["behind"] >= LATE_RUN:
                asset["clock"], asset["allowance"] = time, UNDECIDED
                asset["behind"] = asset["confirmed"] = 0
            _mark(asset, time, hashed)
        asset["previous"] = time
    return resent

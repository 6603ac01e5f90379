"""What an asset remembers of its readings, to know them if they are sent again.

A mark is the time and a hash of one reading. The latest readings all have one, and ever fewer older ones.
"""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles
from somwatch.detection.state import OrderAt
from somwatch.som.compiled import routine


@routine
def hash_of(values: Doubles) -> float:
    """Of the values in any order, so that it outlives a change of model."""
    total = np.uint64(0)
    for sensor in range(len(values)):
        total += np.float64(values[sensor]).view(np.uint64) if np.isfinite(values[sensor]) else np.uint64(0)
    return float(((total ^ (total >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))


@routine
def mark(state: Doubles, at: OrderAt, time: float, hashed: float) -> None:
    number = int(state[at.marked])
    for level in range(p.MARK_LEVELS):
        place = level * p.MARKS_PER_LEVEL + number % p.MARKS_PER_LEVEL
        state[at.mark_times + place], state[at.mark_hashes + place] = time, hashed
        if number % p.MARK_THINNING:
            break
        number //= p.MARK_THINNING
    state[at.marked] += 1


@routine
def look_up(state: Doubles, at: OrderAt, time: float, hashed: float) -> tuple[bool, float, int]:
    """Whether a reading has a mark; and of that mark, or else of the last before its time, the time and
    the most readings that can lie between it and the next.
    """
    last, before, unmarked = int(state[at.marked]) - 1, -np.inf, 0
    for level in range(p.MARK_LEVELS if last >= 0 else 0):
        stride = p.MARK_THINNING**level
        for number in range(max(0, last // stride - p.MARKS_PER_LEVEL + 1), last // stride + 1):
            place = level * p.MARKS_PER_LEVEL + number % p.MARKS_PER_LEVEL
            marked_time = state[at.mark_times + place]
            if marked_time == time and state[at.mark_hashes + place] == hashed:
                return True, time, stride - 1
            if before < marked_time < time:
                before, unmarked = marked_time, stride - 1
    return False, before, unmarked

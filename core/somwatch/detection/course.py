"""The course of a standing alarm: settling at a size, getting worse than that, and recovering from it.

Each sensor's size is its residual over its Shewhart limit. An alarm's stage is even while those sizes settle,
odd once they have, and rises to the next even number each time that the alarm gets worse.
"""

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Doubles, Singles
from somwatch.detection.state import CourseAt
from somwatch.detection.verdicts import Condition
from somwatch.som.compiled import jit


@jit
def begin_stage(state: Doubles, at: CourseAt, stage: float, sensors: int) -> None:
    state[at.stage] = stage
    state[at.rows] = state[at.steady] = state[at.worse] = state[at.easing] = state[at.renamings] = 0
    for j in range(sensors):
        state[at.peak + j] = 0


@jit
def follow_course(
    state: Doubles,
    at: CourseAt,
    static: Singles,
    shewhart: Singles,
    explained: int,
    outlier: bool,
    calm: bool,
) -> bool:
    """Add a reading. Whether the alarm is now much worse than it settled at, or involves another sensor.

    `explained` is the alarm's Condition if its own fault explains the reading, and otherwise 0.
    """
    peak, settling = state[at.peak :], state[at.stage] % 2 == 0
    highest = now = growth = 0.0
    for j in range(len(static)):
        size = abs(static[j]) / shewhart[j]
        highest, now = max(highest, peak[j]), max(now, size)
        growth = max(growth, (size > 1) * size / (peak[j] + TINY))
    for j in range(len(static) if settling or explained else 0):
        size = abs(static[j]) / shewhart[j]
        if settling:
            peak[j] = max(peak[j], size)
        else:  # a drift is expected to grow, and a fault to reach its slower sensors
            size = size if explained == Condition.DRIFT.value else min(size, highest)
            peak[j] += max(size - peak[j], 0) / p.SETTLING_ROWS

    easing = calm or p.MUCH_WORSE * max(now, 1) < highest
    state[at.easing] = (state[at.easing] + 1) * easing
    if settling:
        state[at.rows] += 1
        state[at.steady] = (state[at.steady] + 1) * (growth < p.STILL_GROWING)
        state[at.stage] += state[at.steady] >= p.SETTLING_ROWS or state[at.rows] >= p.LONGEST_SETTLING
    else:
        state[at.worse] = max(state[at.worse] + (1 if outlier and growth > p.MUCH_WORSE else -1), 0)
    return bool(state[at.worse] >= p.TURNING_ROWS)

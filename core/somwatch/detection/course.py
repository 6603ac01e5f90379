"""The course of a standing alarm: settling at a size, getting worse than that, and recovering from it.

Each sensor's size is its residual over its Shewhart limit. An alarm's stage rises each time that it gets
worse, and those sizes then settle again.
"""

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles
from somwatch.detection.state import CourseAt
from somwatch.detection.verdicts import Condition
from somwatch.som.compiled import routine


@routine
def begin_stage(state: Doubles, at: CourseAt, stage: float, sensors: int) -> None:
    state[at.stage] = stage
    state[at.rows] = state[at.steady] = state[at.worse] = state[at.easing] = state[at.renamings] = 0
    state[at.settled] = state[at.highest] = state[at.adopted] = 0
    for j in range(sensors):
        state[at.peak + j] = state[at.within + j] = 0


@routine
def follow_course(
    state: Doubles,
    at: CourseAt,
    static: Singles,
    shewhart: Singles,
    explained: int,
    outlier: bool,
    calm: bool,
) -> bool:
    """Add a reading. Whether the alarm is now much worse than it was, or involves another sensor.

    `explained` is the alarm's Condition if its own fault explains the reading, and otherwise 0.
    """
    peak, within, highest = state[at.peak :], state[at.within :], state[at.highest]
    settling, growing, beyond, now = not state[at.settled], False, False, 0.0
    furthest = 1.0
    for j in range(len(static)):
        size = abs(static[j]) / shewhart[j]
        # Once it has been said that a sensor is getting worse, it takes more to say so again.
        factor = p.MUCH_WORSE ** (2 if state[at.stage] and peak[j] > 1 else 1)
        if size > furthest * max(factor * peak[j], 1):
            beyond, furthest, state[at.rising] = True, size / max(factor * peak[j], 1), j + 1
        growing |= size > max(p.STILL_GROWING * peak[j], 1)
        now = max(now, size)
    state[at.rows] += settling
    beyond &= outlier and state[at.rows] > p.TURNING_ROWS

    for j in range(len(static)):
        size = abs(static[j]) / shewhart[j]
        if settling and not beyond:
            peak[j] = max(peak[j], size)
        elif explained:  # a drift is expected to grow, and a fault to reach its slower sensors
            expected = size if explained == Condition.DRIFT.value else min(size, highest)
            peak[j] += max(expected - peak[j], 0) / p.SETTLING_ROWS
        within[j] = (within[j] + 1) * (size <= 1)
        if within[j] >= p.LONGEST_SETTLING:  # its part is over, so another would be news
            peak[j] = min(peak[j], 1)
        state[at.highest] = max(state[at.highest], peak[j])

    state[at.easing] = (state[at.easing] + 1) * (calm or p.MUCH_WORSE * max(now, 1) < highest)
    state[at.steady] = (state[at.steady] + 1) * (not growing)
    if settling and (state[at.steady] >= p.SETTLING_ROWS or state[at.rows] >= p.LONGEST_SETTLING):
        state[at.settled] = 1
    state[at.worse] = max(state[at.worse] + (1 if beyond else -1), 0)
    return bool(state[at.worse] >= p.TURNING_ROWS)

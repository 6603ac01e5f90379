"""Raising, renaming and clearing the process alarm: on-delay, deadband, off-delay and a steady name."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles, SmallCodes
from somwatch.detection.course import begin_stage, follow_course
from somwatch.detection.sensors.validation import Cause
from somwatch.detection.state import AlarmAt, CourseAt
from somwatch.detection.verdicts import UNKNOWN_FAULT, Condition
from somwatch.som.compiled import routine


@routine
def _is_renamed(
    state: Doubles, at: AlarmAt, course: Doubles, course_at: CourseAt, kind: int, fault: int, score: float
) -> bool:
    """Count a row, whose own condition is `kind`, toward a new name for the standing alarm.

    A name that has changed before is slower to change again, unless to that of a developed fault.
    """
    # While the charts only remember a fault, or its slower sensors lag, the readings no longer look like it.
    fading = kind == Condition.UNKNOWN.value and score < p.FALLING * state[at.score]
    easing, before = course[course_at.easing], course[course_at.renamings]
    # Nor do they once a second fault begins. So an established fault keeps its name until it is long over.
    established = course[course_at.settled] > 0 or course[course_at.stage] > 0 or easing > 0
    keeps = state[at.kind] == Condition.FAULT.value != kind and established and easing < p.LONGEST_RECOVERY
    if not kind or fading or keeps:
        return False
    same = fault == state[at.fault]
    if same and (kind == state[at.kind] or kind == Condition.DRIFT.value):
        state[at.next_rows] = 0
        return False
    again = kind == state[at.next_kind] and fault == state[at.next_fault]
    state[at.next_kind], state[at.next_fault] = kind, fault
    state[at.next_rows] = again * state[at.next_rows] + 1
    milder = kind == Condition.DRIFT.value and state[at.kind] == Condition.FAULT.value
    sharper = same or state[at.fault] == UNKNOWN_FAULT
    wait = p.SHARPENING_ROWS if sharper else p.ON_DELAY_ROWS if milder else p.RENAMING_ROWS
    return bool(state[at.next_rows] >= wait * (1 if kind == Condition.FAULT.value else (1 + before) ** 2))


@routine
def count_delays(
    state: Doubles,
    at: AlarmAt,
    kind: int,
    score: float,
    serious: bool,
    outlier: int,
    causes: SmallCodes,
    sighted: bool,
) -> None:
    """Count one judged row toward raising the process alarm or, if the asset is `sighted`, clearing it."""
    share = 1 / p.OUTLIER_DELAY_ROWS if outlier >= 0 else serious / p.ON_DELAY_ROWS
    state[at.on_delay] = min(max(state[at.on_delay] + (share or -1 / p.FORGETTING_ROWS), 0), 1)
    if outlier >= 0 or not state[at.kind]:
        state[at.culprit] = outlier
    # Losing the sensor that showed the fault is not the fault's end.
    culprit = int(state[at.culprit])
    cause = np.int64(causes[culprit]) if 0 <= culprit < len(causes) else Cause.NONE.value
    lost = cause in (Cause.MISSING.value, Cause.IMPOSSIBLE.value, Cause.WRONG_UNIT.value)
    calm = kind == 0 and score < p.DEADBAND_SCORE and sighted and not lost
    state[at.off_delay] = state[at.off_delay] + 1 if calm else 0


@routine
def follow_alarm(
    state: Doubles,
    at: AlarmAt,
    course: Doubles,
    course_at: CourseAt,
    kind: int,
    fault: int,
    as_taught: bool,
    score: float,
    static: Singles,
    shewhart: Singles,
    outlier: bool,
    breach: bool,
) -> None:
    """Raise, rename or clear the process alarm by one judged row, whose own condition is `kind` (or 0)."""
    standing = int(state[at.kind])
    if not standing:
        state[at.kind], state[at.fault], state[at.next_rows], state[at.joined] = kind, fault, 0, 0
        begin_stage(course, course_at, 0, len(static))
        course[course_at.worsened] = 0
        return
    if state[at.off_delay] >= p.OFF_DELAY_ROWS:
        state[at.kind] = 0
        return
    explained = standing * (fault >= 0 and fault == state[at.fault])
    worse = follow_course(course, course_at, static, shewhart, explained, outlier, state[at.off_delay] > 0)
    if worse or breach:
        course[course_at.worsened] = 0 if breach else course[course_at.rising]
    easing = course[course_at.easing]
    renamed = _is_renamed(state, at, course, course_at, kind, fault, score)
    # What takes the place of a fault that was on its way out is another event.
    worse |= breach or (renamed and standing == Condition.FAULT.value and easing >= p.TURNING_ROWS)
    course[course_at.renamings] += renamed
    if worse or (renamed and kind == Condition.FAULT.value):
        begin_stage(course, course_at, course[course_at.stage] + worse, len(static))
    if renamed or (worse and kind and not explained):
        state[at.joined] += worse and standing == Condition.FAULT.value and easing < p.TURNING_ROWS
        state[at.kind], state[at.fault], state[at.next_rows] = kind, fault, 0
    # A large fault can mask a smaller, so only one that leaves nothing unexplained is known to be alone.
    if as_taught and fault == state[at.fault]:
        state[at.joined] = 0

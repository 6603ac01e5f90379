"""From judged rows to states and alarm conditions: on-delay, deadband, off-delay and a steady name."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, SmallCodes
from somwatch.detection.course import begin_stage, follow_course
from somwatch.detection.diagnosis.naming import Diagnosis
from somwatch.detection.limits.charts import Scores
from somwatch.detection.prognosis.progress import Drift
from somwatch.detection.sensors.validation import Cause, Validated
from somwatch.detection.state import LINES, PAST, AlarmAt, CourseAt
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT, Condition, Reason, State
from somwatch.som.compiled import jit


class Decisions(NamedTuple):
    """Columns of Verdicts."""

    state: Codes
    alarms: Codes
    alarm_fault: Codes
    alarm_stage: Codes
    recovering: Flags
    faulty_sensor: Codes
    failed: Flags


@jit
def _is_renamed(
    state: Doubles, at: AlarmAt, kind: int, fault: int, score: float, easing: float, before: float
) -> bool:
    """Count a row, whose own condition is `kind`, toward a new name for the standing alarm.

    A name that has changed `before` is slower to change again, unless to that of a developed fault.
    """
    # While the charts only remember a fault, or its slower sensors lag, the readings no longer look like it.
    fading = kind == Condition.UNKNOWN.value and score < p.FALLING * state[at.score]
    lagging = state[at.kind] == Condition.FAULT.value != kind and 0 < easing < p.LONGEST_RECOVERY
    if not kind or fading or lagging:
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


@jit
def _follow_alarm(
    state: Doubles,
    at: AlarmAt,
    course: Doubles,
    course_at: CourseAt,
    kind: int,
    fault: int,
    score: float,
    static: Singles,
    shewhart: Singles,
    outlier: bool,
    breach: bool,
) -> None:
    """Raise, rename or clear the process alarm by one judged row, whose own condition is `kind` (or 0)."""
    standing = int(state[at.kind])
    if not standing:
        state[at.kind], state[at.fault], state[at.next_rows] = kind, fault, 0
        begin_stage(course, course_at, 0, len(static))
        return
    if state[at.off_delay] >= p.OFF_DELAY_ROWS:
        state[at.kind] = 0
        return
    explained = standing * (fault >= 0 and fault == state[at.fault])
    worse = follow_course(course, course_at, static, shewhart, explained, outlier, state[at.off_delay] > 0)
    easing = course[course_at.easing]
    renamed = _is_renamed(state, at, kind, fault, score, easing, course[course_at.renamings])
    # What takes the place of a fault that was on its way out is another event.
    worse |= breach or (renamed and standing == Condition.FAULT.value and easing >= p.TURNING_ROWS)
    course[course_at.renamings] += renamed
    if worse or (renamed and kind == Condition.FAULT.value):
        begin_stage(course, course_at, (course[course_at.stage] // 2 + worse) * 2, len(static))
    if renamed or (worse and kind and not explained):
        state[at.kind], state[at.fault], state[at.next_rows] = kind, fault, 0


@jit
def _overrule(row: int, valid: Validated, scores: Scores, diagnosis: Diagnosis, drift: Drift) -> None:
    """A hard limit makes a row abnormal, and so does a leap that may be real. Neither points to a fault."""
    sensor = valid.past_limit[row]
    if sensor < 0 and not scores.score[row] > 1:
        sensor = valid.converted[row]
    if sensor >= 0:
        scores.score[row] = max(scores.score[row], p.WINDUP)
        scores.worst[row] = scores.outlier[row] = sensor
        if diagnosis.fault[row] == NO_FAULT and drift.fault[row] < 0:
            diagnosis.fault[row] = UNKNOWN_FAULT


@jit
def _count_delays(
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
    state[at.on_delay] = (
        min(state[at.on_delay] + share, 1) if share else state[at.on_delay] * p.ON_DELAY_DECAY
    )
    if outlier >= 0 or not state[at.kind]:
        state[at.culprit] = outlier
    # Losing the sensor that showed the fault is not the fault's end.
    culprit = int(state[at.culprit])
    cause = np.int64(causes[culprit]) if 0 <= culprit < len(causes) else Cause.NONE.value
    lost = cause in (Cause.MISSING.value, Cause.IMPOSSIBLE.value, Cause.WRONG_UNIT.value)
    calm = kind == 0 and score < p.DEADBAND_SCORE and sighted and not lost
    state[at.off_delay] = state[at.off_delay] + 1 if calm else 0


@jit
def _classify(row: int, score: float, diagnosis: Diagnosis, drift: Drift) -> tuple[int, int]:
    """The condition and state of a row with a fault. A drift gives its name to `diagnosis`, in place."""
    if drift.fault[row] >= 0:
        diagnosis.fault[row] = drift.fault[row]
        if diagnosis.runner_up[row] == drift.fault[row]:
            diagnosis.confidence[row] = diagnosis.runner_up_confidence[row]
            diagnosis.runner_up[row], diagnosis.runner_up_confidence[row] = NO_FAULT, np.nan
        if not (drift.arrived[row] and score > 1):
            return Condition.DRIFT.value, State.DRIFTING.value
    if diagnosis.fault[row] >= 0:
        return Condition.FAULT.value, State.FAULT.value
    return Condition.UNKNOWN.value, State.UNKNOWN.value


@jit
def _withhold(row: int, scores: Scores, diagnosis: Diagnosis, drift: Drift) -> None:
    """Make a judged row like one that was not."""
    diagnosis.fault[row] = diagnosis.runner_up[row] = drift.fault[row] = NO_FAULT
    scores.score[row] = diagnosis.confidence[row] = diagnosis.runner_up_confidence[row] = np.nan
    drift.progress[row] = drift.eta[0, row] = drift.eta[1, row] = drift.eta[2, row] = np.nan


@jit
def decide(
    margin: float,
    judged_sensors: int,
    fault_keys: Doubles,
    shewhart: Singles,
    states: Doubles,
    at: AlarmAt,
    course_at: CourseAt,
    slots: Slots,
    reason: Codes,
    starts: Flags,
    static: Singles,
    scores: Scores,
    diagnosis: Diagnosis,
    drift: Drift,
    valid: Validated,
) -> Decisions:
    """`margin` is the score that counts toward an alarm.

    A row of a dead feed, or one that looks normal on too few sensors, is given its `reason` here.
    """
    most = p.MOST_SENSORS * judged_sensors
    (rows, sensors), causes = valid.causes.shape, valid.causes
    result = Decisions(
        np.full(rows, State.NO_DATA.value, np.int32),
        np.zeros(rows, np.int32),
        np.full(rows, NO_FAULT, np.int32),
        np.zeros(rows, np.int32),
        np.zeros(rows, np.bool_),
        np.full(rows, -1, np.int32),
        np.zeros((rows, sensors), np.bool_),
    )
    for row in range(rows):
        line, withheld, dead = max(slots[row], ~slots[row]), Reason.NONE.value, False
        state, course = states[line, at.part[0] :], states[line, course_at.part[0] :]
        stage_before = course[course_at.stage]
        if starts[row] and line % LINES == PAST:  # its last run may be from any other time
            state[at.kind] = state[at.on_delay] = 0
        if reason[row] == Reason.NOT_RUNNING.value or reason[row] == Reason.STARTING_UP.value:
            result.state[row] = State.STOPPED.value
            # A machine at rest shows no fault, but it is as worn as it was.
            state[at.kind] = state[at.conditions] = state[at.kind] * (state[at.kind] == Condition.DRIFT.value)
            state[at.on_delay] = state[at.blind] = 0
        elif reason[row] == Reason.NO_USABLE_SENSOR.value:
            state[at.blind] += slots[row] >= 0
        elif reason[row] == Reason.NONE.value:
            _overrule(row, valid, scores, diagnosis, drift)
            state[at.blind], score = 0, scores.score[row]
            kind, result.state[row] = 0, State.NORMAL.value
            if drift.fault[row] >= 0 or diagnosis.fault[row] != NO_FAULT:  # the call costs more than the rest
                kind, result.state[row] = _classify(row, score, diagnosis, drift)
            left_out = 0
            for j in range(sensors):
                left_out += valid.tolerance[row, j] == np.inf
            # A reading in which nothing has moved is no further evidence, unless it is plainly abnormal.
            stale = valid.standstill[row] > 0 and valid.unchanged[row] >= 1 and scores.outlier[row] < 0
            if (slots[row] >= 0 and not stale) or valid.past_limit[row] >= 0:
                serious = score > margin or kind == Condition.DRIFT.value
                _count_delays(
                    state, at, kind, score, serious, scores.outlier[row], causes[row], left_out <= most
                )
                if state[at.kind] or (serious and state[at.on_delay] > 0.999) or valid.past_limit[row] >= 0:
                    _follow_alarm(
                        state, at, course, course_at, kind, diagnosis.fault[row], score,
                        static[row], shewhart, scores.outlier[row] >= 0, valid.breach[row],
                    )  # fmt: skip
                state[at.score] += (min(score, p.WINDUP) - state[at.score]) / p.RENAMING_ROWS
            dead = valid.standstill[row] > 0 and valid.unchanged[row] >= p.STANDSTILL_ROWS
            if dead and not state[at.kind]:
                withheld = Reason.FROZEN.value
            elif left_out > most and not kind:
                withheld = Reason.TOO_FEW_SENSORS.value
        if reason[row] <= Reason.NO_USABLE_SENSOR.value:
            failed = 0
            for j in range(sensors - 1, -1, -1):
                if causes[row, j] and not (causes[row, j] == Cause.STUCK.value and state[at.kind]):
                    result.failed[row, j], result.faulty_sensor[row] = True, j
                    failed += causes[row, j] != Cause.CHANGED.value
            state[at.conditions] = (
                state[at.kind]
                + Condition.SENSOR.value * (result.faulty_sensor[row] >= 0)
                + Condition.NO_DATA.value * (state[at.blind] >= p.BLIND_ROWS or dead or failed > most)
            )
        if withheld:
            reason[row], result.state[row] = withheld, State.NO_DATA.value
            _withhold(row, scores, diagnosis, drift)
        result.alarms[row] = state[at.conditions]
        if state[at.kind]:
            result.alarm_fault[row] = fault = int(state[at.fault])
            stage = course[course_at.stage]
            settles = stage != stage_before and not course[course_at.adopted]
            result.alarm_stage[row] = stage if settles else stage // 2 * 2
            eases = p.TURNING_ROWS <= course[course_at.easing] < p.LONGEST_RECOVERY
            eases &= valid.past_limit[row] < 0 and valid.standstill[row] == 0
            developed = result.state[row] == State.FAULT.value  # its size can follow the load
            result.recovering[row] = eases and not developed and state[at.kind] != Condition.DRIFT.value
            if 0 <= fault < len(fault_keys):
                state[at.fault_key] = fault_keys[fault]
    return result

"""From judged rows to their states and their asset's alarm conditions."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, SmallCodes, filled
from somwatch.detection.delays import count_delays, follow_alarm
from somwatch.detection.diagnosis.naming import Diagnosis
from somwatch.detection.limits.charts import Scores
from somwatch.detection.normal.local_models import Mixture
from somwatch.detection.prognosis.progress import Drift
from somwatch.detection.row_states import classify, overrule, withhold
from somwatch.detection.sensors.validation import Cause, Validated
from somwatch.detection.state import LINES, PAST, AlarmAt, CourseAt, line_of
from somwatch.detection.verdicts import NO_FAULT, Condition, Reason, State
from somwatch.som.compiled import kernel, routine

_KEY_FACTOR, _KEY_PRIME = 1_000_003, 8_796_093_022_151  # their product fits in 63 bits


class Decisions(NamedTuple):
    """Columns of Verdicts."""

    state: Codes
    alarms: Codes
    alarm_fault: Codes
    alarm_stage: Codes
    alarm_sensor: Codes
    alarm_settles: Flags
    alarm_joined: Flags
    standing: Slots
    recovering: Flags
    faulty_sensor: Codes
    failed: Flags
    blindness: Codes

    @classmethod
    def new(cls, rows: int, sensors: int) -> "Decisions":
        return cls(
            filled(rows, State.NO_DATA.value, np.int32),
            np.zeros(rows, np.int32),
            filled(rows, NO_FAULT, np.int32),
            np.zeros(rows, np.int32),
            filled(rows, -1, np.int32),
            np.zeros(rows, np.bool_),
            np.zeros(rows, np.bool_),
            np.zeros(rows, np.int64),
            np.zeros(rows, np.bool_),
            filled(rows, -1, np.int32),
            np.zeros((rows, sensors), np.bool_),
            np.zeros(rows, np.int32),
        )


@routine
def _find_failed(row: int, causes: SmallCodes, excused: bool, found: Decisions) -> int:
    """Mark the sensors that raise a sensor alarm. Gives how many of them are lost to the detector.

    A stuck one is `excused` if a process alarm came first.
    """
    some = lost = 0
    for j in range(len(causes)):
        some |= causes[j]
    for j in range(len(causes) - 1 if some else -1, -1, -1):
        if causes[j] and not (causes[j] == Cause.STUCK.value and excused):
            found.failed[row, j], found.faulty_sensor[row] = True, j
            lost += causes[j] != Cause.CHANGED.value
    return lost


@routine
def _describe_alarm(
    row: int,
    state: Doubles,
    at: AlarmAt,
    course: Doubles,
    course_at: CourseAt,
    was_settled: bool,
    may_recover: bool,
    found: Decisions,
) -> None:
    found.alarm_fault[row], found.alarm_stage[row] = state[at.fault], course[course_at.stage]
    found.alarm_settles[row] = course[course_at.settled] > was_settled and not course[course_at.adopted]
    found.alarm_joined[row], found.alarm_sensor[row] = state[at.joined] > 0, course[course_at.worsened] - 1
    eases = may_recover and p.TURNING_ROWS <= course[course_at.easing] < p.LONGEST_RECOVERY
    developed = found.state[row] == State.FAULT.value  # its size can follow the load
    found.recovering[row] = eases and not developed and state[at.kind] != Condition.DRIFT.value


@routine
def _key(row: int, found: Decisions) -> int:
    """A hash of all that makes one row's alarm conditions differ from another's."""
    key = np.int64(found.alarms[row])
    for part in (found.alarm_fault[row] - NO_FAULT, found.alarm_stage[row] + 0):
        key = key * _KEY_FACTOR + part
    key = (4 * key + 2 * found.alarm_settles[row] + found.alarm_joined[row]) % _KEY_PRIME
    for j in range(found.failed.shape[1] if found.faulty_sensor[row] >= 0 else 0):
        if found.failed[row, j]:
            key = (key * _KEY_FACTOR + j + 1) % _KEY_PRIME
    return int(key)


@kernel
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
    local: Mixture,
    scores: Scores,
    diagnosis: Diagnosis,
    drift: Drift,
    valid: Validated,
    found: Decisions,
) -> None:
    """`margin` is the score that counts toward an alarm.

    A row of a dead feed, or one that looks normal on too few sensors, is given its `reason` here.
    """
    (rows, sensors), most = valid.causes.shape, p.MOST_SENSORS * judged_sensors
    for row in range(rows):
        line, withheld, dead = line_of(slots[row]), Reason.NONE.value, False
        state, course = states[line, at.part[0] :], states[line, course_at.part[0] :]
        was_settled, past_limit = course[course_at.settled] > 0, valid.past_limit[row] >= 0
        if starts[row] and line % LINES == PAST:  # its last run may be from any other time
            state[at.kind] = state[at.on_delay] = 0
        if reason[row] == Reason.NOT_RUNNING.value or reason[row] == Reason.STARTING_UP.value:
            found.state[row] = State.STOPPED.value
            # A machine at rest shows no fault, but it is as worn as it was.
            state[at.kind] = state[at.conditions] = state[at.kind] * (state[at.kind] == Condition.DRIFT.value)
            state[at.on_delay] = state[at.blind] = state[at.joined] = 0
        elif reason[row] == Reason.NO_USABLE_SENSOR.value:
            state[at.blind] += slots[row] >= 0
        elif reason[row] == Reason.NONE.value:
            overrule(row, valid, scores, diagnosis, drift)
            state[at.blind], score, outlier, left_out = 0, scores.score[row], scores.outlier[row], 0
            kind, found.state[row] = classify(row, score, diagnosis, drift)
            for j in range(sensors):
                left_out += valid.tolerance[row, j] == np.float32(np.inf)
            # A reading in which nothing has moved is no further evidence, unless it is plainly abnormal.
            unchanged = valid.unchanged[row] if valid.standstill[row] > 0 else 0.0
            if (slots[row] >= 0 and (unchanged < 1 or outlier >= 0)) or past_limit:
                serious = score > margin or kind == Condition.DRIFT.value
                count_delays(state, at, kind, score, serious, outlier, valid.causes[row], left_out <= most)
                if state[at.kind] or (serious and state[at.on_delay] > 0.999) or past_limit:
                    follow_alarm(
                        state, at, course, course_at, kind, diagnosis.fault[row], diagnosis.as_taught[row],
                        score, local.static[row], shewhart, outlier >= 0, valid.breach[row],
                    )  # fmt: skip
                state[at.score] += (min(score, p.WINDUP) - state[at.score]) / p.RENAMING_ROWS
            dead = unchanged >= p.STANDSTILL_ROWS
            if dead and not state[at.kind]:
                withheld = Reason.FROZEN.value
            elif left_out > most and not kind:
                withheld = Reason.TOO_FEW_SENSORS.value

        if reason[row] <= Reason.NO_USABLE_SENSOR.value:
            excused = state[at.kind] > 0 and not int(state[at.conditions]) & Condition.SENSOR.value
            lost = _find_failed(row, valid.causes[row], excused, found)
            if state[at.blind] >= p.BLIND_ROWS:
                found.blindness[row] = Reason.NO_USABLE_SENSOR.value
            elif lost > most or dead:
                found.blindness[row] = Reason.TOO_FEW_SENSORS.value if lost > most else Reason.FROZEN.value
            state[at.conditions] = (
                state[at.kind]
                + Condition.SENSOR.value * (found.faulty_sensor[row] >= 0)
                + Condition.NO_DATA.value * (found.blindness[row] > 0)
            )
        if withheld:
            reason[row], found.state[row] = withheld, State.NO_DATA.value
            withhold(row, scores, diagnosis, drift)
        if state[at.kind]:
            may_recover = not past_limit and valid.standstill[row] == 0
            _describe_alarm(row, state, at, course, course_at, was_settled, may_recover, found)
            if 0 <= state[at.fault] < len(fault_keys):
                state[at.fault_key] = fault_keys[int(state[at.fault])]
        if state[at.conditions]:
            found.alarms[row] = state[at.conditions]
            found.standing[row] = _key(row, found)

"""From judged rows to states and alarm conditions: on-delay, deadband, off-delay and a steady name."""

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.arrays import Codes, Doubles, Flags, Slots
from somwatch.detection.drift import Drift
from somwatch.detection.health import Cause
from somwatch.detection.naming import Names
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT, Condition, Reason, State
from somwatch.som.compiled import jit

PLAIN_ROWS = 2  # with the score past the margin, readings that are each off by themselves raise an alarm,
FAINT_ROWS = 25  # and so do this many that are not, or that only drift; one spike can do neither
CLEARING_SCORE = 0.9
CLEARING_ROWS = 20
RENAMING_ROWS = 10  # before a standing alarm changes its name
SHARPENING_ROWS = 2  # before an unknown one takes a name, or a drift becomes its fault
BLIND_ROWS = 5  # rows with no usable sensor that raise `no_data`
ARRIVED = 0.8  # progress at which a drift has become its fault

_KIND, _FAULT, _FAULT_KEY, _EVIDENCE, _CALM, _NEXT_KIND, _NEXT_FAULT, _NEXT_ROWS, _BLIND, _MASK = range(10)
_CULPRIT = 10
STATE_SIZE = 11


def rename_standing_fault(state: Doubles, fault_keys: Doubles) -> None:
    """Number the fault of a standing alarm as another model does. One it does not know becomes unknown."""
    state[_NEXT_ROWS] = 0
    if state[_KIND] and state[_FAULT] >= 0:
        same = np.flatnonzero(fault_keys == state[_FAULT_KEY])
        if len(same):
            state[_FAULT] = same[0]
        else:
            state[_KIND], state[_FAULT] = Condition.UNKNOWN, UNKNOWN_FAULT


@jit
def _follow_alarm(state: Doubles, kind: int, fault: int) -> None:
    """Raise or advance the process alarm by one judged row, whose own condition is `kind` (or 0)."""
    if not state[_KIND]:
        state[_KIND], state[_FAULT], state[_NEXT_ROWS] = kind, fault, 0
    elif state[_CALM] >= CLEARING_ROWS:
        state[_KIND] = 0
    elif kind:
        same = fault == state[_FAULT]
        if same and (kind == state[_KIND] or kind == Condition.DRIFT.value):
            state[_NEXT_ROWS] = 0
            return
        again = kind == state[_NEXT_KIND] and fault == state[_NEXT_FAULT]
        state[_NEXT_KIND], state[_NEXT_FAULT], state[_NEXT_ROWS] = kind, fault, again * state[_NEXT_ROWS] + 1
        sharper = same or state[_FAULT] == UNKNOWN_FAULT
        if state[_NEXT_ROWS] >= (SHARPENING_ROWS if sharper else RENAMING_ROWS):
            state[_KIND], state[_FAULT], state[_NEXT_ROWS] = kind, fault, 0


@jit
def _weigh(
    state: Doubles, kind: int, fault: int, score: float, margin: float, plain: int, causes: NDArray[np.int8]
) -> None:
    """Count one judged row toward raising or clearing the process alarm."""
    serious = score > margin or kind == Condition.DRIFT.value
    evidence = 1 / PLAIN_ROWS if plain >= 0 else serious / FAINT_ROWS
    state[_EVIDENCE] = min(state[_EVIDENCE] + evidence, 1) if evidence else state[_EVIDENCE] * 0.8
    if plain >= 0 or not state[_KIND]:
        state[_CULPRIT] = plain
    # Losing the sensor that showed the fault is not the fault's end.
    culprit = int(state[_CULPRIT])
    lost = 0 <= culprit < len(causes) and np.int64(causes[culprit]) in (
        Cause.MISSING.value,
        Cause.IMPOSSIBLE.value,
    )
    state[_CALM] = state[_CALM] + 1 if kind == 0 and score < CLEARING_SCORE and not lost else 0
    if state[_KIND] or (serious and state[_EVIDENCE] > 0.999):
        _follow_alarm(state, kind, fault)


@jit
def decide(
    margin: float,
    fault_keys: Doubles,
    states: Doubles,
    at: int,
    slots: Slots,
    reason: Codes,
    score: Doubles,
    plain: Codes,
    names: Names,
    drift: Drift,
    causes: NDArray[np.int8],
) -> tuple[Codes, Codes, Codes, Codes, Flags]:
    """Per row: state, conditions, the standing alarm's fault, the first failed sensor, and all failed ones.

    A drift gives its name to `names`, in place.
    """
    fault = names.fault
    rows, sensors = causes.shape
    result = np.full(rows, State.NO_DATA.value, np.int32)
    masks = np.zeros(rows, np.int32)
    standing = np.full(rows, NO_FAULT, np.int32)
    first_failed = np.full(rows, -1, np.int32)
    failed = np.zeros((rows, sensors), np.bool_)
    for row in range(rows):
        state = states[max(slots[row], ~slots[row]), at:]
        if reason[row] == Reason.NOT_RUNNING.value or reason[row] == Reason.STARTING_UP.value:
            result[row] = State.STOPPED.value
            state[_KIND] = state[_EVIDENCE] = state[_BLIND] = state[_MASK] = 0
            continue
        if reason[row] == Reason.NO_USABLE_SENSOR.value:
            state[_BLIND] += 1
        elif reason[row] == Reason.NONE.value:
            state[_BLIND] = 0
            kind, result[row] = 0, State.NORMAL.value
            if drift.fault[row] >= 0:
                fault[row] = drift.fault[row]
                if names.runner_up[row] == fault[row]:
                    names.confidence[row] = names.runner_up_confidence[row]
                    names.runner_up[row], names.runner_up_confidence[row] = NO_FAULT, np.nan
            if drift.fault[row] >= 0 and not (drift.progress[row] >= ARRIVED and score[row] > 1):
                kind, result[row] = Condition.DRIFT.value, State.DRIFTING.value
            elif fault[row] >= 0:
                kind, result[row] = Condition.FAULT.value, State.FAULT.value
            elif fault[row] == UNKNOWN_FAULT:
                kind, result[row] = Condition.UNKNOWN.value, State.UNKNOWN.value
            if slots[row] >= 0:
                _weigh(state, kind, fault[row], score[row], margin, plain[row], causes[row])
        if reason[row] <= Reason.NO_USABLE_SENSOR.value:
            for j in range(sensors):
                if causes[row, j] and not (causes[row, j] == Cause.STUCK.value and state[_KIND]):
                    failed[row, j] = True
                    first_failed[row] = j if first_failed[row] < 0 else first_failed[row]
            state[_MASK] = state[_KIND] + Condition.SENSOR.value * (first_failed[row] >= 0)
            state[_MASK] += Condition.NO_DATA.value * (state[_BLIND] >= BLIND_ROWS)
        masks[row] = state[_MASK]
        if state[_KIND]:
            standing[row] = state[_FAULT]
            if 0 <= standing[row] < len(fault_keys):
                state[_FAULT_KEY] = fault_keys[standing[row]]
    return result, masks, standing, first_failed, failed

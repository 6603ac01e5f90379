"""Naming an abnormal reading: the map proposes a fault, and that fault's own behaviour must explain it."""

from typing import NamedTuple

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Singles, Slots, product
from somwatch.detection.behaviour import LAGS, Errors
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT
from somwatch.som.compiled import jit_fast

VOTE_SPAN = 12  # rows
MISFIT_SPAN = 24  # rows
BETTER = 0.7  # a fault's behaviour must leave no more than this share of the misfit to normal
MOSTLY = 0.05  # leaving this share or less is enough, however large the rest
PROVEN_ROWS = 10  # after these, a fault may grow beyond what was taught and keep its name, if gradually
GROWTH = 5.0


class Signatures(NamedTuple):
    """What each taught fault looks like. The matrices are `padded`."""

    votes: Singles  # (units, faults): how likely each fault is, for an abnormal reading on that unit
    moving: Singles  # (faults, (LAGS + 1) * sensors + 1, sensors): [reading, past, 1] to errors in the fault
    alone: Singles  # (faults, sensors + 1, sensors): the same from [reading, 1]
    limit: Singles  # (faults,) the misfit that the fault's own held-out rows stay within


class Names(NamedTuple):
    fault: Codes
    confidence: Doubles
    runner_up: Codes
    runner_up_confidence: Doubles


_CANDIDATE, _TRIED, _VOTED, _PROVEN, _USUAL = range(5)
_HEAD = 5


def state_size(sensors: int, faults: int) -> int:
    """In single-precision numbers."""
    return _HEAD + faults + 2 * sensors


@jit_fast
def name_faults(
    signatures: Signatures,
    states: Singles,
    at: int,
    slots: Slots,
    errors: Errors,
    slack: Singles,
    score: Doubles,
    ages: Codes,
    units: Slots,
    standstill: Doubles,
) -> Names:
    """The fault of each abnormal row. For an unknown one, the runner-up is the nearest taught fault."""
    rows, sensors = slack.shape
    faults = signatures.votes.shape[1]
    names = Names(
        np.full(rows, NO_FAULT, np.int32),
        np.full(rows, np.nan),
        np.full(rows, NO_FAULT, np.int32),
        np.full(rows, np.nan),
    )
    window = np.zeros(signatures.moving.shape[1], np.float32)
    error = np.zeros(signatures.moving.shape[2], np.float32)
    for row in range(rows):
        state = states[slots[row], at:]
        if ages[row] == 1:
            state[_TRIED] = state[_VOTED] = state[_PROVEN] = 0
        if not score[row] > 1:
            continue
        names.fault[row] = UNKNOWN_FAULT
        votes = state[_HEAD : _HEAD + faults]
        misfit, normal = state[_HEAD + faults :], state[_HEAD + faults + sensors :]
        if standstill[row] > 0 and state[_PROVEN] >= PROVEN_ROWS:
            rate = np.float32(0)  # a plant that has tripped says nothing new about why
        else:
            state[_VOTED] = min(state[_VOTED] + 1, 1000)
            rate = np.float32(max(2 / (VOTE_SPAN + 1), 1 / state[_VOTED]))
        first = second = NO_FAULT
        for fault in range(faults):
            votes[fault] += rate * (signatures.votes[units[row], fault] - votes[fault])
            if votes[fault] > (votes[first] if first >= 0 else 0):
                first, second = fault, first
            elif votes[fault] > (votes[second] if second >= 0 else 0):
                second = fault
        if first < 0:
            continue
        if first != state[_CANDIDATE]:
            state[_CANDIDATE], state[_TRIED], state[_PROVEN] = first, 0, 0

        known = rate == 0
        if not known:
            for j in range(sensors):
                window[j] = errors.filled[row, j]
            if errors.depth[row] == LAGS:
                for k in range(errors.past.shape[1]):
                    window[sensors + k] = errors.past[row, k]
                product(window, signatures.moving[first], error)
            else:
                window[sensors] = 1
                product(window, signatures.alone[first], error)
            state[_TRIED] = min(state[_TRIED] + 1, 1000)
            rate = np.float32(max(2 / (MISFIT_SPAN + 1), 1 / state[_TRIED]))
            keep, tiny = np.float32(1) - rate, np.float32(1e-12)
            for j in range(sensors):
                square = tiny if slack[row, j] == np.inf else error[j] * error[j] + tiny
                misfit[j] = keep * misfit[j] + rate * square
                normal[j] = keep * normal[j] + rate * errors.moving[row, j] * errors.moving[row, j] + tiny
            left = whole = np.float32(0)
            for j in range(sensors):
                left, whole = max(left, misfit[j]), max(whole, normal[j])
            limit = signatures.limit[first] * (1 + 2 / state[_TRIED])
            known = left < MOSTLY * whole or left < min(limit, BETTER * whole + 1)
            known = known or (state[_PROVEN] >= PROVEN_ROWS and left < max(limit, GROWTH * state[_USUAL]))
            if known:
                state[_USUAL] = keep * state[_USUAL] + rate * left
                state[_PROVEN] = min(state[_PROVEN] + 1, PROVEN_ROWS)
            elif state[_PROVEN] < PROVEN_ROWS:
                state[_PROVEN] = 0
        if known:
            names.fault[row], names.confidence[row] = first, min(votes[first], 1)
        else:
            second = first
        if second >= 0:
            names.runner_up[row], names.runner_up_confidence[row] = second, min(votes[second], 1)
    return names

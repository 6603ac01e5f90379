"""Naming an abnormal reading: the map proposes faults, and a fault's own behaviour must explain it."""

from typing import NamedTuple

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Singles, Slots, product, state_of
from somwatch.detection.behaviour import LAGS, Errors
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT
from somwatch.som.compiled import jit_fast

SHORTLIST = 3  # faults that are put on trial at a time
VOTE_SPAN = 24  # rows
MISFIT_SPAN = 24  # rows
VOTE_WEIGHT = 4.0  # of the map's log vote, against the log likelihood of one reading
LANDSLIDE = 0.9  # a proven fault with this share of the vote is tried alone
LEAST_VOTE = 0.1  # a fault needs this share of the vote to be named
BETTER = 0.7  # a fault's behaviour must leave no more than this share of the misfit to normal
MOSTLY = 0.07  # leaving this share or less is enough, however large the rest
PROVEN_ROWS = 20  # after these, a fault may grow beyond what was taught and keep its name: up to
GROWTH = 5.0  # times its recent misfit,
OUTGROWN = 0.3  # and while it leaves no more than this share


class Signatures(NamedTuple):
    """What each taught fault looks like. The matrices are `padded`."""

    votes: Singles  # (units, faults): how likely each fault is, for an abnormal reading on that unit
    moving: Singles  # (faults, (LAGS + 1) * sensors + 1, sensors): [reading, past, 1] to errors in the fault
    alone: Singles  # (faults, sensors + 1, sensors): the same from [reading, 1]
    vagueness: Singles  # (faults, 2) summed log deviations of those errors, less normal operation's
    limit: Singles  # (faults,) the misfit that the fault's own held-out rows stay within


class Names(NamedTuple):
    fault: Codes
    confidence: Doubles
    runner_up: Codes
    runner_up_confidence: Doubles


# A trial's state. Its misfits, to the fault and to normal, follow: a running square per sensor.
_FAULT, _ROWS, _PROVEN, _USUAL, _COST = range(5)
_HEAD = 5


def state_size(sensors: int, faults: int) -> int:
    """In single-precision numbers: the trials, the rows voted on, and the votes."""
    return SHORTLIST * (_HEAD + 2 * sensors) + 1 + faults


@jit_fast
def _shortlist(trials: Singles, votes: Singles) -> None:
    """Put the best-voted fault that is not on trial in the place of the worst that is, if it has more."""
    worst, least = 0, np.inf
    for place in range(SHORTLIST):
        fault = int(trials[place, _FAULT]) - 1
        # A fault that has proved itself gives way last.
        vote = -1.0 if fault < 0 else votes[fault] + (trials[place, _PROVEN] >= PROVEN_ROWS) * 0.5
        if vote < least:
            worst, least = place, vote
    best, most = -1, max(least, 0.0)
    for fault in range(len(votes)):
        if votes[fault] > most:
            waiting = True
            for place in range(SHORTLIST):
                waiting = waiting and trials[place, _FAULT] != fault + 1
            if waiting:
                best, most = fault, votes[fault]
    if best >= 0:
        trials[worst, _FAULT], trials[worst, _ROWS], trials[worst, _PROVEN] = best + 1, 0, 0


@jit_fast
def _try(
    trial: Singles, error: Singles, moving: Singles, slack: Singles, limit: float, vagueness: float
) -> bool:
    """Add one row's errors, under the fault and under normal, to a trial. Whether the fault explains it."""
    sensors = len(moving)
    misfit, normal = trial[_HEAD:], trial[_HEAD + sensors :]
    trial[_ROWS] = min(trial[_ROWS] + 1, 1000)
    rate = np.float32(max(2 / (MISFIT_SPAN + 1), 1 / trial[_ROWS]))
    keep, tiny = np.float32(1) - rate, np.float32(1e-12)
    total = left = whole = np.float32(0)
    for j in range(sensors):
        square = tiny if slack[j] == np.inf else error[j] * error[j] + tiny
        misfit[j] = keep * misfit[j] + rate * square
        normal[j] = keep * normal[j] + rate * moving[j] * moving[j] + tiny
        total += square
    for j in range(sensors):
        left, whole = max(left, misfit[j]), max(whole, normal[j])
    # Heavy-tailed, or the vaguest fault would win whenever all fit badly.
    trial[_COST] = keep * trial[_COST] + rate * (sensors * np.log1p(total / sensors) + vagueness)
    limit *= 1 + 2 / trial[_ROWS]
    proven = trial[_PROVEN] >= PROVEN_ROWS
    fits = left < max(MOSTLY * whole, min(limit, BETTER * whole + 1))
    fits = fits or (proven and left < min(GROWTH * trial[_USUAL], OUTGROWN * whole))
    if fits:
        trial[_USUAL] = keep * trial[_USUAL] + rate * left
    return bool(fits)


@jit_fast
def _pronounce(names: Names, row: int, trials: Singles, merit: Doubles, best: int, holder: int) -> None:
    """Write the winning trial (if any) and the runner-up, with their shares of the odds."""
    second = -1
    for place in range(SHORTLIST):
        if place == best:
            trials[place, _PROVEN] = min(trials[place, _PROVEN] + 1, PROVEN_ROWS)
            continue
        if place != holder or (best >= 0 and trials[best, _PROVEN] >= PROVEN_ROWS - 1):
            trials[place, _PROVEN] = 0
        if merit[place] > (merit[second] if second >= 0 else -np.inf):
            second = place
    top, total = merit[best if best >= 0 else second], 0.0
    for place in range(SHORTLIST):
        # A fault that does not explain the reading cannot outrank one that does.
        merit[place] = np.exp(min(merit[place] - top, 0.0))
        total += merit[place]
    if best >= 0:
        names.fault[row], names.confidence[row] = trials[best, _FAULT] - 1, merit[best] / total
    if second >= 0:
        names.runner_up[row] = trials[second, _FAULT] - 1
        names.runner_up_confidence[row] = merit[second] / total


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
    faults, width = signatures.votes.shape[1], _HEAD + 2 * sensors
    names = Names(
        np.full(rows, NO_FAULT, np.int32),
        np.full(rows, np.nan),
        np.full(rows, NO_FAULT, np.int32),
        np.full(rows, np.nan),
    )
    window = np.zeros(signatures.moving.shape[1], np.float32)
    error = np.zeros(signatures.moving.shape[2], np.float32)
    merit = np.zeros(SHORTLIST)
    for row in range(rows):
        if ages[row] != 1 and not score[row] > 1:
            continue
        state = state_of(states, slots, row, at, SHORTLIST * width + 1 + faults)
        trials = state[: SHORTLIST * width].reshape(SHORTLIST, width)
        voted, votes = state[SHORTLIST * width :], state[SHORTLIST * width + 1 :][:faults]
        if ages[row] == 1:
            voted[0] = 0
            for place in range(SHORTLIST):
                trials[place, _FAULT] = trials[place, _PROVEN] = 0
        if not score[row] > 1:
            continue
        names.fault[row] = UNKNOWN_FAULT
        holder = -1  # the trial of the fault that has proved itself
        for place in range(SHORTLIST):
            holder = place if trials[place, _PROVEN] >= PROVEN_ROWS else holder
        if standstill[row] > 1 and holder < 0:
            continue
        tripped = standstill[row] > 0 and holder >= 0  # a plant that has tripped says nothing new about why
        if not tripped:
            voted[0] = min(voted[0] + 1, 1000)
            rate = np.float32(max(2 / (VOTE_SPAN + 1), 1 / voted[0]))
            for fault in range(faults):
                votes[fault] += rate * (signatures.votes[units[row], fault] - votes[fault])
            for _ in range(SHORTLIST if voted[0] == 1 else 1):
                _shortlist(trials, votes)

        cold = int(errors.depth[row] < LAGS)
        for j in range(sensors):
            window[j] = errors.filled[row, j]
        for k in range(errors.past.shape[1]):
            window[sensors + k] = 1 if cold else errors.past[row, k]
        best, unopposed = -1, False
        for turn in range(SHORTLIST):
            place = (max(holder, 0) + turn) % SHORTLIST  # the holder first
            trial, fault = trials[place], int(trials[place, _FAULT]) - 1
            merit[place] = np.log(votes[fault] + 1e-9) if fault >= 0 else -np.inf
            if fault < 0 or unopposed:
                trial[_ROWS] = 0
                continue
            fits = tripped
            if not tripped:
                product(window, signatures.alone[fault] if cold else signatures.moving[fault], error)
                limit, vagueness = signatures.limit[fault], signatures.vagueness[fault, cold]
                fits = _try(trial, error, errors.moving[row], slack[row], limit, vagueness)
            if place == holder and fits and (tripped or votes[fault] > LANDSLIDE):
                best, unopposed = place, True
                continue
            merit[place] += (place == holder) - trial[_COST] / VOTE_WEIGHT
            if (
                fits
                and (place == holder or votes[fault] >= LEAST_VOTE)
                and (best < 0 or merit[place] > merit[best])
            ):
                best = place
        _pronounce(names, row, trials, merit, best, holder)
    return names

"""Naming an abnormal reading: the map proposes candidates, and a fault's own Gaussian must explain it."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Codes, Doubles, Flags, Singles, Slots, filled
from somwatch.detection.diagnosis.features import QUIETER, Features, Spans
from somwatch.detection.intrinsics import product, scratch
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import NamingAt, state_of
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT
from somwatch.som.compiled import kernel_fast, routine_fast


class Signatures(NamedTuple):
    """What each taught fault looks like. The matrices are `padded`."""

    votes: Singles  # (units, faults): how likely each fault is, for an abnormal reading on that unit
    dynamic: Singles  # (faults, (LAGS + 1) * sensors + 1, sensors): [reading, lagged, 1] to its residuals
    static: Singles  # (faults, sensors + 1, sensors): the same from [reading, 1]
    log_deviation: Singles  # (faults, 2) summed over those residuals, less normal operation's
    limit: Singles  # (faults,) the mean squared residual that the fault's own held-out rows stay within
    envelope: Singles  # (faults, 2, 3 * sensors) the least and most of each variance among the features


class Diagnosis(NamedTuple):
    fault: Codes
    confidence: Doubles
    runner_up: Codes
    runner_up_confidence: Doubles
    as_taught: Flags  # the fault leaves no more unexplained than in its examples, so nothing else is wrong

    @classmethod
    def new(cls, rows: int) -> "Diagnosis":
        fault, runner_up = filled(rows, NO_FAULT, np.int32), filled(rows, NO_FAULT, np.int32)
        return cls(fault, filled(rows, np.nan), runner_up, filled(rows, np.nan), np.zeros(rows, np.bool_))


@routine_fast
def _shortlist(state: Singles, at: NamingAt, votes: Singles) -> None:
    """Put the best-voted fault that is no candidate in the place of the worst that is, if it has more."""
    worst, least = 0, np.inf
    for place in range(p.CANDIDATES):
        fault = int(state[at.fault + place]) - 1
        confirmed = state[at.wins + place] >= p.CONFIRMING_ROWS  # it gives way last
        vote = -1.0 if fault < 0 else votes[fault] + confirmed * 0.5
        if vote < least:
            worst, least = place, vote
    best, most = -1, max(least, 0.0)
    for fault in range(len(votes)):
        if votes[fault] > most:
            waiting = True
            for place in range(p.CANDIDATES):
                waiting = waiting and state[at.fault + place] != fault + 1
            if waiting:
                best, most = fault, votes[fault]
    if best >= 0:
        state[at.fault + worst] = best + 1
        state[at.rows + worst] = state[at.wins + worst] = 0


@routine_fast
def _excuse_missing(residuals: Singles, matrix: Singles, tolerance: Singles) -> None:
    """Take out what a lasting error in each missing sensor explains: it was imputed as if all were normal."""
    sensors, effect = len(tolerance), scratch(len(tolerance), np.float32)
    for j in range(sensors):
        if tolerance[j] == np.inf:
            for k in range(sensors):
                effect[k] = 0
            for lagged in range(j, len(matrix) - 1, sensors):
                for k in range(sensors):
                    effect[k] += matrix[lagged, k]
            along = length = np.float32(TINY)
            for k in range(sensors):
                along, length = along + effect[k] * residuals[k], length + effect[k] * effect[k]
            for k in range(sensors):
                residuals[k] -= along / length * effect[k]


@routine_fast
def _test_fit(
    state: Singles,
    at: NamingAt,
    place: int,
    span: float,
    under_fault: Singles,
    under_normal: Singles,
    tolerance: Singles,
    limit: float,
    log_deviation: float,
    unlike: int,
) -> bool:
    """Add one row's residuals to a candidate's record. Whether its fault explains the readings."""
    sensors = len(under_normal)
    fault_mse, normal_mse = state[at.fault_mse + place * sensors :], state[at.normal_mse + place * sensors :]
    state[at.rows + place] = rows = state[at.rows + place] + 1
    rate = np.float32(max(2 / (span + 1), 1 / rows))
    keep = np.float32(1) - rate
    total = left = whole = np.float32(0)
    for j in range(sensors):
        square = TINY if tolerance[j] == np.inf else under_fault[j] * under_fault[j] + TINY
        fault_mse[j] = keep * fault_mse[j] + rate * square
        normal_mse[j] = keep * normal_mse[j] + rate * under_normal[j] * under_normal[j] + TINY
        total += square
    for j in range(sensors):
        left, whole = max(left, fault_mse[j]), max(whole, normal_mse[j])
    # Heavy-tailed, or the vaguest fault would win whenever all fit badly.
    cost = sensors * np.log1p(total / sensors) + log_deviation
    state[at.cost + place] = keep * state[at.cost + place] + rate * cost
    limit *= 1 + p.YOUNG_FIT / rows
    fits = left < max(
        p.NEARLY_ALL_EXPLAINED * float(whole), min(limit, p.MOST_UNEXPLAINED * float(whole) + 1)
    )
    if state[at.wins + place] >= p.CONFIRMING_ROWS:
        fits = fits or left < p.GROWN_UNEXPLAINED * whole
    if unlike & QUIETER or (unlike and left > p.BEYOND_DOUBT * whole):
        return False
    return bool(fits)


@routine_fast
def _plausible(state: Singles, at: NamingAt, sensors: int, fault: int, limit: float) -> bool:
    """A discriminant looks along one direction, and any large change has some part along it."""
    left, whole = np.inf, 0.0
    for place in range(p.CANDIDATES):
        own = state[at.fault + place] == fault + 1
        left = 0.0 if own else left
        for k in range(place * sensors, (place + 1) * sensors if state[at.rows + place] else 0):
            left, whole = max(left, own * state[at.fault_mse + k]), max(whole, state[at.normal_mse + k])
    return bool(min(left, whole) < p.LOOSE_FIT * limit or left < p.MOST_UNEXPLAINED * whole)


@routine_fast
def _report(
    found: Diagnosis, row: int, state: Singles, at: NamingAt, posterior: Doubles, best: int, confirmed: int
) -> None:
    """Write the winning candidate (if any) and the runner-up, with their shares of the posterior."""
    second = -1
    for place in range(p.CANDIDATES):
        if place == best:
            state[at.wins + place] = min(state[at.wins + place] + 1, p.CONFIRMING_ROWS)
            continue
        if place != confirmed or (best >= 0 and state[at.wins + best] >= p.CONFIRMING_ROWS - 1):
            state[at.wins + place] = 0
        if posterior[place] > (posterior[second] if second >= 0 else -np.inf):
            second = place
    top, total = posterior[best if best >= 0 else second], 0.0
    for place in range(p.CANDIDATES):
        # A fault that does not explain the reading cannot outrank one that does.
        posterior[place] = np.exp(min(posterior[place] - top, 0.0))
        total += posterior[place]
    if best >= 0:
        found.fault[row], found.confidence[row] = state[at.fault + best] - 1, posterior[best] / total
    if second >= 0:
        found.runner_up[row] = state[at.fault + second] - 1
        found.runner_up_confidence[row] = posterior[second] / total


@kernel_fast
def name_faults(
    signatures: Signatures,
    spans: Spans,
    states: Singles,
    at: NamingAt,
    slots: Slots,
    residuals: Residuals,
    valid: Validated,
    score: Doubles,
    features: Features,
    shown: Codes,
    units: Slots,
    found: Diagnosis,
) -> None:
    """The fault of each abnormal row. For an unknown one, the runner-up is the nearest taught fault."""
    rows, sensors = valid.tolerance.shape
    faults, ages = signatures.votes.shape[1], features.ages
    spare = scratch(at.part[1], np.float32)
    window = scratch(signatures.dynamic.shape[1], np.float32)
    under_fault = scratch(signatures.dynamic.shape[2], np.float32)
    posterior = scratch(p.CANDIDATES, np.float64)  # as logarithms
    for row in range(rows):
        if ages[row] != 1 and not score[row] > 1:
            continue
        [state] = state_of(states, slots, row, at.part, spare)
        votes = state[at.votes : at.votes + faults]
        if ages[row] == 1:
            state[at.voted] = 0
            for place in range(p.CANDIDATES):
                state[at.fault + place] = state[at.wins + place] = 0
        if not score[row] > 1:
            continue
        found.fault[row] = UNKNOWN_FAULT
        confirmed = -1
        for place in range(p.CANDIDATES):
            confirmed = place if state[at.wins + place] >= p.CONFIRMING_ROWS else confirmed
        if valid.standstill[row] > 1 and confirmed < 0 and shown[row] < 0:
            continue
        tripped = valid.standstill[row] > 0 and confirmed >= 0  # which says nothing new about why
        if not tripped:
            state[at.voted] += 1
            rate = np.float32(max(2 / (spans.vote + 1), 1 / state[at.voted]))
            for fault in range(faults):
                votes[fault] += rate * (signatures.votes[units[row], fault] - votes[fault])
            for _ in range(p.CANDIDATES if state[at.voted] == 1 else 1):
                _shortlist(state, at, votes)

        static = int(not residuals.temporal.complete[row])
        for j in range(sensors):
            window[j] = residuals.temporal.readings[row, j]
        for k in range(residuals.temporal.lagged.shape[1]):
            window[sensors + k] = 1 if static else residuals.temporal.lagged[row, k]
        best, unopposed = -1, False
        for turn in range(p.CANDIDATES):
            place = (max(confirmed, 0) + turn) % p.CANDIDATES  # the confirmed one first
            fault = int(state[at.fault + place]) - 1
            posterior[place] = np.log(votes[fault] + 1e-9) if fault >= 0 else -np.inf
            if fault < 0 or unopposed:
                state[at.rows + place] = 0
                continue
            fits = tripped
            if not tripped:
                matrix = signatures.static[fault] if static else signatures.dynamic[fault]
                product(window, matrix, under_fault)
                _excuse_missing(under_fault, matrix, valid.tolerance[row])
                fits = _test_fit(
                    state,
                    at,
                    place,
                    spans.fit,
                    under_fault,
                    residuals.temporal.dynamic[row],
                    valid.tolerance[row],
                    signatures.limit[fault],
                    signatures.log_deviation[fault, static],
                    features.unlike[row, fault],
                )
            if place == confirmed and fits and (tripped or votes[fault] > p.DECISIVE_VOTE):
                best, unopposed = place, True
                continue
            posterior[place] += (place == confirmed) - state[at.cost + place] / p.VOTE_WEIGHT
            eligible = fits and (place == confirmed or votes[fault] >= p.LEAST_VOTE)
            if eligible and (best < 0 or posterior[place] > posterior[best]):
                best = place
        _report(found, row, state, at, posterior, best, confirmed)
        found.as_taught[row] = best >= 0
        for k in range(best * sensors, (best + 1) * sensors if best >= 0 else -sensors):
            found.as_taught[row] &= state[at.fault_mse + k] < signatures.limit[found.fault[row]]
        if (
            best < 0
            and shown[row] >= 0
            and _plausible(state, at, sensors, shown[row], signatures.limit[shown[row]])
        ):
            found.fault[row], found.confidence[row] = shown[row], 1
            found.runner_up[row], found.runner_up_confidence[row] = NO_FAULT, np.nan

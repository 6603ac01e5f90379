"""Residuals: how far each sensor is from what the others, and the readings before, lead one to expect."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Codes, Flags, Singles, Slots
from somwatch.detection.intrinsics import TILE, product, products, scratch
from somwatch.detection.normal.gaussian import Gaussian, Moments
from somwatch.detection.normal.local_models import Mixture, impute
from somwatch.detection.state import ResidualAt, state_of
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import kernel_fast, routine_fast

_BLOCK = 8 * TILE  # rows that meet one matrix before the next, which may push it out of the cache


class Innovations(NamedTuple):
    """How each reading departs from what the readings before it led one to expect."""

    readings: Singles  # (rows, sensors) scaled, with values that were left out imputed
    lagged: Singles  # (rows, LAGS * sensors + 1) the readings before each, and a 1
    complete: Flags  # (rows,) whether there were LAGS of those; if not, the past is left out of the rest
    sure: Flags  # (rows,) there were, and neither they nor the reading has an uncertain value
    dynamic: Singles  # (rows, sensors) the residual given the other sensors and the past, in deviations
    t2: Singles  # (rows,) Hotelling's T² per sensor

    @classmethod
    def new(cls, rows: int, sensors: int) -> "Innovations":
        return cls(
            np.zeros((rows, sensors), np.float32),
            np.zeros((rows, p.LAGS * sensors + 1), np.float32),
            np.zeros(rows, np.bool_),
            np.zeros(rows, np.bool_),
            np.zeros((rows, sensors), np.float32),
            np.zeros(rows, np.float32),
        )

    def moments(self, rows: Flags) -> Moments:
        return Moments.of(self.readings, self.lagged, rows & self.complete)


class Residuals(NamedTuple):
    temporal: Innovations
    local: Mixture

    def take(self, rows: slice | Slots) -> "Residuals":
        temporal, local = ([column[rows] for column in part] for part in self)
        return Residuals(Innovations._make(temporal), Mixture._make(local))


@routine_fast
def _standardise(gradient: Singles, error: Singles, deviation: Singles, dynamic: Singles) -> np.float32:
    """From precision @ error to each sensor's residual. Gives T² per sensor."""
    total = np.float32(0)
    for j in range(len(dynamic)):
        dynamic[j] = gradient[j] * deviation[j]
        total += gradient[j] * error[j]
    return np.float32(total / len(dynamic))


@routine_fast
def _compare_sure(model: Gaussian, found: Innovations) -> None:
    """Nearly all rows are sure. Taken in tiles, they share each reading of the matrices."""
    rows, sensors = found.readings.shape
    errors = scratch((_BLOCK, model.predictor.shape[1]), np.float32)
    gradients = scratch((TILE, errors.shape[1]), np.float32)
    for first in range(0, rows, _BLOCK):
        count, wanted = min(_BLOCK, rows - first), False
        for k in range(count):
            wanted |= found.sure[first + k]
        for k in range(count if wanted else 0):
            if k % TILE == 0:
                products(found.lagged[first + k :], model.predictor, errors[k:])
            for j in range(sensors):
                errors[k, j] = found.readings[first + k, j] - errors[k, j]
        for k in range(count if wanted else 0):
            if k % TILE == 0:
                products(errors[k:], model.dynamic_precision, gradients)
            if found.sure[first + k]:
                deviation, dynamic = model.dynamic_deviation, found.dynamic[first + k]
                found.t2[first + k] = _standardise(gradients[k % TILE], errors[k], deviation, dynamic)


@routine_fast
def _compare_unsure(
    model: Gaussian,
    imputed: Singles,
    discounted: bool,
    lost: bool,
    scaled: Singles,
    tolerance: Singles,
    row: int,
    found: Innovations,
) -> None:
    """Any other row. Its uncertain values are imputed, and a prediction from such values is `discounted`."""
    value, dynamic, warm, sensors = found.readings[row], found.dynamic[row], found.complete[row], len(scaled)
    expected = scratch(model.predictor.shape[1], np.float32)
    gradient, error = scratch(len(expected), np.float32), scratch(sensors, np.float32)
    if warm:
        product(found.lagged[row], model.predictor, expected)
    for j in range(sensors):
        expected[j] = expected[j] if warm else model.mean[j]
        value[j] = expected[j] if tolerance[j] == np.inf else scaled[j]
        error[j] = value[j] - expected[j]
    precision = model.dynamic_precision if warm else model.static_precision
    product(error, precision, gradient)
    impute(precision, gradient, value, scaled, tolerance)
    for j in range(sensors):
        error[j] = value[j] - expected[j]
    deviation = model.dynamic_deviation if warm else model.static_deviation
    found.t2[row] = _standardise(gradient, error, deviation, dynamic)
    if not (warm and discounted):
        return
    product(imputed, model.imputation, gradient)
    as_if_sure = allowed = np.float32(TINY)
    for j in range(sensors):
        as_if_sure += dynamic[j] * dynamic[j]
        dynamic[j] /= np.sqrt(np.float32(1) + gradient[j])
        allowed += dynamic[j] * dynamic[j]
    if lost:
        found.t2[row] *= allowed / as_if_sure
        # Predicted from its own predictions, a lost sensor would wander off, or even diverge.
        for j in range(sensors):
            error[j] = value[j] - model.mean[j]
        product(error, model.static_precision, gradient)
        impute(model.static_precision, gradient, value, scaled, tolerance)


@kernel_fast
def find_innovations(
    model: Gaussian,
    states: Singles,
    at: ResidualAt,
    slots: Slots,
    scaled: Singles,
    tolerance: Singles,
    reason: Codes,
    starts: Flags,
    found: Innovations,
) -> None:
    """Compare each judged row with the model, given its asset's past."""
    rows, sensors = scaled.shape
    width, spare = p.LAGS * sensors, scratch(at.part[1], np.float32)
    for row in range(rows):
        [state] = state_of(states, slots, row, at.part, spare)
        if reason[row]:
            if reason[row] == Reason.NO_USABLE_SENSOR.value:
                state[at.depth] = 0
            continue
        value, before, past = found.readings[row], found.lagged[row], state[at.lagged :]
        uncertain = missing = lost = 0
        for j in range(sensors):
            uncertain += tolerance[row, j] > 0
            value[j] = scaled[row, j]
        discounted = uncertain > 0 or state[at.imputed_rows] > 0
        for j in range(sensors if discounted else 0):
            absent = tolerance[row, j] == np.inf
            state[at.missing + j] = state[at.missing + j] + 1 if absent else 0
            missing, lost = missing + absent, lost + (state[at.missing + j] > p.LOST_ROWS)
        guessed = missing > p.MOST_SENSORS * sensors  # then it is not predicted, and predicts no other
        depth = 0 if starts[row] or guessed or lost > p.MOST_LOST * sensors else int(state[at.depth])
        found.complete[row] = depth == p.LAGS
        for k in range(width):
            before[k] = past[k]
        before[width] = 1

        found.sure[row], imputed = found.complete[row] and not discounted, state[at.imputed :]
        if not found.sure[row]:
            _compare_unsure(model, imputed, discounted, lost > 0, scaled[row], tolerance[row], row, found)
        if discounted:
            for k in range(width - 1, sensors - 1, -1):
                imputed[k] = imputed[k - sensors]
            for j in range(sensors):
                imputed[j] = min(tolerance[row, j] / model.static_deviation[j], np.float32(1)) ** 2
            state[at.imputed_rows] = p.LAGS if uncertain else state[at.imputed_rows] - 1
        older = past[sensors:]
        for k in range(width - sensors):
            older[k] = before[k]
        for j in range(sensors):
            past[j] = value[j]
        state[at.depth] = 0 if guessed else min(depth + 1, p.LAGS)
    _compare_sure(model, found)

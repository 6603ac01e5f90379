"""Residuals: how far each sensor is from what the others, and the readings before, lead one to expect."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Codes, Flags, Singles, Slots, product
from somwatch.detection.normal.gaussian import Gaussian, Moments
from somwatch.detection.normal.local_models import Mixture, impute
from somwatch.detection.state import ResidualAt, state_of
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import jit_fast


class Innovations(NamedTuple):
    """How each reading departs from what the readings before it led one to expect."""

    readings: Singles  # (rows, sensors) scaled, with values that were left out imputed
    lagged: Singles  # (rows, LAGS * sensors + 1) the readings before each, and a 1
    complete: Flags  # (rows,) whether there were LAGS of those; if not, the past is left out of the rest
    dynamic: Singles  # (rows, sensors) the residual given the other sensors and the past, in deviations
    t2: Singles  # (rows,) Hotelling's T² per sensor

    def moments(self, rows: Flags) -> Moments:
        return Moments.of(self.readings, self.lagged, rows & self.complete)


class Residuals(NamedTuple):
    temporal: Innovations
    local: Mixture


@jit_fast
def find_innovations(
    model: Gaussian,
    states: Singles,
    at: ResidualAt,
    slots: Slots,
    scaled: Singles,
    tolerance: Singles,
    reason: Codes,
    starts: Flags,
) -> Innovations:
    """Compare each judged row with the model, given its asset's past."""
    rows, sensors = scaled.shape
    width = p.LAGS * sensors
    readings = np.zeros((rows, sensors), np.float32)
    lagged = np.zeros((rows, width + 1), np.float32)
    complete = np.zeros(rows, np.bool_)
    dynamic = np.zeros((rows, sensors), np.float32)
    t2 = np.zeros(rows, np.float32)
    expected = np.zeros(model.predictor.shape[1], np.float32)
    gradient = np.zeros_like(expected)  # precision @ error
    error = np.zeros_like(expected)
    for row in range(rows):
        state = state_of(states, slots, row, at.part)
        if reason[row]:
            if reason[row] == Reason.NO_USABLE_SENSOR.value:
                state[at.depth] = 0
            continue
        value, before, past = readings[row], lagged[row], state[at.lagged :]
        uncertain = lost = 0
        for j in range(sensors):
            uncertain += tolerance[row, j] > 0
        for j in range(sensors if uncertain or state[at.imputed_rows] else 0):
            absent = tolerance[row, j] == np.inf
            state[at.missing + j] = min(state[at.missing + j] + 1, p.OLDEST) if absent else 0
            lost += state[at.missing + j] > p.LOST_ROWS
        depth = 0 if starts[row] or lost > p.MOST_LOST * sensors else int(state[at.depth])
        complete[row] = warm = depth == p.LAGS
        for k in range(width):
            before[k] = past[k]
        before[width] = 1
        if warm:
            product(before, model.predictor, expected)
        else:
            for j in range(sensors):
                expected[j] = model.mean[j]

        for j in range(sensors):
            value[j] = expected[j] if tolerance[row, j] == np.inf else scaled[row, j]
            error[j] = value[j] - expected[j]
        precision = model.dynamic_precision if warm else model.static_precision
        deviation = model.dynamic_deviation if warm else model.static_deviation
        product(error, precision, gradient)
        if uncertain:
            impute(precision, gradient, value, scaled[row], tolerance[row])
        total = np.float32(0)
        for j in range(sensors):
            dynamic[row, j] = gradient[j] * deviation[j]
            total += gradient[j] * (value[j] - expected[j])
        t2[row] = total / sensors

        if uncertain or state[at.imputed_rows]:  # a prediction from imputed values is less sure
            imputed = state[at.imputed :]
            if warm:
                product(imputed, model.imputation, gradient)
                as_if_sure = allowed = np.float32(TINY)
                for j in range(sensors):
                    as_if_sure += dynamic[row, j] * dynamic[row, j]
                    dynamic[row, j] /= np.sqrt(np.float32(1) + gradient[j])
                    allowed += dynamic[row, j] * dynamic[row, j]
                if lost:
                    t2[row] *= allowed / as_if_sure
                    # Predicted from its own predictions, a lost sensor would wander off, or even diverge.
                    for j in range(sensors):
                        error[j] = value[j] - model.mean[j]
                    product(error, model.static_precision, gradient)
                    impute(model.static_precision, gradient, value, scaled[row], tolerance[row])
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
        state[at.depth] = min(depth + 1, p.LAGS)
    return Innovations(readings, lagged, complete, dynamic, t2)

"""Residuals: how far each sensor is from what the others, and the readings before, lead one to expect."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Flags, Singles, Slots, product
from somwatch.detection.normal.gaussian import Gaussian, Moments
from somwatch.detection.state import ResidualAt, state_of
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import jit_fast


class Residuals(NamedTuple):
    readings: Singles  # (rows, sensors) scaled, with values that were left out imputed
    lagged: Singles  # (rows, LAGS * sensors + 1) the readings before each, and a 1
    complete: Flags  # (rows,) whether there were LAGS of those; if not, `dynamic` is a static residual
    dynamic: Singles  # (rows, sensors) given the other sensors and the past, in deviations
    static: Singles  # (rows, sensors) the same without the past
    t2: Singles  # (rows, 2) Hotelling's T² per sensor, dynamic and static

    def moments(self, rows: Flags) -> Moments:
        return Moments.of(self.readings, self.lagged, rows & self.complete)


@jit_fast
def _impute(
    precision: Singles, gradient: Singles, value: Singles, given: Singles, tolerance: Singles
) -> None:
    """Move uncertain values, within their tolerance, to where the others expect them (Gauss-Seidel)."""
    for _ in range(30):
        largest = 0.0
        for j in range(len(value)):
            if tolerance[j] > 0:
                wanted = value[j] - gradient[j] / precision[j, j]
                move = min(max(wanted, given[j] - tolerance[j]), given[j] + tolerance[j]) - value[j]
                value[j] += move
                for k in range(len(gradient)):
                    gradient[k] += move * precision[j, k]
                largest = max(largest, move * move * precision[j, j])
        if largest < 1e-3:
            break


@jit_fast
def find_residuals(
    model: Gaussian,
    states: Singles,
    at: ResidualAt,
    slots: Slots,
    scaled: Singles,
    tolerance: Singles,
    reason: Codes,
    starts: Flags,
) -> Residuals:
    """Compare each judged row with the model, given its asset's past."""
    rows, sensors = scaled.shape
    width = p.LAGS * sensors
    readings = np.zeros((rows, sensors), np.float32)
    lagged = np.zeros((rows, width + 1), np.float32)
    complete = np.zeros(rows, np.bool_)
    dynamic = np.zeros((rows, sensors), np.float32)
    static = np.zeros((rows, sensors), np.float32)
    t2 = np.zeros((rows, 2), np.float32)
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
        depth = 0 if starts[row] else int(state[at.depth])
        complete[row] = warm = depth == p.LAGS
        for k in range(width):
            before[k] = past[k]
        before[width] = 1
        if warm:
            product(before, model.predictor, expected)
        else:
            for j in range(sensors):
                expected[j] = model.mean[j]

        uncertain = 0
        for j in range(sensors):
            value[j] = expected[j] if tolerance[row, j] == np.inf else scaled[row, j]
            error[j] = value[j] - expected[j]
            uncertain += tolerance[row, j] > 0
        precision = model.dynamic_precision if warm else model.static_precision
        deviation = model.dynamic_deviation if warm else model.static_deviation
        product(error, precision, gradient)
        if uncertain:
            _impute(precision, gradient, value, scaled[row], tolerance[row])
        total = np.float32(0)
        for j in range(sensors):
            dynamic[row, j] = gradient[j] * deviation[j]
            total += gradient[j] * (value[j] - expected[j])
            error[j] = value[j] - model.mean[j]
        t2[row, 0] = total / sensors

        product(error, model.static_precision, gradient)
        total = np.float32(0)
        for j in range(sensors):
            left_out = tolerance[row, j] == np.inf
            static[row, j] = np.float32(0) if left_out else gradient[j] * model.static_deviation[j]
            total += gradient[j] * error[j]
        t2[row, 1] = total / sensors

        if uncertain or state[at.imputed_rows]:  # a prediction from imputed values is less sure
            imputed = state[at.imputed :]
            if warm:
                product(imputed, model.imputation, gradient)
                for j in range(sensors):
                    dynamic[row, j] /= np.sqrt(np.float32(1) + gradient[j])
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
    return Residuals(readings, lagged, complete, dynamic, static, t2)

"""Residuals given the past, and the imputing of values that are missing or rounded."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.verdicts import Reason
from tests.kernels.steps import ROUNDING, assert_agree, on_trial
from tests.kernels.textbook import Normal, unpadded

LAST_MOVE = 1e-3**0.5  # deviations: `impute` stops once no value moves further in a sweep


class Innovations:
    def __init__(self, gaussian):
        sensors = len(gaussian.mean)
        self.static = Normal(gaussian.mean, gaussian.static_precision)
        self.innovation = Normal(np.zeros(sensors), gaussian.dynamic_precision)
        self.autoregression = unpadded(gaussian.predictor, sensors)
        self.past, self.past_variances = [], []  # newest first
        self.missing = np.zeros(sensors)

    def lost(self, row):
        """The sensors that are missing, and have been for long."""
        return np.isinf(row.valid.tolerance) & (self.missing >= p.LOST_ROWS)

    def guessed(self, row):
        return np.isinf(row.valid.tolerance).mean() > p.MOST_SENSORS

    def prediction(self, row):
        """The Gaussian that the reading less the prediction follows, and that prediction."""
        too_few = self.guessed(row) or self.lost(row).mean() > p.MOST_LOST
        if row.step.apart or len(self.past) < p.LAGS or too_few:
            return self.static, 0
        return self.innovation, np.concatenate([*self.past, [1]]) @ self.autoregression

    def read(self, row):
        if row.valid.reason == Reason.NO_USABLE_SENSOR or (row.step.apart and not row.valid.reason):
            self.past, self.past_variances = [], []
        if row.valid.reason:
            return {}
        normal, predicted = self.prediction(row)
        reading, complete = row.temporal.readings, normal is self.innovation
        lost, likeliest = self.lost(row), reading
        if complete and lost.any():  # what is kept of such a reading is imputed without the past
            likeliest = predicted + normal.likeliest(row.valid.scaled - predicted, row.valid.tolerance)
        elif lost.mean() > p.MOST_LOST:
            self.past, self.past_variances = [], []
        error, deviation = likeliest - predicted, normal.conditional_deviation
        found = {"complete": complete, "t2": normal.t2(error) / len(error)}
        if complete:
            found["lagged"] = np.concatenate([*self.past, [1]])
            # The error of an imputed past value passes through the prediction into each residual.
            effects = self.autoregression[:-1] @ (np.eye(len(error)) - normal.slopes).T
            deviation = np.sqrt(deviation**2 + np.concatenate(self.past_variances) @ effects**2)
        found["dynamic"] = (error - normal.conditional_mean(error)) / deviation
        if complete and lost.any():
            as_if_sure = found["dynamic"] * deviation / normal.conditional_deviation
            found["t2"] *= np.sum(found["dynamic"] ** 2) / np.sum(as_if_sure**2)
            if np.count_nonzero(row.valid.tolerance) > 1:  # imputing several is not exact
                del found["t2"], found["dynamic"]

        self.missing = (self.missing + 1) * np.isinf(row.valid.tolerance)
        variance = np.minimum(row.valid.tolerance, self.static.conditional_deviation) ** 2
        self.past = [reading, *self.past][: p.LAGS]
        self.past_variances = [variance, *self.past_variances][: p.LAGS]
        if self.guessed(row):
            self.past, self.past_variances = [], []
        return found


def test_innovations_equal_their_twin(scene):
    for rows in scene.assets:
        twin = Innovations(scene.detector.gaussian)
        wanted = [on_trial(twin, row).read(row) for row in rows]
        assert_agree([row.temporal for row in rows], wanted, ROUNDING, ROUNDING)


def shortfall(normal, free):
    """The Mahalanobis distance from the optimum at which Gauss-Seidel may stop. For one value it is 0."""
    precision = np.linalg.inv(normal.covariance)[free][:, free]
    moves = LAST_MOVE * normal.conditional_deviation[free]
    gradient = np.abs(precision - np.diag(np.diag(precision))) @ moves
    return np.sqrt(gradient @ np.abs(np.linalg.inv(precision)) @ gradient)


def test_uncertain_values_are_imputed_as_the_likeliest(scene):
    seen = set()
    for rows in scene.assets:
        twin = Innovations(scene.detector.gaussian)
        for row in rows:
            scaled, tolerance, found = row.valid.scaled, row.valid.tolerance, row.temporal.readings
            free = tolerance > 0
            if not row.valid.reason:
                assert (found == scaled)[~free].all()
            if free.any() and not row.valid.reason:
                normal, predicted = (twin.static, 0) if twin.lost(row).any() else twin.prediction(row)
                wanted = predicted + normal.likeliest(scaled - predicted, tolerance)
                distance = np.linalg.norm(normal.whitener @ (found - wanted))
                assert distance <= shortfall(normal, free) + ROUNDING
                seen.add((min(free.sum(), 2), np.isfinite(tolerance).all()))
            on_trial(twin, row).read(row)
    assert len(seen) == 4  # one value and several, missing and rounded

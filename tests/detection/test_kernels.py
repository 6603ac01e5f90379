"""The compiled steps against slow, obvious twins."""

import numba
import numpy as np
import pytest

from somwatch.detection.arrays import padded, product
from somwatch.detection.limits.charts import Statistic
from somwatch.detection.offline import Runs
from somwatch.detection.prognosis.progress import POWERS, forecast
from somwatch.detection.series import ewma
from tests.detection.plant import readings


@numba.njit
def _multiply(vector, matrix, out):
    product(vector, matrix, out)


@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (1, 1), (7, 32), (157, 52), (40, 300)])
def test_product_is_a_matrix_product(rows, columns):
    random = np.random.default_rng(0)
    vector, matrix = random.normal(size=rows).astype(np.float32), padded(random.normal(size=(rows, columns)))
    out = np.ones(matrix.shape[1], dtype=np.float32)
    _multiply(vector, matrix, out)
    np.testing.assert_allclose(out, vector @ matrix, atol=1e-4)


def _runs(model, values):
    return Runs.validate(model.basis.profile, values, np.arange(len(values)) == 0)


def test_an_error_is_the_gap_to_the_gaussian_conditional_mean(model):
    gaussian, runs = model.detector.gaussian, _runs(model, readings(50, 100))
    errors = runs.residuals(gaussian)
    covariance = np.linalg.inv(gaussian.dynamic_precision[:, :8].astype(float))
    gap = runs.scaled[9] - np.r_[runs.scaled[8], runs.scaled[7], 1] @ gaussian.predictor[:, :8]
    for j in range(8):
        others = np.arange(8) != j
        slopes = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, j])
        deviation = np.sqrt(covariance[j, j] - slopes @ covariance[others, j])
        assert errors.dynamic[9, j] == pytest.approx((gap[j] - slopes @ gap[others]) / deviation, abs=1e-3)
    assert errors.t2[9, 0] == pytest.approx(gap @ np.linalg.solve(covariance, gap) / 8, rel=1e-3)


def test_missing_values_are_filled_with_their_joint_conditional_mean(model):
    values = readings(1, 101)
    values[0, :3] = np.nan
    gaussian, runs = model.detector.gaussian, _runs(model, values)
    covariance = np.linalg.inv(gaussian.static_precision[:, :8].astype(float))
    known = runs.scaled[0, 3:] - gaussian.mean[3:]
    wanted = gaussian.mean[:3] + covariance[:3, 3:] @ np.linalg.solve(covariance[3:, 3:], known)
    np.testing.assert_allclose(runs.residuals(gaussian).readings[0, :3], wanted, atol=0.03)


def test_statistics_are_running_means_and_squares(model):
    runs, limits = _runs(model, readings(300, 102)), model.detector.limits
    errors, trace = runs.residuals(model.detector.gaussian), np.zeros((300, *limits.centre.shape), np.float32)
    runs.scores(limits, errors, trace)
    offset = ewma(errors.static, runs.starts, 10)
    square = ewma(errors.dynamic**2, runs.starts, 40)
    np.testing.assert_allclose(trace[-1, Statistic.RESIDUAL], offset[-1], atol=1e-3)
    np.testing.assert_allclose(trace[-1, Statistic.CLIPPED_SQUARE], np.sqrt(square[-1]), atol=1e-3)


def test_features_are_squashed_means_and_near_logarithms(model):
    runs = _runs(model, readings(100, 103))
    errors = runs.residuals(model.detector.gaussian)
    found = runs.features(model.detector.spans, errors, np.zeros(100))
    level = ewma(errors.readings, runs.starts, 8)
    square = ewma(errors.dynamic**2, runs.starts, 48)
    np.testing.assert_allclose(found[:, :8], level / (1 + (level / 5) ** 2) ** 0.25, atol=1e-3)
    np.testing.assert_allclose(found[:, -8:], 16 * ((0.5 + square) ** (1 / 16) - 1), atol=1e-3)


@pytest.mark.parametrize("power", POWERS[:5])
def test_the_forecast_of_an_exact_curve_is_its_arrival(power):
    times = np.linspace(300, 700, 20)
    even = np.full(len(POWERS), 1 / len(POWERS))
    left, _, stalled = forecast(times, (times / 1000) ** power, even, np.zeros((2, len(POWERS))), 1e-4, False)
    assert (left, stalled) == (pytest.approx(300, rel=0.01), False)

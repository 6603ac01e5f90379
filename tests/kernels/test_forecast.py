"""The time to fault, against least squares on every curve of the grid."""

from itertools import count, pairwise, takewhile
from math import exp, expm1, log, log1p, nan, pi, sqrt
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss

from somwatch.detection import parameters as p
from somwatch.detection.prognosis.forecast import _BENDS, _EARLIER_ONSETS, _GRID, Growth
from tests.kernels import steps
from tests.kernels.test_trend import rise_of

PERIOD = 60.0
NOISE = 0.01


def normal(value, mean, spread):
    return exp(-(((value - mean) / spread) ** 2) / 2) / (sqrt(2 * pi) * spread)


def shape(times, onset, theta):
    return np.expm1(np.maximum(times - onset, 0) / theta)


def fitted_curves(times, progress, weights, start_spread):
    """Weighted least squares of a + b * shape for each onset and θ, with a Gaussian prior on a."""
    prior = np.diag([start_spread**-2, 0])
    onsets = [*sorted(times[0] * (1 + lengths) for lengths in _EARLIER_ONSETS), *times]
    for onset, next_onset in pairwise(onsets):
        thetas = (PERIOD * _GRID**k for k in count())
        thetas = [*takewhile(lambda theta, age=-onset: age / theta >= _BENDS[0], thetas)]
        for theta in (theta for theta in thetas if -onset / theta <= _BENDS[1]):
            design = np.column_stack([np.ones(len(times)), shape(times, onset, theta)])
            covariance = np.linalg.inv(design.T * weights @ design + prior)
            a, b = covariance @ (design.T * weights @ progress)
            chi2 = weights @ (progress - design @ (a, b)) ** 2 + (a / start_spread) ** 2
            # Its cell of the grid, in onset and log θ. The straightest curve stands for all beyond it.
            cell = (next_onset - onset) * (1 if theta == thetas[-1] else log(_GRID))
            if b > 0:
                yield SimpleNamespace(
                    onset=onset, theta=theta, a=a, b=b, covariance=covariance, chi2=chi2, cell=cell
                )


def scatter_of(times, progress, weights):
    """The mean squared z of each block against the line through its neighbours. The two ends count as 1."""
    squares = [1, 1]
    for k in range(1, len(times) - 1):
        share = (times[k] - times[k - 1]) / (times[k + 1] - times[k - 1])
        contrast, three = np.array([share - 1, 1, -share]), slice(k - 1, k + 2)
        squares.append(min((contrast @ progress[three]) ** 2 / (contrast**2 @ (1 / weights[three])), 5**2))
    return max(np.mean(squares), 1)


def stalled_for(times, progress, weights, curve):
    """The longest stretch of four or more latest blocks whose slope on the curve is clearly too small."""
    fitted = curve.b * shape(times, curve.onset, curve.theta)
    for k in np.flatnonzero(times[:-3] >= curve.onset):
        (slope, _), covariance = np.polyfit(fitted[k:], progress[k:], 1, w=weights[k:] ** 0.5, cov="unscaled")
        if slope < p.STALLED and (1 - slope) / sqrt(covariance[0, 0]) > p.STALL_DEVIATIONS:
            return -times[k]
    return 0.0


def prior_density(growth, theta, bend, start):
    straight, curved = 2 * normal(bend, 0, p.STRAIGHT_BEND), exp(-bend / p.USUAL_BEND) / p.USUAL_BEND
    taught = normal(bend, growth.bend, growth.bend_spread) + normal(-bend, growth.bend, growth.bend_spread)
    if growth.lead_ups >= p.ENOUGH_LEAD_UPS:
        from_a_tenth = theta * (bend - log1p(expm1(bend) / 10))
        usual = growth.log_duration + growth.duration_by_start * start
        taught *= 1 + growth.lead_ups * normal(log(from_a_tenth), usual, growth.duration_spread)
    return p.STRAIGHT_SHARE * straight + (1 - p.STRAIGHT_SHARE) * curved + growth.lead_ups * taught


def forecast(times, progress, weights, growth, start_spread):
    curves = list(fitted_curves(times, progress, weights, start_spread))
    if not curves:
        return nan, 0, 0
    best, scatter = min(curves, key=lambda curve: curve.chi2), scatter_of(times, progress, weights)
    stalled = stalled_for(times, progress, weights / scatter, best)
    one_step = rise_of(times, progress, weights) > best.b / sqrt(best.covariance[1, 1])
    if stalled or one_step or -best.onset < p.SUDDEN_ROWS * PERIOD:
        return nan, 0, stalled

    variance = max(scatter, best.chi2 / len(times))
    from_new = start_spread <= growth.start_spread
    own_start = best.a if 0 < growth.lead_ups < p.ENOUGH_LEAD_UPS else 0
    end_spread = sqrt(growth.end_spread**2 + growth.noise[2] + own_start**2)
    nodes, outcomes = list(zip(*hermegauss(3), strict=True)), []
    for curve in curves:
        b_spread = sqrt(variance * curve.covariance[1, 1])
        evidence = curve.cell * exp((best.chi2 - curve.chi2) / (2 * variance)) * b_spread
        if from_new:
            evidence *= p.LATE_ONSET + normal(curve.onset / times[0], p.ONSET_AT, p.ONSET_SD)
        for node, node_weight in nodes:  # the integral over b, with a at its conditional mean
            b = curve.b + node * b_spread
            a = curve.a + curve.covariance[0, 1] / curve.covariance[1, 1] * (b - curve.b)
            start = a if from_new else 0
            rise = 1 + growth.start_kept * start - a
            if b > 0 and rise > 0:
                bend = log(1 + rise / b)
                left = max(curve.onset + curve.theta * bend, PERIOD / 2)
                jacobian = 1 / b - 1 / (b + rise)  # of the bend, by b
                weight = evidence * node_weight * prior_density(growth, curve.theta, bend, start) * jacobian
                final_speed = (b + rise) / curve.theta
                outcomes.append((weight, log(left), log1p(end_spread / final_speed / left)))
    if not outcomes:
        return nan, 0, 0
    weight, log_left, by_end = np.array(outcomes).T
    mean = np.average(log_left, weights=weight)
    spread = np.average((log_left - mean) ** 2 + by_end**2, weights=weight) + p.LEAST_FORECAST_SPREAD**2
    return exp(mean), sqrt(spread), 0


# Three faults: with no lead-ups, with two, and with enough to trust their durations.
GROWTH = Growth(
    noise=np.array([[1e-3, 1e-5, 0], [1e-3, 1e-5, 1e-3], [1e-3, 1e-5, 1e-4]]),
    lead_ups=np.array([0.0, 2, 3 * p.ENOUGH_LEAD_UPS]),
    bend=np.array([0.0, 0.5, 3]),
    bend_spread=np.array([1.0, 0.7, 0.9]),
    log_duration=np.log([1, 2e4, 2e4]),
    duration_by_start=np.array([0.0, 0, -2]),
    duration_spread=np.array([1.0, 0.4, 0.3]),
    start_spread=np.array([0.0, 0, 0.1]),
    start_kept=np.array([0.0, 0, 0.6]),
    end_spread=np.array([0.015, 0.02, 0.05]),
)


# A course gives progress from the share of the trend's time that has passed.
@pytest.mark.parametrize(
    ("course", "fault", "start_spread", "outcome"),
    [
        pytest.param(lambda t: 0.5 * t, 0, 1, "time", id="straight"),
        pytest.param(lambda t: np.maximum(t - 0.6, 0), 1, 1, "time", id="late onset"),
        pytest.param(lambda t: 0.08 + 0.04 * np.expm1(2.5 * t), 2, 0.1, "time", id="from new"),
        pytest.param(lambda t: 0.2 + 0.6 * t**3 + 0.03 * np.sin(40 * t), 2, 1, "time", id="rough"),
        pytest.param(lambda t: 1.02 * t, 1, 1, "time", id="overdue"),
        pytest.param(lambda t: np.minimum(t, 0.5), 0, 1, "stall", id="stalled"),
        pytest.param(lambda t: 20 * np.maximum(t - 0.97, 0), 0, 1, "none", id="sudden"),
        pytest.param(lambda t: 1 - t**8, 0, 1, "none", id="falling"),
        pytest.param(lambda t: 5 + 0.3 * np.maximum(t - 0.5, 0), 0, 1, "none", id="past the fault"),
    ],
)
def test_the_forecast_equals_its_twin(course, fault, start_spread, outcome):
    random, times = np.random.default_rng(0), -PERIOD * np.linspace(1.5, 20, 14)[::-1] ** 2
    deviations = NOISE * random.uniform(0.7, 1.4, len(times))
    blocks = times, course(1 - times / times[0]) + random.normal(0, deviations), deviations**-2
    left, _, stalled = found = steps.forecast(blocks, GROWTH, fault, start_spread, PERIOD)
    wanted = forecast(*blocks, Growth(*(field[fault] for field in GROWTH)), start_spread)
    np.testing.assert_allclose(found, wanted, rtol=1e-3)  # the kernel has √3 and √(2π) to four digits
    assert outcome == ("time" if left > 0 else "stall" if stalled else "none")

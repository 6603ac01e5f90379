"""What the local models together expect of each sensor."""

from math import ceil

import numpy as np
import pytest

import somwatch
from somwatch.detection import parameters as p
from tests.detection.plant import readings, record
from tests.kernels.steps import ROUNDING, Feed, assert_agree, run
from tests.kernels.test_innovations import LAST_MOVE
from tests.kernels.textbook import units_of


class Mixture:
    def __init__(self, models):
        self.units, self.taught = units_of(models), models.taught > 0
        log_determinants = np.array([np.linalg.slogdet(unit.covariance)[1] for unit in self.units])
        self.shares = np.exp(models.log_weight + log_determinants / 2)

    def opinion(self, unit, reading, missing):
        """For each sensor: the unit's density of the other sensors, and their T²."""
        sensors = len(reading)
        others = np.array([np.delete(np.arange(sensors), j) for j in range(sensors)])
        covariances = unit.covariance[others[:, :, None], others[:, None, :]]
        errors = (reading - unit.mean)[others]
        t2 = np.sum(errors * np.linalg.solve(covariances, errors[..., None])[..., 0], axis=1)
        # Student's t, with its power rounded up to a whole number.
        power = ceil((p.T_DEGREES + sensors - 1) / 2)
        density = np.linalg.det(covariances) ** -0.5 * (1 + t2 / p.T_DEGREES) ** -power
        # A missing sensor is integrated out, which leaves its conditional deviation as a factor.
        return density * np.where(missing, unit.conditional_deviation, 1)[others].prod(axis=1), t2

    def read(self, row):
        tolerance, given = row.valid.tolerance, row.temporal.readings
        missing, sensors = np.isinf(tolerance), len(given)
        weights, misfits, residuals, distances = [], [], [], []
        for share, unit in zip(self.shares, self.units, strict=True):
            reading = unit.likeliest(row.valid.scaled, tolerance) if len(self.units) > 1 else given
            density, t2 = self.opinion(unit, reading, missing)
            weights.append(share * density)
            misfits.append((p.T_DEGREES + t2) / (p.T_DEGREES + sensors - missing.sum() - 1))
            residuals.append(np.where(missing, given, reading) - unit.conditional_mean(reading))
            distances.append(unit.t2(reading))

        variances = np.array([unit.conditional_deviation**2 for unit in self.units])
        weights, taught = np.array(weights), self.taught[:, None]
        far = np.minimum(np.abs(residuals) / np.sqrt(variances) / p.OTHER_MODE, 100)
        fit = (1 + far**4) ** -2
        gain = fit / fit[(weights * ~taught).argmax(axis=0), range(sensors)]
        counts = taught & ~missing & ((gain < 1) | (weights > p.RULED_OUT * weights.max(axis=0)))
        weights = np.where(counts, weights * gain, weights)

        def mean(by_unit):
            return np.average(by_unit, axis=0, weights=weights)

        residual = mean(residuals)
        between_units = mean((residuals - residual) ** 2)
        deviation = np.sqrt(between_units + mean(variances * misfits))
        return {
            "expected": given - residual,
            "deviation": deviation,
            "static": np.where(missing, 0, residual / np.sqrt(between_units + mean(variances))),
            "studentized": np.where(missing, 0, residual / deviation),
            "distance": min(distances) / sensors,
            "unit": np.argmin(distances),
        }


def rows_with(scene, uncertain):
    """Some 60 rows, spread over those with a number of uncertain values in this range."""
    rows = [row for row in scene.judged() if np.count_nonzero(row.valid.tolerance) in uncertain]
    return rows[:: len(rows) // 60 + 1]


def of_present_sensors(twin, row):
    wanted = twin.read(row)
    for name in ("expected", "deviation"):
        wanted[name] = np.where(np.isinf(row.valid.tolerance), getattr(row.local, name), wanted[name])
    return wanted


@pytest.mark.parametrize("uncertain", [0, 1])
def test_the_mixture_equals_its_twin(scene, uncertain):
    twin, rows = Mixture(scene.detector.models), rows_with(scene, [uncertain])
    wanted = [of_present_sensors(twin, row) for row in rows]
    assert_agree([row.local for row in rows], wanted, ROUNDING, ROUNDING)


def test_a_taught_unit_is_weighed_as_its_twin_does():
    other, model = 8 * np.eye(8)[3], somwatch.train(record(readings(1000, 0)))
    detector = somwatch.teach(model, record(readings(300, 1) + other), "normal").detector
    values = readings(90, 2) + np.outer(np.linspace(-0.5, 1.5, 90), other)
    [rows] = run(detector, [Feed(record(values).times, values, None)])
    wanted = list(map(Mixture(detector.models).read, rows))
    assert_agree([row.local for row in rows], wanted, ROUNDING, ROUNDING)


def test_with_several_uncertain_values_it_is_as_near_as_imputing_goes(scene):
    twin, rows = Mixture(scene.detector.models), rows_with(scene, [2, 3])
    wanted = [of_present_sensors(twin, row) for row in rows]
    for each in wanted:
        del each["unit"]  # two may be all but equally near
    assert_agree([row.local for row in rows], wanted, 3 * LAST_MOVE, 3 * LAST_MOVE)


def test_a_missing_sensor_is_expected_where_the_others_put_it(scene):
    twin, rows = Mixture(scene.detector.models), rows_with(scene, [1])
    assert_agree([row.local for row in rows], [twin.read(row) for row in rows], ROUNDING, ROUNDING)

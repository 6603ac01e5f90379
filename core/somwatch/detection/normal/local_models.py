"""The map of operating states. Each unit holds a Gaussian: a local model of normal operation."""

from typing import Any, NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles, padded, product
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.som.compiled import jit_fast


class LocalModels(NamedTuple):
    mean: Singles  # (units, sensors) scaled
    precision: Singles  # (units, sensors, sensors), padded
    variance: Singles  # (units, sensors) of each sensor, given the others
    log_weight: Doubles  # (units,) the logarithm of a unit's share of the history, plus half that of det P

    @classmethod
    def of(cls, shares: Doubles, means: Doubles, covariances: Doubles) -> "LocalModels":
        precision = np.linalg.inv(covariances)
        return cls(
            means.astype(np.float32),
            padded(precision),
            (1 / np.einsum("kjj->kj", precision)).astype(np.float32),
            np.log(shares) - 0.5 * np.linalg.slogdet(covariances)[1],
        )

    @classmethod
    def one(cls, gaussian: Gaussian) -> "LocalModels":
        """A map of one unit."""
        variance = gaussian.static_deviation[None] ** 2
        log_weight = -0.5 * np.linalg.slogdet(gaussian.covariance()[None])[1]
        return cls(gaussian.mean[None], gaussian.static_precision[None], variance, log_weight)

    def plus(self, other: "LocalModels") -> "LocalModels":
        pairs: Any = zip(self, other, strict=True)
        return LocalModels._make(map(np.concatenate, pairs))


class Mixture(NamedTuple):
    """What the local models together say of each reading. All but the last two are (rows, sensors)."""

    expected: Singles  # scaled, given the other sensors
    static: Singles  # the residual, in deviations that follow the operating point
    studentized: Singles  # the same, in deviations that also widen as the other sensors fit worse
    deviation: Singles  # those, in scaled units
    distance: Singles  # (rows,) T² per sensor, to the nearest unit
    unit: Codes  # (rows,) that unit


@jit_fast
def impute(precision: Singles, gradient: Singles, value: Singles, given: Singles, tolerance: Singles) -> None:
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
def _raise_to(values: Singles, exponent: int, result: Singles) -> None:
    """By squaring, which vectorises where `**` does not. `values` is used up."""
    for k in range(len(result)):
        result[k] = 1
    while True:
        if exponent & 1:
            for k in range(len(result)):
                result[k] *= values[k]
        exponent >>= 1
        if not exponent:
            return
        for k in range(len(values)):
            values[k] *= values[k]


@jit_fast
def mix_units(
    models: LocalModels, readings: Singles, scaled: Singles, tolerance: Singles, reason: Codes
) -> Mixture:
    """For each sensor, weigh the units by Student's t likelihood of the other sensors.

    Were its own value to count, a faulty one would pick the unit that excuses it.
    """
    (rows, sensors), units = readings.shape, len(models.mean)
    zero, dof = np.float32(0), np.float32(p.T_DEGREES)
    expected = np.zeros((rows, sensors), np.float32)
    static, studentized, deviation = np.zeros_like(expected), np.zeros_like(expected), np.ones_like(expected)
    distance, nearest = np.zeros(rows, np.float32), np.zeros(rows, np.int32)

    # A unit's weight is (handicap * (dof + T² of the other sensors)) ** -exponent.
    exponent = (p.T_DEGREES + sensors) // 2
    faintest = np.float32(1e-15 ** (1 / exponent))
    handicap, whole = np.ones((units, sensors), np.float32), np.ones(units, np.float32)
    for unit in range(units if units > 1 else 0):
        whole[unit] = np.exp((models.log_weight[0] - models.log_weight[unit]) / exponent)
        for j in range(sensors):
            handicap[unit, j] = whole[unit] * models.variance[unit, j] ** np.float32(-0.5 / exponent)

    gradient = np.zeros(models.precision.shape[2], np.float32)
    value, error, least = (
        np.zeros(sensors, np.float32),
        np.zeros(sensors, np.float32),
        np.zeros(sensors, np.float32),
    )
    offset, misfit = np.zeros_like(handicap), np.zeros_like(handicap)
    cost, weight = np.zeros_like(handicap), np.ones_like(handicap)
    sums = np.zeros((5, sensors), np.float32)
    for row in range(rows):
        if reason[row]:
            continue
        uncertain = missing = 0
        for j in range(sensors):
            uncertain += tolerance[row, j] > 0
            missing += tolerance[row, j] == np.inf
        per_degree = np.float32(1 / (p.T_DEGREES + sensors - missing - 1))  # a missing one adds no misfit
        for unit in range(units):
            for j in range(sensors):
                value[j] = readings[row, j]
                error[j] = value[j] - models.mean[unit, j]
            product(error, models.precision[unit], gradient)
            unknown = np.float32(1)
            if uncertain and units > 1:  # what was imputed for the plant as a whole may suit no unit
                impute(models.precision[unit], gradient, value, scaled[row], tolerance[row])
                for j in range(sensors):
                    if tolerance[row, j] == np.inf:
                        unknown *= models.variance[unit, j] ** np.float32(-0.5 / exponent)
            t2, with_all = zero, whole[unit]
            for j in range(sensors):
                t2 += gradient[j] * (value[j] - models.mean[unit, j])
            for j in range(sensors):
                own = gradient[j] * models.variance[unit, j]
                offset[unit, j] = own + readings[row, j] - value[j] if tolerance[row, j] == np.inf else own
                misfit[unit, j] = dof + max(t2 - gradient[j] * own, zero)
                # `unknown` takes every missing sensor out of the likelihood, so none is taken out again.
                left_out = with_all if tolerance[row, j] == np.inf else handicap[unit, j]
                cost[unit, j] = misfit[unit, j] * left_out * unknown
                least[j] = min(least[j], cost[unit, j]) if unit else cost[unit, j]
            if unit == 0 or t2 < distance[row]:
                distance[row], nearest[row] = t2, unit
        distance[row] /= sensors

        if units > 1:
            for unit in range(units):
                for j in range(sensors):
                    cost[unit, j] = max(least[j] / cost[unit, j], faintest)
            _raise_to(cost.reshape(-1), exponent, weight.reshape(-1))
        for j in range(sensors):
            sums[0, j] = sums[1, j] = sums[2, j] = sums[3, j] = sums[4, j] = 0
        for unit in range(units):
            for j in range(sensors):
                sums[0, j] += weight[unit, j]
                sums[1, j] += weight[unit, j] * offset[unit, j]
        for j in range(sensors):
            sums[1, j] /= sums[0, j]
        for unit in range(units):
            for j in range(sensors):
                share, apart = weight[unit, j], offset[unit, j] - sums[1, j]
                sums[2, j] += share * apart * apart
                sums[3, j] += share * models.variance[unit, j]
                sums[4, j] += share * models.variance[unit, j] * misfit[unit, j]
        for j in range(sensors):
            residual = zero if tolerance[row, j] == np.inf else sums[1, j]
            expected[row, j] = readings[row, j] - sums[1, j]
            deviation[row, j] = np.sqrt((sums[2, j] + sums[4, j] * per_degree) / sums[0, j])
            static[row, j] = residual / np.sqrt((sums[2, j] + sums[3, j]) / sums[0, j])
            studentized[row, j] = residual / deviation[row, j]
    return Mixture(expected, static, studentized, deviation, distance, nearest)

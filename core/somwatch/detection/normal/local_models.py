"""The map of operating states. Each unit holds a Gaussian: a local model of normal operation."""

from typing import Any, NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles, filled, padded
from somwatch.detection.intrinsics import TILE, products, scratch
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.som.compiled import kernel_fast, routine_fast

_VECTOR = 16  # numbers in the widest vector instructions
_FARTHEST = 1e4  # whose fourth power single precision still holds, beside a weight


class LocalModels(NamedTuple):
    mean: Singles  # (units, sensors) scaled
    precision: Singles  # (units, sensors, sensors), padded
    variance: Singles  # (units, sensors) of each sensor, given the others
    log_weight: Doubles  # (units,) the logarithm of a unit's share of the history, plus half that of det P
    taught: Codes  # (units,) 1 if it is of an episode that was taught as normal. Those come last

    @classmethod
    def of(cls, shares: Doubles, means: Doubles, covariances: Doubles, taught: bool = False) -> "LocalModels":
        precision = np.linalg.inv(covariances)
        return cls(
            means.astype(np.float32),
            padded(precision),
            (1 / np.einsum("kjj->kj", precision)).astype(np.float32),
            np.log(shares) - 0.5 * np.linalg.slogdet(covariances)[1],
            np.full(len(means), taught, np.int32),
        )

    @classmethod
    def one(cls, gaussian: Gaussian) -> "LocalModels":
        """A map of one unit."""
        variance = gaussian.static_deviation[None] ** 2
        log_weight = -0.5 * np.linalg.slogdet(gaussian.covariance()[None])[1]
        return cls(
            gaussian.mean[None], gaussian.static_precision[None], variance, log_weight, np.zeros(1, np.int32)
        )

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

    @classmethod
    def new(cls, rows: int, sensors: int) -> "Mixture":
        expected, static, studentized = (np.zeros((rows, sensors), np.float32) for _ in range(3))
        deviation = filled((rows, sensors), 1, np.float32)
        return cls(
            expected, static, studentized, deviation, np.zeros(rows, np.float32), np.zeros(rows, np.int32)
        )


@routine_fast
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


@routine_fast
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


@routine_fast
def _weigh(
    cost: Singles, faintest: np.float32, exponent: int, least: Singles, ratio: Singles, weight: Singles
) -> None:
    """For each sensor, each unit's weight beside the best's. `weight` is `cost`'s shape, made flat."""
    units, width = cost.shape
    for unit in range(units):
        for j in range(width):
            least[j] = min(least[j], cost[unit, j]) if unit else cost[unit, j]
    for unit in range(units):
        ratios = ratio[unit * width :]
        for j in range(width):
            ratios[j] = max(least[j] / cost[unit, j], faintest)
    _raise_to(ratio, exponent, weight)


@routine_fast
def _remoteness(offset: np.float32, variance: np.float32) -> np.float32:
    """About 1 for a unit that fits a value, and steeply more for one that is of another mode."""
    far = min(offset * offset / variance * np.float32(p.OTHER_MODE**-2), np.float32(_FARTHEST))
    return np.float32((1 + far * far) ** 2)


@routine_fast
def _reweigh_taught(taught: Codes, offset: Singles, variance: Singles, j: int, weight: Singles) -> None:
    """A taught state may differ from the history in one sensor alone, so that sensor's own value must count.

    Or else the two would blur into one wide state, in which the sensor could do anything.
    """
    (units, width), best = offset.shape, 0
    for unit in range(units):
        if not taught[unit] and weight[unit * width + j] > weight[best * width + j]:
            best = unit
    usual = _remoteness(offset[best, j], variance[best, j])
    for unit in range(units):
        gain = usual / _remoteness(offset[unit, j], variance[unit, j]) if taught[unit] else np.float32(1)
        if gain < 1 or weight[unit * width + j] > p.RULED_OUT:
            weight[unit * width + j] *= gain


@kernel_fast
def mix_units(
    models: LocalModels,
    readings: Singles,
    imputed: bool,
    scaled: Singles,
    tolerance: Singles,
    reason: Codes,
    found: Mixture,
) -> None:
    """For each sensor, weigh the units by Student's t likelihood of the other sensors.

    Were its own value to count, a faulty one would pick the unit that excuses it. `imputed` says that the
    uncertain values in `readings` already suit the plant as a whole.
    """
    (rows, sensors), units = readings.shape, len(models.mean)
    zero, one, dof = np.float32(0), np.float32(1), np.float32(p.T_DEGREES)
    width = -(-sensors // _VECTOR) * _VECTOR  # the loops below are so short that odd ends would double them

    # A unit's weight is (handicap * (dof + T² of the other sensors)) ** -exponent.
    exponent = (p.T_DEGREES + sensors) // 2
    faintest, root = np.float32(1e-15 ** (1 / exponent)), np.float32(-0.5 / exponent)
    variance, handicap = scratch((units, width), np.float32), scratch((units, width), np.float32)
    whole, weight = scratch(units, np.float32), scratch(units * width, np.float32)
    for unit in range(units):
        whole[unit] = np.exp((models.log_weight[0] - models.log_weight[unit]) / exponent)
        for j in range(width):
            variance[unit, j] = models.variance[unit, j] if j < sensors else one
            handicap[unit, j] = whole[unit] * variance[unit, j] ** root if units > 1 else one
            weight[unit * width + j] = one

    errors = scratch((units, TILE, width), np.float32)
    gradients = scratch((units, TILE, models.precision.shape[2]), np.float32)
    offset, misfit = scratch((units, width), np.float32), scratch((units, width), np.float32)
    cost, ratio = scratch((units, width), np.float32), scratch(units * width, np.float32)
    value, least = scratch(sensors, np.float32), scratch(width, np.float32)
    sums = scratch((5, width), np.float32)
    tile = -1  # the first row of those in `errors`
    for row in range(rows):
        if reason[row]:
            continue
        for unit in range(units if tile != row - row % TILE else 0):
            tile = row - row % TILE
            for k in range(min(TILE, rows - tile)):
                for j in range(sensors):
                    errors[unit, k, j] = readings[tile + k, j] - models.mean[unit, j]
            products(errors[unit], models.precision[unit], gradients[unit])
        uncertain = missing = 0
        for j in range(sensors):
            uncertain += tolerance[row, j] > 0
            missing += tolerance[row, j] == np.inf
        for unit in range(units):
            error, gradient, unknown = errors[unit, row % TILE], gradients[unit, row % TILE], one
            if uncertain:
                for j in range(sensors):
                    value[j] = readings[row, j]
            if uncertain and (units > 1 or not imputed):  # what suits the whole may suit no unit
                impute(models.precision[unit], gradient, value, scaled[row], tolerance[row])
                for j in range(sensors):
                    error[j] = value[j] - models.mean[unit, j]
                    unknown *= handicap[unit, j] / whole[unit] if tolerance[row, j] == np.inf else one
            t2 = zero
            for j in range(width):
                t2 += gradient[j] * error[j]
            for j in range(width):
                offset[unit, j] = own = gradient[j] * variance[unit, j]
                misfit[unit, j] = dof + max(t2 - gradient[j] * own, zero)
                cost[unit, j] = misfit[unit, j] * handicap[unit, j] * unknown
            for j in range(sensors if missing else 0):
                if tolerance[row, j] == np.inf:  # `unknown` has taken it out of the likelihood already
                    offset[unit, j] += readings[row, j] - value[j]
                    cost[unit, j] = misfit[unit, j] * whole[unit] * unknown
            if unit == 0 or t2 < found.distance[row]:
                found.distance[row], found.unit[row] = t2, unit
        found.distance[row] /= sensors

        if units > 1:
            _weigh(cost, faintest, exponent, least, ratio, weight)
        for j in range(sensors if models.taught[-1] else 0):
            if tolerance[row, j] != np.inf:
                _reweigh_taught(models.taught, offset, variance, j, weight)
        for j in range(width):
            sums[0, j] = sums[1, j] = sums[2, j] = sums[3, j] = sums[4, j] = 0
        for unit in range(units):
            shares = weight[unit * width :]
            for j in range(width):
                sums[0, j] += shares[j]
                sums[1, j] += shares[j] * offset[unit, j]
        for j in range(width):
            sums[1, j] /= sums[0, j]
        for unit in range(units):
            shares = weight[unit * width :]
            for j in range(width):
                apart = offset[unit, j] - sums[1, j]
                sums[2, j] += shares[j] * apart * apart
                sums[3, j] += shares[j] * variance[unit, j]
                sums[4, j] += shares[j] * variance[unit, j] * misfit[unit, j]
        per_degree = np.float32(1 / (p.T_DEGREES + sensors - missing - 1))  # a missing one adds no misfit
        for j in range(width):
            sums[3, j] = sums[1, j] / np.sqrt((sums[2, j] + sums[3, j]) / sums[0, j])
            sums[4, j] = np.sqrt((sums[2, j] + sums[4, j] * per_degree) / sums[0, j])
            sums[2, j] = sums[1, j] / sums[4, j]
        for j in range(sensors):
            found.expected[row, j], found.deviation[row, j] = readings[row, j] - sums[1, j], sums[4, j]
        for j in range(sensors):
            present = tolerance[row, j] != np.float32(np.inf)
            found.static[row, j] = sums[3, j] if present else zero
            found.studentized[row, j] = sums[2, j] if present else zero

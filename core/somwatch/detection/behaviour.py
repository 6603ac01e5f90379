"""How sensors agree with each other and move in time: one Gaussian over a reading and the two before it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, padded, product, state_of
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import jit_fast

LAGS = 2
RIDGE = 1.5  # rows of prior evidence, per sensor, that the past predicts nothing
ERROR_FLOOR = 0.02  # share of each error's variance that no other sensor may explain


class Behaviour(NamedTuple):
    """Two views of a scaled reading: `moving` given the readings before it, and `alone`.

    The matrices are `padded`; `spread` is each sensor's deviation given all the other sensors.
    """

    predictor: Singles  # (LAGS * sensors + 1, sensors): the last row is the intercept
    doubt: Singles  # (LAGS * sensors, sensors) variance that a guessed past value adds to each error
    moving_precision: Singles  # (sensors, sensors)
    moving_spread: Singles  # (sensors,)
    mean: Singles  # (sensors,)
    alone_precision: Singles  # (sensors, sensors)
    alone_spread: Singles  # (sensors,)


class Errors(NamedTuple):
    """How each reading departs from a Behaviour."""

    filled: Singles  # (rows, sensors) the scaled reading, with left-out values at their expected ones
    past: Singles  # (rows, LAGS * sensors + 1) the filled readings before it, and a 1
    depth: Codes  # (rows,) how many of those there are; with fewer than LAGS, `moving` equals `alone`
    moving: Singles  # (rows, sensors) each sensor's error given the others and the past, in deviations
    alone: Singles  # (rows, sensors) the same without the past
    sizes: Singles  # (rows, 2) squared Mahalanobis size per sensor, moving and alone


@dataclass(frozen=True)
class Moments:
    """Sums over windows [reading, past, 1], from which a Behaviour is solved. They add and subtract."""

    sums: Doubles

    @classmethod
    def of(cls, errors: Errors, rows: Flags) -> "Moments":
        chosen = np.flatnonzero(rows & (errors.depth == LAGS))
        width = errors.filled.shape[1] + errors.past.shape[1]
        sums = np.zeros((width, width))
        for part in np.array_split(chosen, len(chosen) // 8192 + 1):
            windows = np.hstack([errors.filled[part], errors.past[part]], dtype=np.float64)
            sums += windows.T @ windows
        return cls(sums)

    @property
    def count(self) -> float:
        return float(self.sums[-1, -1])

    def plus(self, other: "Moments", weight: float = 1.0) -> "Moments":
        return Moments(self.sums + weight * other.sums)

    def solve(self, noise: Doubles, floor: Doubles | None = None) -> Behaviour:
        """The best linear predictions, were each sensor to carry independent `noise` (a variance) too.

        `floor` gives the error variances that ERROR_FLOOR is a share of; by default, this model's own.
        """
        sensors = len(noise)
        mean = self.sums[-1, :-1] / self.count
        covariance = self.sums[:-1, :-1] / self.count - np.outer(mean, mean)
        covariance += np.diag(np.tile(noise, LAGS + 1))
        now, past = slice(sensors), slice(sensors, None)
        jitter = np.diag(covariance)[now] - np.diag(covariance, sensors)[now]  # half a step's variance
        ridge = np.tile(np.maximum(jitter, noise), LAGS) * RIDGE * sensors / self.count
        slopes = np.linalg.solve(covariance[past, past] + np.diag(ridge), covariance[past, now])
        difference = np.vstack([np.eye(sensors), -slopes])
        errors = difference.T @ covariance @ difference
        least = np.diag(ERROR_FLOOR * (np.diag(errors) if floor is None else floor))
        moving, alone = np.linalg.inv(errors + least), np.linalg.inv(covariance[now, now] + least)
        effects = slopes @ moving / np.sqrt(np.diag(moving))
        return Behaviour(
            predictor=padded(np.vstack([slopes, mean @ difference])),
            doubt=padded(effects**2 / np.tile(np.diag(alone), LAGS)[:, None]),
            moving_precision=padded(moving),
            moving_spread=(np.diag(moving) ** -0.5).astype(np.float32),
            mean=mean[now].astype(np.float32),
            alone_precision=padded(alone),
            alone_spread=(np.diag(alone) ** -0.5).astype(np.float32),
        )


def first_guess(sensors: int) -> Behaviour:
    """A start for training: it fills a missing value with the last one, fading to the centre."""
    predictor = np.zeros((LAGS * sensors + 1, sensors))
    predictor[:sensors] = 0.9 * np.eye(sensors)
    identity, ones = padded(np.eye(sensors)), np.ones(sensors, dtype=np.float32)
    return Behaviour(padded(predictor), padded(0 * predictor[:-1]), identity, ones, 0 * ones, identity, ones)


def state_size(sensors: int) -> int:
    """In single precision: the past, its depth, rows until no guess is left in it, and the guesses."""
    return 2 * LAGS * sensors + 2


@jit_fast
def _settle(precision: Singles, pull: Singles, value: Singles, given: Singles, slack: Singles) -> None:
    """Move uncertain values, within their slack, to where the other sensors expect them (Gauss-Seidel)."""
    for _ in range(30):
        largest = 0.0
        for j in range(len(value)):
            if slack[j] > 0:
                wanted = value[j] - pull[j] / precision[j, j]
                move = min(max(wanted, given[j] - slack[j]), given[j] + slack[j]) - value[j]
                value[j] += move
                for k in range(len(pull)):
                    pull[k] += move * precision[j, k]
                largest = max(largest, move * move * precision[j, j])
        if largest < 1e-3:
            break


@jit_fast
def find_errors(
    model: Behaviour,
    states: Singles,
    at: int,
    slots: Slots,
    scaled: Singles,
    slack: Singles,
    reason: Codes,
    fresh: Flags,
) -> Errors:
    """Compare each judged row with the model, given its asset's past."""
    rows, sensors = scaled.shape
    width = LAGS * sensors
    filled = np.zeros((rows, sensors), np.float32)
    past = np.zeros((rows, width + 1), np.float32)
    depth = np.zeros(rows, np.int32)
    moving = np.zeros((rows, sensors), np.float32)
    alone = np.zeros((rows, sensors), np.float32)
    sizes = np.zeros((rows, 2), np.float32)
    expected = np.zeros(model.predictor.shape[1], np.float32)
    pull = np.zeros_like(expected)
    error = np.zeros_like(expected)
    for row in range(rows):
        state = state_of(states, slots, row, at, 2 * width + 2)
        if reason[row]:
            if reason[row] == Reason.NO_USABLE_SENSOR.value:
                state[width] = 0
            continue
        value, before = filled[row], past[row]
        depth[row] = 0 if fresh[row] else state[width]
        for k in range(width):
            before[k] = state[k]
        before[width] = 1
        warm = depth[row] == LAGS
        if warm:
            product(before, model.predictor, expected)
        else:
            for j in range(sensors):
                expected[j] = model.mean[j]
        uncertain = 0
        for j in range(sensors):
            value[j] = expected[j] if slack[row, j] == np.inf else scaled[row, j]
            error[j] = value[j] - expected[j]
            uncertain += slack[row, j] > 0
        precision = model.moving_precision if warm else model.alone_precision
        spread = model.moving_spread if warm else model.alone_spread
        product(error, precision, pull)
        if uncertain:
            _settle(precision, pull, value, scaled[row], slack[row])
        size = np.float32(0)
        for j in range(sensors):
            moving[row, j] = pull[j] * spread[j]
            size += pull[j] * (value[j] - expected[j])
            error[j] = value[j] - model.mean[j]
        sizes[row, 0] = size / sensors
        product(error, model.alone_precision, pull)
        size = np.float32(0)
        for j in range(sensors):
            alone[row, j] = np.float32(0) if slack[row, j] == np.inf else pull[j] * model.alone_spread[j]
            size += pull[j] * error[j]
        sizes[row, 1] = size / sensors
        if uncertain or state[width + 1]:
            guessed = state[width + 2 :]
            if warm:
                product(guessed, model.doubt, pull)
                for j in range(sensors):
                    moving[row, j] /= np.sqrt(np.float32(1) + pull[j])
            for k in range(width - 1, sensors - 1, -1):
                guessed[k] = guessed[k - sensors]
            for j in range(sensors):
                guessed[j] = min(slack[row, j] / model.alone_spread[j], np.float32(1)) ** 2
            state[width + 1] = LAGS if uncertain else state[width + 1] - 1
        for k in range(width - sensors):
            state[sensors + k] = before[k]
        for j in range(sensors):
            state[j] = value[j]
        state[width] = min(depth[row] + 1, LAGS)
    return Errors(filled, past, depth, moving, alone, sizes)

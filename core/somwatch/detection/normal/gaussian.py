"""How sensors agree with each other and move in time: one Gaussian over a reading and those before it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles, padded


class Gaussian(NamedTuple):
    """Two views of a scaled reading: `dynamic`, given the readings before it, and `static`, by itself.

    The matrices are `padded`. A deviation is that of one sensor, given all the others.
    """

    predictor: Singles  # (LAGS * sensors + 1, sensors) an autoregression; the last row is the intercept
    imputation: Singles  # (LAGS * sensors, sensors) variance that an imputed past value adds to each residual
    dynamic_precision: Singles  # (sensors, sensors)
    dynamic_deviation: Singles  # (sensors,)
    mean: Singles  # (sensors,)
    static_precision: Singles  # (sensors, sensors)
    static_deviation: Singles  # (sensors,)

    def covariance(self, dynamic: bool = False) -> Doubles:
        precision = self.dynamic_precision if dynamic else self.static_precision
        return np.linalg.inv(precision[:, : len(self.mean)].astype(np.float64))


@dataclass(frozen=True)
class Moments:
    """Sums over windows [reading, lagged readings, 1], from which a Gaussian is solved. They add up."""

    sums: Doubles

    @classmethod
    def of(cls, readings: Singles, lagged: Singles, rows: Flags) -> "Moments":
        chosen = np.flatnonzero(rows)
        width = readings.shape[1] + lagged.shape[1]
        sums = np.zeros((width, width))
        for part in np.array_split(chosen, len(chosen) // 8192 + 1):
            windows = np.hstack([readings[part], lagged[part]], dtype=np.float64)
            sums += windows.T @ windows
        return cls(sums)

    @property
    def count(self) -> float:
        return float(self.sums[-1, -1])

    def plus(self, other: "Moments", weight: float = 1.0) -> "Moments":
        return Moments(self.sums + weight * other.sums)

    def solve(self, noise: Doubles, floor: Doubles | None = None) -> Gaussian:
        """The best linear predictions, were each sensor to carry independent `noise` (a variance) too.

        `floor` gives the variances that RESIDUAL_FLOOR is a share of; by default, this fit's own.
        """
        sensors = len(noise)
        mean = self.sums[-1, :-1] / self.count
        covariance = self.sums[:-1, :-1] / self.count - np.outer(mean, mean)
        covariance += np.diag(np.tile(noise, p.LAGS + 1))
        now, past = slice(sensors), slice(sensors, None)
        jitter = np.diag(covariance)[now] - np.diag(covariance, sensors)[now]  # half a step's variance
        ridge = np.tile(np.maximum(jitter, noise), p.LAGS) * p.RIDGE * sensors / self.count
        slopes = np.linalg.solve(covariance[past, past] + np.diag(ridge), covariance[past, now])
        difference = np.vstack([np.eye(sensors), -slopes])
        innovations = difference.T @ covariance @ difference
        least = np.diag(p.RESIDUAL_FLOOR * (np.diag(innovations) if floor is None else floor))
        dynamic, static = np.linalg.inv(innovations + least), np.linalg.inv(covariance[now, now] + least)
        effects = slopes @ dynamic / np.sqrt(np.diag(dynamic))
        return Gaussian(
            predictor=padded(np.vstack([slopes, mean @ difference])),
            imputation=padded(effects**2 / np.tile(np.diag(static), p.LAGS)[:, None]),
            dynamic_precision=padded(dynamic),
            dynamic_deviation=(np.diag(dynamic) ** -0.5).astype(np.float32),
            mean=mean[now].astype(np.float32),
            static_precision=padded(static),
            static_deviation=(np.diag(static) ** -0.5).astype(np.float32),
        )


def first_guess(sensors: int) -> Gaussian:
    """A start for training: it imputes a missing value as the last one, fading to the centre."""
    predictor = np.zeros((p.LAGS * sensors + 1, sensors))
    predictor[:sensors] = 0.9 * np.eye(sensors)
    identity, ones = padded(np.eye(sensors)), np.ones(sensors, dtype=np.float32)
    return Gaussian(padded(predictor), padded(0 * predictor[:-1]), identity, ones, 0 * ones, identity, ones)

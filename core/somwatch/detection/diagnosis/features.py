"""What the fault map sees: EWMAs and variances of a reading and its residuals, projected to a few axes."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Codes, Doubles, Flags, Singles, Slots, SmallCodes
from somwatch.detection.intrinsics import product, scratch
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.state import FeatureAt, state_of
from somwatch.som.compiled import kernel_fast, routine_fast

# Per sensor: the means of its level and static residual, their variances, and the dynamic residual's.
FEATURES = 5
QUIETER, LOUDER = 1, 2  # bits


class Spans(NamedTuple):
    """Of the EWMAs that diagnosis and prognosis keep, in readings."""

    feature_mean: float
    feature_variance: float
    vote: float
    fit: float
    progress: float
    path: float


class Features(NamedTuple):
    coordinates: Singles  # (rows, axes), padded
    ages: Codes  # (rows,) how many rows the averages reach back
    unlike: SmallCodes  # (rows, faults) whether some sensor fluctuates less, or more, than in that fault

    @classmethod
    def new(cls, rows: int, axes: int, faults: int) -> "Features":
        return cls(
            np.zeros((rows, axes), np.float32), np.zeros(rows, np.int32), np.zeros((rows, faults), np.int8)
        )


@routine_fast
def compress(mean: np.float32) -> np.float32:
    """Linear at first, then like a square root, so that no one sensor rules the map."""
    return np.float32(mean / np.sqrt(np.sqrt(np.float32(1) + mean * mean * np.float32(p.FEATURE_KNEE**-2))))


@routine_fast
def _log_variance(variance: np.float32) -> np.float32:
    """Nearly a logarithm, from square roots because those vectorise."""
    root = np.sqrt(np.sqrt(np.sqrt(np.sqrt(np.float32(p.VARIANCE_OFFSET) + max(variance, np.float32(0))))))
    return np.float32(np.float32(16) * (root - np.float32(1)))


@kernel_fast
def project_features(
    projection: Singles,
    envelope: Singles,
    spans: Spans,
    states: Singles,
    at: FeatureAt,
    slots: Slots,
    residuals: Residuals,
    tolerance: Singles,
    score: Doubles,
    starts: Flags,
    trace: Singles,
    found: Features,
) -> None:
    """`envelope` is (faults, 2, 3 * sensors): the least and most of each variance that a fault shows.

    The averages start afresh when an episode of abnormal readings begins or ends, so that a fault is
    not blurred by what came before it. The features are also written to `trace`, (rows or 1, features).
    """
    rows, sensors = residuals.temporal.readings.shape
    (coordinates, ages, unlike), spare = found, scratch(at.part[1], np.float32)
    zero, one = np.float32(0), np.float32(1)
    for row in range(rows):
        if np.isnan(score[row]):
            continue
        [state] = state_of(states, slots, row, at.part, spare)
        age, unrest = (zero, zero) if starts[row] else (state[at.age], state[at.unrest])
        if score[row] > 1:
            age, unrest = (age if unrest else zero), np.float32(p.EPISODE_END_ROWS)
        elif unrest:
            age, unrest = (age if unrest > 1 else zero), unrest - one
        age += one  # in single precision, which stops counting long before `ages` would overflow
        state[at.age], state[at.unrest], ages[row] = age, unrest, age
        fast = np.float32(max(2 / (spans.feature_mean + 1), 1 / age))
        slow = np.float32(max(2 / (spans.feature_variance + 1), 1 / age))

        features = trace[row % len(trace)]
        for static in range(2):
            source = residuals.local.static[row] if static else residuals.temporal.readings[row]
            recent = state[at.static_fast if static else at.level_fast :]
            mean = state[at.static_mean if static else at.level_mean :]
            variance = state[at.static_variance if static else at.level_variance :]
            means, variances = features[static * sensors :], features[(static + 2) * sensors :]
            for j in range(sensors):
                recent[j] = (one - fast) * recent[j] + fast * (source[j] + TINY)
                means[j] = compress(recent[j])
            for j in range(sensors):
                step = source[j] + TINY - mean[j]
                mean[j] = (one - slow) * mean[j] + slow * (source[j] + TINY)
                variance[j] = (one - slow) * (variance[j] + slow * step * step) + TINY
                variances[j] = _log_variance(variance[j])
        square, variances = state[at.dynamic_square :], features[4 * sensors :]
        dynamic = residuals.temporal.dynamic[row]
        for j in range(sensors):
            square[j] = (one - slow) * square[j] + slow * dynamic[j] * dynamic[j] + TINY
            variances[j] = _log_variance(square[j])
        product(features, projection, coordinates[row])
        if score[row] > 1 and age > spans.fit:
            variances = features[2 * sensors :]
            whole = True  # a missing sensor is quiet, and so are the residuals of those that it contradicted
            for j in range(sensors):
                whole &= tolerance[row, j] < np.inf
            for fault in range(len(envelope)):
                quieter = louder = False
                for k in range(3 * sensors):
                    quieter |= variances[k] < envelope[fault, 0, k]
                    louder |= variances[k] > envelope[fault, 1, k]
                unlike[row, fault] = LOUDER * louder + QUIETER * (quieter and whole)

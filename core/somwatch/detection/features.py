"""What the map sees: running means and fluctuations of a reading and its errors, projected to a few axes."""

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, product, state_of
from somwatch.detection.behaviour import Errors
from somwatch.som.compiled import jit_fast

FEATURES = 5  # per sensor: level, offset, and the fluctuation of the moving error, level and offset
QUICK_SPAN = 8  # rows, for means
SLOW_SPAN = 48  # rows, for fluctuations
CALM_ROWS = 10  # normal rows that end an episode

_AVERAGES = 7


def state_size(sensors: int) -> int:
    """In single-precision numbers."""
    return _AVERAGES * sensors + 2


@jit_fast
def _squash(mean: np.float32) -> np.float32:
    """Linear up to about five deviations, then like a square root, so that no one sensor rules the map."""
    return np.float32(mean / np.sqrt(np.sqrt(np.float32(1) + mean * mean * np.float32(0.04))))


@jit_fast
def _loudness(variance: np.float32) -> np.float32:
    """Nearly a logarithm, from square roots because those vectorise."""
    root = np.sqrt(np.sqrt(np.sqrt(np.sqrt(np.float32(0.5) + max(variance, np.float32(0))))))
    return np.float32(np.float32(16) * (root - np.float32(1)))


@jit_fast
def locate(
    projection: Singles,
    states: Singles,
    at: int,
    slots: Slots,
    errors: Errors,
    score: Doubles,
    fresh: Flags,
    trace: Singles,
) -> tuple[Singles, Codes]:
    """Per row: its coordinates (padded), and how many rows its averages reach back.

    The averages start afresh when an episode of abnormal readings begins or ends, so that a fault is
    not blurred by what came before it. The features are also written to `trace`, (rows or 1, features).
    """
    rows, sensors = errors.filled.shape
    coordinates = np.zeros((rows, projection.shape[1]), np.float32)
    ages = np.zeros(rows, np.int32)
    age_at = _AVERAGES * sensors
    for row in range(rows):
        if np.isnan(score[row]):
            continue
        state = state_of(states, slots, row, at, age_at + 2)
        age, unrest = (np.float32(0), np.float32(0)) if fresh[row] else (state[age_at], state[age_at + 1])
        if score[row] > 1:
            age, unrest = (age if unrest else np.float32(0)), np.float32(CALM_ROWS)
        elif unrest:
            age, unrest = (age if unrest > 1 else np.float32(0)), unrest - np.float32(1)
        age = min(age + np.float32(1), np.float32(1000))
        state[age_at], state[age_at + 1], ages[row] = age, unrest, age
        quick, slow = (
            np.float32(max(2 / (QUICK_SPAN + 1), 1 / age)),
            np.float32(max(2 / (SLOW_SPAN + 1), 1 / age)),
        )
        features = trace[row % len(trace)]
        for view in range(2):
            source = errors.alone[row] if view else errors.filled[row]
            recent = state[3 * view * sensors :]
            mean, variance = recent[sensors:], recent[2 * sensors :]
            level, loudness = features[view * sensors :], features[(view + 2) * sensors :]
            for j in range(sensors):
                value = source[j] + np.float32(1e-12)  # keeps decaying sums out of the subnormal range
                recent[j] = (np.float32(1) - quick) * recent[j] + quick * value
                level[j] = _squash(recent[j])
            for j in range(sensors):
                step = source[j] + np.float32(1e-12) - mean[j]
                mean[j] = (np.float32(1) - slow) * mean[j] + slow * (source[j] + np.float32(1e-12))
                variance[j] = (np.float32(1) - slow) * (variance[j] + slow * step * step) + np.float32(1e-12)
                loudness[j] = _loudness(variance[j])
        square, loudness = state[6 * sensors :], features[4 * sensors :]
        for j in range(sensors):
            error = errors.moving[row, j]
            square[j] = (np.float32(1) - slow) * square[j] + slow * error * error + np.float32(1e-12)
            loudness[j] = _loudness(square[j])
        product(features, projection, coordinates[row])
    return coordinates, ages

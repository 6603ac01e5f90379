"""Lasting steps of one sensor alone, as when it is recalibrated or replaced.

Learned as they are, they would pass for that sensor's usual wander, and blind it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles, Slots

_MAD_PER_DEVIATION = 0.6745


class LevelShift(NamedTuple):
    rows: Slots
    sensor: int
    offset: float  # scaled, from the level that the sensor is taken to have


def find_level_shifts(readings: Singles, telling: Flags, rows: Slots) -> Iterator[LevelShift]:
    """`rows` are those of one asset, in order of time. `telling` marks the values that can show a level.

    A sensor's level is its latest, unless that is too brief to be told from a fault. Then it is its longest.
    """
    used = np.flatnonzero(telling[rows].any(axis=1))
    own, telling = readings[rows[used]], telling[rows[used]]
    # Fewer rows cannot show that a step is rare.
    telling &= telling.sum(axis=0) >= max(p.HABIT * p.LASTING_ROWS, p.UNIT_ROWS * own.shape[1])
    spans = {p.SHIFT_ROWS, max(len(own) // p.SHIFT_SPANS, p.SHIFT_ROWS)} if telling.any() else set()
    for span in sorted(spans):
        for sensor, cuts, jumps in _steps(own - own.mean(axis=0), telling, span):
            present = np.flatnonzero(telling[:, sensor])
            lengths = np.diff([0, *np.searchsorted(present, cuts), len(present)])
            levels, share = _levels(own[present], lengths, sensor)
            steps = np.diff(levels)
            if share < p.SHIFT_SHARE or (2 * np.abs(jumps - steps) > np.abs(steps)).any():
                continue  # it wanders as far anyway, or went back, as a filter clogs again
            offsets = levels - levels[-1 if lengths[-1] > p.MOST_UPSET * len(present) else lengths.argmax()]
            offsets *= 2 * np.abs(offsets) > np.abs(steps).min()
            own[present, sensor] -= np.repeat(offsets, lengths)
            parts = zip(np.split(rows, used[cuts]), offsets.tolist(), strict=True)
            yield from (LevelShift(part, sensor, offset) for part, offset in parts if offset)


def _steps(centred: Singles, telling: Flags, span: int) -> Iterator[tuple[int, list[int], Doubles]]:
    """Each sensor whose residual jumps a few times while no other does, with the rows and the jumps."""
    effects = _effects(centred)
    residuals, jumps = effects.T.astype(np.float32) @ centred.T, np.zeros(centred.shape[::-1])
    usual, candidates = np.zeros(len(jumps)), np.asarray(telling.any(axis=0))
    for sensor, known in enumerate((telling | ~candidates).T):
        jumps[sensor, known] = own = _jumps(residuals[sensor, known], span)
        usual[sensor] = np.median(np.abs(own[::span])) / _MAD_PER_DEVIATION + 1e-9
    sizes = np.abs(jumps) / usual[:, None]
    for sensor in np.flatnonzero(candidates).tolist():
        present, cuts = np.flatnonzero(telling[:, sensor]), []
        peaks = present[_peaks(sizes[sensor, present], span)].tolist()
        for start, row, stop in zip([0, *peaks], peaks, [*peaks[1:], len(centred)], strict=False):
            unexplained = np.abs(jumps[:, row] - jumps[sensor, row] * effects[sensor]) / usual
            alone = sizes[:, row].argmax() == sensor and 2 * unexplained.max() < sizes[sensor, row]
            if alone and not np.delete(_change_level(centred, start, row, stop), sensor).any():
                cuts.append(row)
        if cuts and len(peaks) < p.HABIT:
            yield sensor, cuts, jumps[sensor, cuts]


def _effects(centred: Singles) -> Doubles:
    """(sensors, sensors): of each sensor on every one's residual, given the others."""
    covariance = (centred.T @ centred).astype(np.float64) / len(centred)
    precision = np.linalg.inv(covariance + p.NOISE_FLOOR**2 * np.eye(len(covariance)))
    return np.asarray(precision / np.diag(precision))


def _jumps(residual: Singles, span: int) -> Doubles:
    """At each row, the mean of the next `span` less that of the last. Near the ends it is 0."""
    sums, jumps = np.cumsum(residual, dtype=np.float64), np.zeros(len(residual))
    jumps[span + 1 : 1 - span] = (sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span]) / span
    return jumps


def _peaks(sizes: Doubles, span: int) -> list[int]:
    """The places of the largest jumps, in order, and no more than make a habit. `sizes` is used up."""
    found: list[int] = []
    while len(found) < p.HABIT and sizes[row := int(sizes.argmax())] > p.SHIFT_DEVIATIONS:
        found.append(row)
        sizes[max(row - span, 0) : row + span] = 0
    return sorted(found)


def _change_level(readings: Singles, start: int, row: int, stop: int) -> Flags:
    """The sensors that move by a deviation at this row and stay there, as at a change of mode or load."""
    before, after = readings[start:row][::-1], readings[row:stop]
    moves = [after[:span].mean(axis=0) - before[:span].mean(axis=0) for span in (p.SHIFT_ROWS, stop)]
    return np.asarray((np.abs(moves) > readings.std(axis=0)).all(axis=0))


def _levels(readings: Singles, lengths: Slots, sensor: int) -> tuple[Doubles, float]:
    """The sensor's level in each part, given the others, and the share of its wander that lies in those."""
    means = np.array([part.mean(axis=0) for part in np.split(readings, np.cumsum(lengths)[:-1])])
    within = readings - np.repeat(means, lengths, axis=0)
    weights = _effects(within)[:, sensor]
    before, after = (
        np.var([each.mean() for each in np.array_split(series @ weights, p.SHIFT_SPANS)])
        for series in (readings, within)
    )
    return means @ weights, float(1 - after / before)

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


def find_level_shifts(readings: Singles, rows: Slots, candidates: Flags) -> Iterator[LevelShift]:
    """`rows` are those of one asset, in order of time.

    A sensor's level is its latest, unless that is too brief to be told from a fault. Then it is its longest.
    """
    if len(rows) < max(p.HABIT * p.LASTING_ROWS, p.UNIT_ROWS * readings.shape[1]):
        return  # too few to show that a step is rare
    own = readings[rows]
    for span in sorted({p.SHIFT_ROWS, max(len(own) // p.SHIFT_SPANS, p.SHIFT_ROWS)}):
        centred = own - own.mean(axis=0)
        gram = (centred.T @ centred).astype(np.float64) + len(own) * p.NOISE_FLOOR**2 * np.eye(own.shape[1])
        for sensor, cuts, jumps in _steps(centred, gram, span, candidates):
            parts = np.split(np.arange(len(own)), cuts)
            levels, share = _levels(centred, gram, parts, sensor)
            steps, lengths = np.diff(levels), list(map(len, parts))
            if share < p.SHIFT_SHARE or (2 * np.abs(jumps - steps) > np.abs(steps)).any():
                continue  # it wanders as far anyway, or went back, as a filter clogs again
            offsets = levels - levels[-1 if lengths[-1] > p.MOST_UPSET * len(own) else np.argmax(lengths)]
            for part, offset in zip(parts, offsets, strict=True):
                if 2 * abs(offset) > np.abs(steps).min():
                    own[part, sensor] -= offset
                    yield LevelShift(rows[part], sensor, float(offset))


def _steps(
    readings: Singles, gram: Doubles, span: int, candidates: Flags
) -> Iterator[tuple[int, list[int], Doubles]]:
    """Each sensor whose residual jumps a few times while no other does, with the rows and the jumps."""
    precision = np.linalg.inv(gram)
    effects = precision / np.diag(precision)  # of each sensor on every residual
    jumps = _jumps(readings @ effects.astype(np.float32), span)
    usual = np.median(np.abs(jumps[::span]), axis=0) / _MAD_PER_DEVIATION + 1e-9
    sizes = np.abs(jumps) / usual
    for sensor in np.flatnonzero(candidates & (sizes.max(axis=0) > p.SHIFT_DEVIATIONS)).tolist():
        peaks, cuts = _peaks(sizes[:, sensor], span), []
        for start, row, stop in zip([0, *peaks], peaks, [*peaks[1:], len(readings)], strict=False):
            unexplained = np.abs(jumps[row] - jumps[row, sensor] * effects[sensor]) / usual
            alone = sizes[row].argmax() == sensor and 2 * unexplained.max() < sizes[row, sensor]
            if alone and not np.delete(_change_level(readings, start, row, stop), sensor).any():
                cuts.append(row)
        if cuts and len(peaks) < p.HABIT:
            yield sensor, cuts, jumps[cuts, sensor]


def _jumps(residuals: Singles, span: int) -> Doubles:
    """At each row, the mean of the next `span` less that of the last. Near the ends it is 0."""
    sums = np.cumsum(residuals, axis=0, dtype=np.float64)
    jumps = np.zeros(residuals.shape)
    jumps[span + 1 : 1 - span] = (sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span]) / span
    return jumps


def _peaks(sizes: Doubles, span: int) -> list[int]:
    """The rows of the largest jumps, in order, and no more than make a habit."""
    sizes, found = sizes.copy(), list[int]()
    while len(found) < p.HABIT and sizes[row := int(sizes.argmax())] > p.SHIFT_DEVIATIONS:
        found.append(row)
        sizes[max(row - span, 0) : row + span] = 0
    return sorted(found)


def _change_level(readings: Singles, start: int, row: int, stop: int) -> Flags:
    """The sensors that move by a deviation at this row and stay there, as at a change of mode or load."""
    before, after = readings[start:row][::-1], readings[row:stop]
    moves = [after[:span].mean(axis=0) - before[:span].mean(axis=0) for span in (p.SHIFT_ROWS, stop)]
    return np.asarray((np.abs(moves) > readings.std(axis=0)).all(axis=0))


def _levels(readings: Singles, gram: Doubles, parts: list[Slots], sensor: int) -> tuple[Doubles, float]:
    """The sensor's level in each part, given the others, and the share of its wander that lies in those."""
    means, lengths = np.array([readings[part].mean(axis=0) for part in parts]), list(map(len, parts))
    within = np.linalg.inv(gram - means.T * lengths @ means)[sensor]
    levels, residual = means @ within / within[sensor], readings @ within / within[sensor]
    before, after = (
        np.var([each.mean() for each in np.array_split(series, p.SHIFT_SPANS)])
        for series in (residual, residual - np.repeat(levels, lengths))
    )
    return levels, float(1 - after / before)

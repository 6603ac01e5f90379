"""Upsets that nobody labelled: stretches of the normal history that are far from all the rest of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots
from somwatch.detection.normal.local_models import LocalModels
from somwatch.detection.normal.operating_map import held_out_models
from somwatch.detection.offline import Runs
from somwatch.detection.series import ewma
from somwatch.recordings.habits import stretches


def find_upsets(
    runs: Runs, readings: Singles, models: LocalModels, noise: Doubles, watched: Flags
) -> list[tuple[slice, int]]:
    """The rows of each upset, and the sensor that was furthest off.

    A state that keeps coming again is learned from the other times, and so is no upset.
    """
    judged = np.flatnonzero(runs.judged)
    if (each := len(judged) // p.UPSET_SEGMENTS) < 2 * p.UPSET_SPAN:
        return []
    cuts = np.r_[0, judged[np.linspace(0, len(judged), p.UPSET_SEGMENTS + 1).astype(int)[1:-1]], len(runs)]
    segments = np.repeat(np.arange(p.UPSET_SEGMENTS, dtype=np.int32), np.diff(cuts))
    units = runs.mixture(models, readings).unit
    visits = np.zeros((p.UPSET_SEGMENTS, len(models.mean)))
    np.add.at(visits, (segments[runs.judged], units[runs.judged]), 1)
    unseen = [_held_out_with(segment, visits) for segment in range(p.UPSET_SEGMENTS)]
    others = held_out_models(models, readings[runs.judged], segments[runs.judged], unseen, noise)
    sizes, misfits = np.zeros_like(readings), np.zeros_like(readings)
    for rest, rows in zip(others, map(slice, cuts, cuts[1:]), strict=True):
        found = runs[rows].mixture(rest, readings[rows])
        sizes[rows], misfits[rows] = np.abs(found.static), _misfits(rest, readings[rows], found.unit)
    sizes *= watched
    smooth = ewma(sizes, runs.starts, p.UPSET_SPAN)
    usual_peak = np.maximum(np.quantile(np.maximum.reduceat(smooth, cuts[:-1]), p.UPSET_PEAKS, axis=0), 1)
    excess, own_excess = (smooth / usual_peak).max(axis=1), (sizes / usual_peak).max(axis=1)
    # Where the other sensors cannot tell two modes apart, the rarer one has large residuals, but fits a unit.
    fits = (misfits * watched <= usual_peak).all(axis=1)

    upsets = []
    for start, stop in zip(*stretches((excess > 1) & ~runs.starts), strict=True):
        far = start + np.flatnonzero(np.minimum(excess, own_excess)[start:stop] > p.UPSET_EXCESS)
        if len(far) >= p.UPSET_SPAN and fits[far].mean() < 0.5:
            # The average lags: it rises a little late, and falls long after a large upset has ended.
            run_start = np.flatnonzero(runs.starts[:start]).max(initial=0)
            rows = slice(max(start - p.UPSET_SPAN // 2, run_start), min(far[-1] + p.UPSET_SPAN, stop))
            if not (_changes_mode(units, rows, each) or _visits_mode(readings, segments, far)):
                upsets.append((rows, int((sizes[far] / usual_peak).mean(axis=0).argmax())))
    return upsets


def _misfits(models: LocalModels, readings: Singles, units: Codes) -> Singles:
    """(rows, sensors) the size of each residual under the row's own unit alone, in deviations."""
    sizes = np.zeros_like(readings)
    for unit in np.unique(units):
        gradients = (readings[units == unit] - models.mean[unit]) @ models.precision[unit]
        sizes[units == unit] = np.abs(gradients[:, : sizes.shape[1]]) * np.sqrt(models.variance[unit])
    return sizes


def _held_out_with(segment: int, visits: Doubles) -> list[int]:
    """An upset must be excused neither by its own end in the next segment, nor by one brief repeat.

    `visits` is (segments, units): the rows that each unit won.
    """
    near = [segment - 1, segment, segment + 1]
    elsewhere = visits[:, visits[segment] >= p.UPSET_SPAN] * ~np.isin(range(len(visits)), near)[:, None]
    once = _once_at_most(elsewhere)
    if elsewhere[:, once].sum() > p.BRIEF_TWIN * visits[segment].sum():
        return near
    return [*near, *np.flatnonzero(elsewhere[:, once].any(axis=1))]


def _once_at_most(rows: NDArray[Any]) -> Flags:
    """For each column of rows by segment, whether they are of one visit or of none."""
    return np.asarray(rows.sum(axis=0) - (rows[:-1] + rows[1:]).max(axis=0) < p.UPSET_SPAN)


def _visits_mode(readings: Singles, segments: Codes, far: Slots) -> bool:
    """Whether two other visits lie close to the `far` rows, compared with the bulk of the history.

    The few visits to a rare mode predict each other badly, since each has its own load and weather. So
    distance is by the covariance of the bulk, in which those count for little and the mode for much.
    """

    def precision(rows: Singles) -> NDArray[Any]:
        return np.linalg.inv(np.cov(rows, rowvar=False) + p.NOISE_FLOOR**2 * np.eye(rows.shape[1]))

    centre = readings[far].mean(axis=0)
    toward = readings @ (precision(readings) @ (centre - readings.mean(axis=0)))
    bulk, errors = readings[toward <= np.quantile(toward, 1 - p.MOST_UPSET)], readings - centre
    distance = np.einsum("rj,rj->r", errors @ precision(bulk), errors)
    distance += distance[far].mean()  # their own spread counts, or the centre of a swing would excuse it
    close = distance < p.CLOSE_VISIT * np.quantile(distance, p.MOST_UPSET)
    elsewhere = (segments < segments[far[0]] - 1) | (segments > segments[far[-1]] + 1)
    return not _once_at_most(np.bincount(segments, close & elsewhere))


def _changes_mode(units: Codes, rows: slice, reach: int) -> bool:
    """After an upset the plant is back on the units that it left. After a change of mode it is not."""
    sides = units[max(rows.start - reach, 0) : rows.start], units[rows.stop : rows.stop + reach]
    before, after = (np.bincount(side, minlength=units.max() + 1) / max(len(side), 1) for side in sides)
    return all(map(len, sides)) and bool(np.minimum(before, after).sum() < p.SAME_MODE)

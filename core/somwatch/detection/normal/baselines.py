"""Baselines: the offset of each of an asset's sensors from the fleet's.

A healthy period's mean also holds the load and the weather of that period. So it is split between the
two, by how far such means wander on one machine and by a heavy-tailed prior on offsets.
"""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles
from somwatch.detection.normal.local_models import LocalModels
from somwatch.detection.normal.operating_map import responsibility
from somwatch.detection.series import ewma

FEWEST_BASELINE_ROWS = 20


class Baseline(NamedTuple):
    offset: Doubles  # (sensors,) in their own units
    rows: int  # that it was learned from


def reference(sensors: int) -> Baseline:
    """That of readings which have had their own baseline taken off, as a model's examples have."""
    return Baseline(np.zeros(sensors), 10**9)


class FleetSpread(NamedTuple):
    """How much assets differ, which matters for one that has no baseline."""

    covariance: Doubles  # (sensors, sensors) of the baselines, scaled
    looseness: Singles  # (sensors + 1,) by which that widens each sensor's limits, and those on them all

    @classmethod
    def of_one(cls, sensors: int) -> "FleetSpread":
        return cls(np.zeros((sensors, sensors)), np.ones(sensors + 1, dtype=np.float32))


def wander_of(errors: Doubles | Singles, starts: Flags) -> Doubles:
    """The covariance of running means of departures from normal."""
    means = ewma(errors, starts, p.BASELINE_SPAN, settled=True)
    return np.asarray(means.T @ means / len(means))


def shrink(mean: Doubles, rows: int, wander: Doubles, usual: Doubles) -> Doubles:
    """The part of a mean departure that is the asset's own. `usual` is a common offset's deviation, or 0."""
    chance = wander * (p.LASTING_WANDER + p.BASELINE_SPAN / rows) + 1e-12 * np.eye(len(mean))
    offset = np.zeros_like(mean)
    for _ in range(p.BASELINE_STEPS):
        prior = (usual**2 + offset**2) * (usual > 0)
        offset = prior * np.linalg.solve(np.diag(prior) + chance, mean)
    return offset


def departures(models: LocalModels, readings: Singles) -> tuple[Doubles, Doubles]:
    """Each reading less the mean of its unit, and the offset that would make the units likeliest."""
    shares = responsibility(models, readings).astype(np.float64)
    precision = models.precision[:, :, : readings.shape[1]].astype(np.float64)
    sums = shares.T @ readings - shares.sum(axis=0)[:, None] * models.mean
    offset = np.linalg.solve(
        np.tensordot(shares.sum(axis=0), precision, 1), np.einsum("kij,kj->i", precision, sums)
    )
    return readings - shares @ models.mean, offset


class Wander(NamedTuple):
    """How far one machine's running means stray, as covariances."""

    overall: Doubles  # from normal operation's mean
    local: Doubles  # from their units' means

    @classmethod
    def of(cls, models: LocalModels, readings: Singles, judged: Flags, starts: Flags) -> "Wander":
        errors = readings - readings[judged].mean(axis=0), departures(models, readings)[0]
        return cls(*(wander_of(each * judged[:, None], starts) for each in errors))

    def around(self, models: LocalModels, readings: Singles) -> Doubles:
        """The load moves a period along its units' long axes, to either end, and that is no offset."""
        covariances = np.linalg.inv(models.precision[:, :, : readings.shape[1]].astype(np.float64))
        axes = np.tensordot(responsibility(models, readings).mean(axis=0), covariances, 1)
        axes /= np.linalg.norm(axes, 2)
        return np.asarray(self.local + axes @ self.overall @ axes)


def refine(
    models: LocalModels, readings: Doubles, offset: Doubles, wander: Wander, usual: Doubles
) -> Doubles:
    """An offset measured from the local models, so that a curve at the asset's own load is not part of it."""
    for _ in range(p.BASELINE_STEPS):
        corrected = (readings - offset).astype(np.float32)
        remaining = departures(models, corrected)[1]
        offset = shrink(offset + remaining, len(readings), wander.around(models, corrected), usual)
    return offset

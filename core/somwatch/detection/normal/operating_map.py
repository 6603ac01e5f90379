"""Training the map of operating states, and choosing its size on held-out time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles
from somwatch.detection.normal.local_models import LocalModels
from somwatch.som import train_map


@dataclass(frozen=True)
class UnitMoments:
    """Sums of [reading, 1] times itself, weighted by each unit's responsibility. They add up."""

    sums: Doubles  # (units, sensors + 1, sensors + 1)

    @classmethod
    def of(cls, readings: Singles, shares: Singles) -> "UnitMoments":
        rows = np.hstack([readings, np.ones((len(readings), 1))], dtype=np.float64)
        sums = []
        for weights in shares.T:
            own = rows[weights > 1e-3] * np.sqrt(weights[weights > 1e-3])[:, None]
            sums.append(own.T @ own)
        return cls(np.array(sums))

    def solve(self, noise: Doubles) -> LocalModels:
        """Each unit's Gaussian, shrunk toward the units' pooled covariance. Empty units are dropped."""
        sums = self.sums[self.sums[:, -1, -1] >= 1]
        counts = sums[:, -1, -1]
        means = sums[:, -1, :-1] / counts[:, None]
        scatter = sums[:, :-1, :-1] - counts[:, None, None] * means[:, :, None] * means[:, None]
        prior = p.UNIT_SHRINKAGE * len(noise)
        covariances = (scatter + prior * scatter.sum(axis=0) / counts.sum()) / (counts + prior)[:, None, None]
        return LocalModels.of(counts / counts.sum(), means, covariances + np.diag(noise))


class OperatingMap(NamedTuple):
    shape: tuple[int, ...]
    models: LocalModels
    held_out: list[LocalModels]  # each fitted without one block of time
    log_likelihood: float  # of a held-out reading


def learn_operating_map(readings: Singles, blocks: Codes, noise: Doubles, seed: int) -> OperatingMap:
    """Try ever larger maps, until two in a row do not pay on held-out blocks of time."""
    sensors = readings.shape[1]
    sample = np.linspace(0, len(readings) - 1, min(len(readings), p.MAP_ROWS)).astype(int)
    readings, blocks = readings[sample], blocks[sample]
    most = min(len(readings) / (p.UNIT_ROWS * sensors), p.MAP_CELLS / sensors**2)
    best, in_vain = fit_operating_map(readings, blocks, noise, (1,), seed), 0
    for shape in p.MAP_SHAPES:
        if np.prod(shape) > most or in_vain == 2:
            break
        tried = fit_operating_map(readings, blocks, noise, shape, seed)
        pays = tried.log_likelihood > best.log_likelihood + p.MAP_GAIN * sensors
        best, in_vain = (tried, 0) if pays else (best, in_vain + 1)
    return best


def fit_operating_map(
    readings: Singles, blocks: Codes, noise: Doubles, shape: tuple[int, ...], seed: int
) -> OperatingMap:
    """A Kohonen map divides the readings among its units, and expectation-maximisation refines that."""
    units = int(np.prod(shape))
    winners = np.zeros(len(readings), dtype=np.int64)
    if units > 1:
        winners = train_map(readings, shape=shape, radius=p.MAP_RADIUS, seed=seed).bmu(readings)
    models = UnitMoments.of(readings, np.eye(units, dtype=np.float32)[winners]).solve(noise)
    for _ in range(p.EM_STEPS if units > 1 else 0):
        models = UnitMoments.of(readings, responsibility(models, readings)).solve(noise)
    held_out = list(held_out_models(models, readings, blocks, [[block] for block in range(p.BLOCKS)], noise))
    exponent = (p.T_DEGREES + len(noise)) / 2
    likelihoods = [
        _shares(
            others.log_weight - exponent * np.log1p(_t2(others, readings[blocks == block]) / p.T_DEGREES)
        )[1]
        for block, others in enumerate(held_out)
    ]
    return OperatingMap(shape, models, held_out, np.concatenate(likelihoods).mean())


def held_out_models(
    models: LocalModels, readings: Singles, blocks: Codes, unseen: Sequence[Iterable[int]], noise: Doubles
) -> Iterator[LocalModels]:
    """The same units, fitted again without each group of blocks. One that lay wholly in those is gone."""
    shares = responsibility(models, readings)
    whole = UnitMoments.of(readings, shares).sums
    for group in unseen:
        rows = np.isin(blocks, list(group))
        yield UnitMoments(whole - UnitMoments.of(readings[rows], shares[rows]).sums).solve(noise)


def with_unit(models: LocalModels, readings: Singles, noise: Doubles) -> LocalModels:
    """The map with one more unit, for those of these readings that its own units fit less well.

    An episode may begin or end in ordinary running, and a unit that spanned both would blur them.
    """
    first = _plus_unit(models, readings, noise)
    own = responsibility(first, readings)[:, -1] > 0.5
    return _plus_unit(models, readings[own], noise) if own.mean() > p.TAUGHT_NORMAL_SHARE else first


def _plus_unit(models: LocalModels, readings: Singles, noise: Doubles) -> LocalModels:
    """It borrows its shape from the unit nearest them."""
    sensors, mean = len(noise), readings.mean(axis=0, dtype=np.float64)
    nearest = responsibility(models, readings).sum(axis=0).argmax()
    borrowed = np.linalg.inv(models.precision[nearest, :, :sensors].astype(np.float64))
    own = (readings - mean).T @ (readings - mean) / len(readings) + np.diag(noise)
    share = np.array([p.TAUGHT_NORMAL_SHARE])
    return models.plus(LocalModels.of(share, mean[None], (own + borrowed)[None] / 2, taught=True))


def responsibility(models: LocalModels, readings: Singles) -> Singles:
    """(rows, units)."""
    if len(models.mean) == 1:
        return np.ones((len(readings), 1), dtype=np.float32)
    return _shares(models.log_weight - 0.5 * _t2(models, readings))[0]


def _t2(models: LocalModels, readings: Singles) -> Singles:
    """(rows, units)."""
    found = []
    for mean, precision in zip(models.mean, models.precision, strict=True):
        errors = readings - mean
        found.append(np.einsum("rj,rj->r", errors @ precision[:, : len(mean)], errors))
    return np.array(found, dtype=np.float32).clip(min=0).T


def _shares(log_odds: Doubles) -> tuple[Singles, Doubles]:
    """Each row's odds as shares, and the logarithm of their sum."""
    top = log_odds.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(log_odds - top, -30).astype(np.float32))
    total = odds.sum(axis=1, keepdims=True)
    return odds / total, (top + np.log(total))[:, 0]

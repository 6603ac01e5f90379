"""One call from data to a trained map."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from somwatch.som.checks import as_rows, with_nan
from somwatch.som.lattice import Lattice
from somwatch.som.map import Map


def train_map(
    data: ArrayLike, shape: Sequence[int] = (30, 30), lattice: str = "rect", epochs: int = 10, seed: int = 0
) -> Map:
    """Train a map with the batch rule."""
    grid = Lattice(tuple(shape), lattice, seed=seed)
    rows = with_nan(as_rows(data))
    seen = np.isfinite(rows)
    mean = np.nanmean(rows, axis=0)
    weights = np.where(seen, rows, mean)[np.random.default_rng(seed).integers(len(rows), size=grid.size)]
    squares = grid.distances() ** 2
    for radius in np.geomspace(max(grid.shape) / 3, 0.8, epochs):
        winners = Map(weights, grid).bmu(rows)
        sums, counts = np.zeros_like(weights), np.zeros_like(weights)
        np.add.at(sums, winners, np.where(seen, rows, 0))
        np.add.at(counts, winners, seen)
        pull = np.exp(-squares / (2 * radius**2))
        mass = pull @ counts
        weights = np.divide(pull @ sums, mass, out=weights, where=mass > 1e-200)
    return Map(weights, grid)

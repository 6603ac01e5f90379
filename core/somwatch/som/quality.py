"""How well a map fits its data, and which size fits best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from somwatch.errors import InputError
from somwatch.som.checks import Floats, Ints, as_rows, check_choice, check_number
from somwatch.som.lattice import Lattice
from somwatch.som.map import CHUNK, Map, chunks
from somwatch.som.search import NO_UNIT
from somwatch.som.training import train_map

CRITERIA = ("error", "separation")


@dataclass(frozen=True)
class Quality:
    """The figures of a map on some rows.

    Attributes:
        quantization_error: The mean distance from a row to its best matching unit.
        topographic_error: The share of rows whose best and second-best units are not adjacent.
        neighbour_distance: The mean distance between the weights of neighbouring units.
        winners: How many units win a row.
        dead_units: How many win none.
        separation: The mean distance between the weights of two winning units, over all such pairs.
    """

    quantization_error: float
    topographic_error: float
    neighbour_distance: float
    winners: int
    dead_units: int
    separation: float


def measure_quality(som: Map, data: ArrayLike) -> Quality:
    """All the figures from one pass in bounded memory. Rows without a usable value are left out."""
    rows = as_rows(data, som.features)
    hits = np.zeros(som.lattice.size, np.int64)
    error, broken = 0.0, 0
    for part in chunks(len(rows), 32 * CHUNK):
        units, costs = som.search(rows[part], places=2)
        distances = som.match(rows[part])[1] if som.metric == "dot" else np.sqrt(costs)
        best, second = units[:, units[0] != NO_UNIT]
        hits += np.bincount(best, minlength=len(hits))
        error += float(np.nansum(distances))
        broken += int((~_adjacent(som.lattice, best, second) & (second != NO_UNIT)).sum())
    matched, winners = int(hits.sum()), som.weights[hits > 0]
    if not matched:
        raise InputError("No row has a usable value, so the map's quality cannot be measured.")
    links = som.neighbour_distances()
    between = float(links.mean()) if len(links) else 0.0
    dead = len(hits) - len(winners)
    return Quality(error / matched, broken / matched, between, len(winners), dead, _separation(winners))


def _adjacent(lattice: Lattice, first: Ints, second: Ints) -> Any:
    if lattice.kind == "rect":  # cells that share a corner count too, as in MiniSom
        return np.abs(lattice.offsets(first, second)).max(axis=1, initial=0) < 1.5
    links = lattice.edges @ [lattice.size, 1]
    return np.isin(np.minimum(first, second) * lattice.size + np.maximum(first, second), links)


def _separation(weights: Floats) -> float:
    centred = weights - weights.mean(axis=0)
    squares = (centred**2).sum(axis=1)
    total = 0.0
    for part in chunks(len(weights), 256):
        gaps = squares[part, None] + squares - 2 * centred[part] @ centred.T
        np.fill_diagonal(gaps[:, part], 0)
        total += float(np.sqrt(np.maximum(gaps, 0)).sum())
    return total / max(len(weights) * (len(weights) - 1), 1)


@dataclass(frozen=True)
class Trial:
    """One shape in a sweep: its map, its quality on the rows it learned, and its error on the others."""

    som: Map
    quality: Quality
    held_out_error: float


def sweep_shapes(
    data: ArrayLike, shapes: Iterable[Sequence[int] | int], *, held_out: float = 0.2, **options: Any
) -> list[Trial]:
    """Train a map of each shape, keeping a share of the rows back. Other options are `train_map`'s.

    The rows kept back are stretches from all through the data, because neighbours in time are near copies.
    """
    rows = as_rows(data)
    check_number("held_out", held_out, most=0.9)
    kept_back = np.arange(len(rows)) * min(10 / max(len(rows), 1), held_out) % 1 >= 1 - held_out - 1e-9
    if not kept_back.any():
        raise InputError(f"Holding out {held_out:g} of {len(rows)} rows leaves none to test on.")
    learned, unseen = rows[~kept_back], rows[kept_back]
    maps = [train_map(learned, shape, **options) for shape in shapes]
    return [
        Trial(som, measure_quality(som, learned), measure_quality(som, unseen).quantization_error)
        for som in maps
    ]


def best_trial(trials: Sequence[Trial], by: str = "error") -> Trial:
    """The trial with the least held-out `error`, or with the largest `separation` between its winners."""
    check_choice("The criterion", by, CRITERIA)
    if not trials:
        raise InputError("There is no shape to choose from.")
    return min(trials, key=lambda trial: trial.held_out_error if by == "error" else -trial.quality.separation)

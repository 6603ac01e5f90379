"""Batch training: each epoch moves every unit to the neighbourhood-weighted mean of the rows."""

import numpy as np

from somwatch.som.checks import LARGEST, Floats, Ints, Rows
from somwatch.som.compiled import in_threads, jit, one_blas_thread, thread_count
from somwatch.som.lattice import ROUNDING, Lattice
from somwatch.som.map import CHUNK, Map, chunks
from somwatch.som.options import MapOptions
from somwatch.som.schedule import decay, radius_span
from somwatch.som.search import search

_FEWEST_ROWS = 8192  # in an epoch that sees a sample
_ROWS_PER_UNIT = 150  # in such an epoch at radius 1; a wider neighbourhood pools the rows of more units
_NO_PULL = 1e-250  # a total weight this small has lost its precision: the unit stays where it is


@jit
def _accumulate(rows: Floats, winners: Ints, sums: Floats, counts: Floats) -> None:
    for row in range(len(rows)):
        unit = winners[row]
        if unit >= 0:
            for f in range(rows.shape[1]):
                usable = abs(rows[row, f]) <= LARGEST
                sums[unit, f] += rows[row, f] if usable else 0.0
                counts[unit, f] += 1.0 if usable else 0.0


def tally(som: Map, rows: Rows, chosen: Ints | None = None) -> Floats:
    """(2, units, features): the sum and the count of the usable values in the rows that each unit wins."""
    index = som.index
    count = len(rows if chosen is None else chosen)

    def work(task: slice) -> Floats:
        totals = np.zeros((2, *som.weights.shape))
        for first in range(
            task.start, min(task.stop, count), CHUNK // 4
        ):  # stays in cache for its second use
            part = slice(first, first + CHUNK // 4)
            block = som.prepare(rows[part] if chosen is None else rows[chosen[part]])
            _accumulate(block, search(index, block)[0][0], totals[0], totals[1])
        return totals

    tasks = chunks(count, CHUNK * (1 if count < 16 * CHUNK else 2))
    totals = np.zeros((2, *som.weights.shape))
    for wave in chunks(len(tasks), 16 * thread_count()):  # bounds the results that wait to be added
        for result in in_threads(work, tasks[wave]):
            totals += result
    return totals


def spread(lattice: Lattice, values: Floats, neighbourhood: str | Floats, radius: float) -> Floats:
    """For each unit, the sum over winners of h(winner, unit) times their `values` (units, columns)."""
    with one_blas_thread():
        if not isinstance(neighbourhood, str):
            return neighbourhood.T @ values
        if radius < ROUNDING:
            return values
        if neighbourhood == "gaussian" and lattice.distance == "euclidean" and lattice.kind != "random":
            return _spread_by_axis(lattice, values, radius)
        result = np.empty_like(values)
        for units in lattice.blocks():
            gaps = lattice.distances(units)
            pull = gaps <= radius + ROUNDING if neighbourhood == "bubble" else _gaussian(gaps, radius)
            result[units] = pull @ values
        return result


def _gaussian(gaps: Floats, radius: float) -> Floats:
    exponent = (gaps / radius) ** 2 / 2
    # Cut off, because products of smaller numbers are subnormal, and a hundred times slower.
    return np.where(exponent < 200, np.exp(-np.minimum(exponent, 200)), 0.0)


def _spread_by_axis(lattice: Lattice, values: Floats, radius: float) -> Floats:
    """A Gaussian is a product over axes, so smooth along each in turn on the grid of distinct coordinates."""
    axes = [np.unique(places.round(12), return_inverse=True) for places in lattice.positions.T]
    cells = tuple(cell for _, cell in axes)
    grid = np.zeros((*(len(places) for places, _ in axes), values.shape[1]))
    grid[cells] = values
    for axis, (places, _) in enumerate(axes):
        lines = grid.reshape(-1, len(places), grid[(0,) * (axis + 1)].size)
        parts = chunks(len(places), max(1, 2**20 // len(places)))  # a long chain has no room for its square
        smoothed = [_gaussian(lattice.gaps(axis, places[part], places), radius) @ lines for part in parts]
        grid = np.concatenate(smoothed, axis=1).reshape(grid.shape)
    return grid[cells]


def train_batch(som: Map, rows: Rows, options: MapOptions, *, resumed: bool) -> Map:
    """Kohonen's batch map. At radius 0 it is Lloyd's k-means."""
    lattice = som.lattice
    ordered = options.start in (None, "pca") and not lattice.toroidal  # then there is little to untangle
    covering = max(max(lattice.shape) / (6 if ordered else 3), 1.0)
    first, last = radius_span(options, lattice, 0.0 if resumed else covering)
    if options.method == "kmeans":
        first = last = 0.0
    shape = (
        options.neighbourhood if isinstance(options.neighbourhood, str) else np.asarray(options.neighbourhood)
    )
    random = np.random.default_rng(options.seed)
    progress = np.linspace(1, 0, options.epochs)[::-1]  # a lone epoch has the last radius
    for epoch, radius in enumerate(decay(first, last, progress), start=1):
        wanted = max(_FEWEST_ROWS, int(_ROWS_PER_UNIT * lattice.size / max(radius, 1) ** 2))
        chosen = None
        if options.subsample and radius > last and epoch < options.epochs and wanted < 0.8 * len(rows):
            # One row from each of `wanted` equal stretches, so that every period of a history is heard.
            chosen = ((np.arange(wanted) + random.random(wanted)) * (len(rows) / wanted)).astype(np.int64)
            chosen = np.minimum(chosen, len(rows) - 1)
        sums, counts = tally(som, rows, chosen)
        if (counts == counts[:, :1]).all():  # nothing is missing, so one count serves every feature
            counts = counts[:, :1]
        pulled, pull = np.hsplit(spread(lattice, np.hstack([sums, counts]), shape, radius), [som.features])
        som = som.with_weights(np.divide(pulled, pull, out=som.weights.copy(), where=pull > _NO_PULL))
    return som

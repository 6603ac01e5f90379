"""One call from data to a trained map, and one to train it further."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from somwatch.errors import InputError
from somwatch.som.batch import train_batch
from somwatch.som.checks import Floats, Rows, as_rows
from somwatch.som.competitive import train_competitive
from somwatch.som.map import Map
from somwatch.som.online import train_online
from somwatch.som.options import MapOptions
from somwatch.som.starts import draw_sample, start_map

MAX_FEATURES = 10_000
MAX_WEIGHTS = 50_000_000  # units times features: 400 MB, and training holds several copies
_FIXED = ("shape", "lattice", "toroidal", "distance", "metric", "normalize")


def train_map(
    data: ArrayLike,
    shape: Sequence[int] | int = (30, 30),
    lattice: str = "rect",
    epochs: int = 10,
    seed: int = 0,
    **options: Any,
) -> Map:
    """Train a map. The same data and options give the same map on any number of threads.

    Args:
        data: (rows, features). NaN and infinity are missing values. Features are not rescaled.
        shape: One to three numbers.
        lattice: `rect`, `hex` or `random`.
        epochs: Passes of the methods batch, kmeans and elastic. The others count `steps`.
        options: The other fields of `MapOptions`, such as `method="online"`. A table of settings can be
            passed whole, as `train_map(data, **table)`.

    >>> som = train_map([[0.0], [1.0], [10.0], [11.0]], shape=(2,), radius=0)
    >>> som.weights.tolist()
    [[0.5], [10.5]]
    """
    chosen = MapOptions.from_mapping(dict(options, shape=shape, lattice=lattice, epochs=epochs, seed=seed))
    rows, units = as_rows(data), chosen.make_lattice().size
    if rows.shape[1] > MAX_FEATURES or units * rows.shape[1] > MAX_WEIGHTS:
        raise InputError(
            f"{units:,} units of {rows.shape[1]:,} features are too many: the limits are {MAX_FEATURES:,} "
            f"features and {MAX_WEIGHTS:,} weights. The data must have a row for each observation."
        )
    sample = draw_sample(rows, units, chosen.normalize, seed)
    return _train(start_map(sample, chosen), rows, sample, chosen, resumed=False)


def resume_map(som: Map, data: ArrayLike, **options: Any) -> Map:
    """Train a map further, on the same data or on new data. The options are those of `train_map`.

    The online method picks its schedule up at `som.steps`, so give it the options of the first call.
    The other methods carry on at their last radius, rate or stiffness, unless given a (first, last) pair.
    """
    if fixed := [name for name in _FIXED if name in options]:
        raise InputError(f"{fixed[0]} belongs to the map, and cannot be set when training is resumed.")
    chosen = MapOptions.from_mapping(dict(options, shape=som.lattice.shape))
    rows = as_rows(data, som.features)
    sample = draw_sample(rows, som.lattice.size, som.normalize, chosen.seed)
    return _train(som, rows, sample, chosen, resumed=True)


def _train(som: Map, rows: Rows, sample: Floats, options: MapOptions, *, resumed: bool) -> Map:
    if options.method == "online":
        return train_online(som, rows, sample, options)
    if options.method == "competitive":
        return train_competitive(som, rows, sample, options, resumed=resumed)
    if options.method == "elastic":
        from somwatch.som.elastic import train_elastic  # loads scipy, which scoring has no use for

        return train_elastic(som, rows, options, resumed=resumed)
    return train_batch(som, rows, options, resumed=resumed)

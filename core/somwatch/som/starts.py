"""The weights that training starts from."""

import numpy as np

from somwatch.errors import InputError
from somwatch.som.checks import Floats, Rows, with_nan
from somwatch.som.compiled import one_blas_thread
from somwatch.som.lattice import Lattice
from somwatch.som.map import Map, unit_length
from somwatch.som.options import MapOptions

_SAMPLE_ROWS = 4096


def draw_sample(rows: Rows, units: int, normalize: bool, seed: int) -> Floats:
    """Some rows in random order, with missing values set to their feature's mean (0 if it has none)."""
    random = np.random.default_rng(seed)
    sample = with_nan(rows[random.choice(len(rows), min(len(rows), max(_SAMPLE_ROWS, units)), replace=False)])
    for feature in np.flatnonzero(np.isnan(sample).all(axis=0)):  # too rare for the draw to have met it
        rare = np.flatnonzero(~np.isnan(with_nan(rows[:, feature])))[:16]
        sample = np.vstack([sample, with_nan(rows[rare])])
    sample = sample[~np.isnan(sample).all(axis=1)]
    if not len(sample):
        raise InputError("The data has no usable value: every row is empty, NaN or infinite.")
    sample = unit_length(sample) if normalize else sample
    absent = np.isnan(sample)
    means = np.where(absent, 0, sample).sum(axis=0) / np.maximum((~absent).sum(axis=0), 1)
    return np.where(absent, means, sample)


def principal_axes(sample: Floats) -> tuple[Floats, Floats]:
    """Unit directions (components, features), widest first, and the standard deviation along each."""
    centred = sample - sample.mean(axis=0)
    with one_blas_thread():
        if len(centred) < centred.shape[1]:
            _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
        else:
            squares, vectors = np.linalg.eigh(centred.T @ centred)
            sizes, axes = np.sqrt(np.maximum(squares[::-1], 0)), vectors.T[::-1]
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])  # LAPACK's are arbitrary
    return axes * signs[:, None], sizes / np.sqrt(len(sample))


def start_map(sample: Floats, options: MapOptions) -> Map:
    lattice = options.make_lattice()
    random = np.random.default_rng(options.seed)
    shape = (lattice.size, sample.shape[1])
    start = options.start or ("sample" if options.method in ("kmeans", "competitive") else "pca")
    if start == "pca":
        weights = _principal_plane(sample, lattice)
    elif start == "sample":
        # Distinct rows, because of two equal units the second never wins.
        distinct = np.sort(np.unique(sample, axis=0, return_index=True)[1])
        weights = np.resize(sample[distinct], shape)
    elif start == "convex":
        weights = np.full(shape, shape[1] ** -0.5)
    else:
        weights = random.uniform(sample.min(axis=0), sample.max(axis=0), shape)
    return Map(weights, lattice, options.metric, options.normalize).with_weights(weights)


def _principal_plane(sample: Floats, lattice: Lattice) -> Floats:
    """The lattice laid along the principal axes, its longest side on the widest, with the data's spread."""
    axes, deviations = principal_axes(sample)
    places = lattice.positions - lattice.positions.mean(axis=0)
    weights = np.tile(sample.mean(axis=0), (lattice.size, 1))
    for rank, side in enumerate(np.argsort(-lattice.period, kind="stable")):
        if lattice.shape[side] > 1:
            # With more sides than features, an axis serves again at a smaller scale so that units differ.
            deviation = deviations[rank % len(axes)] / lattice.size ** (
                rank // len(axes) / len(lattice.shape)
            )
            weights += np.outer(places[:, side] / places[:, side].std(), deviation * axes[rank % len(axes)])
    return weights

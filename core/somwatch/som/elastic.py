"""Elastic maps (Gorban and Zinovyev): k-means with a penalty on stretching and bending the lattice."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from somwatch.som.batch import tally
from somwatch.som.checks import Floats, Ints, Rows
from somwatch.som.compiled import one_blas_thread
from somwatch.som.lattice import Lattice
from somwatch.som.map import Map
from somwatch.som.options import MapOptions
from somwatch.som.schedule import decay

_SOFTENING = 100.0  # the first epoch is this much stiffer than the last, so that the sheet does not fold


def _assemble(size: int, patches: Ints, energies: Floats) -> sparse.csc_array:
    """Add up small quadratic forms (patches, k, k), each over the units of one patch (patches, k)."""
    rows, columns = np.broadcast_arrays(patches[:, :, None], patches[:, None, :])
    return sparse.coo_array((energies.ravel(), (rows.ravel(), columns.ravel())), (size, size)).tocsc()


def stiffness(lattice: Lattice, stretching: float, bending: float) -> sparse.csc_array:
    """K, such that the elastic energy of one feature w (units,) is w' K w.

    Stretching is the squared length of each link. Bending is how far the units around each one depart
    from their best flat fit, which is zero for a plane, and only for a plane, on any kind of lattice.
    """
    springs = np.tile([[1.0, -1.0], [-1.0, 1.0]], (len(lattice.edges), 1, 1))
    patches, inside = lattice.surroundings()
    offsets = lattice.offsets(np.arange(lattice.size)[:, None], patches)
    flat = np.concatenate([np.ones((*patches.shape, 1)), offsets], axis=2) * inside[:, :, None]
    departures = inside[:, :, None] * np.eye(patches.shape[1]) - flat @ np.linalg.pinv(flat, 1e-9)
    # Scaled with the lattice's spacing, so that a modulus means about the same at any size.
    dims = max(1, sum(side > 1 for side in lattice.shape))
    side = lattice.size ** (1 / dims)
    stretch = _assemble(lattice.size, lattice.edges, stretching * side ** (2 - dims) * springs)
    bend = _assemble(lattice.size, patches, bending * side ** (4 - dims) * departures)
    return sparse.csc_array(stretch + bend)


def train_elastic(som: Map, rows: Rows, options: MapOptions, *, resumed: bool) -> Map:
    """Alternate between matching the rows and minimising mean squared error plus elastic energy."""
    elastic = stiffness(som.lattice, options.stretching, options.bending)
    for factor in decay(1.0 if resumed else _SOFTENING, 1.0, np.linspace(1, 0, options.epochs)[::-1]):
        sums, counts = tally(som, rows)
        hits = counts.max(axis=1)  # a missing value acts as the unit's own, so all features share one system
        weights = som.weights
        force = (sums - counts * weights) / hits.sum() - factor * (elastic @ (weights - weights.mean(axis=0)))
        # The small extra mass holds in place a unit that neither rows nor springs determine.
        extra = 1e-9 / len(hits) + 1e-14 * factor * elastic.diagonal()
        system = sparse.diags_array(hits / hits.sum() + extra) + factor * elastic
        with one_blas_thread():
            som = som.with_weights(weights + splu(system.tocsc()).solve(force))
    return som

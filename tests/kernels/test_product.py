"""The vector instructions behind every matrix product of the detector."""

import numpy as np
import pytest

from somwatch.detection.arrays import padded_size
from somwatch.detection.intrinsics import TILE
from tests.kernels import steps


@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (1, 1), (7, 32), (5, 33), (157, 52), (40, 300)])
@pytest.mark.parametrize("count", [1, TILE - 1, TILE + 1])
def test_products_are_matrix_products(rows, columns, count):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(count, rows + 2)).astype(
        np.float32
    )  # what is beyond the matrix must not count
    matrix = random.normal(size=(rows, columns)).astype(np.float32)
    found = steps.multiply(vectors, matrix)
    terms = vectors[np.minimum([0, *range(TILE)], count - 1), :rows, None].astype(np.float64) * matrix
    bound = rows * np.finfo(np.float32).eps * np.abs(terms).sum(axis=1)
    assert (np.abs(found[:, :columns] - terms.sum(axis=1)) <= bound).all()
    assert found[:, columns:].tolist() == [[0] * (padded_size(columns) - columns)] * (1 + TILE)

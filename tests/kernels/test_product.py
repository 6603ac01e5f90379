"""The vector instructions behind every matrix product of the detector."""

import numpy as np
import pytest

from somwatch.detection.arrays import padded_size
from tests.kernels import steps


@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (1, 1), (7, 32), (5, 33), (157, 52), (40, 300)])
def test_product_is_a_matrix_product(detector, rows, columns):
    random = np.random.default_rng(0)
    vector = random.normal(size=rows + 2).astype(np.float32)  # what is beyond the matrix must not count
    matrix = random.normal(size=(rows, columns)).astype(np.float32)
    terms = vector[:rows, None].astype(np.float64) * matrix
    found = steps.product(detector, vector, matrix)
    bound = rows * np.finfo(np.float32).eps * np.abs(terms).sum(axis=0)
    assert (np.abs(found[:columns] - terms.sum(axis=0)) <= bound).all()
    assert found[columns:].tolist() == [0] * (padded_size(columns) - columns)

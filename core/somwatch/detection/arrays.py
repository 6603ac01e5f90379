"""Array types of the detector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.som.compiled import aligned

Doubles = NDArray[np.float64]
Singles = NDArray[np.float32]
Codes = NDArray[np.int32]
Slots = NDArray[np.int64]
Flags = NDArray[np.bool_]
SmallCodes = NDArray[np.int8]

TINY = np.float32(1e-12)  # added to a decaying sum, to keep it out of the slow subnormal range
LANES = 32  # columns that `product` sums at once


def padded(matrix: NDArray[Any]) -> Singles:
    """The matrix in single precision, with zero columns added to make whole groups of LANES."""
    result = np.zeros((*matrix.shape[:-1], padded_size(matrix.shape[-1])), dtype=np.float32)
    result[..., : matrix.shape[-1]] = matrix
    return aligned(result)


def padded_size(columns: int) -> int:
    return -(-columns // LANES) * LANES


def filled(shape: int | tuple[int, ...], value: float, dtype: type = np.float64) -> NDArray[Any]:
    """`np.full`, in a third of the time that it takes for a small array."""
    array: NDArray[Any] = np.empty(shape, dtype)
    array.fill(value)
    return array

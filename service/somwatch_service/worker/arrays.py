"""Memory that grows with a fleet, and giving back what was only borrowed."""

import ctypes
import math
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_free_memory() -> None:
    """glibc would keep it for good, and a checkpoint briefly needs a copy of every state."""
    if _TRIM:
        _TRIM(0)


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """A copy with zeros after it. Room that is never written costs no memory."""
    larger = np.zeros((size, *array.shape[1:]), array.dtype)
    larger[: len(array)].view(np.uint8)[...] = array.view(np.uint8)
    return larger


def sparse_zeros(shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Doubles of which only the pages that are written cost memory. Numpy would ask for huge pages."""
    count = math.prod(shape)
    return np.frombuffer(mmap.mmap(-1, 8 * count + 8, access=mmap.ACCESS_COPY), count=count).reshape(shape)

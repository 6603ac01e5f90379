"""Arrays that grow with a fleet."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """A copy with zeros after it. Room that is never written costs no memory."""
    larger = np.zeros((size, *array.shape[1:]), array.dtype)
    larger[: len(array)].view(np.uint8)[...] = array.view(np.uint8)
    return larger

"""Tests on one sensor's values, which checking a file and training must answer alike."""

import numpy as np
from numpy.typing import NDArray

_WILD_SPREADS = 20


def stretches(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each unbroken stretch of true values starts, and where it stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def wild_values(column: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Values far outside the rest that come briefly or as one repeated number: spikes and sentinels."""
    wild = np.zeros(len(column), dtype=np.bool_)
    known = column[np.isfinite(column)]
    if not len(known):
        return wild
    low, high = np.quantile(known, [0.1, 0.9])
    if low < high:
        reach = _WILD_SPREADS * (high - low)
        for start, stop in zip(*stretches((column < low - reach) | (column > high + reach)), strict=True):
            wild[start:stop] = stop - start <= 3 or np.ptp(column[start:stop]) == 0
    return wild


def is_counter(steps: NDArray[np.float64], spread: float) -> bool:
    """Whether a sensor only ever rises, apart from resets, or only falls."""
    rises, falls = steps[steps > 0], -steps[steps < 0]
    if len(rises) < len(falls):
        return len(rises) == 0 and len(falls) >= 5
    resets = falls > max(0.2 * spread, 5 * np.median(rises)) if len(rises) else falls > 0
    return bool(len(rises) >= 5 + 10 * len(falls) and resets.all())

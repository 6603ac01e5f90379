"""Tests on one sensor's values, which checking a file and training must answer alike."""

import numpy as np
from numpy.typing import NDArray

# In spreads between the 10th and 90th percentile, beyond those.
_SPIKE_SPREADS = 2.5
_WILD_SPREADS = 20
_SENTINELS = (999, 999.25, 999.9, 9999, 99999, 999999, 32767, 32768, 65535)


def stretches(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each unbroken stretch of true values starts, and where it stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def wild_values(column: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Values far outside the rest that come briefly or as one repeated number: spikes and sentinels."""
    wild = np.zeros(len(column), dtype=np.bool_)
    marked = np.isin(np.abs(column), _SENTINELS)
    known = column[np.isfinite(column) & ~marked]
    if not len(known):
        return wild
    low, high = np.quantile(known, [0.1, 0.9])
    if low == high:
        return wild
    spreads = np.maximum(low - column, column - high) / (high - low)
    for start, stop in zip(*stretches(spreads > _SPIKE_SPREADS), strict=True):
        far = spreads[start:stop].min() > _WILD_SPREADS
        if far:
            wild[start:stop] = stop - start <= 3 or np.ptp(column[start:stop]) == 0
        elif stop - start == 1:  # unless it is only the noise on an excursion that comes this far
            beside = np.append(spreads[max(start - 1, 0) : start], spreads[stop : stop + 1])
            wild[start] = not (beside > spreads[start] - 1).any()
    # Frequent excursions are a habit of the sensor, unless they are far beyond belief.
    if len(stretches(wild & ~marked)[0]) > 3 + 0.005 * len(known):
        wild &= spreads > 50 * _WILD_SPREADS
    return np.asarray(wild | (marked & (spreads > _WILD_SPREADS)))


def is_counter(steps: NDArray[np.float64], spread: float) -> bool:
    """Whether a sensor keeps rising, and falls only by resets. A valve that opens once does not keep on."""
    rises, falls = steps[steps > 0], -steps[steps < 0]
    resets = falls > max(0.2 * spread, 5 * np.median(rises)) if len(rises) else falls > 0
    keeps_on = len(rises) >= 30 or len(np.unique(10 * np.flatnonzero(steps > 0) // len(steps))) >= 3
    return bool(len(rises) >= 5 + 10 * len(falls) and keeps_on and resets.all())

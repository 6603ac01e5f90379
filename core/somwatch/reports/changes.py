"""The changes that a backtest adds to healthy readings, and the variation by which they are sized.

The variation is that of the backtest's own readings. Sized by the model's history, a change would grow
with whatever made the model blind, and two models would not face the same test.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Change(NamedTuple):
    """A lasting offset of one sensor."""

    title: str
    size: float  # in the sensor's usual variations
    stated: bool = False  # the size is instead in the model's smallest changes
    gradual: bool = False  # it is reached only at the end
    shared: bool = False  # the sensor's twin moves too, so that it cannot give the change away


CHANGES = {
    "small_step": Change("Step of a third of the usual variation", 1 / 3),
    "step": Change("Step of the usual variation", 1),
    "large_step": Change("Step of 3 times the usual variation", 3),
    "drift": Change("Slow drift to 3 times", 3, gradual=True),
    "shared_step": Change("Step of 3 times, with the most similar sensor", 3, shared=True),
    "stated": Change("Step of the stated smallest change", 1, stated=True),
    "above_stated": Change("Step of a quarter more than stated", 1.25, stated=True),
    "twice_stated": Change("Step of twice the stated", 2, stated=True),
}


@dataclass(frozen=True)
class Variation:
    """How sensors move in healthy running. All are (sensors,)."""

    usual: Floats  # a robust standard deviation, in the sensor's unit; 0 for one that does not move
    twin: NDArray[np.intp]  # the sensor most closely correlated with it
    slope: Floats  # how far the twin moves for one unit of it

    @classmethod
    def of(cls, by_asset: Iterable[Floats], movable: NDArray[np.bool_]) -> "Variation":
        """From each asset's (rows, sensors) healthy readings. Only `movable` sensors can be twins."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of sensors with no value
            centred = np.concatenate([rows - np.nanmedian(rows, axis=0) for rows in by_asset])
            # Half the central 68% is the deviation of a normal distribution, and no spike inflates it.
            low, high = np.nanquantile(centred, [0.16, 0.84], axis=0)
            usual = np.nan_to_num(np.where(high > low, (high - low) / 2, np.nanstd(centred, axis=0)))
        scaled = np.clip(np.nan_to_num(centred) / np.where(usual > 0, usual, np.inf), -3, 3)
        scaled -= scaled.mean(axis=0)
        scaled /= np.linalg.norm(scaled, axis=0) + 1e-12
        correlation = scaled.T @ scaled * movable
        np.fill_diagonal(correlation, 0)
        twin = np.abs(correlation).argmax(axis=1)
        slope = correlation[np.arange(len(twin)), twin] * usual[twin] / np.where(usual > 0, usual, np.inf)
        return cls(usual, twin, slope)

    def offsets(self, change: Change, sensor: int, stated: float, rows: int) -> Floats:
        """(rows, sensors): what the change adds, upward."""
        size = change.size * (stated if change.stated else self.usual[sensor])
        offset = np.zeros(len(self.usual))
        offset[self.twin[sensor]] = size * self.slope[sensor] * change.shared
        offset[sensor] = size
        return np.outer(np.arange(1, rows + 1) / rows if change.gradual else np.ones(rows), offset)

"""Stops that nobody marked, and what a sensor does while the plant runs.

Several limits are shares of a sensor's deviation. Taken across stops, that is the size of the value itself.
"""

from typing import TypeVar

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags
from somwatch.som.compiled import routine

Values = TypeVar("Values", float, Doubles)


def learn_zeros(values: Doubles, starts: Flags) -> Doubles:
    """(sensors,) the size below which a value is that of a stop. 0 for a sensor that does not show stops.

    At a stop, many of the sensors that vary are near zero at once, and some are then far from their usual.
    """
    columns = [(column[present := np.isfinite(column)], present) for column in values.T]
    varies = [len(known) > 0 and known.min() < known.max() for known, _ in columns]
    levels = np.zeros(len(columns))
    for j in np.flatnonzero(varies):
        levels[j] = p.AT_REST * np.quantile(np.abs(columns[j][0]), 0.95)
    resting = np.abs(values) < levels
    stopped = resting.sum(axis=1) > max(1, p.RESTING_SENSORS * sum(varies))
    # Assets of which some lack a few sensors, and read zero there, never start or stop.
    if np.diff(stopped)[~starts[1:]].any() and any(
        len(known) and running_scale(known, stopped[present]) < known.std() for known, present in columns
    ):
        return np.asarray(levels * (resting[stopped].mean(axis=0) > 0.5))
    return 0 * levels


def at_a_stop(zeros: Doubles, values: Doubles) -> Flags:
    """(rows,) where most of the sensors that show stops do so."""
    shown = zeros > 0
    return np.asarray(2 * (np.abs(values[:, shown]) < zeros[shown]).sum(axis=1) > shown.sum())


def running_scale(known: Doubles, stopped: Flags) -> float:
    """The deviation of a sensor's `known` values, without the stops if they make most of it."""
    whole, running = known.std(), 0 if stopped.all() else known[~stopped].std()
    return float(running if p.CONSTANT_TOLERANCE * whole < running < whole / 2 else whole)


@routine
def offset_at(zero: Values, baseline: Values, value: Values) -> Values:
    """A sister's flow may run higher than the fleet's, but at a stop it is zero too."""
    return baseline * (1 - (np.abs(value) < zero))  # type: ignore[no-any-return]

"""Stops that nobody marked, and the scale of a sensor while the plant runs.

Several limits are shares of a sensor's deviation. Taken across stops, that is the size of the value itself.
"""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags


def unmarked_stops(values: Doubles) -> Flags:
    """(rows,) where many of the sensors that vary are near zero at once, if that is a state apart."""
    resting, varying = np.zeros(len(values)), 0
    for column in np.abs(values.T):
        known = column[np.isfinite(column)]
        if len(known) and known.min() < known.max():
            resting += column < p.AT_REST * np.quantile(known, 0.95)
            varying += 1
    stopped = resting > max(1, p.RESTING_SENSORS * varying)
    for column in values.T if stopped.any() else ():
        known = column[present := np.isfinite(column)]
        if len(known) and running_scale(known, stopped[present]) < known.std():
            return stopped
    return np.zeros_like(stopped)


def running_scale(known: Doubles, stopped: Flags) -> float:
    """The deviation of a sensor's `known` values, without the stops if they make most of it."""
    whole, running = known.std(), 0 if stopped.all() else known[~stopped].std()
    return float(running if p.CONSTANT_TOLERANCE * whole < running < whole / 2 else whole)

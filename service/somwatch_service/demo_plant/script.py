"""The demo's story: sister skids, some of which wear, fail, are repaired and fail again, for ever."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.recordings.recording import Recording
from somwatch_service.demo_plant.runs import LIVE_START, history, severity_curve
from somwatch_service.demo_plant.skid import FAULTS, PERIOD_S, SENSORS, UNITS, Skid, calibration

TICKS_PER_SECOND = 5.0  # the pace at which the first fault plays out within a minute


class Mishap(NamedTuple):
    """An asset's first fault, the row at which it sets in, and the rows that each fault takes to develop."""

    fault: str
    onset: int
    ramp: int = 150


# None stays healthy.
CAST = {
    "Pump 1": None,
    "Pump 2": Mishap("exchanger_fouling", 700),
    "Pump 3": Mishap("cavitation", 35),
    "Pump 4": Mishap("impeller_wear", 60, ramp=2880),  # over two days
    "Pump 5": Mishap("bearing_wear", 260),
    "Pump 6": None,
}
ASSETS = tuple(CAST)

_OFFSETS = calibration(len(ASSETS))
_FAILED_ROWS = 240
_REPAIR_ROWS = 10
_HEALTHY_ROWS = 600


def fleet_history(seed: int = 0) -> list[Recording]:
    """A healthy day of each asset, and the episodes of each fault, which fall to the assets in turn."""
    runs = zip(history(seed, len(ASSETS)), itertools.cycle(zip(ASSETS, _OFFSETS, strict=True)))
    return [
        replace(run, values=run.values + offset, assets=np.full(len(run), asset, dtype=object))
        for run, (asset, offset) in runs
    ]


def fleet(seed: int = 0, start: float = LIVE_START) -> Iterator[Recording]:
    """Yield, without end, one reading of every asset, each tick a plant minute after the last."""
    lives = [_life(Skid((seed, 2, index)), part) for index, part in enumerate(CAST.values())]
    assets = np.array(ASSETS, dtype=object)
    for tick, readings in enumerate(zip(*lives, strict=True)):
        times = np.full(len(assets), start + PERIOD_S * tick)
        yield Recording(SENSORS, _OFFSETS + readings, times, assets=assets, name="demo plant", units=UNITS)


def _life(skid: Skid, part: Mishap | None) -> Iterator[NDArray[np.float64]]:
    while part is None:
        yield from skid.run(None, np.zeros(_HEALTHY_ROWS))
    first, onset, ramp = part
    for fault in itertools.islice(itertools.cycle(FAULTS), FAULTS.index(first), None):
        wear = severity_curve(fault, onset + ramp + _FAILED_ROWS, onset, ramp)
        yield from skid.run(fault, np.concatenate([wear, np.linspace(1.0, 0.0, _REPAIR_ROWS)]))
        onset = _HEALTHY_ROWS

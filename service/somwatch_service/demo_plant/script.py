"""The demo's story: a few skids, some of which wear, fail, are repaired and fail again, for ever."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from somwatch.recordings.recording import Recording
from somwatch_service.demo_plant.runs import LIVE_START, severity_curve
from somwatch_service.demo_plant.skid import FAULTS, PERIOD_S, SENSORS, UNITS, Skid

TICKS_PER_SECOND = 5.0  # the pace at which the first fault plays out within a minute

# By asset: the row at which its first fault sets in, and that fault. None stays healthy.
_CAST: dict[str, tuple[int, str] | None] = {
    "Pump 1": None,
    "Pump 2": (700, "exchanger_fouling"),
    "Pump 3": (35, "cavitation"),
    "Pump 4": None,
    "Pump 5": (260, "bearing_wear"),
    "Pump 6": None,
}
ASSETS = tuple(_CAST)

_RAMP_ROWS = 150
_FAILED_ROWS = 240
_REPAIR_ROWS = 10
_HEALTHY_ROWS = 600


def fleet(seed: int = 0, start: float = LIVE_START) -> Iterator[Recording]:
    """Yield, without end, one reading of every asset, each tick a plant minute after the last."""
    lives = [_life(Skid((seed, 2, index)), part) for index, part in enumerate(_CAST.values())]
    assets = np.array(ASSETS, dtype=object)
    for tick, readings in enumerate(zip(*lives, strict=True)):
        times = np.full(len(assets), start + PERIOD_S * tick)
        yield Recording(SENSORS, np.array(readings), times, assets=assets, name="demo plant", units=UNITS)


def _life(skid: Skid, part: tuple[int, str] | None) -> Iterator[NDArray[np.float64]]:
    while part is None:
        yield from skid.run(None, np.zeros(_HEALTHY_ROWS))
    onset, first = part
    for fault in itertools.islice(itertools.cycle(FAULTS), FAULTS.index(first), None):
        wear = severity_curve(fault, onset + _RAMP_ROWS + _FAILED_ROWS, onset, _RAMP_ROWS)
        yield from skid.run(fault, np.concatenate([wear, np.linspace(1.0, 0.0, _REPAIR_ROWS)]))
        onset = _HEALTHY_ROWS

"""The times in a history at which a sensor was out of order.

Learned as a habit, one of them would excuse every later one, and widen the sensor's limits.
"""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Slots
from somwatch.recordings.habits import stretches

_SAMPLE_ROWS = 1000  # enough to tell a sensor's range


def outages(values: Doubles, sensor: int, present: Flags) -> Flags:
    """(rows,) where a sensor had dropped out, was frozen or was filled in, going by its `present` values."""
    out = np.zeros(len(values), dtype=np.bool_)
    for find in (_filled_gaps, _dropouts, _freezes):
        rows = np.flatnonzero(present & ~out)
        found = find(values, sensor, rows) if len(rows) else out[rows]
        # What makes most of the history is a setting or the historian's way, unless the whole logger stood.
        if 2 * found.sum() <= len(rows) or _all_repeat(values, rows[found]):
            out[rows] = found
    return out


def _all_repeat(values: Doubles, rows: Slots) -> bool:
    return not (np.abs(_some(values, rows) - _some(values, rows - 1)) > 0).any()


def _filled_gaps(values: Doubles, sensor: int, rows: Slots) -> Flags:
    """Long straight lines between a noisy sensor's ordinary values, as a historian draws across a gap."""
    known, found = values[rows, sensor], np.zeros(len(rows), dtype=np.bool_)
    if len(levels := np.unique(known)) < p.FROZEN_ROWS:
        return found
    rounding = np.diff(levels).min() + 2 * np.finfo(np.float32).eps * np.abs(levels).max()
    starts, stops = stretches(np.abs(np.diff(known, 2)) <= rounding)
    long, steps = stops - starts >= p.FROZEN_ROWS, np.diff(known)
    # Noise turns at every second reading or more often. A smooth or compressed signal may well run straight.
    if not long.any() or 4 * np.count_nonzero(steps[1:] * steps[:-1] < 0) < len(known):
        return found
    lines = [slice(start + 1, stop + 1) for start, stop in zip(starts[long], stops[long], strict=True)]
    low, high = np.quantile(np.delete(known, np.r_[tuple(lines)]), [0.01, 0.99])
    for line in lines:
        middle = known[line][p.CHANCE_HOLD : -p.CHANCE_HOLD]  # a true reading may continue it by chance
        bend = np.abs(middle - np.linspace(middle[0], middle[-1], len(middle))).max()
        found[line] = bend <= rounding < np.ptp(middle) and low < middle.mean() < high
    return found


def _dropouts(values: Doubles, sensor: int, rows: Slots) -> Flags:
    """A few stays of a lively sensor on one value far from its others, such as a dead transmitter's 0.

    If another sensor is then far out too, the plant has stopped.
    """
    known = values[rows, sensor]
    for end in (known.min(), known.max()):
        there = known == end
        rest = known[~there]
        few = there.sum() > p.CHANCE_HOLD and len(stretches(there)[0]) < p.HABIT
        lively = few and 2 * np.count_nonzero(np.diff(rest)) > len(rest)
        if lively and np.abs(rest - end).min() > rest.std():
            then, otherwise = (_some(values, part).T for part in (rows[there], rows[~there]))
            if not any(_is_far(then[j], otherwise[j]) for j in range(len(then)) if j != sensor):
                return np.asarray(there)
    return np.zeros(len(rows), dtype=np.bool_)


def _some(values: Doubles, rows: Slots) -> Doubles:
    return values[rows[:: 1 + len(rows) // _SAMPLE_ROWS]]


def _is_far(then: Doubles, otherwise: Doubles) -> bool:
    """Whether values lie more than a deviation outside the bulk of the others."""
    then, otherwise = then[np.isfinite(then)], otherwise[np.isfinite(otherwise)]
    if not (len(then) and len(otherwise)):
        return False
    low, high = np.quantile(otherwise, [0.01, 0.99])
    deviation = otherwise.clip(low, high).std()
    return not low - deviation <= np.median(then) <= high + deviation


def _freezes(values: Doubles, sensor: int, rows: Slots) -> Flags:
    """The repeats in a few holds that would count as frozen, going by the sensor's other holds.

    A hold at an end of the range is a valve at its stop.
    """
    known = values[rows, sensor]
    firsts = np.flatnonzero(np.diff(known, prepend=np.nan))
    if len(firsts) < p.HABIT:
        return np.zeros(len(rows), dtype=np.bool_)
    lengths = np.diff(firsts, append=len(known))
    repeats, at_an_end = lengths - 1, np.isin(known[firsts], (known.min(), known.max()))
    usual = max(np.partition(repeats, -p.HABIT)[-p.HABIT], repeats[at_an_end].max())
    found = np.repeat(repeats >= max(p.FROZEN_ROWS, p.FROZEN_HOLDS * usual), lengths)
    found[firsts] = False
    return found

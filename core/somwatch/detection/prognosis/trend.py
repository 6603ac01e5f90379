"""The trend of an asset's progress toward each fault: block means, coarser the further back they lie.

Its clock is operating time. A stop or a gap counts as one period, since a machine at rest does not wear.
"""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles
from somwatch.detection.state import TrendAt
from somwatch.som.compiled import routine


class Blocks(NamedTuple):
    """One fault's blocks, oldest first."""

    times: Doubles  # seconds before now, so none is positive
    progress: Doubles
    weights: Doubles  # one over the variance of each


@routine
def extend_trend(state: Doubles, at: TrendAt, seconds: float, progress: Singles, faults: int) -> bool:
    """Add a reading, `seconds` after the last. Whether that completed a block."""
    count = min(max(int(state[at.blocks]), 0), p.TREND_BLOCKS - 1)
    rows, times, means = state[at.rows :], state[at.times :], state[at.means :]
    state[at.clock] += seconds
    rows[count] += 1
    share = 1 / rows[count]
    times[count] += share * (state[at.clock] - times[count])
    for fault in range(faults):
        means[count * faults + fault] += share * (progress[fault] - means[count * faults + fault])
    if rows[count] < p.BLOCK_ROWS:
        return False
    count += 1
    if count == p.TREND_BLOCKS:  # merge the neighbours that are shortest for their age
        pair, least, age = 0, np.inf, rows[count - 1]
        for block in range(count - 2, -1, -1):
            age += rows[block]
            if (rows[block] + rows[block + 1]) / age <= least:
                pair, least = block, (rows[block] + rows[block + 1]) / age
        share = rows[pair + 1] / (rows[pair] + rows[pair + 1])
        rows[pair] += rows[pair + 1]
        times[pair] += share * (times[pair + 1] - times[pair])
        for k in range(pair * faults, (pair + 1) * faults):
            means[k] += share * (means[k + faults] - means[k])
        count -= 1
        for block in range(pair + 1, count):
            rows[block], times[block] = rows[block + 1], times[block + 1]
        for k in range((pair + 1) * faults, count * faults):
            means[k] = means[k + faults]
        rows[count] = 0
    state[at.blocks] = count
    return True


@routine
def trend_of(
    state: Doubles, at: TrendAt, fault: int, faults: int, noise: Doubles, since: float, room: Doubles
) -> Blocks:
    """The blocks wholly after `since`, and after progress last fell, as it does at a repair.

    `noise` is that of Growth. The blocks are written to `room`, which is (3, TREND_BLOCKS).
    """
    count = min(max(int(state[at.blocks]), 0), p.TREND_BLOCKS - 1)
    trend, first, lowest = Blocks(room[0], room[1], room[2]), count, np.inf
    # Blocks grow as they merge, so only the one before shows that a block holds nothing older.
    while first > 0 and (state[at.times + first - 2] if first > 1 else 0) >= since:
        block = first - 1
        progress, rows = state[at.means + block * faults + fault], state[at.rows + block]
        variance = noise[0] / rows + noise[1] + noise[2] * progress**2 * max(1.0, p.SWAY_ROWS / rows)
        doubt = p.SIGNIFICANT * np.sqrt(variance)
        if progress - doubt > lowest + p.REPAIR:
            break
        first, lowest = block, min(lowest, progress + doubt)
        trend.times[block] = state[at.times + block] - state[at.clock]
        trend.progress[block], trend.weights[block] = progress, 1 / variance
    return Blocks(trend.times[first:count], trend.progress[first:count], trend.weights[first:count])


@routine
def rise_of(trend: Blocks) -> float:
    """By how many deviations the later blocks stand above the earlier, where they differ most."""
    whole = whole_sum = 0.0
    for block in range(len(trend.times)):
        whole += trend.weights[block]
        whole_sum += trend.weights[block] * trend.progress[block]
    most = early = early_sum = 0.0
    for block in range(len(trend.times) - 2):  # one block alone is a spike
        early += trend.weights[block]
        early_sum += trend.weights[block] * trend.progress[block]
        rise = (whole_sum - early_sum) / (whole - early) - early_sum / early
        most = max(most, (rise - p.LEAST_RISE) / np.sqrt(1 / early + 1 / (whole - early)))
    return most

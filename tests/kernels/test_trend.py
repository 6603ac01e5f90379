"""The blocks in which progress is kept, and how clearly they rise."""

from itertools import pairwise

import numpy as np
import pytest

from somwatch.detection import parameters as p
from tests.kernels import steps


class Trend:
    """It keeps every reading, and the borders between the blocks."""

    def __init__(self):
        self.clock, self.times, self.progress, self.borders = 0.0, [], [], [0]

    def extend(self, seconds, progress):
        """Whether the reading completes a block."""
        self.clock += seconds
        self.times.append(self.clock)
        self.progress.append(progress)
        borders, now = self.borders, len(self.times)
        if now - borders[-1] < p.BLOCK_ROWS:
            return False
        borders.append(now)
        if len(borders) > p.TREND_BLOCKS:  # join the two blocks that are shortest for their age
            inner = range(1, len(borders) - 1)
            del borders[min(inner, key=lambda k: (borders[k + 1] - borders[k - 1]) / (now - borders[k - 1]))]
        return True

    def blocks(self, fault, noise, since):
        """The times before now, means and weights of the blocks after `since` and the last repair."""
        rows, of_fault = np.diff(self.borders), [each[fault] for each in self.progress]
        times, means = (
            np.array([sum(series[first:last]) / (last - first) for first, last in pairwise(self.borders)])
            for series in (self.times, of_fault)
        )
        white, wander, sway = noise
        variances = white / rows + wander + sway * means**2 * np.maximum(1, p.SWAY_ROWS / rows)
        margins = p.SIGNIFICANT * np.sqrt(variances)
        falls = (means - margins)[:, None] - (means + margins) > p.REPAIR  # from one block to another
        repaired = np.flatnonzero(np.triu(falls, 1).any(axis=1))
        kept = (np.r_[0, times][:-1] >= since) & (np.arange(len(times)) > repaired.max(initial=-1))
        return times[kept] - self.clock, means[kept], 1 / variances[kept]


def rise_of(times, progress, weights):
    """The largest z statistic of a later mean against an earlier one. The later has two blocks or more."""
    later = np.arange(len(times)) >= np.arange(1, len(times) - 1)[:, None]  # a line for each split
    before, after = ~later * weights, later * weights
    rise = after @ progress / after.sum(axis=1) - before @ progress / before.sum(axis=1)
    return np.max((rise - p.LEAST_RISE) / np.sqrt(1 / before.sum(axis=1) + 1 / after.sum(axis=1)), initial=0)


@pytest.mark.parametrize("noise", [(1e-3, 1e-5, 0.0), (1e-2, 1e-4, 1e-3)])
def test_a_trend_and_its_rise_equal_their_twins(noise):
    random, noise, rows = np.random.default_rng(0), np.array(noise), np.arange(900)
    courses = np.column_stack([0 * rows, rows / 900, rows % 350 / 400])  # flat, rising, and twice repaired
    progress = (courses + random.normal(0, 0.03, courses.shape)).astype(np.float32)
    kernel, twin = steps.KernelTrend(faults=3), Trend()
    for row, seconds in enumerate(random.uniform(30, 90, len(rows))):
        assert kernel.extend(seconds, progress[row]) == twin.extend(seconds, progress[row].tolist())
        for fault in range(3 if row < 14 or row % 37 == 0 else 0):
            since = random.choice([-np.inf, twin.clock / 3])
            found, wanted = kernel.blocks(fault, noise, since), twin.blocks(fault, noise, since)
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)
            assert steps.rise_of(*found) == pytest.approx(rise_of(*wanted), rel=1e-9)

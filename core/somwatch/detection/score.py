"""The score: the largest of a few running statistics of the errors, each as a share of its limit."""

from typing import NamedTuple

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, state_of
from somwatch.detection.behaviour import Errors
from somwatch.som.compiled import jit_fast

# The statistics, and their spans in rows. Each is kept per sensor, but SIZE only for its two views.
OFFSET, LEVEL, QUICK, SLOW, SIZE = range(5)
SPANS = (10, 20, 4, 40, 4)
STATISTICS = len(SPANS)
ALONE = 1.2  # times the `single` error, at which one reading is abnormal whatever came before
SPIKE = 3.0  # limits; one reading adds no more to the slow statistic, so that a spike does not linger
MEMORY = 2.0  # limits; a running statistic remembers no more, so the score falls soon after a fault ends


class Limits(NamedTuple):
    """A statistic's score is (its size - usual) / reach."""

    usual: Singles  # (STATISTICS, max(sensors, 2))
    reach: Singles  # the same
    single: Singles  # (sensors,) the error, given the others, that one normal reading stays within
    cold: Singles  # (sensors,) scales errors without a past to the size of those with one


def state_size(sensors: int) -> int:
    """In single-precision numbers."""
    return STATISTICS * max(sensors, 2)


@jit_fast
def track(
    limits: Limits,
    states: Singles,
    at: int,
    slots: Slots,
    errors: Errors,
    slack: Singles,
    reason: Codes,
    fresh: Flags,
    standstill: Doubles,
    trace: Singles,
) -> tuple[Doubles, Codes, Codes]:
    """Per row: the score, the worst sensor, and that sensor again if the reading is off by itself.

    The statistics are also written to `trace`, shaped (rows or 1, *limits.usual.shape).
    """
    rows, sensors = slack.shape
    columns = limits.usual.shape[1]
    score = np.full(rows, np.nan)
    worst = np.full(rows, -1, np.int32)
    plain = np.full(rows, -1, np.int32)
    inputs = np.zeros((STATISTICS, columns), np.float32)
    shares = np.zeros(columns, np.float32)
    most = limits.usual + np.float32(MEMORY) * limits.reach
    loudest = (np.float32(SPIKE) * (limits.usual[SLOW] + limits.reach[SLOW])) ** np.float32(2)
    per_reach = np.float32(1) / limits.reach
    tiny = np.float32(1e-12)  # keeps a decaying sum out of the slow subnormal range
    for row in range(rows):
        if reason[row]:
            continue
        state = state_of(states, slots, row, at, STATISTICS * columns)
        seen = trace[row % len(trace)]
        cold = errors.depth[row] < 2
        off = np.float32(0)
        for j in range(sensors):
            moving = errors.moving[row, j] * (limits.cold[j] if cold else np.float32(1))
            inputs[OFFSET, j] = errors.alone[row, j] + tiny
            inputs[LEVEL, j] = tiny if slack[row, j] == np.inf else errors.filled[row, j] + tiny
            inputs[QUICK, j] = moving * moving + tiny
            inputs[SLOW, j] = min(moving * moving + tiny, loudest[j])
            shares[j] = abs(errors.alone[row, j]) / limits.single[j]
            off = max(off, shares[j])
            shares[j] /= np.float32(ALONE)
        inputs[SIZE, 0] = 0 if cold else errors.sizes[row, 0]
        inputs[SIZE, 1] = errors.sizes[row, 1]
        if sensors < columns:
            shares[sensors] = 0
        overall = np.float32(0)
        for kind in range(STATISTICS):
            rate = np.float32(2 / (SPANS[kind] + 1))
            running = state[kind * columns : (kind + 1) * columns]
            if fresh[row]:
                for j in range(columns):
                    running[j] = limits.usual[kind, j] * limits.usual[kind, j]
            if kind < QUICK:
                for j in range(columns):
                    mean = running[j] + rate * (inputs[kind, j] - running[j])
                    seen[kind, j] = mean
                    shares[j] = max(shares[j], abs(mean) * per_reach[kind, j])
                    running[j] = min(max(mean, -most[kind, j]), most[kind, j])
                continue
            for j in range(2 if kind == SIZE else columns):
                square = running[j] + rate * (inputs[kind, j] - running[j])
                seen[kind, j] = np.sqrt(max(square, tiny))
                running[j] = min(square, most[kind, j] * most[kind, j])
                share = (seen[kind, j] - limits.usual[kind, j]) * per_reach[kind, j]
                if kind == SIZE:
                    overall = max(overall, share)
                else:
                    shares[j] = max(shares[j], share)
        best, top = -1, np.float32(-1)
        for j in range(sensors):
            # Of two sensors that contradict each other, the one further from its usual level is at fault.
            rank = shares[j] * (np.float32(20) + min(abs(errors.filled[row, j]), np.float32(6)))
            if rank > top and slack[row, j] != np.inf:
                best, top = j, rank
            overall = max(overall, shares[j])
        score[row], worst[row], plain[row] = max(overall, standstill[row]), best, best if off > 1 else -1
    return score, worst, plain

"""Folding judged rows into buckets and samples, which wait in arrays that a model's assets share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.intrinsics import scratch
from somwatch.detection.verdicts import PROCESS, SKIPPED_REASONS, State
from somwatch.som.compiled import kernel
from somwatch_service.trends.records import (
    COUNT,
    EXPECTED,
    HIGH,
    LARGEST,
    LOW,
    MEAN,
    STATS,
)

# Columns of an asset's memory. Those that come in twos are for live readings and for past ones.
FOLDED, CLOCK = 0, 2  # the number and the time of the last reading in its trend
RUN, RUN_LEFT, RUN_AGE, RUN_AT, EPISODE, EPISODE_ROWS, STORED = range(4, 11)
SEEN, OPEN, RESUMED, MEMORY_SIZE = STORED, STORED + 2, STORED + 4, STORED + 5  # these are not stored
# Columns of a waiting bucket, and of a waiting sample. SLOT is -1 once it has been taken.
SLOT, START, WIDTH, READINGS, SINCE, LAST, BMU, SECONDS = range(8)
TIME, RUN_OF, ONSET = range(1, 4)
FORESEEN = STATS  # a further row of sums: how many values had an expected one
SLOWEST_S = 120.0  # a slower feed gets buckets as narrow as one at this interval
WIDEST_S = 3600.0  # of a new bucket
SLOWEST_FEED_S = 86_400.0  # whose interval is believed

_PROCESS = int(PROCESS)


class FoldedRows(NamedTuple):
    """A batch's rows, with the columns of their verdicts that trends have."""

    slots: NDArray[np.int64]
    times: NDArray[np.float64]
    intervals: NDArray[np.float64]
    reason: NDArray[np.int32]
    past: NDArray[np.bool_]
    state: NDArray[np.int32]
    alarms: NDArray[np.int32]
    bmu: NDArray[np.int32]
    score: NDArray[np.float64]
    drift: NDArray[np.float64]
    values: NDArray[np.float64]
    expected: NDArray[np.float64]


class FoldedArrays(NamedTuple):
    """Buckets and samples that Redis lacks. In the sums, MEAN and EXPECTED are yet to be divided."""

    used: NDArray[np.int64]  # how many buckets, and how many samples
    buckets: NDArray[np.float64]
    health: NDArray[np.float32]  # (buckets, STATS + 1, 2)
    sums: NDArray[np.float32]  # (buckets, STATS + 1, sensors)
    samples: NDArray[np.float64]
    values: NDArray[np.float32]  # (samples, sensors)


class FoldingRules(NamedTuple):
    origins: NDArray[np.float64]
    period_s: float  # the model's
    widths_s: NDArray[np.int64]
    gap_steps: int
    run_rows: int


class Detail(NamedTuple):
    """How finely rows are folded."""

    readings: float  # in a bucket, at least
    run_every_s: float  # the longest time from one run of samples to the next
    onset_rows: float  # that are sampled whole at the start of an abnormal episode


FINEST = Detail(readings=5.0, run_every_s=7200.0, onset_rows=300.0)


@kernel
def fold_rows(
    rows: FoldedRows,
    start: int,
    rules: FoldingRules,
    detail: Detail,
    memory: NDArray[np.float64],
    waiting: FoldedArrays,
) -> int:
    """Take in rows from `start`. Gives the first for which there is no room, or else their number."""
    used, buckets, health, sums, samples, sampled = waiting
    slots, times, intervals, reasons, past, states, alarms, bmu, score, drift, values, expected = rows
    origins, period_s, widths = rules.origins, rules.period_s, rules.widths_s
    sensors, one, zero = len(origins), np.float32(1), np.float32(0)
    actual, wanted = scratch(sensors, np.float32), scratch(sensors, np.float32)
    for row in range(start, len(slots)):
        if used[0] == len(buckets) or used[1] == len(samples):
            return row
        if np.int64(reasons[row]) in SKIPPED_REASONS:
            continue
        slot, line, time, state = slots[row], np.int64(past[row]), times[row], states[row]
        memory[slot, SEEN + line] += 1
        if memory[slot, SEEN + line] <= memory[slot, FOLDED + line]:
            continue  # this is a replay, and Redis has it
        memory[slot, FOLDED + line] = memory[slot, SEEN + line]
        interval, step = min(intervals[row], max(SLOWEST_FEED_S, period_s)), time - memory[slot, CLOCK + line]
        # The time that the reading stands for.
        span = step if 0 < step <= rules.gap_steps * max(interval, period_s) else interval or period_s
        memory[slot, CLOCK + line] = time
        if line == 0 and np.isnan(memory[slot, RESUMED]):
            memory[slot, RESUMED] = time

        at = np.int64(memory[slot, OPEN + line])
        if at < 0 or not 0 <= time - buckets[at, START] < buckets[at, WIDTH]:
            interval = interval or line * period_s  # a first reading's bucket is the narrowest
            least = min(WIDEST_S, 0.9 * detail.readings * min(interval, SLOWEST_S))
            rung = 0
            while widths[rung] < least:
                rung += 1
            at, width = used[0], widths[rung]
            used[0], memory[slot, OPEN + line] = at + 1, at
            for column in range(buckets.shape[1]):
                buckets[at, column] = 0
            buckets[at, SLOT], buckets[at, START], buckets[at, WIDTH] = slot, time // width * width, width
            buckets[at, SINCE], buckets[at, LAST] = np.inf, -np.inf
            for stat in range(STATS + 1):
                blank = np.inf if stat == LOW else -np.inf if stat == HIGH else 0.0
                health[at, stat, 0] = health[at, stat, 1] = blank
                for j in range(sensors):
                    sums[at, stat, j] = blank
        buckets[at, READINGS] += 1
        buckets[at, SECONDS + state] += span
        buckets[at, SINCE] = min(buckets[at, SINCE], time - span)
        if time >= buckets[at, LAST]:
            buckets[at, LAST], buckets[at, BMU] = time, bmu[row]
        for j in range(2):
            figure = drift[row] if j else score[row]
            if figure == figure:
                figure = min(figure, LARGEST)
                health[at, LOW, j] = min(health[at, LOW, j], figure)
                health[at, HIGH, j] = max(health[at, HIGH, j], figure)
                health[at, MEAN, j] += figure
                health[at, COUNT, j] += 1

        # In short loops without branches, each of which is vectorised.
        for j in range(sensors):
            value = values[row, j] - origins[j]
            value += value * 0  # NaN if it is infinite
            actual[j] = LARGEST if value > LARGEST else -LARGEST if value < -LARGEST else value
        for j in range(sensors):
            value = expected[row, j] - origins[j]
            wanted[j] = value if abs(value) < LARGEST else np.nan
        for j in range(sensors):
            x, low, high = actual[j], sums[at, LOW, j], sums[at, HIGH, j]
            sums[at, LOW, j], sums[at, HIGH, j] = x if x < low else low, x if x > high else high
        for j in range(sensors):
            x = actual[j]
            sums[at, MEAN, j] += x if x == x else zero
            sums[at, COUNT, j] += one if x == x else zero
        for j in range(sensors):
            x, e = actual[j], wanted[j]
            sums[at, EXPECTED, j] += (e if e == e else x) if x == x else zero
            sums[at, FORESEEN, j] += one if (x == x) & (e == e) else zero

        if state >= State.STOPPED.value:
            continue
        episode = alarms[row] & _PROCESS
        if episode != memory[slot, EPISODE]:
            memory[slot, EPISODE], memory[slot, EPISODE_ROWS] = episode, 0
        onset = state != State.NORMAL.value and memory[slot, EPISODE_ROWS] < detail.onset_rows
        memory[slot, EPISODE_ROWS] += onset
        memory[slot, RUN_AGE] += 1
        if not memory[slot, RUN_LEFT]:
            due = memory[slot, RUN_AGE] >= rules.run_rows * detail.readings
            if not (onset or due or abs(time - memory[slot, RUN_AT]) >= detail.run_every_s):
                continue
            memory[slot, RUN] += 1
            memory[slot, RUN_LEFT], memory[slot, RUN_AGE], memory[slot, RUN_AT] = rules.run_rows, 0, time
            if not (onset or episode):
                memory[slot, EPISODE_ROWS] = 0
        at = used[1]
        used[1], memory[slot, RUN_LEFT] = at + 1, memory[slot, RUN_LEFT] - 1
        samples[at, SLOT], samples[at, TIME] = slot, time
        samples[at, RUN_OF], samples[at, ONSET] = memory[slot, RUN], onset
        for j in range(sensors):
            sampled[at, j] = actual[j]
    return len(slots)

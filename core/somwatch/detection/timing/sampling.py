"""The sampling period, and which readings of a faster feed count as a step of the model."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Slots
from somwatch.detection.state import SamplingAt, state_of
from somwatch.som.compiled import jit


class Sampling(NamedTuple):
    """Seconds: the usual step (1 for an untimed history), the step that ends a run, the start-up grace."""

    period: float
    gap: float
    grace: float


class Steps(NamedTuple):
    slots: Slots  # inverted (~slot) for a row that falls between steps
    periods: Doubles  # since the last step
    apart: Flags  # the last step is too long ago to predict the row from


def learn_sampling(steps: Doubles, grace_s: float | None) -> Sampling:
    """From the times between a history's successive readings."""
    steps = steps[steps > 0]
    period, gap = 1.0, np.inf
    if len(steps):
        period = float(np.median(steps))
        gap = max(p.GAP_PERIODS * period, p.GAP_LONG_STEPS * float(np.quantile(steps, 0.9)))
    return Sampling(period, gap, p.GRACE_PERIODS * period if grace_s is None else float(grace_s))


@jit
def count_steps(
    sampling: Sampling,
    lively: Flags,
    states: Doubles,
    at: SamplingAt,
    slots: Slots,
    values: Doubles,
    reason: Codes,
    starts: Flags,
    elapsed: Doubles,
) -> Steps:
    """A feed that repeats its tags every second would count each value many times, and look frozen.

    So a reading that comes early, and in which most `lively` sensors only repeat themselves, is
    judged without moving the asset's state on.
    """
    steps, period = Steps(slots.copy(), np.ones(len(slots)), starts.copy()), sampling.period
    for row in range(len(slots)):
        if reason[row]:
            continue
        state = state_of(states, slots, row, at.part)
        since_reading = elapsed[row] - state[at.last_reading]
        since_step = (elapsed[row] - state[at.last_step]) / period
        watched = changed = 0
        last = state[at.values :]
        for j in range(len(lively)):
            watched += lively[j]
            changed += lively[j] & (values[row, j] != last[j]) & np.isfinite(values[row, j])
            last[j] = values[row, j] if np.isfinite(values[row, j]) else last[j]
        state[at.last_reading] = elapsed[row]
        if not starts[row] and since_reading >= min(p.BURST_S, period / 2):
            if since_reading < period / 2 and since_step < p.FULL_STEP and 3 * changed < watched:
                steps.slots[row] = ~slots[row]
                continue
            steps.periods[row] = since_step if abs(since_step - 1) > 0.5 else 1
            steps.apart[row] = since_step * period > sampling.gap * p.APART
        state[at.last_step] = elapsed[row]
    return steps

"""The sampling period, and the averaging of a faster feed into steps of that period."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots
from somwatch.detection.state import SamplingAt
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import kernel, routine


class Sampling(NamedTuple):
    """Seconds: the usual step (1 for an untimed history), the step that ends a run, the start-up grace."""

    period: float
    gap: float
    grace: float


class Steps(NamedTuple):
    slots: Slots  # each row's line; inverted (~line) for a row that falls between steps
    apart: Flags  # the row cannot be predicted from the last step


def learn_sampling(steps: Doubles, runs: Slots, grace_s: float | None) -> Sampling:
    """From the times between a history's successive readings, and the rows of each run between two stops."""
    steps = steps[steps > 0]
    period, gap = 1.0, np.inf
    if len(steps):
        period = float(np.median(steps))
        gap = max(p.GAP_PERIODS * period, p.GAP_LONG_STEPS * float(np.quantile(steps, 0.9)))
    grace = min(p.GRACE_PERIODS, np.floor(p.GRACE_SHARE * np.median(runs)) if len(runs) else np.inf)
    return Sampling(period, gap, float(grace * period if grace_s is None else grace_s))


@routine
def is_other_rate(interval_s: float, period_s: float) -> bool:
    """Whether a feed's usual step is so far from the model's period that its user should know."""
    return not p.EARLY <= interval_s / period_s <= 1 / p.EARLY


@routine
def _average(state: Doubles, at: SamplingAt, scaled: Singles, tolerance: Singles, whole: bool) -> None:
    """Add a reading to the means of its period, and replace it by them.

    Until the period is `whole`, the last one's means stand in for the rest of it: a mean of fewer readings
    would be noisier than any that a history of means has shown.
    """
    for j in range(len(scaled)):
        count = state[at.counts + j] if state[at.readings] else 0.0
        if tolerance[j] != np.inf:
            count += 1
            state[at.means + j] += (scaled[j] - state[at.means + j]) / count
            state[at.tolerances + j] += (tolerance[j] - state[at.tolerances + j]) / count
        state[at.counts + j] = count
        mean, width = state[at.means + j], state[at.tolerances + j] if count else np.inf
        if whole:
            state[at.last_means + j], state[at.last_tolerances + j] = mean, width
        elif state[at.averaged] and state[at.last_tolerances + j] != np.inf:
            share = state[at.since] if count else 0.0
            mean = share * mean + (1 - share) * state[at.last_means + j]
            width = width if count else state[at.last_tolerances + j]
        scaled[j], tolerance[j] = mean if width != np.inf else 0.0, width


@kernel
def take_steps(
    sampling: Sampling,
    states: Doubles,
    at: SamplingAt,
    lines: Slots,
    periods: Doubles,
    reason: Codes,
    starts: Flags,
    discredited: Flags,
    scaled: Singles,
    tolerance: Singles,
    steps: Steps,
) -> None:
    """The reading nearest to the end of each period is a step, and has the mean of that period's readings.

    Those between are judged without moving the asset's state on. `starts` passes from a row with no
    usable sensor to the next that is judged. It, `scaled` and `tolerance` are changed in place.
    """
    for row in range(len(lines)):
        steps.slots[row], steps.apart[row] = lines[row], starts[row]
        if reason[row] > Reason.NO_USABLE_SENSOR.value:
            continue
        state = states[lines[row], at.part[0] :]
        if starts[row]:
            state[at.starting], state[at.readings], state[at.averaged] = 1, 0, 0
        state[at.since] += abs(periods[row])
        whole = state[at.starting] > 0 or state[at.since] + abs(periods[row]) / 2 >= 1
        if reason[row]:
            whole = whole and not state[at.readings]
        else:
            long_ago = state[at.since] * sampling.period > sampling.gap * p.APART
            starts[row], state[at.starting] = state[at.starting] > 0, 0
            steps.apart[row] = starts[row] or long_ago or periods[row] < 0 or discredited[row] or not whole
            if state[at.readings] or not whole:
                _average(state, at, scaled[row], tolerance[row], whole)
            state[at.readings] += 1
        if whole:
            state[at.averaged], state[at.readings], state[at.since] = state[at.readings] > 1, 0, 0
        else:
            steps.slots[row] = ~lines[row]

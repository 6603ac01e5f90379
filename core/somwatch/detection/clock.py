"""Each asset's clock: gaps, late and repeated readings, stops and start-ups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.arrays import Codes, Doubles, Flags, Slots, state_of
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import jit

LATE_RUN = 3  # this many late readings in order mean that the clock was set back
UNSURE_ROWS = 10  # how long `stopped` is believed while the run condition's sensors are missing

_SEEN, _TIME, _BEFORE_GAP, _CHECKSUM, _ELAPSED, _LATE, _LATE_TIME, _STOPPED, _UNSURE, _JUDGE_FROM = range(10)
STATE_SIZE = 10


class Pace(NamedTuple):
    """Seconds: the usual step (1 for an untimed history), the step that ends a run, the start-up grace."""

    period: float
    gap: float
    grace: float


@jit
def follow_clock(
    pace: Pace, states: Doubles, slots: Slots, times: Doubles, values: Doubles, running: NDArray[np.int8]
) -> tuple[Codes, Flags, Doubles]:
    """Per row: the Reason not to judge it, whether it begins a run, and seconds that only rise."""
    reason = np.zeros(len(slots), np.int32)
    fresh = np.zeros(len(slots), np.bool_)
    elapsed = np.zeros(len(slots))
    for row in range(len(slots)):
        state = state_of(states, slots, row, 0, STATE_SIZE)
        time = times[row]
        checksum = 0.0
        for sensor in range(values.shape[1]):
            if np.isfinite(values[row, sensor]):
                checksum += values[row, sensor] * (sensor + 1.5)
        step = time - state[_TIME]
        if state[_SEEN] == 0 or np.isnan(step):
            step = pace.period
            state[_BEFORE_GAP] = np.inf
        elif step == 0 and checksum == state[_CHECKSUM]:
            reason[row] = Reason.REPEATED.value
            continue
        elif step < 0:
            state[_LATE] = state[_LATE] + 1 if time > state[_LATE_TIME] else 1
            state[_LATE_TIME] = time
            # When this reading follows the one before a leap, the leap was a wrong date.
            if time <= state[_BEFORE_GAP] and state[_LATE] < LATE_RUN:
                reason[row] = Reason.LATE.value
                continue
        fresh[row] = state[_SEEN] == 0 or abs(step) > pace.gap or step < 0
        state[_BEFORE_GAP] = state[_TIME] if step > pace.gap else np.inf
        state[_ELAPSED] += step if step >= 0 else pace.period
        state[_SEEN], state[_TIME], state[_CHECKSUM], state[_LATE] = 1, time, checksum, 0
        elapsed[row] = state[_ELAPSED]

        state[_UNSURE] = state[_UNSURE] + 1 if running[row] < 0 else 0
        if running[row] == 0 or (state[_STOPPED] == 1 and 0 < state[_UNSURE] <= UNSURE_ROWS):
            state[_STOPPED] = 1
            reason[row] = Reason.NOT_RUNNING.value
            continue
        if state[_STOPPED] == 1:
            state[_JUDGE_FROM] = state[_ELAPSED] + pace.grace
        if state[_STOPPED] > 0:
            state[_STOPPED] = 2 if state[_ELAPSED] < state[_JUDGE_FROM] else 0
            reason[row] = Reason.STARTING_UP.value if state[_STOPPED] else Reason.NONE.value
            fresh[row] = True
    return reason, fresh, elapsed


def learn_pace(steps: Doubles, grace_s: float | None) -> Pace:
    """The pace of a history, from the times between its successive readings."""
    steps = steps[steps > 0]
    if not len(steps):
        return Pace(1.0, np.inf, 10.0 if grace_s is None else float(grace_s))
    period = float(np.median(steps))
    gap = max(10 * period, 3 * float(np.quantile(steps, 0.9)))
    return Pace(period, gap, 10 * period if grace_s is None else float(grace_s))

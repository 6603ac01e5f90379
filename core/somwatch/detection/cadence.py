"""Readings that come faster than the history's: which of them count as a step of the model."""

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Flags, Slots, state_of
from somwatch.detection.clock import Pace
from somwatch.som.compiled import jit

BURST_S = 0.05  # readings closer than this are a backlog being sent, and their times say nothing
FULL_STEP = 0.95  # of the period


def state_size(sensors: int) -> int:
    return 2 + sensors


@jit
def count_steps(
    pace: Pace,
    lively: Flags,
    states: Doubles,
    at: int,
    slots: Slots,
    values: Doubles,
    reason: Codes,
    fresh: Flags,
    elapsed: Doubles,
) -> tuple[Slots, Doubles, Flags]:
    """Per row: its slot, inverted (~slot) if it falls between steps; the periods since the last step;
    and whether that is too long ago to predict the row from.

    A feed that repeats its tags every second would count each value many times, and look frozen.
    So a reading that comes early, and in which most `lively` sensors only repeat themselves, is
    judged without moving the asset's state on.
    """
    lines, periods, apart, period = slots.copy(), np.ones(len(slots)), fresh.copy(), pace.period
    for row in range(len(slots)):
        if reason[row]:
            continue
        state = state_of(states, slots, row, at, 2 + len(lively))
        since_reading, since_step = elapsed[row] - state[0], (elapsed[row] - state[1]) / period
        watched = changed = 0
        for j in range(len(lively)):
            watched += lively[j]
            changed += lively[j] & (values[row, j] != state[2 + j]) & np.isfinite(values[row, j])
            state[2 + j] = values[row, j] if np.isfinite(values[row, j]) else state[2 + j]
        state[0] = elapsed[row]
        if not fresh[row] and since_reading >= min(BURST_S, period / 2):
            if since_reading < period / 2 and since_step < FULL_STEP and 3 * changed < watched:
                lines[row] = ~slots[row]
                continue
            periods[row] = since_step if abs(since_step - 1) > 0.5 else 1
            apart[row] = since_step * period > pace.gap / 4
        state[1] = elapsed[row]
    return lines, periods, apart

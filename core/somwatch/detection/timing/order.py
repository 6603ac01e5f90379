"""The order of an asset's readings: gaps, late ones, those sent again, and a clock that is set back.

Readings that are sent again and those of a clock set back both go back in time. Scoring on from there
would, after a producer's retry, end standing alarms and raise old ones again. The difference is in the
values, so each asset keeps marks: the time and a hash of its latest readings, and of ever fewer older
ones. Old readings are skipped until one of them should have met a mark and has not.
"""

import numpy as np
from numpy.typing import NDArray

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Slots
from somwatch.detection.state import OrderAt
from somwatch.detection.timing.sampling import Sampling
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import jit

UNDECIDED = -1


@jit
def _hash(values: Doubles, bits: NDArray[np.uint64]) -> float:
    """Of the values in any order, so that it outlives a change of model."""
    total = np.uint64(0)
    for sensor in range(len(values)):
        total += bits[sensor] if np.isfinite(values[sensor]) else np.uint64(0)
    return float(((total ^ (total >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))


@jit
def _unmarked_after(age: int) -> int:
    """The most readings that can lie between the mark of this age, in readings, and the next."""
    stride = 1
    while age >= p.MARKS_PER_LEVEL * stride:
        stride *= p.MARK_THINNING
    return stride - 1


@jit
def _was_sent_before(state: Doubles, at: OrderAt, time: float, hashed: float) -> bool:
    """Judge a reading that is no later than the last one in order."""
    last, before, before_age, same_age = int(state[at.marked]) - 1, -np.inf, 0, -1
    if state[at.set_back_at] and state[at.set_back_to] <= time:
        before, before_age = state[at.set_back_to], last - int(state[at.set_back_at]) + p.SET_BACK_ROWS
    for level in range(p.MARK_LEVELS):
        stride = p.MARK_THINNING**level
        for number in range(max(0, last // stride - p.MARKS_PER_LEVEL + 1), last // stride + 1):
            mark, age = level * p.MARKS_PER_LEVEL + number % p.MARKS_PER_LEVEL, last - number * stride
            marked_time = state[at.mark_times + mark]
            if marked_time == time and state[at.mark_hashes + mark] == hashed:
                state[at.allowance], state[at.confirmed] = _unmarked_after(age), 1
                return True
            if marked_time == time:
                same_age = max(same_age, age)
            elif before < marked_time < time:
                before, before_age = marked_time, age
    if not state[at.confirmed] and (time == state[at.time] or (same_age >= 0 and not state[at.tied])):
        state[at.allowance] = 0  # other values at a time that has been marked
    elif state[at.allowance] == UNDECIDED or (state[at.confirmed] and time < state[at.previous]):
        state[at.allowance] = max(state[at.allowance], _unmarked_after(max(before_age, same_age)))
    if not state[at.allowance]:
        state[at.confirmed] = 0
        return False
    state[at.allowance] -= 1
    return True


@jit
def _mark(state: Doubles, at: OrderAt, time: float, hashed: float) -> None:
    number = int(state[at.marked])
    for level in range(p.MARK_LEVELS):
        mark = level * p.MARKS_PER_LEVEL + number % p.MARKS_PER_LEVEL
        state[at.mark_times + mark], state[at.mark_hashes + mark] = time, hashed
        if number % p.MARK_THINNING:
            break
        number //= p.MARK_THINNING
    state[at.marked] += 1


@jit
def check_order(
    sampling: Sampling, states: Doubles, at: OrderAt, slots: Slots, times: Doubles, values: Doubles
) -> tuple[Codes, Flags, Doubles]:
    """Per row: the Reason not to judge it, whether it begins a run, and seconds that only rise."""
    reason = np.zeros(len(slots), np.int32)
    starts = np.zeros(len(slots), np.bool_)
    elapsed = np.zeros(len(slots))
    bits = values.view(np.uint64)
    for row in range(len(slots)):
        state = states[slots[row], at.part[0] :]  # not `state_of`, which would fetch every mark
        time, hashed = times[row], _hash(values[row], bits[row])
        step = time - state[at.time] if state[at.started] else np.nan
        resent = step <= 0 and state[at.marked] > 0 and _was_sent_before(state, at, time, hashed)
        rising, state[at.previous] = time > state[at.previous], time
        if resent:
            reason[row] = Reason.LATE.value if step else Reason.REPEATED.value
            continue
        _mark(state, at, time, hashed)
        if step < 0:
            state[at.late] = state[at.late] + 1 if rising else 1
            if state[at.late] == 1:
                state[at.late_from] = time
            if state[at.late] >= p.SET_BACK_ROWS:
                state[at.set_back_to], state[at.set_back_at] = state[at.late_from], state[at.marked] - 1
            elif time <= state[at.before_gap]:  # or else the leap before it was a wrong date
                reason[row] = Reason.LATE.value
                continue
        starts[row] = not state[at.started] or step < 0 or step > sampling.gap
        state[at.tied] = state[at.tied] or step == 0
        state[at.before_gap] = state[at.time] if step > sampling.gap else np.inf
        state[at.elapsed] += step if step >= 0 else sampling.period
        state[at.started], state[at.time], state[at.allowance] = 1, time, UNDECIDED
        state[at.late] = state[at.confirmed] = 0
        elapsed[row] = state[at.elapsed]
    return reason, starts, elapsed

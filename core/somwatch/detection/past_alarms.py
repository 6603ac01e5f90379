"""One set of alarm conditions for an asset, from those of its live line and its past line.

Past readings may raise a process alarm of their own, and touch no other. They raise none for an event that
has been announced: so old batches that are sent again stay silent, even where they are not recognised.
"""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Slots
from somwatch.detection.state import LINES, PAST, PastAt
from somwatch.detection.verdicts import FAULT_SHIFT, NO_FAULT, PROCESS, UNKNOWN_FAULT
from somwatch.som.compiled import jit

_PROCESS = int(PROCESS)


@jit
def _was_in_alarm(state: Doubles, at: PastAt, time: float, reach: float) -> bool:
    """Whether an alarm stood at or near this time. From now on, one did."""
    count = int(state[at.events])
    for number in range(count - 1, max(count - p.EVENTS_KEPT, 0) - 1, -1):
        first, last = at.first_times + number % p.EVENTS_KEPT, at.last_times + number % p.EVENTS_KEPT
        if state[first] - reach <= time <= state[last] + reach:
            state[first], state[last] = min(state[first], time), max(state[last], time)
            return True
    state[at.first_times + count % p.EVENTS_KEPT] = state[at.last_times + count % p.EVENTS_KEPT] = time
    state[at.events] += 1
    return False


@jit
def _is_news(state: Doubles, at: PastAt, fault: int, time: float) -> bool:
    """Not if that fault stands now, nor if a back-fill that comes newest first has reached more of it."""
    stands = int(state[at.live_alarms]) & _PROCESS > 0 and fault == state[at.live_fault]
    same = (fault == state[at.fault]) | (fault == UNKNOWN_FAULT)
    further_back = state[at.filling] > 0 and time < state[at.raised_at]
    return not (stands or (further_back and same))


@jit
def join_past(
    period: float,
    states: Doubles,
    at: PastAt,
    slots: Slots,
    times: Doubles,
    periods: Doubles,
    alarms: Codes,
    alarm_fault: Codes,
) -> tuple[Flags, Codes]:
    """The `past` and `past_alarm` of Verdicts. `alarms` and `alarm_fault` become the asset's, in place."""
    past, past_alarm = np.zeros(len(slots), np.bool_), np.zeros(len(slots), np.int32)
    for row in range(len(slots)):
        line, step = max(slots[row], ~slots[row]), int(slots[row] >= 0 and periods[row] != 0)
        state = states[line - line % LINES, at.part[0] :]
        past[row], kind, fault = line % LINES == PAST, alarms[row] & _PROCESS, alarm_fault[row]
        reach = p.SAME_EVENT_ROWS * period * max(abs(periods[row]), 1)
        if past[row]:
            state[at.unnamed] = state[at.unnamed] + 1 if fault == UNKNOWN_FAULT else 0
            if int(state[at.live_alarms]) & _PROCESS and 0 < state[at.unnamed] < p.OFF_DELAY_ROWS:
                kind = 0  # it may yet get the name of the alarm that stands
            known = kind > 0 and _was_in_alarm(state, at, times[row], reach)
            if kind and not state[at.kind] and not known and _is_news(state, at, fault, times[row]):
                state[at.kind], state[at.raised_at], state[at.filling] = kind, times[row], 1
            if kind and state[at.kind]:
                state[at.kind], state[at.fault], state[at.unconfirmed] = kind, fault, -step
            state[at.filling] = p.OFF_DELAY_ROWS if state[at.filling] else 0
            alarms[row], alarm_fault[row] = state[at.live_alarms], NO_FAULT
            if alarms[row] & _PROCESS:
                alarm_fault[row] = state[at.live_fault]
        else:
            state[at.live_alarms], state[at.live_fault] = alarms[row], alarm_fault[row]
            state[at.filling] = max(state[at.filling] - step, 0)
            if kind and step and times[row] == times[row]:
                _was_in_alarm(state, at, times[row], reach)
        if state[at.kind]:
            state[at.unconfirmed] += step
            if state[at.unconfirmed] >= p.OFF_DELAY_ROWS:
                state[at.kind] = 0
            else:
                past_alarm[row] = int(state[at.kind]) + (int(state[at.fault] - UNKNOWN_FAULT) << FAULT_SHIFT)
                alarms[row] |= 0 if alarms[row] & _PROCESS else int(state[at.kind])
    return past, past_alarm

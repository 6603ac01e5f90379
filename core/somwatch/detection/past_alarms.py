"""One set of alarm conditions for an asset, from those of its live line and its past line.

Past readings may raise alarms of their own, and touch no other. They raise none for an event that has been
announced: so old batches that are sent again stay silent, even where they are not recognised.
"""

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Slots
from somwatch.detection.decisions import Decisions
from somwatch.detection.state import LINES, PAST, PastAt, line_of, live_line
from somwatch.detection.verdicts import FAULT_SHIFT, NO_FAULT, PROCESS, STAGE_SHIFT, UNKNOWN_FAULT, Condition
from somwatch.som.compiled import kernel, routine

_PROCESS, _SENSOR = int(PROCESS), int(Condition.SENSOR)
_MASK_BITS = 52  # that a double holds exactly; sensors beyond them share bits
ANY_SENSOR = (1 << _MASK_BITS) - 1


@routine
def _event_at(state: Doubles, at: PastAt, time: float, reach: float) -> tuple[int, bool]:
    """Where the event at this time is kept, and whether there was one. From now on, there is."""
    count = int(state[at.events])
    for number in range(count - 1, max(count - p.EVENTS_KEPT, 0) - 1, -1):
        first, last = at.first_times + number % p.EVENTS_KEPT, at.last_times + number % p.EVENTS_KEPT
        if state[first] - reach <= time <= state[last] + reach:
            state[first], state[last] = min(state[first], time), max(state[last], time)
            return number % p.EVENTS_KEPT, True
    event = count % p.EVENTS_KEPT
    state[at.first_times + event] = state[at.last_times + event] = time
    state[at.sensors + event], state[at.events] = 0, count + 1
    return event, False


@routine
def _is_news(state: Doubles, at: PastAt, fault: int, sensor_bit: int, time: float, reach: float) -> bool:
    """Whether a past reading in alarm shows what nobody has been told of."""
    event, known = _event_at(state, at, time, reach)
    stands = int(state[at.live_alarms]) & _PROCESS > 0 and fault == state[at.live_fault]
    # A back-fill that comes newest first reaches more and more of one fault.
    same = (fault == state[at.fault]) | (fault == UNKNOWN_FAULT)
    further_back = state[at.filling] > 0 and time < state[at.raised_at] and same
    told = int(state[at.sensors + event])
    if further_back or (stands and fault != UNKNOWN_FAULT):
        told = ANY_SENSOR
    elif stands:
        told |= int(state[at.live_sensors])
    state[at.foreign] = (state[at.foreign] + 1) * (sensor_bit & ~told > 0)
    news = not (known or stands or further_back) or state[at.foreign] >= p.TURNING_ROWS
    state[at.sensors + event] = told | sensor_bit if news or state[at.kind] else told
    return bool(news)


@kernel
def join_past(
    period: float,
    states: Doubles,
    at: PastAt,
    slots: Slots,
    times: Doubles,
    periods: Doubles,
    outlier: Codes,
    decisions: Decisions,
    found: tuple[Flags, Codes],
) -> None:
    """The `past` and `past_alarm` of Verdicts. The decisions' alarms become the asset's, in place."""
    past, past_alarm = found
    alarms, alarm_fault = decisions.alarms, decisions.alarm_fault
    for row in range(len(slots)):
        line, step = line_of(slots[row]), int(slots[row] >= 0 and periods[row] != 0)
        state = states[live_line(line), at.part[0] :]
        past[row], kind, fault = line % LINES == PAST, alarms[row] & _PROCESS, alarm_fault[row]
        reach = p.SAME_EVENT_ROWS * period * max(abs(periods[row]), 1)
        sensor_bit = 1 << outlier[row] % _MASK_BITS if outlier[row] >= 0 else 0
        if past[row]:
            state[at.unnamed] = state[at.unnamed] + 1 if fault == UNKNOWN_FAULT else 0
            if int(state[at.live_alarms]) & _PROCESS and 0 < state[at.unnamed] < p.OFF_DELAY_ROWS:
                kind = 0  # it may yet get the name of the alarm that stands
            if kind and _is_news(state, at, fault, sensor_bit, times[row], reach) and not state[at.kind]:
                state[at.kind], state[at.raised_at], state[at.filling] = kind, times[row], 1
            if kind and state[at.kind]:
                state[at.kind], state[at.fault], state[at.unconfirmed] = kind, fault, -step
                state[at.stage] = decisions.alarm_stage[row]
            state[at.filling] = p.OFF_DELAY_ROWS if state[at.filling] else 0
            state[at.alone] += step
            if state[at.alone] >= p.SET_BACK_ROWS:  # nothing else is watching the asset
                sensor_alarm = not (state[at.interleaved] or int(state[at.live_alarms]) & _SENSOR)
                past_alarm[row] = alarms[row] & (Condition.NO_DATA.value | _SENSOR * sensor_alarm)
            alarms[row], alarm_fault[row] = int(state[at.live_alarms]) | past_alarm[row], NO_FAULT
            if alarms[row] & _PROCESS:
                alarm_fault[row] = state[at.live_fault]
        else:
            state[at.interleaved] = (
                p.OFF_DELAY_ROWS if state[at.alone] else max(state[at.interleaved] - step, 0)
            )
            state[at.live_alarms], state[at.live_fault], state[at.alone] = alarms[row], alarm_fault[row], 0
            state[at.filling] = max(state[at.filling] - step, 0)
            if kind and step and times[row] == times[row]:
                sensors = at.sensors + _event_at(state, at, times[row], reach)[0]
                state[at.live_sensors] = state[sensors] = int(state[sensors]) | sensor_bit
        if state[at.kind]:
            state[at.unconfirmed] += step
            if state[at.unconfirmed] >= p.OFF_DELAY_ROWS:
                state[at.kind] = 0
            else:
                past_alarm[row] += int(state[at.kind]) + (int(state[at.fault] - UNKNOWN_FAULT) << FAULT_SHIFT)
                past_alarm[row] += int(state[at.stage]) << STAGE_SHIFT
                alarms[row] |= 0 if alarms[row] & _PROCESS else int(state[at.kind])

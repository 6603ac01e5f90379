"""The order of an asset's readings: gaps, the feed's rate, and readings from an earlier time.

A reading from an earlier time fills a gap, repeats what was seen, or comes from a clock that was set back.
One that is known to repeat is skipped. Any other is judged on the asset's past line, where it can raise an
alarm and clear none. Only when such readings go on and on does the asset's own clock follow them.
"""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Slots, filled
from somwatch.detection.state import LINES, LIVE, PAST, OrderAt
from somwatch.detection.timing.marks import hash_of, look_up, mark
from somwatch.detection.timing.sampling import Sampling, is_other_rate
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import kernel, routine

RESENT = -1


class Ordered(NamedTuple):
    """All are (rows,)."""

    lines: Slots  # of the states: the asset's live one, or its past one
    reason: Codes  # not to judge it
    starts: Flags  # it begins a run
    elapsed: Doubles  # seconds that only rise
    periods: Doubles  # since the line's last reading; negative if they come newest first, 0 if skipped
    interval: Doubles  # the usual seconds between the line's readings; 0 if not yet known

    @classmethod
    def new(cls, rows: int) -> "Ordered":
        return cls(
            np.zeros(rows, np.int64),
            np.zeros(rows, np.int32),
            np.zeros(rows, np.bool_),
            np.zeros(rows),
            filled(rows, 1),
            np.zeros(rows),
        )


@routine
def _longest_step(sampling: Sampling, state: Doubles, at: OrderAt) -> float:
    """Within a run. A slow feed's usual step is no gap."""
    return float(max(sampling.gap, p.GAP_LONG_STEPS * state[at.interval]))


@routine
def _line_for(longest: float, live: Doubles, past: Doubles, at: OrderAt, time: float, hashed: float) -> int:
    """LIVE, PAST or RESENT, for a reading that is no later than the last live one."""
    previous, live[at.previous] = live[at.previous], time
    follows = 0 <= time - previous <= longest
    known, mark_before, unmarked = look_up(live, at, time, hashed)
    known_as_past, _, unmarked_as_past = look_up(past, at, time, hashed)
    if known or known_as_past:
        live[at.allowance], live[at.run] = unmarked if known else unmarked_as_past, 0
        return RESENT
    if follows and live[at.allowance] > 0:
        live[at.allowance] -= 1
        return RESENT
    live[at.allowance] = 0
    if time == live[at.time]:
        return LIVE
    if time > live[at.before_gap]:
        live[at.wrong_date] = live[at.time]
        return LIVE
    if not (follows and live[at.run]):
        live[at.run], live[at.run_from] = 0, time
    live[at.run] += 1
    contradicts = mark_before >= previous
    lasts = time - live[at.run_from] >= p.SET_BACK_S and live[at.run] > unmarked
    # Only a few readings after a gap, which then all still have their marks, may have had a wrong date.
    fills_gap = unmarked > 0 and live[at.time] - time < p.LONGEST_GAP_S
    return LIVE if live[at.run] >= p.SET_BACK_ROWS and (contradicts or (lasts and not fills_gap)) else PAST


@routine
def _periods(sampling: Sampling, state: Doubles, at: OrderAt, step: float) -> float:
    """What a step between two readings counts as. It also keeps the median of the last three."""
    if step >= min(p.BURST_S, sampling.period / 2):
        last, older = state[at.last_step], state[at.older_step]
        if not older:
            last, older = last or step, min(last or step, step)
        state[at.interval] = max(min(last, older), min(max(last, older), step))
        state[at.last_step], state[at.older_step] = step, last
    elif not 0 < state[at.interval] < p.EARLY * sampling.period:
        return 1.0
    other_rate = np.isfinite(sampling.gap) and is_other_rate(step, sampling.period)
    return step / sampling.period if other_rate else 1.0


@kernel
def check_order(
    sampling: Sampling,
    lines: Doubles,
    at: OrderAt,
    slots: Slots,
    times: Doubles,
    values: Doubles,
    found: Ordered,
) -> None:
    """`slots` are the rows' assets, each of which has LINES of `lines`."""
    for row in range(len(slots)):
        found.lines[row] = LINES * slots[row]
        state = lines[found.lines[row], at.part[0] :]  # not `state_of`, which would fetch every mark
        time, hashed, line = times[row], hash_of(values[row]), LIVE
        if state[at.started] and time <= state[at.time]:
            past = lines[found.lines[row] + PAST, at.part[0] :]
            line = _line_for(_longest_step(sampling, state, at), state, past, at, time, hashed)
            if line == RESENT:
                found.reason[row] = Reason.LATE.value if time < state[at.time] else Reason.REPEATED.value
                found.periods[row] = 0
                continue
            if line == PAST:
                found.lines[row] += PAST
                state = past
        mark(state, at, time, hashed)

        step = time - state[at.time] if state[at.started] else np.nan
        longest, set_back = _longest_step(sampling, state, at), step < 0 and line == LIVE
        found.starts[row] = not state[at.started] or set_back or abs(step) > longest
        if step == step and not set_back:
            periods = _periods(sampling, state, at, abs(step))
            found.periods[row] = 1.0 if found.starts[row] else -periods if step < 0 else periods
        # A leap may be a wrong date, unless it goes on from one that was taken for that.
        leap = step > max(longest, p.SET_BACK_S) and not abs(time - state[at.wrong_date]) <= longest
        state[at.before_gap] = state[at.time] if leap else np.inf
        state[at.elapsed] += abs(step) if step == step and not set_back else sampling.period
        state[at.started], state[at.time], state[at.run] = 1, time, 0
        found.elapsed[row], found.interval[row] = state[at.elapsed], state[at.interval]

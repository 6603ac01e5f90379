"""Stops and start-ups, during which nothing is judged."""

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Slots, SmallCodes
from somwatch.detection.state import StopAt
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import kernel

RUNNING, STOPPED, STARTING = range(3)


@kernel
def follow_stops(
    grace_s: float,
    states: Doubles,
    at: StopAt,
    slots: Slots,
    running: SmallCodes,
    elapsed: Doubles,
    reason: Codes,
    starts: Flags,
) -> None:
    """Give each row of a stop or a start-up its `reason`. The first row after them begins a run."""
    for row in range(len(slots)):
        if reason[row]:
            continue
        state = states[slots[row], at.part[0] :]
        state[at.unsure] = state[at.unsure] + 1 if running[row] < 0 else 0
        if running[row] == 0 or (state[at.phase] == STOPPED and 0 < state[at.unsure] <= p.UNSURE_STOP_ROWS):
            state[at.phase], reason[row] = STOPPED, Reason.NOT_RUNNING.value
            continue
        if state[at.phase] == STOPPED:
            state[at.phase], state[at.judge_from] = STARTING, elapsed[row] + grace_s
        if state[at.phase] == STARTING:
            starts[row] = True
            if elapsed[row] < state[at.judge_from]:
                reason[row] = Reason.STARTING_UP.value
            else:
                state[at.phase] = RUNNING

"""Telling an asset that has been off since its very first reading, as a sister with no baseline is."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Singles, Slots
from somwatch.detection.limits.charts import Scores, Statistic
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import FirstAt
from somwatch.detection.verdicts import BaselineUse
from somwatch.som.compiled import jit


@jit
def baseline_use(
    of_a_fleet: bool,
    states: Singles,
    at: FirstAt,
    slots: Slots,
    valid: Validated,
    static: Singles,
    scores: Scores,
) -> Codes:
    """The BaselineUse of each row."""
    use = np.zeros(len(slots), np.int32)
    for row in range(len(slots)):
        if valid.baseline_rows[row]:
            use[row] = BaselineUse.OWN.value
        if use[row] or np.isnan(scores.score[row]):
            continue
        state = states[max(slots[row], ~slots[row]), at.part[0] :]
        state[at.rows] = count = min(state[at.rows] + (slots[row] >= 0), p.OLDEST)
        for j in range(static.shape[1] if slots[row] >= 0 and count <= p.FIRST_ROWS else 0):
            state[at.static + j] += (static[row, j] - state[at.static + j]) / count
        use[row] = BaselineUse.FLEET.value if of_a_fleet else BaselineUse.NONE.value
        # One that has gone long without an alarm was within its limits at first.
        if (
            scores.score[row] > 1
            and scores.worst[row] >= 0
            and valid.past_limit[row] < 0
            and not state[at.proven]
        ):
            first, now = state[at.static + scores.worst[row]], static[row, scores.worst[row]]
            lasting = scores.statistic[row] < Statistic.SQUARE.value or scores.outlier[row] >= 0
            if lasting and abs(first) > max(3 / np.sqrt(p.FIRST_ROWS), 0.4 * abs(now)) and first * now > 0:
                state[at.needed] = 1
        state[at.calm] = 0 if scores.score[row] > 1 else state[at.calm] + 1
        # The worst sensor changes from row to row, so the finding holds for as long as an alarm would.
        state[at.needed] = state[at.needed] and state[at.calm] < p.OFF_DELAY_ROWS
        use[row] = BaselineUse.NEEDED.value if state[at.needed] else use[row]
        state[at.proven] = state[at.proven] or state[at.calm] > p.PROVING_ROWS
    return use

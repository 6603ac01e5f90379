"""Telling an asset that has been off since its very first reading, as a sister with no baseline is."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Singles, Slots
from somwatch.detection.limits.charts import Scores
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import LINES, PAST, FirstAt, line_of
from somwatch.detection.verdicts import BaselineUse
from somwatch.som.compiled import kernel, routine


@routine
def _as_at_first(state: Singles, at: FirstAt, static: Singles, worst: int) -> bool:
    """Add a reading. Whether the worst sensor was off from the start, and nothing has moved much since."""
    first, moved, size = state[at.static :], 0.0, 0.0
    for j in range(len(static)):
        moved, size = max(moved, (static[j] - first[j]) ** 2), max(size, first[j] ** 2)
    state[at.moved] += (moved - state[at.moved]) / p.FIRST_ROWS
    chance = 2 * np.log(2 * len(static))  # the largest of that many squared deviations is about this
    off = abs(first[worst]) > max(3 / np.sqrt(p.FIRST_ROWS), p.AS_AT_FIRST * abs(static[worst]))
    return bool(off and state[at.moved] < 2 * chance + p.AS_AT_FIRST**2 * size)


@kernel
def baseline_use(
    of_a_fleet: bool,
    states: Singles,
    at: FirstAt,
    slots: Slots,
    valid: Validated,
    static: Singles,
    scores: Scores,
    use: Codes,
) -> None:
    """The BaselineUse of each row."""
    for row in range(len(slots)):
        if valid.baseline_rows[row]:
            use[row] = BaselineUse.OWN.value
        if use[row] or np.isnan(scores.score[row]):
            continue
        use[row] = BaselineUse.FLEET.value if of_a_fleet else BaselineUse.NONE.value
        line = line_of(slots[row])
        state = states[line, at.part[0] :]
        # Past readings are not the asset's first, and one that was long calm was not off from the start.
        if line % LINES == PAST or state[at.calm] > p.PROVING_ROWS:
            continue
        if slots[row] >= 0:
            state[at.rows] = count = state[at.rows] + 1
            for j in range(static.shape[1] if count <= p.FIRST_ROWS else 0):
                state[at.static + j] += (static[row, j] - state[at.static + j]) / count
            same = _as_at_first(state, at, static[row], max(scores.worst[row], 0))
            # The worst sensor changes from row to row, so the finding is that of most abnormal rows.
            if scores.score[row] > 1:
                state[at.calm], state[at.abnormal] = 0, min(state[at.abnormal] + 1, p.FIRST_ROWS)
                state[at.needed] += ((same and scores.unfamiliar[row] < 0) - state[at.needed]) / state[
                    at.abnormal
                ]
            else:
                state[at.calm] += 1
                state[at.abnormal] *= state[at.calm] < p.OFF_DELAY_ROWS
        lasted = state[at.rows] > 1  # one reading cannot show that nothing has changed since the first
        if lasted and state[at.abnormal] and state[at.needed] > 0.5 and valid.past_limit[row] < 0:
            use[row] = BaselineUse.NEEDED.value

"""A tag that is sent on change may rest for hours, so time alone is slow to show that it has died.

One that has rested long enough to be left out has failed as soon as the other sensors, which agree with
each other, keep putting it outside its deadband.
"""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles
from somwatch.detection.normal.local_models import Mixture
from somwatch.detection.sensors.validation import Cause, Validated
from somwatch.detection.state import AlarmAt
from somwatch.som.compiled import routine


@routine
def find_dead_tags(
    row: int, state: Doubles, at: AlarmAt, valid: Validated, local: Mixture, shewhart: Singles, calm: bool
) -> None:
    """Adds to the row's `causes`. Only a `calm` row is evidence, since a fault drags what is expected."""
    state[at.belying] = 0
    for j in range(len(shewhart)):
        count, low, high = state[at.belied + j], valid.band[row, 0, j], valid.band[row, 1, j]
        if valid.tolerance[row, j] != np.float32(np.inf):
            count = 0
        elif calm and low < high and count < p.FROZEN_ROWS:
            outside = max(low - local.expected[row, j], local.expected[row, j] - high)
            count = max(count + (1 if outside > shewhart[j] * local.deviation[row, j] else -1), 0)
        if count >= p.FROZEN_ROWS and not valid.causes[row, j]:
            valid.causes[row, j] = Cause.FROZEN.value
        state[at.belied + j] = count
        state[at.belying] += count

"""A tag that is sent on change may rest for hours, so time alone is slow to show that it has died.

Its value is vouched for only as of when it was sent. If the other sensors have since moved away from it, and
the plant is normal without it, it is left out until it moves. It has failed if they keep contradicting it.
"""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles, Slots
from somwatch.detection.intrinsics import scratch
from somwatch.detection.normal.local_models import Mixture
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.sensors.validation import Cause, Validated
from somwatch.detection.state import HeldAt, state_of
from somwatch.som.compiled import kernel, routine


@routine
def _is_plausible(profile: Profile, j: int, scaled: float) -> bool:
    """Within a deviation of the sensor's normal range."""
    value = profile.centre[j] + profile.scale[j] * scaled
    return bool(profile.low[j] - profile.scale[j] <= value <= profile.high[j] + profile.scale[j])


@kernel
def find_dead_tags(
    profile: Profile,
    shewhart: Singles,
    states: Doubles,
    at: HeldAt,
    slots: Slots,
    values: Doubles,
    as_sent: Mixture,
    valid: Validated,
) -> None:
    """Adds to the `tolerance` and `causes` of `valid`. `as_sent` is of the rows that have a held value."""
    spare = scratch(at.part[1], np.float64)
    for row in range(len(slots)):
        if not valid.has_held[row]:
            continue
        [state] = state_of(states, slots, row, at.part, spare)
        furthest = np.float32(0)
        for j in range(len(shewhart)):
            furthest = max(furthest, abs(as_sent.studentized[row, j]))
        for j in range(len(shewhart)):
            low, high, expected = valid.band[row, 0, j], valid.band[row, 1, j], as_sent.expected[row, j]
            excess = valid.scaled[row, j] - expected  # a value in use has been moved within its band
            if valid.tolerance[row, j] == np.float32(np.inf):
                excess = min(max(expected, low), high) - expected
            doubt, first = state[at.doubt + j], state[at.first + j]
            if values[row, j] != state[at.value + j] and np.isfinite(values[row, j]):
                doubt = 0
                if low < high:
                    state[at.value + j], state[at.first + j] = values[row, j], excess
            elif low < high and doubt <= p.FROZEN_ROWS:
                off = abs(excess) / as_sent.deviation[row, j]
                to_blame = off > p.BEST_EXCUSE * furthest and abs(excess - first) > abs(first)
                evidence = min((to_blame * off - p.DOUBTED) / shewhart[j], 1)
                doubted = (evidence > 0 or doubt > 0) and _is_plausible(profile, j, expected)
                doubt = max(doubt + evidence, 1) if doubted else 0
            state[at.doubt + j] = doubt
            if doubt:
                valid.tolerance[row, j] = np.inf
            if doubt > p.FROZEN_ROWS and not valid.causes[row, j]:
                valid.causes[row, j] = Cause.STUCK.value

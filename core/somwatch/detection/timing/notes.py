"""What to tell of a recording's times, once it has been judged."""

from collections.abc import Iterator

import numpy as np

from somwatch.detection.timing.sampling import is_other_rate
from somwatch.detection.verdicts import SKIPPED_REASONS, Verdicts

FEWEST_STEPS = 10  # from which a rate is stated


def feed_notes(name: str, verdicts: Verdicts, period_s: float | None) -> Iterator[str]:
    if np.isin(verdicts.reason, SKIPPED_REASONS).any():
        yield f"{name} has repeated readings, which were not judged."
    if verdicts.past.any():
        yield f"{name} has readings from an earlier time. They were judged apart, and cleared no alarm."
    steps = verdicts.interval[verdicts.interval > 0]
    if period_s and len(steps) >= FEWEST_STEPS and is_other_rate(step := float(np.median(steps)), period_s):
        yield f"{name} has a reading every {step:g} s; the model learned every {period_s:g} s."

"""Which readings are judged, and where runs begin: for training, scoring and the stream alike."""

from collections.abc import Sequence

from somwatch.detection.arrays import Codes, Doubles, Flags, Slots
from somwatch.detection.state import Offsets
from somwatch.detection.timing.order import check_order
from somwatch.detection.timing.run_condition import Alternatives, running
from somwatch.detection.timing.sampling import Sampling
from somwatch.detection.timing.stops import follow_stops


def follow_time(
    sampling: Sampling,
    run_condition: Alternatives,
    sensors: Sequence[str],
    states: Doubles,
    at: Offsets,
    slots: Slots,
    times: Doubles,
    values: Doubles,
) -> tuple[Codes, Flags, Doubles]:
    """Per row: the Reason not to judge it, whether it begins a run, and seconds that only rise."""
    reason, starts, elapsed = check_order(sampling, states, at.order, slots, times, values)
    if run_condition:
        runs = running(run_condition, sensors, values)
        follow_stops(sampling.grace, states, at.stop, slots, runs, elapsed, reason, starts)
    return reason, starts, elapsed

"""Which readings are judged, and where runs begin: for training, scoring and the stream alike."""

from collections.abc import Sequence

from somwatch.detection.arrays import Doubles, Slots
from somwatch.detection.state import Offsets
from somwatch.detection.timing.order import Ordered, check_order
from somwatch.detection.timing.run_condition import Alternatives, running
from somwatch.detection.timing.sampling import Sampling
from somwatch.detection.timing.stops import follow_stops
from somwatch.som.compiled import Trusted


def follow_time(
    sampling: Sampling,
    run_condition: Alternatives,
    sensors: Sequence[str],
    lines: Doubles,
    at: Offsets,
    slots: Slots,
    times: Doubles,
    values: Doubles,
    trusted: Trusted,
    found: Ordered,
) -> Ordered:
    trusted.fill(check_order, sampling, lines, at.order, slots, times, values, into=found)
    if run_condition:
        trusted.fill(_follow_running, sampling, run_condition, sensors, lines, at, values, into=found)
    return found


def _follow_running(
    sampling: Sampling,
    run_condition: Alternatives,
    sensors: Sequence[str],
    lines: Doubles,
    at: Offsets,
    values: Doubles,
    found: Ordered,
) -> None:
    runs = running(run_condition, sensors, values)
    follow_stops(sampling.grace, lines, at.stop, found.lines, runs, found.elapsed, found.reason, found.starts)

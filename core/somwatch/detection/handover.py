"""An asset's state as a model begins it, and as one model takes it over from another."""

from typing import Any

import numpy as np

from somwatch.detection.arrays import Doubles, Slots
from somwatch.detection.detector import Detector
from somwatch.detection.limits.charts import Statistic
from somwatch.detection.normal.baselines import Baseline
from somwatch.detection.past_alarms import ANY_SENSOR
from somwatch.detection.state import LIVE, PAST, Sizes, StateLayout, dimensions, name_key
from somwatch.detection.verdicts import PROCESS, UNKNOWN_FAULT, Condition

# These hold what only one model can read, and refill within a few readings.
_BEGUN_AGAIN = ("model", "sampling", "residual", "naming")
# These describe the machine as its baseline made it look.
_BY_BASELINE = ("drift", "trend", "residual", "first", "chart", "evidence", "feature", "naming")


def new_state(detector: Detector) -> Doubles:
    """It says which model it is for, so that another can take it over."""
    state: Doubles = detector.layout.new(1)[0]
    own, limits = detector.layout.fields(state)["model"], detector.limits
    own["sensors"], own["faults"], own["charts"] = detector.layout.sizes
    own["sensor_keys"], own["fault_keys"] = list(map(name_key, detector.sensors)), detector.fault_keys
    # T²'s columns are not sensors, so its chart is given a key that matches nothing.
    own["chart_keys"] = np.where(
        limits.statistic == Statistic.T2, np.nan, limits.span * 100 + limits.statistic
    )
    own["centre"], own["scale"] = detector.profile.centre, detector.profile.scale
    return state


def _lines_used(layout: StateLayout, state: Doubles) -> int:
    return 2 if layout.fields(state, PAST)["order"]["started"] else 1


def to_bytes(layout: StateLayout, state: Doubles) -> bytes:
    """Without the past line, if that has never been used."""
    return state[: _lines_used(layout, state) * layout.size].astype("<f8", copy=False).tobytes()


def from_bytes(detector: Detector, stored: bytes) -> Doubles:
    state: Doubles = detector.layout.new(1)[0]
    numbers = np.frombuffer(stored, "<f8")
    state[: len(numbers)] = numbers
    return state


def set_baseline(
    detector: Detector, state: Doubles, baseline: Baseline | None, key: int, afresh: bool
) -> None:
    """`afresh` also forgets the averages and trends, as is right when the machine itself has changed."""
    sensor = detector.layout.fields(state)["sensor"]
    sensor["baseline"], sensor["baseline_rows"] = baseline or (0, 0)
    sensor["baseline_key"] = key
    for part in _BY_BASELINE if afresh else ():
        for line in (LIVE, PAST)[: _lines_used(detector.layout, state)]:
            detector.layout.fields(state, line)[part] = 0


def adopt(detector: Detector, stored: Doubles) -> Doubles:
    """Sensors, faults and charts are matched by name, and what this model lacks is dropped.

    Of the past line, only the order of its readings is kept.
    """
    state, layout = new_state(detector), StateLayout.of(Sizes(*stored[:3].astype(int).tolist()))
    old, new = layout.fields(stored), detector.layout.fields(state)
    if len(stored) > layout.size:
        detector.layout.fields(state, PAST)["order"] = layout.fields(stored, PAST)["order"]
    matches: dict[Any, Any] = {
        size: np.nonzero(new["model"][keys][:, None] == old["model"][keys])
        for size, keys in (("sensors", "sensor_keys"), ("faults", "fault_keys"), ("charts", "chart_keys"))
    }
    matches["columns"] = matches["sensors"]
    for part, name, shape in dimensions():
        if part in _BEGUN_AGAIN:
            continue
        if not shape:
            new[part][name] = old[part][name]
            continue
        places = [
            matches.get(size, (np.arange(length),) * 2)
            for size, length in zip(shape, new[part][name].shape, strict=True)
        ]
        here, there = zip(*places, strict=True)
        new[part][name][np.ix_(*here)] = old[part][name][np.ix_(*there)]
    _renumber(
        new,
        {
            size: dict(zip(there.tolist(), here.tolist(), strict=True))
            for size, (here, there) in matches.items()
        },
    )
    _rescale(detector, new, old["model"], *matches["sensors"])
    return state


def _renumber(new: Any, numbers: dict[str, dict[int, int]]) -> None:
    alarm, drift = new["alarm"], new["drift"]
    alarm["culprit"] = numbers["sensors"].get(int(alarm["culprit"]), -1)
    for name in ("fault", "wearing"):
        drift[name] = numbers["faults"].get(int(drift[name]) - 1, -1) + 1
    alarm["next_rows"] = 0
    stage = float(new["course"]["stage"])  # its sizes are in the other model's limits, so it settles again
    new["course"] = 0
    new["course"]["stage"], new["course"]["adopted"] = stage, 1
    if alarm["kind"] and alarm["fault"] >= 0:
        same = np.flatnonzero(new["model"]["fault_keys"] == alarm["fault_key"])
        alarm["kind"], alarm["fault"] = (
            (alarm["kind"], same[0]) if len(same) else (Condition.UNKNOWN, UNKNOWN_FAULT)
        )
    past = new["past"]
    past["live_alarms"] = int(alarm["conditions"]) & ~PROCESS.value | int(alarm["kind"])
    past["live_fault"] = alarm["fault"]
    if any(there != here for there, here in numbers["sensors"].items()):
        past["sensors"] = past["live_sensors"] = ANY_SENSOR
    past["fault"] = numbers["faults"].get(int(past["fault"]), UNKNOWN_FAULT)
    if past["kind"] and past["fault"] == UNKNOWN_FAULT:
        past["kind"] = Condition.UNKNOWN


def _rescale(detector: Detector, new: Any, old: Any, here: Slots, there: Slots) -> None:
    """Positions into this model's deviations, and each trend to its measure of progress."""
    profile, drift, trend = detector.profile, new["drift"], new["trend"]
    for position in (
        drift["fast"],
        drift["slow"],
        new["feature"]["level_fast"],
        new["feature"]["level_mean"],
    ):
        raw = old["centre"][there] + old["scale"][there] * position[here]
        position[here] = (raw - profile.centre[here]) / profile.scale[here] * profile.judged[here]
    if trend["blocks"]:
        # The recent blocks, weighted as the slow average weighs them, must end where that average is.
        age = np.cumsum(trend["rows"][::-1])[::-1]
        kept = 1 - 2 / (detector.spans.path + 1)
        weights = kept ** (age - trend["rows"]) - kept**age
        now = (np.append(drift["slow"], 1) @ detector.paths.direction)[: len(detector.faults)]
        trend["means"] += now - weights @ trend["means"] / weights.sum()

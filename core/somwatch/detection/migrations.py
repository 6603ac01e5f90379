"""What released versions stored, in today's terms. Each table describes a release, and never changes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.arrays import Doubles
from somwatch.detection.detector import Detector
from somwatch.detection.limits.charts import Statistic

Arrays = dict[str, NDArray[Any]]

_RENAMED_SINCE_1 = {
    "behaviour.predictor": "gaussian.predictor",
    "behaviour.doubt": "gaussian.imputation",
    "behaviour.moving_precision": "gaussian.dynamic_precision",
    "behaviour.moving_spread": "gaussian.dynamic_deviation",
    "behaviour.mean": "gaussian.mean",
    "behaviour.alone_precision": "gaussian.static_precision",
    "behaviour.alone_spread": "gaussian.static_deviation",
    "limits.usual": "limits.centre",
    "limits.reach": "limits.width",
    "limits.single": "limits.shewhart",
    "limits.cold": "limits.static_scale",
    "signatures.moving": "signatures.dynamic",
    "signatures.alone": "signatures.static",
    "signatures.vagueness": "signatures.log_deviation",
}
_CHARTS_1 = {
    Statistic.RESIDUAL: 10.0,
    Statistic.LEVEL: 20.0,
    Statistic.SQUARE: 4.0,
    Statistic.CLIPPED_SQUARE: 40.0,
    Statistic.T2: 4.0,
}
_SPANS_1 = (8.0, 48.0, 24.0, 24.0, 12.0, 48.0)


def model_from_format_1(arrays: Arrays, period_s: float) -> Arrays:
    """Format 1 left its charts and spans to the code, and counted them in readings."""
    return {_RENAMED_SINCE_1.get(name, name): array for name, array in arrays.items()} | {
        "limits.statistic": np.array(list(_CHARTS_1), dtype=np.int32),
        "limits.span": period_s * np.array(list(_CHARTS_1.values())),
        "detector.spans": period_s * np.array(_SPANS_1),
    }


def _fields(names: str, kind: str = "<f8", *shape: int) -> list[Any]:
    return [(name, kind, shape) for name in names.split()]


def _state_1(sensors: int, faults: int) -> list[tuple[str, list[Any]]]:
    """The groups of fields in a state of format 1, each under the part that has them today."""
    health = _fields("seen last held leapt absent unproven rounding cause recovery")
    trend = "fault idle blocks block_rows rows time_sum progress_sum arrival spread stalled age"
    averages = "level_fast level_mean level_variance static_fast static_mean static_variance dynamic_square"
    candidate = _fields("fault rows wins usual cost", "<f4") + _fields("fault_mse normal_mse", "<f4", sensors)
    return [
        ("order", _fields("started time before_gap unused elapsed late previous")),
        ("stop", _fields("phase unsure judge_from")),
        ("alarm", _fields("kind fault fault_key on_delay off_delay next_kind next_fault next_rows")),
        ("alarm", _fields("blind conditions culprit")),
        ("sensor", [*_fields("sensors_key"), ("each", health, (sensors,)), *_fields("standstill")]),
        ("sampling", _fields("last_reading last_step") + _fields("values", "<f8", sensors)),
        ("drift", _fields(trend) + _fields("block_times block_means", "<f8", 32)),
        ("drift", _fields("fast slow", "<f8", sensors)),
        ("residual", _fields("lagged", "<f4", 2, sensors) + _fields("depth imputed_rows", "<f4")),
        ("residual", _fields("imputed", "<f4", 2, sensors)),
        ("chart", _fields("ewma", "<f4", len(_CHARTS_1), max(sensors, 2))),
        ("feature", _fields(averages, "<f4", sensors) + _fields("age unrest", "<f4")),
        ("naming", [("each", candidate, (3,)), *_fields("voted", "<f4"), *_fields("votes", "<f4", faults)]),
    ]


# The worker kept these beside the state.
_MARKS_1 = [
    ("marked", "<i8"),
    *_fields("unused_time unused_late late_from set_back_to"),
    *_fields("set_back_at tied allowance confirmed", "<i8"),
    *_fields("previous"),
    *_fields("mark_times", "<f8", 384),
    *_fields("mark_hashes", "<u4", 384),
]


def state_from_format_1(detector: Detector, stored: bytes, marks: bytes, same_model: bool) -> Doubles:
    """Of another model's state, only the parts that outlive a change of model can be read."""
    state = detector.layout.new(1)[0]
    fields, offset = detector.layout.fields(state), 0
    for part, group in _state_1(len(detector.sensors), len(detector.faults)):
        if part == "sensor" and np.frombuffer(stored, "<f8", 1, offset)[0] != detector.sensors_key:
            break
        _copy(np.frombuffer(stored, group, 1, offset)[0], fields[part])
        offset += np.dtype(group).itemsize
        if part == "sensor" and not same_model:
            break
    if marks:
        _copy(np.frombuffer(marks, _MARKS_1, 1)[0], fields["order"])
    return state if same_model else detector.adopt(state)


def _copy(old: Any, new: Any) -> None:
    for name in old.dtype.names:
        if name == "each":
            _copy(old[name], new)
        elif name in new.dtype.names:
            new[name] = old[name]

"""What released versions stored, in today's terms. Each table describes a release, and never changes."""

from typing import Any

import numpy as np

from somwatch.detection import handover
from somwatch.detection.arrays import Doubles, padded
from somwatch.detection.detector import Detector
from somwatch.detection.diagnosis.evidence import SIGNS, Discriminants
from somwatch.detection.limits.charts import NO_LIMIT, Statistic, alike
from somwatch.detection.model_arrays import Arrays, Outline, excerpts_of, group, named
from somwatch.detection.normal.baselines import FleetSpread
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.local_models import LocalModels
from somwatch.detection.prognosis.growth import learn_growth
from somwatch.detection.sensors.profile import NEVER, Profile
from somwatch.detection.settings import LIMIT_SCALES
from somwatch.detection.state import name_key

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
    "paths.pull": "paths.heading",
    "signatures.vagueness": "signatures.log_deviation",
}
_CHARTS_1 = {
    Statistic.RESIDUAL: 10.0,
    Statistic.LEVEL: 20.0,
    Statistic.SQUARE: 4.0,
    Statistic.CLIPPED_SQUARE: 40.0,
    Statistic.T2: 4.0,
}
_CONE_1 = 0.2
_SPANS_1 = (8.0, 48.0, 24.0, 24.0, 12.0, 48.0)


def model_from_format_1(outline: Outline, stored: Arrays) -> Arrays:
    """A map of one unit, with the charts and spans that format 1 left to the code, and nothing newer."""
    arrays = {_RENAMED_SINCE_1.get(name, name): array for name, array in stored.items()}
    del arrays["paths.prior"], arrays["paths.speed"]  # learned again below, from the same lead-ups
    sensors, faults, period = len(outline.sensors), len(outline.faults), outline.sampling.period
    ones, unlimited = np.ones(sensors), np.array([[-NO_LIMIT], [NO_LIMIT]], dtype=np.float32)
    profile = Profile(
        **group(arrays, "profile"),
        limit_scale=LIMIT_SCALES[outline.settings.sensitivity] * ones,
        low_limit=-NEVER * ones,
        high_limit=NEVER * ones,
        noise=0 * ones,
        zero=0 * ones,
    )
    return arrays | named(
        profile=profile,
        models=LocalModels.one(Gaussian(**group(arrays, "gaussian"))),
        limits={
            "statistic": np.array(list(_CHARTS_1), dtype=np.int32),
            "span": period * np.array(list(_CHARTS_1.values())),
            "held_out": np.zeros(sensors, dtype=np.float32),
            "by_unit": alike(1, sensors),
            "familiar": np.tile(unlimited, sensors),
        },
        fleet=FleetSpread.of_one(sensors),
        baselines={"offset": np.zeros((0, sensors)), "rows": np.zeros(0, dtype=np.int64)},
        detector={"spans": period * np.array(_SPANS_1)},
        evidence=Discriminants(
            np.zeros(0, dtype=np.int32), np.zeros(0), padded(np.zeros((SIGNS * sensors + 1, 0)))
        ),
        signatures={
            "envelope": np.tile(unlimited, (faults, 1, 3 * sensors)),
        },
        paths={
            "allowance": np.ones(2 * faults),
            "cone": np.full(faults, _CONE_1),
            "fleet": np.zeros(2 * faults + 1),
        },
        growth=learn_growth(excerpts_of(outline, arrays), profile, arrays["paths.direction"]),
    )


def _fields(names: str, kind: str = "<f8", *shape: int) -> list[Any]:
    return [(name, kind, shape) for name in names.split()]


def _state_1(sensors: int, faults: int) -> list[tuple[str, list[Any]]]:
    """The groups of fields in a state of format 1, each under the part that has them today."""
    health = _fields("seen last held leapt absent unproven rounding cause recovery")
    trend = "fault idle blocks block_rows unused_rows unused_times unused_sums arrival spread stalled age"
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
    """Of another model's state, only the first parts can be read: the rest depend on its sizes."""
    state = handover.new_state(detector)
    fields, offset = detector.layout.fields(state), 0
    for part, members in _state_1(len(detector.sensors), len(detector.faults)):
        if part == "sensor" and np.frombuffer(stored, "<f8", 1, offset)[0] != name_key(
            "\n".join(detector.sensors)
        ):
            break
        old = np.frombuffer(stored, members, 1, offset)[0]
        _copy(old, fields[part])
        if "block_times" in old.dtype.names:
            _trend_from_format_1(old, fields)
        offset += np.dtype(members).itemsize
        if part == "sensor" and not same_model:
            break
    fields["course"]["adopted"] = 1
    fields["first"]["calm"] = np.inf  # its first readings are not known
    fields["past"]["live_alarms"], fields["past"]["live_fault"] = fields["alarm"][["conditions", "fault"]]
    if marks:
        _copy(np.frombuffer(marks, _MARKS_1, 1)[0], fields["order"])
    return state if same_model else handover.adopt(detector, state)


def _trend_from_format_1(old: Any, fields: Any) -> None:
    """It kept equal blocks of the followed fault alone, by the asset's elapsed time."""
    trend, count = fields["trend"], int(old["blocks"])
    trend["clock"] = trend["elapsed"] = fields["order"]["elapsed"]
    if old["fault"]:
        trend["blocks"], trend["rows"][:count], trend["times"][:count] = (
            count,
            old["block_rows"],
            old["block_times"][:count],
        )
        trend["means"][:count, int(old["fault"]) - 1] = old["block_means"][:count]


def _copy(old: Any, new: Any) -> None:
    for name in old.dtype.names:
        if name == "each":
            _copy(old[name], new)
        elif name in new.dtype.names:
            new[name] = old[name]

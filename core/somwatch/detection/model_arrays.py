"""A model as named arrays, and back. The kernels do not check bounds, so every shape is checked here.

Spans are stored in seconds.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, padded_size
from somwatch.detection.assembly import Basis, Legend
from somwatch.detection.detector import Detector
from somwatch.detection.diagnosis.evidence import SIGNS, Discriminants
from somwatch.detection.diagnosis.features import FEATURES, Spans
from somwatch.detection.diagnosis.naming import Signatures
from somwatch.detection.history import Excerpts, end_to_end
from somwatch.detection.limits.charts import ControlLimits, Statistic
from somwatch.detection.normal.baselines import Baseline, FleetSpread
from somwatch.detection.normal.gaussian import Gaussian, Moments
from somwatch.detection.normal.learning import Normal
from somwatch.detection.normal.local_models import LocalModels
from somwatch.detection.prognosis.forecast import Growth
from somwatch.detection.prognosis.progress import Paths
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.settings import Settings
from somwatch.detection.timing.run_condition import parse_condition, running
from somwatch.detection.timing.sampling import Sampling
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.som import Map

Arrays = dict[str, NDArray[Any]]

_MOST_CELLS = 50_000  # local models and charts, times sensors: kernels keep a few of each on the stack
_MAY_HOLD_NAN = (
    "legend.values",
    "examples.values",
    "examples.times",
    "approaches.values",
    "approaches.times",
)
_POSITIVE = (
    "profile.scale", "normal.noise", "limits.width", "gaussian.static_deviation", "models.variance",
    "limits.by_unit", "fleet.looseness", "baselines.rows",
)  # fmt: skip


class Outline(NamedTuple):
    """What the file's header says that its arrays are of."""

    sensors: tuple[str, ...]
    faults: tuple[str, ...]
    assets: tuple[str, ...]
    settings: Settings
    sampling: Sampling


def require(fine: object, otherwise: str) -> None:
    if not fine:
        raise ValueError(otherwise)


def named(**groups: Any) -> Arrays:
    """The members of mappings or named tuples, each under its group's name."""
    members = {name: each if isinstance(each, dict) else each._asdict() for name, each in groups.items()}
    return {f"{prefix}.{name}": array for prefix, each in members.items() for name, array in each.items()}


def group(arrays: Arrays, prefix: str) -> dict[str, Any]:
    return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def to_arrays(basis: Basis, detector: Detector, legend: Legend) -> Arrays:
    labels, period, sensors = (NORMAL, *detector.faults, ""), basis.sampling.period, len(basis.sensors)
    return named(
        profile=basis.profile,
        normal={"moments": basis.normal.moments.sums, "noise": basis.normal.noise},
        gaussian=detector.gaussian,
        models=detector.models,
        limits=detector.limits._replace(span=period * detector.limits.span),
        fleet=basis.normal.fleet,
        baselines={
            "offset": np.reshape([each.offset for each in basis.baselines.values()], (-1, sensors)),
            "rows": np.array([each.rows for each in basis.baselines.values()], dtype=np.int64),
        },
        detector={
            "projection": detector.projection,
            "clusters": detector.clusters,
            "spans": period * np.array(basis.spans),
        },
        map=dict(detector.map.to_arrays()),
        evidence=detector.evidence._replace(span=period * detector.evidence.span),
        signatures=detector.signatures,
        paths=detector.paths,
        growth=detector.growth,
        legend=vars(legend),
        examples=_pack(basis.excerpts.examples, sensors, labels),
        approaches=_pack(basis.excerpts.lead_ups, sensors, labels),
    )


class ModelSizes(NamedTuple):
    sensors: int = 1
    faults: int = 1
    assets: int = 1
    charts: int = 1
    states: int = 1  # with a local model
    faint: int = 1  # faults with a discriminant
    units: int = 1  # of the fault map,
    axes: int = 1  # and its axes


def forms(counts: ModelSizes) -> dict[str, tuple[Any, ...]]:
    """The type and shape that each array must have."""
    sensors, faults, assets, charts, states, faint, units, axes = counts
    wide, window = padded_size(sensors), (p.LAGS + 1) * sensors + 1
    return {
        **{f"profile.{name}": ("<f8", sensors) for name in Profile._fields},
        "normal.moments": ("<f8", window, window),
        "normal.noise": ("<f8", sensors),
        "gaussian.imputation": ("<f4", p.LAGS * sensors, wide),
        "gaussian.predictor": ("<f4", p.LAGS * sensors + 1, wide),
        "gaussian.mean": ("<f4", sensors),
        **{f"gaussian.{view}_precision": ("<f4", sensors, wide) for view in ("dynamic", "static")},
        **{f"gaussian.{view}_deviation": ("<f4", sensors) for view in ("dynamic", "static")},
        **dict.fromkeys(("models.mean", "models.variance"), ("<f4", max(states, 1), sensors)),
        "models.precision": ("<f4", states, sensors, wide),
        "models.log_weight": ("<f8", states),
        "models.taught": ("<i4", states),
        "limits.statistic": ("<i4", charts),
        "limits.span": ("<f8", charts),
        **dict.fromkeys(("limits.centre", "limits.width"), ("<f4", charts, max(sensors, 2))),
        **dict.fromkeys(("limits.shewhart", "limits.static_scale", "limits.held_out"), ("<f4", sensors)),
        "limits.by_unit": ("<f4", states, len(Statistic), max(sensors, 2)),
        "limits.familiar": ("<f4", 2, sensors),
        "fleet.covariance": ("<f8", sensors, sensors),
        "fleet.looseness": ("<f4", sensors + 1),
        "baselines.offset": ("<f8", assets, sensors),
        "baselines.rows": ("<i8", assets),
        "detector.spans": ("<f8", len(Spans._fields)),
        "detector.projection": ("<f4", FEATURES * sensors, padded_size(axes)),
        "evidence.faults": ("<i4", faint),
        "evidence.span": ("<f8", faint),
        "evidence.weights": ("<f4", SIGNS * sensors + 1, padded_size(faint)),
        "signatures.votes": ("<f4", units, faults),
        "signatures.dynamic": ("<f4", faults, window, wide),
        "signatures.static": ("<f4", faults, sensors + 1, wide),
        "signatures.log_deviation": ("<f4", faults, 2),
        "signatures.limit": ("<f4", faults),
        "signatures.envelope": ("<f4", faults, 2, 3 * sensors),
        "paths.direction": ("<f4", sensors + 1, padded_size(faults)),
        "paths.heading": ("<f4", sensors + 1, padded_size(2 * faults)),
        "paths.allowance": ("<f8", 2 * faults),
        "paths.whitener": ("<f4", sensors + 1, wide),
        **dict.fromkeys(("paths.noise", "paths.cone"), ("<f8", faults)),
        "paths.fleet": ("<f8", 2 * faults + 1),
        **{f"growth.{name}": ("<f8", faults) for name in Growth._fields},
        "growth.noise": ("<f8", faults, 3),
        **dict.fromkeys(("detector.clusters", "legend.classes", "legend.hits"), ("<i4", units)),
        "legend.values": ("<f8", units, sensors),
    }


def from_arrays(outline: Outline, arrays: Arrays) -> tuple[Basis, Detector, Legend]:
    """Raises ValueError or LookupError for arrays that do not fit together."""
    for name, array in arrays.items():
        require(name in _MAY_HOLD_NAN or np.isfinite(array).all(), f"{name} is not finite.")
    som = Map.from_arrays(group(arrays, "map"))
    counted = (*outline[:3], *(arrays[name] for name in ("limits.span", "models.mean", "evidence.span")))
    counts = ModelSizes._make((*map(len, counted), *som.weights.shape))
    for name, form in forms(counts).items():
        require((arrays[name].dtype.str, *arrays[name].shape) == form, f"{name} has the wrong shape.")
    for name in _POSITIVE:
        require((arrays[name] > 0).all(), f"{name} is not positive.")
    require(
        (counts.states + counts.charts) * padded_size(counts.sensors) + counts.faults <= _MOST_CELLS,
        "it is too large.",
    )
    faults, legend = len(outline.faults), Legend(**group(arrays, "legend"))
    require(np.isin(arrays["limits.statistic"], list(Statistic)).all(), "a chart is of an unknown kind.")
    require(np.isin(arrays["evidence.faults"], range(faults)).all(), "a chart is for an unknown fault.")
    require(np.isin(legend.classes, range(faults + 1)).all(), "a unit has an unknown label.")
    require(legend.hits.min() >= 0 and arrays["detector.clusters"].min() >= 0, "a count is negative.")
    require(arrays["normal.moments"][-1, -1] >= 1, "it learned from nothing.")
    # This refuses a condition on other sensors.
    running(
        parse_condition(outline.settings.run_condition), outline.sensors, np.empty((0, len(outline.sensors)))
    )

    def in_readings(seconds: Doubles) -> Doubles:
        return np.maximum(np.rint(seconds / outline.sampling.period), 1)

    limits, evidence = ControlLimits(**group(arrays, "limits")), Discriminants(**group(arrays, "evidence"))
    normal = Normal(
        Moments(arrays["normal.moments"]),
        arrays["normal.noise"],
        Gaussian(**group(arrays, "gaussian")),
        LocalModels(**group(arrays, "models")),
        limits._replace(span=in_readings(limits.span)),
        FleetSpread(**group(arrays, "fleet")),
    )
    baselines = map(Baseline, arrays["baselines.offset"], arrays["baselines.rows"].tolist())
    basis = Basis(
        outline.sensors,
        outline.settings,
        outline.sampling,
        Spans(*in_readings(arrays["detector.spans"]).tolist()),
        Profile(**group(arrays, "profile")),
        normal,
        excerpts_of(outline, arrays),
        dict(zip(outline.assets, baselines, strict=True)),
    )
    detector = basis.detector(
        arrays["detector.projection"],
        som,
        arrays["detector.clusters"],
        evidence._replace(span=in_readings(evidence.span)),
        Signatures(**group(arrays, "signatures")),
        Paths(**group(arrays, "paths")),
        Growth(**group(arrays, "growth")),
    )
    return basis, detector, legend


def excerpts_of(outline: Outline, arrays: Arrays) -> Excerpts:
    labels = (NORMAL, *outline.faults, "")
    excerpts = Excerpts(
        *(_unpack(group(arrays, name), outline.sensors, labels) for name in ("examples", "approaches"))
    )
    require(
        excerpts.faults == outline.faults and excerpts.of(NORMAL), "its examples do not match its faults."
    )
    return excerpts


def _pack(runs: Sequence[Recording], sensors: int, labels: tuple[str, ...]) -> Arrays:
    values, starts, names = end_to_end(runs, sensors)
    times = [np.full(len(run), np.nan) if run.times is None else run.times for run in runs]
    codes = {label: code for code, label in enumerate(labels)}
    return {
        "values": values,
        "times": np.concatenate([[], *times]),
        "labels": np.array([codes[name] for name in names.tolist()], dtype=np.int32),
        "starts": np.flatnonzero(starts),
    }


def _unpack(arrays: Arrays, sensors: tuple[str, ...], labels: tuple[str, ...]) -> tuple[Recording, ...]:
    values, times, codes = arrays["values"], arrays["times"], arrays["labels"]
    cuts = [*arrays["starts"].tolist(), len(values)]
    require(values.shape[1:] == (len(sensors),), "examples.values has the wrong shape.")
    typed = values.dtype == times.dtype == np.float64 and codes.dtype == np.int32
    whole = times.shape == codes.shape == values.shape[:1]
    require(whole and typed and np.isin(codes, range(len(labels))).all(), "its examples are malformed.")
    require(cuts[0] == 0 and len(cuts) < 100_000 and (np.diff(cuts) > 0).all(), "its examples overlap.")
    names = np.array(labels, dtype=object)[codes]
    return tuple(
        Recording(
            sensors, values[a:b], None if np.isnan(times[a]) else times[a:b], names[a:b], name=names[b - 1]
        )
        for a, b in pairwise(cuts)
    )

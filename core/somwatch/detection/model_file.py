"""The model file: a JSON header, raw arrays and a checksum. Reading trusts none of it.

    b"SOMWATCH" | version, uint32 | header length, uint32 | header | arrays | SHA-256 of all before it

Numbers are little-endian, and spans are in seconds. The kernels do not check bounds, so every
array's shape is checked here.
"""

import hashlib
import math
import struct
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, padded_size
from somwatch.detection.assembly import Basis, Legend
from somwatch.detection.detector import Detector
from somwatch.detection.diagnosis.features import FEATURES, Spans
from somwatch.detection.diagnosis.naming import Signatures
from somwatch.detection.history import MOST_FAULTS, MOST_SENSORS, Excerpts, end_to_end
from somwatch.detection.limits.charts import ControlLimits, Statistic
from somwatch.detection.migrations import Arrays, model_from_format_1
from somwatch.detection.normal.gaussian import Gaussian, Moments
from somwatch.detection.normal.learning import Normal
from somwatch.detection.prognosis.progress import POWERS, Paths
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.settings import Settings
from somwatch.detection.summary import Summary
from somwatch.detection.timing.run_condition import parse_condition, running
from somwatch.detection.timing.sampling import Sampling
from somwatch.errors import ModelFileError
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.som import Map

VERSION = 2
MOST_BYTES = 256 * 2**20  # a model must fit in one Redis value to be served

_MAGIC = b"SOMWATCH"
_PREAMBLE = struct.Struct("<8sII")
_CHECKSUM_BYTES = 32
_TYPES = ("<f8", "<f4", "<i8", "<i4")
_MAY_HOLD_NAN = (
    "legend.values",
    "examples.values",
    "examples.times",
    "approaches.values",
    "approaches.times",
)


class _Header(msgspec.Struct):
    sensors: tuple[str, ...]
    faults: tuple[str, ...]
    units: dict[str, str]
    advice: dict[str, str]
    settings: dict[str, Any]
    summary: Summary
    period_s: float
    gap_s: float | None
    grace_s: float
    arrays: dict[str, tuple[str, tuple[int, ...]]]  # type and shape, in the order of the file


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ModelFileError(f"The model has {size:,} bytes; the limit is {MOST_BYTES:,}.")


def encode(
    basis: Basis,
    detector: Detector,
    legend: Legend,
    summary: Summary,
    units: Mapping[str, str],
    advice: Mapping[str, str],
) -> bytes:
    labels = (NORMAL, *detector.faults, "")
    period, gap, grace = basis.sampling
    groups = {
        "profile": basis.profile._asdict(),
        "normal": {"moments": basis.normal.moments.sums, "noise": basis.normal.noise},
        "gaussian": detector.gaussian._asdict(),
        "limits": detector.limits._replace(span=period * detector.limits.span)._asdict(),
        "detector": {
            "projection": detector.projection,
            "clusters": detector.clusters,
            "spans": period * np.array(basis.spans),
        },
        "map": detector.map.to_arrays(),
        "signatures": detector.signatures._asdict(),
        "paths": detector.paths._asdict(),
        "legend": vars(legend),
        "examples": _pack(basis.excerpts.examples, len(basis.sensors), labels),
        "approaches": _pack(basis.excerpts.lead_ups, len(basis.sensors), labels),
    }
    arrays = {
        f"{group}.{name}": array for group, members in groups.items() for name, array in members.items()
    }
    header = msgspec.json.encode(
        _Header(
            basis.sensors,
            detector.faults,
            dict(units),
            dict(advice),
            basis.settings.model_dump(),
            summary,
            period,
            gap if math.isfinite(gap) else None,
            grace,
            {name: (array.dtype.str, array.shape) for name, array in arrays.items()},
        ),
        enc_hook=lambda value: value.tolist(),
    )
    parts = [
        _PREAMBLE.pack(_MAGIC, VERSION, len(header)),
        header,
        *(each.tobytes() for each in arrays.values()),
    ]
    content = b"".join(parts)
    check_size(len(content) + _CHECKSUM_BYTES)
    return content + hashlib.sha256(content).digest()


def version_of(content: bytes) -> int:
    return int(_PREAMBLE.unpack_from(content)[1])


def decode(content: bytes) -> tuple[Basis, Detector, Legend, Summary, dict[str, str], dict[str, str]]:
    check_size(len(content))
    if not content.startswith(_MAGIC) or len(content) < _PREAMBLE.size:
        raise ModelFileError("This is not a somwatch model. Make one with `somwatch train`.")
    _, version, length = _PREAMBLE.unpack_from(content)
    if version > VERSION:
        raise ModelFileError(
            f"The model has format {version}, and this somwatch reads up to {VERSION}. Upgrade it."
        )
    body = memoryview(content)[:-_CHECKSUM_BYTES]
    if hashlib.sha256(body).digest() != content[-_CHECKSUM_BYTES:]:
        raise ModelFileError("The model is truncated or damaged: its checksum does not match. Copy it again.")
    try:
        header = msgspec.json.decode(body[_PREAMBLE.size : _PREAMBLE.size + length], type=_Header)
        arrays = _read_arrays(header, body[_PREAMBLE.size + length :])
        return _build(header, model_from_format_1(arrays, header.period_s) if version == 1 else arrays)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise ModelFileError(f"The model is inconsistent: {error}") from None


def _require(fine: object, otherwise: str) -> None:
    if not fine:
        raise ValueError(otherwise)


def _read_arrays(header: _Header, body: memoryview) -> Arrays:
    arrays, offset = {}, 0
    for name, (kind, shape) in header.arrays.items():
        _require(kind in _TYPES and len(shape) <= 3 and min(shape, default=0) >= 0, f"{name} has a bad type.")
        array = np.frombuffer(body, kind, math.prod(shape), offset).reshape(shape).copy()
        _require(name in _MAY_HOLD_NAN or np.isfinite(array).all(), f"{name} is not finite.")
        arrays[name], offset = array, offset + array.nbytes
    return arrays


def _forms(sensors: int, faults: int, charts: int, units: int, axes: int) -> dict[str, tuple[Any, ...]]:
    """The type and shape that each array must have."""
    wide, window = padded_size(sensors), (p.LAGS + 1) * sensors + 1
    return {
        **{f"profile.{name}": ("<f8", sensors) for name in Profile._fields},
        "normal.moments": ("<f8", window, window),
        "normal.noise": ("<f8", sensors),
        "gaussian.imputation": ("<f4", p.LAGS * sensors, wide),
        "gaussian.predictor": ("<f4", p.LAGS * sensors + 1, wide),
        **{f"gaussian.{view}_precision": ("<f4", sensors, wide) for view in ("dynamic", "static")},
        **{
            f"gaussian.{name}": ("<f4", sensors) for name in ("dynamic_deviation", "mean", "static_deviation")
        },
        **{f"limits.{name}": ("<f4", charts, max(sensors, 2)) for name in ("centre", "width")},
        **{f"limits.{name}": ("<f4", sensors) for name in ("shewhart", "static_scale")},
        "limits.statistic": ("<i4", charts),
        "limits.span": ("<f8", charts),
        "detector.spans": ("<f8", len(Spans._fields)),
        "detector.projection": ("<f4", FEATURES * sensors, padded_size(axes)),
        "signatures.votes": ("<f4", units, faults),
        "signatures.dynamic": ("<f4", faults, window, wide),
        "signatures.static": ("<f4", faults, sensors + 1, wide),
        "signatures.log_deviation": ("<f4", faults, 2),
        "signatures.limit": ("<f4", faults),
        "paths.direction": ("<f4", sensors + 1, padded_size(faults)),
        "paths.pull": ("<f4", sensors + 1, padded_size(2 * faults)),
        "paths.whitener": ("<f4", sensors + 1, wide),
        "paths.speed": ("<f8", faults, 2, len(POWERS)),
        "paths.noise": ("<f8", faults),
        "paths.prior": ("<f8", faults, len(POWERS)),
        **dict.fromkeys(("detector.clusters", "legend.classes", "legend.hits"), ("<i4", units)),
        "legend.values": ("<f8", units, sensors),
    }


def _build(
    header: _Header, arrays: Arrays
) -> tuple[Basis, Detector, Legend, Summary, dict[str, str], dict[str, str]]:
    def group(prefix: str) -> dict[str, Any]:
        return {
            name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")
        }

    sensors, faults = header.sensors, header.faults
    _require(0 < len(set(sensors)) == len(sensors) <= MOST_SENSORS, "its sensors are repeated or too many.")
    _require(len(faults) <= MOST_FAULTS, "it has too many faults.")
    som = Map.from_arrays(group("map"))
    for name, form in _forms(
        len(sensors), len(faults), len(arrays["limits.span"]), *som.weights.shape
    ).items():
        _require((arrays[name].dtype.str, *arrays[name].shape) == form, f"{name} has the wrong shape.")
    for name in ("profile.scale", "normal.noise", "limits.width", "gaussian.static_deviation"):
        _require((arrays[name] > 0).all(), f"{name} is not positive.")
    _require(np.isin(arrays["limits.statistic"], list(Statistic)).all(), "a chart is of an unknown kind.")
    legend = Legend(**group("legend"))
    _require(np.isin(legend.classes, range(len(faults) + 1)).all(), "a unit has an unknown label.")
    _require(legend.hits.min() >= 0 and arrays["detector.clusters"].min() >= 0, "a count is negative.")
    _require(header.period_s > 0 and arrays["normal.moments"][-1, -1] >= 1, "it learned from nothing.")

    settings = Settings.from_mapping(header.settings)
    condition = parse_condition(settings.run_condition)
    running(condition, sensors, np.empty((0, len(sensors))))  # refuses a condition on other sensors
    labels = (NORMAL, *faults, "")
    excerpts = Excerpts(
        _unpack(group("examples"), sensors, labels), _unpack(group("approaches"), sensors, labels)
    )
    _require(excerpts.faults == faults and excerpts.of(NORMAL), "its examples do not match its faults.")
    _require(
        tuple(fault.name for fault in header.summary.faults) == faults, "its summary names other faults."
    )
    sampling = Sampling(header.period_s, math.inf if header.gap_s is None else header.gap_s, header.grace_s)
    profile, gaussian, limits = (
        Profile(**group("profile")),
        Gaussian(**group("gaussian")),
        ControlLimits(**group("limits")),
    )
    limits = limits._replace(span=_in_readings(limits.span, sampling))
    spans = Spans(*_in_readings(arrays["detector.spans"], sampling).tolist())
    normal = Normal(Moments(arrays["normal.moments"]), arrays["normal.noise"], gaussian, limits)
    basis = Basis(sensors, settings, sampling, spans, profile, normal, excerpts)
    detector = basis.detector(
        arrays["detector.projection"],
        som,
        arrays["detector.clusters"],
        Signatures(**group("signatures")),
        Paths(**group("paths")),
    )
    return basis, detector, legend, header.summary, header.units, header.advice


def _in_readings(seconds: Doubles, sampling: Sampling) -> Doubles:
    return np.maximum(np.rint(seconds / sampling.period), 1)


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
    whole = values.shape[1:] == (len(sensors),) and times.shape == codes.shape == values.shape[:1]
    typed = values.dtype == times.dtype == np.float64 and codes.dtype == np.int32
    _require(whole and typed and np.isin(codes, range(len(labels))).all(), "its examples are malformed.")
    _require(cuts[0] == 0 and len(cuts) < 100_000 and (np.diff(cuts) > 0).all(), "its examples overlap.")
    names = np.array(labels, dtype=object)[codes]
    return tuple(
        Recording(
            sensors, values[a:b], None if np.isnan(times[a]) else times[a:b], names[a:b], name=names[b - 1]
        )
        for a, b in pairwise(cuts)
    )

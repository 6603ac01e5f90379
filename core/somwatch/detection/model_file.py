"""The model file: a JSON header, raw arrays and a checksum. Reading trusts none of it.

    b"SOMWATCH" | version, uint32 | header length, uint32 | header | arrays | SHA-256 of all before it

Numbers are little-endian. `model_arrays.py` says which arrays there are.
"""

import hashlib
import math
import struct
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from somwatch.detection.assembly import Basis, Legend
from somwatch.detection.detector import Detector
from somwatch.detection.history import MOST_FAULTS, MOST_SENSORS
from somwatch.detection.migrations import model_from_format_1
from somwatch.detection.model_arrays import Arrays, Outline, from_arrays, require, to_arrays
from somwatch.detection.settings import Settings
from somwatch.detection.summary import Summary
from somwatch.detection.timing.sampling import Sampling
from somwatch.errors import ModelFileError
from somwatch.som.compiled import aligned

VERSION = 2
MOST_BYTES = 256 * 2**20  # a model must fit in one Redis value to be served

_MAGIC = b"SOMWATCH"
_PREAMBLE = struct.Struct("<8sII")
_CHECKSUM_BYTES = 32
_TYPES = ("<f8", "<f4", "<i8", "<i4")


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
    assets: tuple[str, ...] = ()  # that have baselines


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
    arrays, (period, gap, grace) = to_arrays(basis, detector, legend), basis.sampling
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
            tuple(basis.baselines),
        ),
        enc_hook=lambda value: value.tolist(),
    )
    preamble = _PREAMBLE.pack(_MAGIC, VERSION, len(header))
    content = b"".join([preamble, header, *(each.tobytes() for each in arrays.values())])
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
        outline, arrays = _outline(header), _read_arrays(header, body[_PREAMBLE.size + length :])
        parts = from_arrays(outline, model_from_format_1(outline, arrays) if version == 1 else arrays)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise ModelFileError(f"The model is inconsistent: {error}") from None
    return *parts, header.summary, header.units, header.advice


def _outline(header: _Header) -> Outline:
    sensors, faults = header.sensors, header.faults
    require(0 < len(set(sensors)) == len(sensors) <= MOST_SENSORS, "its sensors are repeated or too many.")
    require(len(faults) <= MOST_FAULTS, "it has too many faults.")
    require(
        tuple(fault.name for fault in header.summary.faults) == faults, "its faults do not match its summary."
    )
    require(header.period_s > 0, "its sampling period is not positive.")
    sampling = Sampling(header.period_s, math.inf if header.gap_s is None else header.gap_s, header.grace_s)
    return Outline(sensors, faults, header.assets, Settings.from_mapping(header.settings), sampling)


def _read_arrays(header: _Header, body: memoryview) -> Arrays:
    arrays, offset = {}, 0
    for name, (kind, shape) in header.arrays.items():
        require(kind in _TYPES and len(shape) <= 3 and min(shape, default=0) >= 0, f"{name} has a bad type.")
        arrays[name] = aligned(np.frombuffer(body, kind, math.prod(shape), offset).reshape(shape))
        offset += arrays[name].nbytes
    return arrays

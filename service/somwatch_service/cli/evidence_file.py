"""An alarm's evidence, as the service exports it, made into a recording to teach from."""

from pathlib import Path

import msgspec
import numpy as np

from somwatch.errors import InputError
from somwatch.recordings import Recording


class _Sensor(msgspec.Struct):
    sensor: str
    actual: list[float | None]


class _Trend(msgspec.Struct):
    t: list[float]
    sensors: list[_Sensor]


class _Evidence(msgspec.Struct):
    trend: _Trend
    during: list[bool]


def read_evidence(path: Path, label: str) -> Recording:
    """The alarm's rows get the label, and those that lead up to it none."""
    remedy = "Export it with `somwatch alarms evidence ID`."
    try:
        evidence = msgspec.json.decode(path.read_bytes(), type=_Evidence)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not an alarm's evidence ({error}). {remedy}") from None
    times, sensors = evidence.trend.t, evidence.trend.sensors
    if {len(evidence.during), *(len(sensor.actual) for sensor in sensors)} != {len(times)} or not sensors:
        raise InputError(f"{path.name} lacks some of its readings. {remedy}")
    return Recording(
        tuple(sensor.sensor for sensor in sensors),
        np.array([sensor.actual for sensor in sensors], np.float64).T.copy(),
        np.array(times),
        np.where(evidence.during, label, "").astype(object),
        name=path.name,
    )

"""An alarm's evidence, as the service exports it, made into a recording to teach from."""

from pathlib import Path

import msgspec
import numpy as np

from somwatch import Model
from somwatch.detection.normal.baselines import Baseline
from somwatch.errors import InputError
from somwatch.recordings import Recording
from somwatch.recordings.recording import DEFAULT_ASSET


class _Sensor(msgspec.Struct):
    sensor: str
    actual: list[float | None]


class _Trend(msgspec.Struct):
    t: list[float]
    sensors: list[_Sensor]


class _Alarm(msgspec.Struct):
    asset: str = DEFAULT_ASSET


class _Baseline(msgspec.Struct):
    offsets: dict[str, float]
    rows: int


class _Evidence(msgspec.Struct):
    trend: _Trend
    during: list[bool]
    alarm: _Alarm = msgspec.field(default_factory=_Alarm)
    baseline: _Baseline | None = None


def is_evidence(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(100).lstrip().startswith(b"{")


def read_evidence(path: Path, label: str, model: Model) -> tuple[Recording, dict[str, Baseline]]:
    """The episode, and the baseline that its asset had in the service, by that asset's name.

    The alarm's rows get the label, and those that lead up to it none.
    """
    remedy = "Export it with `somwatch alarms evidence ID`."
    try:
        evidence = msgspec.json.decode(path.read_bytes(), type=_Evidence)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not an alarm's evidence ({error}). {remedy}") from None
    times, sensors, asset = evidence.trend.t, evidence.trend.sensors, evidence.alarm.asset
    if {len(evidence.during), *(len(sensor.actual) for sensor in sensors)} != {len(times)} or not sensors:
        raise InputError(f"{path.name} lacks some of its readings. {remedy}")
    episode = Recording(
        tuple(sensor.sensor for sensor in sensors),
        np.array([sensor.actual for sensor in sensors], np.float64).T.copy(),
        np.array(times),
        np.where(evidence.during, label, "").astype(object),
        np.full(len(times), asset, dtype=object),
        name=path.name,
    )
    if not (own := evidence.baseline) or not own.rows:
        return episode, {}
    return episode, {
        asset: Baseline(np.array([own.offsets.get(name, 0.0) for name in model.sensors]), own.rows)
    }

"""Matching a recording's columns to a model's sensors by name, and its assets to lines of state."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from somwatch.detection.arrays import Slots
from somwatch.errors import InputError
from somwatch.recordings.names import find_columns
from somwatch.recordings.notes import listed
from somwatch.recordings.recording import Recording


def union_of_sensors(recordings: Sequence[Recording]) -> tuple[str, ...]:
    sensors: list[str] = []
    for recording in recordings:
        places = find_columns(sensors, recording.sensors)
        sensors += [name for name, place in zip(recording.sensors, places, strict=True) if place < 0]
    return tuple(sensors)


def align(recording: Recording, sensors: tuple[str, ...]) -> Recording:
    """The recording with exactly these columns, in the form that kernels take. Differences join its notes."""
    values, notes = np.asarray(recording.values, dtype=np.float64), list(recording.notes)
    if recording.sensors != sensors:
        columns = np.array(find_columns(recording.sensors, sensors))
        if (columns < 0).all():
            raise InputError(
                f"{recording.name} has none of the sensors {listed(sensors, 5)}; "
                f"its columns are {listed(recording.sensors, 5)}."
            )
        values = values.take(columns, axis=1)
        values[:, columns < 0] = np.nan
        if missing := [name for name, column in zip(sensors, columns, strict=True) if column < 0]:
            notes.append(f"{recording.name} lacks these sensors, which count as missing: {listed(missing)}.")
        if extra := [recording.sensors[k] for k in np.setdiff1d(np.arange(len(recording.sensors)), columns)]:
            notes.append(f"{recording.name} has columns that the model does not use: {listed(extra)}.")
    times = None if recording.times is None else np.require(recording.times, np.float64, ["C", "W"])
    values = np.require(values, np.float64, ["C", "W"])
    return replace(recording, sensors=sensors, values=values, times=times, notes=tuple(notes))


class Numbering:
    """Numbers assets in the order in which they first appear."""

    def __init__(self) -> None:
        self.numbers: dict[object, int] = {}

    def slots(self, recording: Recording) -> Slots:
        numbers = self.numbers
        if recording.assets is None:
            return np.full(len(recording), numbers.setdefault(None, len(numbers)), dtype=np.int64)
        return np.array(
            [numbers.setdefault(name, len(numbers)) for name in recording.assets.tolist()], np.int64
        )

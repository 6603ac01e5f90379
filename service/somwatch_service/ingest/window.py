"""The readings of one classify request, as a recording."""

from collections.abc import Sequence
from itertools import chain, cycle
from typing import Any

import numpy as np

from somwatch.errors import InputError
from somwatch.recordings.recording import Recording
from somwatch.values import QualityCode
from somwatch_service.ingest.readings import Reading, parse_time


def window_times(stamps: list[Any]) -> list[float] | None:
    """Seconds since the epoch, or None if no reading has a time."""
    untimed = stamps.count(None)
    if untimed == len(stamps):
        return None
    if untimed:
        raise InputError(f"Reading {stamps.index(None) + 1} has no time. Give every reading one, or none.")
    return [parse_time(stamp) for stamp in stamps]


def window_columns(readings: Sequence[Reading]) -> tuple[str, ...]:
    """The model's sensors that any reading has, and then the names that the model does not know."""
    roles = {id(reading.roles): reading.roles for reading in readings}.values()
    named = chain.from_iterable(role.sensors for role in roles)
    return tuple(dict.fromkeys(chain(named, *(role.others for role in roles))))


def as_recording(readings: Sequence[Reading], assets: Sequence[str], columns: tuple[str, ...]) -> Recording:
    """A row for each reading. Partial ones of one asset and time share a row."""
    times = window_times([reading.fields.get("time") for reading in readings])
    qualities = [reading.qualities() for reading in readings]
    opc_da = {
        asset for asset, codes in zip(assets, qualities, strict=True) if QualityCode.OPC_DA_GOOD in codes
    }
    rows: dict[object, tuple[int, list[Any]]] = {}
    for index, (reading, asset, codes) in enumerate(zip(readings, assets, qualities, strict=True)):
        good = all(code.is_good(asset in opc_da) for code in codes)
        cells = list(reading.cells(columns)) if good else [None] * len(columns)
        key = (asset, times[index]) if times and reading.marked_partial else index
        _, row = rows.setdefault(key, (index, cells))
        if row is not cells:
            row[:] = (
                new if name in reading.roles.sensors else old
                for name, old, new in zip(columns, row, cells, strict=True)
            )
    firsts = [index for index, _ in rows.values()]
    values = map(
        readings[0].sensors.value, cycle(columns), chain.from_iterable(row for _, row in rows.values())
    )
    return Recording(
        columns,
        np.fromiter(values, np.float64).reshape(len(rows), len(columns)),  # None becomes NaN
        None if times is None else np.array(times)[firsts],
        assets=np.array(assets, dtype=object)[firsts],
        name="The request",
    )

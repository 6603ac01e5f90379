"""Packed frames: many rows of doubles in one stream entry, read and written."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from somwatch.errors import InputError
from somwatch.values import is_moment
from somwatch_service.ingest.readings import check_size, field_roles, no_sensor
from somwatch_service.names import MAX_NAME, asset_name

MAX_NAMES_BYTES = 1 << 18
USUAL_NAMES_BYTES = 1 << 15
MAX_FRAME_BYTES = 16 << 20


@dataclass(frozen=True, slots=True)
class Frame:
    """Rows with their times, under the sender's names for the sensors."""

    assets: str | list[str]  # of all rows, or of each
    sensors: tuple[str, ...]
    times: NDArray[np.float64]
    table: NDArray[np.float64]
    id: bytes  # the same in a frame that is sent again; empty if it has none

    def part(self, rows: slice) -> "Frame":
        assets = self.assets if isinstance(self.assets, str) else self.assets[rows]
        return Frame(assets, self.sensors, self.times[rows], self.table[rows], self.id)

    def values(self, sensors: tuple[str, ...]) -> NDArray[np.float64]:
        """The rows in the order of a model's sensors."""
        if sensors == self.sensors:
            return self.table
        named = field_roles(self.sensors, sensors).sensors
        if not named:
            raise no_sensor(self.sensors, sensors)
        places = {name: column for column, name in enumerate(self.sensors)}
        columns = np.array([places[named[sensor]] if sensor in named else -1 for sensor in sensors])
        values = self.table.take(columns, axis=1)
        values[:, columns < 0] = np.nan
        return values


def packed_entry(
    assets: str | list[str], sensors: Sequence[str], times: NDArray[np.float64], values: NDArray[np.float64]
) -> list[str | bytes]:
    """The fields of a packed frame."""
    _check_times(times)
    named = ["asset", assets] if isinstance(assets, str) else ["assets", json.dumps(assets)]
    table = np.column_stack([times, values]).astype("<f8", copy=False)
    return [
        *named,
        "id",
        secrets.token_hex(8),
        "sensors",
        json.dumps(list(sensors)),
        "packed",
        table.tobytes(),
    ]


def unpack(fields: dict[bytes, bytes]) -> Frame:
    data = fields[b"packed"]
    check_size("frame", len(data), MAX_FRAME_BYTES)
    check_size("list of sensors", len(fields[b"sensors"]), MAX_NAMES_BYTES)
    sensors = _sensor_names(fields[b"sensors"])
    width = 8 * (1 + len(sensors))
    if not data or len(data) % width:
        raise InputError(
            f"The frame has {len(data)} bytes, but a row of a time and {len(sensors)} sensors has {width}."
        )
    table = np.frombuffer(data, "<f8").reshape(-1, 1 + len(sensors))
    _check_times(table[:, 0])
    assets: str | list[str]
    if b"assets" in fields:
        named = fields[b"assets"]
        assets = (_usual_names if len(named) <= USUAL_NAMES_BYTES else _names)("assets", named)
        if len(assets) != len(table):
            raise InputError(f"The frame has {len(table)} rows, but names the assets of {len(assets)}.")
    else:
        assets = asset_name(fields[b"asset"].decode(errors="surrogateescape") if b"asset" in fields else None)
    check_size("frame's id", len(fields.get(b"id", b"")), MAX_NAME)
    return Frame(assets, sensors, table[:, 0], table[:, 1:], fields.get(b"id", b""))


@lru_cache(maxsize=32)
def _sensor_names(field: bytes) -> tuple[str, ...]:
    sensors = tuple(_names("sensors", field))
    if len(set(sensors)) < len(sensors):
        raise InputError("The frame names a sensor twice.")
    return sensors


def _names(what: str, field: bytes) -> list[str]:
    try:
        return msgspec.json.decode(field, type=list[str])
    except (msgspec.DecodeError, UnicodeError):
        raise InputError(f"The frame's {what} must be a JSON array of names.") from None


_usual_names = lru_cache(maxsize=16)(_names)  # a gateway names the same assets in frame after frame


def _check_times(times: NDArray[np.float64]) -> None:
    fine = is_moment(times)
    if not fine.all():
        raise InputError(f"A frame's times are seconds since the epoch, which {times[~fine][0]} is not.")

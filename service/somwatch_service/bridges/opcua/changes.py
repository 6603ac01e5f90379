"""A node's value as the stream needs it, and the readings that several of them make."""

import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from asyncua import ua

from somwatch.values import OPC_UA_UNCERTAIN, is_moment

by_time = attrgetter("time")


class NodeChange(NamedTuple):
    """Times are in seconds since the epoch.

    Attributes:
        time: When the stream is to have it.
        value: None unless it is good, and a number or text.
        stamp: Its source time, by which the server's history knows it.
    """

    time: float
    sensor: str
    value: float | str | None
    stamp: float


def status_code(data: ua.DataValue) -> int:
    return data.StatusCode.value if data.StatusCode else 0


def raw_value(data: ua.DataValue) -> Any:
    return data.Value.Value if data.Value else None


def change_of(sensor: str, data: ua.DataValue, before: float | None = None) -> NodeChange:
    """`before` is the source time of the node's last value.

    A status that turns bad often keeps that time, and would be taken for a repeat. It gets the server's.
    """
    stamp = source = _seconds(data.SourceTimestamp)
    if source is None or source == before:
        source = _seconds(data.ServerTimestamp) or time.time()
    value = raw_value(data) if status_code(data) < OPC_UA_UNCERTAIN else None
    usable = float(value) if isinstance(value, int | float) else value if isinstance(value, str) else None
    return NodeChange(source, sensor, usable, stamp or source)


def readings_of(asset: str, changes: Iterable[NodeChange]) -> Iterator[dict[str, Any]]:
    """A partial reading for each run of changes with the same time."""
    for at, together in groupby(changes, by_time):
        values = {change.sensor: change.value for change in together}
        yield values | {"asset": asset, "time": at, "partial": True}


def _seconds(moment: Any) -> float | None:
    """None for no time, which servers also write as the year 1601 or 1970."""
    seconds = moment.timestamp() if moment else 0.0
    return seconds if seconds > 0 and is_moment(seconds) else None

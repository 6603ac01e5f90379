"""Stream entries that look alike, as columns, with no Python for each value."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from somwatch_service.store.entries import match, parse_value
from somwatch_service.store.reader import Entry

_UNUSUAL = frozenset({b"packed", b"partial", b"tag", b"opcua_tag_name"})
FEWEST = 2  # entries for which the short cut is the shorter way
ABSENT = math.inf  # which JSON cannot spell. Such a sensor may be there under a slightly different name
_BAD_JSON = (msgspec.DecodeError, UnicodeError, RecursionError)
_values = itemgetter(slice(1, None, 2))
_floats = msgspec.json.Decoder(list[float]).decode


class Table:
    """Entries that have the same fields in the same order."""

    def __init__(self, keys: tuple[bytes, ...], indices: list[int], fields: list[list[bytes]]) -> None:
        self.indices = np.array(indices)
        self.columns = {key.decode(): column for column, key in enumerate(keys)}
        self._width = len(keys)
        self._cells = list(chain.from_iterable(map(_values, map(fields.__getitem__, indices))))

    def column(self, name: str) -> list[bytes]:
        """Empty if there is no such field."""
        return self._cells[self.columns[name] :: self._width] if name in self.columns else []

    def numbers(self, sensors: tuple[str, ...]) -> NDArray[np.float64]:
        """(entries, sensors)."""
        named, rows, width = match(tuple(self.columns), sensors), len(self.indices), self._width
        chosen = [self.columns[named[sensor]] if sensor in named else width for sensor in sensors]
        cells = self._cells.copy()
        for column in set(range(width)).difference(chosen):
            cells[column::width] = [b"0"] * rows
        table = np.full((rows, width + 1), np.nan)
        if numbers := _plain_numbers(cells):
            table[:, :width] = np.fromiter(numbers, np.float64, len(cells)).reshape(rows, width)
        else:  # so that one dead sensor slows only its own column
            for column in range(width):
                texts = cells[column::width]
                table[:, column] = _plain_numbers(texts) or [
                    parse_value(text.decode(errors="replace")) for text in texts
                ]
        return table.take(chosen, axis=1)


def _plain_numbers(texts: list[bytes]) -> list[float] | None:
    with suppress(*_BAD_JSON):
        numbers = _floats(b"[%b]" % b",".join(texts))
        if len(numbers) == len(texts):  # or else one of them held a comma
            return numbers
    return None


def tables(entries: Sequence[Entry]) -> Iterator[Table]:
    fields = list(map(itemgetter(1), entries))
    keys = fields[0][::2]
    groups: dict[tuple[bytes, ...], list[int]] = defaultdict(list)
    if all(flat[::2] == keys for flat in fields):
        groups[tuple(keys)] = list(range(len(entries)))
    else:
        for index, flat in enumerate(fields):
            groups[tuple(flat[::2])].append(index)
    for shape, indices in groups.items():
        if len(indices) >= FEWEST and _UNUSUAL.isdisjoint(shape):
            with suppress(UnicodeError):  # in a field's name
                yield Table(shape, indices, fields)


class Objects:
    """JSON objects as columns. One that is not plain has no values, and so goes the long way."""

    def __init__(self, payloads: list[bytes], sensors: tuple[str, ...]) -> None:
        kind, parse = _json_reader(sensors)
        try:
            objects = list(map(parse, payloads))
        except _BAD_JSON:
            objects = [kind()] * len(payloads)
            for index, payload in enumerate(payloads):
                with suppress(*_BAD_JSON):
                    objects[index] = parse(payload)
        width = len(sensors) + 2
        flat = list(chain.from_iterable(map(msgspec.structs.astuple, objects)))
        self.sensors = sensors
        self.assets, self.stamps = flat[0 :: width + 1], flat[1 :: width + 1]
        flat[0 :: width + 1] = flat[1 :: width + 1] = [0.0] * len(objects)
        self.values = np.fromiter(flat, np.float64, len(flat)).reshape(len(objects), -1)[:, 3:]


@lru_cache(maxsize=256)
def _json_reader(sensors: tuple[str, ...]) -> tuple[Any, Any]:
    """A type that msgspec fills straight from JSON, and its decoder."""
    fields: list[Any] = [
        ("asset", str | None, None),
        ("time", float | str | None, None),
        ("partial", None, None),
    ]
    names = {f"s{index}": sensor for index, sensor in enumerate(sensors)}
    try:
        numbers = [(name, float | None, ABSENT) for name in names]
        kind = msgspec.defstruct("Reading", fields + numbers, rename=names.get, gc=False)
    except ValueError:  # msgspec takes no name with a quote or a backslash, nor one of the three above
        unreadable = [(name, None, None) for name in names]
        kind = msgspec.defstruct("Reading", fields + unreadable, gc=False)
    return kind, msgspec.json.Decoder(kind).decode

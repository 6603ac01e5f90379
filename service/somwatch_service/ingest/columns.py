"""Stream entries that look alike, as columns, with no Python for each value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from somwatch_service.ingest.entries import Entry
from somwatch_service.ingest.json_readings import NOT_PLAIN
from somwatch_service.ingest.readings import TAG_FIELDS, Sensors, field_roles

_UNUSUAL = frozenset(name.encode() for name in ("packed", "partial", *TAG_FIELDS))
FEWEST = 2  # entries for which the fast path is the shorter way
_values = itemgetter(slice(1, None, 2))
_floats = msgspec.json.Decoder(list[float]).decode


class EntryTable:
    """Entries that have the same fields in the same order."""

    def __init__(self, keys: tuple[bytes, ...], indices: list[int], fields: list[list[bytes]]) -> None:
        self.indices = np.array(indices)
        self.columns = {key.decode(): column for column, key in enumerate(keys)}
        self._width = len(keys)
        self._cells = list(chain.from_iterable(map(_values, map(fields.__getitem__, indices))))

    def column(self, name: str) -> list[bytes]:
        """Empty if there is no such field."""
        return self._cells[self.columns[name] :: self._width] if name in self.columns else []

    def numbers(self, sensors: Sensors) -> NDArray[np.float64]:
        """(entries, sensors)."""
        named, rows, width = (
            field_roles(tuple(self.columns), sensors.names).sensors,
            len(self.indices),
            self._width,
        )
        chosen = [self.columns[named[sensor]] if sensor in named else width for sensor in sensors.names]
        cells = self._cells.copy()
        for column in set(range(width)).difference(chosen):
            cells[column::width] = [b"0"] * rows
        table = np.full((rows, width + 1), np.nan)
        if numbers := _plain_numbers(cells):
            table[:, :width] = np.fromiter(numbers, np.float64, len(cells)).reshape(rows, width)
        else:  # so that one dead sensor slows only its own column
            for sensor, name in named.items():
                texts = self.column(name)
                read: Iterator[Any] = (sensors.value(sensor, text.decode(errors="replace")) for text in texts)
                table[:, self.columns[name]] = _plain_numbers(texts) or list(read)  # None becomes NaN
        return table.take(chosen, axis=1)


def _plain_numbers(texts: list[bytes]) -> list[float] | None:
    with suppress(*NOT_PLAIN):
        numbers = _floats(b"[%b]" % b",".join(texts))
        if len(numbers) == len(texts):  # or else one of them held a comma
            return numbers
    return None


def tables(entries: Sequence[Entry]) -> Iterator[EntryTable]:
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
                yield EntryTable(shape, indices, fields)

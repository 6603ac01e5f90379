"""Trends as Redis has them: for each asset a head, a list for each part, and a list of changes.

An item of a part's list is the tag of its columns, and then any number of records.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import msgspec
import numpy as np

from somwatch_service.store.keys import Keys
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction
from somwatch_service.trends.records import TrendColumns, TrendPart, TrendTable, record_type

ITEM_BYTES = 65_000  # just under one of the allocator's sizes
CHANGES_KEPT = 200
_TAG_BYTES = 8


class TrendHead(msgspec.Struct, array_like=True):
    """How far an asset's stored trend goes. It is written with the records, so a replay adds none twice.

    Attributes:
        readings: The number of the last live reading in it,
        past: and of the last from an earlier time.
        clock: The time of that live reading.
        memory: What else the worker needs to go on from there.
        sizes: The bytes of each part.
    """

    readings: int
    past: int
    clock: float
    memory: bytes
    model: str
    baseline: str | None
    sizes: tuple[int, ...] = (0,) * len(TrendPart)


@dataclass(frozen=True)
class JudgingChange:
    """The first reading that was judged by another model, or against another baseline."""

    kind: Literal["model", "baseline"]
    time: float
    label: str


decode_head = msgspec.msgpack.Decoder(TrendHead).decode


def items_of(table: TrendTable) -> Iterator[bytes]:
    step = max(1, ITEM_BYTES // table.records.itemsize)
    for start in range(0, len(table.records), step):
        yield table.columns.tag + table.records[start : start + step].data


def tables_of(server: Server, keys: Keys, part: TrendPart, items: Sequence[bytes]) -> list[TrendTable]:
    runs = [
        (tag, b"".join(memoryview(item)[_TAG_BYTES:] for item in run))
        for tag, run in groupby(items, key=lambda item: item[:_TAG_BYTES])
    ]
    columns = {TrendColumns().tag: TrendColumns()}
    if tags := list({tag for tag, _ in runs} - columns.keys()):
        for tag, data in zip(tags, server.call(keys.head, "HMGET", keys.trend_columns, *tags), strict=True):
            columns[tag] = msgspec.json.decode(data, type=TrendColumns)
    return [
        TrendTable(part, columns[tag], np.frombuffer(data, record_type(part, len(columns[tag].sensors))))
        for tag, data in runs
    ]


def read_tables(server: Server, keys: Keys, asset: str, part: TrendPart) -> list[TrendTable]:
    return tables_of(server, keys, part, server.call(keys.head, "LRANGE", keys.trend(asset, part), 0, -1))


class TrendWrites:
    """Changes to trends, gathered for one commit."""

    def __init__(self, keys: Keys) -> None:
        self.size = 0  # bytes
        self._keys = keys
        self._lists: list[tuple[str, bool, list[bytes]]] = []
        self._changes: list[tuple[str, JudgingChange]] = []
        self._columns: dict[bytes, TrendColumns] = {}
        self._heads: list[str | bytes] = []

    def add(self, asset: str, part: TrendPart, tables: Sequence[TrendTable], afresh: bool = False) -> int:
        """Append records, or with `afresh` put them in place of all others. Gives their bytes."""
        items = [item for table in tables for item in items_of(table)]
        for table in tables:
            self._columns[table.columns.tag] = table.columns
        self._lists.append((self._keys.trend(asset, part), afresh, items))
        self.size += (size := sum(map(len, items)))
        return size

    def head(self, asset: str, head: TrendHead, changes: Sequence[JudgingChange]) -> None:
        self._heads += asset, (encoded := msgspec.msgpack.encode(head))
        self._changes += ((self._keys.trend_changes(asset), change) for change in changes)
        self.size += len(encoded)

    def write(self, commit: Transaction) -> None:
        for key, afresh, items in self._lists:
            if afresh:
                commit.write("DEL", key)
            commit.write_all("RPUSH", key, items)
        for key, change in self._changes:
            commit.write("RPUSH", key, msgspec.json.encode(change))
            commit.write("LTRIM", key, -CHANGES_KEPT, -1)
        for tag, columns in self._columns.items():
            commit.write("HSETNX", self._keys.trend_columns, tag, msgspec.json.encode(columns))
        commit.write_all("HSET", self._keys.trend_heads, self._heads)

"""Writing to the streams: packed frames, which are the fastest way in, and a source's messages."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from somwatch.errors import InputError
from somwatch_service.ingest.entries import json_entry
from somwatch_service.ingest.frames import packed_entry
from somwatch_service.names import asset_name
from somwatch_service.store import DEFAULT_STREAM, Full, Store, Unavailable
from somwatch_service.store.errors import Denied
from somwatch_service.store.inlet import Consignment
from somwatch_service.store.served_tags import ServedTags

FRAME_BYTES = 1 << 18
RETRY_S = 0.2
MOST_HOMES = 100_000  # remembered for one source, whose topics can name any number of assets
Result = TypeVar("Result")


class Publisher:
    """Writes to `stream`, or else to the stream that each asset belongs to.

    A Redis user who may only XADD cannot look that up, and writes to the default stream.

    While Redis is full or unreachable, `send` keeps trying for `patience_s` and then raises. A frame whose
    reply was lost is sent again, with the same id, and the worker takes it once.
    """

    def __init__(self, redis: str | Store, stream: str | None = None, patience_s: float = 60) -> None:
        self._store = Store.connect(redis) if isinstance(redis, str) else redis
        self._stream, self._patience_s = stream, patience_s
        self._homes: dict[str, str] = {}
        self._stamped = -math.inf
        self._reached = False

    def send(
        self,
        asset: str | Iterable[str],
        sensors: Sequence[str],
        values: ArrayLike,
        times: ArrayLike | None = None,
    ) -> None:
        """Send rows in order.

        Args:
            asset: The asset of all rows, or of each.
            values: (rows, sensors). NaN is a missing value.
            times: (rows,) seconds since the epoch. By default now, with rows a microsecond apart.
        """
        table = np.atleast_2d(np.asarray(values, np.float64))
        if table.ndim != 2 or table.shape[1] != len(sensors):
            raise InputError(f"The values have shape {table.shape}, but there are {len(sensors)} sensors.")
        if times is None:
            # No wider, or a long file would run ahead of the clock, and the next would seem to go back.
            times = max(time.time(), self._stamped + 1e-6) + 1e-6 * np.arange(len(table))
            self._stamped = times.max(initial=self._stamped)
        stamps = np.atleast_1d(np.asarray(times, np.float64))
        assets = [asset] * len(table) if isinstance(asset, str) else list(asset)
        if not stamps.shape == (len(table),) == (len(assets),):
            raise InputError(f"There are {len(table)} rows, {stamps.size} times and {len(assets)} assets.")

        if new := [asset_name(name) for name in set(assets) - self._homes.keys()]:
            stream = self._stream
            self._homes |= dict.fromkeys(new, stream) if stream else self._patiently(partial(self._find, new))
        by_stream = defaultdict(list)
        for row, name in enumerate(assets):
            by_stream[self._homes[name]].append(row)
        size = max(1, FRAME_BYTES // (8 + 8 * len(sensors)))
        for home, rows in by_stream.items():
            for chosen in (rows[start : start + size] for start in range(0, len(rows), size)):
                names = [assets[row] for row in chosen]
                whose = names[0] if len(set(names)) == 1 else names
                fields = packed_entry(whose, sensors, stamps[chosen], table[chosen])
                self._patiently(partial(self._store.add_entries, home, [fields]))
                self._reached = True

    def _find(self, assets: list[str]) -> dict[str, str]:
        try:
            return self._store.homes(assets)
        except Denied:
            return dict.fromkeys(assets, DEFAULT_STREAM)

    def _patiently(self, call: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + self._patience_s
        while True:
            try:
                return call()
            except Denied as denial:
                stream = self._stream or f"{DEFAULT_STREAM}, unless it names another stream"
                raise Denied(f"{denial}. A publisher needs XADD on {stream}.") from denial
            except Unavailable as error:
                # A server that has never taken a frame is more likely a wrong address than an outage.
                if time.monotonic() > deadline or not (self._reached or isinstance(error, Full)):
                    raise
            time.sleep(RETRY_S)


class Parcel(NamedTuple):
    """What came of one message from a source.

    Attributes:
        origin: Where it came from, such as a topic, and `content` what it was, for a dead letter.
        refusal: Why it cannot be used, if it cannot.
        receipt: Its fingerprint, if the source may send it again.
        again: Whether the source may have sent it before.
    """

    readings: Sequence[Mapping[str, Any]]
    origin: str = ""
    content: bytes = b""
    refusal: str | None = None
    receipt: bytes = b""
    again: bool = False


class SourcePublisher:
    """Writes a source's messages to their assets' streams, each exactly once.

    While Redis is full or unreachable, each method calls `wait` with the error and then tries again. `wait`
    passes some time, or raises to give up.
    """

    def __init__(self, store: Store, source: str, bridge: str, wait: Callable[[Unavailable], None]) -> None:
        self._store, self._wait = store, wait
        self._inlet, self._tags = store.inlet(source, bridge), ServedTags(store)
        self._homes: dict[str, str] = {}
        self._written: Mapping[str, set[bytes]] = {}

    def resume(self) -> bytes | None:
        """The cursor of the last write by any bridge. Call it whenever the source may start to repeat."""
        cursor, self._written = self._patiently(lambda: self._inlet.load(self._store.streams()))
        return cursor

    def send(self, parcels: Sequence[Parcel], cursor: bytes) -> list[str]:
        """Write readings, with the cursor that follows them. Gives the reasons for any dead letters."""
        consignments = self._patiently(partial(self._sorted, parcels))
        for stream, consignment in consignments.items():
            self._patiently(self._inlet.prepare(stream, consignment, cursor))
        return [reason for consignment in consignments.values() for reason, _ in consignment.refused]

    def _sorted(self, parcels: Sequence[Parcel]) -> dict[str, Consignment]:
        streams = self._store.streams()
        by_stream: dict[str, Consignment] = defaultdict(Consignment)
        for parcel in parcels:
            entries: dict[str, list[bytes]] = defaultdict(list)
            refusal = parcel.refusal
            for reading in parcel.readings:
                try:
                    for stream, data in self._entries(reading, streams):
                        entries[stream].append(data)
                except InputError as error:
                    refusal = str(error)
            for stream in {*entries, streams[0]} if refusal else entries:
                if parcel.again and parcel.receipt in self._written.get(stream, ()):
                    continue
                consignment = by_stream[stream]
                consignment.entries += entries.get(stream, ())
                if parcel.receipt:
                    consignment.receipts.append(parcel.receipt)
                if refusal and stream == streams[0]:
                    consignment.refused.append((f"{parcel.origin}: {refusal}", parcel.content))
        return by_stream or {streams[0]: Consignment()}  # the cursor has moved all the same

    def _entries(self, reading: Mapping[str, Any], streams: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        if len(streams) == 1:
            yield streams[0], json_entry(reading)[1]
            return
        router = self._tags.router()
        split = router.parts(asset_name(reading.get("asset")), reading) if router else None
        for asset, data in map(json_entry, [p.by_tag for p in split[0]] if split and split[0] else [reading]):
            if self._homes.get(asset) not in streams:
                if len(self._homes) >= MOST_HOMES:
                    self._homes.clear()
                self._homes |= self._store.homes([asset])
            yield self._homes[asset], data

    def _patiently(self, call: Callable[[], Result]) -> Result:
        while True:
            try:
                return call()
            except Unavailable as error:
                self._wait(error)

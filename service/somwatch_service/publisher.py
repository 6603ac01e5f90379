"""Sending readings as packed frames, the fastest way in."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from somwatch.errors import InputError
from somwatch_service.ingest.frames import packed_entry
from somwatch_service.names import asset_name
from somwatch_service.store import Full, Store, Unavailable

FRAME_BYTES = 1 << 18
RETRY_S = 0.2
Result = TypeVar("Result")


class Publisher:
    """Writes to `stream`, or else to the stream that each asset belongs to.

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
            self._homes |= (
                dict.fromkeys(new, stream) if stream else self._patiently(partial(self._store.homes, new))
            )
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

    def _patiently(self, call: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + self._patience_s
        while True:
            try:
                return call()
            except Unavailable as error:
                # A server that has never taken a frame is more likely a wrong address than an outage.
                if time.monotonic() > deadline or not (self._reached or isinstance(error, Full)):
                    raise
            time.sleep(RETRY_S)

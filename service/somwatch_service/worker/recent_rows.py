"""Each asset's latest readings with their verdicts, for its trail and for the lead-up to an alarm."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from somwatch import Model
from somwatch_service.store.trails import FIGURES, TrailRows, as_bytes, row_type
from somwatch_service.trends.records import origins_of, widened
from somwatch_service.worker.arrays import grown
from somwatch_service.worker.tally import CompactRings, WholeRings

WHOLE_BYTES = 8 << 20  # for one model's assets. More of them keep only what the evidence needs


class RecentRows:
    """A small fleet keeps `size` rows an asset, as Redis has them. A larger one keeps half as many, packed:
    values to seven digits, which is all that the detector uses, and expected values to three.
    """

    def __init__(self, model: Model, tag: int, size: int) -> None:
        profile, sensors = model.basis.profile, len(model.sensors)
        self.type, self._tag = row_type(sensors), tag
        self._ring = np.zeros((0, size), self.type)
        self._firsts = np.zeros(0, np.int64)  # by slot: the last reading that came before it
        self.compact = CompactRings(
            origins=origins_of(profile.centre, profile.scale),
            centre=np.array(profile.centre, np.float64),
            per_scale=1 / np.array(profile.scale, np.float64),
            times=np.zeros((0, size // 2)),
            figures=np.zeros((0, size // 2, len(FIGURES) - 1), np.float32),
            values=np.zeros((0, size // 2, sensors), np.float32),
            expected=np.zeros((0, size // 2, sensors), np.uint16),
        )
        self.whole = self._fields()

    @property
    def size(self) -> int:
        return int((self.compact.times if len(self.compact.times) else self._ring).shape[1])

    def add(self, slot: int, counts: NDArray[np.int64]) -> None:
        """Make room for another slot. `counts` has the number of each one's latest reading."""
        if slot == len(self._firsts):
            self._firsts = grown(self._firsts, 2 * slot + 2)
        self._firsts[slot] = counts[slot]
        room = 8 * slot + 2 if slot < 1000 else 2 * slot
        if len(self.compact.times):
            if slot == len(self.compact.times):
                self._grow_compact(room)
        elif slot == len(self._ring):
            most = WHOLE_BYTES // (self._ring.shape[1] * self.type.itemsize)
            if slot < most:
                self._ring = grown(self._ring, min(most, room))
            else:
                others = np.arange(slot)
                kept = self.rows(others, 0 * others, counts[others])
                self._grow_compact(room)
                for other, rows in enumerate(kept):
                    self._pack(other, rows)
                self._ring = np.zeros((1, 2), self.type)  # an empty one would have the kernel compiled again
            self.whole = self._fields()

    def rows(
        self, slots: NDArray[np.intp], afters: NDArray[np.int64], lasts: NDArray[np.int64]
    ) -> list[TrailRows]:
        """For each slot, a copy of those after one reading's number. `lasts` are the slots' latest."""
        size = self.size
        counts = np.clip(lasts - np.maximum(afters, self._firsts[slots]), 0, size)
        ends = np.cumsum(counts)
        numbers = np.arange(1, counts.sum() + 1) + np.repeat(lasts - ends, counts)
        places, compact = (np.repeat(slots, counts), numbers % size), self.compact
        if not len(compact.times):
            rows: TrailRows = as_bytes(self._ring)[places].view(self.type)
        else:
            rows = np.zeros(len(numbers), self.type)
            rows["reading"], figures = numbers, rows["figures"]
            figures[:, 0], figures[:, 1:] = compact.times[places], compact.figures[places]
            rows["values"] = widened(compact.values[places], compact.origins)
            rows["expected"] = compact.expected[places].view(np.float16) / compact.per_scale + compact.centre
        rows["tag"] = self._tag
        return [rows[start:end] for start, end in pairwise([0, *ends.tolist()])]

    def _grow_compact(self, size: int) -> None:
        names = CompactRings._fields[3:]
        self.compact = self.compact._replace(
            **{name: grown(getattr(self.compact, name), size) for name in names}
        )

    def _pack(self, slot: int, rows: TrailRows) -> None:
        compact = self.compact
        rows = rows[-compact.times.shape[1] :]
        places = slot, rows["reading"] % compact.times.shape[1]
        with np.errstate(over="ignore"):
            compact.times[places], compact.figures[places] = rows["figures"][:, 0], rows["figures"][:, 1:]
            compact.values[places] = rows["values"] - compact.origins
            compact.expected.view(np.float16)[places] = (
                rows["expected"] - compact.centre
            ) * compact.per_scale

    def _fields(self) -> WholeRings:
        return WholeRings(*(self._ring[name] for name in WholeRings._fields))

"""The part of a model's assets' trends that Redis lacks, from when it is folded until it is taken."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch import Model
from somwatch.detection.verdicts import State, Verdicts
from somwatch_service.store.records import SavedAsset
from somwatch_service.store.trend_lists import TrendHead
from somwatch_service.trends.latest import UNFOLDED_ROWS, model_number
from somwatch_service.trends.records import (
    COUNT,
    EXPECTED,
    GAP_STEPS,
    HEALTH,
    MEAN,
    RUN_ROWS,
    STATS,
    WIDTHS_S,
    Records,
    TrendColumns,
    TrendPart,
    TrendTable,
    origins_of,
    record_type,
)
from somwatch_service.worker import folding as f
from somwatch_service.worker.arrays import grown

FIRST_ROOM = 256  # buckets, and samples


class TrendParcel(NamedTuple):
    """What one asset's trend has gained. `resumed` is the time of its first live reading, or NaN."""

    tables: tuple[TrendTable, ...]  # one of each part
    head: TrendHead
    resumed: float


class TrendBuffer:
    def __init__(self, label: str, model: Model) -> None:
        profile = model.basis.profile
        self.origins = origins_of(profile.centre, profile.scale)
        self._label = label
        self._rules = f.FoldingRules(self.origins, model.period_s or 1.0, WIDTHS_S, GAP_STEPS, RUN_ROWS)
        self._columns = TrendColumns(model.sensors, tuple(self.origins.tolist()))
        self._memory = np.zeros((0, f.MEMORY_SIZE))
        self._taken = np.zeros((0, 2))  # FOLDED, as of each asset's last parcel
        self._waiting = self._room()

    def add(self, slot: int, saved: SavedAsset, head: TrendHead | None) -> None:
        if slot == len(self._memory):
            self._memory, self._taken = (grown(each, 2 * slot + 2) for each in (self._memory, self._taken))
        memory = self._memory[slot]
        memory[f.CLOCK : f.CLOCK + 2] = memory[f.RESUMED] = np.nan
        memory[f.RUN_AT], memory[f.OPEN : f.OPEN + 2] = -np.inf, -1
        memory[f.FOLDED : f.FOLDED + 2] = memory[f.SEEN : f.SEEN + 2] = saved.readings, saved.past
        if head:
            memory[: f.STORED] = np.frombuffer(head.memory, "<f8")
        self._taken[slot] = memory[f.FOLDED : f.FOLDED + 2] if head else -1

    def end_replay(self) -> None:
        """Whatever comes now is new, even if entries were trimmed and the counts have fallen short."""
        self._memory[:, f.FOLDED : f.FOLDED + 2] = self._memory[:, f.SEEN : f.SEEN + 2]

    def fold(self, slots: NDArray[np.int64], verdicts: Verdicts, detail: f.Detail) -> None:
        v, row = verdicts, 0
        alarms = np.where(v.past, v.past_alarm, v.alarms)
        figures = v.bmu, v.score, v.drift_progress, v.actual, v.expected
        rows = f.FoldedRows(slots, v.time, v.interval, v.reason, v.past, v.state, alarms, *figures)
        given = self._rules, detail, self._memory
        while (row := f.fold_rows(rows, row, *given, self._waiting)) < len(slots):
            used, arrays = self._waiting.used, list[Any](self._waiting[1:])
            filled = [used[0]] * 3 + [used[1]] * 2
            larger: Any = (
                grown(a, 4 * len(a)) if len(a) == n else a for a, n in zip(arrays, filled, strict=True)
            )
            self._waiting = f.FoldedArrays(used, *larger)

    @property
    def size(self) -> int:
        """The bytes that are waiting."""
        waiting = self._waiting
        return int(waiting.used[0] * waiting.sums[0].nbytes + waiting.used[1] * waiting.values[0].nbytes)

    def far_behind(self, slot: int) -> bool:
        """Whether its trail cannot make up for what Redis's buckets lack."""
        live, past = self._memory[slot, f.FOLDED : f.FOLDED + 2] - self._taken[slot]
        return bool(live > UNFOLDED_ROWS or past)

    def take(
        self, baselines: Sequence[str | None], only: Sequence[int] | None
    ) -> Iterator[tuple[int, TrendParcel]]:
        """The parcels of some slots, or of all that have news. `baselines` has every slot's."""
        memory, waiting = self._memory[: len(baselines)], self._waiting
        changed = (memory[:, f.FOLDED : f.FOLDED + 2] != self._taken[: len(memory)]).any(axis=1)
        slots = np.flatnonzero(changed) if only is None else np.unique(only)
        if not len(slots):
            return
        buckets, bucket_ends = _claim(waiting.buckets[: waiting.used[0]], slots)
        samples, sample_ends = _claim(waiting.samples[: waiting.used[1]], slots)
        health, sensors = self._buckets(buckets)
        sampled = self._samples(samples)
        memories, none = memory[slots], TrendColumns()
        self._taken[slots] = memories[:, f.FOLDED : f.FOLDED + 2]
        memory[slots, f.OPEN : f.OPEN + 2], memory[slots, f.RESUMED] = -1, np.nan
        if only is None:
            self._waiting = self._room(len(buckets), len(samples))
        for k, (slot, figures) in enumerate(zip(slots.tolist(), memories.tolist(), strict=True)):
            own = slice(bucket_ends[k], bucket_ends[k + 1])
            tables = (
                TrendTable(TrendPart.HEALTH, none, health[own]),
                TrendTable(TrendPart.SENSORS, self._columns, sensors[own]),
                TrendTable(TrendPart.SAMPLES, self._columns, sampled[sample_ends[k] : sample_ends[k + 1]]),
            )
            counts = int(figures[f.FOLDED]), int(figures[f.FOLDED + 1])
            stored = memories[k, : f.STORED].astype("<f8").tobytes()
            head = TrendHead(*counts, figures[f.CLOCK], stored, self._label, baselines[slot])
            yield slot, TrendParcel(tables, head, figures[f.RESUMED])

    def _buckets(self, rows: NDArray[np.intp]) -> tuple[Records, Records]:
        waiting = self._waiting
        found, health = waiting.buckets[rows], np.empty(len(rows), HEALTH)
        sensors = np.empty(len(rows), record_type(TrendPart.SENSORS, len(self.origins)))
        for records, sums in ((health, waiting.health[rows]), (sensors, waiting.sums[rows])):
            records["start"], records["width"], records["readings"] = found[:, f.START : f.READINGS + 1].T
            with np.errstate(invalid="ignore"):
                sums[:, MEAN : EXPECTED + 1] /= sums[:, COUNT, None]
            np.copyto(sums[:, :MEAN], np.nan, where=sums[:, COUNT, None] == 0)
            np.copyto(sums[:, EXPECTED], np.nan, where=sums[:, f.FORESEEN] == 0)
            records["stats"] = sums[:, :STATS]
        health["since"], health["last"], health["bmu"] = found[:, f.SINCE : f.BMU + 1].T
        health["model"], health["seconds"] = model_number(self._label), found[:, f.SECONDS :]
        return health, sensors

    def _samples(self, rows: NDArray[np.intp]) -> Records:
        samples = np.empty(len(rows), record_type(TrendPart.SAMPLES, len(self.origins)))
        samples["time"], samples["run"], samples["onset"] = self._waiting.samples[rows, f.TIME :].T
        samples["values"] = self._waiting.values[rows]
        return samples

    def _room(self, buckets: int = 0, samples: int = 0) -> f.FoldedArrays:
        """For somewhat more than these. It is made anew at each checkpoint, so a burst's is not kept."""
        buckets, samples, sensors = FIRST_ROOM + 2 * buckets, FIRST_ROOM + 2 * samples, len(self.origins)
        return f.FoldedArrays(
            used=np.zeros(2, np.int64),
            buckets=np.empty((buckets, f.SECONDS + len(State))),
            health=np.empty((buckets, STATS + 1, 2), np.float32),
            sums=np.empty((buckets, STATS + 1, sensors), np.float32),
            samples=np.empty((samples, f.ONSET + 1)),
            values=np.empty((samples, sensors), np.float32),
        )


def _claim(waiting: NDArray[np.float64], slots: NDArray[np.intp]) -> tuple[NDArray[np.intp], list[int]]:
    """Mark these slots' rows as taken. Gives them in order of slot, and where each slot's begin and end."""
    owners = waiting[:, f.SLOT].astype(np.intp)
    rows = np.flatnonzero(np.isin(owners, slots))
    rows = rows[np.argsort(owners[rows], kind="stable")]
    waiting[rows, f.SLOT] = -1
    return rows, [0, *np.searchsorted(owners[rows], slots, "right").tolist()]

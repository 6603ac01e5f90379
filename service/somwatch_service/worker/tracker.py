"""The assets that one model serves on one stream, held as arrays with a slot for each."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch import Model
from somwatch.detection.normal.baselines import Baseline
from somwatch.detection.sensors.validation import is_past_limit
from somwatch.detection.verdicts import Verdicts
from somwatch_service.ingest.assembly import InputLayout
from somwatch_service.ingest.intake import Intake
from somwatch_service.ingest.readings import Sensors
from somwatch_service.store import Asset, ModelVersion
from somwatch_service.store.baseline_records import baseline_id
from somwatch_service.store.records import SavedAsset
from somwatch_service.store.trails import FIGURES, RowLayout, TrailRows
from somwatch_service.store.trend_lists import TrendHead
from somwatch_service.worker.arrays import grown, sparse_zeros
from somwatch_service.worker.folding import Detail
from somwatch_service.worker.recent_rows import RecentRows
from somwatch_service.worker.silence import RHYTHM, allowed_silence, follow_pauses
from somwatch_service.worker.tally import (
    DUE,
    LAST_ROW,
    LIVE_AT,
    PAST,
    PAST_STANDING,
    READINGS,
    SILENT,
    SKIPPED,
    STANDING,
    TALLY_SIZE,
    UNCONFIRMED,
    JudgedRows,
    SlotArrays,
    tally_rows,
)
from somwatch_service.worker.trend_buffer import TrendBuffer, TrendParcel
from somwatch_service.worker_options import WorkerOptions

IGNORED_SHOWN, IGNORED_KEPT = 20, 100  # names, the newest first
IGNORED_LENGTH = 100  # characters

# By slot: how far Redis's copies have got. Counts of rows, and the monotonic times of the last writes.
_COPIES = np.dtype(
    [("saved", "i8"), ("shown", "i8"), ("trailed", "i8"), ("shown_at", "f8"), ("trailed_at", "f8")]
)
Slots = NDArray[np.intp]


class NotableRow(NamedTuple):
    """A row that needs attention. The asset's counts and recent rows are as of this row."""

    asset: str
    verdicts: Verdicts
    row: int
    changed: bool


class GivenBaseline(NamedTuple):
    """One that an asset was given in the service, as learned under its model."""

    key: int
    baseline: Baseline


class Tracker:
    def __init__(self, version: ModelVersion, model: Model, options: WorkerOptions) -> None:
        self.model, self.label = model, version.label
        profile = model.basis.profile
        bounds = np.c_[profile.low_limit, profile.high_limit, profile.floor, profile.ceiling].tolist()
        limits = {
            name: partial(is_past_limit, *bounds[j])
            for j, name in enumerate(model.sensors)
            if name in model.settings.sensors
        }
        self.silent_after_s = options.silence_s(model.period_s)
        patience_s = self.silent_after_s / 2  # so that an asset which is still heard is not called silent
        self.layout = InputLayout(
            Sensors.of(model), model.period_s, options.max_age_s(model.period_s), limits, patience_s
        )
        self._learns_pauses = options.no_data_after_s is None
        self.names: list[str] = []
        self._ignored: list[tuple[str, ...]] = []
        self._baseline_ids: list[str | None] = []
        self._states = model.new_states(0)
        self._tally = np.zeros((0, TALLY_SIZE), np.int64)
        self._heard, self._rhythm = np.zeros(0), np.zeros(0, RHYTHM)
        self._copies = np.zeros(0, _COPIES)
        tag = RowLayout(version.label, version.digest, model.sensors).tag
        self._recent = RecentRows(model, tag, options.trail_rows)
        self.row_bytes = self._recent.type.itemsize
        blank = np.full((1, len(model.sensors)), np.nan)
        self._latest = model.advance(model.new_states(1), np.zeros(1, np.int64), np.zeros(1), blank)
        self._columns = [
            f.name for f in fields(Verdicts) if isinstance(getattr(self._latest, f.name), np.ndarray)
        ]
        self._judged = np.zeros(0, bool)  # whether `_latest` holds a verdict of the slot's
        self.trends = TrendBuffer(version.label, model)
        self._grow(2)

    def add(
        self, name: str, saved: SavedAsset, stored: bool, given: GivenBaseline | None, trend: TrendHead | None
    ) -> int:
        """Give an asset a slot. `stored` says that Redis has it as it is."""
        slot = len(self.names)
        if slot == len(self._tally):
            self._grow(slot * 8 if slot < 1000 else slot * 2)  # room that is never written costs no memory
        self.names.append(name)
        self._ignored.append(saved.ignored)
        model = self.model
        state = (
            model.restore(saved.state_key, saved.state, saved.marks) if saved.state else model.new_states(1)
        )
        self._keep_state(slot, np.ravel(state))
        # This model's own state keeps its baseline, which the entries since the checkpoint must meet again.
        if saved.state_key != model.state_key:
            self._give(slot, given)
        self._baseline_ids.append(baseline_id(model.baseline_key(self._states[slot])))
        self._tally[slot, [READINGS, SKIPPED, LAST_ROW]] = saved.readings, saved.skipped, -1
        self._tally[slot, [PAST, LIVE_AT]] = saved.past, int(saved.heard)
        self._heard[slot] = saved.heard
        self._rhythm[slot] = saved.heard, *(saved.rhythm or (saved.heard, 0))
        rows = saved.readings + saved.skipped if stored else -1
        self._copies[slot] = rows, rows, saved.readings, 0, 0
        self._recent.add(slot, self._tally[:, READINGS])
        self.trends.add(slot, saved, trend)
        return slot

    def follow(self, slot: int, given: GivenBaseline | None) -> bool:
        """Judge an asset against this baseline, or with none against its model's. True if that is news."""
        if self._baseline_ids[slot] == (wanted := baseline_id(given.key if given else 0)):
            return False
        self._give(slot, given)
        self._baseline_ids[slot] = wanted
        self._copies["saved"][slot] = self._copies["shown"][slot] = -1
        return True

    def ignore(self, slot: int, names: Sequence[str]) -> None:
        """Show names that an asset has sent, and that fit no sensor."""
        known = self._ignored[slot]
        fit = (name[:IGNORED_LENGTH] for name in names[:IGNORED_KEPT] if name.isprintable())
        if new := dict.fromkeys(name for name in fit if name not in known):
            self._ignored[slot] = (*new, *known)[:IGNORED_KEPT]
            self._copies["saved"][slot] = self._copies["shown"][slot] = -1

    def advance(
        self,
        slots: NDArray[np.int64],
        times: NDArray[np.float64],
        values: NDArray[np.float64],
        now: float,
        detail: Detail,
    ) -> Iterator[NotableRow]:
        """Score rows, pausing at each one that needs attention."""
        verdicts = self.model.advance(self._states, slots, times, values)
        self.trends.fold(slots, verdicts, detail)
        figures = np.array([getattr(verdicts, name) for name in FIGURES], np.float64)
        conditions = verdicts.reason, verdicts.standing, verdicts.past, verdicts.past_alarm
        judged = JudgedRows(slots, *conditions, figures, values, verdicts.expected)
        row, arrays = -1, (SlotArrays(self._tally, self._heard), self._recent.whole, self._recent.compact)
        while True:
            row, changed = tally_rows(judged, row + 1, now, self.silent_after_s, *arrays)
            if row == len(slots):
                break
            yield NotableRow(self.names[slots[row]], verdicts, row, changed)

        touched = np.flatnonzero(self._tally[: len(self.names), LAST_ROW] >= 0)
        last_rows = self._tally[touched, LAST_ROW]
        for name in self._columns:
            getattr(self._latest, name)[touched] = getattr(verdicts, name)[last_rows]
        self._tally[touched, LAST_ROW], self._judged[touched] = -1, True

    def forget_readings(self) -> None:
        for state in self._states[: len(self.names)]:
            self.model.forget_readings(state)

    def totals(self) -> tuple[int, int]:
        """Readings scored, and skipped."""
        return int(self._tally[:, READINGS].sum()), int(self._tally[:, SKIPPED].sum())

    def readings(self, slot: int) -> int:
        return int(self._tally[slot, READINGS])

    def stop_at(self, slot: int, reading: int) -> None:
        self._tally[slot, DUE] = reading

    def expect_alarms(self, slot: int | slice, standing: bool, silent: bool = False) -> None:
        """Say whether a slot has active alarms, which its next reading must then confirm or end."""
        self._tally[slot, STANDING] = self._tally[slot, PAST_STANDING] = UNCONFIRMED if standing else 0
        self._tally[slot, SILENT] = silent

    def fall_silent(self, now: float) -> list[int]:
        """Mark the assets that have newly been unheard for too long."""
        count = len(self.names)
        heard, rhythm = self._heard[:count], self._rhythm[:count]
        if self._learns_pauses:
            follow_pauses(rhythm, heard, self.silent_after_s)
        overdue = (now - heard > self._allowed_silence(rhythm)) & (self._tally[:count, SILENT] == 0)
        slots: list[int] = np.flatnonzero(overdue).tolist()
        for slot in slots:
            self.expect_alarms(slot, standing=True, silent=True)
        return slots

    def silent(self) -> list[str]:
        return [self.names[slot] for slot in np.flatnonzero(self._tally[: len(self.names), SILENT])]

    def rows(self, slot: int, after: int) -> TrailRows:
        """A copy of the slot's recent rows that are later than reading number `after`."""
        return self._recent.rows(np.array([slot]), np.array([after]), self._tally[[slot], READINGS])[0]

    def behind(self, copy: str) -> Slots:
        """The slots whose `saved`, `shown` or `trailed` copy in Redis is out of date."""
        tally = self._tally[: len(self.names)]
        rows = tally[:, READINGS] + (0 if copy == "trailed" else tally[:, SKIPPED])
        return np.flatnonzero(rows != self._copies[copy][: len(self.names)])

    def longest_behind(self, copy: str, count: int | None) -> Slots:
        slots = self.behind(copy)
        return slots[np.argsort(self._copies[f"{copy}_at"][slots], kind="stable")[:count]]

    def touch(self, slot: int) -> None:
        """Note a change that no row made, so that it is saved."""
        self._copies["saved"][slot] = -1

    def save(self, slot: int, intake: Intake | None) -> SavedAsset:
        readings, skipped = self._tally[slot, : SKIPPED + 1].tolist()
        self._copies["saved"][slot] = readings + skipped
        state, heard = self.model.stored(self._states[slot]), float(self._heard[slot])
        past, rhythm = int(self._tally[slot, PAST]), self._rhythm[slot].item()[1:]
        return SavedAsset(
            self.model.state_key,
            state,
            readings,
            skipped,
            heard,
            self._ignored[slot],
            intake,
            b"",
            past,
            rhythm,
        )

    def show(self, slots: Slots, stream: str, before: dict[str, Asset], at: float) -> list[Asset]:
        """Assets as the API gives them. One not yet judged here keeps the verdict it was shown with."""
        tallies, latest = self._tally[slots], self._latest.take(slots)
        self._copies["shown"][slots] = tallies[:, READINGS] + tallies[:, SKIPPED]
        self._copies["shown_at"][slots] = at
        absent = ~np.isfinite(latest.actual)
        columns = slots, tallies, self._heard[slots], self._judged[slots], absent.any(axis=1)
        allowed = self._allowed_silence(self._rhythm[slots]).tolist()
        intervals = self.model.intervals(self._states, slots).tolist()
        assets = []
        for index, (verdict, (slot, tally, heard, judged, gaps)) in enumerate(
            zip(latest, zip(*(column.tolist() for column in columns), strict=True), strict=True)
        ):
            name = self.names[slot]
            shown: tuple[str, dict[str, Any] | None, tuple[str, ...]] = self.label, None, ()
            if judged:
                missing = np.flatnonzero(absent[index]) if gaps else ()
                shown = self.label, verdict, tuple(self.model.sensors[sensor] for sensor in missing)
            elif name in before:
                shown = before[name].model, before[name].verdict, before[name].missing
            assets.append(
                Asset(
                    asset=name,
                    stream=stream,
                    model=shown[0],
                    readings=tally[READINGS],
                    skipped=tally[SKIPPED],
                    heard_at=datetime.fromtimestamp(heard, UTC),
                    silent=bool(tally[SILENT]),
                    silent_after_s=allowed[index],
                    verdict=shown[1],
                    missing=shown[2],
                    ignored=self._ignored[slot][:IGNORED_SHOWN],
                    baseline_id=self._baseline_ids[slot],
                    past=tally[PAST],
                    interval_s=intervals[index] or None,
                    period_s=self.layout.period_s,
                )
            )
        return assets

    def trails_behind(self, count: int | None, size: float) -> Slots:
        """The slots whose trails have waited longest, as many as lack about `size` bytes."""
        slots = self.longest_behind("trailed", count)
        rows = self._tally[slots, READINGS] - self._copies["trailed"][slots]
        lacking = self.row_bytes * np.minimum(rows, self._recent.size)
        return slots.compress(np.cumsum(lacking) - lacking <= size)

    def trails(self, slots: Slots, at: float) -> dict[str, TrailRows]:
        """The rows that these slots' trails in Redis lack."""
        lasts, afters = self._tally[slots, READINGS], self._copies["trailed"][slots]
        chosen = lasts > afters
        if not len(slots := slots[chosen]):
            return {}
        self._copies["trailed"][slots], self._copies["trailed_at"][slots] = lasts[chosen], at
        rows = self._recent.rows(slots, afters[chosen], lasts[chosen])
        return dict(zip(map(self.names.__getitem__, slots.tolist()), rows, strict=True))

    def trend_parcels(self, slots: Sequence[int] | None) -> Iterator[tuple[str, TrendParcel]]:
        return ((self.names[slot], parcel) for slot, parcel in self.trends.take(self._baseline_ids, slots))

    def forget_trail(self, slot: int) -> None:
        """Note that Redis no longer has it."""
        self._copies["trailed"][slot] = 0

    def _allowed_silence(self, rhythm: NDArray[np.void]) -> NDArray[np.float64]:
        if self._learns_pauses:
            return allowed_silence(rhythm, self.silent_after_s)
        return np.full(len(rhythm), self.silent_after_s)

    def _give(self, slot: int, given: GivenBaseline | None) -> None:
        key, own = given or (0, None)
        self.model.give_baseline(self._states[slot], self.names[slot], own, key)

    def _keep_state(self, slot: int, state: NDArray[np.float64]) -> None:
        """In a blank slot. The half that is for past readings is seldom used, and then costs no memory."""
        used = np.frombuffer(self.model.stored(state), "<f8")
        self._states[slot, : len(used)] = used

    def _grow(self, size: int) -> None:
        states, self._states = self._states, sparse_zeros((size, self.model.state_size))
        for slot, state in enumerate(states):
            self._keep_state(slot, state)
        for name in ("_tally", "_heard", "_copies", "_judged", "_rhythm"):
            setattr(self, name, grown(getattr(self, name), size))
        self._latest = self._latest.take(np.arange(size) % len(self._latest))

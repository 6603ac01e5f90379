"""All the assets of one stream, each with the tracker of its model."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from somwatch import Model
from somwatch.alarms import Alarm, Kind
from somwatch.errors import InputError
from somwatch_service.ingest.assembly import InputLayout
from somwatch_service.ingest.decoder import PORTION_VALUES, SLOT_BITS, SLOT_MASK, DecodedRows
from somwatch_service.ingest.intake import Intake
from somwatch_service.ingest.tags import TagRouter
from somwatch_service.store import Store
from somwatch_service.store.baseline_records import Collection
from somwatch_service.store.catalog import Routing
from somwatch_service.store.records import SavedAsset
from somwatch_service.store.trend_lists import TrendHead
from somwatch_service.worker.folding import FINEST
from somwatch_service.worker.tracker import GivenBaseline, NotableRow, Tracker
from somwatch_service.worker_options import WorkerOptions

PASS_ROWS = 2048  # enough to spread the detector's fixed costs, and few enough to stay in the cache
ROWS_IN_TURN = 12  # of one asset, over which fetching its state is spread
BATCH_PASSES = 4  # at least, over which reading a batch is spread


@dataclass(frozen=True)
class ActiveModels:
    """A routing, with its models by digest. The rest is by asset, and fits the model that each has."""

    routing: Routing
    models: Mapping[str, Model]
    baselines: Mapping[str, GivenBaseline] = field(default_factory=dict)
    collections: Mapping[str, Collection] = field(default_factory=dict)

    @classmethod
    def load(cls, store: Store, routing: Routing) -> "ActiveModels":
        digests = (version.digest for version in routing.serving.values())
        return cls(routing, {digest: store.models.by_digest(digest) for digest in digests})

    def collections_on(self, stream: str) -> dict[str, Collection]:
        return {asset: each for asset, each in self.collections.items() if each.stream == stream}

    def warm_up(self) -> None:
        """Do each model's first-time work now. Compiling can take longer than a lease lasts."""
        for version in self.routing.serving.values():
            tracker = Tracker(version, self.models[version.digest], WorkerOptions())
            tracker.add("", _new_asset(0), stored=False, given=None, trend=None)
            list(
                tracker.advance(
                    np.zeros(1, np.int64), np.zeros(1), np.zeros((1, len(version.sensors))), 0.0, FINEST
                )
            )
            tracker.save(0, None)


class TrackedAssets:
    """It is the decoder's `Directory`. `now` is when the batch in hand was read, in epoch seconds."""

    def __init__(
        self,
        active: ActiveModels,
        options: WorkerOptions,
        saved: Mapping[str, SavedAsset],
        stored: bool,
        trends: Mapping[str, TrendHead],
    ) -> None:
        self.active, self._options = active, options
        self._trends = trends  # a replay can admit an asset whose trend was stored before its state
        self.now, self.detail = 0.0, FINEST
        self.fitting = math.inf  # how many assets Redis has room for
        maps = (active.models[version.digest].tags for version in active.routing.by_precedence())
        self.tags = TagRouter(maps, active.routing.sensors_of)
        self.trackers: list[Tracker] = []
        self.layouts: list[InputLayout] = []
        self.places: dict[str, int] = {}
        self.intakes: dict[str, Intake] = {
            name: asset.intake for name, asset in saved.items() if asset.intake
        }
        self._numbers: dict[str, int] = {}  # of trackers, by model name
        for name, asset in saved.items():
            self._place(name, asset, stored)

    def layout_of(self, asset: str) -> int:
        if asset in self.places:
            return self.places[asset] >> SLOT_BITS
        version = self.active.routing.resolve(asset)
        if version.name not in self._numbers:
            self._numbers[version.name] = len(self.trackers)
            self.trackers.append(Tracker(version, self.active.models[version.digest], self._options))
            self.layouts.append(self.trackers[-1].layout)
        return self._numbers[version.name]

    def admit(self, assets: Sequence[str], ignored: Sequence[str]) -> None:
        if len(self.places) + len(assets) > self._options.max_assets:
            raise InputError(f"The stream is at its limit of {self._options.max_assets} assets.")
        if len(self.places) + len(assets) > self.fitting:
            raise InputError("Redis has no room for more assets. Raise its maxmemory, or retire some.")
        for name in assets:
            self._place(name, _new_asset(self.now), stored=False)
            self.ignore(name, ignored)

    def ignore(self, asset: str, names: Sequence[str]) -> None:
        if names:
            tracker, slot = self.locate(asset)
            tracker.ignore(slot, names)

    def intake(self, asset: str) -> Intake:
        tracker, slot = self.locate(asset)
        tracker.touch(slot)
        return self.intakes.setdefault(asset, Intake())

    def locate(self, asset: str) -> tuple[Tracker, int]:
        place = self.places[asset]
        return self.trackers[place >> SLOT_BITS], place & SLOT_MASK

    def advance(self, decoded: Mapping[int, DecodedRows]) -> Iterator[NotableRow]:
        for number, rows in decoded.items():
            tracker = self.trackers[number]
            for part in _by_asset(rows, len(tracker.names)):
                yield from tracker.advance(part.slots, part.times, part.values, self.now, self.detail)

    @property
    def batch_rows(self) -> int:
        """How many rows to read at once in a backlog."""
        sensors = max((len(layout.sensors.names) for layout in self.layouts), default=PORTION_VALUES)
        wanted = max(BATCH_PASSES * PASS_ROWS, ROWS_IN_TURN * len(self.places))
        return min(wanted, max(PASS_ROWS, PORTION_VALUES // sensors))

    def follow(self, active: ActiveModels) -> bool:
        """Take up the baselines that go with the same routing. Gives whether any asset's has changed."""
        self.active, changed = active, False
        for tracker in self.trackers:
            for slot, name in enumerate(tracker.names):
                changed |= tracker.follow(slot, active.baselines.get(name))
        return changed

    def state_bytes(self) -> int:
        """Of an asset's saved state, on average. Before there is an asset, of the largest model's."""
        models = self.active.models.values() if not self.places else (t.model for t in self.trackers)
        sizes = [len(model.stored(model.new_states(1)[0])) for model in models]
        if not self.places:
            return max(sizes)
        return int(np.average(sizes, weights=[len(tracker.names) for tracker in self.trackers]))

    def totals(self) -> tuple[int, int]:
        """Readings scored, and skipped, by the assets that it has now."""
        totals = [tracker.totals() for tracker in self.trackers]
        return sum(scored for scored, _ in totals), sum(skipped for _, skipped in totals)

    def expect(self, alarms: Iterable[Alarm]) -> None:
        """Take the stored alarms as what stands, whatever the rows so far have said."""
        for tracker in self.trackers:
            tracker.expect_alarms(slice(None), standing=False)
        active = (alarm for alarm in alarms if alarm.active and alarm.asset in self.places)
        for alarm in sorted(active, key=lambda alarm: alarm.kind is Kind.NO_DATA):
            tracker, slot = self.locate(alarm.asset)
            tracker.expect_alarms(slot, standing=True, silent=alarm.kind is Kind.NO_DATA)

    def save(self, everything: bool) -> dict[str, SavedAsset]:
        """The states that have changed since they were last saved, or all."""
        saved = {}
        for tracker in self.trackers:
            for slot in range(len(tracker.names)) if everything else tracker.behind("saved").tolist():
                name = tracker.names[slot]
                saved[name] = tracker.save(slot, _copy(self.intakes.get(name)))
        return saved

    def _place(self, name: str, saved: SavedAsset, stored: bool) -> None:
        number = self.layout_of(name)
        slot = self.trackers[number].add(
            name, saved, stored, self.active.baselines.get(name), self._trends.get(name)
        )
        self.places[name] = number << SLOT_BITS | slot


def _by_asset(rows: DecodedRows, assets: int) -> Iterator[DecodedRows]:
    """A fleet's states do not fit in the processor's cache, so each asset's rows are judged in turn."""
    order = (
        np.argsort(rows.slots, kind="stable")
        if min(len(rows.slots), assets * ROWS_IN_TURN) > PASS_ROWS
        else None
    )
    for start in range(0, len(rows.slots), PASS_ROWS):
        part = slice(start, start + PASS_ROWS)
        yield (
            rows.part(part)
            if order is None
            else DecodedRows._make(each.take(order[part], 0) for each in rows)
        )


def _copy(intake: Intake | None) -> Intake | None:
    """Later entries change it, perhaps before it is written."""
    return intake and msgspec.msgpack.decode(msgspec.msgpack.encode(intake), type=Intake)


def _new_asset(now: float) -> SavedAsset:
    return SavedAsset(state_key="", state=b"", readings=0, skipped=0, heard=now, ignored=(), intake=None)

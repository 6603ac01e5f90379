"""Keeping a worker's models and baselines as Redis has them. Loading and learning hold up no stream."""

import gc
import logging
from collections.abc import Mapping
from dataclasses import replace

from somwatch_service import baselines
from somwatch_service.store import Catalog, Store
from somwatch_service.store.baseline_records import BaselineRecord
from somwatch_service.worker.fleet import ActiveModels
from somwatch_service.worker.tracker import GivenBaseline

YOUNG_OBJECTS = 100_000  # between collections: more than two batches have, all of which go when they are done

log = logging.getLogger("somwatch.worker")


class Keeper:
    """`active` is replaced whole, so a model never meets a baseline that was learned under another."""

    def __init__(self, store: Store) -> None:
        self.active: ActiveModels | None = None
        self._store = store
        self._catalog = Catalog()
        self._records: Mapping[str, BaselineRecord] = {}

    def refresh(self) -> None:
        catalog, records = self._store.models.catalog(), self._store.baselines.all()
        if self._records and not records and self._store.baselines.restore(self._records):
            log.error("Redis has lost the baselines. Restoring their offsets, but not their readings.")
        elif catalog.default is None and self.active:
            log.error("Redis has lost the models. Restoring those in use.")
            self._store.models.restore(self._catalog, self.active.models)
        elif (catalog is not self._catalog or records is not self._records) and (
            routing := catalog.routing()
        ):
            active = self.active
            if active is None or routing != active.routing:
                active = ActiveModels.load(self._store, routing)
                active.warm_up()
                if self.active is None:
                    gc.freeze()  # or each full collection walks the compiler's objects, for 0.1 s
                    gc.set_threshold(YOUNG_OBJECTS)
                log.info("Serving %s", ", ".join(version.label for version in routing.serving.values()))
            if active is not self.active or records is not self._records:
                self.active = self._with_baselines(active, records)
            self._catalog, self._records = catalog, records

    def finish_collections(self) -> None:
        """Any worker may. If two do, the first counts."""
        collections = self.active.collections if self.active else {}
        needed: dict[str, int] = {}
        for stream in {collection.stream for collection in collections.values()}:
            needed |= self._store.baselines.progress(stream)
        for asset, collection in collections.items():
            if needed.get(collection.id) == 0:
                baselines.finish(self._store, asset, collection)

    def _with_baselines(self, active: ActiveModels, records: Mapping[str, BaselineRecord]) -> ActiveModels:
        given, collections = {}, {}
        for asset, record in records.items():
            if record.collection and not record.collection.problem:
                collections[asset] = record.collection
            if own := record.current:
                version = active.routing.resolve(asset)
                learned = baselines.learned_under(
                    self._store, own, active.models[version.digest], version.label
                )
                if learned is not own.learned:
                    self._store.baselines.relearn(asset, own.id, learned)
                if not learned.problem:
                    given[asset] = GivenBaseline(own.key, baselines.as_baseline(learned))
        return replace(active, baselines=given, collections=collections)

"""The model registry: the catalog and the model files, kept in Redis for every process to share."""

import math
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

import somwatch
from somwatch.alarms.actions import check_signature
from somwatch_service.store.catalog import Catalog, ModelChange, ModelVersion
from somwatch_service.store.errors import NotFound
from somwatch_service.store.keys import FORMAT, MODEL_FILES, REGISTRY, check_format
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction

if TYPE_CHECKING:
    from somwatch import Model

FRESH_S = 0.25  # how long a catalog is used before Redis is asked again
CHANGES_KEPT = 200


class ModelRegistry:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._cached: tuple[float, bytes | None, Catalog] = (-math.inf, None, Catalog())
        self.by_digest = lru_cache(maxsize=32)(self._fetch)

    def catalog(self) -> Catalog:
        read_at, _, catalog = self._cached
        return catalog if time.monotonic() - read_at < FRESH_S else self._read()[1]

    def load(self, name: str | None = None, version: int | None = None) -> tuple[ModelVersion, "Model"]:
        found = self._find(name, version)
        return found, self.by_digest(found.digest)

    def for_asset(self, asset: str) -> tuple[ModelVersion, "Model"]:
        found = self.catalog().resolve(asset) or self._find(None, None)
        return found, self.by_digest(found.digest)

    def data(self, name: str, version: int | None = None) -> bytes:
        return self._file(self._find(name, version).digest)

    def add(
        self, name: str, data: bytes, by: str = "", note: str = "", activate: bool = False
    ) -> ModelVersion:
        """Store a model file as the next version. A file that the model already has keeps its version."""
        return self._add(name, data, by, note, lambda is_new: activate)

    def seed(self, name: str, data: bytes) -> ModelVersion:
        """Store and activate a file only if it is new, so that a restart does not undo a later choice."""
        return self._add(name, data, "", "given at start", lambda is_new: is_new)

    def activate(self, name: str, version: int, by: str = "") -> ModelVersion:
        what = f"activated {name}:{version}"
        return self._change(by, what, lambda catalog, _: catalog.activate(name, version)).find(name)

    def rollback(self, name: str, by: str = "") -> ModelVersion:
        return self._change(by, f"rolled back {name}", lambda catalog, _: catalog.roll_back(name)).find(name)

    def set_default(self, name: str, by: str = "") -> None:
        def change(catalog: Catalog, _: datetime) -> None:
            catalog.default = catalog.find(name).name

        self._change(by, f"made {name} the default", change)

    def assign(self, asset: str, name: str | None, by: str = "") -> None:
        """Have a model serve an asset, or all that match a pattern. None ends the assignment."""
        what = f"assigned {asset} to {name or 'the default'}"
        self._change(by, what, lambda catalog, _: catalog.assign(asset, name))

    def remove(self, name: str, version: int | None = None, by: str = "") -> None:
        what = f"removed {name}" if version is None else f"removed {name}:{version}"
        self._change(by, what, lambda catalog, _: catalog.remove(name, version))

    def restore(self, remembered: Catalog, models: Mapping[str, "Model"]) -> None:
        """Refill an empty registry with the models, by digest, that a worker still has in memory."""

        def change(catalog: Catalog, _: datetime) -> None:
            if not catalog.versions and (routing := remembered.routing()):
                catalog.versions = tuple(routing.serving.values())
                catalog.active = {name: found.version for name, found in routing.serving.items()}
                catalog.default, catalog.assignments = remembered.default, remembered.assignments
                catalog.newest = remembered.newest

        files = {digest: model.to_bytes() for digest, model in models.items()}
        self._change("somwatch", "restored the active models after Redis lost them", change, files)

    def _add(
        self, name: str, data: bytes, by: str, note: str, activates: Callable[[bool], bool]
    ) -> ModelVersion:
        check_signature(by, note)
        model = somwatch.Model.from_bytes(data)

        def stored(catalog: Catalog) -> ModelVersion | None:
            return next((v for v in catalog.versions if (v.name, v.digest) == (name, model.digest)), None)

        def change(catalog: Catalog, now: datetime) -> None:
            known = stored(catalog)
            number = known.version if known else catalog.newest.get(name, 0) + 1
            if not known:
                facts = len(data), model.sensors, model.faults, dict(model.units)
                catalog.add(ModelVersion(name, number, model.digest, now, by, note, *facts))
            if activates(not known):
                catalog.activate(name, number)

        version = stored(self._change(by, f"added a version of {name}", change, {model.digest: data}))
        assert version is not None
        return version

    def _change(
        self,
        by: str,
        what: str,
        change: Callable[[Catalog, datetime], None],
        files: Mapping[str, bytes] | None = None,
    ) -> Catalog:
        check_signature(by, "")
        while True:  # a round fails only because someone else's succeeded
            stored, before = self._read()
            catalog, now = deepcopy(before), self._server.now(REGISTRY)
            change(catalog, now)
            if catalog == before:
                return before
            catalog.changes = (*catalog.changes, ModelChange(now, by, what))[-CHANGES_KEPT:]
            old, new = ({version.digest for version in side.versions} for side in (before, catalog))
            transaction = Transaction(self._server, REGISTRY, when_full=new <= old)
            transaction.expect(REGISTRY, "catalog", stored)
            for digest in new - old:
                transaction.write("HSET", MODEL_FILES, digest, (files or {})[digest])
            transaction.write_all("HDEL", MODEL_FILES, list(old - new))
            encoded = msgspec.json.encode(catalog)
            transaction.write("HSET", REGISTRY, "format", FORMAT, "catalog", encoded)
            if transaction.commit() is None:
                self._cached = time.monotonic(), encoded, catalog
                return catalog

    def _read(self) -> tuple[bytes | None, Catalog]:
        version, stored = self._server.call(REGISTRY, "HMGET", REGISTRY, "format", "catalog")
        check_format(version)
        _, known, catalog = self._cached
        if stored != known:
            catalog = msgspec.json.decode(stored or b"{}", type=Catalog)
        self._cached = time.monotonic(), stored, catalog
        return stored, catalog

    def _find(self, name: str | None, version: int | None) -> ModelVersion:
        try:
            return self.catalog().find(name, version)
        except NotFound:  # another process may have added it a moment ago
            return self._read()[1].find(name, version)

    def _file(self, digest: str) -> bytes:
        data: bytes | None = self._server.call(MODEL_FILES, "HGET", MODEL_FILES, digest)
        if data is None:
            raise NotFound(f"The model file {digest} has been removed.")
        return data

    def _fetch(self, digest: str) -> "Model":
        return somwatch.Model.from_bytes(self._file(digest))

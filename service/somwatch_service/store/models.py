"""The model registry: the catalog and the model files, kept in Redis for every process to share."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import msgspec

import somwatch
from somwatch.alarms.actions import check_signature
from somwatch.errors import InputError
from somwatch.recordings.names import match_names
from somwatch.recordings.notes import listed
from somwatch_service.store.catalog import Catalog, ModelChange, ModelVersion, TaughtAlarm
from somwatch_service.store.errors import Conflict, NotFound
from somwatch_service.store.keys import FORMAT, MODEL_FILES, REGISTRY, check_format
from somwatch_service.store.records import Asset
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction

if TYPE_CHECKING:
    from somwatch import Model

FRESH_S = 0.25  # how long a catalog is used before Redis is asked again
CHANGES_KEPT = 200


class ModelRegistry:
    def __init__(self, server: Server, assets: Callable[[], Sequence[Asset]]) -> None:
        self._server, self._assets = server, assets
        self._cached: tuple[float, bytes | None, Catalog] = (-math.inf, None, Catalog())
        self.by_digest = lru_cache(maxsize=32)(self._fetch)

    def catalog(self, fresh_s: float = FRESH_S) -> Catalog:
        read_at, _, catalog = self._cached
        return catalog if time.monotonic() - read_at < fresh_s else self._read()[1]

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

    def teach(
        self,
        base: ModelVersion,
        before: Sequence[TaughtAlarm],
        lessons: Sequence[TaughtAlarm],
        data: bytes | None,
        by: str,
        note: str,
    ) -> tuple[TaughtAlarm, ...]:
        """Replace the lessons that wait on an active version. `data` is their candidate, if it is new.

        Raises Conflict if that version is no longer active, or the lessons are no longer `before`.
        """
        name, files = base.name, {}
        if data is not None:
            model = somwatch.Model.from_bytes(data)
            files[model.digest] = data

        def change(catalog: Catalog, now: datetime) -> str:
            if catalog.find(name) != base or catalog.lessons.get(name, ()) != tuple(before):
                raise Conflict(f"{name} was changed meanwhile. Try again.")
            if data is None:
                catalog.set_lessons(name, lessons)
                return f"withdrew a lesson from {name}"
            version = _stored(catalog, name, model) or _store(
                catalog, name, model, len(data), now, by, note, True
            )
            catalog.set_lessons(name, [*lessons[:-1], replace(lessons[-1], version=version.version)])
            return f"taught {version.label}"

        return self._change(by, change, files).lessons.get(name, ())

    def check_activation(self, name: str, version: int) -> None:
        """Raise what `activate` would."""
        before = self._read()[1]
        after = deepcopy(before)
        after.activate(name, version)
        self._check_sensors(before, after, self._server.now(REGISTRY))

    def activate(self, name: str, version: int, by: str = "", worse: bool = False) -> ModelVersion:
        """`worse` is for the record: it was known to be worse than the version that it replaces."""

        def change(catalog: Catalog, _: datetime) -> str:
            catalog.activate(name, version)
            return f"activated {name}:{version}{', although it is worse' * worse}"

        return self._change(by, change).find(name)

    def rollback(self, name: str, version: int | None = None, by: str = "") -> ModelVersion:
        def change(catalog: Catalog, _: datetime) -> str:
            left = catalog.find(name)
            catalog.roll_back(name, version)
            return f"rolled back {left.label} to {catalog.find(name).label}"

        return self._change(by, change).find(name)

    def set_default(self, name: str, by: str = "") -> None:
        def change(catalog: Catalog, _: datetime) -> str:
            catalog.default = catalog.find(name).name
            return f"made {name} the default"

        self._change(by, change)

    def assign(self, asset: str, name: str | None, by: str = "") -> None:
        """Have a model serve an asset, or all that match a pattern. None ends the assignment."""

        def change(catalog: Catalog, _: datetime) -> str:
            catalog.assign(asset, name)
            return f"assigned {asset} to {name or 'the default'}"

        self._change(by, change)

    def remove(self, name: str, version: int | None = None, by: str = "") -> None:
        def change(catalog: Catalog, _: datetime) -> str:
            catalog.remove(name, version)
            return f"removed {name}" if version is None else f"removed {name}:{version}"

        self._change(by, change)

    def restore(self, remembered: Catalog, models: Mapping[str, "Model"]) -> None:
        """Refill an empty registry with the models, by digest, that a worker still has in memory."""

        def change(catalog: Catalog, _: datetime) -> str:
            if not catalog.versions and (routing := remembered.routing()):
                catalog.versions = tuple(routing.serving.values())
                catalog.active = {name: found.version for name, found in routing.serving.items()}
                catalog.default, catalog.assignments = remembered.default, remembered.assignments
                catalog.newest = remembered.newest
            return "restored the active models after Redis lost them"

        files = {digest: model.to_bytes() for digest, model in models.items()}
        self._change("somwatch", change, files)

    def _add(
        self, name: str, data: bytes, by: str, note: str, activates: Callable[[bool], bool]
    ) -> ModelVersion:
        check_signature(by, note)
        model = somwatch.Model.from_bytes(data)

        def change(catalog: Catalog, now: datetime) -> str:
            known = _stored(catalog, name, model)
            version = known or _store(catalog, name, model, len(data), now, by, note)
            if not activates(not known):
                return f"added {version.label}"
            catalog.activate(name, version.version)
            return f"{'activated' if known else 'added and activated'} {version.label}"

        version = _stored(self._change(by, change, {model.digest: data}), name, model)
        assert version is not None
        return version

    def _change(
        self, by: str, change: Callable[[Catalog, datetime], str], files: Mapping[str, bytes] | None = None
    ) -> Catalog:
        """`change` gives its line for the log."""
        check_signature(by, "")
        while True:  # a round fails only because someone else's succeeded
            stored, before = self._read()
            catalog, now = deepcopy(before), self._server.now(REGISTRY)
            what = change(catalog, now)
            if catalog == before:
                return before
            self._check_sensors(before, catalog, now)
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

    def _check_sensors(self, before: Catalog, after: Catalog, now: datetime) -> None:
        """Refuse to give a live asset a model that could use none of its readings."""
        old, new = before.routing(), after.routing()
        if old is None or new is None or old == new:
            return
        shared = cache(match_names)
        blinded: dict[str, ModelVersion] = {}
        for asset in self._assets():
            was, version = old.resolve(asset.asset), new.resolve(asset.asset)
            live = not asset.silent and (now - asset.heard_at).total_seconds() <= asset.silent_after_s
            if live and version != was:
                if was.maps_tags and not any(each.maps_tags for each in new.serving.values()):
                    raise InputError(
                        f"{was.label} maps tags to assets and sensors, and {version.label} does not, so "
                        "readings sent by tag would be discarded. Add the mapping with `somwatch tags`."
                    )
                sent = [sensor for sensor in was.sensors if sensor not in asset.missing] or was.sensors
                if not shared((*sent, *asset.ignored), version.sensors):
                    blinded[asset.asset] = version
        if blinded:
            version = next(iter(blinded.values()))
            raise InputError(
                f"{version.label} shares no sensor with the live readings of {listed(blinded)}, which would "
                f"all be discarded. It takes {listed(version.sensors)}. If it is for other machines, "
                "store it under another name and assign those to it. Retired and silent assets do not count."
            )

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


def _stored(catalog: Catalog, name: str, model: "Model") -> ModelVersion | None:
    return next(
        (found for found in catalog.versions if (found.name, found.digest) == (name, model.digest)), None
    )


def _store(
    catalog: Catalog,
    name: str,
    model: "Model",
    size: int,
    now: datetime,
    by: str,
    note: str,
    taught: bool = False,
) -> ModelVersion:
    facts = size, model.sensors, model.faults, dict(model.units), bool(model.tags), dict(model.states)
    version = ModelVersion(name, catalog.newest.get(name, 0) + 1, model.digest, now, by, note, *facts)
    catalog.add(version, taught)
    return version

"""The way in to everything that somwatch keeps in Redis."""

import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Protocol

import msgspec

from somwatch.alarms import Performance, measure_performance
from somwatch.alarms.actions import check_signature
from somwatch.errors import InputError
from somwatch_service.ingest.entries import json_entry
from somwatch_service.names import check_name
from somwatch_service.store.alarms import Alarms
from somwatch_service.store.baselines import Baselines
from somwatch_service.store.dead_letters import DeadLetterOffice
from somwatch_service.store.errors import NotFound, Unavailable
from somwatch_service.store.events import POLL_S, Events
from somwatch_service.store.health import ServiceHealth, as_of_now, examine
from somwatch_service.store.inlet import Inlet
from somwatch_service.store.journal_span import alarms_complete_since, complete_since
from somwatch_service.store.keys import DEFAULT_STREAM, REGISTRY, Keys
from somwatch_service.store.lease import Lease
from somwatch_service.store.models import ModelRegistry
from somwatch_service.store.receivers import Receivers
from somwatch_service.store.records import Asset, Retention, decode_assets
from somwatch_service.store.roster import Roster
from somwatch_service.store.server import Server
from somwatch_service.store.sources import Sources
from somwatch_service.store.stays import Stays, follows
from somwatch_service.store.trails import Trail, joined, last_reading, note_watching, read_trail
from somwatch_service.store.transaction import Transaction
from somwatch_service.store.trends import Trends

MAX_PERFORMANCE_HOURS = 24 * 90

_keys = lru_cache(maxsize=4096)(Keys)


class Host(Protocol):
    """What the process that runs a Redis knows, and Redis cannot tell."""

    def problems(self) -> list[str]: ...
    def warnings(self) -> list[str]: ...


class Store:
    """Thread-safe. With no `streams`, it covers those that workers have registered, or the default one."""

    def __init__(
        self, server: Server, streams: Sequence[str] = (), retention: Retention | None = None
    ) -> None:
        self._server, self._retention = server, retention or Retention()
        self._given = tuple(map(_keys, dict.fromkeys(streams)))
        self.host: Host | None = None
        self.roster = Roster(server)
        self.models = ModelRegistry(server, self.assets)
        self.baselines = Baselines(server, self._retention)
        self.alarms = Alarms(server, self._streams, self.models, self._retention)
        self.events = Events(server, self._streams, self.alarms)
        self._stays = Stays(server, self.roster)
        self.trends = Trends(server, self.asset, self._stays, self.models, self.alarms, self.baselines)
        self.receivers = Receivers(server, self._streams)
        self.dead_letters = DeadLetterOffice(server, self._streams)
        self.sources = Sources(server, self._streams)

    @classmethod
    def connect(cls, url: str, streams: Sequence[str] = (), retention: Retention | None = None) -> "Store":
        """A store on a Redis, a Cluster or a Sentinel's primary. It connects on first use."""
        return cls(Server.from_url(url), streams, retention)

    @classmethod
    def in_memory(cls, streams: Sequence[str] = (), retention: Retention | None = None) -> "Store":
        """A stand-in inside this process, which keeps nothing when the process ends."""
        return cls(Server.in_memory(), streams, retention)

    def check(self) -> list[str]:
        """Refuse a server that cannot keep alarms safe, and give warnings about one that might not."""
        self.models.catalog()
        warnings = []
        for info in map(self._server.info, [REGISTRY, *self.streams()]):
            if "maxmemory" not in info:
                continue  # the stand-in, or a user who may not ask
            if int(info["redis_version"].partition(".")[0]) < 7:
                raise InputError(f"Redis 7.0 or later is needed, and this is {info['redis_version']}.")
            # Without a limit, the policy never comes into play.
            if info["maxmemory"] == "0":
                warnings.append("Redis has no maxmemory, so unread readings can pile up without limit.")
            elif info["maxmemory_policy"] != "noeviction":
                raise InputError(
                    f"Redis has maxmemory-policy {info['maxmemory_policy']}, which would delete readings and "
                    "alarms when it is full. Set it to noeviction."
                )
            if info["aof_enabled"] != "1":
                warnings.append("Redis has appendonly off, so a crash will lose alarms and readings.")
        return list(dict.fromkeys(warnings))

    def streams(self) -> tuple[str, ...]:
        return tuple(keys.stream for keys in self._streams())

    def now(self) -> datetime:
        return self._server.now(REGISTRY)

    def close(self) -> None:
        self._server.close()

    def lease(self, stream: str, worker: str, lasts_s: float, trim: bool = False) -> Lease:
        return Lease(self._server, _keys(stream), self._retention, worker, lasts_s, trim)

    def inlet(self, source: str, bridge: str) -> Inlet:
        return Inlet(self._server, self._retention, source, bridge)

    def append(self, readings: Sequence[Mapping[str, Any]], stream: str | None = None) -> int:
        """Add readings to their assets' streams. If one is invalid, none is added."""
        entries = []
        for number, reading in enumerate(readings, 1):
            try:
                entries.append(json_entry(reading))
            except InputError as error:
                raise InputError(f"Reading {number}: {error}") from None
        if stream is not None and stream not in self.streams():
            raise NotFound(f"No worker reads a stream named {stream!r:.80}.")
        homes = self.homes([asset for asset, _ in entries]) if stream is None else {}
        by_stream: dict[str, list[Sequence[str | bytes]]] = defaultdict(list)
        for asset, data in entries:
            by_stream[stream or homes[asset]].append(("data", data))
        for name, fields in by_stream.items():
            self.add_entries(name, fields)
        return len(entries)

    def add_entries(self, stream: str, entries: Sequence[Sequence[str | bytes]]) -> None:
        """Add entries, each a flat list of fields and values: all of them, or if Redis is full, none."""
        if len(entries) == 1:
            self._server.call(stream, "XADD", stream, "*", *entries[0])
            return
        transaction = Transaction(self._server, _keys(stream).head)
        for fields in entries:
            transaction.write("XADD", stream, "*", *fields)
        transaction.commit()

    def homes(self, assets: Sequence[str]) -> dict[str, str]:
        """The stream on which each asset was last heard; for a new one, a stream chosen by its name."""
        streams, names = sorted(self._streams(), key=lambda keys: keys.stream), list(set(assets))
        homes = {name: streams[zlib.crc32(name.encode()) % len(streams)].stream for name in names}
        if len(streams) > 1 and names:
            heard: dict[str, list[tuple[bytes, str]]] = defaultdict(list)
            for keys in streams:
                found = self._server.call(keys.live, "HMGET", keys.live, *names)
                for name, data in zip(names, found, strict=True):
                    if data:
                        heard[name].append((data, keys.stream))
            for name, copies in heard.items():
                homes[name] = copies[0][1] if len(copies) == 1 else _latest(data for data, _ in copies).stream
        return homes

    def moved_from(self, stream: str, assets: Sequence[str]) -> set[str]:
        """Those of a stream's assets that another of this store's has had newer readings of since."""
        others = [keys for keys in self._streams() if keys.stream != stream]
        if not others:
            return set()
        live = _keys(stream).live
        here = decode_assets(self._server.call(live, "HMGET", live, *assets))
        stays = self._stays.elsewhere(here, others)
        return {
            asset.asset for asset in here if any(follows(stay, asset) for stay in stays.get(asset.asset, ()))
        }

    def assets(self) -> list[Asset]:
        """Every asset, by name. One that has been on several streams appears as it was last heard."""
        assets = sorted(self._live("HVALS"), key=lambda a: (a.asset, a.heard_at))
        return list({asset.asset: asset for asset in assets}.values())

    def asset(self, name: str) -> Asset:
        return max(self._copies(name), key=lambda asset: asset.heard_at)

    def forget_asset(self, name: str, by: str = "", reason: str = "") -> None:
        """Ask the worker to close an asset's alarms and forget it, until it next sends a reading."""
        check_signature(by, reason)
        # On a stream that is not this store's, it is retired only if it has left that stream.
        left = [stay for stay in self._stays.of(self.asset(name)) if stay.silent or not stay.watched]
        for keys in {_keys(asset.stream) for asset in (*self._copies(name), *left)}:
            transaction = Transaction(self._server, keys.head, when_full=True)
            transaction.write("HSET", keys.retiring, name, msgspec.json.encode((by, reason)))
            transaction.commit()
        self.baselines.retire(name, by, reason)

    def trail(self, name: str, wait_s: float = 0) -> Trail:
        """An asset's recent readings. Asking also has the worker serve this trail ahead of others.

        It can be behind the asset's latest verdict. `wait_s` is how long to wait for it to catch up.
        """
        return self.trail_of(self.asset(name), wait_s)

    def trail_of(self, asset: Asset, wait_s: float = 0) -> Trail:
        """As `trail`, of an asset that has been read already."""
        name, deadline = asset.asset, time.monotonic() + wait_s
        keys = _keys(asset.stream)
        note_watching(self._server, keys, name)
        while time.monotonic() < deadline and last_reading(self._server, keys.trail(name)) < asset.readings:
            time.sleep(POLL_S)
        streams = (_keys(stay.stream) for stay in self._stays.of(asset))
        return joined([read_trail(self._server, each, each.trail(name)) for each in streams])

    def performance(self, hours: float = 24) -> Performance:
        if not 0.01 <= hours <= MAX_PERFORMANCE_HOURS:
            raise InputError(f"The span must be from 0.01 to {MAX_PERFORMANCE_HOURS} hours, not {hours}.")
        until = self.now()
        first = complete_since(self._server, self._streams(), self.models.catalog(), until)
        since = max(first, until - timedelta(hours=hours))
        return measure_performance(self.events.between(since, until), self.alarms.open(), since, until)

    def history_since(self) -> tuple[datetime, datetime]:
        """How far back the journal is complete, and how far the closed alarms are."""
        server, streams = self._server, self._streams()
        journal = complete_since(server, streams, self.models.catalog(), self.now())
        return journal, alarms_complete_since(server, streams, self._retention.alarms)

    def health(self) -> ServiceHealth:
        """Never raises: a failure to find out is itself the finding."""
        health = self._examine()
        if not self.host:
            return health
        problems, warnings = (*self.host.problems(), *health.problems), self.host.warnings()
        return replace(health, problems=problems, warnings=(*warnings, *health.warnings))

    def _examine(self) -> ServiceHealth:
        try:
            has_model = self.models.catalog().default is not None
            health = examine(self._server, self._streams(), self.roster.workers(), has_model)
            sources, trouble = self.sources.examine()
            warnings = (*health.warnings, *trouble, *self.baselines.warnings())
            return replace(health, warnings=warnings, sources=sources)
        except (Unavailable, InputError) as error:
            return ServiceHealth(
                redis_up=isinstance(error, InputError), error=str(error), problems=(str(error),)
            )

    def _streams(self) -> Sequence[Keys]:
        return self._given or [_keys(name) for name in self.roster.streams() or [DEFAULT_STREAM]]

    def _live(self, command: str, *names: str) -> list[Asset]:
        assets = []
        for keys in self._streams():
            if found := decode_assets(self._server.call(keys.live, command, keys.live, *names)):
                assets += as_of_now(self._server, keys, found)
        return assets

    def _copies(self, name: str) -> list[Asset]:
        with suppress(InputError):
            check_name("asset", name)
            if copies := self._live("HMGET", name):
                return copies
        raise NotFound(f"There is no asset {name!r:.80}.")


def _latest(copies: Iterable[bytes]) -> Asset:
    return max(decode_assets(copies), key=lambda asset: asset.heard_at)

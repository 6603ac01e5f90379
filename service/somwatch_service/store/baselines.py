"""The baselines given in the service. They go by an asset's name, whichever stream and model it has."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec
import numpy as np

from somwatch.alarms.actions import check_signature
from somwatch.alarms.alarm import SYSTEM
from somwatch.errors import InputError
from somwatch.recordings.notes import counted
from somwatch.recordings.recording import Recording
from somwatch_service.names import check_name
from somwatch_service.store.baseline_records import (
    BaselineAction,
    BaselineEvent,
    BaselineRecord,
    Collection,
    LearnedOffsets,
    OwnBaseline,
)
from somwatch_service.store.errors import Conflict, NotFound
from somwatch_service.store.keys import BASELINE_EVENTS, BASELINE_READINGS, BASELINES, REGISTRY, Keys
from somwatch_service.store.records import Retention, SavedClip
from somwatch_service.store.server import Server, pairs
from somwatch_service.store.trails import Trail, read_trail
from somwatch_service.store.transaction import Transaction

MAX_ASSETS = 2000  # with a baseline here. A model can hold any number
WARNED = 3  # of failed baselines, in the service's status
GIVEN_KEPT = 3  # for each asset, the current one included

_decode = msgspec.json.Decoder(BaselineRecord).decode
_Readings = tuple[tuple[str, ...], bytes]  # the sensors, and rows of little-endian float64


@dataclass(frozen=True)
class _Line:
    """What a change says in the audit history."""

    action: BaselineAction
    baseline: str
    message: str


_Change = Callable[[BaselineRecord], tuple[BaselineRecord, _Line | None]]


class Baselines:
    def __init__(self, server: Server, retention: Retention) -> None:
        self._server, self._retention = server, retention
        self._cached: tuple[bytes | None, Mapping[str, BaselineRecord]] = None, {}

    def all(self) -> Mapping[str, BaselineRecord]:
        """By asset. It is the same object for as long as nothing changes."""
        token, (known, records) = self._server.call(REGISTRY, "HGET", REGISTRY, "baselines"), self._cached
        if token != known:
            stored = pairs(self._server.call(BASELINES, "HGETALL", BASELINES))
            records = {asset.decode(): _decode(data) for asset, data in sorted(stored.items())}
            self._cached = token, records
        return records

    def of(self, asset: str) -> BaselineRecord:
        return self.all().get(asset, BaselineRecord())

    def warnings(self) -> list[str]:
        found = []
        for asset, record in self.all().items():
            if record.current and (problem := record.current.learned.problem):
                found.append(f"The baseline of {asset} is not in force. {problem}")
            if record.collection and (problem := record.collection.problem):
                found.append(f"The readings collected from {asset} did not become its baseline. {problem}")
        return (
            found
            if len(found) <= WARNED
            else [*found[:WARNED], f"{len(found) - WARNED} more baselines failed."]
        )

    def readings(self, id: str) -> Recording:
        if not (stored := self._server.call(BASELINE_READINGS, "HGET", BASELINE_READINGS, id)):
            raise NotFound("Its readings are no longer stored. Give it a new one.")
        sensors, data = msgspec.msgpack.decode(stored, type=_Readings)
        return Recording(sensors, np.frombuffer(data, "<f8").reshape(-1, len(sensors)), name="The baseline")

    def give(self, asset: str, own: OwnBaseline, readings: Recording, collected: bool = False) -> None:
        """Make it the asset's baseline, in place of any being collected. A `collected` one must be that."""

        def change(record: BaselineRecord) -> tuple[BaselineRecord, _Line | None]:
            if collected and not _collecting(record, own.id):
                return record, None
            message = f"{asset} has a baseline of {counted(own.learned.rows, 'reading')}, from {own.source}."
            return BaselineRecord((*record.given, own)[-GIVEN_KEPT:]), _Line(
                BaselineAction.SET, own.id, message
            )

        packed = msgspec.msgpack.encode((readings.sensors, readings.values.astype("<f8").tobytes()))
        self._change(asset, own.by, own.reason, change, {own.id: packed})

    def collect(self, asset: str, wanted: Collection) -> None:
        message = f"The next {wanted.readings:,} readings of {asset} are to be its baseline."
        line = _Line(BaselineAction.COLLECTING, wanted.id, message)
        self._change(
            asset, wanted.by, wanted.reason, lambda record: (replace(record, collection=wanted), line)
        )

    def fail(self, asset: str, collection: Collection, problem: str) -> None:
        def change(record: BaselineRecord) -> tuple[BaselineRecord, _Line | None]:
            if not _collecting(record, collection.id):
                return record, None
            line = _Line(BaselineAction.FAILED, collection.id, f"{asset} got no baseline. {problem}")
            return replace(record, collection=replace(collection, problem=problem)), line

        self._change(asset, SYSTEM, "", change)

    def relearn(self, asset: str, id: str, learned: LearnedOffsets) -> None:
        """Record what the asset's new model makes of its current baseline."""

        def change(record: BaselineRecord) -> tuple[BaselineRecord, _Line | None]:
            if not record.current or record.current.id != id:
                return record, None
            message = f"The baseline of {asset} is not in force under {learned.model}. {learned.problem}"
            given = (*record.given[:-1], replace(record.current, learned=learned))
            return replace(record, given=given), _Line(
                BaselineAction.FAILED, id, message
            ) if learned.problem else None

        self._change(asset, SYSTEM, "", change)

    def undo(self, asset: str, id: str, by: str = "", reason: str = "") -> None:
        """Take back the current baseline, or a collection. It is named, so that asking twice is harmless."""

        def change(record: BaselineRecord) -> tuple[BaselineRecord, _Line | None]:
            if record.collection and record.collection.id == id:
                message = f"No baseline is being collected from {asset}."
                return replace(record, collection=None), _Line(BaselineAction.CANCELLED, id, message)
            if not record.current or all(own.id != id for own in record.given):
                raise NotFound(f"{asset} has no baseline {id!r:.40}. It may have been undone already.")
            if record.current.id != id:
                raise Conflict(f"{asset} has a later baseline, {record.current.id}. Undo that first.")
            rest = replace(record, given=record.given[:-1])
            back = f"its baseline from {rest.current.source}" if rest.current else "what its model has for it"
            return rest, _Line(BaselineAction.UNDONE, id, f"{asset} is back to {back}.")

        self._change(asset, by, reason, change)

    def retire(self, asset: str, by: str, reason: str) -> None:
        """So that another machine that takes its name does not take its baseline."""

        def change(record: BaselineRecord) -> tuple[BaselineRecord, _Line | None]:
            last = record.current or record.collection
            message = f"{asset} was retired, and its baseline with it."
            return BaselineRecord(), _Line(BaselineAction.RETIRED, last.id, message) if last else None

        self._change(asset, by, reason, change)

    def restore(self, remembered: Mapping[str, BaselineRecord]) -> bool:
        """If Redis has lost them all, write back what a worker has in memory, which is not the readings."""
        transaction = Transaction(self._server, REGISTRY, when_full=True)
        transaction.expect(REGISTRY, "baselines", None)
        transaction.write("HSET", REGISTRY, "baselines", secrets.token_hex(8))
        for asset, record in remembered.items():
            transaction.write("HSET", BASELINES, asset, msgspec.json.encode(record))
        return transaction.commit() is None

    def progress(self, stream: str) -> dict[str, int]:
        """By id, the readings that each collection still needs. One is absent until a worker has begun it."""
        key = Keys(stream).collections
        stored = pairs(self._server.call(key, "HGETALL", key)).items()
        clips = {id_.decode(): msgspec.json.decode(data, type=SavedClip) for id_, data in stored}
        return {id_: clip.until - clip.taken for id_, clip in clips.items()}

    def collected(self, collection: Collection) -> Trail:
        keys = Keys(collection.stream)
        return read_trail(self._server, keys, keys.collected(collection.id))

    def _change(
        self, asset: str, by: str, reason: str, change: _Change, readings: Mapping[str, bytes] | None = None
    ) -> None:
        check_name("asset", asset)
        check_signature(by, reason)
        while True:  # a round fails only because someone else's succeeded
            stored, count = self._server.run(BASELINES, ("HGET", BASELINES, asset), ("HLEN", BASELINES))
            before = _decode(stored or b"{}")
            after, line = change(before)
            if after == before:
                return
            if not stored and count >= MAX_ASSETS:
                raise InputError(
                    f"{MAX_ASSETS:,} assets have baselines in the service, which is the limit. "
                    "Train the model on a history with an asset column, which gives each a baseline there."
                )
            old, new = ({own.id for own in record.given} for record in (before, after))
            transaction = Transaction(self._server, REGISTRY, when_full=new <= old)
            transaction.expect(BASELINES, asset, stored)
            for id_ in new - old:
                transaction.write("HSET", BASELINE_READINGS, id_, (readings or {})[id_])
            transaction.write_all("HDEL", BASELINE_READINGS, list(old - new))
            if after == BaselineRecord():
                transaction.write("HDEL", BASELINES, asset)
            else:
                transaction.write("HSET", BASELINES, asset, msgspec.json.encode(after))
            transaction.write("HSET", REGISTRY, "baselines", secrets.token_hex(8))
            if line:
                self._record(transaction, self._server.now(REGISTRY), asset, by, reason, line)
            if transaction.commit() is None:
                return

    def _record(
        self, transaction: Transaction, now: datetime, asset: str, by: str, reason: str, line: _Line
    ) -> None:
        event = BaselineEvent(now, line.action, by, reason, asset, line.baseline, line.message)
        fields = "action", line.action, "asset", asset, "event", msgspec.json.encode(event)
        transaction.write("XADD", BASELINE_EVENTS, "MAXLEN", "~", self._retention.events, "*", *fields)


def _collecting(record: BaselineRecord, id: str) -> bool:
    return bool(record.collection and record.collection.id == id and not record.collection.problem)

"""An asset's own baseline: from a file, a marked period, an alarm, or the readings that come next."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Self

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field, model_validator

from somwatch.alarms.actions import MAX_NAME, MAX_REASON
from somwatch.detection.normal.baselines import FEWEST_BASELINE_ROWS
from somwatch.errors import InputError
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import NORMAL, Recording
from somwatch_service import baselines
from somwatch_service.api import limits
from somwatch_service.api.context import Caller, RawBody, TheStore, Time
from somwatch_service.api.lessons import period_id, withdraw_lesson
from somwatch_service.api.models import FILE_TYPE
from somwatch_service.api.periods import evenly, marked_period
from somwatch_service.api.policy import Lane, Policy, administrators, readers
from somwatch_service.api.readings import request_body
from somwatch_service.api.replies import Json, fields_of
from somwatch_service.names import check_name
from somwatch_service.settings import AccessRole
from somwatch_service.store import NotFound, Store
from somwatch_service.store.baseline_records import BaselineRecord, BaselineRequest, Collection, OwnBaseline

router = APIRouter(tags=["Baselines"])

_FORCE = "Take the readings even if they look like a fault, or are not steady."
_Reason = Annotated[str, Query(max_length=MAX_REASON)]


@dataclass(frozen=True, kw_only=True)
class CollectionStatus(Collection):
    """`collected` is null until a worker has begun. Readings of a stopped machine do not count."""

    collected: int | None


@dataclass(frozen=True)
class AssetBaseline:
    """With no `current` one, an asset has what `model` has for it. Undoing brings back the last `earlier`."""

    asset: str
    model: str
    units: dict[str, str]
    current: OwnBaseline | None
    earlier: tuple[OwnBaseline, ...]
    collection: CollectionStatus | None


@dataclass(frozen=True)
class BaselineList:
    """`needed` are the assets that have been off since their first reading."""

    baselines: list[AssetBaseline]
    needed: list[str]


class HealthyPeriod(BaseModel):
    """One of three: `since` and `until`, either of which may be left out; `next`; or `alarm`."""

    model_config = ConfigDict(extra="forbid")

    since: Time | None = Field(None, description="By the readings' own times.")
    until: Time | None = None
    next: int | None = Field(
        None, ge=FEWEST_BASELINE_ROWS, le=baselines.KEPT_ROWS[1], description="Collect this many readings."
    )
    alarm: str | None = Field(None, description="The id of an alarm that was only this machine's change.")
    by: str = Field("", max_length=MAX_NAME)
    reason: str = Field("", max_length=MAX_REASON)
    force: bool = Field(False, description=_FORCE)

    @model_validator(mode="after")
    def _names_one_period(self) -> Self:
        if sum(map(bool, (self.since or self.until, self.next, self.alarm))) != 1:
            raise ValueError("Give one of `since` and `until`, `next`, or `alarm`")
        return self


@router.get("/baselines", response_model=BaselineList)
@readers
def list_baselines(store: TheStore) -> Json:
    """The baselines given in the service, and the assets that need one."""
    described = _described(store, *store.baselines.all())
    given = {entry.asset for entry in described if entry.current}  # which a worker may not have seen yet
    needed = [asset.asset for asset in store.assets() if asset.needs_baseline and asset.asset not in given]
    return Json(BaselineList(described, needed))


@router.get("/baselines/{asset:path}", response_model=AssetBaseline)
@readers
def get_baseline(store: TheStore, asset: str) -> Json:
    """Any name is answered, since a machine can be given its baseline before its first reading."""
    return Json(_described(store, check_name("asset", asset))[0])


@router.post(
    "/baselines/{asset:path}",
    status_code=201,
    response_model=AssetBaseline,
    responses={202: {"model": AssetBaseline, "description": "The readings are being collected."}},
)
@Policy(AccessRole.ADMIN, lane=Lane.UPLOADS)
def mark_baseline(store: TheStore, caller: Caller, asset: str, period: HealthyPeriod) -> Json:
    """Mark a period in which the asset is healthy, and judge it against that. No other asset changes.

    Readings that look like a taught fault, or that are not steady, get 409 unless they are forced.
    """
    request = BaselineRequest.new(store.now(), period.by or caller, period.reason)
    if period.next:
        wanted = Collection(
            **fields_of(request), stream=store.asset(asset).stream, readings=period.next, force=period.force
        )
        store.baselines.collect(asset, wanted)
    elif period.alarm:
        evidence = store.alarms.evidence(period.alarm)
        if evidence.alarm.asset != asset:
            raise InputError(f"That alarm is on {evidence.alarm.asset}, not on {asset!r:.80}.")
        baselines.give(store, asset, request, evidence.recording(NORMAL), period.force)
        with suppress(NotFound):
            withdraw_lesson(store, request.by, period.alarm)
    else:
        readings = marked_period(store, asset, period.since, period.until, FEWEST_BASELINE_ROWS)
        baselines.give(store, asset, request, evenly(readings), period.force)
        with suppress(NotFound):
            withdraw_lesson(store, request.by, period_id(asset, period.since, period.until))
    return Json(_described(store, asset)[0], 202 if period.next else 201)


@router.put(
    "/baselines/{asset:path}",
    status_code=201,
    response_model=AssetBaseline,
    openapi_extra=request_body({"type": "string", "format": "binary"}, FILE_TYPE),
)
@Policy(AccessRole.ADMIN, limits.READINGS_BYTES, Lane.UPLOADS)
def upload_baseline(
    store: TheStore,
    caller: Caller,
    asset: str,
    body: RawBody,
    name: Annotated[str, Query(max_length=MAX_NAME, description="The file's, for the record.")] = "a file",
    reason: _Reason = "",
    force: Annotated[bool, Query(description=_FORCE)] = False,
) -> Json:
    """Learn the asset's baseline from a file of healthy readings, in any form that training takes."""
    options = store.models.for_asset(check_name("asset", asset))[1].read_options()
    readings = replace(_read(body, options), name=check_name("file", name))
    baselines.give(store, asset, BaselineRequest.new(store.now(), caller, reason), readings, force)
    return Json(_described(store, asset)[0], 201)


@router.delete("/baselines/{asset:path}", response_model=AssetBaseline)
@administrators
def undo_baseline(
    store: TheStore,
    caller: Caller,
    asset: str,
    id: Annotated[str, Query(description="Of the current baseline, or of the collection.")],
    reason: _Reason = "",
) -> Json:
    """Go back to the baseline before, or stop collecting one."""
    store.baselines.undo(asset, id, caller, reason)
    return Json(_described(store, asset)[0])


def _described(store: Store, *assets: str) -> list[AssetBaseline]:
    catalog, described = store.models.catalog(), []
    stored = store.baselines.all()
    records = {asset: stored.get(asset, BaselineRecord()) for asset in assets}
    streams = {record.collection.stream for record in records.values() if record.collection}
    needed = {id_: rows for stream in streams for id_, rows in store.baselines.progress(stream).items()}
    for asset, record in records.items():
        status, version = None, catalog.resolve(asset) or catalog.find()
        if wanted := record.collection:
            collected = wanted.readings - needed[wanted.id] if wanted.id in needed else None
            status = CollectionStatus(**fields_of(wanted), collected=collected)
        described.append(
            AssetBaseline(asset, version.label, version.units, record.current, record.given[:-1], status)
        )
    return described


def _read(body: bytes, options: ReadOptions) -> Recording:
    from somwatch.recordings.reader import file_chunks, join_chunks  # loads polars

    def within_limit(_: str, rows: int) -> None:
        if rows * len(options.switches) > limits.VALUES:  # it may have been compressed
            raise HTTPException(
                413, f"Readings times sensors may be at most {limits.VALUES:,}. Send a shorter period."
            )

    with TemporaryDirectory() as folder:
        (path := Path(folder) / "The file").write_bytes(body)
        return join_chunks(file_chunks(path, options), within_limit)

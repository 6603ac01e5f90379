"""Models in service: versions, activation and assignment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from somwatch.errors import InputError
from somwatch.reports import ModelComparison, compare
from somwatch_service.api import limits
from somwatch_service.api.context import Caller, RawBody, TheStore
from somwatch_service.api.policy import Lane, Policy, administrators, readers
from somwatch_service.api.readings import request_body
from somwatch_service.api.replies import Json, fields_of
from somwatch_service.settings import AccessRole
from somwatch_service.store import Conflict, ModelVersion, Store
from somwatch_service.store.catalog import ModelChange, TaughtAlarm, assignment_of

if TYPE_CHECKING:
    from somwatch import Model

router = APIRouter(tags=["Models"])

FILE_TYPE = "application/octet-stream"
_FORCE = "Activate it even if it is worse than the active version."

Version = int | Literal["active"]


@dataclass(frozen=True)
class NamedModel:
    """`previous` is where a rollback would go, and `assets` are the names and patterns assigned to it.

    `lessons` have been taught since it was activated. The `version` of the last holds them all.
    """

    name: str
    active: int
    previous: int | None
    assets: list[str]
    versions: list[ModelVersion]
    lessons: Sequence[TaughtAlarm]


@dataclass(frozen=True)
class Models:
    """`default` serves every asset that has no assignment.

    `served` counts the assets that each assignment now decides, and under "" those left to the default.
    """

    default: str | None
    served: dict[str, int]
    models: list[NamedModel]
    changes: Sequence[ModelChange]


@dataclass(frozen=True)
class MapGeometry:
    """Each list has one item per unit. `values` are in the order of the model's sensors."""

    kind: str
    shape: list[int]
    positions: list[list[float]]
    neighbours: list[list[int]]
    labels: list[str]
    clusters: list[int]
    hits: list[int]
    u_matrix: list[float]
    values: list[list[float | None]]


@dataclass(frozen=True, kw_only=True)
class ModelDescription(ModelVersion):
    """What a version knows, and what it can see. `summary.upsets` were left out of its history.

    Attributes:
        smallest_change: By sensor, in its own unit: the lasting offset that raises an alarm about half the
            time. Null for a sensor that raises no process alarm.
        unwatched: The sensors that could move by more than their whole normal range without an alarm.
        conditions: The sensors that explain the others, such as weather and load.
        local_models: How many operating states have a model of their own.
        baselines: The assets that it has a baseline for.
    """

    advice: dict[str, str]
    period_s: float | None
    summary: Any
    regions: Sequence[Any]
    map: MapGeometry
    smallest_change: dict[str, float | None]
    unwatched: Sequence[str]
    conditions: Sequence[str]
    local_models: int
    baselines: list[str]


class Activation(BaseModel):
    version: int = Field(ge=1)
    force: bool = Field(False, description=_FORCE)


class Rollback(BaseModel):
    version: int | None = Field(None, ge=1, description="The version to go back to: the model's `previous`.")


class Assignment(BaseModel):
    model: str = Field(max_length=64)


# A candidate is looked at, and then checked again as it is activated.
compared = lru_cache(maxsize=4)(compare)


def _number(version: Version) -> int | None:
    return None if version == "active" else version


def _changed(request: Request, reply: object, status: int = 200) -> Json:
    request.app.state.classifier.forget()
    return Json(reply, status)


def _activate(store: Store, name: str, version: int, by: str, force: bool) -> ModelVersion:
    store.models.check_activation(name, version)  # first, since no force helps against that
    current, candidate = store.models.load(name)[1], store.models.load(name, version)[1]
    try:
        losses = () if current is candidate else compared(current, candidate).losses
    except InputError as incomparable:
        losses = (str(incomparable),)
    if losses and not force:
        raise Conflict(
            f"Version {version} is worse than the active one. {' '.join(losses)} To use it anyway, force it."
        )
    return store.models.activate(name, version, by, worse=bool(losses))


def _geometry(model: "Model") -> MapGeometry:
    lattice = model.map.lattice
    return MapGeometry(
        kind=lattice.kind,
        shape=list(lattice.shape),
        positions=lattice.positions.tolist(),
        neighbours=[[int(unit) for unit in row if unit >= 0] for row in lattice.neighbours],
        labels=list(model.unit_labels),
        clusters=model.unit_clusters.tolist(),
        hits=model.unit_hits.tolist(),
        u_matrix=model.map.umatrix().tolist(),
        values=model.unit_values.tolist(),
    )


@router.get("/models", response_model=Models)
@readers
def list_models(store: TheStore) -> Json:
    catalog = store.models.catalog()
    models = {
        name: NamedModel(name, active, catalog.previous(name), [], [], catalog.lessons.get(name, ()))
        for name, active in catalog.active.items()
    }
    for version in catalog.versions:
        models[version.name].versions.append(version)
    for asset, name in catalog.assignments.items():
        models[name].assets.append(asset)
    served = Counter(assignment_of(catalog.assignments, asset.asset) or "" for asset in store.assets())
    return Json(Models(catalog.default, served, list(models.values()), catalog.changes))


@router.post(
    "/models/{name}/versions",
    status_code=201,
    response_model=ModelVersion,
    openapi_extra=request_body({"type": "string", "format": "binary"}, FILE_TYPE),
)
@Policy(AccessRole.ADMIN, limits.MODEL_BYTES, Lane.UPLOADS)
def upload_model(
    request: Request,
    store: TheStore,
    caller: Caller,
    name: str,
    body: RawBody,
    activate: bool = False,
    force: Annotated[bool, Query(description=_FORCE)] = False,
    note: Annotated[str, Query(max_length=2000)] = "",
) -> Json:
    """Add a model file as a new version. A name's first version is active at once.

    A damaged file is refused and nothing changes. The same file again is the same version. If `activate`
    is refused, the version stays stored.
    """
    added = store.models.add(name, body, caller, note)
    try:
        if activate:
            _activate(store, name, added.version, caller, force)
    except InputError as refusal:
        raise type(refusal)(
            f"It was stored as version {added.version}, but not activated. {refusal}"
        ) from None
    return _changed(request, added, 201)


@router.get("/models/{name}/versions/{version}", response_model=ModelDescription)
@readers
def describe_model(store: TheStore, name: str, version: Version) -> Json:
    """What a version knows, and its map."""
    found, model = store.models.load(name, _number(version))
    description = ModelDescription(
        **fields_of(found),
        advice=dict(model.advice),
        period_s=model.period_s,
        summary=model.summary,
        regions=model.regions(),
        map=_geometry(model),
        smallest_change=dict(model.smallest_change),
        unwatched=model.unwatched,
        conditions=model.conditions,
        local_models=model.local_models,
        baselines=list(model.baselines),
    )
    return Json(description)


@router.get(
    "/models/{name}/versions/{version}/file",
    response_class=Response,
    responses={200: {"content": {FILE_TYPE: {}}}},
)
@readers
def download_model(store: TheStore, name: str, version: Version) -> Response:
    return Response(store.models.data(name, _number(version)), media_type=FILE_TYPE)


@router.get("/models/{name}/versions/{version}/comparison", response_model=ModelComparison)
@Policy(AccessRole.READ, lane=Lane.TEACHING)
def compare_model(store: TheStore, name: str, version: Version) -> Json:
    """Replay the events that either knows through this version and through the active one."""
    current, candidate = store.models.load(name)[1], store.models.load(name, _number(version))[1]
    return Json(compared(current, candidate))


@router.delete("/models/{name}/versions/{version}", status_code=204)
@administrators
def remove_version(store: TheStore, caller: Caller, name: str, version: int) -> None:
    """Delete a version that is not active. If it holds the waiting lessons, they go with it."""
    store.models.remove(name, version, caller)


@router.delete("/models/{name}", status_code=204)
@administrators
def remove_model(store: TheStore, caller: Caller, name: str) -> None:
    """Delete every version of a model that is not in use."""
    store.models.remove(name, None, caller)


@router.post("/models/{name}/activate", response_model=ModelVersion)
@Policy(AccessRole.ADMIN, lane=Lane.UPLOADS)
def activate_model(request: Request, store: TheStore, caller: Caller, name: str, wanted: Activation) -> Json:
    """Put a version in service. Workers change over between two readings, and open alarms stay.

    One whose comparison with the active version has `losses` gets 409, unless it is forced. One that
    shares no sensor with an asset that it would watch gets 422.
    """
    return _changed(request, _activate(store, name, wanted.version, caller, wanted.force))


@router.post("/models/{name}/rollback", response_model=ModelVersion)
@administrators
def roll_back_model(
    request: Request, store: TheStore, caller: Caller, name: str, wanted: Rollback | None = None
) -> Json:
    """Go back to the version that was active before this one.

    Name that version, and a repeated request changes nothing. With none named, it gets 409.
    """
    return _changed(request, store.models.rollback(name, wanted.version if wanted else None, caller))


@router.post("/models/{name}/default", response_model=Assignment)
@administrators
def make_default(request: Request, store: TheStore, caller: Caller, name: str) -> Json:
    """Serve every asset that has no assignment with this model."""
    store.models.set_default(name, caller)
    return _changed(request, {"model": name})


@router.put("/assignments/{asset:path}", status_code=204)
@administrators
def assign_model(store: TheStore, caller: Caller, asset: str, assignment: Assignment) -> None:
    """Serve an asset, or all that match a pattern such as `pump-*`, with a model."""
    store.models.assign(asset, assignment.model, caller)


@router.delete("/assignments/{asset:path}", status_code=204)
@administrators
def unassign_model(store: TheStore, caller: Caller, asset: str) -> None:
    store.models.assign(asset, None, caller)

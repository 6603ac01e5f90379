"""Models in service: versions, activation, assignment, and candidates taught from an alarm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

import somwatch
from somwatch.reports import ModelComparison, compare
from somwatch_service.api import limits
from somwatch_service.api.context import Caller, RawBody, TheStore
from somwatch_service.api.policy import Lane, Policy, administrators, readers
from somwatch_service.api.readings import request_body
from somwatch_service.api.replies import Json, fields_of
from somwatch_service.settings import AccessRole
from somwatch_service.store import ModelVersion
from somwatch_service.store.catalog import ModelChange

if TYPE_CHECKING:
    from somwatch import Model

router = APIRouter(tags=["Models"])

_FILE_TYPE = "application/octet-stream"

Version = int | Literal["active"]


@dataclass(frozen=True)
class NamedModel:
    """`previous` is where a rollback would go, and `assets` are the names and patterns assigned to it."""

    name: str
    active: int
    previous: int | None
    assets: list[str]
    versions: list[ModelVersion]


@dataclass(frozen=True)
class Models:
    """`default` serves every asset that has no assignment."""

    default: str | None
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
    advice: dict[str, str]
    period_s: float | None
    summary: Any
    regions: Sequence[Any]
    map: MapGeometry


@dataclass(frozen=True)
class Taught:
    candidate: ModelVersion
    comparison: ModelComparison


class Activation(BaseModel):
    version: int = Field(ge=1)


class Assignment(BaseModel):
    model: str = Field(max_length=64)


class TeachRequest(BaseModel):
    label: str = Field(min_length=1, max_length=200, description="A fault's name, old or new, or `normal`.")
    advice: str = Field("", max_length=2000, description="What to check; shown in this fault's alarms.")
    by: str = Field("", max_length=200)


def _number(version: Version) -> int | None:
    return None if version == "active" else version


def _changed(request: Request, reply: object, status: int = 200) -> Json:
    request.app.state.classifier.forget()
    return Json(reply, status)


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
        name: NamedModel(name, active, catalog.previous(name), [], [])
        for name, active in catalog.active.items()
    }
    for version in catalog.versions:
        models[version.name].versions.append(version)
    for asset, name in catalog.assignments.items():
        models[name].assets.append(asset)
    return Json(Models(catalog.default, list(models.values()), catalog.changes))


@router.post(
    "/models/{name}/versions",
    status_code=201,
    response_model=ModelVersion,
    openapi_extra=request_body({"type": "string", "format": "binary"}, _FILE_TYPE),
)
@Policy(AccessRole.ADMIN, limits.MODEL_BYTES, Lane.UPLOADS)
def upload_model(
    request: Request,
    store: TheStore,
    caller: Caller,
    name: str,
    body: RawBody,
    activate: bool = False,
    note: Annotated[str, Query(max_length=2000)] = "",
) -> Json:
    """Add a model file as a new version. A name's first version is active at once.

    A damaged file is refused and nothing changes. The same file again is the same version.
    """
    return _changed(request, store.models.add(name, body, caller, note, activate), 201)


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
    )
    return Json(description)


@router.get(
    "/models/{name}/versions/{version}/file",
    response_class=Response,
    responses={200: {"content": {_FILE_TYPE: {}}}},
)
@readers
def download_model(store: TheStore, name: str, version: Version) -> Response:
    return Response(store.models.data(name, _number(version)), media_type=_FILE_TYPE)


@router.get("/models/{name}/versions/{version}/comparison", response_model=ModelComparison)
@Policy(AccessRole.READ, lane=Lane.TEACHING)
def compare_model(store: TheStore, name: str, version: Version) -> Json:
    """Replay the events that either knows through this version and through the active one."""
    current, candidate = store.models.load(name)[1], store.models.load(name, _number(version))[1]
    return Json(compare(current, candidate))


@router.delete("/models/{name}/versions/{version}", status_code=204)
@administrators
def remove_version(store: TheStore, caller: Caller, name: str, version: int) -> None:
    """Delete a version that is not active."""
    store.models.remove(name, version, caller)


@router.delete("/models/{name}", status_code=204)
@administrators
def remove_model(store: TheStore, caller: Caller, name: str) -> None:
    """Delete every version of a model that is not in use."""
    store.models.remove(name, None, caller)


@router.post("/models/{name}/activate", response_model=ModelVersion)
@administrators
def activate_model(request: Request, store: TheStore, caller: Caller, name: str, wanted: Activation) -> Json:
    """Put a version in service. Workers change over between two readings, and open alarms stay."""
    return _changed(request, store.models.activate(name, wanted.version, caller))


@router.post("/models/{name}/rollback", response_model=ModelVersion)
@administrators
def roll_back_model(request: Request, store: TheStore, caller: Caller, name: str) -> Json:
    """Go back to the version that was active before this one."""
    return _changed(request, store.models.rollback(name, caller))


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


@router.post("/alarms/{id}/teach", status_code=201, response_model=Taught)
@Policy(AccessRole.OPERATE, lane=Lane.TEACHING)
def teach_from_alarm(store: TheStore, caller: Caller, id: str, details: TeachRequest) -> Json:
    """Name an alarm's episode as a fault, or as normal.

    The result is a new version of the asset's model, and its comparison with the active one. It scores
    nothing until an administrator activates it.
    """
    evidence = store.alarms.evidence(id)
    active, model = store.models.for_asset(evidence.alarm.asset)
    candidate = somwatch.teach(model, evidence.recording(details.label), details.label, details.advice)
    comparison = compare(model, candidate)
    note = f"Version {active.version}, taught {details.label} from an alarm on {evidence.alarm.asset}"
    added = store.models.add(active.name, candidate.to_bytes(), details.by or caller, note)
    return Json(Taught(added, comparison), 201)

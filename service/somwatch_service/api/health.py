"""Whether the service can see: probes, status and metrics."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.responses import PlainTextResponse

from somwatch.alarms import Action, AlarmState, allowed
from somwatch_service import metrics
from somwatch_service.api.context import TheStore
from somwatch_service.api.policy import administrators, public, readers
from somwatch_service.api.replies import Json
from somwatch_service.store import SourceStatus, Store, StreamStatus, WorkerInfo

router = APIRouter(tags=["Health"])
probes = APIRouter(tags=["Health"])


@dataclass(frozen=True)
class Readiness:
    ready: bool
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Status(Readiness):
    """`role` is the caller's, `auth` whether tokens are in use, and `actions` what each state allows."""

    warnings: tuple[str, ...]
    redis_up: bool
    streams: tuple[StreamStatus, ...]
    workers: tuple[WorkerInfo, ...]
    sources: tuple[SourceStatus, ...]
    now: datetime
    version: str
    role: str
    auth: bool
    actions: dict[AlarmState, tuple[Action, ...]]


def status_of(request: Request, store: Store) -> Status:
    health = store.health()
    return Status(
        ready=health.ready,
        problems=health.problems,
        warnings=health.warnings,
        redis_up=health.redis_up,
        streams=health.streams,
        workers=health.workers,
        sources=health.sources,
        now=datetime.now(UTC),
        version=request.app.version,
        role=request.scope["role"].label,
        auth=bool(request.app.state.settings.tokens),
        actions={state: allowed(state) for state in AlarmState},
    )


@probes.get("/healthz")
@public
async def alive() -> dict[str, Any]:
    """The process is alive. This does not depend on Redis, so an outage causes no restarts."""
    return {"status": "alive"}


@probes.get("/readyz", response_model=Readiness, responses={503: {"model": Readiness}})
@public
def ready(request: Request, store: TheStore) -> Json:
    """Readings are being scored: Redis answers, there is a model, and every stream's worker keeps up."""
    health = store.health()
    problems = health.problems
    if problems and request.scope["role"] is None:  # They name streams and hosts.
        problems = ("Send a token to see why.",)
    return Json(Readiness(health.ready, problems), 200 if health.ready else 503)


@router.get("/v1/status", response_model=Status)
@readers
def get_status(request: Request, store: TheStore) -> Json:
    """The state of Redis, the streams, workers and sources. Answers 200 even when Redis is down."""
    return Json(status_of(request, store))


@router.delete("/v1/sources/{name:path}", status_code=204)
@administrators
def forget_source(store: TheStore, name: str) -> None:
    """Stop showing a source that is no longer wanted. One that a bridge still runs is refused."""
    store.sources.forget(name)


@router.get("/metrics", response_class=PlainTextResponse)
@readers
def get_metrics(request: Request, store: TheStore) -> Response:
    """Prometheus metrics. Answers 200 with `somwatch_redis_up 0` when Redis is down."""
    text = metrics.exposition(store, request.app.version, request.app.state.settings.metrics_max_assets)
    return Response(text, media_type=metrics.CONTENT_TYPE)

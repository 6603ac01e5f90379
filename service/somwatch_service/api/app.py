"""The ASGI application: guard, then admission, then the routes and pages."""

import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from starlette.responses import FileResponse, JSONResponse
from starlette.routing import BaseRoute
from starlette.staticfiles import StaticFiles

from somwatch_service.api import (
    alarm_actions,
    alarms,
    assets,
    baselines,
    classify,
    dead_letters,
    errors,
    health,
    history,
    lessons,
    models,
    readings,
    receivers,
    report,
    trend_csv,
    trends,
)
from somwatch_service.api.admission import Admission
from somwatch_service.api.examples import with_examples
from somwatch_service.api.guard import Guard
from somwatch_service.api.policy import policy_finder, public
from somwatch_service.api.shortcut import Application
from somwatch_service.settings import ServiceSettings
from somwatch_service.store import Store
from somwatch_service.store.served_tags import ServedTags

_DASHBOARD = Path(__file__).parents[1] / "dashboard"
_DOCS_PAGE = Path(__file__).with_name("docs_page")  # FastAPI's own page loads its scripts from the internet

_DESCRIPTION = (
    "Where tokens are set, `read` may GET and classify, `operate` may also send readings, act on alarms and "
    "teach, and `admin` may also change models and baselines, and retire assets. "
    "Times are ISO 8601, UTC unless they say."
)

_pages = APIRouter(include_in_schema=False)


@_pages.get("/")
@public
async def _dashboard() -> FileResponse:
    return FileResponse(_DASHBOARD / "index.html")


@_pages.get("/docs")
@public
async def _docs() -> FileResponse:
    return FileResponse(_DOCS_PAGE / "index.html")


@_pages.get("/openapi.json")
@public
def _schema(request: Request) -> JSONResponse:
    store = None if request.scope["role"] is None else request.app.state.store
    return JSONResponse(with_examples(request.app.openapi(), store))


@cache
def _routes() -> list[BaseRoute]:
    """Every application of a process shares them, because their validators are slow to build."""
    router = APIRouter(generate_unique_id_function=lambda route: route.name)
    # Lessons come before the actions on alarms, whose `{action}` would otherwise match `teach`.
    for module in (
        classify,
        readings,
        dead_letters,
        trends,  # before assets, whose names may have slashes
        trend_csv,
        assets,
        baselines,
        models,
        lessons,
        alarms,
        alarm_actions,
        history,
        report,
        receivers,
    ):
        router.include_router(module.router, prefix="/v1", responses=errors.RESPONSES)
    router.include_router(health.router, responses=errors.RESPONSES)
    router.include_router(health.probes)
    router.include_router(_pages)
    router.mount("/static", public(StaticFiles(directory=_DASHBOARD)))
    router.mount("/docs", public(StaticFiles(directory=_DOCS_PAGE)))
    return router.routes


def create_app(
    store: Store, settings: ServiceSettings, stopping: threading.Event | None = None
) -> Application:
    """The service's HTTP side. Setting `stopping` ends the event streams."""
    app = FastAPI(
        title="somwatch",
        version=version("somwatch"),
        description=_DESCRIPTION,
        openapi_url=None,  # and with it FastAPI's own pages
        redirect_slashes=False,
    )
    app.state.store = store
    app.state.settings = settings
    app.state.tags = ServedTags(store)
    app.state.classifier = classify.Classifier(store, app.state.tags)
    app.state.stopping = stopping or threading.Event()
    errors.handle_errors(app)
    app.router.routes.extend(_routes())
    _document_tokens(app)

    policy_of, tokens = policy_finder(app.routes), settings.tokens
    guard = Guard(Admission(app), policy_of, tokens, settings.served_hosts, settings.allowed_hosts)
    return Application(guard, app.state.classifier)


def _document_tokens(app: FastAPI) -> None:
    """The guard checks tokens outside FastAPI, which therefore has to be told about them."""
    generate = app.openapi

    def openapi() -> dict[str, object]:
        schema = generate()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}, {}]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]

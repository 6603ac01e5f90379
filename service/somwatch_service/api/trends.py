"""An asset's long trend."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query

from somwatch.detection.verdicts import STATE_NAMES, iso_time
from somwatch_service.api.assets import get_asset, path_of
from somwatch_service.api.context import TheStore, Time
from somwatch_service.api.policy import readers
from somwatch_service.api.replies import Json, fields_of
from somwatch_service.store import NotFound
from somwatch_service.store.trends import MAX_POINTS, POINTS, TrendMark
from somwatch_service.trends.latest import model_number
from somwatch_service.trends.series import Band
from somwatch_service.trends.thinning import Kept

router = APIRouter(tags=["Assets"])


@dataclass(frozen=True)
class FigureTrend:
    min: list[float | None]
    mean: list[float | None]
    max: list[float | None]


@dataclass(frozen=True)
class LongSensorTrend(FigureTrend):
    expected: list[float | None]
    unit: str


@dataclass(frozen=True)
class LongTrend:
    """Each list has an item for each step of `time`, null where there was no data.

    `state` is the worst in the step. `seconds` has the time in each state, and `not_watched`.
    `bmu_by_model` has the path on the map of each version that judged some of the period.
    """

    time: list[str]
    step_s: int
    readings: list[int]
    score: FigureTrend
    drift: FigureTrend
    bmu: list[int | None]
    bmu_by_model: dict[str, list[int | None]]
    state: list[str | None]
    seconds: dict[str, list[float]]
    sensors: dict[str, LongSensorTrend]
    marks: list[TrendMark]
    kept: Kept


@router.get("/assets/{asset:path}/trend", response_model=LongTrend)
@readers
def get_trend(
    store: TheStore,
    asset: str,
    since: Annotated[Time | None, Query(description="By default a day before `until`.")] = None,
    until: Annotated[Time | None, Query(description="By default just after the latest reading.")] = None,
    sensor: Annotated[
        list[str] | None,
        Query(description="Sensors, or `*` for all, or empty for none. By default the six most suspect."),
    ] = None,
    points: Annotated[int, Query(ge=1, le=MAX_POINTS, description="The most steps to give.")] = POINTS,
) -> Json:
    """Score, drift and sensors over a period of the readings' own times, with each step's extremes."""
    if not (since or until or points != POINTS) and _is_asset(store, f"{asset}/trend"):
        return get_asset(store, f"{asset}/trend", sensor)
    trend = store.trends.of(asset, since, until, sensor and list(filter(None, sensor)), points)
    found, catalog = trend.series, store.models.catalog()
    version = catalog.resolve(asset)
    numbers = set(found.models.tolist())
    judges = {label: number for label in catalog.labels_ever() if (number := model_number(label)) in numbers}
    units = version.units if version else {}
    seconds = dict(zip(STATE_NAMES, found.seconds.T.tolist(), strict=True))
    return Json(
        LongTrend(
            time=list(map(iso_time, found.times.tolist())),
            step_s=found.step_s,
            readings=found.readings.tolist(),
            score=FigureTrend(**_lists(found.score)),
            drift=FigureTrend(**_lists(found.drift)),
            bmu=path_of(found.bmu),
            bmu_by_model={
                label: path_of(np.where(found.models == number, found.units, -1))
                for label, number in judges.items()
            },
            state=[None if code < 0 else STATE_NAMES[code] for code in found.state.tolist()],
            seconds=seconds | {"not_watched": found.unwatched_s.tolist()},
            sensors={
                name: LongSensorTrend(**_lists(band), unit=units.get(name, ""))
                for name, band in found.sensors.items()
            },
            marks=trend.marks,
            kept=trend.kept,
        )
    )


def _is_asset(store: TheStore, name: str) -> bool:
    try:
        store.asset(name)
    except NotFound:
        return False
    return True


def _lists(band: Band) -> dict[str, list[float | None]]:
    return {name: column.tolist() for name, column in fields_of(band).items()}

"""The fleet, and each asset's recent trend."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query
from numpy.typing import NDArray

from somwatch.alarms import Alarm
from somwatch.detection.verdicts import STATE_NAMES
from somwatch_service.api.context import Caller, TheStore
from somwatch_service.api.policy import administrators, readers
from somwatch_service.api.replies import Json, fields_of
from somwatch_service.standing import (
    AssetStanding,
    AssetState,
    count_blind,
    count_states,
    standing_of,
    worst_first,
)
from somwatch_service.store import AlarmFilter, Asset, NotFound, Store, Trail
from somwatch_service.store.records import MAX_PAGE
from somwatch_service.trends.series import by_error

router = APIRouter(tags=["Assets"])

TREND_SENSORS = 6

SensorChoice = Annotated[
    list[str] | None,
    Query(alias="sensor", description="Sensors to trend, or `*` for all. By default the six most suspect."),
]


@dataclass(frozen=True)
class SensorTrend:
    sensor: str
    unit: str
    actual: list[float | None]
    expected: list[float | None]


@dataclass(frozen=True)
class Trend:
    """Readings as columns, oldest first. `t` is seconds since the epoch; `bmu` is the path on the map.

    `bmu_by_model` has it for each version that judged some of them, on that version's own map.
    """

    model: str
    t: list[float]
    bmu: list[int | None]
    bmu_by_model: dict[str, list[int | None]]
    state: list[str]
    score: list[float | None]
    drift_progress: list[float | None]
    drift_eta_s: list[float | None]
    drift_eta_low_s: list[float | None]
    drift_eta_high_s: list[float | None]
    sensors: list[SensorTrend]


@dataclass(frozen=True, kw_only=True)
class FleetAsset(Asset):
    standing: AssetStanding


@dataclass(frozen=True)
class Fleet:
    """`states` counts each asset once, and `blind` those that are silent or not watched, in a fault or not.

    Both are of the whole fleet, whatever the filters.
    """

    now: datetime
    assets: list[FleetAsset]
    states: dict[str, int]
    blind: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class AssetDetail(FleetAsset):
    now: datetime
    alarms: Sequence[Alarm]
    trend: Trend


def trend_of(store: Store, trail: Trail, blamed: Sequence[str], chosen: Sequence[str] | None) -> Trend:
    """A trail for charts, with the chosen sensors, else with the blamed ones and the next most suspect."""
    columns = {sensor: column for column, sensor in enumerate(trail.sensors)}
    if not chosen:
        ranked = by_error(trail.values, trail.expected)
        suspects = dict.fromkeys([*blamed, *(trail.sensors[column] for column in ranked)])
        chosen = [sensor for sensor in suspects if sensor in columns][:TREND_SENSORS]
    elif "*" in chosen:
        chosen = trail.sensors
    if unknown := [sensor for sensor in chosen if sensor not in columns]:
        raise NotFound(f"The model {trail.model} has no sensor {unknown[0]!r}.")
    units = _units(store, trail.model)
    return Trend(
        model=trail.model,
        t=trail.times.tolist(),
        bmu=path_of(trail.bmu),
        bmu_by_model={
            label: path_of(np.where(trail.models == label, trail.units, -1))
            for label in dict.fromkeys(trail.models)
        },
        state=[STATE_NAMES[code] for code in trail.state.tolist()],
        score=trail.score.tolist(),
        drift_progress=trail.drift_progress.tolist(),
        drift_eta_s=trail.drift_eta_s.tolist(),
        drift_eta_low_s=trail.drift_eta_low_s.tolist(),
        drift_eta_high_s=trail.drift_eta_high_s.tolist(),
        sensors=[
            SensorTrend(
                sensor,
                units.get(sensor, ""),
                trail.values[:, columns[sensor]].tolist(),
                trail.expected[:, columns[sensor]].tolist(),
            )
            for sensor in dict.fromkeys(chosen)
        ],
    )


def path_of(units: NDArray[Any]) -> list[int | None]:
    return [None if unit < 0 else unit for unit in units.tolist()]


def _units(store: Store, model: str) -> dict[str, str]:
    name = model.rpartition(":")[0]
    # Evidence outlives a deleted version, whose units its successors will share.
    versions = [found for found in store.models.catalog().versions if found.name == name]
    return max(versions, key=lambda found: (found.label == model, found.version)).units if versions else {}


@router.get("/assets", response_model=Fleet)
@readers
def list_assets(store: TheStore, state: AssetState | None = None, fault: str | None = None) -> Json:
    """Every asset with its latest verdict, worst first. The age of its data is `now` minus `heard_at`.

    One that falls silent in a fault keeps that fault as its state.
    """
    fleet = worst_first(store.assets(), store.alarms.open())
    listed = [
        fields_of(asset) | {"standing": standing}
        for asset, standing in fleet
        if state in (None, standing.state) and fault in (None, standing.fault)
    ]
    counts = {"states": count_states(fleet), "blind": count_blind(fleet)}
    return Json({"now": store.now(), "assets": listed, **counts})


@router.get("/assets/{asset:path}", response_model=AssetDetail)
@readers
def get_asset(store: TheStore, asset: str, sensors: SensorChoice = None) -> Json:
    """One asset, with its open alarms and its recent readings."""
    found = store.asset(asset)
    alarms = store.alarms.page(AlarmFilter(asset=asset), limit=MAX_PAGE).items
    # The alarms' blame comes first because it holds still, where a verdict's changes with every reading.
    blamed = [blame.sensor for alarm in alarms for blame in alarm.blame]
    blamed += [blame["sensor"] for blame in (found.verdict or {}).get("blamed", ())]
    trend = trend_of(store, store.trail_of(found), blamed, sensors)
    standing = standing_of(found, [alarm for alarm in alarms if alarm.stream == found.stream])
    return Json(
        AssetDetail(**fields_of(found), standing=standing, now=store.now(), alarms=alarms, trend=trend)
    )


@router.delete("/assets/{asset:path}", status_code=202)
@administrators
def retire_asset(store: TheStore, caller: Caller, asset: str, reason: str = "") -> None:
    """Forget an asset and its baseline, and close its alarms. A new reading brings the asset back."""
    store.forget_asset(asset, caller, reason)

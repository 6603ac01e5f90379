"""Alarms: lists, actions, evidence and the performance figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from somwatch.alarms import Action, Alarm, AlarmState, Kind, Performance
from somwatch.alarms.actions import MAX_NAME, MAX_REASON
from somwatch_service.api.assets import SensorChoice, Trend, trend_of
from somwatch_service.api.context import Caller, TheStore, Time
from somwatch_service.api.policy import operators, readers
from somwatch_service.api.replies import Json
from somwatch_service.store import AlarmFilter
from somwatch_service.store.baseline_records import LearnedOffsets
from somwatch_service.store.records import MAX_PAGE

router = APIRouter(tags=["Alarms"])


@dataclass(frozen=True)
class AlarmPage:
    alarms: Sequence[Alarm]
    next: str | None


@dataclass(frozen=True)
class AlarmEvidence:
    """`during` tells, for each row of the trend, whether the alarm's condition held.

    `baseline` is the one that the asset had been given in the service, if any.
    """

    alarm: Alarm
    trend: Trend
    during: list[bool]
    baseline: LearnedOffsets | None


class ActionDetails(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    by: str = Field(default="", description="Who is acting, for the history.", max_length=MAX_NAME)
    reason: str = Field(default="", max_length=MAX_REASON)
    duration_s: float | None = Field(default=None, gt=0, description="How long to shelve for.")
    revision: int | None = Field(default=None, ge=0, description="The alarm's, as it was seen.")


@router.get("/alarms", response_model=AlarmPage)
@readers
def list_alarms(
    store: TheStore,
    closed_too: Annotated[bool, Query(alias="all", description="Closed alarms too.")] = False,
    asset: str | None = None,
    kind: Kind | None = None,
    fault: str | None = None,
    state: AlarmState | None = None,
    since: Time | None = None,
    until: Time | None = None,
    cursor: Annotated[str | None, Query(description="`next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> Json:
    """Open alarms, newest first."""
    wanted = AlarmFilter(
        closed_too, asset=asset, kind=kind, fault=fault, state=state, since=since, until=until
    )
    page = store.alarms.page(wanted, cursor, limit)
    return Json(AlarmPage(page.items, page.next))


@router.get("/alarms/{id}", response_model=Alarm)
@readers
def get_alarm(store: TheStore, id: str) -> Json:
    return Json(store.alarms.get(id))


@router.get("/alarms/{id}/evidence", response_model=AlarmEvidence)
@readers
def get_evidence(store: TheStore, id: str, sensors: SensorChoice = None) -> Json:
    """The readings before and during an alarm. They are kept after the stream is trimmed."""
    evidence = store.alarms.evidence(id)
    blamed = [*evidence.alarm.sensors, *(blame.sensor for blame in evidence.alarm.blame)]
    trend = trend_of(store, evidence.trail, blamed, sensors)
    own = store.baselines.of(evidence.alarm.asset).as_of(evidence.alarm.created_at)
    return Json(AlarmEvidence(evidence.alarm, trend, evidence.during.tolist(), own.learned if own else None))


@router.post("/alarms/{id}/{action}", response_model=Alarm)
@operators
def act_on_alarm(
    store: TheStore, caller: Caller, id: str, action: Action, details: ActionDetails | None = None
) -> Json:
    """Acknowledge, shelve, suppress or remove from service, or undo one of those.

    An action that the alarm's state does not allow gets 409. Either way it is recorded in the history.
    If the alarm has changed since `revision`, the answer is 409 and nothing is done.
    """
    details = details or ActionDetails()
    by = details.by or caller
    return Json(store.alarms.act(id, action, by, details.reason, details.duration_s, details.revision))


@router.get("/performance", response_model=Performance)
@readers
def get_performance(store: TheStore, hours: float = 24) -> Json:
    """The load on operators: alarm rate, floods, standing alarms and the most frequent ones."""
    return Json(store.performance(hours))

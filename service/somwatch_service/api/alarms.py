"""Alarms: lists, evidence and the performance figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query

from somwatch.alarms import Alarm, AlarmState, Kind, Outcome, Performance
from somwatch.alarms.triage import AlarmCounts
from somwatch_service.api.assets import SensorChoice, Trend, trend_of
from somwatch_service.api.context import TheStore, Time
from somwatch_service.api.history import PageCursor, PageLimit, Search
from somwatch_service.api.policy import readers
from somwatch_service.api.replies import Json
from somwatch_service.store import AlarmFilter
from somwatch_service.store.baseline_records import LearnedOffsets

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


@dataclass(frozen=True)
class GroupMember:
    id: str
    revision: int
    asset: str
    state: AlarmState


@dataclass(frozen=True)
class AlarmGroup:
    """`alarm` is the oldest of the `members`. A group of one is an alarm with no cause in common."""

    alarm: Alarm
    members: Sequence[GroupMember]


@dataclass(frozen=True)
class AlarmGroupPage:
    groups: Sequence[AlarmGroup]
    next: str | None


async def _filter(
    asset: str | None = None,
    kind: Kind | None = None,
    fault: str | None = None,
    state: AlarmState | None = None,
    since: Time | None = None,
    until: Time | None = None,
    search: Search = None,
    awaiting: Annotated[bool, Query(description="Only those that await acknowledgement.")] = False,
    outcome: Outcome | None = None,
) -> AlarmFilter:
    return AlarmFilter(False, asset, kind, fault, state, since, until, search, awaiting, outcome)


_Filter = Annotated[AlarmFilter, Depends(_filter)]


@router.get("/alarms", response_model=AlarmPage)
@readers
def list_alarms(
    store: TheStore,
    wanted: _Filter,
    closed_too: Annotated[bool, Query(alias="all", description="Closed alarms too.")] = False,
    order: Annotated[Literal["newest", "worst"], Query(description="`worst` is for open ones.")] = "newest",
    cursor: PageCursor = None,
    limit: PageLimit = 100,
) -> Json:
    """Open alarms, newest first or worst first."""
    wanted = replace(wanted, all=closed_too)
    if order == "worst":
        worst = store.alarms.worst(wanted, cursor, limit)
        return Json(AlarmPage([alarm for (alarm,) in worst.items], worst.next))
    page = store.alarms.page(wanted, cursor, limit)
    return Json(AlarmPage(page.items, page.next))


@router.get("/alarms/groups", response_model=AlarmGroupPage)
@readers
def list_alarm_groups(
    store: TheStore, wanted: _Filter, cursor: PageCursor = None, limit: PageLimit = 100
) -> Json:
    """Open alarms, worst first, with those of a common cause, such as one silent feed, as one group."""
    page = store.alarms.worst(wanted, cursor, limit, grouped=True)
    groups = [
        AlarmGroup(alarms[0], [GroupMember(a.id, a.revision, a.asset, a.state) for a in alarms])
        for alarms in page.items
    ]
    return Json(AlarmGroupPage(groups, page.next))


@router.get("/alarms/counts", response_model=AlarmCounts)
@readers
def count_open_alarms(store: TheStore) -> Json:
    """How many alarms are open, and how many await acknowledgement."""
    return Json(store.alarms.counts())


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


@router.get("/performance", response_model=Performance)
@readers
def get_performance(store: TheStore, hours: float = 24) -> Json:
    """The load on operators: alarm rate, floods, standing alarms and the most frequent ones."""
    return Json(store.performance(hours))

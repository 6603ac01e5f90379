"""What operators do to alarms: actions on one or many, notes and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from somwatch.alarms import Action, Alarm, AlarmState, Outcome
from somwatch.alarms.actions import MAX_NAME, MAX_REASON
from somwatch_service.api import limits
from somwatch_service.api.context import Caller, TheStore
from somwatch_service.api.errors import status_for
from somwatch_service.api.policy import Policy, operators
from somwatch_service.api.replies import Json
from somwatch_service.settings import AccessRole
from somwatch_service.store.alarm_changes import Changed, SeenAlarm

router = APIRouter(tags=["Alarms"])

_By = Annotated[str, Field(description="Who is acting, for the history.", max_length=MAX_NAME)]
_Text = Annotated[str, Field(max_length=MAX_REASON)]
_Duration = Annotated[float | None, Field(gt=0, allow_inf_nan=False, description="How long to shelve for.")]
_Revision = Annotated[int | None, Field(ge=0, description="The alarm's, as it was seen.")]


class ActionDetails(BaseModel):
    by: _By = ""
    reason: _Text = ""
    duration_s: _Duration = None
    revision: _Revision = None


class ChosenAlarm(BaseModel):
    id: str = Field(max_length=MAX_NAME)
    revision: _Revision = None


class ActionOnMany(BaseModel):
    # A misplaced `revision`, or a filter, must not be taken for a guard that holds.
    model_config = ConfigDict(extra="forbid")

    alarms: list[ChosenAlarm] = Field(max_length=limits.ALARMS, fail_fast=True)
    by: _By = ""
    reason: _Text = ""
    duration_s: _Duration = None


class NewNote(BaseModel):
    text: _Text
    by: _By = ""


class NewOutcome(BaseModel):
    outcome: Outcome | None = Field(description="Null takes it back.")
    by: _By = ""
    reason: _Text = ""


@dataclass(frozen=True)
class ActionResult:
    """`status` is what it alone would have got. With 200 come `state` and `revision`, else `detail`."""

    id: str
    status: int
    state: AlarmState | None = None
    revision: int | None = None
    detail: str | None = None


@dataclass(frozen=True)
class ActionResults:
    done: int
    not_done: int
    results: Sequence[ActionResult]


@router.post("/alarms/{action}", response_model=ActionResults)
@Policy(AccessRole.OPERATE, limits.ALARMS_BYTES)
def act_on_alarms(store: TheStore, caller: Caller, action: Action, details: ActionOnMany) -> Json:
    """The same action on each of these alarms, with a result for each, in their order.

    Each is checked against its own `revision`, and has its own line in the history. The answer is 200 even
    if some were refused.
    """
    seen = [SeenAlarm(alarm.id, alarm.revision) for alarm in details.alarms]
    changed = store.alarms.act_on_many(seen, action, details.by or caller, details.reason, details.duration_s)
    done = sum(isinstance(each, Alarm) for each in changed)
    return Json(ActionResults(done, len(seen) - done, list(map(_result, seen, changed))))


def _result(seen: SeenAlarm, changed: Changed) -> ActionResult:
    if isinstance(changed, Alarm):
        return ActionResult(seen.id, 200, changed.state, changed.revision)
    return ActionResult(seen.id, status_for(changed), detail=str(changed))


@router.post("/alarms/{id}/notes", response_model=Alarm)
@operators
def add_note(store: TheStore, caller: Caller, id: str, note: NewNote) -> Json:
    """Add a note to an open or closed alarm. It pages nobody, and leaves every `revision` good."""
    return Json(store.alarms.add_note(id, note.text, note.by or caller))


@router.post("/alarms/{id}/outcome", response_model=Alarm)
@operators
def set_outcome(store: TheStore, caller: Caller, id: str, details: NewOutcome) -> Json:
    """Say what an open or closed alarm turned out to be. As quiet as a note."""
    return Json(store.alarms.set_outcome(id, details.outcome, details.by or caller, details.reason))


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

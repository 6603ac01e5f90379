"""Teaching from alarms and marked periods. Lessons add up in one candidate, until a version is activated."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from fastapi import APIRouter
from pydantic import BaseModel, Field

from somwatch.alarms.alarm import PROCESS_KINDS
from somwatch.detection import teaching
from somwatch.errors import InputError
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.reports import ModelComparison
from somwatch_service import baselines
from somwatch_service.api.context import Caller, TheStore, Time
from somwatch_service.api.models import compared
from somwatch_service.api.periods import evenly, marked_period
from somwatch_service.api.policy import Lane, Policy
from somwatch_service.api.replies import Json
from somwatch_service.settings import AccessRole
from somwatch_service.store import Conflict, Evidence, ModelVersion, NotFound, Store
from somwatch_service.store.catalog import MAX_LESSONS, TaughtAlarm

if TYPE_CHECKING:
    from somwatch import Model

router = APIRouter(tags=["Models"])

UNRECORDED_SHARE = 0.1  # of an alarm's time, past which its teacher is told


@dataclass(frozen=True)
class Taught:
    """`lessons` are all that the candidate adds to the active version, ending with this one."""

    candidate: ModelVersion
    comparison: ModelComparison
    lessons: Sequence[TaughtAlarm]
    notes: list[str]


class TeachRequest(BaseModel):
    label: str = Field(min_length=1, max_length=200, description="A fault's name, old or new, or `normal`.")
    advice: str = Field("", max_length=2000, description="What to check; shown in this fault's alarms.")
    by: str = Field("", max_length=200)


class PeriodTeachRequest(TeachRequest):
    since: Time = Field(description="By the readings' own times.")
    until: Time


@router.post("/alarms/{id}/teach", status_code=201, response_model=Taught)
@Policy(AccessRole.OPERATE, lane=Lane.TEACHING)
def teach_from_alarm(store: TheStore, caller: Caller, id: str, details: TeachRequest) -> Json:
    """Name an alarm's episode as a fault, or as normal.

    The result is a new version of the asset's model, and its comparison with the active one. It scores
    nothing until an administrator activates it. It also holds the other lessons that are waiting for
    that. An alarm that is taught again keeps only its new label.
    """
    evidence = store.alarms.evidence(id)
    alarm = evidence.alarm
    active, model = store.models.for_asset(alarm.asset)
    label = teaching.known_label(model, details.label)
    lasting = label == NORMAL and alarm.active and alarm.kind in PROCESS_KINDS
    suits = lasting and _suits_baseline(store, model, alarm.asset, evidence.recording(NORMAL))
    lesson = TaughtAlarm(id, alarm.asset, label, details.advice, details.by or caller, suits)
    return _add(store, active.name, lesson, _notes(store, evidence, lesson))


@router.post("/assets/{asset:path}/teach", status_code=201, response_model=Taught)
@Policy(AccessRole.OPERATE, lane=Lane.TEACHING)
def teach_from_period(store: TheStore, caller: Caller, asset: str, details: PeriodTeachRequest) -> Json:
    """Name a period of an asset's trend as a fault, or as normal. The result is as from an alarm.

    It is taught from the real readings that are kept of the period. The lesson's `alarm` is an id by which
    it can be withdrawn.
    """
    since, until = details.since, details.until
    readings = marked_period(store, asset, since, until, teaching.FEWEST_ROWS)
    active, model = store.models.for_asset(asset)
    label = teaching.known_label(model, details.label)
    # A shift that has ended calls for no baseline.
    alarms = store.trends.alarms(asset, since.timestamp(), until.timestamp()) if label == NORMAL else []
    lasting = any(alarm.active and alarm.kind in PROCESS_KINDS for alarm in alarms)
    suits = lasting and _suits_baseline(store, model, asset, evenly(readings))
    signed = details.advice, details.by or caller, suits
    lesson = TaughtAlarm(period_id(asset, since, until), asset, label, *signed, since=since, until=until)
    return _add(
        store, active.name, lesson, [f"It was taught from {len(readings):,} readings of that period."]
    )


def _suits_baseline(store: Store, model: "Model", asset: str, readings: Recording) -> bool:
    judging = teaching.with_baselines(model, baselines.in_force(store, [asset], model))
    return teaching.suits_baseline(judging, readings)


def period_id(asset: str, since: datetime | None, until: datetime | None) -> str:
    """In the form of an alarm's. A period that is taught again keeps only its new label."""
    ends = [time and time.timestamp() for time in (since, until)]
    return hashlib.sha256(f"{asset} {ends}".encode()).hexdigest()[:16]


@router.delete("/alarms/{id}/teach", status_code=204)
@Policy(AccessRole.OPERATE, lane=Lane.TEACHING)
def withdraw_lesson(store: TheStore, caller: Caller, id: str) -> None:
    """Take back an alarm's lesson that is waiting for an activation. The others stay in the candidate."""
    for name, lessons in store.models.catalog(fresh_s=0).lessons.items():
        if any(lesson.alarm == id for lesson in lessons):
            _revise(store, name, id, None, caller)
            return
    raise NotFound(f"No lesson from the alarm {id!r:.60} is waiting.")


def _add(store: Store, name: str, lesson: TaughtAlarm, notes: list[str]) -> Json:
    lessons = _revise(store, name, lesson.alarm, lesson, lesson.by)
    version, candidate = store.models.load(name, lessons[-1].version)
    comparison = compared(store.models.load(name)[1], candidate)
    offer = [teaching.BASELINE_OFFER.format(asset=lesson.asset)] if lesson.suits_baseline else []
    return Json(Taught(version, comparison, lessons, offer + notes), 201)


def _revise(store: Store, name: str, alarm: str, new: TaughtAlarm | None, by: str) -> Sequence[TaughtAlarm]:
    """Have a candidate with the waiting lessons, less any from `alarm`, and then `new`."""
    while True:  # a round fails only because someone else's succeeded
        catalog = store.models.catalog(fresh_s=0)
        base, before = catalog.find(name), catalog.lessons.get(name, ())
        wanted = [lesson for lesson in before if lesson.alarm != alarm] + ([new] if new else [])
        if len(wanted) > MAX_LESSONS:
            raise InputError(
                f"{MAX_LESSONS} lessons are waiting, which is the limit. Activate their candidate first."
            )
        stored = {found.version for found in catalog.versions if found.name == name}
        done = len(wanted)  # of them, that a stored version holds already
        while done and (tuple(wanted[:done]) != before[:done] or wanted[done - 1].version not in stored):
            done -= 1
        model = store.models.load(name, wanted[done - 1].version if done else base.version)[1]
        for place, lesson in enumerate(wanted[done:], done):
            model, label = _teach(store, base, model, lesson)
            wanted[place] = replace(lesson, label=label, version=None)
        data = model.to_bytes() if done < len(wanted) else None
        with suppress(Conflict):
            return store.models.teach(base, before, wanted, data, by, _note(base, wanted) if data else "")


def _teach(store: Store, base: ModelVersion, model: "Model", lesson: TaughtAlarm) -> tuple["Model", str]:
    label = teaching.known_label(model, lesson.label)
    readings, at = _episode(store, lesson, label)
    own = baselines.in_force(store, [lesson.asset], store.models.by_digest(base.digest), at)
    return teaching.teach(model, readings, label, lesson.advice, baselines=own), label


def _episode(store: Store, lesson: TaughtAlarm, label: str) -> tuple[Recording, datetime]:
    """A lesson's readings, and when by the clock the baseline that goes with them was in force."""
    if not lesson.until:
        evidence = store.alarms.evidence(lesson.alarm)
        return evidence.recording(label), evidence.alarm.created_at
    readings = marked_period(store, lesson.asset, lesson.since, lesson.until, teaching.FEWEST_ROWS)
    # One that was learned from later readings may be of a machine that has since been overhauled.
    given = store.baselines.of(lesson.asset).given
    earlier = (own.at for own in given if (own.since or own.at) <= lesson.until)
    return readings, max(earlier, default=datetime.min.replace(tzinfo=UTC))


def _note(base: ModelVersion, lessons: Sequence[TaughtAlarm]) -> str:
    *earlier, last = lessons
    more = f", and {len(earlier)} more before it" if earlier else ""
    source = "a period" if last.since else "an alarm"
    return f"Version {base.version}, taught {last.label} from {source} on {last.asset}{more}"


def _notes(store: Store, evidence: Evidence, lesson: TaughtAlarm) -> list[str]:
    alarm, notes = evidence.alarm, []
    ended = alarm.returned_at
    with suppress(NotFound):
        if alarm.active:
            ended = store.asset(alarm.asset).read_at or ended
    if lesson.label == NORMAL and ended:
        unrecorded = ended.timestamp() - evidence.trail.times[-1]
        if unrecorded > UNRECORDED_SHARE * (ended - alarm.raised_at).total_seconds():
            notes.append(
                f"The alarm outlasted its evidence, so only {evidence.during.sum():,} of its readings were "
                "taught. To teach the rest, mark the whole period on the trend, "
                "or use `somwatch teach` on an export of it."
            )
    return notes

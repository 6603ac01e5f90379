"""What the plant does to an asset's alarms: raising, escalating, updating and returning them."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from operator import attrgetter
from typing import Any

from somwatch.alarms.alarm import (
    HELD,
    JOINED,
    NAMED,
    PROCESS_KINDS,
    Alarm,
    AlarmCondition,
    AlarmEvent,
    AlarmState,
    Kind,
    record,
)
from somwatch.detection.parameters import MUCH_WORSE
from somwatch.recordings.names import in_words

PEAK = 1.5  # times an alarm's score: if it settles higher than this, its figures are taken again
# An asset has at most one condition from each family: some kinds, and whether they are past.
_OF_PAST_READINGS = (((Kind.NO_DATA,), False), (PROCESS_KINDS, True), ((Kind.SENSOR,), True))
_FAMILIES = ((PROCESS_KINDS, False), ((Kind.SENSOR,), False), *_OF_PAST_READINGS)
MAX_RETURNED = 20  # returned but unacknowledged alarms in one family, so that the open list is bounded


@dataclass(frozen=True, slots=True)
class Observation:
    """The conditions that hold on an asset at one moment.

    Attributes:
        reading: How many readings the asset has sent. With `time`, it makes an alarm's id.
        silent: No reading came. That says nothing of the plant, so only `no_data` can change.
        era: Also part of the id. It must rise when an asset's count of readings can start again.
        past: The reading is from an earlier time. It can change past alarms, and end a silence.
    """

    stream: str
    asset: str
    reading: int
    time: datetime
    conditions: tuple[AlarmCondition, ...]
    silent: bool = False
    era: int = 0
    past: bool = False


def observe(alarms: Sequence[Alarm], observation: Observation, now: datetime) -> list[AlarmEvent]:
    """The changes to an asset's open alarms. Observing the same conditions again changes nothing."""
    events: list[AlarmEvent] = []
    for kinds, past in _OF_PAST_READINGS if observation.past else _FAMILIES:
        condition = next((c for c in observation.conditions if c.kind in kinds and c.past == past), None)
        if condition or not observation.silent:
            family = [alarm for alarm in alarms if alarm.kind in kinds and alarm.past == past]
            events += _follow(family, condition, observation, now)
    return events


def _follow(
    alarms: list[Alarm], condition: AlarmCondition | None, observation: Observation, now: datetime
) -> Iterator[AlarmEvent]:
    """Any active alarm but the latest is a taught fault that another has joined."""
    earlier = sorted((alarm for alarm in alarms if alarm.active), key=attrgetter("stage"))
    if condition is None:
        yield from (_return(alarm, observation, now) for alarm in earlier)
        return
    current = earlier.pop() if earlier else None
    if current and (alone := next((alarm for alarm in earlier if alarm.names(condition)), None)):
        yield _return(current, observation, now)  # what had joined that fault has gone
        event = record("updated", alone, replace(alone, stage=current.stage), now)
        yield event
        earlier, current = [alarm for alarm in earlier if alarm is not alone], event.alarm
    if not condition.joins:
        yield from (_return(alarm, observation, now) for alarm in earlier)
    yield from _meet([alarm for alarm in alarms if not alarm.active], current, condition, observation, now)


def _meet(
    inactive: list[Alarm],
    current: Alarm | None,
    condition: AlarmCondition,
    observation: Observation,
    now: datetime,
) -> Iterator[AlarmEvent]:
    """Give a condition its alarm: the current one, one that is held, or a new one."""
    worse = current is not None and _is_worse(condition, current)
    if current and current.names(condition) and not worse:
        # A fault that eases back into its own drift is still that fault. Only a list of sensors shrinks.
        if set(current.sensors) != set(condition.sensors) and current.state not in HELD:
            yield record("updated", current, replace(current, **_details(condition)), now)
        elif condition.settled and _outgrows(condition, current, PEAK):
            yield record("updated", current, replace(current, **_figures(condition, current)), now)
        return

    # An alarm that has been announced gives way to a held one only by turning out to be its fault.
    free = worse or (current and current.state not in HELD and condition.kind is not Kind.FAULT)
    holding = (alarm for alarm in inactive if alarm.state in HELD and alarm.covers(condition) and not free)
    held = next((alarm for alarm in holding if not _outgrows(condition, alarm, MUCH_WORSE)), None)
    returned = [alarm for alarm in inactive if alarm.state is AlarmState.RETURNED]
    # Someone who has not acknowledged the last occurrence needs one line for it, not one for each.
    replaced = [alarm for alarm in returned if condition.covers(alarm)]
    others = sorted((alarm for alarm in returned if alarm not in replaced), key=lambda alarm: alarm.raised_at)
    earlier = sum(alarm.occurrences for alarm in replaced)

    if current and not held and _continues(current, condition, worse):
        if condition.kind is Kind.FAULT and not current.was_fault:
            current = replace(current, fault_at=observation.time)
        event = _update(replace(current, occurrences=current.occurrences + earlier), condition, worse, now)
    else:
        if current and _joins(condition, current):
            yield record("updated", current, current, now, reason=JOINED)
            before = f"It comes on top of {in_words(current.fault)}."
            condition = replace(condition, advice=f"{condition.advice} {before}".strip())
        elif current:
            yield _return(current, observation, now, "Another alarm has taken over.")
        if held:
            yield _raise_held(held, condition, now)
            return
        event = _raise(condition, earlier + 1, observation, now)
    yield event
    for alarm in replaced + others[:-MAX_RETURNED]:
        after = replace(alarm, state=AlarmState.NORMAL)
        yield record("superseded", alarm, after, now, reason=f"replaced by {event.alarm.id}")


def _outgrows(condition: AlarmCondition, alarm: Alarm, factor: float) -> bool:
    """Whether its score is so many times the alarm's. A drift is expected to grow."""
    return condition.kind is not Kind.DRIFT and (condition.score or 0) > factor * (alarm.score or math.inf)


def _is_worse(condition: AlarmCondition, alarm: Alarm) -> bool:
    """As the detector has found; or, when it settles, than what an operator has already dealt with."""
    if condition.stage not in (0, alarm.stage):
        return True
    dealt_with = alarm.state is not AlarmState.UNACKNOWLEDGED
    return dealt_with and condition.settled and _outgrows(condition, alarm, MUCH_WORSE)


def _joins(condition: AlarmCondition, alarm: Alarm) -> bool:
    is_other = alarm.kind is Kind.FAULT and not alarm.names(condition)
    return condition.joins and condition.stage > alarm.stage and is_other


def _continues(alarm: Alarm, condition: AlarmCondition, worse: bool) -> bool:
    """Whether a changed condition belongs to this alarm.

    A hold applies to what was held and nothing else. A name can waver, but a fault that both gets worse
    and looks like something else has been joined by another.
    """
    return alarm.state not in HELD and not (worse and alarm.kind is Kind.FAULT and not alarm.names(condition))


def _raise(
    condition: AlarmCondition, occurrences: int, observation: Observation, now: datetime
) -> AlarmEvent:
    source = (
        observation.stream,
        observation.asset,
        f"past {condition.kind}" if condition.past else str(condition.kind),
        observation.era,
        observation.reading,
    )
    alarm = Alarm(
        id=hashlib.sha256(repr((*source, observation.time.isoformat())).encode()).hexdigest()[:16],
        stream=observation.stream,
        asset=observation.asset,
        state=AlarmState.UNACKNOWLEDGED,
        active=True,
        raised_at=observation.time,
        created_at=now,
        updated_at=now,
        occurrences=occurrences,
        first_kind=condition.kind,
        was_fault=condition.kind is Kind.FAULT,
        fault_at=observation.time if condition.kind is Kind.FAULT else None,
        **_details(condition),
    )
    return record("raised", None, alarm, now)


def _raise_held(alarm: Alarm, condition: AlarmCondition, now: datetime) -> AlarmEvent:
    """The condition is back while its alarm is held. It will be announced if it outlasts the hold."""
    details = _figures(condition, alarm)
    details["score"] = alarm.score  # by which a worse one is told
    after = replace(alarm, active=True, returned_at=None, occurrences=alarm.occurrences + 1, **details)
    return record("raised", alarm, after, now)


def _update(alarm: Alarm, condition: AlarmCondition, worse: bool, now: datetime) -> AlarmEvent:
    is_fault = condition.kind is Kind.FAULT
    escalated = worse or (is_fault and alarm.kind is Kind.DRIFT and not alarm.was_fault)
    # An acknowledgement covers what the operator saw, so faults that alternate ask for one each, once.
    unseen = (is_fault or condition.kind is Kind.SENSOR) and not condition.subjects() <= set(alarm.seen)
    state = AlarmState.UNACKNOWLEDGED if escalated or unseen else alarm.state
    after = replace(alarm, state=state, was_fault=alarm.was_fault or is_fault, **_details(condition))
    named = is_fault and not alarm.was_fault and not escalated
    reason = "It has got much worse, or involves other sensors." if worse else NAMED * named
    return record("escalated" if escalated else "updated", alarm, after, now, reason=reason, news=escalated)


def _return(alarm: Alarm, observation: Observation, now: datetime, reason: str = "") -> AlarmEvent:
    state = {AlarmState.UNACKNOWLEDGED: AlarmState.RETURNED, AlarmState.ACKNOWLEDGED: AlarmState.NORMAL}.get(
        alarm.state, alarm.state
    )
    return record(
        "returned",
        alarm,
        replace(alarm, state=state, active=False, returned_at=observation.time),
        now,
        reason=reason,
    )


def _details(condition: AlarmCondition) -> dict[str, Any]:
    return {field.name: getattr(condition, field.name) for field in fields(AlarmCondition)}


def _figures(condition: AlarmCondition, alarm: Alarm) -> dict[str, Any]:
    """Its details, without narrowing what the alarm is about."""
    return _details(condition) | {"kind": alarm.kind, "sensors": alarm.sensors}

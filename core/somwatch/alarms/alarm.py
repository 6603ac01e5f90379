"""An alarm, the condition behind it, and the record of one change to it."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

NAMED = "It has been named as a taught fault."  # the reason of an update that needs no second page
JOINED = "Something else has joined it, and has an alarm of its own."
SYSTEM = "somwatch"  # who makes the changes that no operator asked for


class Kind(StrEnum):
    FAULT = "fault"
    UNKNOWN = "unknown"
    DRIFT = "drift"
    SENSOR = "sensor"
    NO_DATA = "no_data"


# These are stages and names of one event. An asset has a second active only if that has joined a fault.
PROCESS_KINDS = (Kind.FAULT, Kind.UNKNOWN, Kind.DRIFT)


class AlarmState(StrEnum):
    """The states of ISA-18.2. An alarm is open in all but NORMAL."""

    UNACKNOWLEDGED = "unacknowledged"
    ACKNOWLEDGED = "acknowledged"
    RETURNED = "returned_unacknowledged"
    NORMAL = "normal"
    SHELVED = "shelved"
    SUPPRESSED = "suppressed"
    OUT_OF_SERVICE = "out_of_service"

    @property
    def in_words(self) -> str:
        """As it reads after "the alarm is"."""
        names = {AlarmState.RETURNED: "cleared, unacknowledged", AlarmState.NORMAL: "closed"}
        return names.get(self, self.replace("_", " "))


class Action(StrEnum):
    """What an operator can do."""

    ACK = "ack"
    UNACK = "unack"
    SHELVE = "shelve"
    UNSHELVE = "unshelve"
    SUPPRESS = "suppress"
    UNSUPPRESS = "unsuppress"
    REMOVE_FROM_SERVICE = "remove_from_service"
    RETURN_TO_SERVICE = "return_to_service"


class Outcome(StrEnum):
    """What an alarm turned out to be."""

    REAL = "real"
    FALSE = "false"
    EXPECTED = "expected"  # a true change with a known cause, such as a test or maintenance


# In these an alarm stays open and silent, whether or not its condition holds.
HELD = frozenset({AlarmState.SHELVED, AlarmState.SUPPRESSED, AlarmState.OUT_OF_SERVICE})
AWAITING = frozenset({AlarmState.UNACKNOWLEDGED, AlarmState.RETURNED})  # acknowledgement


@dataclass(frozen=True, slots=True)
class Blame:
    sensor: str
    actual: float | None
    expected: float | None
    unit: str = ""
    symptom: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class AlarmCondition:
    """Something that is wrong with an asset, as one reading showed it."""

    kind: Kind
    fault: str = ""
    sensors: tuple[str, ...] = ()  # the failed ones, for a sensor alarm
    message: str = ""
    advice: str = ""
    model: str = ""
    score: float | None = None
    bmu: int | None = None
    drift_progress: float | None = None
    drift_eta_s: float | None = None
    blame: tuple[Blame, ...] = ()
    stage: int = 0  # the times that it has got worse
    settled: bool = False  # it had just stopped growing
    joins: bool = False  # it came on top of a taught fault, which has not been seen to end
    past: bool = False  # found in readings from an earlier time than the asset's latest

    def subjects(self) -> frozenset[str]:
        """What an operator has been told, once told of this. A fault includes the drift toward it."""
        if self.kind is Kind.SENSOR:
            return frozenset(f"sensor:{sensor}" for sensor in self.sensors)
        kinds = (Kind.FAULT, Kind.DRIFT) if self.kind is Kind.FAULT else (self.kind,)
        return frozenset(f"{kind}:{self.fault}" for kind in kinds)

    def covers(self, other: "AlarmCondition") -> bool:
        """Whether the other, at another time, is this thing again or part of it."""
        if not other._past_limits() <= self._past_limits():
            return False
        if other.kind is Kind.UNKNOWN and self.blame and other.blame:  # only its sensors say which it is
            return self.kind is Kind.UNKNOWN and any(
                one.sensor == two.sensor for one in self.blame for two in other.blame
            )
        return self.names(other)

    def _past_limits(self) -> set[str]:
        return {each.sensor for each in self.blame if each.symptom.endswith("_limit")}

    def names(self, other: "AlarmCondition") -> bool:
        return other.subjects() <= self.subjects()


@dataclass(frozen=True, slots=True)
class LastChange:
    """The event that last changed what an alarm says or where it stands."""

    action: str
    by: str
    revision: int


@dataclass(frozen=True, slots=True)
class AlarmNote:
    at: datetime
    by: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Alarm(AlarmCondition):
    """One event on one asset. The condition's fields are those of its last raising or update."""

    id: str
    stream: str
    asset: str
    state: AlarmState
    active: bool  # whether the condition holds
    raised_at: datetime  # these three are the readings' times
    fault_at: datetime | None = None  # when it was first named as a taught fault
    returned_at: datetime | None = None
    created_at: datetime  # these four are by the clock
    updated_at: datetime
    announced_at: datetime | None = None
    shelved_until: datetime | None = None
    occurrences: int = 1  # including the unacknowledged ones that it replaced, and those while held
    by: str = ""  # who last acted on it, and why
    reason: str = ""
    acknowledged_by: str = ""  # until it awaits acknowledgement again
    outcome: Outcome | None = None
    notes: tuple[AlarmNote, ...] = ()  # oldest first
    seen: tuple[str, ...] = ()  # subjects that have been acknowledged
    first_kind: Kind | None = None  # as it was raised
    was_fault: bool = False  # it has been announced as a taught fault
    revision: int = 0  # rises with each event, even a refused action
    change: LastChange | None = None


@dataclass(frozen=True, slots=True)
class AlarmEvent:
    """One line of the audit history.

    Attributes:
        action: An `Action`, or raised, escalated, updated, returned, superseded, shelf_expired, retired,
            note or outcome.
        previous: The state before; None for a new alarm.
        refused: The action was not allowed in that state, and changed nothing.
        announce: There is something new for an operator to acknowledge, so a pager should sound.
        alarm: The alarm after the change.
    """

    id: str
    at: datetime
    action: str
    by: str
    reason: str
    previous: AlarmState | None
    refused: bool
    announce: bool
    alarm: Alarm


def record(
    action: str,
    before: Alarm | None,
    after: Alarm,
    now: datetime,
    *,
    by: str = SYSTEM,
    reason: str = "",
    refused: bool = False,
    news: bool = False,
) -> AlarmEvent:
    """The event for a change. `news` announces an alarm again even if it was already unacknowledged."""
    revision = after.revision + 1
    same = before is not None and not news and _standing(before) == _standing(after)
    # An alarm that was stored without its last change had it at its stored revision, for all that is known.
    unchanged = after.change or LastChange("updated", SYSTEM, after.revision)
    previous = before.state if before else None
    announce = after.state is AlarmState.UNACKNOWLEDGED and (
        news or previous is not AlarmState.UNACKNOWLEDGED
    )
    alarm = replace(
        after,
        revision=revision,
        change=unchanged if same else LastChange(action, by, revision),
        updated_at=now,
        announced_at=now if announce else after.announced_at,
        acknowledged_by=""
        if after.state in AWAITING
        else after.acknowledged_by or acknowledger(before or after),
    )
    return AlarmEvent(
        f"{alarm.id}-{alarm.revision}", now, action, by, reason, previous, refused, announce, alarm
    )


def acknowledger(alarm: Alarm) -> str:
    """Who acknowledged it, also for one that was stored with only the name of the last to act on it."""
    if alarm.acknowledged_by or alarm.announced_at:
        return alarm.acknowledged_by
    ended_otherwise = alarm.change is not None and alarm.change.action in ("superseded", "retired")
    return alarm.by if alarm.seen and alarm.state not in AWAITING and not ended_otherwise else ""


def _standing(alarm: Alarm) -> tuple[object, ...]:
    return alarm.state, alarm.active, alarm.shelved_until, alarm.subjects()

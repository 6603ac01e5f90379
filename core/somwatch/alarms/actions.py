"""What operators and timers do to an alarm."""

from dataclasses import replace
from datetime import datetime, timedelta

from somwatch.alarms.alarm import HELD, Action, Alarm, AlarmEvent, AlarmNote, AlarmState, Outcome, record
from somwatch.errors import InputError

MAX_SHELF_S = 7 * 24 * 3600
MAX_NAME, MAX_REASON = 200, 2000  # characters
MAX_NOTES = 50  # on one alarm, whose every event carries them

_RELEASES = {
    Action.UNSHELVE: AlarmState.SHELVED,
    Action.UNSUPPRESS: AlarmState.SUPPRESSED,
    Action.RETURN_TO_SERVICE: AlarmState.OUT_OF_SERVICE,
}

_DONE: dict[str, str] = {
    Action.ACK: "acknowledged it",
    Action.UNACK: "took back its acknowledgement",
    Action.SHELVE: "shelved it",
    Action.UNSHELVE: "unshelved it",
    Action.SUPPRESS: "suppressed it",
    Action.UNSUPPRESS: "ended its suppression",
    Action.REMOVE_FROM_SERVICE: "took it out of service",
    Action.RETURN_TO_SERVICE: "returned it to service",
    "retired": "retired its asset",
}
_HAPPENED = {
    "returned": "It has cleared.",
    "superseded": "A newer alarm has replaced it.",
    "shelf_expired": "Its shelf has ended.",
}


class ActionRefused(InputError):
    """An action that the alarm's state does not allow, or one meant for the alarm as it no longer is."""


def check_revision(alarm: Alarm, seen: int) -> None:
    """Refuse if the alarm has changed since an operator saw it."""
    if seen > alarm.revision:
        raise ActionRefused(f"Nothing was done: the alarm has no revision {seen}. It is at {alarm.revision}.")
    if seen < (alarm.change.revision if alarm.change else alarm.revision):
        raise ActionRefused(
            f"Nothing was done: the alarm has changed since you saw it. {_last_change(alarm)}"
        )


def refusal(alarm: Alarm) -> ActionRefused:
    """For an event that `act` marked as refused."""
    who = f", by {alarm.by}" if alarm.by else ""
    return ActionRefused(f"Nothing was done: the alarm is {alarm.state.in_words}{who}. End that first.")


def _last_change(alarm: Alarm) -> str:
    change = alarm.change
    if change and change.action in _DONE:
        why = f" ({alarm.reason})" if alarm.reason else ""
        return f"{change.by or 'Someone'} {_DONE[change.action]}{why}."
    return _HAPPENED.get(change.action if change else "", f"It now says: {alarm.message}")


def act(
    alarm: Alarm, action: Action, by: str, reason: str, now: datetime, duration_s: float | None = None
) -> AlarmEvent:
    """An operator's action. One that the state does not allow gives an event marked `refused`.

    Asking for what already holds succeeds, so that two operators can press the same button at once.
    """
    check_action(action, by, reason, duration_s)
    until = now + timedelta(seconds=duration_s) if duration_s and action is Action.SHELVE else None
    state = _next_state(alarm.state, action, alarm.active)
    if state is None or (state is alarm.state and until is None):
        return record(action, alarm, alarm, now, by=by, reason=reason, refused=state is None)
    seen = tuple(sorted({*alarm.seen, *alarm.subjects()})) if action is Action.ACK else ()
    who = by if action is Action.ACK else alarm.acknowledged_by
    after = replace(
        alarm, state=state, shelved_until=until, seen=seen, by=by, reason=reason, acknowledged_by=who
    )
    return record(action, alarm, after, now, by=by, reason=reason)


def add_note(alarm: Alarm, text: str, by: str, now: datetime) -> AlarmEvent:
    """A note leaves the alarm where it stands, so it announces nothing and outdates nobody's action."""
    text = text.strip()
    check_signature(by, text, "note")
    if not text:
        raise InputError("The note is empty.")
    if len(alarm.notes) >= MAX_NOTES:
        raise ActionRefused(f"Nothing was done: the alarm has {MAX_NOTES} notes, which is the limit.")
    after = replace(alarm, notes=(*alarm.notes, AlarmNote(now, by, text)))
    return record("note", alarm, after, now, by=by, reason=text)


def set_outcome(alarm: Alarm, outcome: Outcome | None, by: str, reason: str, now: datetime) -> AlarmEvent:
    """Say what it turned out to be, or with None take that back. As quiet as a note."""
    check_signature(by, reason)
    return record("outcome", alarm, replace(alarm, outcome=outcome), now, by=by, reason=reason)


def allowed(state: AlarmState) -> tuple[Action, ...]:
    """The actions that would change an alarm in this state."""
    results = {action: _next_state(state, action, active=True) for action in Action}
    return tuple(
        action
        for action, result in results.items()
        if result and (result is not state or action is Action.SHELVE)
    )


def expire(alarm: Alarm, now: datetime) -> AlarmEvent | None:
    """Bring back a shelved alarm whose time is up."""
    if alarm.shelved_until is None or now < alarm.shelved_until:
        return None
    after = replace(alarm, state=_released(alarm.active), shelved_until=None)
    return record("shelf_expired", alarm, after, now)


def retire(alarm: Alarm, by: str, reason: str, now: datetime) -> AlarmEvent:
    """Close an alarm because its asset is no longer watched."""
    after = replace(alarm, state=AlarmState.NORMAL, active=False, shelved_until=None, by=by, reason=reason)
    return record("retired", alarm, after, now, by=by, reason=reason)


def check_action(action: Action, by: str, reason: str, duration_s: float | None) -> None:
    """Refuse what could be done to no alarm."""
    check_signature(by, reason)
    if action is Action.SHELVE and not 0 < (duration_s or 0) <= MAX_SHELF_S:
        given = "none was given" if duration_s is None else f"this is {duration_s:g} s"
        raise InputError(f"Shelving needs a duration of up to 7 days ({MAX_SHELF_S} s), and {given}.")


def check_signature(by: str, reason: str, called: str = "reason") -> None:
    """Refuse a name or a reason that is too long to keep, or is not valid text."""
    for what, text, limit in (("name", by, MAX_NAME), (called, reason, MAX_REASON)):
        if len(text) > limit:
            raise InputError(f"The {what} has {len(text)} characters; the limit is {limit}.")
        if text.encode(errors="replace").decode() != text:
            raise InputError(f"The {what} is not valid Unicode text.")


def _next_state(state: AlarmState, action: Action, active: bool) -> AlarmState | None:
    """The state that an action leads to, or None if it is not allowed."""
    match action:
        case Action.ACK if state not in HELD:
            return {
                AlarmState.UNACKNOWLEDGED: AlarmState.ACKNOWLEDGED,
                AlarmState.RETURNED: AlarmState.NORMAL,
            }.get(state, state)
        case Action.UNACK if state not in HELD:
            return {
                AlarmState.ACKNOWLEDGED: AlarmState.UNACKNOWLEDGED,
                AlarmState.NORMAL: AlarmState.RETURNED,
            }.get(state, state)
        # A weaker hold never replaces a stronger one: its end would undo what someone else decided.
        case Action.SHELVE if state not in (AlarmState.SUPPRESSED, AlarmState.OUT_OF_SERVICE):
            return AlarmState.SHELVED
        case Action.SUPPRESS if state is not AlarmState.OUT_OF_SERVICE:
            return AlarmState.SUPPRESSED
        case Action.REMOVE_FROM_SERVICE:
            return AlarmState.OUT_OF_SERVICE
    if _RELEASES.get(action) is state:
        return _released(active)
    return state if action in _RELEASES and state not in HELD else None


def _released(active: bool) -> AlarmState:
    return AlarmState.UNACKNOWLEDGED if active else AlarmState.NORMAL

"""The state machine, as timelines."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from somwatch.alarms import (
    Action,
    AlarmCondition,
    AlarmState,
    Blame,
    Kind,
    Observation,
    act,
    allowed,
    expire,
    measure_performance,
    observe,
)
from somwatch.alarms.actions import ActionRefused, check_revision
from somwatch.alarms.alarm import HELD
from somwatch.alarms.observation import MAX_RETURNED
from somwatch.errors import InputError

START = datetime(2030, 1, 1, tzinfo=UTC)
WEAR, LEAK = (AlarmCondition(kind=Kind.FAULT, fault=name) for name in ("wear", "leak"))
TOWARD_WEAR, TOWARD_LEAK = (AlarmCondition(kind=Kind.DRIFT, fault=name) for name in ("wear", "leak"))
UNKNOWN = AlarmCondition(kind=Kind.UNKNOWN, fault="unknown")
NO_DATA = AlarmCondition(kind=Kind.NO_DATA)


def failed(*sensors):
    return AlarmCondition(kind=Kind.SENSOR, sensors=sensors)


class Pump:
    """One asset's alarms, with a second passing at each step."""

    def __init__(self):
        self.now, self.alarms, self.events = START, {}, []

    @property
    def open(self):
        return [alarm for alarm in self.alarms.values() if alarm.state is not AlarmState.NORMAL]

    @property
    def shown(self):
        return [(alarm.kind, alarm.fault, alarm.state) for alarm in self.open]

    @property
    def announced(self):
        return sum(event.announce for event in self.events)

    def reads(self, *conditions, silent=False):
        observation = Observation("s", "pump", (self.now - START).seconds, self.now, conditions, silent)
        return self._apply(observe(self.open, observation, self.now))

    def gets(self, action, index=0):
        alarm = list(self.alarms.values())[index]
        return self._apply([act(alarm, action, "ann", "because", self.now, duration_s=60)])[0]

    def waits(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self._apply([event for alarm in self.open if (event := expire(alarm, self.now))])

    def _apply(self, events):
        self.alarms |= {event.alarm.id: event.alarm for event in events}
        self.events += events
        self.now += timedelta(seconds=1)
        return events


def pump_in(state):
    pump = Pump()
    pump.reads(WEAR)
    if state in (AlarmState.ACKNOWLEDGED, AlarmState.NORMAL):
        pump.gets(Action.ACK)
    if state in (AlarmState.RETURNED, AlarmState.NORMAL):
        pump.reads()
    holds = {
        AlarmState.SHELVED: Action.SHELVE,
        AlarmState.SUPPRESSED: Action.SUPPRESS,
        AlarmState.OUT_OF_SERVICE: Action.REMOVE_FROM_SERVICE,
    }
    if state in holds:
        pump.gets(holds[state])
    return pump


U, A, R, N, SH, SU, OUT = AlarmState
RESULTS = {  # ack, unack, shelve, unshelve, suppress, unsuppress, remove, return; None is refused
    U: (A, U, SH, U, SU, U, OUT, U),
    A: (A, U, SH, A, SU, A, OUT, A),
    R: (N, R, SH, R, SU, R, OUT, R),
    N: (N, R, SH, N, SU, N, OUT, N),
    SH: (None, None, SH, U, SU, None, OUT, None),
    SU: (None, None, None, None, SU, U, OUT, None),
    OUT: (None, None, None, None, None, None, OUT, U),
}


@pytest.mark.parametrize("state", AlarmState)
def test_every_action_in_every_state_has_a_result_and_an_audit_entry(state):
    for action, result in zip(Action, RESULTS[state], strict=True):
        event = pump_in(state).gets(action)
        assert (event.previous, event.alarm.state, event.refused) == (state, result or state, result is None)
        assert (event.action, event.by, event.reason) == (action, "ann", "because")
        changes = result not in (None, state) or (action, state) == (Action.SHELVE, SH)
        assert (action in allowed(state)) == changes


def test_a_drift_escalates_into_its_fault_and_is_announced_again():
    pump = Pump()
    pump.reads(TOWARD_WEAR)
    pump.gets(Action.ACK)
    (event,) = pump.reads(WEAR)
    assert (event.action, event.announce, event.alarm.raised_at) == ("escalated", True, START)
    assert pump.shown == [("fault", "wear", U)]
    assert pump.reads(TOWARD_WEAR) == []  # easing off, it is still that fault


def test_a_diagnosis_that_sharpens_updates_the_alarm():
    pump = Pump()
    pump.reads(UNKNOWN)
    pump.reads(WEAR)
    assert (pump.shown, len(pump.alarms), pump.announced) == ([("fault", "wear", U)], 1, 1)


def test_an_acknowledgement_hides_no_other_fault_and_names_that_alternate_ask_once_each():
    pump = pump_in(A)
    pump.reads(LEAK)
    assert pump.shown == [("fault", "leak", U)]
    pump.gets(Action.ACK)
    for condition in (WEAR, LEAK, WEAR):
        pump.reads(condition)
    assert (pump.shown, pump.announced) == ([("fault", "wear", A)], 2)


@pytest.mark.parametrize("hold", sorted(HELD))
def test_a_hold_hides_no_other_fault(hold):
    pump = pump_in(hold)
    pump.reads(LEAK)
    assert pump.shown == [("fault", "wear", hold), ("fault", "leak", U)]


def test_shelving_a_drift_does_not_shelve_its_fault():
    pump = Pump()
    pump.reads(TOWARD_WEAR)
    pump.gets(Action.SHELVE)
    pump.reads(WEAR)
    assert ("fault", "wear", U) in pump.shown


def test_what_takes_the_place_of_a_fault_is_a_new_alarm():
    pump = pump_in(U)
    pump.reads(replace(TOWARD_LEAK, stage=1))
    assert pump.shown == [("fault", "wear", R), ("drift", "leak", U)]


@pytest.mark.parametrize("state", [U, A, SH])
@pytest.mark.parametrize(
    ("then", "active"), [("both", 2), ("first ends", 1), ("second ends", 1), ("all end", 0)]
)
def test_a_fault_that_another_joins_stays_active_until_it_ends(state, then, active):
    pump, second = pump_in(state), replace(UNKNOWN, stage=1, joins=True)
    before = pump.announced
    pump.reads(second)
    assert pump.shown == [("fault", "wear", state), ("unknown", "unknown", U)]
    assert "comes on top of wear" in pump.open[1].advice
    later = {
        "both": [second],
        "first ends": [replace(second, joins=False)],
        "second ends": [replace(WEAR, stage=1)],
    }
    pump.reads(*later.get(then, []))
    assert pump.reads(*later.get(then, [])) == []
    still = [alarm.fault for alarm in pump.open if alarm.active]
    assert (len(still), "wear" in still) == (active, then in ("both", "second ends"))
    assert pump.announced == before + 1


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_name_that_wavers_is_one_alarm_and_escalates_once(acknowledged):
    pump = Pump()
    for condition in [TOWARD_WEAR, UNKNOWN, TOWARD_LEAK, WEAR] * 4:
        pump.reads(condition)
        if acknowledged:
            pump.gets(Action.ACK)
    assert (len(pump.alarms), pump.announced) == (1, 2)


def unknown_in(sensor, score, stage=0, settled=False):
    return replace(UNKNOWN, blame=(Blame(sensor, 1, 0),), score=score, stage=stage, settled=settled)


@pytest.mark.parametrize("action", [None, Action.ACK, Action.SHELVE, Action.SUPPRESS])
def test_an_alarm_that_gets_worse_is_announced_again_once(action):
    pump = Pump()
    pump.reads(unknown_in("a", 1.5))
    if action:
        pump.gets(action)
    for stage, settled in ((0, True), (1, False), (1, False), (1, True)):
        pump.reads(unknown_in("b" if stage else "a", 6 if stage else 1.5, stage, settled))
    (active,) = (alarm for alarm in pump.open if alarm.active)
    assert (pump.announced, active.state, active.blame[0].sensor) == (2, U, "b")


@pytest.mark.parametrize(
    ("later", "announced"),
    [([("a", 2)], 1), ([("b", 2)], 2), ([("a", 9)], 2), ([("a", 2), ("a", 9, 0, True)], 2)],
)
def test_a_shelf_covers_only_the_same_thing_again(later, announced):
    pump = Pump()
    pump.reads(unknown_in("a", 2))
    pump.gets(Action.SHELVE)
    pump.reads()
    for each in later:
        pump.reads(unknown_in(*each))
    assert pump.announced == announced


def test_a_shelf_takes_over_neither_an_announced_alarm_nor_a_hard_limit():
    past_limit = replace(UNKNOWN, blame=(Blame("a", 9, 4, symptom="above_limit"),), score=2)
    for later in ([past_limit], [TOWARD_WEAR, unknown_in("a", 2)]):
        pump = Pump()
        pump.reads(unknown_in("a", 2))
        pump.gets(Action.SHELVE)
        pump.reads()
        for condition in later:
            pump.reads(condition)
        assert [alarm.state for alarm in pump.open if alarm.active] == [U]


def test_an_unknown_fault_of_other_sensors_is_no_repeat():
    pump = Pump()
    for sensor in "aba":
        pump.reads(unknown_in(sensor, 2))
        pump.reads()
    assert [(alarm.blame[0].sensor, alarm.occurrences) for alarm in pump.open] == [("b", 1), ("a", 2)]


def test_an_alarm_takes_the_figures_at_which_it_settles_in_silence():
    pump = Pump()
    seen = pump.reads(unknown_in("a", 2))[0].alarm.revision
    (event,) = pump.reads(unknown_in("a", 8, settled=True))
    assert (event.alarm.score, event.announce) == (8, False)
    check_revision(event.alarm, seen)


def test_a_fault_that_came_back_under_suppression_is_announced_when_that_ends():
    pump = pump_in(A)
    pump.gets(Action.SUPPRESS)
    pump.reads()
    pump.reads(WEAR)
    assert pump.announced == 1
    event = pump.gets(Action.UNSUPPRESS)
    assert (event.announce, event.alarm.state, event.alarm.occurrences) == (True, U, 2)


def test_a_shelf_always_ends():
    standing, cleared = pump_in(SH), pump_in(SH)
    cleared.reads()
    assert standing.waits(30) == []
    assert [(event.alarm.state, event.announce) for event in standing.waits(30)] == [(U, True)]
    assert [(event.alarm.state, event.announce) for event in cleared.waits(60)] == [(N, False)]


@pytest.mark.parametrize("duration_s", [None, 0, -1, 8 * 86_400, float("nan")])
def test_a_shelf_needs_a_sensible_duration(duration_s):
    with pytest.raises(InputError, match="duration"):
        act(pump_in(U).open[0], Action.SHELVE, "ann", "", START, duration_s)


def test_silence_neither_clears_nor_repeats_a_process_alarm():
    pump = pump_in(A)
    pump.reads(NO_DATA, silent=True)
    assert pump.shown == [("fault", "wear", A), ("no_data", "", U)]
    pump.reads(WEAR)
    assert pump.shown == [("fault", "wear", A), ("no_data", "", R)]


def test_a_second_failed_sensor_is_announced_and_one_that_recovers_is_not():
    pump = Pump()
    pump.reads(failed("flow"))
    pump.gets(Action.ACK)
    assert pump.reads(failed("flow", "speed"))[0].announce
    pump.gets(Action.ACK)
    (event,) = pump.reads(failed("speed"))
    assert (event.announce, event.alarm.sensors, len(pump.alarms)) == (False, ("speed",), 1)


def test_a_repeat_replaces_the_unacknowledged_last_one_and_keeps_count():
    pump = Pump()
    for _ in range(3):
        pump.reads(WEAR)
        pump.reads()
    assert [alarm.occurrences for alarm in pump.open] == [3]
    assert len(pump.alarms) == 3


def test_the_open_list_is_bounded_when_nobody_acknowledges():
    pump = Pump()
    for number in range(100):
        pump.reads(failed(f"s{number}"))
        pump.reads()
    assert len(pump.open) == MAX_RETURNED + 1


readings = st.tuples(
    st.sampled_from([None, WEAR, LEAK, TOWARD_WEAR, TOWARD_LEAK, UNKNOWN]),
    st.sampled_from([None, None, failed("a"), failed("b"), failed("a", "b")]),
)
steps = st.one_of(readings, st.tuples(st.sampled_from(Action), st.integers(0, 5)), st.integers(1, 90))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(steps, max_size=30))
def test_whatever_happens_no_condition_goes_untold(timeline):
    pump, holding = Pump(), []
    for step in timeline:
        if isinstance(step, int):
            pump.waits(step)
        elif not isinstance(step[0], Action):
            holding = [condition for condition in step if condition]
            pump.reads(*holding)
        elif pump.alarms:
            pump.gets(step[0], step[1] % len(pump.alarms))
        active = [alarm for alarm in pump.open if alarm.active]
        assert len(active) == len(holding)
        for condition in holding:
            (alarm,) = (alarm for alarm in active if alarm.covers(condition))
            seen = condition.kind in (Kind.DRIFT, Kind.UNKNOWN) or condition.subjects() <= set(alarm.seen)
            assert alarm.state in {U, *HELD} or (alarm.state is A and seen)
        assert pump.reads(*holding) == []
    assert len({event.id for event in pump.events}) == len(pump.events)


def test_performance_counts_announcements_floods_and_standing_alarms():
    pump = Pump()
    for _ in range(12):
        pump.reads(WEAR)
        pump.reads()
    pump.waits(3600)
    pump.reads(LEAK)
    pump.waits(29)
    pump.gets(Action.ACK, -1)
    figures = measure_performance(reversed(pump.events), pump.open, START, START + timedelta(hours=26))
    assert (figures.announced, figures.per_hour, figures.peak_10_min) == (13, 0.5, 12)
    assert [(flood.start, flood.end.minute, flood.alarms) for flood in figures.floods] == [(START, 10, 12)]
    assert [(source.fault, source.alarms) for source in figures.frequent] == [("wear", 12), ("leak", 1)]
    assert [alarm.fault for alarm in figures.standing] == ["leak"]
    assert figures.median_ack_s == 31


def test_an_alarm_counts_once_however_often_it_is_announced():
    pump = Pump()
    pump.reads(TOWARD_WEAR)
    pump.reads(WEAR)
    for action in (Action.ACK, Action.UNACK, Action.ACK, Action.SHELVE):
        pump.gets(action)
    pump.waits(60)
    figures = measure_performance(reversed(pump.events), pump.open, START, START + timedelta(hours=1))
    assert (pump.announced, figures.announced, figures.median_ack_s) == (4, 1, 1)
    assert [(source.kind, source.alarms) for source in figures.frequent] == [("fault", 1)]


@pytest.mark.parametrize(("alarms", "floods"), [(10, []), (16, [16])])
def test_a_flood_is_one_wherever_the_clock_cuts_it(alarms, floods):
    pump = Pump()
    pump.waits(600 - alarms)
    for _ in range(alarms):
        pump.reads(WEAR)
        pump.reads()
    figures = measure_performance(reversed(pump.events), [], START, START + timedelta(hours=1))
    assert [count for _, count in figures.rate[:2]] == [alarms // 2] * 2
    assert (figures.peak_10_min, [flood.alarms for flood in figures.floods]) == (alarms, floods)


def test_a_revision_goes_stale_only_when_the_alarm_changes():
    pump = Pump()
    seen = pump.reads(TOWARD_WEAR)[0].alarm.revision
    check_revision(pump.gets(Action.UNSHELVE).alarm, seen)  # which changed nothing
    (escalated,) = pump.reads(replace(WEAR, message="Pump has wear."))
    with pytest.raises(ActionRefused, match="It now says: Pump has wear"):
        check_revision(escalated.alarm, seen)
    with pytest.raises(ActionRefused, match=r"ann took it out of service \(because\)"):
        check_revision(pump.gets(Action.REMOVE_FROM_SERVICE).alarm, escalated.alarm.revision)

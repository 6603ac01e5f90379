"""A standing alarm that gets worse, is joined by another fault, or recovers: from readings to events."""

from datetime import UTC, datetime

import numpy as np
import pytest

import somwatch
from somwatch.alarms import Action, AlarmState, Observation, act, observe
from somwatch.alarms.conditions import conditions, restate
from somwatch.detection.verdicts import Condition
from somwatch_service.demo_plant import FAULTS, simulate
from tests.detection import plant
from tests.detection.plant import LEAK, PERIOD, START, WEAR, readings, record

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def follow(verdicts, action=None, at=None):
    """The events, each with its row, when an operator takes this action on the active alarms at a row."""
    alarms, events = {}, []
    for row in range(len(verdicts)):
        holding = conditions(verdicts, row, "pump", "m", {}, {})
        seen = Observation("s", "pump", row, NOW, holding, past=bool(verdicts.past[row]))
        open_ = [alarm for alarm in alarms.values() if alarm.state is not AlarmState.NORMAL]
        found = observe(open_, seen, NOW)
        if action and row == at and not found:
            found = [act(alarm, action, "ann", "", NOW, 3600) for alarm in open_ if alarm.active]
        alarms |= {event.alarm.id: event.alarm for event in found}
        events += [(row, event) for event in found]
    return events


def announced(events):
    return [(row, event.alarm) for row, event in events if event.announce]


def off(sensor, size):
    return np.eye(8)[sensor] * size


def changed(*changes, rows=900):
    values = readings(rows, 70)
    for start, offset in changes:
        values[start:] += offset
    return record(values)


@pytest.fixture(scope="module")
def untaught():
    return somwatch.train(plant.history()[0])


@pytest.mark.parametrize("action", [None, Action.ACK, Action.SHELVE])
@pytest.mark.parametrize(("sensor", "size"), [(3, 15), (6, -15)])
def test_a_failure_behind_a_small_alarm_is_announced_once(untaught, action, sensor, size):
    verdicts = untaught.score(changed((100, off(3, 3)), (500, off(sensor, size))))
    _, *later = announced(follow(verdicts, action, 300))
    assert [(500 <= row <= 510, alarm.blame[0].sensor) for row, alarm in later] == [(True, f"s{sensor}")]


@pytest.mark.parametrize("size", [2.5, 5, 40])
def test_a_steady_fault_is_announced_once(untaught, size):
    assert len(announced(follow(untaught.score(changed((100, off(3, size)), rows=3000))))) == 1


@pytest.mark.parametrize("pause", [0, 10, 200])
def test_a_fault_that_follows_another_leaves_both_to_be_seen(model, pause):
    verdicts = model.score(changed((100, LEAK), (400, -LEAK), (400 + pause, WEAR)))
    alarms = {event.alarm.id: event.alarm for _, event in follow(verdicts)}
    assert [(alarm.fault, alarm.state, alarm.occurrences) for alarm in alarms.values()] == [
        ("leak", AlarmState.RETURNED, 1),
        ("wear", AlarmState.UNACKNOWLEDGED, 1),
    ]


@pytest.mark.parametrize(("second_ends", "order"), [(700, ["leak", "unknown"]), (400, ["unknown", "leak"])])
def test_a_fault_stays_active_under_one_that_joins_it(model, second_ends, order):
    verdicts = model.score(changed((100, LEAK), (300, off(6, 25)), (second_ends, off(6, -25)), (700, -LEAK)))
    events = follow(verdicts, Action.ACK, 200)
    (_, first), (row, second), *_ = announced(events)
    assert (row // 10, second.blame[0].sensor, second.id != first.id) == (30, "s6", True)
    returned = {event.alarm.fault: row for row, event in events if event.action == "returned"}
    assert (list(returned), returned["leak"] > 700, returned["unknown"] > second_ends) == (order, True, True)


@pytest.mark.parametrize("ramp", [0, 300])
def test_a_fault_keeps_its_name_and_the_one_that_joins_it_leads_with_its_own_sensor(plant_model, ramp):
    well, first, second = (
        simulate(fault, rows=900, onset=onset, ramp=rows, seed=3).recording
        for fault, onset, rows in ((None, 0, 0), ("bearing_wear", 50, 100), ("cavitation", 400, ramp))
    )
    verdicts = plant_model.classify(first.values + second.values - well.values, well.times)
    events = follow(verdicts, Action.ACK, 300)
    older, newer = {event.alarm.id: event.alarm for _, event in events}.values()
    assert (older.fault, older.active, older.state) == ("bearing_wear", True, AlarmState.ACKNOWLEDGED)
    assert (newer.active, newer.state) == (True, AlarmState.UNACKNOWLEDGED)
    row, joining = next((row, alarm) for row, alarm in announced(events) if alarm.id == newer.id)
    assert "suction pressure" in joining.message
    assert "suction pressure" in restate(joining, verdicts[row + 50], {}).message


@pytest.mark.parametrize("repaired", [False, True])
def test_a_fault_under_a_far_larger_one_returns_only_once_it_is_repaired(plant_model, repaired):
    well, first, second = (
        simulate(fault, rows=1300, onset=onset, ramp=0, seed=3).recording
        for fault, onset in ((None, 0), ("impeller_wear", 50), ("cavitation", 500))
    )
    lasts = np.arange(1300)[:, None] < (800 if repaired else 1300)
    verdicts = plant_model.classify(second.values + lasts * (first.values - well.values), well.times)
    events = follow(verdicts, Action.ACK, 400)
    assert "cavitation" in {event.alarm.fault for _, event in events}
    returned = [(row > 800, event.alarm.fault) for row, event in events if event.action == "returned"]
    assert returned == [(True, "impeller_wear")] * repaired


@pytest.mark.parametrize("fault", FAULTS)
def test_a_repaired_fault_keeps_its_name_and_says_that_it_is_recovering(plant_model, fault):
    ill, well = (simulate(each, rows=700, onset=50, ramp=100, seed=3).recording for each in (fault, None))
    # After the repair each sensor comes back at its own pace, as temperatures do.
    left = np.exp(-np.maximum(np.arange(700) - 350, 0)[:, None] / np.geomspace(1, 30, len(well.sensors)))
    verdicts = plant_model.classify(well.values + left * (ill.values - well.values), well.times)
    events = follow(verdicts, Action.ACK, 300)
    assert all(row < 300 for row, _ in announced(events))
    *_, (_, standing), (_, last) = events
    assert (last.alarm.kind, last.alarm.fault, last.alarm.state) == ("fault", fault, AlarmState.NORMAL)
    assert last.alarm.score > np.median(verdicts.score[200:350]) / 2
    late = restate(standing.alarm, verdicts[np.flatnonzero(verdicts.alarms)[-1]], {})
    assert f"is recovering from {fault.replace('_', ' ')}" in late.message
    assert late.blame == last.alarm.blame
    assert not verdicts.recovering[:350].any()


@pytest.mark.parametrize("action", [None, Action.ACK, Action.SHELVE])
def test_each_hard_limit_is_announced_whatever_alarm_stands(action):
    off_but_limited = {"sensitivity": "off", "high": 70}
    model = somwatch.train(
        plant.history(), settings={"sensors": dict.fromkeys(("s0", "s5"), off_but_limited)}
    )
    verdicts = model.score(changed((100, off(3, 40)), (110, off(5, 40)), (500, off(0, 40))))
    _, *later = announced(follow(verdicts, action, 105))
    assert [(row, alarm.blame[0].sensor) for row, alarm in later] == [(110, "s5"), (500, "s0")]
    assert "is past a hard limit" in later[0][1].message


def test_a_hard_limit_gets_no_faults_name_and_needs_its_sensor():
    model = somwatch.train(plant.history(), settings={"sensors": {"s5": {"sensitivity": "off", "high": 70}}})
    verdicts = model.score(
        changed((100, off(5, 40)), (500, off(5, -40)), (700, np.where(off(5, 1), np.nan, 0)))
    )
    assert (verdicts.alarms[100:500] == Condition.UNKNOWN).all()
    assert (verdicts.fault < 0).all()
    assert (verdicts[-1]["alarms"], verdicts[-1]["faulty_sensor"]) == (["sensor"], "s5")


@pytest.mark.parametrize(
    ("sensor", "steps"), [("vibration", range(2, 31)), ("bearing_temp", range(20, 130, 5))]
)
def test_no_size_of_leap_goes_without_a_process_alarm(plant_model, sensor, steps):
    run = simulate(None, rows=60, seed=4).recording
    for step in steps:
        values = run.values.copy()
        values[30:, run.sensors.index(sensor)] += step
        assert set(plant_model.classify(values, run.times)[-1]["alarms"]) - {"sensor"}


@pytest.mark.parametrize(("sensor", "factor", "zero"), [("filter_dp", 14.5038, 0), ("inlet_temp", 1.8, 32)])
def test_another_unit_gets_no_faults_name(plant_model, sensor, factor, zero):
    run = simulate(None, rows=400, seed=4).recording
    values, j = run.values.copy(), run.sensors.index(sensor)
    values[30:, j] = values[30:, j] * factor + zero
    verdicts = plant_model.classify(values, run.times)
    assert (verdicts.alarm_fault < 0).all()
    assert verdicts[-1]["faulty_sensor"] == sensor


@pytest.mark.parametrize("offset", [0.3, 0.6])
def test_a_day_whose_name_wavers_is_one_event(plant_model, offset):
    run = simulate(None, rows=1440, seed=6).recording
    events = follow(
        plant_model.classify(run.values + offset * (np.array(run.sensors) == "vibration"), run.times)
    )
    assert len(announced(events)) == 1
    assert len(events) <= 10


@pytest.mark.parametrize("action", [Action.ACK, Action.SHELVE])
@pytest.mark.parametrize("ramp", [1, 40])
def test_a_failure_while_a_small_alarm_settles_is_announced(untaught, action, ramp):
    run = changed((100, off(3, 4)))
    run.values[:, 6] += np.interp(np.arange(900), [115, 115 + ramp], [0, -30])
    _, (_, alarm) = announced(follow(untaught.score(run), action, 112))
    assert alarm.blame[0].sensor == "s6"


def test_a_second_failure_of_a_sensor_is_announced_though_a_small_alarm_has_stood_between(untaught):
    run = changed((50, off(3, 3)), (300, off(6, 15)), (400, off(6, -15)), (700, off(6, 20)))
    assert [row // 100 for row, _ in announced(follow(untaught.score(run)))] == [0, 3, 7]


def test_sensors_that_stand_still_are_no_recovery(untaught):
    values = readings(400, 70)
    values[50:100, 3] += 20
    values[100:, :7] = values[20, :7]
    assert not untaught.score(record(values)).recovering[110:].any()


def set_back(run):
    times = START + PERIOD * np.arange(len(run))
    return record(run.values, times=times - 7 * 86_400 * (np.arange(len(run)) >= 50))


def test_after_a_clock_is_set_back_an_alarm_can_get_worse(untaught):
    verdicts = untaught.score(set_back(changed((100, off(3, 3)), (500, off(6, -15)))))
    _, (row, alarm) = announced(follow(verdicts, Action.ACK, 300))
    assert (row // 10, alarm.past, alarm.blame[0].sensor) == (50, True, "s6")


def test_after_a_clock_is_set_back_lost_sensors_raise_no_data(untaught):
    verdicts = untaught.score(set_back(changed((300, np.r_[np.full(6, np.nan), 0, 0]))))
    assert [alarm.kind for _, alarm in announced(follow(verdicts))] == ["no_data", "sensor"]


def test_after_a_clock_is_set_back_a_failed_sensor_raises_an_alarm_and_ends_it(untaught):
    run = changed()
    run.values[300:600, 2] = np.nan
    (row, raised), (end, returned) = follow(untaught.score(set_back(run)))
    assert (row // 100, raised.announce, raised.alarm.sensors, raised.alarm.past) == (3, True, ("s2",), True)
    assert (end // 100, returned.action) == (6, "returned")


def test_a_long_back_fill_with_a_failed_sensor_pages_once_at_most(untaught):
    run = changed(rows=1300)
    run.values[100:1200, 2] = np.nan
    batches = [np.r_[batch, 1240 + k] for k, batch in enumerate(np.split(np.arange(100, 1200), 5))]
    assert len(announced(follow(untaught.score(run.take(np.r_[:100, 1200:1240, *batches]))))) <= 1


@pytest.mark.parametrize("small_from", [50, 600])
def test_a_back_filled_fault_is_not_taken_for_an_alarm_on_another_sensor(untaught, small_from):
    run = changed((small_from, off(3, 4)), (320, off(6, 15)), (380, off(6, -15)))
    order = np.r_[:300, 400:800, 300:400, 800:900]
    alarms = [alarm for _, alarm in announced(follow(untaught.score(run.take(order))))]
    assert [alarm.blame[0].sensor for alarm in alarms if alarm.past] == ["s6"]


def test_a_fault_that_takes_80_readings_to_grow_is_announced_once(untaught):
    run = changed(rows=400)
    run.values[:, 3] += np.interp(np.arange(400), [100, 180], [0, 40])
    assert len(announced(follow(untaught.score(run)))) == 1


def test_what_a_repair_leaves_behind_does_not_keep_the_faults_name_for_good(model):
    verdicts = model.score(changed((100, LEAK), (300, off(3, 1.5) - LEAK)))
    assert (verdicts[350]["alarms"], verdicts[350]["recovering"]) == (["fault"], True)
    assert (verdicts[-1]["alarms"], verdicts[-1]["recovering"]) == (["unknown"], False)

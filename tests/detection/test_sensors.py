"""Sensors that fail, and histories with awkward ones."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import PROCESS, Condition
from tests.detection.plant import LEAK, SPREAD, raised, readings, record, step


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.nan, "missing"),
        (np.inf, "impossible"),
        (-9999.0, "impossible"),
        (0.0, "stuck"),
        (50.1234, "frozen"),
    ],
)
def test_a_failed_sensor_raises_one_sensor_alarm_and_monitoring_goes_on(model, value, cause):
    values = step(LEAK, 30, rows=400, onset=300)
    values[100:, 2] = value
    recording, states = record(values), model.new_states(1)
    verdicts = model.advance(states, np.zeros(400, dtype=int), recording.times, values)
    assert not (verdicts.alarms[:300] & PROCESS).any()
    assert raised(verdicts, Condition.SENSOR) == 1
    assert verdicts[299]["faulty_sensor"] == "s2"
    assert model.failed_sensors(states[0]) == {"s2": cause}
    assert verdicts[-1]["fault"] == "leak"


def test_a_sensor_alarm_clears_when_the_sensor_is_back(model):
    values = readings(300, 31)
    values[100:150, 2] = np.nan
    alarms = model.score(record(values)).alarms
    assert alarms[149] == Condition.SENSOR
    assert not alarms[165:].any()


def test_a_range_in_the_settings_makes_a_value_impossible():
    model = somwatch.train(record(readings(1000, 32)), settings={"ranges": {"s0": [0, 60]}})
    assert model.score(record(step(np.eye(8)[0] * 30, 33)))[-1]["alarms"] == ["sensor"]


def test_a_saturated_sensor_is_a_process_fault(model):
    values = readings(400, 34)
    values[100:, 0] = np.minimum(values[100:, 0] + 0.5 * np.arange(300), 70.1234)
    assert model.score(record(values))[-1]["alarms"] == ["unknown"]


def test_a_trip_is_no_sensor_fault_and_keeps_the_fault_open(model):
    values = step(LEAK, 35, rows=500)
    values[200:, :6] = values[200, :6]
    verdicts = model.score(record(values))
    assert (verdicts.alarms[110:] == Condition.FAULT).all()
    assert verdicts[-1]["fault"] == "leak"


def test_losing_the_sensors_that_show_a_fault_does_not_clear_it(model):
    values = step(LEAK, 37, rows=400)
    values[200:, LEAK != 0] = np.nan
    assert model.score(record(values))[-1]["alarms"] == ["fault", "sensor"]


def test_rows_without_values_raise_no_data_and_keep_the_fault_open(model):
    values = step(LEAK, 38)
    values[200:] = np.nan
    assert model.score(record(values))[-1]["alarms"] == ["fault", "no_data"]


def test_scattered_holes_and_coarser_rounding_cause_no_alarm(model):
    values = readings(3000, 39)
    assert not model.score(record(values.round())).alarms.any()
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    assert not model.score(record(values)).alarms.any()


def _spoil(rows, value):
    def spoil(values):
        values[rows, 0] = value
        return values

    return spoil


@pytest.mark.parametrize(
    ("spoil", "convert"),
    [
        (_spoil(500, -9999), None),
        (_spoil(slice(500, 1100), -9999), None),
        (_spoil(slice(100, None, 400), 50 + 15 * SPREAD[0]), None),
        (_spoil(700, 1e38), None),
        (_spoil(700, np.inf), None),
        (None, lambda values: values + 1e9),
        (None, lambda values: values * 1e-12),
    ],
)
def test_wild_values_and_extreme_scales_barely_move_the_limits(model, spoil, convert):
    convert, shifted = convert or np.copy, step(np.eye(8)[0] * 6, 40)
    other = somwatch.train(record((spoil or convert)(readings(3000, 0))))
    scores = [np.median(each.score[150:]) for each in (model.score(shifted), other.score(convert(shifted)))]
    assert scores[1] == pytest.approx(scores[0], rel=0.25)


def _with_column(column):
    values = np.c_[readings(len(column), 41), column]
    model = somwatch.train(record(values[:3000]))
    return model, model.score(record(values[3000:]))


@pytest.mark.parametrize("history", [np.full(3500, 1.0), np.arange(3500) // 20 % 2])
def test_a_constant_or_status_column_that_moves_is_reported(history):
    _, verdicts = _with_column(np.r_[history, np.full(100, 2.0)])
    assert not verdicts.alarms[:500].any()
    assert (verdicts[-1]["alarms"], verdicts[-1]["faulty_sensor"]) == (["sensor"], "s8")


@pytest.mark.parametrize("counter", [np.arange(6000.0), np.arange(6000.0) % 1440, np.arange(6000) // 60])
def test_a_counter_raises_no_alarm(counter):
    model, verdicts = _with_column(counter)
    assert not verdicts.alarms.any()
    assert any("Counters" in note and "s8" in note for note in model.summary.notes)


@pytest.mark.parametrize("held", [False, True])
def test_a_tag_logged_twice_a_day_loses_no_rows_and_is_not_stuck(held):
    column = np.repeat(np.array([5.2, 4.1, 5.9, 4.6, 5.0, 5.5, 4.4, 5.1, 4.8]), 720)
    if not held:
        column[np.arange(len(column)) % 720 > 0] = np.nan
    _, verdicts = _with_column(column)
    assert np.isfinite(verdicts.score).all()
    assert not verdicts.alarms.any()

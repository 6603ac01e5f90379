"""What counts as a failed sensor follows from how that sensor behaved in the history."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import PROCESS, Condition, State
from tests.accuracy.plant import wandering
from tests.detection.plant import PERIOD, START, raised, readings, record


def _trained(change, rows=2000, **settings):
    values = readings(rows, 70)
    change(values)
    return somwatch.train(record(values), settings=settings)


def _alarms(model, values):
    """Sensor alarms, and process alarms."""
    verdicts = model.score(record(values))
    return raised(verdicts, Condition.SENSOR), raised(verdicts, PROCESS)


@pytest.mark.parametrize(("usual", "absent", "alarms"), [(15, 30, 0), (15, 60, 1), (80, 150, 1)])
def test_a_sensor_may_be_absent_for_a_few_of_its_usual_gaps_but_not_for_long(usual, absent, alarms):
    def lose(values):
        values[np.arange(len(values)) % 300 < usual, 2] = np.nan

    values = readings(400, 71)
    values[100 : 100 + absent, 2] = np.nan
    assert _alarms(_trained(lose), values) == (alarms, 0)


@pytest.mark.parametrize(("held", "alarms"), [(70, 0), (200, 1)])
def test_a_sensor_may_hold_a_value_for_a_few_times_its_longest_hold(held, alarms):
    def hold(values):
        for start in range(0, len(values), 200):
            values[start : start + 30, 2] = values[start, 2]

    values = readings(400, 72)
    values[100 : 100 + held, 2] = values[100, 2]
    assert _alarms(_trained(hold), values)[0] == alarms


@pytest.mark.parametrize("sensors", [[2], range(8)], ids=["one sensor", "the logger"])
@pytest.mark.parametrize("outages", [[(500, 60)], [(100, 600), (900, 40), (1200, 200)]])
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_freeze_in_the_history_excuses_no_later_one(sensors, outages, decimals):
    def freeze(values):
        values.round(decimals, out=values)
        for start, rows in outages:
            values[start : start + rows, sensors] = values[start, sensors]

    model, values = _trained(freeze), readings(400, 72).round(decimals)
    assert any(
        "frozen or interpolated values were left out" in note and "'s2'" in note
        for note in model.summary.notes
    )
    assert _alarms(model, values) == (0, 0)
    values[350:, 2] = values[350, 2]
    assert _alarms(model, values) == (1, 0)


@pytest.mark.parametrize("rows", [10, 100, 600])
def test_a_dead_transmitter_in_the_history_does_not_blind_its_sensor(rows):
    def drop(values):
        values[500 : 500 + rows, 2] = 35

    model, dead, shifted = _trained(drop), readings(400, 72), readings(400, 72)
    assert _alarms(model, dead) == (0, 0)
    dead[350:, 2] = 35
    shifted[300:, 2] += 2
    assert (_alarms(model, dead), _alarms(model, shifted)) == ((1, 0), (0, 1))


def test_stops_in_the_history_are_no_dead_transmitter():
    def stop(values):
        for start in range(200, len(values), 500):
            values[start : start + 100, 2] = 35
            values[start : start + 100, 3:6] -= 15

    values = readings(400, 72)
    stop(values)
    assert _alarms(_trained(stop), values) == (0, 0)


def _with_stops(values):
    """The plant stands for a third of the time. Five sensors then read about zero, and the rest are cold."""
    stopped = np.arange(len(values)) % 300 >= 200
    values[stopped, :5] = (values[stopped, :5] - 50) / 100
    values[stopped, 5:] = 20 + (values[stopped, 5:] - 50) / 10
    return ~stopped


def _all_zero(values):
    stopped = np.arange(len(values)) % 1000 >= 700
    values[stopped] = 0
    return ~stopped


@pytest.mark.parametrize("stop", [_with_stops, _all_zero])
def test_stops_that_nobody_marked_hide_no_small_shift(stop):
    model, values = _trained(stop, 3000), readings(2000, 72)
    running = stop(values)
    assert any("set run_condition" in warning for warning in model.summary.warnings)
    assert _alarms(model, values) == (0, 0)
    values[running, 2] += 1.5  # three times its noise, and a thirtieth of its fall at a stop
    assert model.score(record(values)).abnormal[running].mean() > 0.8


@pytest.mark.parametrize("jitter", [0.1, 1e-12])
def test_a_fixed_speed_may_read_a_little_off_zero_at_a_stop(jitter):
    def run(values, at_rest=0.0):
        speed = 1480 + jitter * (values[:, 0] - 50)
        running = _with_stops(values)
        values[:, 0] = np.where(running, speed, values[:, 0] + at_rest)

    values = readings(900, 72)
    run(values, 0.3)
    assert _alarms(_trained(run, 3000), values) == (0, 0)


@pytest.mark.parametrize("gaps", [[(500, 300)], [(start, 60) for start in range(100, 2000, 200)]])
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_gap_that_was_filled_by_a_straight_line_hides_no_shift(gaps, decimals):
    def fill(values):
        for start, rows in gaps:
            values[start : start + rows, 2] = np.linspace(*values[[start, start + rows - 1], 2], rows)
        values.round(decimals, out=values)

    model, values = _trained(fill), readings(600, 72).round(decimals)
    assert any("interpolated values were left out" in note for note in model.summary.notes)
    assert _alarms(model, values) == (0, 0)
    values[300:, 2] += 1.5
    assert model.score(record(values)).abnormal[300:].mean() > 0.8


def test_the_ramps_of_a_smooth_signal_and_a_compressed_history_are_learned():
    def smooth(values):
        rows = np.arange(2000)
        values[:, 2] = 50 + np.sin(rows / 20)
        values[500:600, 2] = np.linspace(*values[[500, 599], 2], 100)
        stored = np.r_[rows[::40], rows[-1]]
        values[:, 3] = np.interp(rows, stored, values[stored, 3])

    assert not any("interpolated" in note for note in _trained(smooth).summary.notes)


@pytest.mark.parametrize("moving", [150, 600])
def test_a_logger_that_was_frozen_for_most_of_the_history_is_learned_from_the_rest(moving):
    def freeze(values):
        values[moving:] = values[moving - 1]

    model = _trained(freeze)
    assert model.summary.normal_rows == moving
    assert _alarms(model, readings(400, 72)) == (0, 0)


def test_rows_without_a_usable_value_do_not_count_as_learned():
    def lose(values):
        values[500:800], values[1001:1201] = np.nan, values[1000]

    assert _trained(lose).summary.normal_rows == 2000 - 300 - 200


def test_a_valve_at_its_stop_and_a_setting_that_seldom_moves_are_not_frozen():
    def rest(values):
        values[500:800, 2] = values[:, 2].max()
        values[:, 3] = np.interp(np.arange(2000), [900, 920, 960, 980], [50, 53, 47, 50])

    assert not any("frozen" in note for note in _trained(rest).summary.notes)


def test_a_lively_sensor_is_left_out_from_its_first_repeat():
    def stutter(values):
        values[500:512, 2] = values[500, 2]

    values = readings(200, 73)
    values[100:, 2] = 52.5
    model = _trained(stutter)
    left_out = values.copy()
    left_out[101:, 2] = np.nan
    np.testing.assert_array_equal(model.score(record(values)).score, model.score(record(left_out)).score)


def test_a_sensor_that_flickers_back_raises_one_alarm(model):
    values = readings(400, 74)
    values[100:, 2] = np.where(np.arange(300) % 30 < 27, np.nan, values[100:, 2])
    assert _alarms(model, values) == (1, 0)


@pytest.mark.parametrize(
    ("convert", "faulty"),
    [(lambda usual: (usual - 50) / 5, 40.0), (lambda usual: 80 + (usual - 50) / 100, 2.0)],
    ids=["small values, as of vibration", "a narrow range, as of a pressure"],
)
def test_a_large_leap_that_a_plant_can_make_is_a_process_fault(convert, faulty):
    def scale(values):
        values[:, 2] = convert(values[:, 2])

    values = readings(200, 75)
    scale(values)
    values[100:, 2] += faulty - values[:100, 2].mean()
    assert _alarms(_trained(scale), values) == (0, 1)


def test_a_value_that_ran_far_away_may_leap_back(model):
    values = readings(400, 76)
    values[100:200, 2] += np.geomspace(1, 20_000, 100)
    verdicts = model.score(record(values))
    assert (raised(verdicts, Condition.SENSOR), verdicts.alarms[-1]) == (0, 0)


def test_a_constant_may_be_rounded_differently_and_a_taught_fault_may_move_it():
    def with_constant(values, constant, label=None):
        return record(np.c_[values, np.full(len(values), constant)], label)

    normal = with_constant(readings(1000, 77), 100 / 3, "normal")
    assert not somwatch.train(normal).score(with_constant(readings(100, 78), 33.333)).alarms.any()
    taught = somwatch.train([normal, with_constant(readings(100, 79), 34.0, "bypass")])
    verdicts = taught.score(with_constant(readings(5, 80), 34.0))
    assert verdicts[-1]["alarms"] == ["fault"]


def test_a_coarsely_rounded_sensor_may_repeat_itself_for_longer():
    def slow(values, seed=0):
        values[:, 2] = 50 + wandering(np.random.default_rng(seed), len(values), 400)

    values = readings(3000, 81)
    slow(values, 1)
    values[:, 2] = values[:, 2].round(1)
    values[1000:1040, 2] = values[1000, 2]
    assert _alarms(_trained(slow, 6000), values)[0] == 0


def test_one_round_value_does_not_make_a_sensor_rounded(model):
    values = readings(200, 82)
    values[100:, 2] = 50.0
    assert _alarms(model, values)[0] == 1


def test_a_first_value_that_is_round_by_chance_hides_no_fault():
    def narrow(values):
        values[:, 2] = 54 + (values[:, 2] - 50) / 10

    values = readings(1, 83)
    values[0, 2] = 50.0  # as 54 would be, if it were rounded to tens
    assert _trained(narrow).classify(values).abnormal[0]


def test_a_history_that_is_logged_in_bursts_is_one_run():
    steps = np.where(np.arange(2000) % 5 == 0, 15 * PERIOD, PERIOD)
    model = somwatch.train(record(readings(2000, 84), times=START + np.cumsum(steps)))
    assert 15 * PERIOD < model.detector.sampling.gap < 100 * PERIOD


def test_a_reading_long_after_the_last_is_not_predicted_from_it():
    def smooth(values):
        values[:, 2] = 50 + np.sin(np.arange(len(values)) / 9) + 0.01 * values[:, 2]

    values = readings(4000, 85)
    smooth(values)
    verdicts = _trained(smooth).score(record(values[::8], times=START + 8 * PERIOD * np.arange(500)))
    assert verdicts.abnormal.mean() < 0.02


def test_a_stop_is_believed_for_a_while_when_its_sensor_is_lost():
    values = readings(300, 86)
    values[100:], values[150:, 0] = 0, np.nan
    verdicts = _trained(lambda values: None, run_condition="s0 > 10", startup_grace_s=0).score(record(values))
    assert (verdicts.state[100:155] == State.STOPPED).all()
    assert verdicts.state[-1] != State.STOPPED


def test_a_dead_feed_is_noticed_in_the_usual_time_though_most_of_its_values_rest_for_longer():
    def rest(values):
        values[:, 1:] = np.repeat(values[::40, 1:], 40, axis=0)

    values = readings(160, 87)
    rest(values)
    values[120:] = values[120]
    assert _trained(rest).score(record(values))[-1]["alarms"] == ["no_data"]


def test_a_sensor_that_holds_for_a_few_readings_has_not_failed(model):
    values = readings(200, 88)
    values[100:110, 2] = values[100, 2]
    assert _alarms(model, values) == (0, 0)


def test_a_chance_repeat_does_not_make_a_trip_of_sensors_that_froze_earlier(model):
    values = readings(400, 89)
    peak = np.argmax(np.abs(values[:70, :5] - 50).sum(axis=1))  # so that they are plainly wrong later
    values[peak:, :5] = values[peak, :5]
    values[101::20, 5] = values[102::20, 5] = values[100::20, 5]
    assert _alarms(model, values) == (1, 0)


def test_a_machine_that_is_hot_from_its_first_reading_has_no_sensor_in_fahrenheit():
    def oil(values):
        values[:, 2] = 75 + 30 * (values[:, 2] - 50) / np.ptp(values[:, 2])

    values = readings(100, 90)
    values[:, 2] += 90  # 140, where 60 to 90 is normal
    assert _alarms(_trained(oil), values) == (0, 1)

"""Feeds at another rate, with a deadband, or with many failed sensors. Each must still show a real fault."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.alarms.conditions import conditions
from somwatch.alarms.replay import replay_alarms
from somwatch.detection.timing.run_condition import parse_condition
from somwatch.detection.verdicts import PROCESS, State
from somwatch_service import demo_plant
from tests.detection.plant import LEAK, PERIOD, START, WEAR, raised, readings, record, step, with_fault
from tests.feeds import parts, skid_run, with_deadband


@pytest.fixture(scope="module")
def skid(plant_model_path):
    return somwatch.load(plant_model_path)


def kinds(verdicts):
    """Of each alarm, with the process kinds as one."""
    names = [str(alarm.kind) for alarm in replay_alarms(verdicts)]
    return [name if name in ("sensor", "no_data") else "process" for name in names]


def sentences(verdicts):
    return [each.message for each in conditions(verdicts, len(verdicts) - 1, "P1", "", {}, {})]


def every(seconds, values):
    return record(values, times=START + seconds * np.arange(len(values)))


@pytest.mark.parametrize(
    "kept", [lambda rows: rows[:, 0], lambda rows: rows.mean(axis=1)], ids=["snapshots", "means"]
)
def test_a_feed_faster_than_the_history_is_quiet_and_shows_a_fault(kept):
    model = somwatch.train(every(10 * PERIOD, kept(readings(10_000, 1).reshape(-1, 10, 8))))
    values = step(LEAK, 2, rows=6000, onset=5000)
    values[1000:4000:37, 3] = -9999  # which must not get into the means
    verdicts = model.score(record(values))
    assert not verdicts.alarms[:5000].any()
    assert verdicts.abnormal[20:5000].mean() < 0.015
    assert (verdicts.alarms[5030:] & PROCESS).all()
    assert "a reading every 60 s; the model learned every 600 s" in " ".join(verdicts.notes)


def test_one_reading_of_a_fast_feed_past_a_hard_limit_raises_an_alarm():
    model = somwatch.train(record(readings(1000, 3)), settings={"sensors": {"s0": {"high": 70.0}}})
    values = readings(300, 4)
    values[203, 0] = 71
    assert [alarm.rows.start for alarm in replay_alarms(model.score(every(PERIOD / 10, values)))] == [203]


def test_a_history_sampled_faster_than_the_plant_moves_shows_as_small_a_shift():
    def finely(rows, seed):
        coarse = readings(rows + 1, seed)
        return np.column_stack(
            [np.interp(np.arange(10 * rows) / 10, range(rows + 1), each) for each in coarse.T]
        )

    history, later, found = finely(3000, 0), finely(1500, 1), {}
    for stride in (10, 1):
        model = somwatch.train(every(6 * stride, history[::stride]))
        assert not model.score(every(6 * stride, later[::stride])).alarms.any()
        shifted = model.score(every(6 * stride, later[::stride] + 0.6 * np.eye(8)[2]))
        found[stride] = shifted.abnormal[3000 // stride :].mean()
    assert found[1] >= found[10] - 0.05 > 0.5


def test_a_slow_feed_is_one_run_so_that_a_small_shift_adds_up(model):
    values = step(np.eye(8)[2], 5, rows=600, onset=300)
    verdicts = model.score(every(30 * PERIOD, values))
    assert not verdicts.alarms[:300].any()
    assert verdicts.alarms[-1] & PROCESS
    assert "a reading every 1800 s" in " ".join(verdicts.notes)


@pytest.mark.parametrize("stop", [False, True], ids=["a gap", "a start-up"])
def test_a_run_begins_at_its_first_judged_row(model, stop):
    values, times = with_fault(WEAR, np.linspace(0, 1, 600), 6), START + PERIOD * np.arange(600)
    times[300:] += 7 * 86_400
    first = 300
    if stop:
        detector = replace(model.detector, run_condition=parse_condition("s0 > 10"))
        model, first = replace(model, detector=detector), 300 + 10
        values[299, 0] = 0
    blank = values.copy()
    blank[first] = np.nan
    whole, holed = (model.score(record(each, times=times)) for each in (values, blank))
    assert holed.score[first + 1] == model.classify(values[first + 1]).score[0]
    assert np.nanmedian(holed.drift_eta_s[350:450]) == pytest.approx(
        np.nanmedian(whole.drift_eta_s[350:450]), rel=0.2
    )


@pytest.mark.parametrize(("flush_rows", "offset"), [(1, 0), (1, 10), (15, 0)])
def test_a_table_with_a_row_from_each_of_two_sources_is_judged_as_whole_rows(skid, flush_rows, offset):
    run = skid_run("cavitation", 300, onset=150)
    sent = parts(run, [range(8), range(8, 16)], flush_rows, [0, offset])
    values = np.array([[row.get(sensor, np.nan) for sensor in run.sensors] for row in sent])
    verdicts = skid.score(replace(run, values=values, times=np.array([row["time"] for row in sent])))
    assert verdicts.time.tolist() == [row["time"] for row in sent]
    np.testing.assert_array_equal(verdicts.score[verdicts.reason == 0], skid.score(run).score)
    assert kinds(verdicts) == ["process"]


def test_a_feed_that_freezes_under_an_open_alarm_is_reported_dead_and_the_alarm_stands(model):
    values = step(LEAK, 7, rows=400)
    values[200:300] = values[200]
    verdicts = model.score(record(values))
    assert kinds(verdicts) == ["process", "no_data"]
    assert (verdicts[240]["alarms"], verdicts[240]["fault"]) == (["fault", "no_data"], "leak")
    assert "dead feed" in sentences(verdicts.take([240]))[1]
    assert verdicts[-1]["alarms"] == ["fault"]


@pytest.mark.parametrize("seed", range(8))
def test_a_feed_that_freezes_at_healthy_values_is_only_a_dead_feed(model, seed):
    values = readings(300, 36 + seed)
    values[100:] = values[100]
    verdicts = model.score(record(values))
    assert kinds(verdicts) == ["no_data"]
    assert (verdicts[-1]["state"], verdicts[-1]["reason"], verdicts[-1]["score"]) == (
        "no_data",
        "frozen",
        None,
    )


@pytest.mark.parametrize("frozen", [range(8), range(8, 16), range(0, 16, 2), range(1, 16, 2)], ids=str)
def test_half_the_sensors_frozen_raise_only_a_sensor_alarm_until_a_real_fault(skid, frozen):
    run = skid_run("exchanger_fouling" if 0 in frozen else "cavitation", 1600, onset=1500)
    run.values[100:, frozen] = run.values[100, frozen]
    verdicts = skid.score(run)
    assert kinds(verdicts.take(slice(1500))) == ["sensor"]
    assert np.flatnonzero(verdicts.failed[1499]).tolist() == list(frozen)
    assert verdicts.alarms[-1] & PROCESS


@pytest.mark.parametrize("fault", demo_plant.FAULTS)
def test_with_two_of_sixteen_sensors_an_asset_is_never_normal(skid, fault):
    run = skid_run(fault, 300, onset=150)
    run.values[50:, 2:] = np.nan
    verdicts = skid.score(run)
    assert (verdicts.state[50:] != State.NORMAL).all()
    assert (verdicts[100]["state"], verdicts[100]["reason"]) == ("no_data", "too_few_sensors")
    assert "P1 has lost 14 of its 16 sensors, so it is not being watched." in sentences(verdicts)
    if fault == "cavitation":  # which those two still show
        assert verdicts.alarms[-1] & PROCESS


@pytest.mark.parametrize("present", [2, 3, 5, 7])
def test_a_few_sensors_at_a_time_raise_no_process_alarm_while_healthy(skid, present):
    run, chance = skid_run(None, 2000), np.random.default_rng(present)
    run.values[chance.random(run.values.shape).argsort(axis=1) >= present] = np.nan
    assert not raised(skid.score(run))


def test_too_few_sensors_clear_no_alarm(model):
    values = step(0.3 * LEAK, 8, rows=400)
    values[200:, 1:7] = np.nan
    assert model.score(record(values)).alarms[-1] & PROCESS


@pytest.mark.parametrize("digits", [0, 1, 2])
def test_a_sensor_stuck_on_a_round_value_from_the_first_reading_raises_a_sensor_alarm(skid, digits):
    for j in range(len(skid.sensors)):
        run = skid_run(None, 300, seed=j)
        run.values[:, j] = float(f"{run.values[:, j].mean():.{digits}g}") if digits else 0
        verdicts = skid.score(run)
        assert (kinds(verdicts), verdicts.faulty_sensor[-1]) == (["sensor"], j)


def test_in_a_rounded_feed_a_sensor_may_never_leave_its_first_value():
    narrow = np.r_[0.02, np.ones(7)]
    model = somwatch.train(record(50 + (readings(2000, 9) - 50) * narrow))
    assert not model.score(record((50 + (readings(1000, 10) - 50) * narrow).round())).alarms.any()


@pytest.mark.parametrize("of_span", [False, True])
def test_a_deadband_raises_no_alarm_in_three_days(skid, of_span):
    assert not skid.score(with_deadband(skid_run(None, 3 * 1440), of_span)).alarms.any()


@pytest.mark.parametrize("deadband", [0.005, 0.02])
@pytest.mark.parametrize("polled_every", [60, 1440])
def test_a_poll_that_sends_every_tag_now_and_then_raises_no_alarm(skid, deadband, polled_every):
    run = with_deadband(skid_run(None, 3 * 1440), deadband=deadband, polled_every=polled_every)
    assert not skid.score(run).alarms.any()


@pytest.mark.parametrize("fault", demo_plant.FAULTS)
def test_a_fault_is_found_and_named_through_a_deadband(skid, fault):
    verdicts = skid.score(with_deadband(skid_run(fault, 400, onset=150)))
    assert (raised(verdicts), verdicts[-1]["fault"]) == (1, fault)


@pytest.mark.parametrize(
    ("dead", "alarm"), [([6], "sensor"), (range(8, 16), "sensor"), (range(16), "no_data")], ids=str
)
def test_a_dead_source_is_noticed_through_a_deadband(skid, dead, alarm):
    run = with_deadband(skid_run(None, 400))
    run.values[300:, dead] = run.values[300, dead]
    assert kinds(skid.score(run)) == [alarm]


@pytest.mark.parametrize("of_span", [False, True])
def test_a_dead_tag_that_could_be_resting_is_shown_up_by_the_others(skid, of_span):
    run, j = with_deadband(skid_run(None, 2000, seed=5), of_span), skid.sensors.index("pump_speed")
    run.values[600:1500, j] = run.values[600, j]
    states = skid.new_states(1)
    verdicts = skid.advance(states, [0] * 1500, run.times[:1500], run.values[:1500])
    assert (kinds(verdicts), skid.failed_sensors(states[0])) == (["sensor"], {"pump_speed": "stuck"})
    assert not skid.advance(states, [0] * 500, run.times[1500:], run.values[1500:]).alarms[100:].any()


@pytest.mark.parametrize("seed", range(5, 8))
def test_a_dead_tag_raises_its_own_sensor_alarm_and_no_process_alarm(skid, seed):
    healthy = with_deadband(skid_run(None, 2400, seed=seed), of_span=True)
    for j, sensor in enumerate(skid.sensors):
        values = healthy.values.copy()
        values[600:, j] = values[600, j]
        verdicts = skid.score(replace(healthy, values=values))
        assert not raised(verdicts), sensor
        failed = np.flatnonzero(verdicts.failed.any(axis=0)).tolist()
        # Control loops hold two of these within their deadbands, and the others say little of the third.
        assert failed == [j] or (not failed and sensor in ("outlet_temp", "tank_level", "inlet_temp"))


@pytest.mark.parametrize("sensor", ["bearing_temp", "motor_current", "coolant_flow"])
def test_a_value_that_was_wrong_when_it_was_sent_is_a_process_fault_however_long_it_is_held(skid, sensor):
    run, j = skid_run(None, 700), skid.sensors.index(sensor)
    run.values[400:, j] += 0.02 * run.values[:, j].max() + 3 * skid.smallest_change[sensor]
    verdicts = skid.score(with_deadband(run, of_span=True))
    assert kinds(verdicts) == ["process"]
    assert (verdicts.alarms[450:] & PROCESS).all()


@pytest.mark.parametrize("seed", [34, 39])
def test_a_fault_that_drags_what_is_expected_of_a_held_tag_raises_no_sensor_alarm(skid, seed):
    run = demo_plant.simulate("impeller_wear", rows=1200, onset=400, ramp=1000, seed=seed).recording
    assert kinds(skid.score(with_deadband(run, of_span=True))) == ["process"]


def test_a_dead_tag_s_alarm_stands_through_a_later_fault(skid):
    run, j = with_deadband(skid_run("seal_leak", 1600, 1400, 5), True), skid.sensors.index("bearing_temp")
    run.values[600:, j] = run.values[600, j]
    verdicts = skid.score(run)
    assert (kinds(verdicts), verdicts[-1]["alarms"]) == (["sensor", "process"], ["fault", "sensor"])


def test_a_dead_tag_stays_failed_under_another_model(skid):
    run, j = with_deadband(skid_run(None, 1600, seed=5), of_span=True), skid.sensors.index("bearing_temp")
    run.values[600:, j] = run.values[600, j]
    states, other = skid.new_states(1), somwatch.train(skid_run(None, 4000, seed=9))
    skid.advance(states, [0] * 1300, run.times[:1300], run.values[:1300])
    states = other.restore(skid.state_key, skid.stored(states[0]))[None]
    verdicts = other.advance(states, [0] * 300, run.times[1300:], run.values[1300:])
    assert (verdicts.failed[:, j].all(), raised(verdicts)) == (True, 0)


@pytest.mark.parametrize(("of_span", "deadband"), [(True, 0.005), (True, 0.01), (False, 0.02)])
def test_a_new_feed_raises_no_alarm_before_its_deadband_is_known(skid, of_span, deadband):
    for seed in range(40):
        run = with_deadband(skid_run(None, 120, seed=seed), of_span, deadband)
        assert not skid.score(run).alarms.any(), seed


def test_a_deadband_that_is_switched_off_for_a_while_is_learned_again(skid):
    exact = skid_run(None, 1500)
    run = with_deadband(exact)
    run.values[600:700] = exact.values[600:700]
    assert not skid.score(run).alarms.any()

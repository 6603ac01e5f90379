"""Sisters with baselines, and what outlives a change of model."""

from dataclasses import fields, replace

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import Condition, State, Verdicts
from somwatch.errors import InputError
from somwatch.recordings import TagMap
from tests.detection import plant
from tests.detection.plant import LEAK, PERIOD, SPREAD, WEAR, raised, readings, record, step, with_fault


def _on(sister, recording, offset=None):
    offset = (
        2 * SPREAD * np.random.default_rng(list(sister.encode())).normal(size=8) if offset is None else offset
    )
    return replace(
        recording, values=recording.values + offset, assets=np.full(len(recording), sister, dtype=object)
    )


@pytest.fixture(scope="module")
def fleet():
    sisters = [_on(name, record(readings(400, 30 + k), "normal")) for k, name in enumerate("bcdef")]
    return somwatch.train([*(_on("a", each) for each in plant.history()), *sisters])


def test_a_fault_taught_on_one_machine_is_named_on_its_sister(fleet):
    verdicts = fleet.score(_on("d", record(step(LEAK, 40))))
    assert not verdicts.alarms[:100].any()
    assert (verdicts[-1]["fault"], verdicts[-1]["baseline"]) == ("leak", "own")
    usual = _on("d", record(readings(300, 40))).values
    assert verdicts.expected[150:, 1].mean() == pytest.approx(usual[150:, 1].mean(), abs=0.3 * LEAK[1])


def _stopping(number, seed, rows=1500):
    """A sister that stands for its own share of the time, and the rows in which it runs."""
    sister = _on(f"pump {number}", record(readings(rows, seed)))
    running = np.arange(rows) % 300 < 120 + 30 * number
    sister.values[~running] = np.r_[[0] * 5, [20] * 3] + (readings(rows, seed)[~running] - 50) / 100
    sister.values[~running, 5:] += sister.values[running, 5:].mean(axis=0) - 50
    return sister, running


def test_sisters_that_stop_unmarked_are_quiet_at_a_stop_and_watched_as_they_run():
    model = somwatch.train([_stopping(k, k)[0] for k in range(5)])
    newcomer, running = _stopping(5, 5, 600)
    with pytest.raises(InputError, match="healthy readings"):
        somwatch.with_baseline(model, newcomer.take(np.flatnonzero(~running)), "pump 5")
    model = somwatch.Model.from_bytes(somwatch.with_baseline(model, newcomer, "pump 5").to_bytes())
    for number in range(6):
        sister, running = _stopping(number, 20 + number)
        verdicts = model.score(sister)
        assert not verdicts.alarms.any()
        assert np.median(np.abs(verdicts.expected[~running, :5])) < 0.5
        sister.values[running, 2] += 2.5
        assert model.score(sister).abnormal[running].mean() > 0.8


def test_sisters_that_lack_some_sensors_and_read_zero_there_get_baselines():
    sisters = [_on(name, record(readings(400, 30 + k))) for k, name in enumerate("abcd")]
    for sister in sisters[:2]:
        sister.values[:, :3] = 0
    assert set(somwatch.train(sisters).baselines) == set("abcd")


def test_a_new_baseline_changes_no_other_asset_by_a_bit(fleet):
    copy = somwatch.Model.from_bytes(
        somwatch.with_baseline(fleet, _on("new", record(readings(200, 41))), "new").to_bytes()
    )
    assert raised(copy.score(_on("new", record(readings(3000, 42))))) == 0
    assert copy.score(_on("new", record(step(WEAR, 43))))[-1]["fault"] == "wear"
    for asset in ("c", "stranger"):
        before, after = (each.score(_on(asset, record(step(LEAK, 44)))) for each in (fleet, copy))
        for column in fields(Verdicts):
            np.testing.assert_array_equal(getattr(before, column.name), getattr(after, column.name))


def test_an_asset_that_is_off_from_its_first_reading_is_told_apart(model):
    offset = np.array([0, 0, 0, 5, 0, 0, 0, 0.0])
    born_so = model.score(record(readings(600, 45) + offset))
    became_so = model.score(record(step(offset, 45, rows=600)))
    assert born_so[-1]["alarms"] == became_so[-1]["alarms"] == ["unknown"]
    assert [each[-1]["baseline"] for each in (born_so, became_so)] == ["needed", None]


def test_a_small_offset_from_the_first_reading_is_told_apart_through_the_noise(model):
    runs = [model.score(record(readings(300, seed) + 1.5 * np.eye(8)[3])) for seed in range(20)]
    assert np.mean([run[-1]["baseline"] == "needed" for run in runs]) >= 0.8


def test_an_asset_that_has_long_been_normal_needs_no_baseline_when_its_first_fault_returns(model):
    rows = np.arange(1000)
    verdicts = model.score(record(with_fault(5 * np.eye(8)[3], (rows < 30) | (rows >= 800), 45)))
    assert verdicts[29]["alarms"] == verdicts[-1]["alarms"] == ["unknown"]
    assert [verdicts[row]["baseline"] for row in (29, -1)] == ["needed", None]


def test_thirty_readings_give_the_whole_of_a_large_offset(model):
    offset = 10 * SPREAD * np.eye(8)[3]
    baseline = somwatch.with_baseline(model, record(readings(30, 57) + offset), "new").baselines["new"]
    np.testing.assert_allclose(baseline.offset / SPREAD, offset / SPREAD, atol=1)


def test_nothing_learns_a_baseline_unasked(fleet):
    verdicts = fleet.score(
        _on("far", record(readings(5000, 46)), offset=np.array([0, 0, 0, 40, 0, 0, 0, 0.0]))
    )
    assert verdicts.alarms[100:].all()


def _advance(model, state, values, first):
    times = plant.START + PERIOD * (first + np.arange(len(values)))
    return model.advance(state[None], np.zeros(len(values), int), times, values)


def test_an_early_drift_and_its_forecast_outlive_a_change_of_model(model):
    values = with_fault(WEAR, np.r_[np.zeros(100), np.linspace(0, 1, 1500)], 47)
    state, order = model.new_states(1)[0], [7, 2, 5, 0, 1, 3, 4, 6]
    before = _advance(model, state, values[:550], 0)[-1]
    assert (before["alarms"], before["drift_fault"]) == (["drift"], "wear")

    history = [
        replace(each, sensors=tuple(each.sensors[j] for j in order), values=each.values[:, order])
        for each in plant.history()
    ]
    other = somwatch.train([replace(history[0], values=readings(3000, 48)[:, order]), *history[2:]])
    after = _advance(other, other.restore(model.state_key, state.tobytes()), values[550:850, order], 550)
    assert (after.alarms == Condition.DRIFT).all()
    np.testing.assert_allclose(after.drift_eta_s / PERIOD, 1049 - np.arange(300), rtol=0.35)


def test_a_forecast_outlives_a_stop_and_counts_only_running_time():
    def with_speed(recording, speed):
        return replace(
            recording, sensors=(*recording.sensors, "speed"), values=np.c_[recording.values, speed]
        )

    history = [with_speed(each, np.ones(len(each))) for each in plant.history()]
    model = somwatch.train(history, settings={"run_condition": "speed > 0.5"})
    values = with_fault(WEAR, np.linspace(0, 1, 1500), 49)
    stopped = np.vstack([values[:700], np.zeros((2000, 8)), values[700:]])
    verdicts = model.score(with_speed(record(stopped), np.r_[np.ones(700), np.zeros(2000), np.ones(800)]))
    assert verdicts.state[2000] == State.STOPPED
    np.testing.assert_allclose(verdicts.drift_eta_s[2715:2800] / PERIOD, 785 - np.arange(85), rtol=0.3)


def test_a_sensor_alarm_outlives_a_model_whose_sensors_are_reordered(model):
    values, state = readings(200, 50), model.new_states(1)[0]
    values[50:, 3] = np.nan
    _advance(model, state, values[:100], 0)
    other = somwatch.train(record(readings(1000, 51)[:, ::-1], sensors=plant.SENSORS[::-1]))
    state = other.restore(model.state_key, state.tobytes())
    assert (_advance(other, state, values[100:, ::-1], 100).alarms == Condition.SENSOR).all()
    assert other.failed_sensors(state) == {"s3": "missing"}


def test_a_sisters_own_fault_is_not_put_down_to_its_lack_of_a_baseline(fleet):
    verdicts = fleet.score(_on("new", record(step(8 * LEAK, 52)), offset=0.3 * LEAK))
    assert not verdicts.alarms[:100].any()
    assert verdicts[-1]["alarms"]
    assert {verdict["baseline"] for verdict in verdicts} == {"fleet"}


@pytest.mark.parametrize("seed", range(5))
def test_a_sister_far_from_its_fleet_is_told_apart(fleet, seed):
    offset = 30 * SPREAD * np.random.default_rng(seed).normal(size=8)
    verdicts = fleet.score(_on("new", record(readings(200, seed)), offset=offset))
    assert verdicts[-1]["alarms"]
    assert {verdict["baseline"] for verdict in verdicts if verdict["alarms"]} == {"needed"}


def test_a_few_rows_make_no_baseline():
    model = somwatch.train([_on(f"m{k}", record(readings(6, k)), offset=0) for k in range(200)])
    assert not model.baselines
    assert any("no baseline" in note for note in model.summary.notes)
    assert raised(model.score(_on("m3", record(readings(1000, 300)), offset=0))) == 0


def _curved(rows, seed, load=None):
    random = np.random.default_rng(seed)
    load = readings(rows, seed)[:, 0] / SPREAD[0] - 50 / SPREAD[0] if load is None else np.full(rows, load)
    return np.c_[load, load, (load + 4) ** 2 / 8, np.exp(load / 3)] + 0.04 * random.normal(size=(rows, 4))


@pytest.mark.parametrize("load", [-2, 2])
def test_the_load_of_a_short_period_does_not_become_its_baseline(load):
    model = somwatch.train(record(_curved(4000, 53)))
    offset = np.array([0, 0.3, -0.4, 0])
    model = somwatch.with_baseline(model, record(_curved(50, 54, load) + offset), "new")
    assert model.score(_on("new", record(_curved(2000, 55)), offset)).abnormal.mean() < 0.02


def test_another_machines_tags_make_no_baseline(model):
    tagged = record(readings(100, 56), sensors=tuple(f"P.{sensor}" for sensor in plant.SENSORS))
    with pytest.raises(InputError, match="readings of 'P', not of 'Q'"):
        somwatch.with_baseline(model.with_tags(TagMap("{asset}.{sensor}")), tagged, "Q")

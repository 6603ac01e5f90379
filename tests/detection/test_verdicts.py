"""Finding, naming and explaining faults."""

from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import somwatch
from somwatch.detection.model import LoneReadings
from somwatch.detection.verdicts import Condition, State, Verdicts
from tests.detection.plant import (
    LEAK,
    SENSORS,
    SPREAD,
    WEAR,
    history,
    raised,
    readings,
    record,
    shaking,
    step,
)


def test_healthy_running_raises_nothing(model):
    verdicts = model.score(record(readings(10_000, 10)))
    assert not verdicts.alarms.any()
    assert verdicts.abnormal.mean() < 0.005
    assert np.mean([model.unit_labels[unit] == "normal" for unit in verdicts.bmu]) > 0.95


@pytest.mark.parametrize(
    ("fault", "values"),
    [
        ("leak", step(LEAK, 11)),
        ("wear", step(WEAR, 12)),
        ("shaking", np.vstack([readings(100, 13), shaking(200, 14)])),
    ],
)
def test_a_taught_fault_lands_in_its_region_and_raises_one_named_alarm(model, fault, values):
    verdicts = model.score(record(values))
    last = verdicts[-1]
    assert not verdicts.alarms[:100].any()
    assert verdicts.alarms[108:].all()
    assert raised(verdicts) == 1
    assert (last["state"], last["fault"], last["alarms"]) == ("fault", fault, ["fault"])
    assert model.unit_labels[last["bmu"]] == fault
    assert last["runner_up"] in set(model.faults) - {fault}
    assert last["confidence"] > 0.8 > last["runner_up_confidence"]


def test_an_untaught_fault_is_unknown(model):
    verdicts = model.score(record(step(np.eye(8)[3] * 8, 15)))
    assert {verdict["fault"] for verdict in verdicts.take(slice(105, None))} == {"unknown"}
    assert verdicts[-1]["alarms"] == ["unknown"]


def test_a_second_fault_is_not_hidden_by_the_first(model):
    values = step(LEAK, 16, rows=400)
    values[250:, 3] += 15
    verdicts = model.score(record(values))
    assert verdicts.fault_name(verdicts.alarm_fault[249]) == "leak"
    assert verdicts.fault_name(verdicts.alarm_fault[-1]) == "unknown"


def test_one_reading_of_a_steady_fault_is_named(model):
    assert {model.classify(row)[0]["fault"] for row in readings(50, 17) + LEAK} == {"leak"}
    assert model.classify(dict(zip(SENSORS, readings(1, 18)[0], strict=True)))[0]["state"] == "normal"


def test_a_reading_given_by_name_keeps_its_time(model):
    reading = dict(zip(SENSORS, readings(1, 18)[0], strict=True))
    assert model.classify(reading, times=1.7e9)[0] == model.classify(readings(1, 18), times=[1.7e9])[0]


@pytest.mark.parametrize("sensor", range(8))
def test_a_shifted_sensor_ranks_first_with_its_expected_value(model, sensor):
    healthy = readings(200, 19)
    values = healthy + 6 * SPREAD[sensor] * np.eye(8)[sensor]
    first = model.score(record(np.vstack([healthy[:100], values[100:]])))[-1]["blamed"][0]
    assert (first["sensor"], first["actual"]) == (SENSORS[sensor], values[-1, sensor])
    assert first["expected"] == pytest.approx(healthy[-1, sensor], abs=2.5)


def test_a_fault_that_lasts_never_fades(model):
    assert model.score(record(step(np.eye(8)[0] * 4, 20, rows=20_000))).abnormal[120:].all()


def test_an_alarm_clears_after_its_fault(model):
    values = readings(400, 21)
    values[100:200] += LEAK
    verdicts = model.score(record(values))
    assert raised(verdicts) == 1
    assert not verdicts.alarms[300:].any()


@pytest.mark.parametrize("size", [10, 100])
def test_one_spike_raises_no_alarm(model, size):
    values = readings(300, 22)
    values[100, 2] += size * SPREAD[2]
    verdicts = model.score(record(values))
    assert verdicts.abnormal[100]
    assert not verdicts.alarms.any()


def test_sensors_are_matched_by_name_and_differences_reported(model):
    values = step(LEAK, 23)
    plain = model.score(record(values))
    names = (*(name.upper() for name in SENSORS[::-1]), "extra")
    shuffled = model.score(record(np.c_[values[:, ::-1], values[:, 0]], sensors=names))
    assert shuffled.to_dicts() == plain.to_dicts()
    assert "'extra'" in " ".join(shuffled.notes)
    renamed = model.score(record(values, sensors=("other", *SENSORS[1:])))
    assert renamed[-1]["faulty_sensor"] == "s0"
    assert "'s0'" in " ".join(renamed.notes)
    with pytest.raises(somwatch.InputError, match="has none of the sensors"):
        model.score(record(values, sensors=tuple("abcdefgh")))


def test_a_reading_that_cannot_be_judged_says_why(model):
    verdict = model.classify(np.full(8, np.nan))[0]
    assert (verdict["state"], verdict["reason"]) == ("no_data", "no_usable_sensor")
    assert (verdict["score"], verdict["bmu"], verdict["abnormal"]) == (None, None, False)
    with pytest.raises(somwatch.InputError, match="has 3 values; the model takes 8"):
        model.classify([1, 2, 3])


def test_higher_sensitivity_scores_the_same_shift_higher():
    normal, shifted = record(readings(1500, 24)), record(step(np.eye(8)[0], 25))
    scores = [
        np.median(somwatch.train(normal, settings={"sensitivity": level}).score(shifted).score[150:])
        for level in ("low", "normal", "high")
    ]
    assert scores[0] < 0.8 * scores[1] < 0.7 * scores[2]


_CELLS = st.sampled_from([np.nan, np.inf, -np.inf, 1e300, -9999.0, 0.0, 50.0, 60.0])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    cuts=st.lists(st.integers(0, 240), max_size=6),
    damage=st.lists(
        st.tuples(st.integers(0, 239), st.integers(1, 40), st.integers(0, 7), _CELLS), max_size=6
    ),
)
def test_verdicts_do_not_depend_on_batching_or_on_other_assets(model, seed, cuts, damage):
    random = np.random.default_rng(seed)
    slots = random.integers(0, 2, 240)
    values = readings(240, seed) + np.outer(np.linspace(0, 1.2, 240) * slots, LEAK)
    for row, length, sensor, cell in damage:
        values[row : row + length, sensor] = cell
    times = np.cumsum(random.choice([0, 1, 60, 60, 60, 60, -100, 5000], 240)).astype(float)

    states = model.new_states(2)
    parts = np.split(np.arange(240), sorted(cuts))
    batched = Verdicts.join([model.advance(states, slots[k], times[k], values[k]) for k in parts])
    for slot in (0, 1):
        alone, mixed = (
            model.classify(values[slots == slot], times[slots == slot]),
            batched.take(slots == slot),
        )
        for column in fields(Verdicts):
            np.testing.assert_array_equal(getattr(alone, column.name), getattr(mixed, column.name))
    judged = batched.state < State.STOPPED
    assert np.isfinite(batched.score[judged]).all()
    assert (batched.bmu[judged] >= 0).all()
    assert np.isin(batched.alarms & 7, (0, Condition.FAULT, Condition.UNKNOWN, Condition.DRIFT)).all()


@pytest.mark.parametrize("run_condition", [None, "s0 > 10"])
def test_lone_readings_get_the_verdicts_of_classify_whatever_came_before(model, run_condition):
    if run_condition:
        model = somwatch.train(history(), settings={"run_condition": run_condition, "startup_grace_s": 0})
    random, lone, values = np.random.default_rng(0), LoneReadings(model), readings(60, 5)
    values += random.choice([0, 1, 30], (60, 1)) * LEAK
    values[::7, 0] = 0
    values[random.random(values.shape) < random.choice([0, 0.3, 1], (60, 1))] = np.nan
    for time, row in enumerate(values):
        assert lone.classify(time, row)[0] == model.classify(row, time)[0]

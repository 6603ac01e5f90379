"""Training, teaching, and handing an asset from one model to the next."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.detection.normal.operating_map import UnitMoments
from tests.detection import plant
from tests.detection.plant import LEAK, SENSORS, WEAR, raised, readings, record, shaking, step

BLOCKAGE = np.array([6, 0, 0, -7, 0, 0, 0, 0.0])


def test_the_same_input_gives_the_same_model_on_any_number_of_threads(model, monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    steps = []
    again = somwatch.train(plant.history(), progress=lambda name, share: steps.append(share))
    assert again.to_bytes() == model.to_bytes()
    assert steps == sorted(steps)
    assert steps[-1] == 1


def test_the_summary_and_regions_describe_what_was_learned(model):
    assert (model.summary.normal_rows, model.period_s, model.summary.warnings) == (3000, 60, ())
    assert all(fault.named > 0.9 and fault.rows == 300 for fault in model.summary.faults)
    leak = max((each for each in model.regions() if each.label == "leak"), key=lambda region: region.hits)
    offsets = {each.sensor: each.value - each.normal for each in leak.sensors[:2]}
    assert offsets == pytest.approx({"s1": 6, "s4": -5}, abs=1.5)


def test_training_warns_of_a_short_history_and_of_faults_that_look_normal_or_alike():
    summary = somwatch.train(
        [
            record(readings(200, 70)),
            record(readings(200, 71), "ghost"),
            record(readings(200, 72) + LEAK, "leak"),
            record(readings(200, 73) + LEAK, "twin"),
        ]
    ).summary
    assert "history is short" in summary.warnings[0]
    assert "'ghost'" in summary.warnings[-1]
    assert {"leak", "twin"} & {fault.confused_with for fault in summary.faults}


def test_normal_alone_is_organised_into_modes():
    def two_modes(seed):
        return readings(3000, seed) + np.outer(np.arange(3000) // 250 % 2, np.full(8, 15.0))

    model = somwatch.train(two_modes(74), sensors=SENSORS)
    verdicts = model.score(two_modes(75))
    assert model.period_s is None
    assert not verdicts.alarms.any()
    assert not set(verdicts.cluster[50:250]) & set(verdicts.cluster[300:500])


def test_a_jumbled_history_is_sorted():
    recording = record(readings(600, 76))
    order = np.random.default_rng(0).permutation(600)
    jumbled = replace(recording, values=recording.values[order], times=recording.times[order])
    np.testing.assert_array_equal(somwatch.train(jumbled).map.weights, somwatch.train(recording).map.weights)


@pytest.mark.parametrize(
    "options",
    [{"shape": [30]}, {"shape": [4, 4, 4], "lattice": "rect"}, {"shape": [6, 6], "method": "online"}],
)
def test_the_map_can_be_chosen(options):
    model = somwatch.train(plant.history()[:2], settings={"map": options})
    assert model.map.lattice.shape == tuple(options["shape"])
    assert model.score(record(step(LEAK, 77)))[-1]["fault"] == "leak"


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (record(readings(10, 0)), {}, "at least 30 normal readings, and found 10"),
        (record(readings(100, 0), "leak"), {}, "No row is normal"),
        (record(np.ones((100, 2))), {}, "No sensor varies"),
        (record(readings(100, 0), ["normal"] * 50 + ["unknown"] * 50), {}, "kept for untaught faults"),
        (record(readings(100, 0)), {"run_condition": "sped > 1"}, "names 'sped'"),
        (record(readings(100, 0)), {"ranges": {"s0": [5, 1]}}, r"ranges\.s0"),
        (record(readings(100, 0)), {"sensitivty": "high"}, "no setting 'sensitivty'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, settings, message):
    with pytest.raises(somwatch.InputError, match=message):
        somwatch.train(source, settings=settings)


def test_a_fault_taught_from_fifty_rows_is_named_and_so_are_the_old_ones(model):
    stored = somwatch.Model.from_bytes(model.to_bytes())
    taught = somwatch.teach(stored, record(readings(50, 78) + BLOCKAGE), "blockage", "Check the strainer.")
    for fault, offset in {"blockage": BLOCKAGE, "leak": LEAK, "wear": WEAR}.items():
        assert taught.score(record(step(offset, 79)))[-1]["fault"] == fault
    assert taught.advice == {"blockage": "Check the strainer."}
    assert stored.score(record(step(BLOCKAGE, 79)))[-1]["fault"] == "unknown"


def test_an_episode_taught_as_normal_stops_alarming(model):
    taught = somwatch.teach(model, record(readings(200, 80) + BLOCKAGE), "Normal")
    assert not taught.score(record(readings(500, 81) + BLOCKAGE)).alarms.any()
    assert not taught.score(record(readings(500, 81))).alarms.any()
    assert taught.score(record(step(LEAK, 82)))[-1]["fault"] == "leak"


def test_a_small_shift_taught_as_normal_stays_quiet_after_the_slow_charts_have_settled(model):
    later = record(readings(2000, 81) + 0.2 * BLOCKAGE)
    taught = somwatch.teach(model, record(readings(100, 1) + 0.2 * BLOCKAGE), "normal")
    assert np.mean(model.score(later).alarms > 0) > 0.9
    assert np.mean(taught.score(later).alarms > 0) < 0.1
    assert taught.score(record(step(LEAK, 82)))[-1]["fault"] == "leak"


def test_sixty_rows_taught_as_normal_count_against_a_long_history():
    model = somwatch.train(record(readings(3000, 0)))
    later = record(readings(2000, 81) + BLOCKAGE)
    episodes = [record(readings(60, seed) + BLOCKAGE) for seed in range(1, 4)]
    runs = [somwatch.teach(model, episode, "normal").score(later) for episode in episodes]
    assert np.mean([run.abnormal for run in runs]) < 0.15
    assert sum(map(raised, runs)) <= 2


def test_noise_that_was_taught_as_normal_is_seldom_flagged_as_it_goes_on():
    flagged = []
    for seed in range(0, 36, 3):
        model, noisy = somwatch.train(record(readings(2000, seed))), record(shaking(2300, seed + 1))
        taught = somwatch.teach(model, noisy.take(np.arange(300)), "normal")
        flagged.append(taught.score(noisy).abnormal[300:])
    assert np.mean(flagged) < 0.04


def test_an_episode_that_looks_normal_teaches_no_fault(model):
    with pytest.raises(somwatch.InputError, match="looks like normal operation"):
        somwatch.teach(model, record(readings(100, 83)), "ghost")


def test_alarms_stand_through_a_change_of_model(model):
    recording = record(step(LEAK, 84))
    recording.values[150:, 7] = np.nan
    slots, states = np.zeros(300, dtype=int), model.new_states(1)
    model.advance(states, slots[:200], recording.times[:200], recording.values[:200])
    other = somwatch.teach(model, record(readings(50, 85) + BLOCKAGE), "blockage")  # renumbers the faults
    after = other.advance(
        other.adopt(states[0])[None], slots[200:], recording.times[200:], recording.values[200:]
    )
    assert {tuple(verdict["alarms"]) for verdict in after} == {("fault", "sensor")}
    assert {after.fault_name(fault) for fault in after.alarm_fault} == {"leak"}


def test_a_unit_with_fewer_rows_than_sensors_borrows_its_shape_from_the_others():
    values = np.random.default_rng(0).normal(size=(2000, 12)).astype(np.float32)
    shares = np.eye(2, dtype=np.float32)[(np.arange(1000) < 8).astype(int)]
    models = UnitMoments.of(values[:1000], shares).solve(np.full(12, 1e-3))
    errors = values[1000:] - models.mean[1]
    assert np.mean((errors @ models.precision[1, :, :12]) * errors) < 2  # 1 for the true Gaussian

"""How finely the relations between sensors are trusted, and the modes that a history is divided into."""

import numpy as np
import pytest

import somwatch
from tests.accuracy.plant import process
from tests.detection.plant import LEAK, raised, readings, record


def _alarms(model, values):
    return raised(model.score(record(values)))


def test_a_tag_that_was_an_exact_copy_may_later_be_sampled_a_moment_apart():
    def with_copy(rows, seed, difference):
        quick, error = np.random.default_rng(seed).normal(size=(2, rows))
        return np.c_[readings(rows, seed + 1), quick, quick + difference * error]

    model = somwatch.train(record(with_copy(2000, 0, 0)))
    assert [_alarms(model, with_copy(1000, 2, difference)) for difference in (0.15, 1)] == [0, 1]


def test_a_history_that_was_smoothed_allows_for_a_little_noise():
    def cycle(rows, noise):
        angle = np.arange(rows) / 20
        exact = np.c_[np.sin(angle), np.cos(angle), np.sin(2 * angle)]
        return exact + noise * np.random.default_rng(0).normal(size=exact.shape)

    model = somwatch.train(record(cycle(3000, 0)))
    assert [_alarms(model, cycle(1000, noise)) for noise in (0.01, 0.3)] == [0, 1]


def test_a_linear_plant_gets_one_local_model(model):
    assert model.local_models == 1


def test_two_modes_are_told_apart_though_the_load_moves_the_sensors_further():
    def switching(rows, seed):
        return readings(rows, seed) + np.outer(np.arange(rows) // 100 % 3 == 0, LEAK)

    models = [somwatch.train(record(switching(3000, seed))) for seed in range(3)]
    assert not any(_alarms(model, switching(2000, 3)) for model in models)
    midway = record(readings(500, 4) + LEAK / 2)
    assert np.mean([model.score(midway).abnormal for model in models]) > 0.5


def test_a_regular_flush_is_learned_from_fewer_than_two_rows_for_each_sensor():
    history = process(4000, 0)
    history[np.arange(4000) % 800 >= 788] += 20
    model = somwatch.train(record(history))
    assert model.summary.upsets == ()
    assert _alarms(model, process(500, 1) + 20) == 0


@pytest.mark.parametrize(("beyond", "unfamiliar"), [(0.05, None), (1, "s0")])
def test_conditions_are_unfamiliar_only_well_outside_their_range(beyond, unfamiliar):
    history = readings(500, 0)
    model = somwatch.train(record(history), settings={"conditions": ["s0"]})
    reading = history[history[:, 0].argmax()] + beyond * history[:, 0].std() * np.eye(8)[0]
    assert model.classify(reading)[0]["unfamiliar"] == unfamiliar

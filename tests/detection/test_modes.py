"""Operating modes: those that the history seldom visits, and sensors that name them in words."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.alarms.conditions import conditions, restate
from somwatch.alarms.replay import replay_events
from tests.accuracy.plant import wandering
from tests.detection.plant import LEAK, readings, record

WORDS = ("off", "auto", "hand")


def selector(rows):
    """The third state takes 100 rows in 1,500."""
    row = np.arange(rows)
    return np.where(row % 1500 >= 1400, 2, row // 200 % 2)


def skid(states, seed, effect=20.0):
    """Three sensors follow a load, which each state raises by `effect` deviations."""
    random = np.random.default_rng(seed)
    load = wandering(random, len(states), 100) + effect * states
    values = 50 + np.outer(load, [10, 5, 3]) + random.normal(size=(len(states), 3)) * [1, 0.5, 0.3]
    sensors = ("flow", "power", "current", "mode")
    return replace(record(np.column_stack([values, states]), sensors=sensors), states={"mode": WORDS})


def of_asset(name, recording):
    return replace(recording, assets=np.full(len(recording), name, dtype=object))


def test_a_sensor_with_state_words_gets_no_baseline():
    row = np.arange(1200)
    history = [of_asset("a", skid(row // 50 % 3, 0, 1)), of_asset("b", skid(row // 50 % 4 // 3, 1, 1))]
    model = somwatch.with_baseline(somwatch.train(history), skid(1 + row // 50 % 2, 2, 1), "c")
    assert [model.baselines[asset].offset[3] for asset in "abc"] == [0, 0, 0]


@pytest.fixture(scope="module")
def worded():
    return somwatch.train(skid(np.arange(3000) // 50 % 3, 0))


@pytest.mark.parametrize(
    ("shown", "finding"), [(0, "mode is off, expected hand."), (7, "mode 7.0, expected")]
)
def test_an_alarm_gives_a_state_in_its_own_word_if_it_has_one(worded, shown, finding):
    later = skid(np.full(60, 2), 1)
    later.values[30:, 3] = shown
    verdicts = worded.score(later)
    [condition] = conditions(verdicts, 59, "Skid", "", {}, {}, worded.states)
    assert finding in condition.message
    _, raising = next(replay_events(verdicts))
    assert finding in restate(raising.alarm, verdicts[59], {}, worded.states).message


def test_one_reading_does_not_show_that_a_baseline_is_needed(model):
    faulty = readings(5, 0) + 2 * LEAK
    assert (model.classify(faulty[0])[0]["abnormal"], model.classify(faulty[0])[0]["baseline"]) == (
        True,
        None,
    )
    assert model.classify(faulty)[-1]["baseline"] == "needed"

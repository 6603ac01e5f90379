"""A machine that starts and stops every few readings."""

import numpy as np
import pytest

import somwatch
from tests.detection.plant import raised, readings, record


def cycling(rows, seed, run, shift=0.0):
    """It rests as long as it runs. Five sensors then read about zero, and the rest are cold."""
    values, stopped = readings(rows, seed), np.arange(rows) // run % 2 == 1
    values[stopped, :5] = (values[stopped, :5] - 50) / 100
    values[stopped, 5:] = 20 + (values[stopped, 5:] - 50) / 10
    values[~stopped, 6] += shift
    return record(values)


def share_caught(model, run, shift):
    return np.mean([raised(model.score(cycling(700, seed, run, shift))) > 0 for seed in range(10, 20)])


@pytest.mark.parametrize("run", [6, 12, 30, 60])
def test_a_machine_that_runs_for_minutes_is_judged_and_states_what_it_can_see(run):
    model = somwatch.train(cycling(8000, 0, run), settings={"run_condition": "s0 > 10"})
    assert not raised(model.score(cycling(10_000, 1, run)))
    stated = model.smallest_change["s6"]
    assert share_caught(model, run, stated / 3) <= 0.2
    assert share_caught(model, run, 2 * stated) >= 0.9


def test_most_of_a_short_run_is_judged():
    model = somwatch.train(cycling(4000, 0, 20), settings={"run_condition": "s0 > 10"})
    assert np.isfinite(model.score(cycling(1000, 1, 20)).score).sum() > 0.7 * 500


def test_holes_in_the_run_condition_s_sensor_do_not_shorten_the_grace():
    history = cycling(4000, 0, 200)
    history.values[::2, 0] = np.nan
    assert somwatch.train(history, settings={"run_condition": "s0 > 10"}).detector.sampling.grace == 600


def test_the_smallest_change_is_a_size_however_broken_the_runs():
    flickering, holed = cycling(6000, 0, 1), cycling(6000, 0, 20)
    flickering.values[:150], holed.values[::2, 6] = readings(150, 1), np.nan
    for history in (flickering, holed):
        model = somwatch.train(history, settings={"run_condition": "s0 > 10"})
        assert max(model.smallest_change.values()) < 100


def test_a_larger_shift_is_no_less_seen_between_stops_that_nobody_marked():
    model = somwatch.train(cycling(12_000, 0, 12))
    assert not raised(model.score(cycling(10_000, 1, 12)))
    assert min(share_caught(model, 12, shift) for shift in (1.5, 2, 3, 4, 6)) >= 0.9

"""What widens a limit and what must not: a history's habits, its accidents, and an unfinished warm-up."""

import numpy as np
import pytest

import somwatch
from tests.accuracy.plant import wandering
from tests.detection.plant import LEAK, raised, readings, record, with_fault

S2 = np.eye(8)[2]


def test_bursts_of_noise_that_come_all_through_the_history_seldom_raise_an_alarm():
    def bursting(rows, seed):
        bursts = (np.arange(rows) % 200 < 3) * np.random.default_rng(seed + 1).normal(0, 4, rows)
        return record(readings(rows, seed) + np.outer(bursts, S2))

    assert raised(somwatch.train(bursting(3000, 0)).score(bursting(10_000, 2))) <= 5  # of 50


def test_one_burst_that_is_too_short_for_an_upset_hides_no_later_shaking():
    history = readings(2000, 0)
    history[700:706, 2] += [8, -8] * 3
    model = somwatch.train(record(history))
    assert model.summary.upsets == ()
    shaking = readings(500, 1) + np.outer(np.random.default_rng(2).normal(0, 3, 500), S2)
    assert model.score(record(shaking)).abnormal.mean() > 0.5


def test_a_slight_shift_that_the_history_shows_now_and_then_seldom_raises_an_alarm():
    def showery(rows, seed):
        return record(with_fault(1.5 * S2, np.arange(rows) % 1500 >= 1440, seed))

    assert raised(somwatch.train(showery(9000, 0)).score(showery(15_000, 1))) <= 2  # of 10


def test_a_hundred_sensors_that_each_sway_by_themselves_are_seldom_flagged():
    random = np.random.default_rng(0)
    values = random.normal(size=(26_000, 100)) + 0.7 * wandering(random, 26_000, 20, 100)
    assert somwatch.train(record(values[:6000])).score(record(values[6000:])).abnormal.mean() < 0.003


@pytest.mark.parametrize("size", [1, 100])
def test_the_score_is_normal_soon_after_a_fault_of_any_size(model, size):
    verdicts = model.score(record(with_fault(size * LEAK, np.arange(500) < 300, 3)))
    assert verdicts.abnormal[:300].all()
    assert not verdicts.abnormal[340:].any()


def _warming(*time_constants, rows=6000):
    """The plant, and temperatures that all set out at 1 degree in 400 rows and then level off."""
    lags = np.array(time_constants)
    heat = -np.expm1(-np.arange(rows)[:, None] / lags) * lags / 400
    return np.c_[readings(rows, 0), heat + 0.003 * np.random.default_rng(1).normal(size=heat.shape)]


def test_a_motor_may_go_on_warming_long_after_a_short_history_but_not_run_away():
    values = _warming(3000, rows=10_000)
    model = somwatch.train(record(values[:400]))
    assert raised(model.score(record(values))) == 0
    values[5000:, -1] += 20
    assert raised(model.score(record(values))) == 1


def test_two_bearings_that_warmed_alike_may_level_off_a_little_apart():
    values = _warming(1000, 1000, rows=1200)
    values[400:, -1] += np.linspace(0, 0.3, 800)
    assert raised(somwatch.train(record(values[:400])).score(record(values))) == 0

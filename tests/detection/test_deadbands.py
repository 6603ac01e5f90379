"""Telling a feed that is sent on change from sensors that stick or freeze."""

import numpy as np

import somwatch
from tests.accuracy.plant import wandering
from tests.detection.plant import readings, record


def on_change(values, deadband):
    held = values.copy()
    for row in range(1, len(held)):
        held[row] = np.where(np.abs(held[row] - held[row - 1]) <= deadband, held[row - 1], held[row])
    return held


def failed_after_freezing(model, values, sensors):
    """Whether they have all failed 40 rows on, which is twice the time that a lively sensor is given."""
    values[-40:, sensors] = values[-40, sensors]
    return model.score(record(values)).failed[-1, sensors].all()


def test_one_sticky_sensor_does_not_excuse_another_that_freezes(model):
    values = readings(200, 90)
    values[:, 0] = on_change(values[:, 0], 2)
    assert failed_after_freezing(model, values, [2])


def test_three_sticky_sensors_of_forty_do_not_excuse_another_that_freezes():
    def wide(rows, seed):
        return np.hstack([readings(rows, seed + k) for k in range(5)])

    values = wide(200, 91)
    values[:, :3] = on_change(values[:, :3], 2)
    assert failed_after_freezing(somwatch.train(record(wide(600, 0))), values, [10])


def test_sensors_that_falter_once_before_they_freeze_have_failed(model):
    values = readings(200, 92)
    values[-45:-40, :3] = values[-40, :3] - 2
    assert failed_after_freezing(model, values, [0, 1, 2])


def test_deadbands_of_sensors_near_zero_do_not_excuse_another_that_freezes():
    levels = np.r_[0, 0, np.full(6, 10)] - 50
    values = readings(200, 93) + levels
    values[:, :2] = on_change(values[:, :2], 1)
    assert failed_after_freezing(somwatch.train(record(readings(600, 0) + levels)), values, [2])


def test_a_tag_with_a_wider_deadband_than_the_others_may_rest_while_its_twin_moves():
    """It has not moved yet, so only the others say how wide a deadband is."""

    def with_twins(level, seed):
        errors = np.random.default_rng(seed + 1).normal(0, 0.03, (len(level), 2))
        return np.c_[readings(len(level), seed), 50 + level[:, None] + errors]

    model = somwatch.train(record(with_twins(wandering(np.random.default_rng(2), 2000, 20), 0)))
    values = with_twins(np.linspace(-1.5, 3, 600).clip(0, 1.5), 94)
    assert not model.score(record(on_change(values, np.r_[np.ones(8), 0, 1.8]))).alarms.any()

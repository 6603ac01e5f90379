"""Faults that no one sensor shows, since each moves by a fraction of its noise."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import UNKNOWN_FAULT
from tests.accuracy.plant import in_process, process
from tests.detection.plant import record


def readings(rows, seed):
    """Of forty independent sensors."""
    return 50 + np.random.default_rng(seed).normal(size=(rows, 40))


def taught(example, history=3000):
    return somwatch.train([record(readings(history, 0)), record(example, "fouling")])


def flagged(model, values):
    return model.score(record(values)).abnormal.mean()


@pytest.fixture(scope="module")
def fouling():
    return taught(readings(600, 1) + 0.3)


def test_a_fault_of_a_fifth_of_the_noise_is_found_by_a_longer_average():
    assert flagged(taught(readings(600, 1) + 0.2), readings(1000, 13) + 0.2) > 0.8


def test_a_third_of_a_faint_fault_is_seldom_flagged(fouling):
    assert flagged(fouling, readings(1000, 14) + 0.3) > 0.8
    assert flagged(fouling, readings(4000, 14) + 0.1) < 0.15


def test_a_plain_shift_of_half_the_sensors_does_not_take_a_faint_faults_name(fouling):
    verdicts = fouling.score(record(readings(300, 15) + 3 * (np.arange(40) < 20)))
    assert np.mean(verdicts.fault[100:] == UNKNOWN_FAULT) > 0.8


def test_a_faint_fault_is_found_without_what_came_and_went_in_its_example():
    lasting, passing = 0.25 * (np.arange(40) >= 10), 2 * (np.arange(40) < 10)
    model = taught(readings(600, 1) + lasting + np.outer(np.arange(600) // 50 % 2, passing))
    assert flagged(model, readings(1000, 11) + lasting) > 0.8


def test_a_faint_fault_is_learned_from_a_short_history():
    model = taught(readings(300, 1) + 0.3, history=400)
    assert flagged(model, readings(1000, 12) + 0.3) > 0.8
    assert flagged(model, readings(1000, 12)) < 0.02


def test_a_few_healthy_rows_that_were_labelled_as_faults_cause_no_false_alarms():
    slips = [in_process(process(15, 500 + k), f"slip {k}") for k in range(16)]
    model = somwatch.train([in_process(process(600, 1), "normal"), *slips])
    assert model.score(in_process(process(3000, 2))).abnormal.mean() < 0.05

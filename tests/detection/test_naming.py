"""Which name an abnormal reading gets, when it is not quite what was taught."""

import numpy as np
import pytest

import somwatch
from tests.detection.plant import LEAK, SENSORS, WEAR, readings, record, shaking, with_fault

ONE = dict(zip(SENSORS, np.eye(8), strict=True))  # a shift of one sensor by 1; its noise is 0.5
HALFWAY = np.r_[np.linspace(0, 0.5, 200), np.full(100, 0.5)]


def taught(**examples):
    return somwatch.train(
        [record(readings(1000, 0)), *(record(rows, name) for name, rows in examples.items())]
    )


def named(model, values, fault, last=100):
    """The share of the last rows that get this name."""
    verdicts = model.score(record(values))
    return np.mean([verdicts.fault_name(code) == fault for code in verdicts.fault[-last:]])


def in_region(model, values, fault):
    return np.mean([model.unit_labels[unit] == fault for unit in model.score(record(values)).bmu])


@pytest.fixture(scope="module")
def brief():
    """An hour of each fault is too little to show how much it fluctuates, so that cannot rule it out."""
    surges = 5 * np.random.default_rng([2, 1]).normal(size=(60, 8))
    return taught(leak=readings(60, 1) + LEAK, surging=readings(60, 2) + surges)


@pytest.mark.parametrize("size", [5, 30])
def test_a_fault_far_larger_than_its_example_is_named(model, size):
    assert named(model, with_fault(LEAK, size * (np.arange(300) >= 100), 10), "leak") > 0.9


def test_an_erratic_example_does_not_lend_its_name_to_anything_near_it():
    example = readings(300, 1) + LEAK
    example[:75] += 20 * ONE["s0"]
    example[-75:] += 20 * ONE["s3"]
    model = taught(leak=example)
    assert named(model, readings(200, 12) + LEAK, "leak") > 0.9
    assert named(model, readings(200, 12) + LEAK + 4 * ONE["s5"], "unknown") > 0.9


def test_a_fault_is_named_at_once_soon_after_another(model):
    values = readings(230, 14)
    values[:100] += LEAK
    values[200:] += WEAR
    assert named(model, values, "wear", last=30) > 0.8


def test_a_fault_keeps_its_name_when_sensors_that_it_does_not_touch_grow_quiet():
    def with_others(values, noise, seed):
        return np.c_[values, np.random.default_rng(seed).normal(50, noise, (len(values), 4))]

    example = record(with_others(readings(300, 1) + LEAK, 1, 3), "leak")
    model = somwatch.train([record(with_others(readings(1500, 0), 1, 2)), example])
    assert named(model, with_others(readings(300, 25) + LEAK, 0.2, 4), "leak") > 0.9


def test_a_steady_shift_of_the_sensor_that_shook_is_not_called_shaking(model):
    assert named(model, readings(300, 15) + 2 * ONE["s7"], "unknown") > 0.9


def test_a_vague_fault_does_not_claim_a_small_shift_that_it_leaves_unexplained():
    model = taught(shaking=shaking(60, 3))
    assert named(model, readings(400, 16) + 1.5 * ONE["s3"], "shaking", last=300) < 0.2


def test_a_look_alike_of_one_fault_does_not_fall_to_another_that_is_vague_enough(brief):
    assert named(brief, readings(200, 17) + LEAK + 5 * ONE["s3"], "unknown") > 0.9


def test_a_second_fault_that_creeps_up_is_not_taken_for_growth_of_the_first(brief):
    values = with_fault(10 * ONE["s3"], np.r_[np.zeros(100), np.linspace(0, 1, 800)], 18) + LEAK
    assert named(brief, values[:200], "leak") > 0.9
    assert named(brief, values, "unknown") > 0.9


def test_a_mild_case_lands_in_its_own_region_though_another_fault_is_of_that_size():
    model = taught(burst=readings(300, 1) + 3 * LEAK, seep=readings(300, 2) + LEAK + 3 * ONE["s0"])
    assert in_region(model, readings(200, 20) + LEAK, "burst") > 0.7


def test_a_few_spikes_in_an_example_that_looks_normal_make_no_region():
    example = readings(600, 1)
    example[50::100] += 5 * ONE["s3"]
    model = taught(ghost=example)
    assert "ghost" not in model.unit_labels
    assert named(model, readings(200, 21) + 2 * ONE["s3"], "unknown") > 0.9


def test_modes_keep_their_own_units_when_faults_are_taught():
    def two_modes(rows, seed):
        return with_fault(np.full(8, 15.0), np.arange(rows) // 250 % 2, seed)

    faults = [record(two_modes(500, 1) + LEAK, "leak"), record(two_modes(500, 2) + WEAR, "wear")]
    units = somwatch.train([record(two_modes(1500, 0)), *faults]).score(record(two_modes(500, 22))).bmu
    assert np.isin(units[50:250], units[300:]).mean() < 0.1


def test_a_fault_that_control_loops_answer_is_followed_both_as_it_begins_and_as_it_ends():
    """In the example s3 leaps, and a loop brings it back by moving s0."""
    left = np.exp(-np.arange(200) / 20)
    model = taught(upset=with_fault(30 * ONE["s3"], left, 1) + np.outer(1 - left, 10 * ONE["s0"]))
    for sensor in ("s3", "s0"):
        verdicts = model.score(record(with_fault(10 * ONE[sensor], HALFWAY, 23)))
        assert np.mean(verdicts.drift_fault[200:] == 0) > 0.9


def test_progress_is_measured_to_where_an_example_settles_after_its_overshoot():
    model = taught(leak=with_fault(LEAK, 1 + 3 * np.exp(-np.arange(300) / 30), 1))
    verdicts = model.score(record(with_fault(LEAK, HALFWAY, 24)))
    assert np.median(verdicts.drift_progress[220:]) == pytest.approx(0.5, abs=0.05)

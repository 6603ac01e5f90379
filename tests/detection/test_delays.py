"""When an alarm is raised, renamed and cleared: neither for a flicker, nor late."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import Condition, State
from tests.detection.plant import LEAK, raised, readings, record, with_fault

S3 = np.eye(8)[3]


def quiet(sizes):
    """A plant with next to no noise, in which one sensor is off by these sizes."""
    return record(50 + (readings(len(sizes), 95) - 50) / 1000 + np.outer(sizes, S3))


def size_for(model, score):
    """The lasting shift that earns this score."""
    size = model.smallest_change["s3"]
    for _ in range(6):
        size *= score / model.score(quiet(np.full(600, size))).score[-1]
    return size


@pytest.mark.parametrize(
    ("history", "score", "alarms"), [(10_000, 1.08, 0), (10_000, 1.3, 1), (100, 1.3, 0), (100, 1.8, 1)]
)
def test_an_alarm_needs_a_score_clear_of_the_limit_and_more_so_after_a_short_history(history, score, alarms):
    model = somwatch.train(record(readings(history, 0)))
    verdicts = model.score(quiet(np.full(600, size_for(model, score))))
    assert verdicts.abnormal[-100:].all()
    assert raised(verdicts) == alarms


def test_a_fault_that_hovers_about_its_limit_is_one_alarm(model):
    sizes = np.repeat([size_for(model, 1.4), size_for(model, 0.95)] * 2, 500)
    verdicts = model.score(quiet(sizes))
    assert not verdicts.abnormal[900:1000].any()
    assert raised(verdicts) == 1


def test_a_fault_that_pauses_briefly_is_one_alarm(model):
    bursts = 5 * (np.arange(300) % 20 < 2)
    verdicts = model.score(quiet(bursts))
    assert (verdicts.score < 0.9).mean() > 0.25
    assert raised(verdicts) == 1


def test_a_few_empty_readings_raise_no_alarm(model):
    values = readings(100, 96)
    values[50:52] = np.nan
    assert not model.score(record(values)).alarms.any()


def test_an_alarm_changes_its_name_only_once_the_readings_have_for_a_while(model):
    values = readings(200, 97) + 0.5 * LEAK
    values[100:] += 4 * S3
    verdicts = model.score(record(values))
    changed = 100 + np.argmax(verdicts.state[100:] == State.UNKNOWN)
    assert (verdicts.alarms[50 : changed + 5] == Condition.DRIFT).all()
    assert verdicts[changed + 20]["alarms"] == ["unknown"]


def test_a_drift_that_is_put_right_keeps_its_name_to_the_end(model):
    severity = np.interp(np.arange(400), [0, 100, 200, 220], [0, 0.7, 0.7, 0])
    verdicts = model.score(record(with_fault(LEAK, severity, 99)))
    assert set(verdicts.alarms[100:]) == {Condition.DRIFT, 0}


def test_an_unknown_alarm_takes_its_name_soon_after_the_readings_do(model):
    values = readings(200, 98) + LEAK
    values[:50] += 8 * S3
    verdicts = model.score(record(values))
    named = np.argmax(verdicts.fault >= 0)
    assert verdicts.alarms[named - 1] == Condition.UNKNOWN
    assert verdicts[named + 4]["alarms"] == ["fault"]

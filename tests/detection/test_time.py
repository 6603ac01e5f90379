"""Gaps, late and repeated readings, other sampling rates, and stops."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.timing.run_condition import parse_condition, running
from tests.detection.plant import LEAK, PERIOD, START, raised, readings, record, step


def _times(rows):
    return START + PERIOD * np.arange(rows)


@pytest.mark.parametrize(("source", "reason"), [(149, "repeated"), (140, "late")])
def test_a_late_or_repeated_reading_is_reported_and_changes_nothing(model, source, reason):
    values, order = step(LEAK, 50), np.insert(np.arange(300), 150, source)
    verdicts = model.score(record(values[order], times=_times(300)[order]))
    rows = verdicts.to_dicts()
    skipped = rows.pop(150)
    assert (skipped["state"], skipped["reason"], skipped["alarms"]) == ("no_data", reason, ["fault"])
    assert rows == model.score(record(values)).to_dicts()
    assert "repeated readings" in " ".join(verdicts.notes)


@pytest.mark.parametrize(
    ("rows", "shift", "past"), [(slice(100, None), -3600, 59), (100, 1e8, 0), (100, -1e8, 1)]
)
def test_readings_after_a_clock_change_or_a_wrong_date_are_still_scored(model, rows, shift, past):
    times = _times(300)
    times[rows] += shift
    verdicts = model.score(record(readings(300, 51), times=times))
    assert np.isfinite(verdicts.score).all()
    assert verdicts.past.sum() == past
    assert not verdicts.alarms.any()


def test_a_gap_starts_a_new_run_and_keeps_the_alarm(model):
    values, times = step(LEAK, 52), _times(300)
    times[200:] += 86_400
    verdicts = model.score(record(values, times=times))
    assert raised(verdicts) == 1
    assert verdicts.score[200] == model.classify(values[200]).score[0]


def test_a_back_fill_between_live_readings_is_not_taken_for_another_rate(model):
    order = np.r_[:100, np.column_stack([np.arange(500, 900), np.arange(100, 500)]).ravel()]
    verdicts = model.score(record(readings(900, 52)[order], times=START + PERIOD * order))
    assert verdicts.past.any()
    assert "a reading every" not in " ".join(verdicts.notes)


def test_a_feed_that_repeats_its_values_every_second_is_judged_like_one_a_minute(model):
    values = step(LEAK, 53, rows=200)
    fast = model.score(record(np.repeat(values, 60, axis=0), times=START + np.arange(12_000)))
    assert np.isfinite(fast.score).all()
    assert not fast.alarms[:6000].any()
    assert fast[-1]["alarms"] == ["fault"]
    assert "a reading every 1 s" in " ".join(fast.notes)


@pytest.mark.parametrize("every", [5, 30])
def test_slower_readings_are_judged_one_by_one(model, every):
    values = step(LEAK, 54, rows=6000, onset=3000)
    verdicts = model.score(record(values[::every], times=_times(6000)[::every]))
    assert not verdicts.alarms[: 3000 // every].any()
    assert verdicts[-1]["fault"] == "leak"


def test_a_backlog_stamped_on_arrival_gives_the_same_scores(model):
    values = step(LEAK, 55)
    burst = model.classify(values, START + 1e-3 * np.arange(300))
    np.testing.assert_array_equal(burst.score, model.score(record(values)).score)


def test_a_stopped_machine_is_stopped_until_its_grace_period_ends():
    def with_stop(seed):
        values = readings(1500, seed)
        values[500:600] = values[1100:1200] = 0
        values[600:605] *= 0.9
        return record(values)

    model = somwatch.train(with_stop(56), settings={"run_condition": "s0 > 10", "startup_grace_s": 300})
    verdicts = model.score(with_stop(57))
    states = [verdict["state"] for verdict in verdicts]
    assert states[499:606] == ["normal", *["stopped"] * 105, "normal"]
    assert (verdicts[550]["score"], verdicts[602]["reason"]) == (None, "starting_up")
    assert not verdicts.alarms.any()
    assert any("run_condition" in text for text in somwatch.train(with_stop(56)).summary.warnings)


def test_run_conditions_combine_and_allow_for_missing_values():
    condition = parse_condition('speed > 100 AND "feed valve" >= 5 or bypass = 1')
    values = np.array([[101, 5, 0], [101, 4, 0], [0, 0, 1], [np.nan, 5, 0], [np.nan, 4, 0]])
    assert running(condition, ("speed", "feed valve", "bypass"), values).tolist() == [1, 0, 1, -1, 0]


@pytest.mark.parametrize("text", ["", "speed", "speed > fast", "speed > 1 and", "__import__('os').getcwd()"])
def test_a_run_condition_is_never_code(text):
    with pytest.raises(somwatch.InputError, match="run condition cannot be read"):
        somwatch.Settings(run_condition=text)


def test_a_short_start_up_raises_no_alarm_by_default():
    values = readings(200, 58)
    values[50:100] = 0
    values[100:105] *= np.linspace(0.5, 0.9, 5)[:, None]
    model = somwatch.train(record(readings(1000, 59)), settings={"run_condition": "s0 > 10"})
    verdicts = model.score(record(values))
    assert not verdicts.alarms.any()
    assert verdicts[120]["state"] == "normal"

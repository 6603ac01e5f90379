"""Operating modes: those that the history seldom visits, and sensors that name them in words."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.alarms.conditions import conditions, restate
from somwatch.alarms.replay import replay_events
from somwatch.reports import backtest, to_html
from tests.accuracy.plant import STATION, YEAR, at_station, station, wandering
from tests.detection.plant import LEAK, raised, readings, record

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


@pytest.mark.parametrize("seed", [0, 1])
def test_a_rare_state_that_the_other_sensors_do_not_tell_from_the_next_is_normal(seed):
    model = somwatch.train(skid(selector(8000), seed, 4))
    assert model.summary.upsets == ()
    later = skid(selector(4000), 100 + seed, 4)
    assert raised(model.score(later)) == 0
    later.values[selector(4000) == 2, 1] += 5
    assert model.score(later).abnormal[selector(4000) == 2].mean() > 0.9


@pytest.mark.parametrize("offset", [8, 50])
def test_two_modes_that_differ_in_one_sensor_alone_do_not_blind_it(offset):
    other, shift = offset * np.eye(8)[3], 1.5 * np.eye(8)[3]
    one_mode = somwatch.train(record(readings(3000, 23)))
    model = somwatch.teach(one_mode, record(readings(600, 24) + other), "normal")
    assert model.smallest_change["s3"] < 1.5 * one_mode.smallest_change["s3"]
    for mode in (0, other):
        later = readings(600, 25) + mode
        later[300:] += shift
        verdicts = model.score(record(later))
        assert (verdicts.alarms > 0)[[299, -1]].tolist() == [False, True]
        assert np.median(np.abs(verdicts.expected - later)[:300, 3]) < 1


def recycling(visits, hours, seed):
    """A year of the station, whose recycle valve is open for a few spells."""
    values, opened = station(YEAR, seed, recycling=0), station(YEAR, seed, recycling=1)
    rows = (np.arange(YEAR) - 500) % (YEAR // visits) < hours
    values[rows] = opened[rows]
    return values, rows


@pytest.mark.parametrize("sensors", [STATION, STATION[:-1]], ids=["valve logged", "valve not logged"])
def test_visits_to_a_rare_mode_at_different_loads_are_no_upsets(sensors):
    def logged(values):
        return at_station(np.where(np.isin(STATION, sensors), values, np.nan))

    model = somwatch.train(logged(recycling(10, 35, 0)[0]))
    assert model.summary.upsets == ()
    later, rows = recycling(12, 40, 100)
    assert model.score(logged(later)).abnormal[rows].mean() < 0.1
    later[rows, STATION.index("oil_temp")] += 8
    assert model.score(logged(later)).abnormal[rows].mean() > 0.9


@pytest.mark.parametrize("seed", [2, 3])
def test_a_rare_mode_has_limits_of_its_own(seed):
    model = somwatch.train(at_station(recycling(8, 16, seed)[0]))
    later, rows = recycling(12, 40, 100 + seed)
    assert not model.score(at_station(later)).alarms[rows].any()
    later[rows, STATION.index("oil_temp")] += 4
    assert model.score(at_station(later)).abnormal[rows].mean() > 0.9


@pytest.mark.parametrize("first", [2100, 5200])
def test_a_mode_of_one_long_visit_blinds_neither_itself_nor_the_rest(first):
    values, other = readings(6000, 26), 4 * LEAK + 20
    values[first : first + 800] += other
    model = somwatch.train(record(values), settings={"keep": [first + 400]})
    for mode in (0, other):
        later = readings(600, 27) + mode
        later[300:, 3] += 2
        assert (model.score(record(later)).alarms > 0)[[299, -1]].tolist() == [False, True]


def test_teaching_a_mode_as_normal_widens_no_limit_of_the_others():
    model = somwatch.train(at_station(station(YEAR, 1, recycling=0)))
    taught = somwatch.teach(model, at_station(station(400, 12, 2000, recycling=1)), "normal")
    for j, sensor in enumerate(STATION[1:], start=1):
        later = station(600, 32, 2000, recycling=0)
        later[200:, j] += 2 * model.smallest_change[sensor]
        assert raised(taught.score(at_station(later))), sensor


@pytest.mark.parametrize("ordinary", [1, 20, 200])
def test_ordinary_rows_at_the_end_of_a_lesson_widen_no_limit_of_ordinary_running(ordinary):
    lesson, later = readings(300, 5), readings(600, 6)
    lesson[:-ordinary, 3] += 20
    later[300:, 3] += 1
    taught = somwatch.teach(somwatch.train(record(readings(3000, 0))), record(lesson), "normal")
    assert (taught.score(record(later)).alarms > 0)[[299, -1]].tolist() == [False, True]


def test_rows_midway_to_a_rare_mode_are_abnormal():
    model = somwatch.train(at_station(recycling(8, 16, 0)[0]))
    assert model.score(at_station(station(300, 3, 2000, recycling=0.5))).abnormal.mean() > 0.9


@pytest.mark.parametrize("visits", [1, 2])
def test_a_mode_of_one_or_two_brief_visits_is_left_out(visits):
    assert len(somwatch.train(at_station(recycling(visits, 40, 0)[0])).summary.upsets) == visits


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


def test_a_backtest_gives_a_state_in_its_own_word(worded):
    later = skid(np.full(60, 2), 1)
    later.values[30:, 3] = 0
    assert "Most out of line: mode is off, expected hand" in to_html(backtest(worded, later))


def test_one_reading_does_not_show_that_a_baseline_is_needed(model):
    faulty = readings(5, 0) + 2 * LEAK
    assert (model.classify(faulty[0])[0]["abnormal"], model.classify(faulty[0])[0]["baseline"]) == (
        True,
        None,
    )
    assert model.classify(faulty)[-1]["baseline"] == "needed"

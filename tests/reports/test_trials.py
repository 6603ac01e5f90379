"""The changes that a backtest adds to healthy readings."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import somwatch
from somwatch.alarms.replay import replay_alarms
from somwatch.reports import backtest, sight, to_html, to_json, trials, wording
from somwatch.reports.changes import CHANGES, Variation
from tests.detection import plant


def later(rows, seed=50):
    return plant.record(plant.readings(rows, seed), times=1.8e9 + plant.PERIOD * np.arange(rows))


@pytest.fixture
def few_trials():
    """Here the backtest makes as many as it does for users."""


@pytest.fixture(scope="module")
def model():
    return somwatch.train(plant.record(plant.readings(3000, 0)))


@pytest.fixture(scope="module")
def result(model):
    return backtest(model, later(1000))


def test_a_model_that_sees_catches_larger_changes_more_often_and_sooner(result):
    added = result.added_changes
    small, step, large, drift = (added.totals[name] for name in ("small_step", "step", "large_step", "drift"))
    assert small.share < step.share <= large.share == 1
    assert large.median_delay_s < min(step.median_delay_s, drift.median_delay_s)
    assert added.totals["stated"].share < added.totals["twice_stated"].share
    assert (added.stated_holds, added.blind, added.overstated) == (True, (), ())
    usual = [tried.usual_variation for tried in added.sensors.values()]
    assert usual == pytest.approx(plant.SPREAD, rel=0.2)
    assert "100% of those three times as large" in wording.headline(result)


def test_a_model_blinded_by_its_history_is_quiet_and_shows_as_blind():
    values = plant.readings(3000, 0)
    values[:, 2] += 100 * np.random.default_rng(0).normal(size=3000)  # a loose wire, since mended
    result = backtest(somwatch.train(plant.record(values)), later(700))
    assert (result.false_alarms, result.unwatched, result.added_changes.blind) == ((), (), ("s2",))
    assert any("nearly blind" in warning and "'s2'" in warning for warning in result.warnings)
    assert sight.sensors(result).rows[2][-1] == "nearly blind"


def test_a_claim_that_is_too_good_is_found_out(model):
    boasting = replace(model)
    vars(boasting)["smallest_change"] = {name: size / 10 for name, size in model.smallest_change.items()}
    result = backtest(boasting, later(400))
    assert (result.added_changes.stated_holds, result.added_changes.overstated) == (False, plant.SENSORS)
    assert "does not hold" in result.warnings[-1]


def test_a_trial_raises_the_alarm_that_the_changed_recording_would(model):
    run = later(450)
    tried = backtest(model, run).added_changes.sensors["s3"].changes["twice_stated"]
    delays = []
    for sign in (1, -1):
        values = run.values.copy()
        values[150:, 3] += sign * 2 * model.smallest_change["s3"]
        delays.append(replay_alarms(model.score(replace(run, values=values)))[0].rows.start - 150)
    assert (tried.tried, tried.caught, tried.median_delay_s) == (2, 2, np.mean(delays) * plant.PERIOD)


def test_trials_are_seeded_and_capped_however_long_the_recording(model, monkeypatch):
    monkeypatch.setattr(trials, "MOST_TRIALS", 50)
    first, again = (backtest(model, later(20_000)) for _ in range(2))
    assert first.added_changes == again.added_changes
    assert 0 < sum(tally.tried for tally in first.added_changes.totals.values()) <= 50
    untried = [row for row in sight.sensors(first).rows if row[-1] == "not tried"]
    assert len(untried) == len(plant.SENSORS) - len(first.added_changes.sensors) > 0


def test_an_alarm_that_already_stands_catches_nothing(model):
    run = later(400)
    run.values[:, 1] += 30
    result = backtest(model, run)
    assert result.added_changes is None
    assert "Whether it would catch a fault was not tested." in wording.headline(result)
    assert "Nothing here shows that the model would notice a fault" in result.warnings[-1]


def test_a_dead_sensor_s_alarm_catches_nothing_and_short_stretches_check_no_claim(model):
    run = later(120)
    run.values[:, 1] = np.nan
    added = backtest(model, run).added_changes
    assert "s1" not in added.sensors
    assert added.totals["small_step"].share < 0.5
    assert (added.rows, added.stated_holds) == (120, None)


def test_a_shared_step_keeps_twins_in_line_and_a_spike_does_not_size_it():
    own, other = np.random.default_rng(0).normal(size=(2, 2000))
    values = np.column_stack([own, other, -2 * own])
    values[7, 0] = -9999
    variation = Variation.of([values[:1000], values[1000:] + 40], np.ones(3, bool))
    offsets = variation.offsets(CHANGES["shared_step"], 0, stated=0, rows=2)
    np.testing.assert_allclose(offsets, [[3, 0, -6]] * 2, rtol=0.1)


def test_the_page_and_the_json_carry_the_findings(result, monkeypatch):
    figures = json.loads(to_json(result))
    assert figures["smallest_change"] == result.model.smallest_change
    assert list(figures["added_changes"]["sensors"]["s0"]["changes"]) == list(CHANGES)
    monkeypatch.setattr(sight, "LISTED_SENSORS", 3)
    shown, folded = to_html(result).split("<details>")
    assert "Changes added to healthy readings" in shown
    assert "(3 of 8 sensors)" in shown
    assert all(f"<td>{size:g}</td>" in folded for size in result.smallest_change.values())


def test_a_model_of_the_first_release_is_tried_too():
    old = somwatch.load(Path(plant.__file__).with_name("release_1") / "model.som")
    result = backtest(old, np.load(Path(plant.__file__).with_name("release_1") / "verdicts.npz")["values"])
    assert result.added_changes.totals["large_step"].caught
    assert "What it can see" in to_html(result)

"""What the demo's model makes of the demo's pumps, over several runs of the plant."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import somwatch
from somwatch.alarms.replay import replay_alarms
from somwatch.detection.verdicts import PROCESS, Condition
from somwatch_service.demo_plant import ASSETS, FAULTS, fleet, simulate
from somwatch_service.demo_plant.script import CAST

SEEDS = range(6)
WEARING = "Pump 4"
ROWS = CAST[WEARING].onset + CAST[WEARING].ramp + 200


@pytest.fixture(scope="module")
def model(demo_model_path):
    return somwatch.load(demo_model_path)


@pytest.fixture(scope="module")
def runs(model):
    """By asset, its verdicts in each run. The first run is the one that the demo shows."""
    found = {asset: [] for asset in ASSETS}
    for seed in SEEDS:
        ticks = list(islice(fleet(seed), ROWS))
        columns = {
            name: np.concatenate([getattr(t, name) for t in ticks]) for name in ("values", "times", "assets")
        }
        verdicts = model.score(replace(ticks[0], **columns))
        for index, asset in enumerate(ASSETS):
            found[asset].append(verdicts.take(slice(index, None, len(ASSETS))))
    return found


def declared(verdicts):
    return int(np.flatnonzero(verdicts.alarms & Condition.FAULT)[0])


def forecasts(runs):
    """Of every forecast before the first fault: the time that it really took, and the stated range."""
    columns = []
    for verdicts in runs:
        before = verdicts.take(slice(declared(verdicts)))
        left = verdicts.time[len(before)] - before.time
        columns.append(np.array([left, before.drift_eta_low_s, before.drift_eta_high_s]))
    columns = np.hstack(columns)
    return columns[:, np.isfinite(columns[1])]


def test_the_sisters_differ_by_enough_to_alarm_without_their_baselines(model, plant_model):
    assert set(model.baselines) == set(ASSETS)
    ticks = list(islice(fleet(), 35))
    assert all(part is None or part.onset >= len(ticks) for part in CAST.values())
    values = np.array([tick.values for tick in ticks])
    assert all(plant_model.classify(values[:, index]).abnormal.any() for index in range(len(ASSETS)))


def test_healthy_sisters_stay_quiet(runs):
    for asset, part in CAST.items():
        for verdicts in runs[asset]:
            assert replay_alarms(verdicts.take(slice(part.onset if part else ROWS))) == []


def test_slow_wear_shows_early_by_name_and_with_a_time(runs):
    fault, onset, ramp = CAST[WEARING]
    for verdicts in runs[WEARING]:
        early = verdicts.take(slice(onset + ramp // 4))
        assert (early[-1]["alarms"], early.fault_name(early.alarm_fault[-1])) == (["drift"], fault)
        assert np.isfinite(early.drift_eta_s[early.alarms & PROCESS > 0]).any()


@pytest.mark.parametrize("asset", ["Pump 3", WEARING])
def test_no_countdown_is_shown_once_the_fault_is_declared(runs, asset):
    for verdicts in runs[asset]:
        assert np.isnan(verdicts.drift_eta_s[verdicts.alarms & Condition.FAULT > 0]).all()


@pytest.mark.parametrize("asset", ["Pump 3", WEARING])
def test_the_fault_seldom_comes_before_the_earliest_stated_time(runs, asset):
    left, earliest, _ = forecasts(runs[asset])
    assert np.mean(left < earliest) <= 0.1


@pytest.mark.parametrize("asset", ["Pump 3", WEARING])
def test_the_range_holds_the_truth_about_nine_times_in_ten(runs, asset):
    left, earliest, latest = forecasts(runs[asset])
    assert np.mean((earliest <= left) & (left <= latest)) >= 0.8


@pytest.mark.parametrize("fault", FAULTS)
def test_a_sudden_fault_is_one_alarm_and_soon_a_fault(plant_model, fault):
    for seed in range(4):
        verdicts = plant_model.score(simulate(fault, rows=160, onset=40, ramp=0, seed=seed).recording)
        assert len(replay_alarms(verdicts)) == 1
        assert verdicts.alarms[-1] == Condition.FAULT

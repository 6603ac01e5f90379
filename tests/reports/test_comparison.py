"""Comparing a candidate with the current model."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

import somwatch
from somwatch.recordings import ReadOptions, TagMap
from somwatch.reports import compare
from somwatch_service.cli.comparison import print_comparison
from somwatch_service.demo_plant import SENSORS, history, simulate
from tests.api.plant import small_model
from tests.detection.plant import LEAK, readings, record
from tests.reports.test_backtest import unseen


@pytest.fixture(scope="module")
def without_cavitation():
    return somwatch.train([run for run in history() if "cavitation" not in run.labels])


def test_a_model_against_itself_changes_nothing(plant_model):
    comparison = compare(plant_model, plant_model)
    assert {event.label for event in comparison.events} >= set(plant_model.faults)
    assert (comparison.better, comparison.worse, comparison.losses) == (0, 0, ())
    assert len({(event.source, event.start) for event in comparison.events}) == len(comparison.events)


def test_a_forgotten_fault_is_worse_and_comes_first(plant_model, without_cavitation, capsys):
    comparison = compare(plant_model, without_cavitation)
    first = comparison.events[0]
    assert (first.label, first.change, first.current.named) == ("cavitation", "worse", "cavitation")
    assert (comparison.lost_faults, comparison.new_faults) == (("cavitation",), ())
    json.dumps(asdict(comparison), allow_nan=False)
    print_comparison(comparison)
    assert "It does not know 'cavitation'." in capsys.readouterr().out


def test_extra_recordings_count_as_known_events(plant_model, without_cavitation):
    comparison = compare(without_cavitation, plant_model, [replace(unseen("cavitation"), name="extra")])
    changes = {event.label: event.change for event in comparison.events if event.source == "extra"}
    assert changes == {"normal": "same", "cavitation": "better"}


def test_models_of_different_plants_are_refused(plant_model):
    other = somwatch.train(np.random.default_rng(0).normal(size=(500, 3)))
    with pytest.raises(somwatch.InputError, match="no sensor in common"):
        compare(plant_model, other)


def test_a_fault_taught_as_normal_is_lost_detection_whatever_its_label_says(capsys):
    episode = simulate("motor_overheating", rows=400, onset=20, ramp=240, seed=3).recording
    comparison = compare(small_model(), somwatch.teach(small_model(), episode, "normal"))
    loss = "It has learned as normal what the current model calls motor_overheating."
    assert loss in comparison.losses
    assert comparison.worse
    print_comparison(comparison)
    printed = capsys.readouterr().out
    assert loss in printed
    assert "None gets worse" not in printed


def test_later_warning_and_duller_or_dropped_sensors_are_losses_with_their_figures():
    run = replace(simulate(rows=2000, seed=8).recording, labels=None)
    run.values[:, SENSORS.index("vibration")] += np.random.default_rng(0).normal(size=len(run))
    current = small_model()
    candidate = somwatch.train(run, options=ReadOptions(ignore=("winding_temp",)))
    comparison = compare(current, candidate)

    (warning,) = comparison.early_warnings
    assert (warning.fault, warning.change) == ("motor_overheating", "worse")
    assert warning.candidate < 0.5 < warning.current
    changes = {each.sensor: each for each in comparison.smallest_changes}
    assert {name: each.current for name, each in changes.items()} == current.smallest_change
    duller = changes["vibration"]
    assert (duller.candidate, duller.unit) == (candidate.smallest_change["vibration"], "mm/s")
    assert duller.change == "worse"
    losses = " ".join(comparison.losses)
    for loss in (
        "misses known readings of motor_overheating",
        "warns of motor_overheating later",
        "larger change to notice",
        "no process alarm for 'winding_temp'",
    ):
        assert loss in losses


def test_more_normal_running_is_no_loss():
    taught = somwatch.teach(small_model(), simulate(seed=7).recording, "normal")
    assert compare(small_model(), taught).losses == ()


def test_a_lost_mapping_of_tags_is_a_loss():
    (loss,) = compare(small_model().with_tags(TagMap("{asset}.{sensor}")), small_model()).losses
    assert "tags" in loss


@pytest.mark.parametrize(
    ("given", "instead", "loss"),
    [
        ({"sensors": {"s1": {"high": 70}}}, {}, "hard limits of 's1'"),
        ({"sensors": {"s1": {"low": 30}}}, {"sensors": {"s1": {"low": 20}}}, "hard limits of 's1'"),
        ({"run_condition": "s0 > 1"}, {}, "no run condition"),
        ({"tags": {"pattern": "{asset}.{sensor}"}}, {"tags": {"pattern": "{asset}/{sensor}"}}, "tag pattern"),
        ({"tags": {"table": {"a": {"s1": "T1"}}}}, {"tags": {"table": {"a": {"s1": "T2"}}}}, "'T1'"),
    ],
)
def test_a_forgotten_setting_is_a_loss(given, instead, loss):
    current, candidate = (
        somwatch.train(record(readings(300, 0)), settings=each) for each in (given, instead)
    )
    [found] = compare(current, candidate).losses
    assert loss in found
    assert compare(current, current).losses == ()


def test_a_forgotten_baseline_is_a_loss():
    model = somwatch.train(record(readings(300, 0)))
    with_own = somwatch.with_baseline(model, record(readings(100, 1) + LEAK), "new")
    assert compare(with_own, model).losses == ("It has no baseline for 'new'.",)
    assert compare(model, with_own).losses == ()

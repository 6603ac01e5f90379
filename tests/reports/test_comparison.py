"""Comparing a candidate with the current model."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

import somwatch
from somwatch.reports import compare
from somwatch_service.cli.comparison import print_comparison
from somwatch_service.demo_plant import SENSORS, history, simulate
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


def test_a_fault_taught_as_normal_shows_as_lost_detection_and_later_warning(plant_model, capsys):
    episode = simulate("cavitation", rows=500, onset=20, ramp=240, seed=3).recording
    comparison = compare(plant_model, somwatch.teach(plant_model, episode, "normal"))
    assert "It has learned as normal what the current model calls cavitation." in comparison.losses
    assert comparison.worse
    warning = comparison.early_warnings[0]
    assert (warning.fault, warning.change) == ("cavitation", "worse")
    assert warning.candidate < warning.current
    print_comparison(comparison)
    printed = capsys.readouterr().out
    assert "It warns of cavitation later" in printed
    assert "None gets worse" not in printed


def test_duller_and_dropped_sensors_are_losses_with_their_figures():
    run = replace(simulate(rows=1500, seed=8).recording, labels=None)
    current = somwatch.train(run)
    noisy = run.values + np.random.default_rng(0).normal(size=run.values.shape) * (
        np.array(SENSORS) == "vibration"
    )
    candidate = somwatch.train(replace(run, sensors=SENSORS[:-1], values=noisy[:, :-1]))
    comparison = compare(current, candidate)
    changes = {each.sensor: each for each in comparison.smallest_changes}
    assert changes["vibration"].change == "worse"
    assert {name: each.current for name, each in changes.items()} == current.smallest_change
    assert (changes["vibration"].candidate, changes["vibration"].unit) == (
        candidate.smallest_change["vibration"],
        "mm/s",
    )
    assert any("larger change to notice 'vibration'" in loss for loss in comparison.losses)
    assert f"It raises no process alarm for {SENSORS[-1]!r}." in comparison.losses


def test_more_normal_running_is_no_loss(plant_model):
    assert (
        compare(plant_model, somwatch.teach(plant_model, simulate(seed=7).recording, "normal")).losses == ()
    )

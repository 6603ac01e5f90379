"""Comparing a candidate with the current model."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

import somwatch
from somwatch.reports import compare
from somwatch_service.cli.backtest import print_comparison
from somwatch_service.demo_plant import history
from tests.reports.test_backtest import unseen


@pytest.fixture(scope="module")
def without_cavitation():
    return somwatch.train([run for run in history() if "cavitation" not in run.labels])


def test_a_model_against_itself_changes_nothing(plant_model):
    comparison = compare(plant_model, plant_model)
    assert {event.label for event in comparison.events} >= set(plant_model.faults)
    assert (comparison.better, comparison.worse) == (0, 0)
    assert len({(event.source, event.start) for event in comparison.events}) == len(comparison.events)


def test_a_forgotten_fault_is_worse_and_comes_first(plant_model, without_cavitation, capsys):
    comparison = compare(plant_model, without_cavitation)
    first = comparison.events[0]
    assert (first.label, first.change, first.current.named) == ("cavitation", "worse", "cavitation")
    assert (comparison.lost_faults, comparison.new_faults) == (("cavitation",), ())
    json.dumps(asdict(comparison), allow_nan=False)
    print_comparison(comparison)
    assert f"{comparison.worse} get" in capsys.readouterr().out


def test_extra_recordings_count_as_known_events(plant_model, without_cavitation):
    comparison = compare(without_cavitation, plant_model, [replace(unseen("cavitation"), name="extra")])
    changes = {event.label: event.change for event in comparison.events if event.source == "extra"}
    assert changes == {"normal": "same", "cavitation": "better"}


def test_models_of_different_plants_are_refused(plant_model):
    other = somwatch.train(np.random.default_rng(0).normal(size=(500, 3)))
    with pytest.raises(somwatch.InputError, match="no sensor in common"):
        compare(plant_model, other)

"""An early drift alarm and its time to fault, through a restart, a stop and a change of model."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.detection.timing.run_condition import parse_condition
from somwatch.detection.verdicts import Condition
from somwatch_service.demo_plant import PERIOD_S, history, simulate
from somwatch_service.worker import Worker
from tests.store import plant
from tests.store.plant import scored, send, serving

WEAR = simulate("filter_clogging", rows=1300, onset=100, ramp=1200, power=1, seed=2).recording
FOLLOWED = 150  # readings after the disturbance, which a trend holds all of


@pytest.fixture(scope="module")
def undisturbed(plant_model):
    return plant_model.score(WEAR)


@pytest.fixture(scope="module")
def early(undisturbed):
    """How many readings it takes to have had a drift alarm with a forecast for a little while."""
    return int(np.flatnonzero((undisturbed.alarms == Condition.DRIFT) & (undisturbed.drift_eta_s > 0))[20])


def play(store, recording, start, stop):
    send(store, "pump", recording, slice(start, stop))
    scored(store, "pump", stop)


def assert_forecast_goes_on(store, undisturbed, early):
    """On the last readings it is there as often as it would have been, and within the range given then."""
    rows, eta = slice(early, early + FOLLOWED), store.trail("pump").drift_eta_s[-FOLLOWED:]
    within = (undisturbed.drift_eta_low_s[rows] <= eta) & (eta <= undisturbed.drift_eta_high_s[rows])
    assert within[0]
    assert within.sum() >= 0.9 * np.isfinite(undisturbed.drift_eta_s[rows]).sum()


def changes(store):
    return [(event.action, event.alarm.kind, event.alarm.fault) for event in plant.history(store)]


def test_a_restart_changes_nothing(store, undisturbed, early):
    for start, stop in ((0, early), (early, early + FOLLOWED)):
        with Worker(store):
            play(store, WEAR, start, stop)
    assert store.asset("pump").verdict == undisturbed[early + FOLLOWED - 1]
    assert_forecast_goes_on(store, undisturbed, early)
    assert changes(store) == [("raised", "drift", "filter_clogging")]


@pytest.mark.parametrize("how", ["taught", "retrained"])
def test_they_outlast_an_activation(store, plant_model, undisturbed, early, how):
    if how == "taught":  # a fault whose name sorts first, so that all are numbered anew
        other = somwatch.teach(plant_model, plant.run_of("seal_leak"), "a drip")
    else:
        runs = [run for run in history(seed=1) if set(run.advice) <= {"filter_clogging"}]
        other = somwatch.train(
            [replace(run, sensors=run.sensors[::-1], values=run.values[:, ::-1]) for run in runs]
        )
    with Worker(store):
        play(store, WEAR, 0, early)
        serving(store, store.models.add("default", other.to_bytes(), activate=True))
        play(store, WEAR, early, early + FOLLOWED)
    assert store.asset("pump").model == "default:2"
    assert changes(store) == [("raised", "drift", "filter_clogging")]
    assert_forecast_goes_on(store, undisturbed, early)


def test_they_outlast_a_stop(store, plant_model, undisturbed, early):
    condition, stop = "pump_speed > 100", 300
    model = replace(
        plant_model,
        basis=replace(plant_model.basis, settings=somwatch.Settings(run_condition=condition)),
        detector=replace(plant_model.detector, run_condition=parse_condition(condition)),
    )
    store.models.add("default", model.to_bytes(), activate=True)
    starting = WEAR.values[early - round(model.detector.sampling.grace / PERIOD_S) : early]
    values = np.vstack(
        [WEAR.values[:early], np.zeros((stop, len(WEAR.sensors))), starting, WEAR.values[early:]]
    )
    run = replace(WEAR, values=values, times=WEAR.times[0] + PERIOD_S * np.arange(len(values)))
    with Worker(store):
        play(store, run, 0, early + stop)
        assert store.asset("pump").verdict["state"] == "stopped"
        (standing,) = store.alarms.open()
        assert standing.active
        play(store, run, early + stop, early + stop + len(starting) + FOLLOWED)
    assert_forecast_goes_on(store, undisturbed, early)
    (alarm,) = store.alarms.open()
    assert (alarm.id, alarm.kind, alarm.active) == (standing.id, "drift", True)

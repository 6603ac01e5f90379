"""Warning of a fault on its way, and the time left."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import Condition
from tests.detection.plant import LEAK, PERIOD, WEAR, raised, record, with_fault


def _ramp(rows, power=1.0):
    return np.r_[np.zeros(100), np.linspace(0, 1, rows) ** power, np.ones(50)]


# The history has no lead-ups, so acceleration has to be inferred from a noisy trend.
@pytest.mark.parametrize(("power", "tolerance"), [(1, 0.15), (2, 0.35), (3, 0.45)])
def test_a_drift_is_named_early_timed_and_escalates_into_its_fault(model, power, tolerance):
    severity = _ramp(600, power)
    verdicts = model.score(record(with_fault(WEAR, severity, 60)))
    early = verdicts[np.argmax(severity > 0.25)]
    assert (early["state"], early["drift_fault"], early["alarms"]) == ("drifting", "wear", ["drift"])
    assert early["drift_progress"] == pytest.approx(0.25, abs=0.07)

    middle = np.flatnonzero((severity > 0.4) & (severity < 0.8))
    left = (699 - middle) * PERIOD
    assert np.median(np.nan_to_num(np.abs(verdicts.drift_eta_s[middle] / left - 1), nan=1)) < tolerance
    assert (
        np.mean((verdicts.drift_eta_low_s[middle] < left) & (left < verdicts.drift_eta_high_s[middle])) > 0.6
    )
    assert verdicts.alarms[-1] == Condition.FAULT
    assert raised(verdicts) == 1


@pytest.mark.parametrize("end", [0.5, 0.0])
def test_no_time_is_given_once_a_drift_stops_or_recedes(model, end):
    severity = np.r_[np.zeros(50), np.linspace(0, 0.5, 300), np.linspace(0.5, end, 600)]
    verdicts = model.score(record(with_fault(LEAK, severity, 61)))
    assert np.isfinite(verdicts.drift_eta_s[300:350]).all()
    assert np.isfinite(verdicts.drift_eta_s[500:]).mean() < 0.05


def test_a_fault_without_a_steady_offset_has_no_drift(model):
    assert {fault.name: fault.drifts for fault in model.summary.faults} == {
        "leak": True,
        "shaking": False,
        "wear": True,
    }


def _run_to_failure(seed):
    rows = int(np.random.default_rng(seed).integers(130, 300))
    severity = np.expm1(5 * np.arange(rows) / rows) / np.expm1(5)
    return record(with_fault(WEAR, severity, seed), ["normal"] * 30 + [""] * (rows - 45) + ["wear"] * 15)


def test_a_fleet_of_short_runs_teaches_accelerating_wear():
    model = somwatch.train([_run_to_failure(seed) for seed in range(50)])
    runs = [model.score(_run_to_failure(seed)) for seed in range(100, 160)]
    rows_left = np.array([verdicts.drift_eta_s[-15 - 20] for verdicts in runs]) / PERIOD
    assert np.isfinite(rows_left).mean() >= 0.8
    assert np.nanmedian(rows_left) == pytest.approx(20, rel=0.3)
    assert not any(verdicts.alarms[:30].any() for verdicts in runs)


def test_after_a_repair_the_next_drift_is_timed_by_itself(model):
    severity = np.r_[np.linspace(0, 0.7, 150), np.zeros(60), np.linspace(0, 1, 600)]
    left = 809 - np.arange(450, 650)
    verdicts = model.score(record(with_fault(WEAR, severity, 62)))
    np.testing.assert_allclose(verdicts.drift_eta_s[450:650] / PERIOD, left, rtol=0.3)


@pytest.mark.parametrize("rows", [1, 8, 16])
def test_a_sudden_fault_gets_no_countdown(model, rows):
    severity = np.r_[np.zeros(100), np.linspace(0, 1, rows + 1), np.ones(50)]
    verdicts = model.score(record(with_fault(WEAR, severity, 63)))
    assert np.isnan(verdicts.drift_eta_s).all()
    assert verdicts.alarms[100 + rows + 15] == Condition.FAULT


def test_a_small_step_that_stays_gets_no_countdown_days_later(model):
    verdicts = model.score(record(with_fault(WEAR, 0.3 * (np.arange(3000) >= 50), 64)))
    assert (verdicts.drift_fault[200:] >= 0).all()
    assert np.isnan(verdicts.drift_eta_s[200:]).all()

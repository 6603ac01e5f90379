"""Warning of a fault on its way, and the time left."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import Condition, State
from tests.accuracy.plant import wandering
from tests.detection.plant import LEAK, PERIOD, WEAR, raised, readings, record, with_fault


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


@pytest.fixture(scope="module")
def fleet_model():
    return somwatch.train([_run_to_failure(seed) for seed in range(50)])


def test_a_fleet_of_short_runs_teaches_accelerating_wear(fleet_model):
    runs = [fleet_model.score(_run_to_failure(seed)) for seed in range(100, 160)]
    rows_left = np.array([verdicts.drift_eta_s[-15 - 20] for verdicts in runs]) / PERIOD
    assert np.isfinite(rows_left).mean() >= 0.8
    assert np.nanmedian(rows_left) == pytest.approx(20, rel=0.3)
    assert not any(verdicts.alarms[:30].any() for verdicts in runs)


def test_another_fault_that_also_raises_progress_is_not_called_wear(fleet_model):
    verdicts = fleet_model.score(record(with_fault(LEAK + 0.3 * WEAR, _ramp(600), 65)))
    assert (verdicts.drift_fault[400:] < 0).all()
    assert verdicts.alarms[-1] == Condition.UNKNOWN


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


def test_a_drift_that_rests_where_it_is_just_clear_does_not_come_and_go(model):
    verdicts = model.score(record(readings(1500, 66) + 0.12 * WEAR))
    assert (verdicts.drift_fault[200:] >= 0).mean() > 0.98


def test_a_fault_that_eases_to_a_third_is_a_drift_again(model):
    severity = np.r_[_ramp(600), np.linspace(1, 0.3, 200), np.full(100, 0.3)]
    assert (model.score(record(with_fault(WEAR, severity, 67))).state[-100:] == State.DRIFTING).all()


def _taught(*examples, labels="wear"):
    return somwatch.train([record(readings(2000, 0)), *(record(each, labels) for each in examples)])


def _swaying(rows, seed, deviation):
    return 1 + deviation * wandering(np.random.default_rng(seed), rows, 30)


@pytest.mark.parametrize(
    "severity", [np.full(600, 0.08), _swaying(400, 1, 0.7)], ids=["within the noise", "swinging"]
)
def test_a_fault_whose_progress_could_not_be_told_has_no_drift(severity):
    [fault] = _taught(with_fault(WEAR, severity, 2)).summary.faults
    assert not fault.drifts


def test_a_slow_fault_is_known_by_how_the_sudden_one_began():
    """A control loop first answers the fault, and only then gives way."""
    answer = np.exp(-np.arange(300) / 10)
    model = _taught(with_fault(WEAR, 1 - answer, 1) + np.outer(answer, 1.5 * LEAK))
    assert (model.score(record(with_fault(LEAK, _ramp(600), 68))).drift_fault[350:550] == 0).all()


def test_each_of_two_causes_under_one_name_is_followed_all_the_way():
    causes = WEAR + 0.9 * LEAK, WEAR - 0.9 * LEAK
    model = _taught(*(readings(200, seed) + cause for seed, cause in enumerate(causes, 1)))
    for cause in causes:
        assert (model.score(record(with_fault(cause, _ramp(600), 69))).drift_fault[250:] == 0).all()


def test_a_slow_cycle_that_the_history_saw_little_of_is_not_taken_for_wear():
    cycle, alarmed = 0.2 * np.sin(2 * np.pi * np.arange(-200, 2500) / 5000), []
    for seed in range(4):
        run = record(with_fault(WEAR, cycle, seed))
        model = somwatch.train([run.take(np.arange(400)), record(readings(200, 10 + seed) + WEAR, "wear")])
        alarmed.append(model.score(run).alarms > 0)
    assert np.mean(alarmed) < 0.2


def test_a_lead_up_that_ends_far_short_of_the_fault_does_not_bring_it_forward():
    history = with_fault(WEAR, np.r_[np.linspace(0, 0.25, 300), np.ones(200)], 3)
    model, severity = _taught(history, labels=[""] * 300 + ["wear"] * 200), _ramp(600)
    assert severity[np.argmax(model.score(record(with_fault(WEAR, severity, 70))).state == State.FAULT)] > 0.9


def _bent(rows, bend):
    return np.r_[np.expm1(bend * np.arange(rows) / rows) / np.expm1(bend), np.ones(100)]


@pytest.mark.parametrize(("rows", "bend"), [(400, 5.5), (600, 6)])
def test_taught_by_one_lead_up_the_range_holds_for_wear_that_bends_more(rows, bend):
    model = _taught(with_fault(WEAR, _bent(400, 4), 3), labels=[""] * 400 + ["wear"] * 100)
    left, held = (100 + rows - np.arange(rows + 200)) * PERIOD, []
    for seed in range(8):
        run = model.score(record(with_fault(WEAR, np.r_[np.zeros(100), _bent(rows, bend)], seed)))
        held.extend(((run.drift_eta_low_s <= left) & (left <= run.drift_eta_high_s))[run.drift_eta_s > 0])
    assert np.mean(held) >= 0.8


def test_no_range_is_given_that_is_too_wide_to_plan_by():
    model = _taught(with_fault(WEAR, _swaying(400, 1, 0.25), 2))
    run = model.score(record(with_fault(WEAR, _ramp(600) * _swaying(750, 2, 0.25), 71)))
    assert (run.drift_fault[300:500] == 0).all()
    assert not (run.drift_eta_high_s / run.drift_eta_low_s > 14)[run.drift_eta_s > 30 * PERIOD].any()

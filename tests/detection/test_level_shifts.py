"""A history in which one sensor was recalibrated or replaced."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import iso_time
from tests.accuracy.plant import STATION, YEAR, at_station, station
from tests.detection.plant import LEAK, PERIOD, START, raised, readings, record, step
from tests.feeds import skid_run

S3 = np.eye(8)[3]


def history(*shifts, rows=6000):
    values = readings(rows, 26)
    for first, last, offset in shifts:
        values[first:last] += offset * S3
    return record(values)


def shifts_of(model):
    return [warning for warning in model.summary.warnings if "another calibration" in warning]


def is_quiet_and_sees(model, level=0.0):
    later = readings(1000, 27) + level * S3
    later[600:] += S3
    return (model.score(record(later)).alarms > 0)[[599, -1]].tolist() == [False, True]


@pytest.mark.parametrize(
    "shifts",
    [[(0, 3000, -6)], [(0, 500, 6)], [(0, 1200, -30)], [(2000, 3500, 4)], [(0, 1500, 8), (1500, 4000, -3)]],
    ids=str,
)
def test_a_sensor_that_was_recalibrated_is_watched_at_its_latest_level(shifts):
    model = somwatch.train(history(*shifts))
    assert is_quiet_and_sees(model)
    assert len(shifts_of(model)) == len(shifts)
    assert raised(model.score(record(readings(300, 28) + shifts[0][2] * S3))) == 1


def test_the_warning_gives_the_sensor_the_time_and_the_size():
    [warning] = shifts_of(somwatch.train(history((0, 3000, -20))))
    times = f"from {iso_time(START)} to {iso_time(START + 2999 * PERIOD)}"
    assert warning.startswith(f"'s3' alone read 20 lower {times} (3,000 rows)")


def test_a_shift_that_the_history_ends_with_briefly_may_be_a_fault():
    model = somwatch.train(history((5600, 6000, 6)))
    assert is_quiet_and_sees(model)
    assert is_quiet_and_sees(somwatch.with_baseline(model, record(readings(600, 29) + 6 * S3), "default"), 6)


def test_the_engineer_can_keep_both_levels():
    model = somwatch.train(history((0, 3000, -6)), settings={"keep": [1500]})
    assert not shifts_of(model)
    assert not any("keep names no time" in note for note in model.summary.notes)
    assert not any(raised(model.score(record(readings(600, 27) + level * S3))) for level in (0, -6))


def test_levels_that_keep_coming_again_are_the_sensor_s_habit():
    model = somwatch.train(history((500, 1000, 6), (2500, 3000, 6), (4500, 5000, 6)))
    assert not shifts_of(model)
    assert not raised(model.score(record(readings(600, 27) + 6 * S3)))


@pytest.mark.parametrize("changed_at", [[5000], [1800, 4200]])
def test_a_filter_that_clogs_and_is_changed_is_not_recalibrated(changed_at):
    values, ages = readings(6000, 26), np.arange(6000.0)
    for row in changed_at:
        ages[row:] -= ages[row]
    model = somwatch.train(record(values + np.outer(ages / 400, S3)))
    assert not shifts_of(model)
    assert not raised(model.score(record(readings(1800, 27) + np.outer(ages[:1800] / 400, S3))))


def test_keeping_an_upset_does_not_keep_the_shift_around_it():
    recording = history((0, 3000, -6))
    recording.values[1000:1100] += 2 * LEAK
    model = somwatch.train(recording, settings={"keep": [1050]})
    assert ([upset.kept for upset in model.summary.upsets], len(shifts_of(model))) == ([True], 1)
    assert is_quiet_and_sees(model)


def test_a_sensor_that_was_replaced_during_an_outage_has_one_shift():
    recording = history((0, 3000, -6))
    recording.values[2800:3200, 3] = np.nan
    model = somwatch.train(recording)
    assert len(shifts_of(model)) == 1
    assert is_quiet_and_sees(model)


@pytest.mark.parametrize("seed", range(4))
def test_a_sensor_that_was_installed_late_has_no_shift(seed):
    values = readings(3000, seed)
    values[:2900, 5] = np.nan
    assert not shifts_of(somwatch.train(record(values)))


def test_a_shift_is_also_taken_off_the_stops():
    values = readings(8000, 26)
    values[np.arange(8000) % 500 >= 400, :5] /= 1000
    clean = somwatch.train(record(values)).smallest_change["s6"]
    values[:4000, 6] -= 6
    assert somwatch.train(record(values)).smallest_change["s6"] < 1.5 * clean


@pytest.mark.parametrize("first", [0, 1000])
def test_a_fault_from_before_the_recalibration_is_named_after_it(first):
    recording, rows = history((0, 3000, -6)), np.arange(6000) - first
    recording.values[first : first + 300] += LEAK
    labels = np.where((rows >= 0) & (rows < 300), "leak", "normal")
    model = somwatch.train(replace(recording, labels=labels.astype(object)))
    assert model.score(record(step(LEAK, 30)))[-1]["fault"] == "leak"


def test_files_count_by_their_times_and_assets_each_by_itself():
    changed = replace(history((0, 3000, -6)), assets=np.full(6000, "a", object))
    sister = replace(record(readings(3000, 31) + 5 * S3), assets=np.full(3000, "b", object))
    model = somwatch.train([changed.take(slice(4000, None)), sister, changed.take(slice(4000))])
    [warning] = shifts_of(model)
    assert "lower on 'a'" in warning
    assert "(3,000 rows)" in warning
    later = replace(record(readings(600, 27)), assets=np.full(600, "a", object))
    assert not raised(model.score(later))
    assert model.smallest_change["s3"] < 1


def test_a_small_shift_is_found_beside_the_seasons():
    values, fan = station(YEAR, 1), STATION.index("fan")
    clean = somwatch.train(at_station(values))
    assert not shifts_of(clean)
    values[:3500, fan] -= values[:, fan].std() / 2
    assert somwatch.train(at_station(values)).smallest_change["fan"] < 2 * clean.smallest_change["fan"]


def test_of_two_sensors_that_measure_alike_only_the_shifted_one_is_moved():
    run = skid_run(None, YEAR)
    run.values[:3500, run.sensors.index("coolant_valve")] -= 15
    assert [warning.split()[0] for warning in shifts_of(somwatch.train(run))] == ["'coolant_valve'"]


def test_a_resonance_at_a_load_that_was_run_once_is_no_shift():
    values = readings(6000, 26)
    values[2000:3500] += 4 * np.linalg.eigh(np.cov(values.T))[1][:, -1] * np.sqrt(8) + 6 * S3
    assert not shifts_of(somwatch.train(record(values)))

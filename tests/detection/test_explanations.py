"""Every explanation is one that an operator would act on."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import Condition
from tests.accuracy.plant import STATION, at_station, station
from tests.detection.plant import SPREAD, readings, record, shaking


@pytest.fixture(scope="module")
def compressor():
    return somwatch.train(at_station(station(5000, 1)))


@pytest.mark.parametrize(
    ("sensor", "factor"), [("power", 0.7), ("flow", 1.2), ("pressure", 0.8), ("fan", 0.4)]
)
def test_the_expected_value_follows_the_operating_point(compressor, sensor, factor):
    truth, j = station(400, 2, first_hour=2000), STATION.index(sensor)
    values = truth.copy()
    values[:, j] *= factor
    verdicts = compressor.score(at_station(values))
    assert np.mean(verdicts.blamed[50:, 0] == j) > 0.9
    assert np.median(np.abs(verdicts.expected[50:, j] - truth[50:, j])) < 0.2 * np.median(
        np.abs(values - truth)[:, j]
    )


def test_a_sensor_that_is_called_high_or_low_is_plainly_so(compressor):
    random, told = np.random.default_rng(3), 0
    for j in range(1, len(STATION)):
        values = station(200, 3, first_hour=2000)
        noise = np.median(np.abs(values - compressor.score(at_station(values)).expected), axis=0)
        values[:, j] += random.choice([-4, 4]) * compressor.smallest_change[STATION[j]]
        for verdict in compressor.score(at_station(values)):
            for blamed in verdict["blamed"][:1]:
                if blamed["symptom"] in ("high", "low"):
                    gap, told = blamed["actual"] - blamed["expected"], told + 1
                    assert (
                        gap * (1 if blamed["symptom"] == "high" else -1)
                        > noise[STATION.index(blamed["sensor"])]
                    )
    assert told > 1000


def test_a_sensor_at_its_usual_top_is_not_blamed_for_its_partner():
    """A controller holds `held` at its cap, where it would have to be higher still to explain `free`."""
    random = np.random.default_rng(4)
    load = random.uniform(1000, 1100, 3000)
    values = np.column_stack([load, load / 2 + random.normal(0, 1, 3000), random.normal(size=3000)])
    model = somwatch.train(record(values, sensors=("held", "free", "other")))
    later = np.column_stack(
        [1099 + random.normal(0, 0.2, 50), 580 + random.normal(size=50), random.normal(size=50)]
    )
    first = model.score(record(later, sensors=model.sensors))[-1]["blamed"][0]
    assert (first["sensor"], first["expected"]) == ("free", pytest.approx(549.5, abs=3))


def test_a_small_lasting_shift_and_a_swing_are_called_what_they_are(model):
    small = readings(1500, 5)
    small[:, 3] += 1.3 * model.smallest_change["s3"]
    for values, sensor, symptoms in (
        (small, "s3", ("running_high", "high")),
        (shaking(300, 6), "s7", ("unsteady", "high", "low")),
    ):
        blamed = [
            each["blamed"][0] for each in model.score(record(values)) if each["blamed"] and each["alarms"]
        ]
        assert np.mean([each["sensor"] == sensor and each["symptom"] in symptoms for each in blamed]) > 0.9
        assert np.mean([each["symptom"] == symptoms[0] for each in blamed]) > 0.1


@pytest.mark.parametrize(
    "convert", [lambda celsius: 1.8 * celsius + 32, lambda bar: 14.5038 * bar, lambda kilo: kilo / 1000]
)
def test_a_wrong_unit_gets_no_faults_name_and_alarms_since_it_may_be_real(model, convert):
    values = readings(300, 7)
    values[100:, 2] = convert(values[100:, 2])
    states = model.new_states(1)
    verdicts = model.advance(states, np.zeros(300, int), 60.0 * np.arange(300), values)
    assert (verdicts.fault < 0).all()
    assert verdicts.alarms[102] == Condition.UNKNOWN
    assert verdicts.alarms[-1] == Condition.UNKNOWN | Condition.SENSOR
    blamed = verdicts[-1]["blamed"][0]
    assert (blamed["sensor"], blamed["actual"], blamed["symptom"]) == ("s2", values[-1, 2], "leapt")
    assert model.failed_sensors(states[0]) == {"s2": "wrong_unit"}


def test_a_value_that_climbs_to_where_another_unit_would_be_is_a_process_fault(model):
    values = readings(400, 8)
    values[:, 2] += np.linspace(0, 72, 400)
    assert model.score(record(values)).alarms[-1] == Condition.UNKNOWN


def test_a_damper_that_opens_through_each_day_is_no_counter():
    days = []
    for day in range(6):
        values = readings(300, day)
        values[:, 0] = np.floor(np.linspace(20, 70, 300))
        values[:, 1] += (values[:, 0] - 45) * SPREAD[1] / 10
        days.append(record(values, times=1.7e9 + 86400 * day + 60 * np.arange(300)))
    assert somwatch.train(days).smallest_change["s0"] is not None


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_a_steady_offset_is_not_called_unsteady(factor):
    model = somwatch.train(record(readings(3000, 0)), settings={"sensitivity": "high"})
    values = readings(600, 5)
    values[:, 3] += factor * model.smallest_change["s3"]
    symptoms = [
        first["symptom"] for verdict in model.score(record(values)) for first in verdict["blamed"][:1]
    ]
    assert len(symptoms) > 300
    assert symptoms.count("unsteady") <= 0.01 * len(symptoms)


def test_one_wrong_sensor_is_blamed_alone(model):
    verdicts = model.score(record(readings(200, 9) + 10 * np.eye(8)[3]))
    assert (verdicts.blamed[:, 0] == 3).all()
    assert np.mean(verdicts.blamed[:, 1] >= 0) < 0.1


def _twins(rows, seed):
    """Four pipes, each with two gauges."""
    random = np.random.default_rng(seed)
    return np.repeat(random.normal(size=(rows, 4)), 2, axis=1) + 0.03 * random.normal(size=(rows, 8))


@pytest.fixture(scope="module")
def twins():
    return somwatch.train(record(_twins(2000, 10)))


def test_of_two_sensors_that_disagree_the_one_further_from_its_usual_level_is_blamed(twins):
    for wrong in range(8):
        values = 0.3 * _twins(300, 11) + np.eye(8)[wrong]
        assert np.mean(twins.score(record(values)).blamed[:, 0] == wrong) > 0.9


def test_blame_does_not_flit_between_two_sensors_that_are_equally_suspect(twins):
    values = 0.3 * _twins(300, 12)
    values[:, :2] += 1, -1
    blamed = twins.score(record(values)).blamed[:, 0]
    assert set(blamed) <= {0, 1}
    assert np.count_nonzero(np.diff(blamed)) < 10

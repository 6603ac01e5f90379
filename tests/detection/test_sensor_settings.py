"""Conditions, and the settings of single sensors."""

import numpy as np
import pytest

import somwatch
from somwatch.detection.sensors.conditions import infer_conditions
from somwatch.detection.verdicts import Condition
from tests.accuracy.plant import STATION, at_station, station
from tests.detection.plant import SPREAD, raised, readings, record


def _trained(**settings):
    return somwatch.train(record(readings(2000, 20)), settings=settings)


def _shifted(sensor, size, rows=400):
    values = readings(rows, 21)
    values[100:, sensor] += size
    return record(values)


@pytest.mark.parametrize(
    ("name", "inferred"),
    [
        ("ambient_temp", True),
        ("AHU1 OutdoorAirTemperature [°C]", True),
        ("T_ambient", True),
        ("Wind speed (m/s)", True),
        ("FIC101.SP", True),
        ("supply_air_temperature_set_point", True),
        ("outdoor_air_damper_control_signal", False),
        ("outside bearing temp", False),
        ("winding_temp", False),
        ("oil_temp", False),
    ],
)
def test_only_names_that_leave_no_doubt_make_a_condition(name, inferred):
    assert infer_conditions([name, "flow", "power"]) == [name] * inferred


def test_a_condition_explains_the_others_and_loosens_limits_outside_its_range():
    history = at_station(station(2000, 1, first_hour=-1000))
    model = somwatch.train(history)
    assert model.conditions == ("ambient_temp",)
    assert any("ambient_temp" in note for note in model.summary.notes)
    assert model.smallest_change["ambient_temp"] is None

    winter, summer = (model.score(at_station(station(300, 2, first_hour=hour))) for hour in (0, 4300))
    assert np.mean(winter.unfamiliar >= 0) < 0.05
    assert summer[150]["unfamiliar"] == "ambient_temp"
    assert not (summer.blamed[:, 0] == 0).any()
    unaided = somwatch.train(history, settings={"conditions": []})
    assert (
        summer.abnormal.mean() < unaided.score(at_station(station(300, 2, first_hour=4300))).abnormal.mean()
    )

    broken = station(300, 2, first_hour=4300)
    broken[100:, STATION.index("power")] *= 0.6
    last = model.score(at_station(broken))[-1]
    assert (last["alarms"], last["blamed"][0]["sensor"]) == (["unknown"], "power")


def test_the_settings_name_the_conditions():
    assert _trained(conditions=["s2"]).conditions == ("s2",)
    assert somwatch.train(at_station(station(600, 1)), settings={"conditions": []}).conditions == ()


def test_a_sensor_has_its_own_sensitivity():
    usual = _trained().smallest_change
    own = _trained(sensors={"s0": {"sensitivity": "low"}, "s1": {"sensitivity": "high"}}).smallest_change
    assert own["s0"] > 1.3 * usual["s0"]
    assert own["s1"] < 0.85 * usual["s1"]
    assert own["s2"] == usual["s2"]


def test_a_sensor_that_is_off_is_not_judged_and_disturbs_no_other():
    model = _trained(sensors={"s3": {"sensitivity": "off"}})
    assert model.smallest_change["s3"] is None
    assert not model.score(_shifted(3, 50 * SPREAD[3])).alarms.any()
    assert raised(model.score(_shifted(4, 5 * SPREAD[4]))) == 1


@pytest.mark.parametrize("kind", [{}, {"sensitivity": "off"}, {"sensitivity": "low"}])
@pytest.mark.parametrize(
    ("limit", "sign", "symptom"), [("high", 1, "above_limit"), ("low", -1, "below_limit")]
)
def test_a_hard_limit_alarms_at_once_though_the_reading_is_usual(kind, limit, sign, symptom):
    bound = 50 + sign * float(SPREAD[5])
    values = readings(200, 22)
    first = np.argmax(sign * (values[:, 5] - bound) > 0)
    verdicts = _trained(sensors={"s5": {limit: bound, **kind}}).score(record(values))
    assert not verdicts.alarms[:first].any()
    assert verdicts.alarms[first] == Condition.UNKNOWN
    assert verdicts[first]["blamed"][0] == {
        "sensor": "s5",
        "actual": pytest.approx(values[first, 5]),
        "expected": pytest.approx(bound),
        "symptom": symptom,
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sensors": {"s9": {"high": 1.0}}}, "'s9', which is not one of the sensors"),
        ({"sensors": {"s1": {"hi": 1.0}}}, "no setting 'sensors.s1.hi'"),
        ({"sensors": {"s1": {"low": 2.0, "high": 1.0}}}, "low must be below high"),
        ({"conditions": [f"s{j}" for j in range(8)]}, "apart from conditions"),
    ],
)
def test_wrong_settings_are_refused_with_their_cause(settings, message):
    with pytest.raises(somwatch.InputError, match=message):
        _trained(**settings)


def test_a_sensor_that_nothing_explains_and_that_wanders_is_called_out():
    values = readings(600, 23)
    values[:, 7] = 50 + np.cumsum(np.random.default_rng(0).normal(size=600))
    model = somwatch.train(record(values))
    assert model.unwatched == ("s7",)
    assert any("unwatched" in warning and "s7" in warning for warning in model.summary.warnings)

    # Once its range is known to be wider, the warning no longer holds.
    values[:, 7] += np.linspace(0, 300, 600)
    taught = somwatch.teach(model, record(values), "normal")
    assert not taught.unwatched
    assert not any("unwatched" in warning for warning in taught.summary.warnings)


def test_time_for_which_a_sensor_was_out_does_not_count_in_its_smallest_change():
    values = readings(3000, 23)
    whole = somwatch.train(record(values)).smallest_change["s2"]
    values[1000:, 2] = np.nan
    assert somwatch.train(record(values)).smallest_change["s2"] < 3 * whole

from itertools import islice

import numpy as np
import pytest

from somwatch.errors import InputError
from somwatch_service.demo_plant import ASSETS, FAULTS, SENSORS, fleet, history, simulate


def column(run, sensor):
    return run.recording.values[:, SENSORS.index(sensor)]


def test_a_seed_fixes_the_run():
    assert np.array_equal(simulate(seed=1).recording.values, simulate(seed=1).recording.values)
    assert not np.array_equal(simulate(seed=1).recording.values, simulate(seed=2).recording.values)


def test_labels_follow_the_severity():
    run = simulate("bearing_wear", rows=8, onset=2, ramp=4, power=2)
    assert run.severity.tolist() == [0, 0, 1 / 16, 1 / 4, 9 / 16, 1, 1, 1]
    assert run.recording.labels.tolist() == ["normal"] * 2 + [""] * 3 + ["bearing_wear"] * 3


@pytest.mark.parametrize(
    ("fault", "sensor", "change"),
    [
        ("cavitation", "suction_pressure", -0.3),
        ("bearing_wear", "vibration", 2),
        ("filter_clogging", "filter_dp", 0.3),
        ("exchanger_fouling", "coolant_valve", 10),
        ("impeller_wear", "pump_speed", 100),
        ("seal_leak", "makeup_flow", 0.8),
        ("motor_overheating", "winding_temp", 15),
    ],
)
def test_a_fault_moves_its_sensor_while_the_loops_hold_their_setpoints(fault, sensor, change):
    healthy, faulty = simulate(), simulate(fault)
    assert np.array_equal(healthy.recording.values[:120], faulty.recording.values[:120])
    assert (column(faulty, sensor) - column(healthy, sensor))[-100:].mean() / change > 1
    assert column(faulty, "outlet_temp")[-100:].mean() == pytest.approx(38, abs=0.3)
    assert column(faulty, "flow")[-100:].mean() == pytest.approx(column(healthy, "flow")[-100:].mean(), abs=1)


def test_an_unknown_fault_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"'rust'.*cavitation"):
        simulate("rust")


def test_the_history_teaches_every_fault_with_advice_in_time_order():
    runs = history()
    assert {label for run in runs for label in run.labels} == {"", "normal", *FAULTS}
    assert {fault for run in runs for fault in run.advice} == set(FAULTS)
    assert (np.diff(np.concatenate([run.times for run in runs])) > 0).all()


def test_pump_3_fails_is_repaired_and_fails_in_another_way():
    pump = np.array([tick.values[ASSETS.index("Pump 3")] for tick in islice(fleet(), 1300)])
    suction, vibration = (pump[:, SENSORS.index(name)] for name in ("suction_pressure", "vibration"))
    assert suction[200:400].max() < 1.4 < suction[450:].min()
    assert vibration[450:1000].max() < 3 < vibration[1200:].min()

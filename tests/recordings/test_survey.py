import numpy as np

from somwatch.recordings import Recording, survey
from somwatch.recordings.surveying import Frozen


def test_each_kind_of_sensor_is_recognised():
    rows = np.arange(3000)
    noise = np.random.default_rng(0).normal(size=len(rows))
    columns = {
        "fine": noise,
        "frozen": np.where((rows >= 100) & (rows < 160), 0.5, noise),
        "sentinel": np.where(rows == 7, -9999, noise),
        "total": rows % 2000 * 1.5,
        "pump": rows // 500 % 2,
        "spare": np.zeros(len(rows)),
        "dead": np.full(len(rows), np.nan),
        "lab": np.where(rows % 720 == 0, noise, np.nan),
        "held": noise[rows // 720],
    }
    times = 60.0 * rows + 3600 * (rows >= 2900)
    result = survey(Recording(tuple(columns), np.column_stack(list(columns.values())), times))
    by_name = {sensor.name: sensor for sensor in result.sensors}
    kinds = {name: by_name[name].kind for name in ("fine", "total", "pump", "spare", "dead")}
    assert kinds == {
        "fine": "measured",
        "total": "counter",
        "pump": "switch",
        "spare": "constant",
        "dead": "empty",
    }
    assert {s.name: s.frozen for s in result.sensors if s.frozen} == {"frozen": (Frozen(60, 6000),)}
    assert (by_name["sentinel"].wild, by_name["sentinel"].low) == (1, -9999)
    assert (by_name["lab"].interval_s, by_name["lab"].coverage) == (43_200, 5 / 3000)
    assert (result.interval_s, result.gaps) == (60, ((2899 * 60, 2900 * 60 + 3600),))


def test_interleaved_assets_are_followed_apart():
    rows = np.arange(40)
    totals = (rows // 2 + 1000 * (rows % 2))[:, None] * 1.0
    result = survey(Recording(("total",), totals, rows // 2 * 10.0, assets=np.array(["p", "q"] * 20, object)))
    assert (result.assets, result.interval_s, result.sensors[0].kind) == ({"p": 20, "q": 20}, 10, "counter")


def test_noise_on_a_real_excursion_is_no_spike():
    quiet = np.random.default_rng(0).normal(size=3000)
    excursion, spiked = quiet.copy(), quiet.copy()
    excursion[1000:1100] += np.linspace(0, 10, 100) - 0.7 * quiet[1000:1100]
    spiked[1000] = 10
    result = survey(Recording(("excursion", "spiked"), np.column_stack([excursion, spiked])))
    assert [sensor.wild for sensor in result.sensors] == [0, 1]

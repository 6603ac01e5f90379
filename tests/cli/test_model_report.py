"""What `train` and `inspect` say that a model can see."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from somwatch import train
from somwatch.detection.verdicts import iso_time
from tests.detection import plant

RELEASED = Path(__file__).parents[1] / "detection" / "release_1" / "model.som"
NAMES = ("ambient_temp", "fixed", *plant.SENSORS[2:])
UPSET = slice(700, 800)


@pytest.fixture(scope="module")
def sisters():
    """Two machines, with a condition and a constant. One had an upset, and the other reads high in s7."""
    first, second = plant.readings(1500, 0), plant.readings(1500, 1)
    first[UPSET, 4] += 20
    second[:, 7] += 4
    first[:, 1] = second[:, 1] = 5
    runs = [
        replace(plant.record(values, sensors=NAMES), assets=np.full(1500, asset, object), units={"s2": "bar"})
        for asset, values in (("A", first), ("B", second))
    ]
    return train(runs)


def test_json_says_what_a_model_sees(somwatch, sisters):
    sisters.save("model.som")
    facts = json.loads(somwatch("inspect", "model.som", "--json").out)
    assert list(facts["smallest_change"]) == list(NAMES)
    assert [name for name, change in facts["smallest_change"].items() if change is None] == list(NAMES[:2])
    assert facts["smallest_change"]["s2"] == sisters.smallest_change["s2"] > 0
    assert (facts["conditions"], facts["unwatched"]) == (["ambient_temp"], list(sisters.unwatched))
    assert facts["local_models"] >= 1
    (upset,) = facts["upsets"]
    assert (upset["asset"], upset["sensor"], upset["kept"]) == ("A", "s4", False)
    assert upset["start"] < iso_time(plant.START + 750 * plant.PERIOD) < upset["end"]
    offsets = {asset: baseline["offset"]["s7"] for asset, baseline in facts["baselines"].items()}
    assert offsets["B"] - offsets["A"] == pytest.approx(4, abs=1)


def test_a_model_of_the_first_release_says_so_too(somwatch):
    facts = json.loads(somwatch("inspect", RELEASED, "--json").out)
    assert any(facts["smallest_change"].values())
    assert (facts["local_models"], facts["upsets"], facts["baselines"]) == (1, [], {})
    assert "SMALLEST CHANGE" in somwatch("inspect", RELEASED).out


def test_text_gives_each_change_in_its_unit_or_says_why_there_is_none(somwatch, sisters):
    sisters.save("model.som")
    text = somwatch("inspect", "model.som").out
    assert re.search(rf"^s2 +{sisters.smallest_change['s2']:g} bar +\d+%", text, re.M)
    assert re.search(r"^ambient_temp +- +- +condition", text, re.M)
    assert re.search(r"^fixed +- +- +constant", text, re.M)
    assert "Assets with a baseline: 'A', 'B'." in text


def test_training_on_many_sensors_lists_the_weakest_and_inspect_all(somwatch):
    values = np.random.default_rng(0).normal(size=(700, 30))
    values[:, 17] = values[:, 17].cumsum()  # it wanders, so nothing says where it should be
    pl.from_numpy(values, [f"tag{j}" for j in range(30)]).write_csv("run.csv")
    texts = somwatch("train", "run.csv", "-o", "model.som").out, somwatch("inspect", "model.som").out
    for text, count in zip(texts, (20, 30), strict=True):
        rows = re.findall(r"^tag\d+ .*", text, re.M)
        assert len(rows) == count
        assert re.fullmatch("tag17 .* in effect unwatched", rows[0])
        assert re.search("Warning: These sensors are in effect unwatched.*'tag17'", text)


def test_score_counts_unfamiliar_time_and_names_assets_without_a_baseline(somwatch, sisters):
    sisters.save("model.som")
    runs = {asset: plant.readings(200, 5) for asset in ("A", "new", "odd")}
    runs["A"][50:, 0] += 30
    runs["odd"][:, 3] += 30
    frames = [
        pl.from_numpy(values, list(NAMES)).with_columns(fixed=5, asset=pl.lit(asset))
        for asset, values in runs.items()
    ]
    pl.concat(frames).write_csv("run.csv")
    said = somwatch("score", "model.som", "run.csv").err
    assert "Warning: 25% of the judged readings were in unfamiliar conditions ('ambient_temp')" in said
    assert "Warning: These assets need a baseline: 'odd'." in said
    assert "against the fleet's, with wider limits: 'new'." in said
    coverage = json.loads(somwatch("backtest", "model.som", "run.csv", "--json").out)["coverage"]
    assert coverage == {
        "unfamiliar_share": 0.25,
        "unfamiliar": {"ambient_temp": 0.25},
        "need_baseline": ["odd"],
        "fleet_baseline": ["new"],
    }

"""What `train` and `inspect` say that a model can see."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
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

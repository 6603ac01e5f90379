"""What the first release stored opens whole. A change that breaks these tests needs a migration."""

from pathlib import Path

import numpy as np
import pytest

import somwatch
from somwatch.detection.parameters import ALARM_MARGIN
from somwatch.detection.state import FORMAT_KEY
from somwatch.detection.verdicts import PROCESS
from tests.detection.plant import LEAK, WEAR, readings, record, step

FOLDER = Path(__file__).with_name("release_1")
RELEASED = np.load(FOLDER / "verdicts.npz")
SAVED_AT = int(RELEASED["saved_at"])


@pytest.fixture(scope="module")
def old():
    return somwatch.load(FOLDER / "model.som")


def assert_as_released(verdicts, rows=slice(None)):
    """Missing and coarse values are imputed better now, which moves scores and units a little."""
    same = ~np.isin(np.arange(len(RELEASED["times"])), np.r_[380:560, 1260:1360])[rows]
    for name, where in (("score", same), ("drift_progress", ...)):
        # Single precision, summed in the processor's own order.
        np.testing.assert_allclose(getattr(verdicts, name)[where], RELEASED[name][rows][where], 1e-3, 1e-3)
    np.testing.assert_allclose(verdicts.score, RELEASED["score"][rows], atol=ALARM_MARGIN - 1)
    np.testing.assert_array_equal(verdicts.bmu[same], RELEASED["bmu"][rows][same])
    for name in ("abnormal", "fault", "drift_fault", "cluster"):
        np.testing.assert_array_equal(getattr(verdicts, name), RELEASED[name][rows], err_msg=name)
    for kinds in (PROCESS, ~PROCESS):
        np.testing.assert_array_equal(verdicts.alarms & kinds > 0, RELEASED["alarms"][rows] & kinds > 0)


def carry_on(model, key):
    states = model.restore(key, RELEASED["state"].tobytes())[None]
    times, values = RELEASED["times"][SAVED_AT:], RELEASED["values"][SAVED_AT:]
    return model.advance(states, np.zeros(len(times), int), times, values)


def test_its_model_gives_its_scores_and_names(old):
    assert_as_released(old.classify(RELEASED["values"], RELEASED["times"]))
    assert old.advice == {"leak": "Check the seal."}
    assert old.to_bytes() == (FOLDER / "model.som").read_bytes()


def test_its_state_carries_on_in_the_middle_of_a_drift(old):
    assert_as_released(carry_on(old, str(RELEASED["state_key"])), slice(SAVED_AT, None))


def test_its_state_keeps_its_alarms_under_another_model(model):
    assert carry_on(model, str(RELEASED["state_key"]))[0]["alarms"] == ["drift", "sensor"]


def test_its_model_can_be_taught_and_saved_again():
    model = somwatch.load(FOLDER / "small.som")
    assert (model.faults, model.advice) == (("leak",), {"leak": "Check the seal."})
    taught = somwatch.teach(model, record(readings(50, 92) + WEAR), "wear")
    for each in (model, somwatch.Model.from_bytes(taught.to_bytes())):
        verdicts = each.score(record(step(LEAK, 93)))
        assert not verdicts.alarms[:100].any()
        assert (verdicts[-1]["fault"], verdicts[-1]["alarms"]) == ("leak", ["fault"])


def test_the_fields_of_a_state_do_not_change_unnoticed():
    """If a release wrote this key, describe its fields in migrations.py before changing it here."""
    assert FORMAT_KEY == "a69a8b1a"

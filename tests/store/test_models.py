"""Changing models while readings flow."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.alarms import Action, AlarmState
from somwatch.errors import InputError, ModelFileError
from somwatch_service.store import NotFound
from somwatch_service.worker import Worker
from tests.servers import wait_for
from tests.store.plant import history, run_of, same, scored, send, status


@pytest.fixture(scope="module")
def retaught(plant_model):
    """The plant's model, with one more stretch of normal running."""
    return somwatch.teach(plant_model, replace(run_of(None, seed=7), labels=None), "normal")


@pytest.fixture(scope="module")
def narrow():
    """A model of other sensors."""
    run = run_of(None, rows=1500, seed=8)
    return somwatch.train(replace(run, sensors=run.sensors[:5], values=run.values[:, :5], labels=None))


def test_versions_activate_and_roll_back(store, plant_model, retaught):
    models = store.models
    assert models.add("default", retaught.to_bytes(), "ann", "new seal").version == 2
    assert models.add("default", retaught.to_bytes()).version == 2
    assert models.load()[1].digest == plant_model.digest
    models.activate("default", 2, "ann")
    models.seed("default", plant_model.to_bytes())  # a restart with the old file undoes nothing
    assert models.load()[1].digest == retaught.digest
    with pytest.raises(InputError, match="is active"):
        models.remove("default", 2)
    assert models.rollback("default", by="bob").version == 1
    with pytest.raises(InputError, match="no earlier"):
        models.rollback("default")
    models.remove("default", 2)
    with pytest.raises(NotFound):
        models.data("default", 2)
    assert models.add("default", retaught.to_bytes()).version == 3
    assert ("bob", "rolled back default:2 to default:1") in [
        (change.by, change.what) for change in models.catalog().changes
    ]


def test_a_bad_file_or_name_is_refused_and_the_running_model_stays(store, plant_model):
    before = store.models.catalog()
    for data in (plant_model.to_bytes()[:-100], b"", b"\x80\x04cos\nsystem\n."):
        with pytest.raises(ModelFileError):
            store.models.add("default", data, activate=True)
    with pytest.raises(InputError, match="name"):
        store.models.add("a b", plant_model.to_bytes())
    assert store.models.catalog() == before


def test_a_switch_loses_no_reading_and_keeps_the_standing_alarm(store, worker, retaught):
    run = run_of("cavitation", rows=3000)
    send(store, "pump", run, slice(200))
    scored(store, "pump", 200)
    (alarm,) = store.alarms.open()
    store.alarms.act(alarm.id, Action.ACK, "ann")
    before, sent = len(history(store)), 200

    def flowing_until(label):
        nonlocal sent
        send(store, "pump", run, slice(sent, sent := sent + 1))
        return store.asset("pump").model == label

    store.models.add("default", retaught.to_bytes(), activate=True)
    wait_for(lambda: flowing_until("default:2"))
    store.models.rollback("default")
    wait_for(lambda: flowing_until("default:1"))
    send(store, "pump", run, slice(sent, sent + 50))
    assert scored(store, "pump", sent + 50).verdict["fault"] == "cavitation"
    assert status(store).counts.readings == sent + 50
    assert (store.alarms.get(alarm.id).state, len(history(store))) == (AlarmState.ACKNOWLEDGED, before)
    wait_for(lambda: same(store.trail("pump").times, run.times[sent - 150 : sent + 50]))
    assert store.alarms.evidence(alarm.id).trail.model == "default:1"


def test_assets_use_the_model_assigned_to_them(store, plant_model, narrow):
    run = run_of(None)
    store.models.add("fans", narrow.to_bytes())
    store.models.assign("fan-*", "fans")
    store.models.assign("fan-2", "default")
    with pytest.raises(InputError, match="in use"):
        store.models.remove("fans")
    with Worker(store):
        for asset, model in {"fan-1": narrow, "fan-2": plant_model, "pump": plant_model}.items():
            send(store, asset, run, slice(300))
            assert scored(store, asset, 300).verdict == model.score(run)[299]
    store.models.assign("pump", "fans")  # while no worker runs
    with Worker(store):
        send(store, "pump", run, slice(300, None))
        assert scored(store, "pump", 400).model == "fans:1"
    assert same(store.trail("pump").values, run.values[200:, :5])
    kept, dropped = run.sensors[0], run.sensors[-1]
    trend = store.trends.of("pump", sensors=[kept, dropped])
    later = trend.series.times >= run.times[300]
    assert np.isfinite(trend.series.sensors[kept].mean).sum() == np.count_nonzero(trend.series.readings)
    assert same(np.isfinite(trend.series.sensors[dropped].mean), (trend.series.readings > 0) & ~later)
    assert same(trend.series.bmu >= 0, later)
    assert [(mark.label, mark.start.timestamp()) for mark in trend.marks] == [
        ("Model fans:1", run.times[300])
    ]

"""Baselines in a running service. The first tests share one, and each brings its own asset."""

from dataclasses import replace

import numpy as np
import pytest
import redis

import somwatch
from somwatch.detection.teaching import baseline_of, with_baselines
from somwatch.detection.verdicts import iso_time
from somwatch_service.baselines import as_baseline
from somwatch_service.store import Store, baselines
from somwatch_service.store.baseline_records import LearnedOffsets
from somwatch_service.worker import Worker
from tests.api.plant import as_csv, client_for, part, readings, run, scrape, shifted, sister
from tests.servers import redis_server, wait_for
from tests.store.plant import scored, send, serving


@pytest.fixture(scope="module")
def shared(tmp_path_factory, plant_model_path):
    with redis_server(tmp_path_factory.mktemp("redis")) as (url, _):
        store = Store.connect(url)
        store.models.seed("default", plant_model_path.read_bytes())
        with Worker(store), client_for(store) as client:
            yield store, client
        store.close()


def play(store, asset, recording, start, stop):
    send(store, asset, recording, slice(start, stop))
    return scored(store, asset, stop)


def in_force(store, asset, reply):
    """Wait until the worker has taken up the baseline that a reply says is current. Gives that."""
    assert reply.is_success, reply.text
    current = reply.json()["current"]
    wait_for(lambda: store.asset(asset).baseline_id == (current and current["id"]), "the baseline")
    return current


def collect(client, asset, count, **more):
    reply = client.post(f"/v1/baselines/{asset}", json={"next": count, **more})
    assert reply.status_code == 202, reply.text
    wait_for(lambda: entry(client, asset)["collection"]["collected"] == 0, "collecting to begin")
    return reply.json()["collection"]["id"]


def entry(client, asset):
    return client.get(f"/v1/baselines/{asset}").json()


def journal(client, asset):
    lines = client.get("/v1/history", params={"asset": asset, "baselines": True}).json()["baselines"]
    return [(line["action"], line["by"], line["reason"]) for line in reversed(lines)]


def test_a_new_sister_is_told_apart_given_a_baseline_and_can_have_it_undone(shared, plant_model):
    store, client = shared
    new, old = sister(), run("cavitation")
    play(store, "old", old, 0, 55)
    assert play(store, "new", new, 0, 150).verdict["baseline"] == "needed"
    assert "new" in client.get("/v1/baselines").json()["needed"]
    assert "old" not in client.get("/v1/baselines").json()["needed"]
    assert scrape(client)["asset_baseline_needed"]["new",] == 1
    assert entry(client, "new")["current"] is None  # nothing is learned unasked

    body = {"since": iso_time(new.times[0]), "by": "Ana", "reason": "=new pump"}
    own = in_force(store, "new", client.post("/v1/baselines/new", json=body))
    assert (own["by"], own["learned"]["rows"], own["until"]) == ("Ana", 150, iso_time(new.times[149]))
    assert own["learned"]["offsets"]["tank_level"] == pytest.approx(3, rel=0.1)
    assert "new" not in client.get("/v1/baselines").json()["needed"]
    verdict = play(store, "new", new, 150, 300).verdict
    assert (verdict["baseline"], verdict["alarms"]) == ("own", [])
    assert play(store, "old", old, 55, 100).verdict == plant_model.score(old)[-1]

    def classified(**extra):
        window = {"readings": readings(part(new, slice(300, 310)), **extra)}
        return client.post("/v1/classify", json=window).json()["results"][-1]["abnormal"]

    assert (classified(asset="new"), classified(asset="old"), classified()) == (False, True, True)

    undo = {"id": own["id"], "by": "Bo"}
    assert in_force(store, "new", client.delete("/v1/baselines/new", params=undo)) is None
    assert client.delete("/v1/baselines/new", params=undo).status_code == 404
    assert play(store, "new", new, 300, 400).verdict["alarms"]
    assert journal(client, "new") == [("baseline_set", "Ana", "=new pump"), ("baseline_undone", "Bo", "")]
    assert "baseline_set,Ana,'=new pump" in client.get("/v1/history.csv?baselines=true").text
    assert "baseline_set" not in client.get("/v1/history.csv").text + client.get("/v1/history").text


def test_a_file_serves_from_the_first_reading_and_the_fleets_faults_are_named(shared):
    store, client = shared
    file, name = as_csv(sister(rows=2000, seed=6)), "line 2/pump"
    first = client.put(f"/v1/baselines/{name}", content=file, params={"name": "new.csv"}).json()["current"]
    assert first["source"] == "new.csv"
    assert store.baselines.readings(first["id"]).values.size <= 25_000
    play(store, "witness", run(), 0, 1)  # the worker has taken up the first once it has a later one
    in_force(store, "witness", client.put("/v1/baselines/witness", content=as_csv(run())))
    leaking = sister(fault="seal_leak")
    play(store, name, leaking, 0, 540)
    assert client.get("/v1/alarms", params={"asset": name, "all": True}).json()["alarms"] == []
    assert play(store, name, leaking, 540, 600).verdict["fault"] == "seal_leak"

    second = in_force(store, name, client.put(f"/v1/baselines/{name}", content=as_csv(sister(rows=100))))
    assert client.delete(f"/v1/baselines/{name}", params={"id": first["id"]}).status_code == 409
    assert in_force(store, name, client.delete(f"/v1/baselines/{name}", params={"id": second["id"]})) == first
    client.delete(f"/v1/assets/{name}")
    assert entry(client, name)["current"] is None
    with pytest.raises(somwatch.InputError, match="no longer stored"):
        store.baselines.readings(first["id"])


def test_what_cannot_be_served_is_refused_with_the_cause(shared, monkeypatch):
    store, client = shared
    pump = sister(start=300, rows=400)
    play(store, "pump", pump, 0, 400)
    at = list(map(iso_time, pump.times))
    for body, status, cause in (
        ({"since": at[100], "until": at[50]}, 422, "must end after it begins"),
        ({"since": at[390]}, 422, "at least 20"),
        ({"until": at[0]}, 422, "No reading is in that period"),
        ({"since": at[300], "until": "2999-01-01T00:00"}, 422, "not ended yet"),
        ({"since": at[200]}, 409, "may have changed during the period"),
        ({}, 422, "Give one of"),
        ({"since": at[300], "next": 50}, 422, "Give one of"),
        ({"next": 5}, 422, "next"),
        ({"alarm": "0" * 16}, 404, "no alarm"),
    ):
        reply = client.post("/v1/baselines/pump", json=body)
        assert (reply.status_code, cause in reply.text) == (status, True), reply.text
    absurd, frozen = (as_csv(replace(pump, values=pump.values * factor)) for factor in (1e300, 0))
    for content in (b"", b"\xff\x00", b"a,b\n1,2\n", as_csv(part(pump, slice(5))), absurd, frozen):
        assert client.put("/v1/baselines/pump", content=content).is_client_error
    assert client.post("/v1/baselines/nobody", json={"next": 50}).status_code == 404
    monkeypatch.setattr(baselines, "MAX_ASSETS", 0)
    assert "which is the limit" in client.post("/v1/baselines/pump", json={"since": at[300]}).text
    assert journal(client, "pump") == []

    tokens = client_for(store, operate_token="operator-0123456789")
    tokens.headers["Authorization"] = "Bearer operator-0123456789"
    methods = ("GET", "POST", "PUT", "DELETE")
    assert [tokens.request(method, "/v1/baselines/pump").status_code for method in methods] == [
        200,
        *[403] * 3,
    ]


def test_a_taught_fault_becomes_a_baseline_only_by_force(shared):
    store, client = shared
    sick = sister(rows=100, start=100, fault="bearing_wear")
    play(store, "sick", sick, 0, 45)
    id_ = collect(client, "sick", 40)
    play(store, "sick", sick, 45, 100)
    assert "look like bearing_wear" in wait_for(lambda: entry(client, "sick")["collection"]["problem"])
    assert "did not become its baseline" in " ".join(client.get("/v1/status").json()["warnings"])
    assert client.delete("/v1/baselines/sick", params={"id": id_}).json()["collection"] is None
    assert client.get("/v1/status").json()["warnings"] == []

    period = {"since": iso_time(sick.times[60])}
    assert client.post("/v1/baselines/sick", json=period).status_code == 409
    assert client.post("/v1/baselines/sick", json=period | {"force": True}).status_code == 201
    done = ["baseline_collecting", "baseline_failed", "baseline_cancelled", "baseline_set"]
    assert [action for action, _, _ in journal(client, "sick")] == done


def test_collecting_outlasts_restarts_and_bursts_and_skips_unusable_readings(store, client, redis_url):
    pump = sister(rows=900, start=50)
    pump.values[120:150] = np.nan
    with Worker(store):
        play(store, "pump", pump, 0, 60)
        id_ = collect(client, "pump", 500, by="Ana")
        play(store, "pump", pump, 60, 100)
    assert entry(client, "pump")["collection"]["collected"] == 40
    with Worker(store), redis.Redis.from_url(redis_url) as raw:
        play(store, "pump", pump, 100, 800)
        wait_for(lambda: store.asset("pump").baseline_id == id_, "the baseline")
        assert play(store, "pump", pump, 800, 900).verdict["alarms"] == []
        wait_for(lambda: not raw.keys("*collect*"), "the collected rows to be deleted")
    assert store.baselines.readings(id_).values.tolist() == pump.values[np.r_[60:120, 150:590]].tolist()
    assert journal(client, "pump") == [("baseline_collecting", "Ana", ""), ("baseline_set", "Ana", "")]


def test_collecting_outlasts_a_model_whose_sensors_are_reordered(store, client):
    pump = sister(rows=300, start=50)
    other = somwatch.train(replace(pump, sensors=pump.sensors[::-1], values=pump.values[:, ::-1]))
    with Worker(store):
        play(store, "pump", pump, 0, 60)
        id_ = collect(client, "pump", 200, force=True)
        play(store, "pump", pump, 60, 250)
        serving(store, store.models.add("default", other.to_bytes(), activate=True))
        play(store, "pump", pump, 250, 300)
        wait_for(lambda: store.asset("pump").baseline_id == id_, "the baseline")
    assert store.baselines.readings(id_).values.tolist() == pump.values[60:260, ::-1].tolist()


def test_a_baseline_outlasts_a_restart_a_change_of_model_and_an_emptied_redis(
    store, client, redis_url, plant_model
):
    pump, healthy = sister(rows=800), sister(rows=300, seed=6)
    own = client.put("/v1/baselines/pump", content=as_csv(healthy)).json()["current"]
    for start, stop in ((0, 100), (100, 200)):
        with Worker(store):
            verdict = play(store, "pump", pump, start, stop).verdict
    learned = as_baseline(LearnedOffsets(**own["learned"]))
    assert learned.offset == pytest.approx(baseline_of(plant_model, healthy).offset, abs=1e-3)
    assert verdict == with_baselines(plant_model, {"default": learned}).score(pump)[199]

    # Trained on a third machine, so the old offsets would be wrong under it.
    third = shifted(sister(rows=1500, seed=8, start=1500), tank_level=-4)
    retrained = somwatch.train(replace(third, sensors=third.sensors[::-1], values=third.values[:, ::-1]))
    with Worker(store), redis.Redis.from_url(redis_url) as raw:
        serving(store, store.models.add("default", retrained.to_bytes(), activate=True))
        asset = play(store, "pump", pump, 200, 500)
        assert (asset.model, asset.baseline_id, asset.verdict["baseline"]) == ("default:2", own["id"], "own")
        learned = entry(client, "pump")["current"]["learned"]
        assert (learned["model"], learned["offsets"]["tank_level"]) == (
            "default:2",
            pytest.approx(7, rel=0.1),
        )
        assert client.get("/v1/alarms?all=true").json()["alarms"] == []

        raw.flushall()
        wait_for(lambda: store.health().ready and store.assets() and store.baselines.all(), "the restoring")
        assert play(store, "pump", pump, 500, 600).verdict["alarms"] == []
        store.models.add("default", plant_model.to_bytes(), activate=True)
        wait_for(lambda: store.asset("pump").baseline_id is None)
    assert any("baseline of pump is not in force" in warning for warning in store.health().warnings)

import json
from dataclasses import replace

import pytest

import somwatch
from somwatch_service import demo_plant
from somwatch_service.api import limits
from somwatch_service.store import Store, Unavailable
from tests.api.plant import client_for, feed, readings, run


@pytest.fixture
def store(plant_model_path):
    store = Store.in_memory()
    store.models.seed("default", plant_model_path.read_bytes())
    return store


def ask(client, rows, **params):
    reply = client.post("/v1/classify", content=json.dumps({"readings": rows}), params=params)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_one_reading_from_a_steady_fault_gets_its_name(client):
    reading = readings(run("cavitation"))[-1]
    del reading["time"]
    (verdict,) = ask(client, [reading])["results"]
    assert (verdict["fault"], verdict["abnormal"]) == ("cavitation", True)
    assert client.get("/v1/assets").json()["assets"] == []


def test_every_way_in_gives_the_verdicts_of_the_python_api(client, plant_model):
    recording = run("cavitation")
    wanted = plant_model.score(recording).to_dicts()
    assert (
        list(wanted[0]) == client.get("/openapi.json").json()["components"]["schemas"]["Verdict"]["required"]
    )
    plain = readings(recording)
    assert ask(client, plain)["results"] == wanted
    assert ask(client, plain, model="default")["results"] == wanted
    assert ask(client, [dict(reversed(row.items())) for row in plain])["results"] == wanted
    assert (
        ask(client, [{name: str(value) for name, value in row.items()} for row in plain])["results"] == wanted
    )
    dated = [{**row, "time": verdict["time"]} for row, verdict in zip(plain, wanted, strict=True)]
    assert ask(client, dated)["results"] == wanted


def test_the_stream_gives_the_same_verdict(client, worker):
    assert (
        feed(client, "pump", "cavitation")["verdict"]
        == ask(client, readings(run("cavitation")))["results"][-1]
    )


def test_interleaved_assets_are_separate_windows(client):
    healthy, faulty = readings(run(), asset="a"), readings(run("cavitation"), asset="b")
    results = ask(client, [row for pair in zip(healthy, faulty, strict=True) for row in pair])["results"]
    assert results[0::2] == ask(client, healthy)["results"]
    assert results[1::2] == ask(client, faulty)["results"]


def test_telegrafs_metrics_of_one_time_are_one_reading_whatever_their_qualities(client):
    (reading,) = readings(run())[:1]
    time, bad = reading.pop("time"), demo_plant.SENSORS[0]
    metrics = [
        {
            "name": "opcda",
            "timestamp": time,
            "fields": {sensor: value, "Quality": 0 if sensor == bad else 192},
        }
        for sensor, value in reading.items()
    ]
    reply = client.post("/v1/classify", json={"metrics": metrics}).json()
    assert reply == ask(client, [reading | {"time": time, bad: None}])


def test_missing_and_extra_sensors_are_reported(client):
    reading, sensor = readings(run())[0], demo_plant.SENSORS[0]
    reading["mystery"] = reading.pop(sensor)
    reply = ask(client, [reading])
    assert reply["results"][0]["state"] == "normal"
    assert sensor in " ".join(reply["notes"])
    assert "mystery" in " ".join(reply["notes"])


@pytest.mark.parametrize("absent", [None, float("nan"), float("inf")])
def test_a_reading_with_no_usable_value_has_no_verdict_and_a_reason(client, absent):
    (verdict,) = ask(client, [dict.fromkeys(demo_plant.SENSORS, absent)])["results"]
    assert (verdict["state"], verdict["score"], verdict["reason"]) == ("no_data", None, "no_usable_sensor")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b'{"readings": [{"\\ud800": 1}]}', "not JSON"),
        (b'{"x": ' + b"[" * 20_000, "not JSON"),
        (b'{"readings": [[1, 2, 3]]}', "must have the form"),
        (b'{"readings": [{"time": "teatime"}]}', "teatime"),
        (b'{"readings": [{"time": 1}, {}]}', "Reading 2"),
        (b'{"readings": [{"asset": []}]}', "asset name"),
        (b'{"readings": [{"mystery": 1}]}', "sensor"),
        (b'{"readings": [{}]}', "sensor"),
    ],
    ids=range(10),
)
def test_a_malformed_request_is_refused_with_its_cause(client, body, cause):
    ask(client, readings(run())[:1])
    reply = client.post("/v1/classify", content=body)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_too_many_readings_are_refused(client):
    assert client.post("/v1/classify", json={"readings": [{}] * (limits.READINGS + 1)}).status_code == 413
    sparse = [{f"s{index}": 1} for index in range(3000)]
    assert client.post("/v1/classify", json={"readings": sparse}).status_code == 413


def test_requests_outlast_redis(client, store, monkeypatch):
    rows = readings(run())
    wanted = ask(client, rows)["results"]
    calls = []

    def unavailable():
        calls.append(1)
        raise Unavailable("Redis is down.")

    monkeypatch.setattr(store.models, "load", unavailable)
    assert ask(client, rows[:1])["results"] == wanted[:1]
    assert ask(client, [{**rows[0], "extra": 1}])["results"] == wanted[:1]
    assert calls


def test_any_text_can_name_a_sensor_and_an_asset_gets_its_own_model(client, store):
    names = ('6" valve', "a\\b", "température", *demo_plant.SENSORS[3:])
    normal = replace(demo_plant.simulate(None, rows=600).recording, sensors=names)
    store.models.add("odd", somwatch.train(normal).to_bytes())
    store.models.assign("odd-*", "odd")
    rows = readings(normal)[:2]
    assert ask(client, rows, model="odd")["notes"] == []
    assert ask(client, [{**row, "asset": "odd-1"} for row in rows]) == ask(client, rows, model="odd")
    mixed = [{**rows[0], "asset": "odd-1"}, {**rows[1], "asset": "other"}]
    assert "different models" in client.post("/v1/classify", json={"readings": mixed}).json()["detail"]


def test_without_a_model_it_says_so():
    reply = client_for(Store.in_memory()).post("/v1/classify", json={"readings": [{"flow": 1}]})
    assert reply.status_code == 404
    assert "model" in reply.json()["detail"]

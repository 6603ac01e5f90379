import pytest

import somwatch
from somwatch_service import demo_plant
from somwatch_service.api import classify
from somwatch_service.worker import Worker
from tests.api.plant import feed, hot_day, readings, run, scrape, weather_model
from tests.store.plant import scored, send


@pytest.fixture(scope="module")
def untaught():
    """The file of a model that knows normal operation only."""
    history = [recording for recording in demo_plant.history() if set(recording.labels) == {"normal"}]
    return somwatch.train(history).to_bytes()


def name_given(client):
    reply = client.post("/v1/classify", json={"readings": readings(run("cavitation"))[-10:]})
    return reply.json()["results"][-1]["fault"]


def test_upload_activate_and_roll_back(client, untaught, monkeypatch):
    monkeypatch.setattr(classify, "RECHECK_S", 60)
    added = client.post("/v1/models/default/versions", content=untaught, params={"by": "Ana"})
    assert (added.status_code, added.json()["version"], added.json()["by"]) == (201, 2, "Ana")
    assert name_given(client) == "cavitation"
    assert client.get("/v1/models/default/versions/2/file").content == untaught
    assert "cavitation" in client.get("/v1/models/default/versions/2/comparison").json()["lost_faults"]

    client.post("/v1/models/default/activate", json={"version": 2, "force": True})
    assert name_given(client) == "unknown"
    assert client.delete("/v1/models/default/versions/2").is_client_error

    assert client.post("/v1/models/default/rollback").json()["version"] == 1
    assert name_given(client) == "cavitation"
    assert client.delete("/v1/models/default/versions/2").status_code == 204
    (model,) = client.get("/v1/models").json()["models"]
    assert (model["active"], len(model["versions"])) == (1, 1)


def test_a_damaged_file_is_refused_and_the_running_model_stays(client, untaught):
    for content in (b"", b"not a model", untaught[: len(untaught) // 2]):
        reply = client.post("/v1/models/default/versions", content=content, params={"activate": True})
        assert reply.status_code == 422
    assert name_given(client) == "cavitation"


def test_a_description_holds_the_whole_map(client, plant_model):
    described = client.get("/v1/models/default/versions/active").json()
    units = len(plant_model.map.weights)
    per_unit = ("positions", "neighbours", "labels", "clusters", "hits", "u_matrix", "values")
    assert {len(described["map"][name]) for name in per_unit} == {units}
    assert set(described["map"]["labels"]) == {"normal", *demo_plant.FAULTS}
    assert described["units"] == dict(demo_plant.UNITS)
    assert described["regions"]


def test_an_assigned_model_scores_its_assets(client, untaught, request):
    client.post("/v1/models/spare/versions", content=untaught)
    assert client.put("/v1/assignments/fan*", json={"model": "nothing"}).status_code == 404
    assert client.put("/v1/assignments/fan*", json={"model": "spare"}).status_code == 204
    request.getfixturevalue("worker")
    assert (feed(client, "fan 1")["model"], feed(client, "pump")["model"]) == ("spare:1", "default:1")


def test_teaching_makes_a_candidate_and_activates_nothing(client, untaught, request):
    client.post("/v1/models/default/versions", content=untaught, params={"activate": True, "force": True})
    alarm = request.getfixturevalue("alarm")
    assert alarm["kind"] == "unknown"

    reply = client.post(
        f"/v1/alarms/{alarm['id']}/teach", json={"label": "starved", "advice": "Check the inlet."}
    )
    assert reply.status_code == 201, reply.text
    assert reply.json()["comparison"]["new_faults"] == ["starved"]
    assert name_given(client) == "unknown"

    client.post("/v1/models/default/activate", json={"version": reply.json()["candidate"]["version"]})
    assert name_given(client) == "starved"


def test_a_description_says_what_the_model_can_see_and_a_hot_day_is_not_plain_health(store, client):
    model = weather_model()
    store.models.add("default", model.to_bytes(), activate=True)
    described = client.get("/v1/models/default/versions/active").json()
    assert described["smallest_change"] == model.smallest_change
    assert described["smallest_change"]["vibration"] > 0
    assert described["smallest_change"]["coolant_temp"] is None
    assert (described["unwatched"], described["conditions"]) == (["tank_level"], ["coolant_temp"])
    assert described["local_models"] >= 1
    assert [upset["sensor"] for upset in described["summary"]["upsets"]] == ["vibration"]

    with Worker(store):
        for asset, recording in (("a mild day", run()), ("hot day", hot_day())):
            send(store, asset, recording)
            scored(store, asset, len(recording))
        fleet, metrics = client.get("/v1/assets").json(), scrape(client)
    assert [(asset["asset"], asset["verdict"]["unfamiliar"]) for asset in fleet["assets"]] == [
        ("hot day", "coolant_temp"),
        ("a mild day", None),
    ]
    assert {state: count for state, count in fleet["states"].items() if count} == {
        "unfamiliar": 1,
        "normal": 1,
    }
    assert metrics["assets"] == {(state,): count for state, count in fleet["states"].items()}
    assert metrics["asset_unfamiliar"] == {("hot day", "coolant_temp"): 1}

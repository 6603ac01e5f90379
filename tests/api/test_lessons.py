"""Teaching that can be trusted."""

from dataclasses import replace

import pytest

import somwatch
from somwatch.alarms import Action
from somwatch.recordings.tags import TagMap
from somwatch_service.demo_plant import simulate
from somwatch_service.store import Store, catalog
from somwatch_service.worker import Worker
from tests.api.plant import part, shifted, sister, small_model
from tests.servers import wait_for
from tests.store.plant import history, run_of, scored, send, serving


@pytest.fixture
def small():
    return small_model()


@pytest.fixture
def store(redis_url, small):
    store = Store.connect(redis_url)
    store.models.seed("small", small.to_bytes())
    yield store
    store.close()


def alarm_of(store, asset, recording):
    send(store, asset, recording)
    scored(store, asset, len(recording))
    (alarm,) = [alarm for alarm in store.alarms.open() if alarm.asset == asset and alarm.active]
    return alarm.id


def teach(client, alarm, label):
    reply = client.post(f"/v1/alarms/{alarm}/teach", json={"label": label})
    assert reply.status_code == 201, reply.text
    return reply.json()


def listed(client):
    return next(model for model in client.get("/v1/models").json()["models"] if model["name"] == "small")


def activate(client, version, **more):
    return client.post("/v1/models/small/activate", json={"version": version, **more})


def last_change(client):
    return client.get("/v1/models").json()["changes"][-1]["what"]


def test_a_fault_taught_as_normal_is_activated_only_by_force_and_rolled_back_once(store, client, worker):
    run = simulate("motor_overheating", rows=450, onset=50, ramp=200, seed=3).recording
    taught = teach(client, alarm_of(store, "pump", run), "normal")
    assert "motor_overheating" in taught["comparison"]["losses"][0]
    assert not taught["lessons"][0]["suits_baseline"]
    refusal = activate(client, 2)
    assert (refusal.status_code, listed(client)["active"]) == (409, 1)
    assert taught["comparison"]["losses"][0] in refusal.json()["detail"]
    file = client.get("/v1/models/small/versions/2/file").content
    assert client.post("/v1/models/small/versions?activate=true", content=file).status_code == 409
    assert activate(client, 2, force=True).json()["version"] == 2
    assert last_change(client) == "activated small:2, although it is worse"

    assert activate(client, 1, force=True).is_success  # so that there are two versions to go back through
    rollback = "/v1/models/small/rollback"
    assert [client.post(rollback, json={"version": 2}).json()["version"] for _ in range(2)] == [2, 2]
    assert last_change(client) == "rolled back small:1 to small:2"
    assert [client.post(rollback, json=body).status_code for body in (None, {"version": 3})] == [409, 409]
    assert client.post(rollback, json={"version": 1}).json()["version"] == 1


def test_an_overhaul_is_offered_as_a_baseline_and_later_faults_are_taught_without_it(store, client, worker):
    pump = sister(rows=500, start=100, fault="cavitation")
    alarm = alarm_of(store, "pump", part(pump, slice(300)))
    taught = teach(client, alarm, "normal")
    assert taught["lessons"][0]["suits_baseline"]
    assert "make the episode its baseline" in taught["notes"][0]
    assert client.post("/v1/baselines/other", json={"alarm": alarm}).status_code == 422
    assert client.post("/v1/baselines/pump", json={"alarm": alarm}).status_code == 201
    assert (listed(client)["active"], listed(client)["lessons"]) == (1, [])

    wait_for(lambda: store.asset("pump").baseline_id)
    send(store, "pump", pump, slice(300, None))
    scored(store, "pump", 500)
    assert not store.alarms.get(alarm).active
    (fault,) = [found for found in store.alarms.open() if found.active]
    candidate = store.models.load("small", teach(client, fault.id, "cavitation")["candidate"]["version"])[1]
    on_a_sister = simulate("cavitation", rows=500, onset=440, ramp=0, seed=5).recording
    assert candidate.score(on_a_sister)[-1]["fault"] == "cavitation"


def test_a_false_alarm_of_14_hours_is_taught_whole(store, client, worker, small):
    run = simulate(rows=100 + 14 * 60, seed=40).recording
    for start in (100, 380, 660):  # a day that grows hotter
        run = shifted(run, start, inlet_temp=2)
    taught = teach(client, alarm_of(store, "pump", run), "normal")
    assert not store.models.load("small", 2)[1].score(run).alarms.any()
    assert not any("outlasted" in note for note in taught["notes"])
    assert somwatch.teach(small, part(run, slice(300)), "normal").score(run).alarms.any()


def test_in_a_flood_evidence_is_short_and_the_teacher_is_told(store, client, monkeypatch):
    monkeypatch.setattr("somwatch_service.worker.pressure.LONG_AT_ONCE", 1)
    with Worker(store):
        first, second = (alarm_of(store, asset, sister(start=100)) for asset in "ab")
    assert [len(store.alarms.evidence(id_).trail.times) > 300 for id_ in (first, second)] == [True, False]
    assert "outlasted its evidence" in teach(client, second, "normal")["notes"][-1]


def test_lessons_add_up_under_one_spelling_and_can_be_corrected(store, client, worker):
    faults = ("cavitation", "seal_leak", "motor_overheating")
    first, second, third = (alarm_of(store, fault, run_of(fault, rows=200)) for fault in faults)

    def known(taught):
        return set(taught["candidate"]["faults"]) - {"motor_overheating"}

    assert known(teach(client, first, "starved")) == {"starved"}
    assert known(teach(client, second, "leak")) == {"starved", "leak"}
    assert known(teach(client, first, "cavitation")) == {"leak", "cavitation"}
    taught = teach(client, third, " Motor Overheating")
    assert known(taught) == {"leak", "cavitation"}
    assert [lesson["label"] for lesson in taught["lessons"]] == ["leak", "cavitation", "motor_overheating"]

    assert activate(client, 4, force=True).is_success  # the version before the last lesson
    assert [lesson["alarm"] for lesson in listed(client)["lessons"]] == [third]
    assert [client.delete(f"/v1/alarms/{third}/teach").status_code for _ in range(2)] == [204, 404]
    assert listed(client)["lessons"] == []


def test_no_number_of_lessons_prunes_an_administrators_version(store, client, worker, small, monkeypatch):
    monkeypatch.setattr(catalog, "VERSIONS_KEPT", 2)
    for number in range(2):
        store.models.add("small", replace(small, advice={"note": str(number)}).to_bytes())
    alarm = alarm_of(store, "pump", run_of("cavitation", rows=200))
    for number in range(3):
        teach(client, alarm, f"fault {number}")
    assert [version["version"] for version in listed(client)["versions"]] == [1, 2, 3, 5, 6]
    client.delete("/v1/models/small/versions/6")
    assert listed(client)["lessons"] == []


def test_a_model_that_would_blind_a_live_asset_is_refused_by_every_route(store, client, monkeypatch):
    run = run_of(None, rows=300)
    foreign = somwatch.train(run.values[:, :3], sensors=["x", "y", "z"]).to_bytes()
    with Worker(store):
        send(store, "pump", run)
        scored(store, "pump", 300)
    client.post("/v1/models/fans/versions", content=foreign)
    for reply in (
        client.post("/v1/models/small/versions?activate=true&force=true", content=foreign),
        activate(client, 2, force=True),
        client.post("/v1/models/fans/default"),
        client.put("/v1/assignments/p*", json={"model": "fans"}),
    ):
        assert (reply.status_code, "shares no sensor with the live readings of 'pump'" in reply.text) == (
            422,
            True,
        )
    with pytest.raises(somwatch.InputError, match="shares no sensor"):
        store.models.seed("small", somwatch.train(run.values[:, :2]).to_bytes())
    assert store.models.for_asset("pump")[0].label == "small:1"
    assert client.put("/v1/assignments/fan*", json={"model": "fans"}).is_success

    quiet = replace(store.asset("pump"), silent=True)  # as after its tags have been renamed
    monkeypatch.setattr(store.models, "_assets", lambda: [quiet])
    assert [activate(client, 2, force=force).status_code for force in (False, True)] == [409, 200]


def test_sensor_alarms_stay_when_the_sensors_are_reordered(store, worker):
    run = simulate(rows=1000, seed=8).recording
    reordered = somwatch.train(replace(run, sensors=run.sensors[::-1], values=run.values[:, ::-1]))
    run.values[50:, [1, 5]] = run.values[50, [1, 5]]
    alarm = store.alarms.act(alarm_of(store, "pump", part(run, slice(150))), Action.ACK, "ann")
    assert len(alarm.sensors) == 2
    before = history(store)
    serving(store, store.models.add("small", reordered.to_bytes(), activate=True))
    send(store, "pump", run, slice(150, 300))
    assert scored(store, "pump", 300).model == "small:2"
    assert history(store) == before


def test_a_model_trained_again_without_the_mapping_of_tags_is_refused(store, client, small):
    store.models.seed("small", small.with_tags(TagMap("{asset}.{sensor}")).to_bytes())
    with Worker(store):
        send(store, "pump", run_of(None, rows=30))
        scored(store, "pump", 30)
    reply = activate(client, 1, force=True)
    assert (reply.status_code, "somwatch tags" in reply.text) == (422, True)
    assert store.models.for_asset("pump")[0].label == "small:2"


def test_a_label_with_a_control_character_is_refused(client, alarm):
    for label in ("worn\nseal", "\x1b[2J", "a\x00b", "a\u2028b", "a\u202eb"):
        reply = client.post(f"/v1/alarms/{alarm['id']}/teach", json={"label": label})
        assert (reply.status_code, "control character" in reply.text) == (422, True)

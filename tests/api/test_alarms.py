import csv
import io
import json
from operator import itemgetter

import redis

from somwatch_service import demo_plant
from somwatch_service.api.readings import parse_readings
from tests.api.plant import ROWS, client_for, feed, feed_fault, readings, run
from tests.servers import wait_for


def act(client, alarm, action, **details):
    return client.post(f"/v1/alarms/{alarm['id']}/{action}", json=details or None)


def test_an_alarm_says_what_is_wrong_and_keeps_its_evidence(client, alarm):
    assert (alarm["kind"], alarm["fault"], alarm["state"]) == ("fault", "cavitation", "unacknowledged")
    assert "cavitation" in alarm["message"]
    assert alarm["advice"] == demo_plant.ADVICE["cavitation"]
    assert client.get(f"/v1/alarms/{alarm['id']}").json() == alarm

    path = f"/v1/alarms/{alarm['id']}/evidence"
    evidence = client.get(path).json()
    worst = evidence["trend"]["sensors"][0]
    assert worst["sensor"] == alarm["blame"][0]["sensor"]
    assert worst["unit"] == demo_plant.UNITS[worst["sensor"]]
    assert len(worst["actual"]) == len(evidence["trend"]["bmu"]) == len(evidence["during"])
    assert set(evidence["during"]) == {False, True}
    assert len(client.get(path, params={"sensor": "*"}).json()["trend"]["sensors"]) == len(demo_plant.SENSORS)
    assert client.get(path, params={"sensor": "mystery"}).status_code == 404


def test_actions_are_recorded_with_who_and_why(client, alarm):
    assert act(client, alarm, "ack").json()["state"] == "acknowledged"
    assert act(client, alarm, "unack", by="Ana").json()["state"] == "unacknowledged"
    assert act(client, alarm, "shelve", by="Ana").status_code == 422
    assert "Content-Type" in client.post(f"/v1/alarms/{alarm['id']}/ack", content=b"{}").json()["detail"]
    assert act(client, alarm, "shelve", by="Ben", reason="parts due", duration_s=600).json()["shelved_until"]
    assert act(client, alarm, "ack", by="Ana").status_code == 409

    events = client.get("/v1/history", params={"alarm": alarm["id"]}).json()["events"]
    assert [(event["action"], event["by"], event["reason"], event["refused"]) for event in events[:4]] == [
        ("ack", "Ana", "", True),
        ("shelve", "Ben", "parts due", False),
        ("unack", "Ana", "", False),
        ("ack", "anonymous", "", False),
    ]
    for wanted, count in (
        ({"by": "Ana"}, 2),
        ({"action": "shelve"}, 1),
        ({"until": "2000-01-01T00:00:00"}, 0),
    ):
        assert len(client.get("/v1/history", params=wanted).json()["events"]) == count


def test_lists_are_filtered_and_paged(client, alarm):
    second = feed_fault(client, "fan", "bearing_wear")
    first = client.get("/v1/alarms", params={"limit": 1}).json()
    rest = client.get("/v1/alarms", params={"cursor": first["next"]}).json()
    assert (
        first["alarms"] + rest["alarms"] == sorted([alarm, second], key=itemgetter("raised_at", "id"))[::-1]
    )
    assert rest["next"] is None
    assert client.get("/v1/alarms", params={"fault": "cavitation", "all": True}).json()["alarms"] == [alarm]
    assert client.get("/v1/alarms", params={"cursor": "nonsense"}).status_code == 422
    assert {row["asset"] for row in client.get("/v1/performance").json()["frequent"]} == {"fan", "pump"}


def test_the_export_spans_pages_and_holds_no_formulas(client, worker, monkeypatch):
    alarm = feed_fault(client, "=1+1")
    act(client, alarm, "ack", by="@Ana", reason='one, "two"\nthree')
    act(client, alarm, "unack")
    events = client.get("/v1/history").json()["events"]
    monkeypatch.setattr("somwatch_service.api.history.MAX_PAGE", 2)
    rows = list(csv.DictReader(io.StringIO(client.get("/v1/history.csv").text)))
    assert [row["action"] for row in rows] == [event["action"] for event in events]
    assert (rows[1]["asset"], rows[1]["by"], rows[1]["reason"]) == ("'=1+1", "'@Ana", 'one, "two"\nthree')


def test_the_fleet_is_worst_first_and_an_asset_can_be_retired(client, worker):
    feed(client, "a")
    alarm = feed_fault(client, "line 1/pump")
    assert [asset["asset"] for asset in client.get("/v1/assets").json()["assets"]] == ["line 1/pump", "a"]
    path = "/v1/assets/line%201%2Fpump"
    asset = wait_for(lambda: len((found := client.get(path).json())["trend"]["t"]) == ROWS and found)
    assert asset["alarms"] == [alarm]
    assert asset["trend"]["bmu"][-1] == asset["verdict"]["bmu"]

    assert client.delete(path, params={"by": "Ana"}).status_code == 202
    wait_for(lambda: client.get(path).status_code == 404, "the asset to go")
    assert client.get("/v1/alarms").json()["alarms"] == []


def test_telegraf_tags_are_assembled_into_readings(client, worker):
    rows = readings(run())[:3]
    metrics = [
        {
            "name": "opcua",
            "tags": {"asset": "pump", "id": f"ns=2;s={sensor}"},
            "fields": {sensor: row[sensor], "Quality": "OK (0x0)"},
            "timestamp": int(row["time"]),
        }
        for row in rows
        for sensor in demo_plant.SENSORS
    ]
    metrics[-1]["fields"].update(
        {demo_plant.SENSORS[-1]: 0, "Quality": "StatusBadSensorFailure (0x808C0000)"}
    )
    rows[-1][demo_plant.SENSORS[-1]] = None
    assert client.post("/v1/readings", json={"metrics": metrics}).json() == {"accepted": 3}
    asset = wait_for(lambda: (found := client.get("/v1/assets/pump").json()).get("readings") == 3 and found)
    assert asset["verdict"] == client.post("/v1/classify", json={"readings": rows}).json()["results"][-1]


def test_a_single_telegraf_metric_names_its_value_by_its_tag_or_itself():
    metric = {"name": "flow", "fields": {"value": 1.5}, "timestamp": 1740816000000}
    assert parse_readings(json.dumps(metric).encode())[0]["flow"] == 1.5
    assert parse_readings(json.dumps({**metric, "tags": {"sensor": "level"}}).encode())[0]["level"] == 1.5


def test_event_listeners_are_limited(store, monkeypatch):
    monkeypatch.setattr("somwatch_service.api.limits.EVENT_LISTENERS", 0)
    assert client_for(store).get("/v1/events").status_code == 429


def test_a_bad_request_writes_nothing(client, redis_url):
    good = readings(run())[0]
    assert client.post("/v1/readings", json={"readings": [good, {**good, "time": "soon"}]}).status_code == 422
    assert client.post("/v1/readings", json={"readings": [{**good, "asset": "x" * 201}]}).status_code == 422
    assert (
        client.post("/v1/readings", json={"readings": [good]}, params={"stream": "other"}).status_code == 404
    )
    with redis.from_url(redis_url) as server:
        assert server.xlen("somwatch:readings") == server.exists("other") == 0


def test_dead_letters_are_listed_with_their_reason(client, worker, redis_url):
    with redis.from_url(redis_url) as server:
        server.xadd("somwatch:readings", {"data": "{not json"})
    (letter,) = wait_for(lambda: client.get("/v1/dead-letters").json()["dead_letters"])
    assert "JSON" in letter["reason"]


def test_the_slower_of_two_operators_is_told_what_the_other_did(client, worker):
    alarm = feed_fault(client, "pump")
    url, seen = f"/v1/alarms/{alarm['id']}", {"revision": alarm["revision"]}
    won = client.post(f"{url}/shelve", json={"by": "Ana", "reason": "fitter", "duration_s": 600, **seen})
    lost = client.post(f"{url}/suppress", json={"by": "Ben", **seen})
    assert (won.status_code, lost.status_code) == (200, 409)
    assert "Ana shelved it (fitter)" in lost.json()["detail"]
    assert client.get(url).json()["revision"] == won.json()["revision"]
    assert client.post(f"{url}/suppress", json={"revision": won.json()["revision"]}).is_success


def test_the_rate_of_alarms_is_over_the_time_that_the_service_has_existed(client, worker):
    feed_fault(client, "pump")
    figures = client.get("/v1/performance", params={"hours": 720}).json()
    assert (figures["announced"], figures["per_hour"]) == (1, 6)

import re
import subprocess
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from somwatch_service import metrics as exporter
from somwatch_service.store import DEFAULT_STREAM, Store
from somwatch_service.worker import Worker
from tests.api.plant import ROWS, client_for, feed, feed_fault, readings, run, scrape
from tests.servers import redis_server, wait_for


def test_an_alarm_is_active_until_it_is_shelved(client, alarm):
    key = ("pump", "cavitation", "fault")
    metrics = scrape(client)
    assert metrics["alarm_active"] == metrics["alarm_unacknowledged"] == {key: 1}
    assert metrics["readings_total"] == {("somwatch:readings",): ROWS}
    assert metrics["asset_score"]["pump",] > 1

    client.post(f"/v1/alarms/{alarm['id']}/ack")
    assert scrape(client)["alarm_active"] == {key: 1}
    assert "alarm_unacknowledged" not in scrape(client)

    client.post(f"/v1/alarms/{alarm['id']}/shelve", json={"duration_s": 600})
    assert "alarm_active" not in scrape(client)
    assert scrape(client)["alarms_open"]["fault", "shelved"] == 1


def test_promtool_accepts_them_whatever_an_asset_is_called(client, worker, require):
    name = 'pömp "3" \\n} 1'
    feed_fault(client, name)
    assert (name, "cavitation", "fault") in scrape(client)["alarm_active"]
    text = client.get("/metrics").content
    check = subprocess.run([require("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert check.returncode == 0, check.stderr


def test_every_metric_is_documented(client):
    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    names = re.findall(r"# TYPE somwatch_(\w+)", client.get("/metrics").text)
    assert "alarm_active" in names
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_cap_keeps_the_worst_assets_and_replicas_agree(client, store, alarm):
    feed(client, "a")
    capped = scrape(client_for(store, metrics_max_assets=1))
    assert list(capped["asset_score"]) == [("pump",)]
    assert capped["metrics_omitted_series"] == {(): 1}
    assert capped["assets"]["normal",] == 1
    assert capped["readings_total"] == scrape(client)["readings_total"]


def test_no_flood_leaves_a_fault_or_another_kind_out(client, store, worker, monkeypatch):
    monkeypatch.setattr(exporter, "ALARM_SERIES", 1)
    for asset in ("first", "second", "third"):
        store.append([reading | {"vibration": None} for reading in readings(run(), asset=asset)])
    wait_for(lambda: len(store.alarms.open()) == 3, "the sensor alarms")
    for asset in ("pump", "fan"):
        feed_fault(client, asset)
    metrics = scrape(client)
    for series in (metrics["alarm_active"], metrics["alarm_unacknowledged"]):
        assert sorted(kind for _, _, kind in series) == ["fault", "fault", "sensor"]
    assert metrics["metrics_omitted_series"] == {(): 4}


def test_it_is_ready_only_with_a_worker(client, request):
    assert client.get("/readyz").status_code == 503
    assert scrape(client)["worker_up"] == {("somwatch:readings",): 0}
    request.getfixturevalue("worker")
    wait_for(lambda: client.get("/readyz").status_code == 200, "readiness")
    assert scrape(client)["ready"] == {(): 1}


def test_without_a_worker_an_asset_is_not_watched(client, store):
    with Worker(store):
        assert feed(client, "pump")["watched"]
    states = client.get("/v1/assets").json()["states"]
    assert (states["not_watched"], states["normal"]) == (1, 0)
    assert client.get("/v1/assets/pump").json()["watched"] is False
    metrics = scrape(client)
    assert (metrics["assets"]["not_watched",], metrics["assets"]["normal",]) == (1, 0)
    assert "asset_score" not in metrics


def test_a_worker_that_holds_the_stream_but_has_fallen_behind_watches_nothing(client, store):
    with Worker(store):
        feed(client, "pump")
    lease, asset = store.lease(DEFAULT_STREAM, "behind", 60), store.asset("pump")
    assert lease.acquire()
    assert store.asset("pump").watched
    commit = lease.begin()
    commit.live([replace(asset, watched=True, heard_at=asset.heard_at - timedelta(hours=1))])
    lease.finish(commit)
    assert not store.asset("pump").watched


def test_a_dead_redis_shows_everywhere_and_its_password_nowhere(tmp_path):
    with redis_server(tmp_path, "--requirepass", "sesame") as (url, _):
        client = client_for(Store.connect(url.replace("//", "//:sesame@")))
        assert scrape(client)["redis_up"] == {(): 1}
    statuses = {"/healthz": 200, "/readyz": 503, "/metrics": 200, "/v1/status": 200, "/v1/alarms": 503}
    for path, status in {**statuses, "/v1/assets": 503, "/v1/history.csv": 503}.items():
        reply = client.get(path)
        assert (path, reply.status_code) == (path, status)
        assert "sesame" not in reply.text
    assert scrape(client)["redis_up"] == scrape(client)["ready"] == {(): 0}
    assert client.get("/v1/status").json()["redis_up"] is False

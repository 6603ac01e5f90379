"""Teaching, and learning a baseline, from a period that is days old and has long been thinned."""

from dataclasses import replace

import numpy as np
import pytest

from somwatch.detection.verdicts import iso_time
from somwatch_service.store import Retention, Store
from somwatch_service.worker import Worker, trend_writer
from tests.api.plant import client_for, sister, small_model
from tests.api.test_trends import DAY, START, pump, trend
from tests.servers import wait_for
from tests.store.plant import scored, send


@pytest.fixture
def site(redis_url, monkeypatch):
    """It keeps a tenth of the usual trend."""
    monkeypatch.setattr(trend_writer, "MOST_BYTES", 400_000)
    store = Store.connect(redis_url, retention=Retention(evidence=0))
    store.models.seed("default", small_model().to_bytes())
    with Worker(store), client_for(store) as client:
        yield store, client
    store.close()


def period(since, until):
    return {"since": iso_time(since), "until": iso_time(until)}


def test_a_fault_taught_from_a_period_days_old_is_afterwards_named(site):
    store, client = site
    run, episode = pump(10 * 1440), slice(2 * 1440, 2 * 1440 + 240)
    run.values[episode] = pump(240, fault="cavitation", seed=4).values
    send(store, "pump", run)
    scored(store, "pump", len(run))
    for alarm in store.alarms.open():  # with it goes its evidence
        client.post(f"/v1/alarms/{alarm.id}/ack", json={"by": "ann"}).raise_for_status()
    marked = period(run.times[episode.start], run.times[episode.stop])
    (mark,) = client.get("/v1/assets/pump/trend", params=marked).json()["marks"]
    wait_for(lambda: client.get(f"/v1/alarms/{mark['alarm']}/evidence").status_code == 404)

    def teach(label, **more):
        return client.post("/v1/assets/pump/teach", json=marked | {"label": label} | more)

    assert "looks like normal" in teach("leak", **period(START + 5 * DAY, START + 7 * DAY)).text
    assert "No reading is in that period" in teach("leak", **period(START - DAY, START)).text
    taught = teach("cavitation").raise_for_status().json()
    model = store.models.load("default", taught["candidate"]["version"])[1]
    for seed in range(3):
        verdicts = model.score(pump(600, fault="cavitation", onset=400, seed=20 + seed))
        assert not verdicts.alarms[:400].any()
        assert np.mean(verdicts.alarm_fault[430:] == model.faults.index("cavitation")) > 0.95
    (lesson,) = taught["lessons"]
    assert client.delete(f"/v1/alarms/{lesson['alarm']}/teach").status_code == 204


def test_a_baseline_from_a_period_days_old_quietens_a_sister_and_still_catches_a_fault(site):
    store, client = site
    run = sister(rows=10 * 1440 + 1500, fault="motor_overheating")
    run, known = replace(run, times=START + 60.0 * np.arange(len(run))), 10 * 1440
    send(store, "sister", run, slice(known))
    assert scored(store, "sister", known).verdict["alarms"]

    marked = period(START + DAY, START + 4 * DAY)
    own = client.post("/v1/baselines/sister", json=marked).raise_for_status().json()["current"]
    wait_for(lambda: store.asset("sister").baseline_id == own["id"])
    send(store, "sister", run, slice(known, None))
    scored(store, "sister", len(run))
    after = trend(client, "sister", run.times[known + 60], run.times[-120])
    assert set(after["state"]) == {"normal"}
    assert [alarm.fault for alarm in store.alarms.open() if alarm.active] == ["motor_overheating"]
    marks = trend(client, "sister", START, run.times[-1])["marks"]
    assert [(mark["start"], mark["end"]) for mark in marks if mark["kind"] == "baseline"] == [
        (own["since"], own["until"]),
        (iso_time(run.times[known]), None),
    ]

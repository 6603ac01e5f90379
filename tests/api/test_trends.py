"""Long trends over REST. One month of one pump is sent once, and looked at in many ways."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
import redis

import somwatch
from somwatch.detection.verdicts import STATE_NAMES, iso_time
from somwatch_service import demo_plant
from somwatch_service.store.keys import DEFAULT_STREAM, Keys
from tests.servers import wait_for
from tests.store.plant import scored, send, serving

DAY = 86_400
START = 1_500_000_000 // DAY * DAY  # long ago


def pump(rows, step_s=60, fault=None, onset=0, seed=3, start=START):
    run = demo_plant.simulate(fault, rows=rows, onset=onset, ramp=0, seed=seed).recording
    return replace(run, times=start + step_s * np.arange(rows, dtype=float), labels=None)


def trend(client, asset, since, until, **more):
    period = {"since": iso_time(since), "until": iso_time(until)}
    return client.get(f"/v1/assets/{asset}/trend", params=period | more).raise_for_status().json()


def column(found, sensor, stat):
    return np.array(found["sensors"][sensor][stat], dtype=float)


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def assert_shows(found, run, sensor="vibration"):
    """Each step has just the count, least, mean and most of the readings that fall in it."""
    steps = ((run.times - seconds(found["time"][0])) // found["step_s"]).astype(int)
    values = run.values[:, run.sensors.index(sensor)]
    inside = (steps >= 0) & (steps < len(found["time"]))
    assert found["readings"] == np.bincount(steps[inside], minlength=len(found["time"])).tolist()
    filled = np.unique(steps[inside])
    for stat, of in (("min", np.min), ("mean", np.mean), ("max", np.max)):
        wanted = [of(values[steps == step]) for step in filled]
        assert column(found, sensor, stat)[filled] == pytest.approx(wanted, rel=1e-5)


def test_a_month_of_recorded_readings_is_shown_at_every_zoom(client, store, worker):
    run, spike, gap = pump(30 * 1440), 7 * 1440 + 123, slice(240 * 60, 252 * 60)
    run.values[spike, run.sensors.index("vibration")] = 99.5
    sent = run.take(np.delete(np.arange(len(run)), gap))
    send(store, "site/pump", sent)
    scored(store, "site/pump", len(sent))

    for days, points in ((30, 1000), (30, 1), (30, 7), (1, 500), (1 / 24, 500)):
        since = run.times[spike] // (days * DAY) * (days * DAY) if days < 30 else START
        found = trend(client, "site/pump", since, since + days * DAY, sensor="*", points=points)
        assert len(found["time"]) <= points
        assert np.nanmax(column(found, "vibration", "max")) == 99.5
        assert_shows(found, sent)

    month = trend(client, "site/pump", START, START + 30 * DAY)
    assert (month["step_s"], len(month["sensors"])) == (3600, 6)
    assert month["kept"] == {"sensors_s": 31 * DAY, "health_s": 366 * DAY}
    empty = [step for step, state in enumerate(month["state"]) if state is None]
    assert empty == list(range(240, 252)) == [k for k, x in enumerate(month["score"]["max"]) if x is None]
    assert sum(month["seconds"]["not_watched"]) == pytest.approx(DAY / 2, abs=61)
    assert sum(map(sum, month["seconds"].values())) == pytest.approx(30 * DAY)

    latest = trend(client, "site/pump", run.times[-120], run.times[-1] + 1, sensor="vibration")
    assert latest["step_s"] == 60
    assert_shows(latest, sent)
    assert client.get("/v1/assets/site/pump/trend").json()["time"][0] == iso_time(START + 29 * DAY - 300)

    send(store, "site/pump", run, gap)  # back-fill,
    send(store, "site/pump", run, slice(-50, None))  # and repeats
    send(store, "site/pump", late := pump(1, start=START + 4000 * DAY))  # a wrong date
    scored(store, "site/pump", len(sent) + 1)
    month = trend(client, "site/pump", START, START + 30 * DAY, sensor="vibration")
    assert_shows(month, run)
    assert sum(month["seconds"]["not_watched"]) <= 60
    assert sum(trend(client, "site/pump", late.times[0], late.times[0] + 1)["readings"]) == 1


@pytest.mark.parametrize("step_s", [1, 3600])
def test_a_fast_or_slow_feed_has_its_detail_and_no_false_gap(client, store, worker, step_s):
    run = pump(600, step_s)
    run = replace(run, times=run.times + step_s * np.random.default_rng(0).uniform(-0.02, 0.02, 600))
    send(store, "pump", run, slice(597))
    scored(store, "pump", 597)
    trend(client, "pump", START, START + 1)
    send(store, "pump", run, slice(597, None))  # which only the trail has
    scored(store, "pump", 600)
    for first, width in ((0, max(5, step_s)), (500, step_s)):
        found = trend(client, "pump", START + first * step_s, run.times[-1] + 1e-5, sensor="vibration")
        assert found["step_s"] == width
        assert None not in found["state"][1:] + found["sensors"]["vibration"]["expected"][1:]
        assert sum(found["seconds"]["not_watched"]) < 0.1
        assert_shows(found, run)


def test_stops_and_alarms_are_marked_and_timed(client, store, worker):
    model = somwatch.train(
        pump(1500, seed=8), settings={"run_condition": "flow > 1", "map": {"shape": [4, 4]}}
    )
    serving(store, store.models.add("default", model.to_bytes(), activate=True))
    run = pump(1200, fault="cavitation", onset=900)
    run.values[300:420] = 0
    run.values[600, run.sensors.index("flow")] = np.inf
    run.values[601, run.sensors.index("flow")] = 1e300
    send(store, "pump", run)
    scored(store, "pump", 1200)
    found = trend(client, "pump", START, START + DAY, sensor="*")
    states = np.array(list(map(STATE_NAMES.__getitem__, model.score(run).state)))
    for state in ("stopped", "unknown"):
        assert sum(found["seconds"][state]) == pytest.approx(60 * np.sum(states == state), abs=0.1)
    stop, *_, alarm = found["marks"]
    stopped = run.times[states == "stopped"]
    assert (stop["kind"], seconds(stop["start"]), seconds(stop["end"])) == (
        "stop",
        stopped[0] - 60,
        stopped[-1],
    )
    assert (alarm["alarm"], alarm["end"]) == (store.alarms.open()[0].id, None)
    assert None not in found["sensors"]["flow"]["mean"][:240]
    assert alarm in trend(client, "pump", run.times[-5], run.times[-1])["marks"]


def test_odd_names_bad_requests_and_retirement(client, store, worker, redis_url):
    for name, rows in (("a", 30), ("a/trend", 40)):
        send(store, name, pump(rows))
        scored(store, name, rows)
    assert client.get("/v1/assets/a/trend").json()["asset"] == "a/trend"
    assert [sum(trend(client, name, START, START + DAY)["readings"]) for name in ("a", "a/trend")] == [30, 40]
    assert trend(client, "a", 0, 1, sensor="")["sensors"] == {}
    for query, status, cause in (
        ({"sensor": "nothing"}, 404, "no sensor 'nothing'"),
        ({"since": "2020-01-02T00:00", "until": "2020-01-01T00:00"}, 422, "must end after"),
        ({"since": "0001-01-01T00:00"}, 422, "years 1000 to 9000"),
        ({"points": 0}, 422, "oints"),
    ):
        reply = client.get("/v1/assets/a/trend/trend", params=query)
        assert (reply.status_code, cause in reply.text) == (status, True), reply.text
    for name in ("a/trend", "a"):
        client.delete(f"/v1/assets/{name}").raise_for_status()
    wait_for(lambda: not store.assets())
    with redis.from_url(redis_url) as raw:
        assert raw.keys("*trend-*") == [Keys(DEFAULT_STREAM).trend_columns.encode()]

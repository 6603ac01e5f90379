"""An OPC UA source on a real server: what it writes, what it fills in, and what it says of itself."""

import pytest
from asyncua import ua
from asyncua.server.uaprocessor import UaProcessor
from redis import RedisError

from somwatch_service.bridges.opcua import connection, feed, history, subscription
from somwatch_service.bridges.opcua.subscription import NodeWatch
from somwatch_service.demo_plant import LIVE_START as START
from tests import servers
from tests.bridges.site import DURABLE, Site

QUICK = "interval_s = 0.02"
PAIR = {"flow": "A.flow", "level": "A.level"}


def scans(minutes):
    return [(START + 60 * minute, {"A.flow": 1.0 * minute, "A.level": -1.0 * minute}) for minute in minutes]


def written(site, sensor, last):
    """A sensor's minutes and values on the stream, once they reach the minute `last`."""

    def complete():
        found = [((row["time"] - START) / 60, row[sensor]) for row in site.readings() if sensor in row]
        return found if found and found[-1][0] >= last else None

    return servers.wait_for(complete, f"minute {last} of {sensor}", ignore=(RedisError,))


def counting(minutes):
    return [(minute, minute) for minute in minutes]


@pytest.fixture
def pair(plc, site):
    """A source with two nodes that have a history."""
    plc.add(scans([0])[0][1], START, history=True)
    site.file.write_text(plc.source(PAIR, more=QUICK))


def test_values_come_with_their_source_times_and_a_poor_status_is_missing(site, plc):
    plc.add({"A.flow": 1.5, "A.running": True, "A.count": 7, "A.mode": "Auto"}, START - 86_400)
    plc.set({"A.flow": 2.5}, START)
    nodes = {name: f"A.{name}" for name in ("flow", "running", "count", "mode")}
    with site.bridge(plc.source(nodes, more=QUICK)):
        first = {"flow": 2.5, "running": 1, "count": 7, "mode": "Auto"}
        assert site.readings(1) == [first | {"asset": "A", "time": START, "partial": True}]
        for minute, status in enumerate(["UncertainLastUsableValue", "GoodClamped", "BadSensorFailure"], 1):
            plc.set({"A.flow": 3.0 + minute}, START + 60 * minute, status)
        assert written(site, "flow", 3) == [(0, 2.5), (1, None), (2, 5), (3, None)]
        assert site.until(lambda source: source.notes).notes == ("'flow' is BadSensorFailure.",)

        plc.set({"A.count": 7}, START - 86_400, "BadNoCommunication")  # with the time of its last value
        lost = site.readings(5)[-1]
        assert lost["count"] is None
        assert lost["time"] > START + 180


def test_a_mistyped_node_and_sensor_are_named_and_a_late_node_is_picked_up(
    site, plc, plant_model_path, monkeypatch, caplog
):
    monkeypatch.setattr(feed, "NODE_RETRY_S", 0.03)
    site.store.models.seed("default", plant_model_path.read_bytes())
    plc.add({"A.flow": 1.0, "A.vibration": 2.0}, START)
    text = plc.source({"flow": "A.flow", "vibraton": "A.vibration", "pump_speed": "A.speed"}, more=QUICK)
    text += 'tank_level = "nsu=urn:other;i=1"\n' + plc.source({"flow": "B.flow"}, "B", QUICK)
    with site.bridge(text):
        source = site.until(lambda source: len(source.mistakes) == 3 and source.state == "connected")
        assert set(source.mistakes) == {
            f"The server refuses '{plc.node('A.speed')}' for 'pump_speed': BadNodeIdUnknown.",
            "The server refuses 'nsu=urn:other;i=1' for 'tank_level': no such namespace.",
            "The model has no sensor 'vibraton'. Is it 'vibration'?",
        }
        assert all(mistake in caplog.text and mistake in site.warnings() for mistake in source.mistakes)
        assert "none of its nodes" in site.until("down").error

        plc.add({"A.speed": 3.0}, START - 86_400)
        site.until(lambda now: len(now.mistakes) == 2, source.name)
        assert written(site, "pump_speed", 0) == [(0, 3)]  # not dated yesterday, which would be late


@pytest.mark.usefixtures("pair")
def test_outages_are_filled_from_the_history_by_reading_alone(site, plc, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 7)
    process, asked = UaProcessor._process_message, set()

    async def noting(processor, kind, *rest):
        asked.add(ua.ObjectIdNames[kind.Identifier].partition("Request")[0])
        return await process(processor, kind, *rest)

    monkeypatch.setattr(UaProcessor, "_process_message", noting)
    with site.bridge():
        site.until("connected")
        plc.play(scans(range(1, 10)))
        written(site, "level", 9)
        with plc.away():
            assert "No connection" in site.until(lambda source: "refused" in (source.error or "")).error
            plc.play(scans(range(10, 40)))
        written(site, "level", 39)
    plc.play(scans(range(40, 70)))
    with site.bridge():
        assert written(site, "flow", 69) == counting(range(70))
    with site.bridge():  # and with nothing new, nothing is written again
        assert site.until("connected").gaps == 0
    assert written(site, "level", 69) == [(minute, -minute) for minute in range(70)]
    times = [reading["time"] for reading in site.readings()]
    assert times == sorted(times)
    reading = {"GetEndpoints", "Read", "HistoryRead", "Publish", "CreateSubscription", "CreateMonitoredItems"}
    assert {kind for kind in asked if not kind.endswith(("Session", "SecureChannel"))} <= reading


def test_a_node_without_history_is_missing_for_the_gap_which_is_reported(site, plc):
    plc.add({"A.flow": 0.0}, START, history=True)
    plc.add({"A.level": 0.0}, START)
    with site.bridge(plc.source(PAIR, more=QUICK)):
        site.readings(1)
    plc.play(scans(range(1, 5)))
    with site.bridge():
        assert written(site, "flow", 4) == counting(range(5))
        gap = site.until(lambda source: source.gaps).gap
    assert written(site, "level", 4) == [(0, 0), (1, None), (4, -4)]
    assert (
        gap == "The server lacks the history of 'level' from 2025-03-01 00:00:00 to 2025-03-01 00:04:00 UTC."
    )


@pytest.mark.usefixtures("pair")
def test_only_the_end_of_a_long_gap_is_filled(site, plc):
    with site.bridge(plc.source(PAIR, more=f"{QUICK}\nbackfill_hours = 0.5")):
        site.readings(1)
    plc.play(scans(range(1, 101)))
    with site.bridge():
        assert written(site, "flow", 100) == counting([0, *range(71, 101)])
        assert "longer than backfill_hours" in site.until(lambda source: source.gaps).gap


@pytest.mark.usefixtures("pair")
@pytest.mark.parametrize("mishap", ["a reply is lost", "too much is waiting"])
def test_what_a_subscription_loses_is_taken_from_the_history(site, plc, monkeypatch, mishap):
    on_publish, hit = NodeWatch._on_publish, []

    def meddling(watch, result):
        if hit or not result.NotificationMessage.NotificationData:
            on_publish(watch, result)
            return
        hit.append(result)
        if mishap == "too much is waiting":
            with monkeypatch.context() as patch:
                patch.setattr(subscription, "MOST_CHANGES", 0)
                on_publish(watch, result)

    hit.append("not yet")
    monkeypatch.setattr(NodeWatch, "_on_publish", meddling)
    with site.bridge():
        site.until("connected")
        hit.clear()
        plc.play(scans(range(1, 4)))
        servers.wait_for(lambda: hit)
        plc.play(scans(range(4, 8)))
        assert written(site, "flow", 7) == counting(range(8))
        assert site.until("connected").gaps == 0


@pytest.mark.usefixtures("pair")
def test_a_server_that_falls_silent_is_noticed(site, plc, monkeypatch, caplog):
    monkeypatch.setattr(subscription, "ANSWER_S", 0.2)
    monkeypatch.setattr(connection, "GOODBYE_S", 0.02)
    monkeypatch.setattr(subscription, "KEEPALIVE_S", 0.02)
    with site.bridge():
        site.until("connected")
        with plc.frozen():
            servers.wait_for(lambda: "has been silent" in caplog.text)
        plc.play(scans([1]))
        assert written(site, "flow", 1) == counting(range(2))


@pytest.mark.usefixtures("pair")
def test_a_steady_server_is_heard_from_in_its_own_time(site, plc, monkeypatch):
    monkeypatch.setattr(subscription, "KEEPALIVE_S", 0.02)
    monkeypatch.setattr(feed, "POLL_S", 0.02)
    plc.add({"A.broken": 0.0}, START)
    plc.set({"A.broken": 0.0}, START, "BadSensorFailure")
    for count in 3, 5:
        with site.bridge(plc.source(PAIR | {"broken": "A.broken"}, more=f"{QUICK}\nheartbeat_s = 0.03")):
            site.readings(max(count, len(site.readings()) + 1))
    _, *beats = site.readings()
    times = [beat.pop("time") for beat in beats]
    assert START < times[0] < times[-1] < START + 3600
    assert times == sorted(set(times))
    flow, level = ({"asset": "A", "partial": True, sensor: 0} for sensor in PAIR)
    assert beats[:2] in ([flow, level], [level, flow])
    assert all(beat in (flow, level) for beat in beats)
    assert site.until("stopped").gaps == 0


@pytest.mark.usefixtures("pair")
def test_a_status_that_turned_bad_during_an_outage_is_not_late(site, plc):
    with site.bridge():
        site.readings(1)
    plc.set({"A.flow": 0.0}, START, "BadNoCommunication")
    with site.bridge():
        last = site.readings(2)[-1]
    assert (last["flow"], last["level"]) == (None, 0)
    assert START < last["time"] < START + 3600


def test_kills_of_the_bridge_and_of_redis(tmp_path, free_port, plc):
    def redis():
        return servers.redis_server(tmp_path, *DURABLE, port=free_port)

    site = Site(tmp_path, f"redis://127.0.0.1:{free_port}")
    plc.add(scans([0])[0][1], START, history=True)
    site.file.write_text(plc.source(PAIR, more=QUICK))
    with redis() as (_, server), site.process():
        site.until("connected")
        plc.play(scans(range(1, 100)))
        server.kill()
        plc.play(scans(range(100, 200)))  # which the bridge holds, and dies with
    with redis() as (_, server), site.bridge():
        plc.play(scans(range(200, 300)))
        written(site, "flow", 250)
        server.kill()
        server.wait()
        plc.play(scans(range(300, 400)))
        with redis():
            assert written(site, "flow", 399) == counting(range(400))
            assert site.until("connected").gaps == 0

"""No message is lost or written twice, and a loss that the broker causes is reported.

The payloads have no times, so the worker could not tell a repeat from a new reading.
"""

from datetime import timedelta

import pytest

from somwatch_service.bridges.mqtt.connection import BrokerConnection
from somwatch_service.store import Unavailable, sources
from somwatch_service.store.server import Server
from tests import servers
from tests.bridges.site import DURABLE, Site, mqtt_source, publish

TOPIC = "plant/{asset}/{tag}"


def count_off(port, numbers, qos=1):
    publish(port, [("plant/A/flow", str(number)) for number in numbers], qos)


def numbers(site, count):
    return [int(reading["value"]) for reading in site.readings(count)]


def test_kills_of_the_bridge_and_of_redis(tmp_path, free_port):
    def redis():
        return servers.redis_server(tmp_path, *DURABLE, port=free_port)

    site = Site(tmp_path, f"redis://127.0.0.1:{free_port}")
    with servers.mosquitto(tmp_path, "max_queued_messages 10000") as (port, _):
        site.file.write_text(mqtt_source(port, TOPIC))
        with redis() as (_, server), site.process():
            site.until("waiting")
            count_off(port, range(500))
            server.kill()
            count_off(port, range(500, 1000))  # which the bridge holds, and dies with
        count_off(port, range(1000, 4000))
        with redis() as (_, server):
            with site.process():
                site.readings(1001)  # and it is killed in the middle of the backlog
            with site.bridge():
                count_off(port, range(4000, 4500))
                server.kill()
                server.wait()
                count_off(port, range(4500, 5000))
                with redis():
                    assert numbers(site, 5000) == list(range(5000))
                    assert site.until("connected").gaps == 0


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_messages_that_were_written_but_not_acknowledged(site, broker, monkeypatch, version):
    with monkeypatch.context() as patch, site.bridge(mqtt_source(broker, TOPIC, f"version = '{version}'")):
        patch.setattr(BrokerConnection, "acknowledge", lambda *_: None)
        site.until("waiting")
        count_off(broker, [7] * 12)
        site.readings(12)
    with site.bridge():
        count_off(broker, [7, 8])
        servers.wait_for(lambda: numbers(site, 14)[-1] == 8)
    assert numbers(site, 14) == [7] * 13 + [8]
    assert site.until("stopped").gaps == 0


def test_a_write_whose_reply_is_lost(site, broker, monkeypatch):
    call, lost = Server.call, []

    def unanswered(server, key, *command):
        reply = call(server, key, *command)
        if "XADD" in command and not lost:
            lost.append(command)
            raise Unavailable("No reply.")
        return reply

    monkeypatch.setattr(Server, "call", unanswered)
    with site.bridge(mqtt_source(broker, TOPIC)):
        site.until("waiting")
        count_off(broker, range(3))
        site.until(lambda source: source.messages == 3)
    assert lost
    assert numbers(site, 3) == [0, 1, 2]


def test_a_full_redis_holds_messages_back(site, broker):
    with site.bridge(mqtt_source(broker, TOPIC)):
        site.until("waiting")
        site.redis.config_set("maxmemory", 1)
        count_off(broker, range(50))
        assert "Redis is full" in site.until("down").error
        site.redis.config_set("maxmemory", 0)
        assert numbers(site, 50) == list(range(50))
        site.until("connected")


def test_a_second_bridge_takes_over_and_the_first_stands_by(site, broker, caplog):
    with site.bridge(mqtt_source(broker, TOPIC)):
        first = site.until("waiting").bridge
        count_off(broker, range(100))
        with site.bridge():
            count_off(broker, range(100, 200))
            servers.wait_for(lambda: "stands by" in caplog.text)
            site.until(lambda source: source.bridge != first and source.state == "connected")
        count_off(broker, range(200, 300))
        assert numbers(site, 300) == list(range(300))
        assert site.until(lambda source: source.bridge == first).gaps == 0


def test_a_bridge_that_falls_silent_is_taken_for_dead(site, broker, monkeypatch):
    with site.bridge(mqtt_source(broker, TOPIC)):
        site.until("waiting")
        monkeypatch.setattr(sources, "REPORT_LASTS", timedelta(0))
        assert "No bridge has run it since" in site.warnings()


def test_what_a_full_queue_drops_is_counted(site, tmp_path):
    with servers.mosquitto(tmp_path, "max_queued_messages 30") as (port, _):
        with site.bridge(mqtt_source(port, TOPIC)):
            site.until("waiting")
            count_off(port, range(20))
            site.readings(20)
        count_off(port, range(20, 200))
        with site.bridge():
            site.until("connected")
            site.readings(50)
            count_off(port, [200])
            source = site.until(lambda source: source.gaps)
            servers.wait_for(lambda: numbers(site, 0)[-1] == 200)
    assert f"The broker dropped {201 - len(site.readings())} messages or more" in source.gap
    assert source.gap in site.warnings()


def test_a_broker_that_restarts_without_the_session(site, tmp_path, free_port):
    with site.bridge(mqtt_source(free_port, TOPIC)):
        assert "Connection refused" in site.until("down").error
        with servers.mosquitto(tmp_path, port=free_port) as (_, process):
            site.until("waiting")
            count_off(free_port, range(20))
            site.readings(20)
            process.kill()
            assert site.until("down").gaps == 0
        with servers.mosquitto(tmp_path, port=free_port):
            site.until("connected")
            count_off(free_port, range(20, 40))
            source = site.until(lambda source: source.messages == 40)
    assert source.gaps == 1
    assert "The broker lost the session" in source.gap


def test_an_absence_is_a_gap_when_messages_come_with_qos_0(site, broker):
    with site.bridge(mqtt_source(broker, TOPIC)):
        site.until("waiting")
        count_off(broker, [1], qos=0)
        assert "QoS 0" in site.until("connected").notes[0]
    with site.bridge():
        assert "QoS 0" in site.until(lambda source: source.gaps).gap

"""An MQTT source on a real mosquitto: what it writes, and what it says of itself."""

import socket
import subprocess

import pytest

from somwatch.recordings.tags import TagMap
from tests import servers
from tests.api.plant import client_for, scrape
from tests.bridges.site import Site, mqtt_source, publish


def test_mistakes_are_named_in_the_status_the_metrics_and_the_log(site, broker, plant_model_path, caplog):
    site.store.models.seed("default", plant_model_path.read_bytes())
    client, name = client_for(site.store), 'Lïne "1" \\ a/b'
    sources = mqtt_source(broker, "plnt/{asset}", f"name = '{name}'") + mqtt_source(
        broker, more="name = 'ok'"
    )
    sources += mqtt_source(broker, "plant/A", "name = 'table'\ntags = {flw = 'FT1', vibration = 'VT1'}")
    with site.bridge(sources):
        servers.wait_for(lambda: [s.state for s in site.sources().values()] == ["waiting"] * 3)
        publish(broker, [("plant/A", {"FT1": 1, "vibraton": 2, "rssi": 3}), ("plant/B", "{oops")])
        ok = site.until(lambda source: source.mistakes and source.rejected, "ok")
        table = site.until(lambda source: len(source.mistakes) == 2, "table")
        status, metrics = client.get("/v1/status").json(), scrape(client)
        (letter,) = client.get("/v1/dead-letters").json()["dead_letters"]
        assert client.delete("/v1/sources/ok").status_code == 409

    assert ok.mistakes == ("'vibraton' arrives, but the model's sensor is 'vibration'.",)
    assert ok.notes == ("Not sensors of the model: 'FT1', 'rssi', 'vibraton'.",)
    assert table.mistakes == (
        "The model has no sensor 'flw'. Is it 'flow'?",
        "Nothing has come for 'VT1' yet.",
    )
    assert letter["reason"].startswith("Topic 'plant/B': The payload is not JSON")
    assert letter["excerpt"] == "{oops"
    for named in ("nothing has come on 'plnt/{asset}'", "'vibraton'", "'flw'", "'plant/B'"):
        assert named in " ".join(status["warnings"])
        assert named in caplog.text
    assert [source["state"] for source in status["sources"]] == ["waiting", "connected", "connected"]
    assert metrics["source_up"] == {("mqtt", name): 0, ("mqtt", "ok"): 1, ("mqtt", "table"): 1}
    assert metrics["source_messages_total"]["mqtt", "ok"] == 2
    assert metrics["source_rejected_total"]["mqtt", "ok"] == metrics["source_mistakes"]["mqtt", "ok"] == 1

    # A source stays in sight without its bridge, until it is forgotten or taken out of the file.
    assert site.warnings().count("No bridge has run it") == 3
    assert client.delete(f"/v1/sources/{name}").status_code == 204
    assert client.delete(f"/v1/sources/{name}").status_code == 404
    with site.bridge(mqtt_source(broker, more="name = 'ok'")):
        assert site.until("connected").messages == 2
        assert list(site.sources()) == ["ok"]
    assert not site.redis.keys("*receipts:table")


def test_tags_of_several_machines_go_to_their_own_streams(tmp_path, redis_url, broker, plant_model):
    site = Site(tmp_path, redis_url, ["one", "two"])
    plant_model.with_tags(TagMap("{asset}.{sensor}")).save(tmp_path / "tagged.som")
    site.store.models.seed("default", (tmp_path / "tagged.som").read_bytes())
    homes = site.store.homes(["P1", "P4"])
    assert set(homes.values()) == {"one", "two"}
    with site.bridge(mqtt_source(broker, "plant")):
        site.until("waiting")
        publish(broker, [("plant", {"time": 60, "P1.flow": 1, "P4.flow": 4, "P4.x": 0})])
        assert site.until(lambda source: source.notes).notes == ("Not sensors of the model: 'P4.x'.",)
    for asset, value in ("P1", 1), ("P4", 4):
        assert site.readings(1, homes[asset]) == [{"time": 60, f"{asset}.flow": value, "asset": asset}]


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_retained_message_is_taken_once_and_a_changed_topic_is_left(site, broker, version):
    more = f"name = 'x'\nversion = '{version}'"
    publish(broker, [("plant/A/flow", "1")], retain=True)
    with site.bridge(mqtt_source(broker, "plant/{asset}/{tag}", more)):
        site.readings(1)
    publish(broker, [("plant/A/flow", "2")])
    with site.bridge():
        site.until("connected")
        publish(broker, [("plant/A/flow", "2")])
        site.readings(3)
    with site.bridge(mqtt_source(broker, "site/{asset}/{tag}", more)):
        site.until("waiting")
        publish(broker, [("plant/A/flow", "3"), ("site/A/flow", "4")])
        assert [reading["value"] for reading in site.readings(4)] == ["1", "2", "2", "4"]
    assert site.sources()["x"].gaps == 0


def test_tls_and_passwords(site, tmp_path, caplog, monkeypatch, free_port):
    (certificate, key), (client, client_key) = (
        servers.make_certificate(tmp_path, n) for n in ("broker", "client")
    )
    users = tmp_path / "users"
    subprocess.run([servers.require("mosquitto_passwd"), "-c", "-b", users, "ann", "ses@me/1"], check=True)
    (tmp_path / "password").write_text("ses@me/1\r\n")
    monkeypatch.setenv("BROKER_PASSWORD", "ses@me/1")
    tls = [f"certfile {certificate}", f"keyfile {key}", f"cafile {client}", "require_certificate true"]
    with servers.mosquitto(tmp_path, *tls, "allow_anonymous false", f"password_file {users}") as (port, _):
        own = "certificate = 'client.pem'\nkey = 'client.key'\n"
        trusting, ann = f"{own}ca_certificate = 'broker.pem'\n", "username = 'ann'\n"
        tries = {
            "file": ("mqtts://127.0.0.1", f"{trusting}{ann}password_file = 'password'", None),
            "env": ("mqtts://127.0.0.1", f"{trusting}{ann}password_env = 'BROKER_PASSWORD'", None),
            "url": ("mqtts://ann:ses%40me%2F1@127.0.0.1", trusting, None),
            "wrong": (
                "mqtts://ann:ses%40me%2F2@127.0.0.1",
                trusting,
                "refused the connection: Not authorized",
            ),
            "stranger": ("mqtts://127.0.0.1", own, "certificate is not trusted"),
            "other name": ("mqtts://localhost", trusting, "Hostname mismatch"),
            "no client": ("mqtts://127.0.0.1", "ca_certificate = 'broker.pem'", "certificate"),
            "plain": ("mqtt://127.0.0.1", "", "whether it wants TLS"),
        }
        text = "".join(
            f"[[mqtt]]\nname = '{name}'\nurl = '{url}:{port}'\ntopic = 'plant'\n{more}\n"
            for name, (url, more, _) in tries.items()
        )
        with site.bridge(text):
            for name, (*_, error) in tries.items():
                site.until((lambda s, error=error: error in (s.error or "")) if error else "waiting", name)
            files = {"ca_certs": str(certificate), "certfile": str(client), "keyfile": str(client_key)}
            publish(port, [("plant", {"a": 1})], tls=files, auth={"username": "ann", "password": "ses@me/1"})
            assert len(site.readings(3)) == 3
    api = client_for(site.store)
    shown = caplog.text + api.get("/v1/status").text + api.get("/metrics").text
    assert "ses@me" not in shown
    assert "ses%40me" not in shown


def test_websockets(site, tmp_path, free_port):
    with (
        servers.mosquitto(tmp_path, f"listener {free_port} 127.0.0.1", "protocol websockets") as (port, _),
        site.bridge(mqtt_source(free_port, scheme="ws")),
    ):
        site.until("waiting")
        publish(port, [("plant/A", {"time": 60, "flow": 1})])
        assert site.readings(1) == [{"time": 60, "flow": 1, "asset": "A"}]


def test_a_broker_that_lacks_mqtt_5_is_asked_in_3_1_1(site):
    with socket.create_server(("127.0.0.1", 0)) as old, site.bridge(mqtt_source(old.getsockname()[1])):
        old.settimeout(servers.PATIENCE_S)
        for version, return_code in (5, 1), (4, 5):
            with old.accept()[0] as link:
                assert link.recv(1000).partition(b"MQTT")[2][0] == version
                link.sendall(bytes([0x20, 2, 0, return_code]))
        site.until(lambda source: source.error == "The broker refused the connection: Not authorized.")

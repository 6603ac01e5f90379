"""A mistake in the sources file is named before anything connects, and never with a password."""

import subprocess
import sys

import pytest

from somwatch.errors import InputError
from somwatch_service.bridges.bridge import load_feeds

MQTT = '[[mqtt]]\nurl = "mqtt://127.0.0.1"\ntopic = "plant/{asset}"\n'
OPCUA = '[[opcua]]\nurl = "opc.tcp://127.0.0.1"\nasset = "A"\nnodes = {flow = "ns=2;s=Flow"}\n'
MISTAKES = {
    "must have 1 to 200": "",
    "not TOML in UTF-8: Invalid value (at line 4": MQTT + "password = sesame",
    "begins with [[mqtt]] or [[opcua]], unlike 'mqtt'": MQTT.replace("[[mqtt]]", "[mqtt]"),
    "unlike 'opc'": OPCUA.replace("opcua", "opc"),
    "[[mqtt]] number 2: There is no setting 'topics'. Is it 'topic'?": MQTT + MQTT.replace("topic", "topics"),
    "The field 'asset' is missing": OPCUA.replace('asset = "A"', ""),
    "must look like mqtt://HOST:1883": MQTT.replace("mqtt://", "http://ann:sesame@"),
    "Give a password with / ? or #": MQTT.replace("mqtt://", "mqtt://ann:sesame/1@"),
    "The topic goes in `topic`": MQTT.replace("127.0.0.1", "127.0.0.1/plant"),
    "A password needs a username": MQTT + "password = 'sesame'",
    "Give the password once": MQTT.replace("mqtt://", "mqtt://ann:sesame@") + "password = 'sesame'",
    "password_env names is not set": MQTT + "username = 'ann'\npassword_env = 'sesame'",
    "'password_file': There is no file": MQTT + "username = 'ann'\npassword_file = 'absent'",
    "Certificates need a URL that begins with mqtts://": MQTT + "ca_certificate = 'sources.toml'",
    "sources.toml cannot be used": MQTT.replace("mqtt:", "mqtts:") + "ca_certificate = 'sources.toml'",
    "only {asset} and {tag} in braces": MQTT.replace("{asset}", "{machine}"),
    "each as a whole level": MQTT.replace("{asset}", "pump-{asset}"),
    "# only as its last level": MQTT.replace("plant", "#"),
    "shared subscription": MQTT.replace("plant", "$share/group"),
    "Sparkplug": MQTT.replace("plant", "spBv1.0"),
    "Give `asset` or a topic with {asset}": MQTT + "asset = 'A'",
    "have the same tag": MQTT + "tags = {flow = 'FT1', level = 'FT1'}",
    "two sources are called 'plant/{asset} at 127.0.0.1:1883'": MQTT + MQTT,
    "the same client_id": f"{MQTT}client_id = 'x'\n{MQTT}name = 'b'\nclient_id = 'x'",
    "For 'flow', 'Flow' is not a node id": OPCUA.replace("ns=2;s=", ""),
    "'ns=99999;s=Flow' is not a node id": OPCUA.replace("ns=2", "ns=99999"),
    "The sensor 'flow' is there twice": OPCUA.replace("{flow", '{Flow = "i=1", flow'),
    "put it in quotes": OPCUA.replace("{flow", "{P1.flow"),
    "'interval_s' is a setting": OPCUA.replace("nodes = {", "[opcua.nodes]\n").replace(
        "}", "\ninterval_s = 1"
    ),
    "Encryption needs certificate, key and server_certificate": OPCUA + "server_certificate = 'sources.toml'",
}


@pytest.mark.parametrize("complaint", MISTAKES)
def test_a_mistake_is_named(tmp_path, complaint):
    (path := tmp_path / "sources.toml").write_text(MISTAKES[complaint])
    with pytest.raises(InputError) as refusal:
        load_feeds(path)
    assert str(path) in str(refusal.value)
    assert complaint in str(refusal.value)
    assert "sesame" not in str(refusal.value)


def test_a_file_from_notepad(tmp_path):
    (path := tmp_path / "sources.toml").write_text(MQTT + OPCUA, "utf-8-sig", newline="\r\n")
    titles = [source.title for source, _ in load_feeds(path)]
    assert titles == ["plant/{asset} at 127.0.0.1:1883", "A at 127.0.0.1:4840"]


def test_without_the_extra_mqtt_loads_and_opc_ua_says_what_to_install(tmp_path):
    (path := tmp_path / "sources.toml").write_text(MQTT + OPCUA)
    code = (
        "import pathlib, sys; sys.modules['asyncua'] = None\n"
        "from somwatch_service.bridges.bridge import load_feeds; load_feeds(pathlib.Path(sys.argv[1]))"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=False)
    assert "source A at 127.0.0.1:4840: OPC UA needs the extra `opcua`" in done.stderr

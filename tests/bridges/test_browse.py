"""`somwatch browse`: what it lists, and the sources that it drafts."""

import json
import tomllib

import pytest

from somwatch.errors import InputError
from somwatch.recordings.tags import TagMap
from somwatch_service.bridges.drafts import Drafter
from somwatch_service.bridges.opcua import browsing
from somwatch_service.demo_plant import LIVE_START as START
from tests.bridges.plc import NAMESPACE
from tests.bridges.site import publish

SENSORS = ("flow", "pump_speed", "vibration")


def drafter(asset=None, tags=None):
    return Drafter(SENSORS, TagMap(tags) if tags else TagMap(), {"url": "URL"}, asset)


def machines(drafter, *paths):
    """The draft's nodes by asset, for a server on which each node's id is its path."""
    draft = tomllib.loads(drafter.opcua([(tuple(path.split("|")), path) for path in paths]))
    return {source["asset"]: source["nodes"] for source in draft["opcua"]}


def test_a_servers_tags_are_listed_with_values_and_lasting_ids(plc, somwatch, monkeypatch):
    plc.add({"Line.A.flow": 1.25}, START, history=True)
    plc.add({"Line.B.level": 2.0, "Line.B.note": "\x1b[2Jhi"}, START)
    plc.set({"Line.B.level": 0.0}, START, "BadSensorFailure")
    listing = somwatch("browse", plc.url).out
    assert [line.split() for line in listing.splitlines()[:3]] == [
        ["TAG", "VALUE", "HISTORY", "NODE"],
        ["Line/A/flow", "1.25", "yes", f"nsu={NAMESPACE};s=Line.A.flow"],
        ["Line/B/level", "BadSensorFailure", "no", f"nsu={NAMESPACE};s=Line.B.level"],
    ]
    assert "\x1b" not in listing
    assert "flow" not in somwatch("browse", plc.url, "--under", plc.node("Line.B")).out
    assert "has no node" in somwatch("browse", plc.url, "--under", plc.node("Lime"), fails=True).status
    monkeypatch.setattr(browsing, "MOST_NODES", 4)
    assert "Stopped after 4 nodes" in somwatch("browse", plc.url).err


def test_a_brokers_topics_are_listed(broker, somwatch):
    publish(broker, [("plant/A/flow", "1.5"), ("office/door", "open")], retain=True)
    listing = somwatch("browse", f"mqtt://127.0.0.1:{broker}", "--under", "plant/#", "--seconds", 0.1).out
    assert listing.split() == ["TOPIC", "LAST", "PAYLOAD", "plant/A/flow", "1.5"]


@pytest.mark.parametrize("scheme", ["mqtt", "opc.tcp"])
def test_a_closed_port_is_explained_without_the_password(somwatch, free_port, scheme):
    failure = somwatch("browse", f"{scheme}://ann:sesame@127.0.0.1:{free_port}", fails=True).status
    assert f"{scheme}://127.0.0.1:{free_port}: Connection refused" in failure
    assert "sesame" not in failure


def test_a_draft_replaces_no_file(plc, somwatch, plant_model_path, tmp_path):
    (tmp_path / "mine.toml").write_text("mine")
    command = "browse", plc.url, "--model", plant_model_path, "-o", "mine.toml"
    assert "mine.toml exists" in somwatch(*command, fails=True).status


def test_each_machine_gets_a_source_and_a_near_name_is_only_offered():
    first = ["Line|P1|Flow", "Line|P1|Motor|Pump Speed", "Line|P1|vibration"]
    second = ["Line|P2|flow", "Line|P2|pump_speed", "Line|P2|vibraton"]
    drafting = drafter()
    assert machines(drafting, *first, *second, "Line|Meter|flow") == {
        "P1": dict(zip(SENSORS, first, strict=True)),
        "P2": {"flow": second[0], "pump_speed": second[1]},
    }
    assert drafting.notes == ["'P2' has no node for 'vibration'. See the lines with #."]
    assert '# vibration = "n"' in drafter().opcua([(("flow",), "f"), (("vibraton",), "n")])
    assert list(machines(drafter("p2"), *first, *second)) == ["p2"]
    with pytest.raises(InputError, match="Several machines fit the model: 'P1', 'P2'"):
        machines(drafter("P3"), *first, *second)


def test_a_models_mapping_of_tags_is_followed():
    found = machines(drafter(tags="{asset}-{sensor}"), "IO|P1-flow", "IO|P2-flow")
    assert found == {"P1": {"flow": "IO|P1-flow"}, "P2": {"flow": "IO|P2-flow"}}


def test_any_name_stays_text_in_a_draft():
    name = 'P"1\\\n[[mqtt]]\x7f'
    assert machines(drafter(), f"{name}|flow") == {name: {"flow": f"{name}|flow"}}


def test_a_server_with_none_of_the_names_gives_lines_to_fill_in():
    assert '# flow = ""\n# pump_speed = ""' in drafter("A").opcua([(("FT101",), "n")])


@pytest.mark.parametrize(
    ("topics", "source"),
    [
        ({"p/A/flow": 1, "p/B/flow": 2, "door": 0}, {"topic": "p/{asset}/{tag}"}),
        ({"p/A/flow": 1, "p/A/vibration": 2}, {"topic": "p/A/{tag}", "asset": "A"}),
        ({"p/A/data": {"flow": 1}, "p/B/data": {"flow": 2}}, {"topic": "p/{asset}/data"}),
        ({"p": {"asset": "A", "flow": 1}}, {"topic": "p"}),
    ],
)
def test_the_shape_of_the_topics_is_found(topics, source):
    draft = drafter().mqtt({topic: json.dumps(payload).encode() for topic, payload in topics.items()})
    assert tomllib.loads(draft) == {"mqtt": [{"url": "URL", **source}]}


@pytest.mark.parametrize(("asset", "guessed"), [(None, True), ("Pump 4", False)])
def test_a_name_that_is_guessed_from_a_topic_is_pointed_out(asset, guessed):
    drafting = drafter(asset)
    drafting.mqtt({"plant/Pump 4/data": b'{"flow": 1}'})
    assert any("guess: 'data'" in note for note in drafting.notes) == guessed

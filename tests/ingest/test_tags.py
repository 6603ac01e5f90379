"""Stream entries whose names are tags."""

import json

from somwatch.recordings import TagMap
from tests.ingest.test_decoding import Directory, entries_of, frame, read

TAGS = TagMap("{asset}.{sensor}", {"p2": {"flow": "FT2", "temp °C": "MET"}, "p3": {"temp °C": "MET"}})


def mapped(*messages, tags=(TAGS,)):
    return read(entries_of(*messages), Directory(tags=tags))


def test_each_tag_goes_to_its_asset_s_own_model():
    values = {"p1.flow": 1, "P1 .speed": 0, "p1.Speed": 1, "fan1.speed": 2, "fan1.load": 3, "P1.flow": 4}
    forms = {"time": 50, **values}, {"data": json.dumps({"time": 50, **values})}
    for entry in (*forms, frame("default", list(values), [50, *values.values()])):
        rows, reasons = mapped(entry)
        assert sorted(rows) == [("P1", 50, [4, None, 0]), ("fan1", 50, [2, 3]), ("p1", 50, [1, None, 1])]
        assert reasons == []


def test_a_later_model_s_mapping_is_tried_too():
    rows, _ = mapped({"time": 5, "load@fan": 1, "speed@fan": 0}, tags=(TAGS, TagMap("{sensor}@{asset}")))
    assert rows == [("fan", 5, [0, 1])]


def test_a_shared_tag_reaches_each_of_its_assets():
    tags = {"MET": 20, "FT2": 2, "p3.flow": 3, "p2.speed": "On", "p3.speed": "Off"}
    rows, reasons = mapped(*({"time": 5, "tag": tag, "value": value} for tag, value in tags.items()))
    assert (rows, reasons) == ([("p2", 5, [2, 20, 1]), ("p3", 5, [3, 20, 0])], [])


def test_tags_beside_a_known_asset_s_own_sensors_are_not_lost():
    entry = {"asset": "p1", "flow": 1, "speed": 0, "fan.speed": 2, "fan.load": 3}
    directory = Directory(tags=[TAGS])
    read(entries_of(entry), directory)
    rows, _ = read(entries_of(entry, entry), directory)
    assert [asset for asset, _, _ in rows] == ["p1", "fan"] * 2


def test_a_tag_that_cannot_be_used_is_a_dead_letter():
    rows, (stranger, taken) = mapped({"tag": "p1.colour", "value": 1}, {"tag": "p2.flow", "value": 1})
    assert rows == []
    assert "p1.colour" in stranger
    assert "same sensor as 'FT2': 'p2.flow'" in taken


def test_a_tag_that_fits_no_sensor_is_shown_on_the_asset_that_the_pattern_gives():
    directory = Directory(tags=[TAGS])
    sent = (
        {"tag": "p1.flw", "value": 1},
        {"nobody's": 1},
        {"a.flow": 1, "a.speed": 0},
        {"a.speed": 0, "a.FT": 1},
    )
    read(entries_of(*sent), directory)
    assert directory.ignored == {"p1": {"p1.flw"}, "a": {"a.FT"}}


def test_a_name_left_out_of_a_good_entry_is_reported_once():
    entry = {"p1.flow": 1, "p1.speed": 0, "p9-flow": 5}
    rows, (reason,) = mapped(entry, entry, entry)
    assert len(rows) == 3
    assert reason.startswith("The entry was used")
    assert "'p9-flow'" in reason


def test_one_machine_s_bad_values_cost_the_others_nothing():
    rows, (reason,) = mapped({"time": 5, "a.flow": "x", "a.speed": "y", "b.flow": 1, "b.speed": 0})
    assert rows == [("b", 5, [1, None, 0])]
    assert reason.startswith("'a': No sensor has a number")

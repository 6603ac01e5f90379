"""What a message becomes, and what its packet id gives away."""

import pytest

from somwatch.errors import InputError
from somwatch_service.bridges.mqtt.payloads import PayloadReader
from somwatch_service.bridges.mqtt.session import PACKET_IDS, SessionCursor
from somwatch_service.bridges.sources_file import MqttSource
from somwatch_service.ingest.entries import MAX_JSON_BYTES

NOW = 1000.0
ROWS, TAGS = "p/{asset}", "p/{asset}/{tag}"


def read(pattern, topic, payload, **settings):
    source = MqttSource(url="mqtt://127.0.0.1", topic=pattern, **settings)
    return PayloadReader(source, lambda *_: None).readings(topic, payload.encode(), NOW)


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        ("1.5", {"value": "1.5", "time": NOW}),
        ('\ufeff"On"\r\n\0', {"value": "On", "time": NOW}),
        ("Bad", {"value": "Bad", "time": NOW}),
        ('{"value": 2, "timestamp_ms": 7, "quality": 0}', {"value": 2, "time": 7, "quality": 0}),
    ],
)
def test_one_value_is_passed_on_as_it_came(payload, fields):
    assert read(TAGS, "p/A/flow", payload) == [{"asset": "A", "tag": "flow", **fields}]


@pytest.mark.parametrize(
    "payload",
    [
        '{"time": 60, "flow": 1, "asset": "other"}',
        '[{"timestamp": 60, "flow": 1}]',
        '{"readings": [{"time": 60, "flow": 1}]}',
    ],
)
def test_the_forms_of_a_reading(payload):
    assert read(ROWS, "p/A", payload) == [{"asset": "A", "time": 60, "flow": 1}]


@pytest.mark.parametrize(
    "payload",
    ['{"flow": 1}', '{"readings": [{"flow": 1}]}', '{"name": "m", "fields": {"flow": 1}, "timestamp": 60}'],
)
@pytest.mark.parametrize("wrapped", ["\ufeff{}", "{}\0"])
def test_a_byte_order_mark_or_a_closing_zero_spoils_no_form(payload, wrapped):
    assert read(ROWS, "p/A", wrapped.format(payload)) == read(ROWS, "p/A", payload) != []


def test_repeated_placeholders_join_levels():
    (reading,) = read("{asset}/+/{asset}/{tag}/{tag}/#", "north/x/P1/motor/amps/a/b", "1")
    assert (reading["asset"], reading["tag"]) == ("north/P1", "motor/amps")


def test_a_table_renames_tags_and_leaves_the_rest_out():
    table = {"flow": "FT1"}
    assert read(TAGS, "p/A/FT1", "1", tags=table)[0]["tag"] == "flow"
    assert read(TAGS, "p/A/firmware", "v2", tags=table) == []
    found = read("p", "p", '{"ts": 60, "FT1": 1, "rssi": 2}', tags=table, time_field="ts", asset="A")
    assert found == [{"asset": "A", "time": 60, "flow": 1}]


def test_readings_without_times_are_not_taken_for_repeats():
    first, second = read(ROWS, "p/A", '[{"flow": 1}, {"flow": 1}]')
    assert NOW == first["time"] < second["time"]


@pytest.mark.parametrize(
    ("pattern", "payload", "settings", "complaint"),
    [
        (TAGS, "404 Not found", {}, "'404 Not found' is not a number"),
        (TAGS, '{"v": 1}', {}, "has no 'value', only 'v'"),
        (TAGS, '{"value": 1}', {"time_field": "ts"}, "has no 'ts'"),
        ("p/{asset}/+", "1.5", {}, "put {tag} in the topic"),
        ("p/{asset}/+", "[" * 5000, {}, "JSON"),
        (TAGS, "1" * (MAX_JSON_BYTES + 1), {}, "the limit is"),
    ],
    ids=range(6),
)
def test_a_refusal_gives_the_cause(pattern, payload, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        read(pattern, "p/A/flow", payload, **settings)


@pytest.mark.parametrize(
    ("ids", "missed"),
    [
        ([*range(1, 20), 25], 5),
        ([*range(PACKET_IDS - 20, PACKET_IDS + 1), 1, 2], 0),
        ([*range(1, 20), -17, -18, -19, 20], 0),  # negative: marked as sent again
        ([*range(1, 20), 1, 2, *range(1, 20), 25], 0),  # a broker that uses freed ids again
        (range(1, 100, 3), 0),  # one that counts for all of its clients together
    ],
)
def test_a_jump_in_the_ids_counts_only_where_they_keep_order(ids, missed):
    cursor = SessionCursor("client")
    assert sum(cursor.missed_before(abs(number), number < 0, 100) for number in ids) == missed

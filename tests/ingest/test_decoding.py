"""What each form of entry means, and that the fast path agrees with the long way."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from somwatch.errors import InputError
from somwatch_service.ingest import decoder
from somwatch_service.ingest.assembly import InputLayout
from somwatch_service.ingest.decoder import SLOT_BITS, decode
from somwatch_service.ingest.entries import json_entry
from somwatch_service.ingest.frames import packed_entry
from somwatch_service.ingest.intake import Intake
from somwatch_service.ingest.json_readings import parse_request
from somwatch_service.ingest.readings import Sensors, parse_time
from somwatch_service.ingest.tags import TagRouter
from tests.test_values import SUCCEEDED, UNCERTAIN

NAN = math.nan
SENSORS = ("flow", "temp °C", "speed")


class Directory:
    """Assets named `fan...` use the second layout. `speed` is a switch."""

    def __init__(self, period_s=10.0, sensors=SENSORS, fans=True, tags=()):
        models = [sensors, ("speed", "load")][: 1 + fans]
        self.layouts = [InputLayout(Sensors(names, frozenset({"speed"})), period_s, 30.0) for names in models]
        self.places, self.intakes, self.ignored = {}, {}, {}
        self.tags = TagRouter(tags, lambda asset: self.layouts[self.layout_of(asset)].sensors.names)

    def layout_of(self, asset):
        return int(asset.startswith("fan") and len(self.layouts) > 1)

    def admit(self, assets, ignored):
        for asset in assets:
            self.places[asset] = self.layout_of(asset) << SLOT_BITS | len(self.places)
            self.ignore(asset, ignored)

    def ignore(self, asset, names):
        self.ignored.setdefault(asset, set()).update(names)

    def intake(self, asset):
        return self.intakes.setdefault(asset, Intake())


def entries_of(*messages):
    def raw(part):
        return part if isinstance(part, bytes) else str(part).encode()

    flat = ([raw(part) for pair in fields.items() for part in pair] for fields in messages)
    return [[b"1700000000000-%d" % number, fields] for number, fields in enumerate(flat)]


def read(entries, directory=None):
    """Each reading as (asset, time, values), NaN written as None, and the reasons for the rest."""
    directory = directory or Directory()
    rejected = []
    portions = list(decode(entries, directory, rejected))
    names = {place: asset for asset, place in directory.places.items()}
    rows = [
        (entry, names[layout << SLOT_BITS | slot], time, [None if x != x else x for x in values])
        for decoded in portions
        for layout, columns in decoded.items()
        for entry, slot, time, values in zip(*(column.tolist() for column in columns), strict=True)
    ]
    return [row[1:] for row in sorted(rows, key=lambda row: row[0])], [reason for _, reason in rejected]


def frame(assets, sensors, *rows):
    table = np.array(rows, float)
    flat = packed_entry(assets, sensors, table[:, 0], table[:, 1:])
    return dict(zip(flat[::2], flat[1::2], strict=True))


def test_the_three_forms_give_the_same_reading_matched_by_name():
    values = {"Speed": 3.0, "extra": 9.0, "flow": 0.1 + 0.2, "temp °C": -2e-7}
    rows, rejected = read(
        entries_of(
            {"asset": "p", "time": 50, **values},
            {"asset": "p", "time": "1970-01-01T01:00:50+01:00", "data": json.dumps(values)},
            {"body": json.dumps({"asset": "p", "time": 50, **values}), "mqtt_topic": "plant/p"},
            frame("p", list(values), [50, *values.values()]),
        )
    )
    assert (rows, rejected) == ([("p", 50.0, [0.1 + 0.2, -2e-7, 3.0])] * 4, [])


def test_the_asset_and_the_time_have_defaults_and_no_two_entries_share_a_time():
    rows, _ = read(entries_of({"flow": 1, "speed": 2}, {"flow": 1, "speed": 2}))
    assert [row[:2] for row in rows] == [("default", 1.7e9), ("default", 1.7e9 + 1e-6)]


@pytest.mark.parametrize(
    "time", [1.7e9, "1700000000", 1_700_000_000_000, 1.7e15, 1_700_000_000 * 10**9, "2023-11-14 22:13:20"]
)
def test_times_in_any_usual_unit(time):
    assert parse_time(time) == 1.7e9


@pytest.mark.parametrize("time", ["yesterday", "", True, NAN, math.inf, 1e30, 10**400, [], "0001-01-01"])
def test_what_is_not_a_time_is_refused(time):
    with pytest.raises(InputError, match="neither ISO 8601"):
        parse_time(time)


def test_status_text_and_infinity_are_missing_values_never_zeros():
    rows, _ = read(
        entries_of(
            {"flow": "Bad", "temp °C": "inf", "speed": "true"},
            {"data": '{"flow": NaN, "temp °C": null, "speed": "1.5"}'},
            {"flow": "", "speed": "NaN"},
        )
    )
    assert [row[2] for row in rows] == [[None, None, 1.0], [None, None, 1.5], [None] * 3]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"data": "{not json"}, "JSON cannot be read"),
        ({"data": "[1, 2, 3]"}, "must be an object"),
        ({"data": "[" * 100_000}, "JSON cannot be read"),
        ({"data": '{"flow": "%s"}' % ("9" * 2_000_000)}, "the limit is"),
        ({"pressure": 1, "level": 2}, "None of 'level', 'pressure' is a sensor"),
        ({"flow": "abc", "speed": "np.float64(1.5)"}, "flow is 'abc'"),
        ({"flow": 1, "speed": 2, "time": "soon"}, "'soon' is neither"),
        ({"flow": 1, "speed": 2, "asset": "x" * 201}, "1 to 200 printable"),
        ({"flow": 1, "speed": 2, "asset": b"\xff"}, "1 to 200 printable"),
        ({"tag": "level", "value": 1}, "None of 'level' is"),
        ({"sensors": '["flow", "speed"]', "packed": b"\0" * 32}, "has 32 bytes, but a row"),
        ({"sensors": "flow,speed", "packed": b"\0" * 24}, "JSON array"),
        ({"sensors": '["flow", "flow"]', "packed": b"\0" * 24}, "twice"),
        ({"sensors": '["flow"]', "packed": b"\xff" * 16}, "seconds since the epoch"),
        (frame(["a"], SENSORS, [1, 1, 1, 1], [2, 2, 2, 2]), "assets of 1"),
        (frame(["a", "\n"], SENSORS, [1, 1, 1, 1], [2, 2, 2, 2]), "printable"),
        (frame("a", ["level"], [1, 1]), "None of 'level' is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_entry_is_refused_with_its_reason_and_only_unknown_names_make_an_asset(fields, reason):
    directory = Directory()
    rows, (found,) = read(entries_of(fields), directory)
    assert reason in found
    assert rows == []
    assert "default" not in directory.places  # an entry that names no asset is only a dead letter
    read(entries_of({"asset": "a"} | fields), directory)
    assert ["level" in names for names in directory.ignored.values()] == [True] * reason.startswith("None of")


def test_a_frame_can_carry_assets_of_different_models():
    rows, _ = read(entries_of(frame(["p", "fan"], ["load", "speed"], [1, 2, 3], [4, 5, 6])))
    assert sorted(rows) == [("fan", 4, [6, 5]), ("p", 1, [None, None, 3])]


def tags(*sent):
    return entries_of(*({"tag": tag, "value": value, "time": time} for time, tag, value in sent))


def test_tags_make_a_vector_as_soon_as_all_have_reported():
    rows, _ = read(tags((0, "flow", 1), (0.1, "speed", 3), (0.2, "temp °C", 2), (10, "flow", 4)))
    assert rows == [("default", 0.2, [1, 2, 3])]


def test_a_tag_that_stops_stands_in_until_its_maximum_age():
    scans = [(time, tag, time) for time in range(0, 60, 10) for tag in ("flow", "speed")]
    rows, _ = read(tags((0, "temp °C", 7), *scans))
    assert [(time, values[1]) for _, time, values in rows] == [(0, 7), (10, 7), (20, 7), (30, 7), (40, None)]


def test_with_no_period_a_tag_that_comes_again_begins_the_next_vector():
    rows, _ = read(tags((1, "flow", 1), (2, "speed", 2), (2, "speed", 2), (3, "flow", 3)), Directory(None))
    assert rows == [("default", 2, [1, None, 2])]


def test_one_tag_dated_years_ahead_does_not_stop_later_vectors():
    scans = [(time, tag, time) for time in (10, 20) for tag in SENSORS]
    rows, _ = read(tags((1e9, "flow", 1), *scans))
    assert rows == [("default", 10, [10] * 3), ("default", 20, [20] * 3)]


def test_tags_as_bridges_send_them():
    rows, _ = read(
        entries_of(
            {"opcua_tag_name": "flow", "body": '{"value": 23.5, "timestamp_ms": 1700000000000}'},
            {"data": '{"speed": 4, "Quality": "OK (0x0)", "time": 1700000000}'},
            {"tag": "temp °C", "value": 0, "quality": "Bad_NotConnected", "time": 1.7e9},
        )
    )
    assert rows == [("default", 1.7e9, [23.5, None, 4])]


def test_only_a_switch_takes_switch_words():
    rows, rejected = read(
        entries_of(
            {"flow": "Off", "temp °C": "12,5", "speed": "Open"},
            {"data": '{"flow": false, "temp °C": 1, "speed": false}'},
            {"flow": "Bad", "temp °C": "Off"},
            *({"tag": sensor, "body": "ON", "time": 5} for sensor in SENSORS),
        )
    )
    assert [row[2] for row in rows] == [[None, 12.5, 1], [None, 1, 0], [None] * 3, [None, None, 1]]
    assert rejected == []


FORMS = {
    "a tag": lambda name, quality: {"tag": "flow", "value": 108.8, name: quality},
    "a tag in JSON": lambda name, quality: {
        "opcua_tag_name": "flow",
        "body": '{"value": 108.8}',
        name: quality,
    },
    "one field": lambda name, quality: {"flow": 108.8, name: quality},
    "fields": lambda name, quality: {"flow": 108.8, "speed": 1, name: quality},
    "JSON": lambda name, quality: {
        "data": json.dumps({"flow": 108.8, "temp °C": 2, "speed": 1, name: quality})
    },
}


@pytest.mark.parametrize("name", ["quality", "Quality", "opcua_attr_statuscode"])
@pytest.mark.parametrize("form", FORMS)
def test_a_quality_counts_in_every_form_and_0_is_bad_from_a_source_that_has_sent_192(form, name):
    sent = [(0, True), ("Bad", False), (UNCERTAIN, False), (SUCCEEDED, True), (192.0, True), (0, False)]
    sent += [(216, True), ("StatusGood (0x0)", True), (0, False)]
    entries = [FORMS[form](name, quality) | {"time": 10 * k} for k, (quality, _) in enumerate(sent)]
    last = FORMS[form](name, 0)
    entries += [last | {"time": 100}, *(last | {"time": time, "asset": "other"} for time in (0, 10))]
    directory = Directory()
    directory.admit(["default", "other"], ())
    rows, rejected = read(entries_of(*entries), directory)
    flows = {asset: [values[0] for own, _, values in rows if own == asset] for asset in directory.places}
    assert flows["default"][: len(sent)] == [108.8 if good else None for _, good in sent]
    assert (flows["other"][0], rejected) == (108.8, [])


def test_a_sensor_called_quality_is_a_sensor():
    directory = Directory(sensors=("flow", "Quality"), fans=False)
    reading = {"flow": 1, "quality": 87}
    rows, _ = read(entries_of(reading, {"data": json.dumps(reading)}), directory)
    assert [values for *_, values in rows] == [[1, 87]] * 2


def test_a_unit_in_another_encoding_does_not_cost_the_reading():
    rows, _ = read(entries_of({"data": '{"flow": 1, "speed": 0, "unit": "°C"}'.encode("cp1252")}))
    assert [values for *_, values in rows] == [[1, None, 0]]


def test_telegrafs_qualities_stay_with_their_own_metrics():
    scans = [(SUCCEEDED, UNCERTAIN, "OK (0x0)"), (192, 0, 216), (0, 192.0, "Bad")]
    metrics = [
        {"name": "opcua", "timestamp": 10 * scan, "fields": {sensor: 1, "Quality": quality}}
        for scan, qualities in enumerate(scans)
        for sensor, quality in zip(SENSORS, qualities, strict=True)
    ]
    readings = parse_request(json.dumps({"metrics": metrics}).encode())
    rows, _ = read(entries_of(*({"data": json_entry(reading)[1]} for reading in readings)))
    assert [values for *_, values in rows] == [[1, None, 1], [1, None, 1], [None, 1, None]]


odd = st.sampled_from(
    [None, "On", 0, 192, "Good", "", "Bad", "1,2", " 7", "1e999", True, NAN, 10**30, "0x1", [1], {"a": 1}]
)
value = st.one_of(st.floats(allow_nan=False), st.integers(-99, 99), st.floats(-9, 9), odd)
asset = st.sampled_from(["p", "q", "fan", "fan", "", 7, None])
time = st.sampled_from([5, 17.5, 1.7e12, "2030-01-01T00:00:00Z", "1700000000", "soon", None, True])
SHAPES = [
    [*SENSORS, "load"],
    ["speed", "Flow", "temp_°c"],
    ["speed"],
    ["speed", "flow", "partial"],
    ["speed", "flow", "temp °C", "quality"],
    ['a"b', "speed"],
]


@st.composite
def messages(draw):
    """A run of entries that look alike, which is what the fast path takes."""
    names, form, outside = (
        draw(st.sampled_from(SHAPES)),
        draw(st.sampled_from("fdb")),
        draw(st.integers(0, 2)),
    )
    found = []
    for _ in range(draw(st.integers(1, 5))):
        header = [("asset", draw(asset)), ("time", draw(time))]
        values = {name: draw(value) for name in names}
        body = json.dumps(dict(header[outside:]) | values)
        found.append(dict(header[:outside]) | {"f": values, "d": {"data": body}, "b": {"body": body}}[form])
    return found


@settings(max_examples=250, derandomize=True, deadline=None)
@given(
    st.lists(messages(), min_size=1, max_size=3), st.booleans(), st.sampled_from([SENSORS, ('a"b', "speed")])
)
def test_a_batch_reads_exactly_as_its_entries_do_one_by_one(runs, fans, sensors):
    entries = entries_of(*(message for run in runs for message in run))
    together, alone = (Directory(sensors=sensors, fans=fans) for _ in range(2))
    for directory in (together, alone):
        directory.admit(["p", "fan", "default"], ())
    singly = [read([entry], alone) for entry in entries]
    rows, rejected = read(entries, together)
    assert rows == [row for found, _ in singly for row in found]
    assert rejected == [reason for _, reasons in singly for reason in reasons]


@pytest.mark.parametrize("fans", [False, True])
def test_ordinary_entries_take_the_fast_path(monkeypatch, fans):
    directory = Directory(fans=fans)
    directory.admit(["p"], ())
    monkeypatch.delattr(decoder, "parse_entry")
    reading = {"asset": "p", "time": 1, "flow": 1, "temp °C": 2.5, "speed": None}
    forms = [reading, {"data": json.dumps(reading)}, {"asset": "p", "body": json.dumps(reading)}]
    forms += [reading | {"quality": "Good"}, {"data": json.dumps(reading | {"Quality": "OK (0x0)"})}]
    assert read(entries_of(*forms * 2), directory) == ([("p", 1, [1, 2.5, None])] * 10, [])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(
                ["asset", "assets", "time", "data", "packed", "sensors", "tag", "value", "flow", "speed"]
            ),
            st.one_of(
                st.binary(max_size=24), st.sampled_from(['["flow"]', '{"tag": [], "asset": {}}', "1", "p"])
            ),
            min_size=1,
        ),
        min_size=1,
        max_size=3,
    )
)
def test_no_bytes_can_stop_decoding(fields):
    directory = Directory()
    directory.admit(["p", "default"], ())
    rows, rejected = read(entries_of(*fields * 2), directory)
    assert all(math.isfinite(time) for _, time, _ in rows)
    assert all(reason.isprintable() for reason in rejected)


def test_a_large_frame_comes_in_portions_and_in_its_place_among_other_entries(monkeypatch):
    def single(time):
        return {"asset": "pump", "time": time} | dict.fromkeys(SENSORS, time)

    large = frame(["pump", "other"] * 50, SENSORS, *([time] * 4 for time in range(20, 120)))
    entries = entries_of(*map(single, range(20)), large, large, *map(single, range(120, 140)))
    whole, directory = read(entries), Directory()
    directory.admit(["pump"], ())
    monkeypatch.setattr(decoder, "PORTION_VALUES", 30)
    portions = [portion[0].times.tolist() for portion in decode(entries, directory, [])]
    assert [time for portion in portions for time in portion] == list(range(140))
    assert max(map(len, portions)) == 30  # twenty readings, and then ten rows of the frame
    assert read(entries) == whole


@pytest.mark.parametrize(
    ("cell", "unit", "value"),
    [
        *(("12.5 bar", unit, 12.5) for unit in ("bar", "")),
        ("12,5bar {ok}", "bar", 12.5),
        ("950 mbar", "bar", 0.95),
        ("1.1 kW", "W", 1100),
        ("21 degC", "°C", 21),
        ("3 NTU", "NTU", 3),
        ("40 %", "", 40),
        ("1.2k", "", 1200),
        *((cell, "bar", None) for cell in ("12.5 psi", "12.5 bar {down}", "1,234 bar", "404 Not found")),
        ("68 °F", "°C", None),
        ("1.5 kW", "", None),
        ("1e308 kW", "W", None),
    ],
)
def test_a_number_with_a_unit_is_read_in_its_sensors_unit(cell, unit, value):
    directory = Directory()
    directory.layouts[0] = InputLayout(Sensors(SENSORS, frozenset(), units={"flow": unit}), 10.0, 30.0)
    reading = {"time": 1_700_000_000, "flow": cell, "temp °C": 1, "speed": 2}
    forms = {"asset": "a", **reading}, {"asset": "b", "data": json.dumps(reading)}
    rows, rejected = read(entries_of(*forms), directory)
    assert ([values for _, _, values in rows], rejected) == ([[value, 1, 2]] * 2, [])

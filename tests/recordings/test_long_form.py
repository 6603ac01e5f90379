import numpy as np
import pytest

from somwatch import InputError
from tests.recordings.checks import NAN, assert_values, noted

START = 1_700_000_400


def table(entries, names="time,tag,value"):
    return names + "\n" + "".join(",".join(map(str, (START + t, *rest))) + "\n" for t, *rest in entries)


ENTRIES = [(60 * k, tag, k + offset) for tag, offset in (("a", 0), ("b", 10)) for k in range(3)]


@pytest.mark.parametrize("names", ["time,tag,value", "Zeit,Messstelle,Zahl"])
@pytest.mark.parametrize("entries", [ENTRIES, sorted(ENTRIES)])
def test_tags_become_columns(parse, names, entries):
    recording = parse(table(entries, names))
    assert recording.sensors == ("a", "b")
    assert_values(recording, [[0, 10], [1, 11], [2, 12]])
    assert (recording.times - START).tolist() == [0, 60, 120]


def test_columns_can_be_named(parse):
    content = table([(0, 7, 1.5, 3), (0, 8, 2.5, 3)], "time,id,x,y")
    recording = parse(content, tag_column="id", value_column="x")
    assert recording.sensors == ("7", "8")
    assert_values(recording, [[1.5, 2.5]])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("quality", 192, 0),
        ("Validity", 1, 0),
        ("StatusCode", 0, 2147483648),
        ("quality", "Good", "Bad"),
        ("status", 0, 1),
    ],
)
def test_bad_quality_is_missing_and_never_zero(parse, name, good, bad):
    entries = [(0, "a", 5, good), (60, "a", 0, bad), (120, "a", 6, good)]
    recording = parse(table(entries, f"time,tag,value,{name}"))
    assert_values(recording, [[5], [NAN], [6]])
    assert recording.status == {"a": {"bad quality": 1}}


def test_off_is_a_state_only_for_a_tag_without_numbers(parse):
    recording = parse(table([(0, "pump", "ON"), (0, "a", 2), (60, "pump", "Off"), (60, "a", "Off")]))
    assert_values(recording, [[1, 2], [0, NAN]])
    assert recording.status == {"a": {"Off": 1}}


def test_sensors_may_be_called_sensor_and_value(parse):
    assert parse(table([(0, 5.5, 1), (60, 5.7, 2)], "time,sensor,value")).sensors == ("sensor", "value")


def test_a_tag_logged_twice_a_day_loses_no_rows(parse):
    minutes = [(60 * k, "fast", k) for k in range(2880)]
    recording = parse(table(minutes + [(43_200 * k + 7, "lab", k) for k in range(4)]))
    fast, lab = recording.values.T
    assert set(fast) == set(range(2880))
    assert lab[[1, 700, 730, -1]].tolist() == [0, 0, 1, 3]
    assert noted(recording, "held between their values: 'lab'")


def test_tags_with_their_own_clocks_meet_on_a_grid_without_looking_ahead(parse):
    entries = [
        (10 * k + late, tag, 10 * k + late) for k in range(20) for tag, late in (("a", 1), ("b", 4), ("c", 8))
    ]
    recording = parse(table(entries))
    assert (recording.times - START).tolist() == list(range(10, 210, 10))
    assert_values(recording, [[10 * k + 1, 10 * k + 4, 10 * k + 8] for k in range(20)])
    assert len(parse(table(entries), step_s=100)) == 2


def test_a_periodic_tag_that_dies_goes_missing_and_a_set_point_stands(parse):
    entries = (
        [(60 * k, "a", k) for k in range(40)] + [(60 * k, "dies", k) for k in range(10)] + [(0, "set", 5)]
    )
    np.testing.assert_array_equal(parse(table(entries)).values[-1], [39, NAN, 5])


def test_assets_labels_and_units(parse):
    entries = [
        (0, "a", 1, "p1", "normal", "bar"),
        (0, "a", 2, "p2", "leak", "bar"),
        (60, "a", 3, "p1", "", ""),
    ]
    recording = parse(table(entries, "time,tag,value,asset,label,unit"))
    assert_values(recording, [[1], [3], [2]])
    assert recording.assets.tolist() == ["p1", "p1", "p2"]
    assert recording.labels.tolist() == ["normal", "", "leak"]
    assert recording.units == {"a": "bar"}


def test_machines_that_share_tags_are_not_mixed(parse):
    entries = [(60 * k, "a", k + offset, host) for k in range(3) for offset, host in ((0, "p1"), (10, "p2"))]
    content = table(entries, "time,tag,value,host")
    with pytest.raises(InputError, match="--asset-column"):
        parse(content, ignore=("host",))
    for options in ({}, {"asset_column": "host"}):
        assert_values(parse(content, **options), [[0], [1], [2], [10], [11], [12]])


def test_a_time_column_for_each_sensor(parse):
    rows = "{0}:00;1;{0}:01;20\n{0}:01;2;{0}:02;30\n{0}:02;3;;\n".format("2025-03-13 06")
    recording = parse("a Time;a;b Time;b\n" + rows)
    assert recording.sensors == ("a", "b")
    assert_values(recording, [[1, NAN], [2, 20], [3, 30]])

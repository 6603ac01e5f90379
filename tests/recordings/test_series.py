"""Tags and machines that share a table or a folder are kept apart."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from somwatch import InputError
from somwatch.recordings import ReadOptions, TagMap, as_recordings, read
from tests.recordings.checks import NAN, assert_values, noted

ROWS = 24
VALUES = (np.array([20.5, 60.5, 3.5]) + np.random.default_rng(0).random((ROWS, 3))).round(2)
BY_TIME = [(row, k) for row in range(ROWS) for k in range(3)]
BY_TAG = sorted(BY_TIME, key=lambda cell: cell[1])
WORDS, NUMBERS = ("supply", "return", "head"), ("3001", "3002", "40017")


def when(row, late=0):
    return datetime(2025, 3, 13, 6) + timedelta(minutes=row, seconds=late)


def lines(head, line, order, tags, late=0):
    cells = ((tags[k], when(row, late * (k + 1)), VALUES[row, k], k) for row, k in order)
    rows = (line.format(tag=tag, t=t, v=v, k=k, n=n + 1) for n, (tag, t, v, k) in enumerate(cells))
    return "\n".join([head, *rows]) + "\n"


LONG = {
    "entity_id,state,last_changed": "{tag},{v},{t:%Y-%m-%dT%H:%M:%S}.000Z",
    "Zeit;Adresse;Zahl": "{t};{tag};{v}",
    "Date,Time,Object,Reading": "{t:%m/%d/%Y},{t:%H:%M:%S},{tag},{v}",
    "id,stamp,src,x,units,site": "{n},{t},{tag},{v},kPa,North",
    "ts,register,avg,min,max": "{t},{tag},{v},0.5,99.5",
    "time,device,value": "{t},{tag},{v}",
    "time,room,temperature": "{t},{tag},{v} °C",
}


@pytest.mark.parametrize(
    ("tags", "order", "late"),
    [(WORDS, BY_TAG, 7), (WORDS, BY_TIME, 0), (NUMBERS, BY_TIME, 7), (NUMBERS, BY_TAG, 0)],
)
@pytest.mark.parametrize("head", LONG)
def test_a_long_file_under_any_heading(parse, head, tags, order, late):
    recording = parse(lines(head, LONG[head], order, tags, late))
    assert (recording.sensors, recording.assets) == (tags, None)
    assert_values(recording, VALUES)


def test_a_tag_may_fill_the_whole_first_block(parse, small_blocks):
    assert_values(parse(lines("Zeit;Ort;Zahl", "{t};{tag};{v}", BY_TAG, WORDS)), VALUES)


@pytest.mark.parametrize("late", [0, 7])
@pytest.mark.parametrize("order", [BY_TIME, BY_TAG], ids=["by time", "by machine"])
@pytest.mark.parametrize(("name", "machines"), [("Turbine", NUMBERS), ("WEA", WORDS), ("unit", WORDS)])
def test_machines_are_runs_of_their_own(parse, name, machines, order, late):
    recording = parse(lines(f"time,{name},oil,load", "{t},{tag},{v},{v}1", order, machines, late))
    assert recording.sensors == ("oil", "load")
    assert recording.assets.tolist() == [machines[k] for _, k in order]
    assert noted(recording, "--asset-column")


def test_two_keys_are_the_machine_and_the_tag(parse):
    rows = (f"{when(row)},{m},{WORDS[k]},{VALUES[row, k]}\n" for m in ("N", "S") for row, k in BY_TIME)
    recording = parse("time,wo,was,zahl\n" + "".join(rows))
    assert (recording.sensors, set(recording.assets)) == (WORDS, {"N", "S"})


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("gear", lambda row: row // 4 % 3),
        ("speed", lambda row: 1400 + row * 7 % 5),
        ("mode", lambda row: ["Heat", "Cool"][row // 6 % 2]),
        ("pump", lambda row: ["On", "Off"][row % 2]),
    ],
)
@pytest.mark.parametrize("order", [range(ROWS), [*range(12), *range(6, ROWS)], [0, 2, 1, *range(3, ROWS)]])
def test_a_sensor_of_few_values_is_no_key(parse, name, cell, order):
    rows = (f"{when(row)},{cell(row)},{VALUES[row, 0]}\n" for row in order)
    recording = parse(f"time,{name},temp\n" + "".join(rows))
    assert (recording.sensors, recording.assets) == ((name, "temp"), None)


def test_names_in_two_unicode_forms_are_one(parse):
    forms = ["caf\u00e9", "cafe\u0301"]
    rows = (f"{when(k)},{forms[k % 2]},{k},{forms[k % 2]},{forms[k % 2]}\n" for k in range(4))
    recording = parse("time,tag,value,asset,label\n" + "".join(rows))
    assert {*recording.sensors, *recording.assets, *recording.labels} == {forms[0]}


@pytest.fixture
def folder(tmp_path):
    def folder(files, head="Timestamp,Value", line="{t},{v}"):
        """`files` gives each name's column of VALUES, and its rows."""
        for name, (k, rows) in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            content = lines(head.format(tag=WORDS[k]), line, [(row, k) for row in rows], WORDS)
            (tmp_path / name).write_text(content, "utf-8")
        return tmp_path

    return folder


POINTS = {f"{name}.csv": (k, range(ROWS)) for k, name in enumerate(WORDS)}
HALVES = range(12), range(12, ROWS)


def assert_points(recording):
    assert sorted(recording.sensors) == sorted(WORDS)
    np.testing.assert_array_equal(recording.values[:, list(map(recording.sensors.index, WORDS))], VALUES)


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("Timestamp,Value (°C)", "{t},{v}"),
        ("time,{tag}", "{t},{v}"),
        ("", "{t},{v}"),
        ("time,tag,value", "{t},{tag},{v}"),
        ("Date;Time;Temperature", "{t:%d.%m.%Y};{t:%H:%M};{v}"),
        ("Timestamp,Trend Flags,Status,Value", "{t},{{ }},{{ok}},{v}"),
        ("#,Time,Value,Units,Reliability", "{n},{t},{v},kPa,Reliable"),
    ],
)
def test_a_file_per_point(folder, head, line):
    path = folder(POINTS, head, line)
    assert_points(read(path))
    assert_points(*as_recordings(sorted(path.iterdir())))


@pytest.mark.parametrize(
    "name", ["{tag}_2025-0{n}.csv", "2025-0{n}/{tag}.csv", "{tag}/{n}.csv", "{tag} ({n}).csv"]
)
def test_a_file_per_point_and_period(folder, name):
    files = {name.format(tag=tag, n=n + 1): (k, HALVES[n]) for k, tag in enumerate(WORDS) for n in range(2)}
    assert_points(read(folder(files)))


def test_a_point_may_have_nothing_in_the_time_asked_for(folder):
    path = folder(POINTS | {"head.csv": (2, range(5))})
    assert_values(read(path, ReadOptions(since=str(when(20)), ignore=("head",))), VALUES[20:, [1, 0]])


def test_points_are_ignored_and_mapped_by_their_names(folder):
    path = folder({f"{name}.csv": (k, range(ROWS)) for k, name in enumerate(["P1.oil", "P2.oil", "P2.x"])})
    recording = read(path, ReadOptions(ignore=("*.x",), tags=TagMap("{asset}.{sensor}")))
    assert (recording.sensors, set(recording.assets)) == (("oil",), {"P1", "P2"})


def test_a_point_may_be_a_switch_with_words_of_its_own(folder, write):
    path = folder({"flow.csv": (0, range(3))})
    write(f"Timestamp,Value\n{when(0)},Auto\n{when(1)},Hand\n{when(2)},Bad\n", "mode.csv")
    assert_values(read(path), np.column_stack([VALUES[:3, 0], [0, 1, NAN]]))


@pytest.mark.parametrize("rows", [HALVES, (range(20), range(4, ROWS))], ids=["in turn", "overlapping"])
def test_exports_of_one_sensor_stay_runs(folder, rows):
    path = folder({"old.csv": (0, rows[0]), "new.csv": (0, rows[1])})
    assert [recording.sensors for recording in as_recordings(path)] == [("Value",)] * 2
    with pytest.raises(InputError, match="holds 2 runs"):
        read(path)


def test_files_of_several_sensors_at_one_time_name_the_option(folder):
    path = folder(POINTS, "time,oil,load", "{t},{v},{v}1")
    assert noted(as_recordings(path)[0], "--files-as")
    assert {each.assets[0] for each in as_recordings(path, ReadOptions(files_as="assets"))} == set(WORDS)
    assert read(path, ReadOptions(files_as="sensors")).sensors[:2] == ("head.oil", "head.load")


def test_a_count_that_no_machine_repeats_is_a_sensor(parse):
    rows = (f"{1_700_000_000 + 60 * k},{asset},{k}" for asset in "pqr" for k in range(30))
    assert parse("time,asset,cycle\n" + "\n".join(rows)).sensors == ("cycle",)

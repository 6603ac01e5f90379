"""Tags such as GT3.TAT, mapped to assets and sensors."""

import numpy as np
import pytest

from somwatch import InputError, Settings
from somwatch.recordings import ReadOptions, TagMap, as_recordings, read_chunks, read_tags, survey
from tests.recordings.checks import NAN, assert_values, noted

DOTTED = TagMap("{asset}.{sensor}")
KNOWN = {"TAT": False, "load": False, "fan": True}
WIDE = "time,GT1.TAT,GT2.tat,GT1.load\n2025-01-01 00:00,1,2,3\n2025-01-01 00:01,4,Bad,6\n"


@pytest.mark.parametrize(
    ("pattern", "tag", "meant"),
    [
        ("{asset}.{sensor}", "GT3.TAT.max", ("GT3", "TAT.max")),
        ("{asset}_{asset}_{sensor}", "pump_1_inlet_temp", ("pump_1", "inlet_temp")),
        ("{sensor} ({asset})", "flow (Pump 2)", ("Pump 2", "flow")),
        ("ns=2;s=Site/{asset}/{sensor}.PV", "ns=2;s=site/GT3/TAT.PV.pv", ("GT3", "TAT.PV")),
        ("{sensor}.PV", "TAT.PV", (None, "TAT")),
        ("{asset}.{sensor}.PV", "GT3.TAT.SP", None),
        ("{asset}.{sensor}", "GT3xTAT", None),
        ("{asset}.{sensor}", " .TAT", None),
        ("{asset}a" * 21 + "{sensor}b", "a" * 500, None),  # which plain backtracking would never finish
    ],
)
def test_what_a_pattern_makes_of_a_tag(pattern, tag, meant):
    assert list(TagMap(pattern).targets(tag)) == [meant] * bool(meant)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"pattern": "{asset}.{tag}"}, "may hold only text, {asset} and {sensor}"),
        ({"pattern": "*.{sensor}"}, "may hold only text"),
        ({"pattern": "{asset}.TAT"}, "needs {sensor}"),
        ({"pattern": "{asset}{sensor}"}, "needs text between"),
        ({"pattern": "{asset}.{sensor}.{asset}"}, "together"),
        ({"pattern": "x" * 200 + "{sensor}"}, "at most 200"),
        ({"patern": "{sensor}"}, "no setting 'tags.patern'. The settings are: pattern, table."),
        ({"table": {"GT1": {"TAT": "a", "tat": "b"}}}, "Two tags map to 'TAT' of 'GT1': 'a', 'b'"),
        ({"table": {"GT1": {"TAT": "a", "load": "A"}}}, "maps to two sensors"),
        ({"table": {"GT1": {"TAT": "TAT"}}}, "both a tag and a sensor"),
        ({"table": {"": {"TAT": "a"}}}, "each need a name"),
        ({"table": {"GT1": {"TAT": 7}}}, "tags.table.GT1.TAT is 7"),
    ],
)
def test_a_wrong_mapping_is_refused_with_its_cause(tags, message):
    with pytest.raises(InputError) as refused:
        Settings(tags=tags)
    assert message in str(refused.value)


def test_a_wide_file_becomes_several_assets(parse):
    recording = parse(WIDE, tags=DOTTED)
    assert (recording.sensors, recording.assets.tolist()) == (("TAT", "load"), ["GT1", "GT2"] * 2)
    assert_values(recording, [[1, 3], [2, NAN], [4, 6], [NAN, NAN]])
    assert (recording.times - recording.times[0]).tolist() == [0, 0, 60, 60]
    assert survey(recording).sensors[0].status == {"Bad": 1}


def test_each_machine_of_a_long_file_keeps_its_own_clock(parse):
    lines = [
        f"2025-01-01 00:0{minute}:{second},{asset}.{sensor},{minute}\n"
        for asset, second in (("GT1", "00"), ("GT2", "30"))
        for sensor in ("TAT", "load")
        for minute in range(3)
    ]
    recording = parse("time,tag,value\n" + "".join(lines) + "2025-01-01 00:00:00,weather,7\n", tags=DOTTED)
    assert (recording.sensors, recording.assets.tolist()) == (("TAT", "load"), ["GT1"] * 3 + ["GT2"] * 3)
    assert (recording.times - recording.times[0]).tolist() == [0, 60, 120, 30, 90, 150]
    assert noted(recording, "belonging to no asset, since neither pattern nor table maps them: 'weather'")


def test_chunks_are_mapped_alike(write, small_blocks):
    path = write("time,A.x,B.x\n" + "".join(f"{1_700_000_000 + k},{k},{-k}\n" for k in range(100)))
    chunks = list(read_chunks(path, ReadOptions(tags=DOTTED)))
    assert len(chunks) > 1
    assert np.vstack([chunk.values for chunk in chunks]).ravel().tolist()[-4:] == [98, -98, 99, -99]


def test_what_is_left_out_is_named(parse):
    tags = TagMap("{asset}.{sensor}", {"GT2": {"TAT": "10MBA"}})
    content = "GT1.TAT,GT1.tat,GT1.spare,GT2.TAT,10mba,load,GT1.fan\n1,2,3,4,5,6,On\n"
    recording = parse(content, tags=tags, switches=KNOWN)
    assert (recording.sensors, recording.assets.tolist()) == (("TAT", "fan"), ["GT1", "GT2"])
    assert_values(recording, [[1, 1], [5, NAN]])
    for words in (
        "same sensor as 'GT1.TAT': 'GT1.tat'",
        "same sensor as '10MBA': 'GT2.TAT'",
        "none of the model's sensors: 'GT1.spare'",
        "maps them: 'load'",
    ):
        assert noted(recording, words)
    assert noted(parse("a,b\n1,2\n", tags=DOTTED), "matches none of 'a', 'b'")
    assert noted(parse("GT1.a,gt1.b\n1,2\n", tags=DOTTED), "separate assets: 'GT1', 'gt1'")


def test_a_sensor_s_own_name_is_never_a_tag_and_stays_with_the_row_s_asset(parse):
    options = {"tags": TagMap("{asset}_{sensor}"), "switches": {"oil_temp": False, "temp": False}}
    recording = parse("asset,oil_temp,A_temp\nA,1,2\nB,3,4\n", **options)
    assert recording.assets.tolist() == ["A", "B", "A"]
    assert_values(recording, [[1, 2], [3, NAN], [NAN, 4]])
    assert not noted(parse("oil_temp,temp\n1,2\n", **options), "tag")


def test_a_recording_is_mapped_once(parse):
    recording = parse("A.oil.temp,B.oil.temp\n1,2\n", tags=DOTTED)
    assert as_recordings(recording, ReadOptions(tags=DOTTED))[0].sensors == ("oil.temp",)
    assert as_recordings(parse("A.x,B.x\n1,2\n"), ReadOptions(tags=DOTTED))[0].assets.tolist() == ["A", "B"]


def test_a_shared_tag_goes_to_the_machines_that_are_there(parse):
    tags = TagMap("{asset}.{sensor}", {asset: {"air": "MET"} for asset in "ABC"})
    recording = parse("MET,A.x,B.x\n7,1,2\n", tags=tags)
    assert recording.assets.tolist() == ["A", "B"]
    assert_values(recording, [[7, 1], [7, 2]])


def test_units_and_labels_that_may_not_suit_every_machine_are_noted(parse):
    recording = parse("time,A.t,B.t,label\n,°C,°F,\n2025-01-01 00:00,20,68,leak\n", tags=DOTTED)
    assert recording.units == {"t": "°C"}
    assert noted(recording, "in another unit than the same sensor of other assets: 'B.t'")
    assert noted(recording, "label applies to each of its assets")


def test_a_pattern_that_cuts_in_the_wrong_place_is_refused(parse):
    with pytest.raises(InputError, match="200 assets that share few of their 200 sensors"):
        parse(",".join(f"a{k}.s{k}" for k in range(200)) + "\n" + ",".join(["1.5"] * 200), tags=DOTTED)


@pytest.mark.parametrize(
    ("content", "table"),
    [
        (
            "Tags of the plant\n\nMachine;Sensor;Tag name;Note\nGT1;TAT; 007 ;x\n;;;\n",
            {"GT1": {"TAT": "007"}},
        ),
        ("tag,asset,sensor\nK1,A,V\nK2,B,V\nK2,B,V\n", {"A": {"V": "K1"}, "B": {"V": "K2"}}),
        (
            "tag,asset,sensor\n101,1,time in gear\n102,2,time in gear\n",
            {k: {"time in gear": f"10{k}"} for k in "12"},
        ),
    ],
)
def test_a_table_as_people_write_it(write, content, table):
    assert read_tags(write(content)).table == table


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("old,GT1,TAT\nnew,GT1,TAT\n", "line 3: Two tags map to 'TAT' of 'GT1': 'old', 'new'"),
        ("old,GT1,TAT\nnew,,TAT\n", "line 3, column 'asset': it is empty"),
    ],
)
def test_a_wrong_line_of_a_table_is_named(write, lines, message):
    with pytest.raises(InputError, match=message):
        read_tags(write(f"tag,asset,sensor\n{lines}"))


def test_a_later_mapping_replaces_only_the_assets_that_it_names():
    first = TagMap("{asset}.{sensor}", {"A": {"x": "1"}, "B": {"x": "2", "y": "3"}})
    assert first.plus(TagMap(table={"B": {"x": "4"}})) == TagMap(
        first.pattern, {"A": {"x": "1"}, "B": {"x": "4"}}
    )

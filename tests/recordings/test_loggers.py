"""The times, header blocks and values of loggers and building systems."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest

from somwatch import InputError
from somwatch.recordings import ReadOptions, as_recordings
from tests.recordings.checks import NAN, assert_values, at, noted
from tests.recordings.test_numbers import table

HOURS = [datetime(2025, 3, 13, 21) + timedelta(hours=k) for k in range(6)]
TIMES = [at(str(hour)) for hour in HOURS]
VALUES = [[k + 0.5, 20.25 - k] for k in range(6)]


def hourly(head, line, shift=0):
    starts = (hour + timedelta(hours=shift) for hour in HOURS)
    times = (line.format(t=t, e=t + timedelta(hours=1), k=k) for k, t in enumerate(starts))
    rows = (f"{time};{a};{b}\n" for time, (a, b) in zip(times, VALUES, strict=True))
    return f"{head};flow;temp\n" + "".join(rows)


def assert_clean(recording):
    assert recording.sensors == ("flow", "temp")
    assert_values(recording, VALUES)
    assert recording.times.tolist() == TIMES


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("From date;From time;To date;To time", "{t:%d-%m-%Y};{t:%H:%M};{e:%d-%m-%Y};{e:%H:%M}"),
        ("EndDate;StartDate;EndTime;StartTime", "{e:%F};{t:%F};{e:%H:%M};{t:%H:%M}"),
        ("Alkupvm;Alkuaika;Loppupvm;Loppuaika", "{t:%d.%m.%Y};{t:%H:%M};{e:%d.%m.%Y};{e:%H:%M}"),
        ("Datum;bis;von", "{t:%d.%m.%Y};{e:%H:%M};{t:%H:%M}"),
        ("Interval end;Interval start", "{e};{t}"),
        ("Period", "{t:%F %H:%M} to {e:%F %H:%M}"),
        ("MTU (UTC)", "{t:%d.%m.%Y %H:%M} - {e:%d.%m.%Y %H:%M}"),
        ("interval", "{t:%FT%T}Z/{e:%FT%T}Z"),
        ("interval", "{t:%FT%T}+00:00/PT1H"),
        ("bin", "[{t}, {e})"),
        ("time", "{t:%F %H:%M}-{e:%H:%M}"),
        ("time", "{t:%m/%d/%Y %I:%M %p} \u2013 {e:%I:%M %p}"),
        ("Date;Slot", "{t:%F};{t:%H:%M} - {e:%H:%M}"),
        ("Date;Time", "{t:%F};{t:%H:%M}-{e:%H:%M}"),
        ("Date;Hour", "{t:%F};{t.hour}"),
        ("year;month;day;hour", "{t.year};{t.month};{t.day};{t.hour}"),
        ("YY;MM;DD;hh;mm", "{t:%y;%m;%d;%H;%M}"),
        ("Day;Month;Year;Time", "{t:%d;%b;%Y;%H:%M}"),
        ("Year;DOY;HHMM", "{t:%Y;%j;%H%M}"),
    ],
)
def test_a_time_in_several_columns_or_as_a_period(parse, head, line):
    assert_clean(parse(hourly(head, line)))


@pytest.mark.parametrize(
    ("head", "line", "shift"),
    [
        ('"#";"Date Time, GMT-05:00"', "{k};{t:%m/%d/%y %I:%M:%S %p}", -5),
        ("Time (UTC+5:30)", "{t}", 5.5),
        ("Timestamp [Europe/Berlin]", "{t}", 1),
        ("Date;Time (GMT +2)", "{t:%F;%T}", 2),
        ("time_utc", "{t}", 0),
        ("# Time zone: America/Chicago\ntime", "{t}", -5),
        ("Site;Time Zone;Height\nNorth;-7;120\ntime", "{t}", -7),
        ("UTC offset;+09:00\n\ntime", "{t}", 9),
        ("time;tz", "{t};+03:00", 3),
        ("time", "{t:%F %H:%M}-05:00", -5),
    ],
)
def test_a_stated_zone_is_used(parse, head, line, shift):
    assert_clean(parse(hourly(head, line, shift), timezone="Asia/Tokyo" if shift > 0 else "UTC"))


@pytest.mark.parametrize("head", ["Time (CET)", "Time zone;(UTC+01:00) Amsterdam, Berlin\n\ntime"])
def test_a_zone_that_leaves_the_offset_open_names_the_option(parse, head):
    with pytest.raises(InputError, match="--timezone"):
        parse(hourly(head, "{t}", 1))
    assert_clean(parse(hourly(head, "{t}", 1), timezone="Europe/Berlin"))


CHANNELS = "Channel;Name;Range;Unit;Gain\n" + "".join(f"{k};probe {k};10;V;1.0\n" for k in range(150))
BLOCKS = {
    "channels": "Model;GL1\nSampling;1h\n\n" + CHANNELS + "[Data]\n",
    "times in its column": "Started;By;Site\n2025-03-13 20:00;Kim;North\n2025-03-13 20:30;Lee;North\n\n",
    "statistics": "[Stats]\nName;Low;High\nflow;0.5;5.5\ntemp;15.25;20.25\n[Data]\n",
    "another time": "Date;Operator;Rig\n2025-03-13;Kim;4\n\nTime;Interval;Samples\n21:00;3600;6\n",
    "many settings": "".join(f"Setting {k}: on\n" for k in range(200)) + "\n",
}


@pytest.mark.parametrize("name", ["time", "Logged"])
@pytest.mark.parametrize("blocks", BLOCKS)
def test_header_blocks_above_the_table(parse, blocks, name):
    assert_clean(parse(BLOCKS[blocks] + hourly(name, "{t}")))


def test_rows_that_describe_the_columns_below_their_names(parse):
    head, body = hourly("time", "{t}").split("\n", 1)
    details = "Unit;l/s;°C\nLow;0;-40\nHigh;10;80\nSerial;7001;7002\nKind;Turbine meter;Probe\n"
    assert_clean(parse(f"{head}\n{details}{body}"))


def test_header_blocks_of_numbers_above_elapsed_time(parse):
    recording = parse(
        "Measurement\t\nVersion\t2\nTime\t20:00:00.25\n***End***\t\n\t\nSamples\t6\t6\t\nX_Dimension\tTime\tTime\t\n"
        "X0\t0.0E+0\t0.0E+0\t\nDelta_X\t1.0\t1.0\t\n***End***\t\t\t\nX_Value\tflow\ttemp\tComment\n"
        + "".join(f"{k}.0\t{a}\t{b}\n" for k, (a, b) in enumerate(VALUES))
    )
    assert (recording.sensors, recording.times.tolist()) == (("flow", "temp"), list(range(6)))
    assert_values(recording, VALUES)


@pytest.mark.parametrize(
    ("names", "good", "bad"),
    [
        ("Trend Flags;Status;Value", "{ };{ok};5", "{ };{down};0"),
        ("Flags;Value", "{overridden,unackedAlarm};5", "{alarm, stale};0"),
        ("a;Bits", "5;{true,false,false,false}", "0;{false,true,false,false}"),
        ("Value;Status", "5;OK", "0;Fault"),
        ("a;a status", "5;[ok]", "0;[disabled]"),
        ("a;a status", "5;OK", "0;Offline"),
        ("a", "5.0 °F {ok} @ def", "0.0 °F {fault,down}"),
        ("a", "5 {alarm}", "0 {null}"),
        ("tag;value;flags", "a;5;{ok}", "a;0;{fault}"),
        ("tag;value", "a;5 {ok}", "a;0 {down}"),
    ],
)
def test_a_bad_status_is_never_a_zero(parse, names, good, bad):
    rows = (f"{1_700_000_000 + k};{row}\n" for k, row in enumerate([bad, bad, good, bad]))
    assert_values(parse(f"time;{names}\n" + "".join(rows)), [[NAN], [NAN], [5], [NAN]])


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["854 W", "1.10 kW", "2 MW"], [854, 1100, 2e6], "W"),
        (["1,5kWh", "1,25kWh", "900Wh"], [1500, 1250, 900], "Wh"),
        (["950 mbar", "980 mbar", "1.02 bar"], [0.95, 0.98, 1.02], "bar"),
        (["800 kPa", "9 bar", "1200 kPa"], [8, 9, 12], "bar"),
        (["800 kPa", "900 kPa", "1.2 MPa"], [800, 900, 1200], "kPa"),
        (["950 ms", "1.5 s", "2 min"], [0.95, 1.5, 120], "s"),
        (["500 mL/min", "1.5 L/min", "Bad"], [0.5, 1.5, NAN], "L/min"),
        (["5 m\u03a9", "4 m\u03a9", "6 M\u03a9"], [5, 4, 6e9], "m\u03a9"),
        (["5 mJ", "4 mJ", "6 MJ"], [5, 4, 6e9], "mJ"),
        (["5 mPa", "4 mPa", "6 MPa"], [5, 4, 6e9], "mPa"),
    ],
)
@pytest.mark.parametrize("form", ["wide", "long", "wide with units", "long with units"])
def test_a_changing_prefix_is_converted(parse, cells, values, unit, form):
    names, tag = ("tag;value", "a;") if "long" in form else ("a", "")
    if "units" in form:
        names, cells = f"{names};unit", [re.sub(r"(?<=\d) ?(?=[a-zA-Z])|(?<=Bad)", ";", c) for c in cells]
    recording = parse(
        f"time;{names}\n" + "".join(f"{1_700_000_000 + k};{tag}{c}\n" for k, c in enumerate(cells))
    )
    assert_values(recording, [[value] for value in values])
    assert recording.units == {"a": unit}


@pytest.mark.parametrize(("cell", "unit"), [("MA", "mA"), ("MPa", "mpa"), ("mpa", "MPa"), ("MW", "mw")])
def test_a_unit_in_one_letter_case_is_the_same_unit(parse, cell, unit):
    assert_values(parse(table([f"5 {cell}", f"6 {cell}"]), units={"a": unit}), [[5], [6]])


def test_a_prefix_without_a_unit_is_not_kelvin(parse):
    assert_values(
        parse(table(["950", "1.2 K", "1.3 K"], ["293 K"] * 3)), [[950, 293], [1200, 293], [1300, 293]]
    )


def test_files_are_brought_to_one_unit(parse, write):
    low, high = write(table(["800 W", "900 W"]), "low.csv"), write(table(["1.5 kW", "2 kW"]), "high.csv")
    assert_values(as_recordings([low, high], ReadOptions(files_as="runs"))[1], [[1500], [2000]])
    assert_values(parse(table(["1.5 kW", "2 kW"]), units={"a": "W"}), [[1500], [2000]])


@pytest.mark.parametrize(
    "words",
    [("Inactive", "Active"), ("Auto", "Manual"), ("Off", "Auto"), ("Idle", "Running"), ("Arrêt", "Marche")],
)
@pytest.mark.parametrize("first", [0, 1])
def test_any_two_words_are_a_switch(parse, small_blocks, words, first):
    cells = [words[first]] * 30 + ["unavailable", words[1 - first].upper()]
    expected = [[first]] * 30 + [[NAN], [1 - first]]
    assert_values(parse(table(cells)), expected)
    rows = (f"{1_700_000_000 + k};a;{cell}\n" for k, cell in enumerate(cells))
    assert_values(parse("time;tag;value\n" + "".join(rows)), expected)


def test_the_two_words_may_be_in_different_files(write):
    paths = [write(table([word] * 2, ["1", "2"]), f"{word}.csv") for word in ("Heat", "Cool")]
    assert [each.values[0, 0] for each in as_recordings(paths, ReadOptions(files_as="runs"))] == [1, 0]


def test_one_word_or_three_are_no_switch(parse):
    assert np.isnan(parse(table(["North"] * 3, ["Heat", "Cool", "Fan"], "123")).values[:, :2]).all()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("anomaly", "01"),
        ("ATT_FLAG", "01"),
        ("broke", "01"),
        ("faultNumber", "04"),
        ("state", ["normal", "leak"]),
    ],
)
def test_a_column_of_answers_names_the_option(parse, name, cells):
    content = table([cells[0]] * 20 + [cells[1]] * 5, ["1.5"] * 25).replace("time;a", f"time;{name}")
    assert noted(parse(content), "--label-column")
    assert not noted(parse(content, label_column=name), "--label-column")


def test_a_sensor_in_another_scale_than_the_models_is_missing(parse):
    recording = parse("time,t [°F],p [mbar]\n1700000000,68,950\n", units={"t [°F]": "°C", "p [mbar]": "hPa"})
    assert_values(recording, [[NAN, 950]])
    assert noted(recording, "is in °F, not °C, so it counts as missing")

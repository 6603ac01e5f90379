"""One small table, laid out in the ways that programs and people write it."""

import gzip
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from somwatch import InputError
from somwatch.recordings import ReadOptions, read, read_chunks
from tests.recordings.checks import NAN, assert_values, at, noted

HEAD = "time,flow,temp\n"
BODY = "2025-03-13 06:00:00,1.5,20\n2025-03-13 06:01:00,2.25,21\n2025-03-13 06:02:00,3,22\n"
PLAIN = HEAD + BODY
VALUES = [[1.5, 20], [2.25, 21], [3, 22]]
TIMES = [at(f"2025-03-13 06:0{minute}") for minute in range(3)]

LAYOUTS = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode()),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "blanks": PLAIN.replace(",", "   "),
    "blanks and decimal commas": PLAIN.replace(",", " ").replace(".", ","),
    "blanks under a commented header": "# " + PLAIN.replace(",", " "),
    "date and clock apart": "date,time,flow,temp\n" + BODY.replace(" ", ","),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "Windows line ends and a byte order mark": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "quotes after blanks": "".join('"' + line.replace(",", '", "') + '"\n' for line in PLAIN.splitlines()),
    "a title": "Pump 3\n\n" + PLAIN,
    "export details": "Site,North,\nFrom,2025-03-13 06:00,\nRows,3,\n,,\n" + PLAIN,
    "comments": "# made by the logger, version 2, at night\n" + PLAIN + "# end\n",
    "group names": ",Pump,Tank\n" + PLAIN,
    "descriptions": HEAD + ",Flow after the filter,Water in the tank\n" + BODY,
    "a separator hint": "sep=,\n" + PLAIN,
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "empty rows": PLAIN.replace("20\n", "20\n\n,,\n") + ",,\n\n",
    "a totals row": PLAIN + "Total,6.75,63\n",
    "a repeated header": PLAIN.replace("20\n", "20\n" + HEAD),
    "row numbers": "".join(f"{k - 1 if k else ''},{line}\n" for k, line in enumerate(PLAIN.splitlines())),
    "an unnamed time column": PLAIN.removeprefix("time"),
    "newest first": HEAD + "".join(reversed(BODY.splitlines(keepends=True))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_readings(parse, layout):
    recording = parse(LAYOUTS[layout])
    assert recording.sensors == ("flow", "temp")
    assert_values(recording, VALUES)
    assert recording.times.tolist() == TIMES


@pytest.mark.parametrize(
    ("layout", "note"),
    [
        ("a title", "skipped 1 line above"),
        ("a totals row", "no readable time: 1 row (line 5)"),
        ("a repeated header", "repeated header: 1 row (line 3)"),
        ("row numbers", "as row numbers: 'column_1'"),
        ("descriptions", "line 2 was taken for a description"),
        ("newest first", "reversed"),
        ("plain", "read as UTC"),
    ],
)
def test_nothing_is_dropped_or_assumed_silently(parse, layout, note):
    assert noted(parse(LAYOUTS[layout]), note)


MANY_ROWS = "time,flow,label\n" + "".join(f"{1_700_000_000 + k},1.5,normal\n" for k in range(30_000))
LAST_ROW = "1700030000,2.5,Lagerschäden \u2013 Süd\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_label_far_down_a_file_shows_its_encoding(parse, encoding, pack):
    assert parse(pack((MANY_ROWS + LAST_ROW).encode(encoding))).labels[-1] == "Lagerschäden \u2013 Süd"


def test_a_file_that_changes_its_encoding_is_not_garbled_in_silence(parse):
    assert noted(parse(MANY_ROWS.encode("utf-8-sig") + LAST_ROW.encode("cp1252")), "could not be read")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_row_of_units_is_kept(parse, encoding):
    recording = parse((HEAD + ",m³/h,[°C]\n" + BODY).encode(encoding))
    assert recording.units == {"flow": "m³/h", "temp": "°C"}
    assert_values(recording, VALUES)


@pytest.mark.parametrize("name", ["Δp µΩ", "Давление", "温度 ℃", "№ ㎡"])
def test_names_in_any_script(parse, name):
    assert parse(f"{name},time\n1,2025-03-13\n").sensors == (name,)


def test_a_unit_in_a_name_is_kept_and_the_name_stays_whole(parse):
    recording = parse("time,flow [l/s],temp (north)\n" + BODY)
    assert recording.sensors == ("flow [l/s]", "temp (north)")
    assert recording.units == {"flow [l/s]": "l/s"}


def test_repeated_names_are_told_apart(parse):
    assert parse(",Pump,Tank\ntime,temp,temp\n" + BODY).sensors == ("Pump temp", "Tank temp")
    assert parse("time,temp,temp\n" + BODY).sensors == ("temp", "temp (2)")


def test_units_may_share_their_row_with_the_name_of_the_time_column(parse):
    assert parse("Tag,FT101,PT102\nTime,m3/h,bar\n" + BODY).units == {"FT101": "m3/h", "PT102": "bar"}


def test_naming_the_time_of_day_finds_its_date(parse):
    assert parse(LAYOUTS["date and clock apart"], time_column="time").times.tolist() == TIMES


def test_an_ignored_name_that_matches_nothing_is_reported(parse):
    assert noted(parse(PLAIN, ignore=("flwo",)), "no column matches --ignore 'flwo'")


def test_a_workbook_of_numbers_typed_with_thousands_points(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "typed.xlsx") as book:
        book.add_worksheet().write_column("A1", ["pressure", "2.705,6", "2.700"])
    assert_values(read(tmp_path / "typed.xlsx"), [[2705.6], [2700]])


def test_a_stray_cell_far_out_on_a_sheet_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["flow", 1])
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="reaches to cell XFD1048576"):
        read(tmp_path / "far.xlsx")


def test_tags_may_be_numbers(parse):
    assert parse(",0,1\n0,1.5,2.5\n1,1.6,2.6\n2,1.7,2.7\n").sensors == ("0", "1")
    assert parse("time,101,102\n" + BODY).sensors == ("101", "102")


def test_a_table_without_names_or_times(parse):
    recording = parse("  2.5e-01   3.6e+03\n  2.6e-01  -3.7e+03\n")
    assert (recording.sensors, recording.times) == (("column_1", "column_2"), None)
    assert_values(recording, [[0.25, 3600], [0.26, -3700]])


def test_one_column_with_decimal_commas(parse):
    assert_values(parse("temp\n12,5\n13,25\n"), [[12.5], [13.25]])


@pytest.mark.parametrize("timed", [True, False])
def test_rows_and_columns_without_values_stay(parse, timed):
    rows = ["a,b,c", *[",Bad,"] * 200, "1,Bad,"]
    times = ["time", *(str(1_700_000_000 + k) for k in range(201))]
    recording = parse("\n".join(map(",".join, zip(times, rows, strict=True)) if timed else rows))
    assert recording.sensors == ("a", "b", "c")
    assert_values(recording, [[NAN] * 3] * 200 + [[1, NAN, NAN]])
    assert noted(recording, "no numbers in 'b', 'c'")


def test_a_row_cut_short_is_kept_and_reported(parse):
    recording = parse(PLAIN.removesuffix(",22\n"))
    assert_values(recording, [*VALUES[:2], [3, NAN]])
    assert noted(recording, "lacking in 1 row (line 4)")


def test_labels_assets_and_ignored_columns(parse):
    rows = "2025-03-13 06:00,a,1,2,3,0.0\n2025-03-13 06:00,,4,5,6,1.0\n"
    recording = parse(
        "time,Machine,flow,id_1,id_2,anomaly\n" + rows,
        asset_column="machine",
        label_column="anomaly",
        ignore=("id_*",),
    )
    assert recording.sensors == ("flow",)
    assert recording.assets.tolist() == ["a", "default"]
    assert recording.labels.tolist() == ["normal", "anomaly_1"]
    assert not noted(recording, "repeats")
    assert parse("a,Label\n1,Normal\n2,\n3, leak \n").labels.tolist() == ["normal", "", "leak"]


def test_a_time_range_includes_its_start_and_not_its_end(parse):
    recording = parse(PLAIN, since="2025-03-13T06:01", until="2025-03-13T06:02")
    assert_values(recording, VALUES[1:2])
    assert noted(recording, "outside the time asked for: 2 rows")


def test_chunks_add_up_to_the_whole(write, small_blocks):
    rows = [f'{1_700_000_000 + k},{"Bad" if k % 7 else k},"two\nlines"\n' for k in range(60)]
    chunks = list(read_chunks(write("time,a,label\n" + "".join(rows))))
    assert len(chunks) > 5
    assert [time for chunk in chunks for time in chunk.times] == [1_700_000_000 + k for k in range(60)]
    assert {label for chunk in chunks for label in chunk.labels} == {"two\nlines"}
    assert chunks[-1].status == {"a": {"Bad": 51}}


def test_parquet(tmp_path):
    times = pl.Series([int(time * 1e6) for time in TIMES]).cast(pl.Datetime("us", "Asia/Tokyo"))
    frame = pl.DataFrame({"at": times, "flow": [1.5, 2.25, 3], "temp": ["20", "21", "22"], "list": [[1]] * 3})
    frame.write_parquet(tmp_path / "[a].parquet")
    recording = read(tmp_path / "[a].parquet")
    assert_values(recording, VALUES)
    assert recording.times.tolist() == TIMES


def test_a_workbook_keeps_every_digit_and_its_status_texts(tmp_path):
    path = tmp_path / "export.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy hh:mm"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported by the night shift")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Pump 3")
        sheet.write_row(2, 1, ["Zeit", "leak", "temp"])
        sheet.write_row(3, 1, ["", "l/s", "°C"])
        for minute, cells in enumerate([[1.234567890123e-8, 1.234], ["Bad", "20,5"], [3, "21,5"]]):
            sheet.write_row(4 + minute, 1, [datetime(2025, 3, 13, 6, minute), *cells])
    recording = read(path)
    assert_values(recording, [[1.234567890123e-8, 1.234], [NAN, 20.5], [3, 21.5]])
    assert recording.times.tolist() == TIMES
    assert (recording.units, recording.status) == ({"leak": "l/s", "temp": "°C"}, {"leak": {"Bad": 1}})
    with pytest.raises(InputError, match="no sheet 'Other', only 'Notes', 'Data'"):
        read(path, ReadOptions(sheet="Other"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "export.csv: it is empty"),
        (HEAD, {}, "no rows of data"),
        (PLAIN.replace("2.25", "1,002.25"), {}, "line 3: it has 4 cells, but the header has 3"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", {}, "line 3: it has 2 cells.*Write NaN"),
        (PLAIN + '2025-03-13 06:03:00,"4,23\n', {}, "line 5: its quotes"),
        (PLAIN + "time,temp,flow\n" + BODY, {}, "line 5: the header comes again"),
        (gzip.compress(PLAIN.encode())[:-12], {}, "cut short"),
        (b"PAR1 and no more", {}, "damaged"),
        (b"PK\x03\x04 and no more", {}, "not a readable workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", {}, "not CSV"),
        ("a," * 6000, {}, "more than 5,000 columns"),
        ("1" * 2_000_000, {}, "line of more than"),
        (PLAIN, {"label_column": "state"}, "no column 'state' for --label-column"),
        (PLAIN, {"ignore": ("flow", "temp")}, "no column of readings"),
        (PLAIN, {"since": "2026-01-01"}, "no readings from 2026-01-01"),
        (PLAIN, {"until": "yesterday"}, "'yesterday' is not a time"),
        ("a\n1\n", {"until": "2026-01-01"}, "need a column of times"),
        (PLAIN, {"timezone": "Berlin"}, "Unknown time zone 'Berlin'"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(parse, content, options, message):
    with pytest.raises(InputError, match=message):
        parse(content, **options)


def test_repeated_names_are_told_apart_by_the_row_below(parse):
    recording = parse("time,Pump,Pump\n,flow,temp\n2025-03-13 06:00,1,2\n2025-03-13 06:01,3,4\n")
    assert recording.sensors == ("Pump flow", "Pump temp")


@pytest.mark.parametrize("gap", ["", '""'])
def test_a_blank_line_in_a_lone_column_is_a_missing_value(parse, gap):
    assert_values(parse(f"flow\n1.5\n2.5\n{gap}\n3.5\n\n"), [[1.5], [2.5], [float("nan")], [3.5]])

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from somwatch import InputError
from somwatch.recordings import ReadOptions, as_recordings, read
from tests.recordings.checks import NAN, assert_values, at, noted

MOMENTS = [datetime(2025, 3, 13, 6, minute, tzinfo=UTC) for minute in range(2)]
COLUMNS = {"a": [0.1, None], "b": [1, 2], "label": ["normal", None]}
SOURCES = {
    "columns": {"time": MOMENTS, **COLUMNS},
    "arrays": {"time": np.array(["2025-03-13T06:00", "2025-03-13T06:01"], "M8[m]"), **COLUMNS},
    "readings": [
        {"time": "2025-03-13T06:00Z", "a": 0.1, "b": 1, "label": "normal"},
        {"b": 2, "a": "Bad", "time": MOMENTS[1]},
    ],
    "polars": pl.DataFrame({"time": MOMENTS, **COLUMNS}).with_columns(pl.col("label").cast(pl.Categorical)),
    "lazy": pl.LazyFrame({"time": MOMENTS, **COLUMNS}),
    "pandas": pd.DataFrame({"time": MOMENTS, **COLUMNS}).convert_dtypes(),
    "pandas index": pd.DataFrame(COLUMNS, pd.DatetimeIndex(MOMENTS).tz_convert("Asia/Tokyo")),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_data_in_memory(kind):
    (recording,) = as_recordings(SOURCES[kind])
    assert recording.sensors == ("a", "b")
    assert_values(recording, [[0.1, 1], [NAN, 2]])
    assert recording.times.tolist() == [at("2025-03-13 06:00"), at("2025-03-13 06:01")]
    assert recording.labels.tolist() == ["normal", ""]


def test_arrays_and_lists_of_rows():
    first, second = as_recordings([np.array([[1, np.inf]]), [[3, None], [5, 6]]], sensors=["a", "b"])
    assert_values(first, [[1, NAN]])
    assert_values(second, [[3, NAN], [5, 6]])
    assert as_recordings(np.ones((1, 2)))[0].sensors == ("s0", "s1")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.ones(2), r"shape \(rows, sensors\)"),
        (np.ones((2, 3)), "3 columns, but there are 2 sensors"),
        ([[1, 2], [3]], "rows of one length"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ([], "no readings"),
        (None, "Cannot read a NoneType"),
    ],
)
def test_unusable_data_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        as_recordings(source, sensors=["a", "b"])


def test_a_folder_gives_its_tables_in_order_and_names_the_rest(write, tmp_path):
    for name, day in (("b.CSV", 2), ("a.csv", 1), ("c.csv", 3), (".hidden.csv", 1), ("photo.png", 1)):
        write(f"time,x\n2025-01-0{day},1\n", name)
    recordings = as_recordings(tmp_path, ReadOptions(until="2025-01-03"))
    assert [recording.name for recording in recordings] == ["a.csv", "b.CSV"]
    assert noted(recordings[0], "not being tables: 'photo.png'")
    assert noted(recordings[0], "no readings to use in 'c.csv'")


def test_arrays_need_no_table_library():
    code = "import sys, somwatch.recordings as r; r.as_recordings([[1]]); print('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(
    "form", ["excel_german", "ignition_long", "influx_annotated", "pi_wide", "wincc_long"]
)
def test_each_system_s_form_equals_the_clean_file(shared_data, form):
    clean, other = (read(shared_data / "exports" / "forms" / f"{name}.csv") for name in ("clean", form))
    assert other.sensors == clean.sensors
    assert_values(other, clean.values)
    assert other.times.tolist() == clean.times.tolist()
    assert np.isnan(other.values).sum() == 3


def test_real_exports(shared_data):
    plant = read(shared_data / "exports" / "plant_historian.csv")
    assert (plant.values.shape, np.isnan(plant.values).sum()) == ((3169, 108), 498)
    options = ReadOptions(label_column="anomaly", ignore=("changepoint",))
    rig = read(shared_data / "exports" / "skab_as_published.csv", options)
    assert (len(rig.sensors), set(rig.labels)) == (8, {"normal", "anomaly_1"})


def test_masked_values_are_missing():
    masked = np.ma.masked_equal([[1], [-999]], -999)
    for source in (masked, {"a": masked[:, 0]}):
        assert_values(as_recordings(source)[0], [[1], [NAN]])


def test_a_structured_array_names_its_sensors():
    assert as_recordings(np.ones(3, [("a", "f8"), ("b", "i4")]))[0].sensors == ("a", "b")


@pytest.mark.parametrize(
    "index",
    [["2025-03-13 06:00", "2025-03-13 06:01"], pd.period_range("2025-03-13 06:00", periods=2, freq="min")],
)
def test_an_index_of_written_times_or_periods_gives_the_times(index):
    (recording,) = as_recordings(pd.DataFrame({"a": [1.5, 2.5]}, index=index))
    assert recording.times.tolist() == [moment.timestamp() for moment in MOMENTS]


def test_options_select_from_a_recording_in_memory():
    whole = as_recordings(SOURCES["columns"])
    (part,) = as_recordings(whole, ReadOptions(since="2025-03-13T06:01", ignore=("a",)))
    assert (part.sensors, part.values.tolist(), part.labels.tolist()) == (("b",), [[2]], [""])
    with pytest.raises(InputError, match="need readings with times"):
        as_recordings(np.ones((2, 2)), ReadOptions(until="2025-03-13"))
    with pytest.raises(InputError, match="take text"):
        ReadOptions(since=MOMENTS[0])

from pathlib import Path

import polars as pl
import pytest

from somwatch.detection.verdicts import FIELDS
from somwatch.recordings import delimited


def as_cell(value):
    if isinstance(value, list):
        return ";".join(value)
    return "" if value is None else int(value) if isinstance(value, bool) else value


def test_the_csv_equals_python_s_verdicts_however_it_is_chunked(
    somwatch, plant_frame, plant_model, plant_model_path, monkeypatch
):
    plant_frame("cavitation").write_csv("run.csv")
    expected = plant_model.score("run.csv").to_dicts()
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 5000)
    rows = somwatch("score", plant_model_path, "run.csv").rows
    assert (len(rows), rows[-1]["fault"], rows[-1]["alarms"]) == (200, "cavitation", "fault")
    for row, verdict in zip(rows, expected, strict=True):
        for rank, blame in enumerate(verdict.pop("blamed"), start=1):
            verdict |= {f"{key.replace('sensor', 'blamed')}_{rank}": value for key, value in blame.items()}
        for name, value in verdict.items():
            assert type(as_cell(value))(row[name]) == as_cell(value)


def test_one_row_per_reading_whatever_is_missing(somwatch, plant_frame, plant_model, plant_model_path):
    frame = plant_frame().with_columns(pl.when(pl.row_index() >= 20).then(pl.col(plant_model.sensors)))
    frame.with_columns(vibration=pl.lit("Bad"), flow=None, extra=1).drop("tank_level").write_csv("run.csv")
    result = somwatch("score", plant_model_path, "run.csv")
    rows = result.rows
    assert len(rows) == 200
    assert {(row["state"], row["score"], row["abnormal"]) for row in rows[:20]} == {("no_data", "", "0")}
    assert all(row["score"] for row in rows[20:])
    for note in ("no numbers in 'flow', 'vibration'", "tank_level", "extra"):
        assert note in result.err


def test_sensors_are_matched_by_name(somwatch, plant_frame, plant_model_path):
    frame = plant_frame("cavitation")
    frame.write_csv("a.csv")
    frame.select(reversed(frame.columns)).rename(str.upper).write_csv(
        "b.csv", separator=";", decimal_comma=True
    )
    assert (
        somwatch("score", plant_model_path, "a.csv").out == somwatch("score", plant_model_path, "b.csv").out
    )


@pytest.mark.parametrize(
    ("shift", "note"),
    [
        (pl.when(pl.row_index() == 50).then(900_000_000).otherwise(0), "years from its neighbours"),
        (pl.when(pl.row_index() == 50).then(-900_000_000).otherwise(0), "years from its neighbours"),
        (pl.when(pl.row_index() >= 80).then(-3600).otherwise(0), "clocks go back"),
    ],
)
def test_readings_after_a_wrong_time_are_still_scored(somwatch, plant_frame, plant_model_path, shift, note):
    plant_frame("cavitation").with_columns(pl.col("time") + shift).write_csv("run.csv")
    result = somwatch("score", plant_model_path, "run.csv")
    assert (len(result.rows), result.rows[-1]["fault"]) == (200, "cavitation")
    assert note in result.err


def test_assets_are_scored_apart_and_their_names_stay_text(somwatch, plant_frame, plant_model_path):
    runs = [
        plant_frame(fault).with_columns(asset=pl.lit(name))
        for fault, name in ((None, "=1+1"), ("cavitation", "b"))
    ]
    pl.concat(runs).sort("time", "asset").write_csv("run.csv")
    rows = somwatch("score", plant_model_path, "run.csv").rows
    assert [(row["asset"], row["alarms"]) for row in rows[-2:]] == [("'=1+1", ""), ("b", "fault")]


def test_every_field_of_a_verdict_is_a_documented_column(somwatch, plant_frame, plant_model_path):
    plant_frame().write_csv("run.csv")
    columns = list(somwatch("score", plant_model_path, "run.csv").rows[0])
    fields = [name for name in FIELDS if name != "blamed"]
    assert [name for name in columns if name in fields] == fields
    assert columns.index("blamed_1") == 18  # new columns go at the end
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    assert [name for name in fields if f"`{name}`" not in manual] == []


def test_every_form_of_an_export_gives_the_same_verdicts(somwatch, shared_data):
    forms = Path(shared_data, "exports", "forms")
    somwatch("train", forms / "clean.csv", "-o", "model.som")
    assert len({somwatch("score", "model.som", form).out for form in forms.iterdir()}) == 1


@pytest.mark.parametrize("written", ["", "#VALUE!", "2025-02-30 06:00"])
def test_a_reading_without_a_time_gets_a_verdict_but_a_footer_does_not(
    somwatch, plant_frame, plant_model, plant_model_path, written
):
    frame = plant_frame("cavitation").with_columns(pl.from_epoch("time").cast(pl.String))
    frame = pl.concat([frame, frame.tail(1).with_columns(time=pl.lit("Total"))])
    frame[150, "time"] = written
    frame.write_csv("run.csv")
    result = somwatch("score", plant_model_path, "run.csv")
    assert len(result.rows) == len(plant_model.score("run.csv").to_dicts()) == 200
    assert [(bool(row["time"]), row["fault"]) for row in result.rows[149:152]] == [
        (timed, "cavitation") for timed in (True, False, True)
    ]
    assert "no readable time in 1 row (line 152)" in result.err
    assert len(somwatch("score", plant_model_path, "run.csv", "--until", frame[100, "time"]).rows) == 100
    assert len(somwatch("score", plant_model_path, "run.csv", "--from", frame[100, "time"]).rows) == 100

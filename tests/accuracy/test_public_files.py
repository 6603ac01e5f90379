"""The floors on public data, for what the seeded plants do not show."""

from dataclasses import replace

import numpy as np
import polars as pl

import somwatch
from benchmarks.accuracy import cmapss
from somwatch.recordings import read


def test_the_life_left_of_jet_engines(shared_data, tmp_path):
    """Through the command that repeats the published figures, on files in their published form."""
    for part, name in (("train", "failed"), ("test", "running")):
        table = pl.read_csv(shared_data / "engines" / f"{name}.csv.gz", infer_schema_length=None)
        engine, flight = pl.col("asset").rle_id() + 1, pl.int_range(1, pl.len() + 1).over("asset")
        np.savetxt(
            tmp_path / f"{part}_FD001.txt", table.select(engine, flight, pl.col(r"^s(et)?\d+$")), "%.10g"
        )
    left = table.group_by("asset", maintain_order=True).last()["severity"]
    np.savetxt(tmp_path / "RUL_FD001.txt", left, "%d")
    rmse, falsely, warning = dict(cmapss(tmp_path)).values()
    assert rmse <= 14.5
    assert falsely <= 7
    assert warning >= 70


def _after_learning(folder, first_rows):
    """For each file, the flags of its normal rows and of its faulty ones, after those that it learns."""
    for run in map(read, sorted(folder.glob("*.csv.gz"))):
        first = first_rows(run)
        model = somwatch.train(replace(run.take(np.arange(first)), labels=None))
        flags, labels = model.score(run).abnormal[first:], run.labels[first:]
        yield flags[labels == "normal"], flags[(labels != "normal") & (labels != "")]


def test_a_pump_rig_that_has_learned_for_400_seconds(shared_data):
    runs = _after_learning(shared_data / "skab", lambda run: 400)
    normal, faulty = map(np.concatenate, zip(*runs, strict=True))
    assert normal.mean() <= 0.15
    assert 2 * faulty.sum() / (faulty.sum() + normal.sum() + len(faulty)) >= 0.79


def test_oil_wells_whose_levels_wander(shared_data):
    runs = _after_learning(shared_data / "wells", lambda run: int(0.6 * np.sum(run.labels == "normal")))
    normal, faulty = np.mean([[flags.mean() for flags in run] for run in runs], axis=0)
    assert normal <= 0.1
    assert faulty >= 0.9

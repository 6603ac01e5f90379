"""The command that repeats the published figures, on files in the form in which they are published."""

import numpy as np
import polars as pl

from benchmarks.accuracy import cmapss


def test_the_life_left_of_jet_engines(shared_data, tmp_path):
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

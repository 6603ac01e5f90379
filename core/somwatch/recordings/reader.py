"""A file to a recording."""

from os import PathLike
from pathlib import Path

import polars as pl

from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import Recording


def read(path: str | PathLike[str], options: ReadOptions | None = None) -> Recording:
    """Read a CSV file with ISO times."""
    return from_frame(pl.read_csv(path, infer_schema=False), Path(path).name)


def from_frame(frame: pl.DataFrame, name: str) -> Recording:
    sensors = [c for c in frame.columns if c not in ("time", "label", "asset")]
    times = None
    if "time" in frame:
        times = frame["time"].str.to_datetime(time_zone="UTC").dt.epoch("us").to_numpy() / 1e6
    values = frame.select(pl.col(sensors).cast(pl.Float64, strict=False)).to_numpy(order="c", writable=True)
    labels, assets = (frame[c].fill_null("").to_numpy() if c in frame else None for c in ("label", "asset"))
    return Recording(tuple(sensors), values, times, labels, assets, name)


def read_chunks(path: str | PathLike[str], options: ReadOptions | None = None) -> list[Recording]:
    return [read(path, options)]

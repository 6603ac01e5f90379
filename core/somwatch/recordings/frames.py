"""Data frames, dicts of columns and lists of dicts as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from somwatch.recordings.notes import Notes
from somwatch.recordings.patterns import is_time
from somwatch.recordings.table import Table, frame_table


def memory_table(source: Any, name: str) -> Table:
    notes = Notes(name)
    columns = _columns(source)
    if not columns:
        raise notes.error("there are no columns.")
    lengths = {len(column) for _, column in columns}
    if len(lengths) > 1:
        raise notes.error(f"the columns differ in length, from {min(lengths)} to {max(lengths)}.")
    frame = pl.DataFrame({str(k): _plain(column) for k, (_, column) in enumerate(columns)})
    return frame_table(frame, [str(name) for name, _ in columns], notes)


def _columns(source: Any) -> list[tuple[Any, pl.Series]]:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return [(column.name, column) for column in source.lazy().collect()]
    if isinstance(source, Sequence):
        names = dict.fromkeys(name for row in source for name in row)
        return [(name, _series([row.get(name) for row in source])) for name in names]
    if not isinstance(source, Mapping):  # pandas, whose index counts if it is named or holds times
        index = source.index
        if hasattr(index, "to_timestamp"):  # periods
            source = source.set_axis(index := index.to_timestamp())
        timed = index.dtype.kind in "mM" or (len(index) and is_time(str(index[0])))
        if timed and index.name is None:
            source = source.rename_axis("time")
        if any(source.index.names):
            source = source.reset_index(allow_duplicates=True)
    return [(name, _series(column)) for name, column in source.items()]


def _series(column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if hasattr(column, "isna"):  # pandas; by way of numpy, since polars would ask for pyarrow
        if getattr(column.dtype, "tz", None):
            return _series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        native = isinstance(column.dtype, np.dtype) and column.dtype.kind != "O"
        column = column.to_numpy() if native else column.to_numpy(object, na_value=None)
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        return pl.Series(column.astype(f"{column.dtype.kind}8[us]"))
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        return pl.Series(column)
    cells = list(column) if np.iterable(column) and not isinstance(column, str) else [column]
    if all(cell is None or isinstance(cell, float) for cell in cells):
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _plain(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Null) else column

"""Verdicts as a flat table. Built a column at a time, since a row at a time is slower than the detector."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.detection.verdicts import FIELDS, KINDS_BY_MASK, SYMPTOM_NAMES, FieldKind, Verdicts
from somwatch_service.spreadsheets import as_plain_text


def verdict_table(verdicts: Verdicts, assets: NDArray[np.object_] | None) -> pl.DataFrame:
    """The public fields in order. The asset, if the readings name one, comes before the blamed sensors."""
    names = list(FIELDS)
    before, after = names[: names.index("blamed")], names[names.index("blamed") + 1 :]
    columns = {name: _column(verdicts, getattr(verdicts, name), FIELDS[name]) for name in before}
    if assets is not None:
        named = pl.Series(assets.tolist(), dtype=pl.String)
        columns["asset"] = named.replace({name: as_plain_text(name) for name in named.unique()})
    rows = np.arange(len(verdicts))
    for rank, blamed in enumerate(verdicts.blamed.T, start=1):
        columns[f"blamed_{rank}"] = _column(verdicts, blamed, FieldKind.SENSOR)
        for name, values in (("actual", verdicts.actual), ("expected", verdicts.expected)):
            columns[f"{name}_{rank}"] = _numbers(np.where(blamed >= 0, values[rows, blamed], np.nan))
    for rank, symptom in enumerate(np.where(verdicts.blamed >= 0, verdicts.symptoms, -1).T, start=1):
        columns[f"symptom_{rank}"] = _names(symptom, (*SYMPTOM_NAMES, None))
    columns |= {name: _column(verdicts, getattr(verdicts, name), FIELDS[name]) for name in after}
    return pl.DataFrame(columns)


def _column(verdicts: Verdicts, column: NDArray[Any], kind: FieldKind) -> pl.Series:
    match kind:
        case FieldKind.TIME:
            micros = (_numbers(column) * 1e6).round().cast(pl.Int64)
            return micros.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        case FieldKind.INDEX:
            return pl.Series(column).replace(-1, None)
        case FieldKind.NUMBER:
            return _numbers(column)
        case FieldKind.FLAG:
            return pl.Series(column.astype(np.int8))
        case FieldKind.CONDITIONS:
            return _names(column, [";".join(kinds) or None for kinds in KINDS_BY_MASK])
    return _names(column, verdicts.names(kind))


def _names(codes: NDArray[np.int32], names: Sequence[str | None]) -> pl.Series:
    if names[-1] is None and (codes == -1).all():  # as in most columns of a healthy plant
        return _texts((None,)).new_from_index(0, len(codes))
    return _texts(tuple(names)).gather(codes % len(names))


@lru_cache(maxsize=32)
def _texts(names: tuple[str | None, ...]) -> pl.Series:
    return pl.Series([name and as_plain_text(name) for name in names], dtype=pl.String)


def _numbers(column: NDArray[np.float64]) -> pl.Series:
    return pl.Series(column, nan_to_null=True)

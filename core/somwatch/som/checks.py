"""What the public functions accept. Each validates once, and the code behind it trusts the result."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somwatch.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Rows = NDArray[np.floating[Any]]  # float32 or float64, so that a large table is never copied

LARGEST = 1e150  # a value beyond this has no finite square, and counts as missing like NaN and infinity


def as_rows(data: ArrayLike, features: int | None = None) -> Rows:
    """(rows, features), contiguous and read-only. A lone vector is one row."""
    try:
        if isinstance(data, np.ma.MaskedArray):
            data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
        rows = np.asarray(data)
        if rows.dtype.kind == "c":
            raise TypeError("these are complex")
        rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data must be a table of real numbers: {error}.") from None
    rows = rows[None] if rows.ndim == 1 and features is not None else rows.view()
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise InputError(f"The data must have the shape (rows, features), not {rows.shape}.")
    if features is not None and rows.shape[1] != features:
        raise InputError(f"The map has {features} features, but the data has {rows.shape[1]}.")
    rows.setflags(write=False)
    return rows


def with_nan(rows: Rows) -> Floats:
    """A float64 copy in which every missing value is NaN."""
    values = rows.astype(np.float64)
    values[~(np.abs(values) <= LARGEST)] = np.nan
    return values


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if not isinstance(value, str | bool) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1, most: int = 2**63 - 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"from {least} to {most:,}" if most < 2**63 - 1 else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")


def check_number(name: str, value: object, most: float = math.inf) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= most or not math.isfinite(value):
        span = f"from 0 to {most:g}" if math.isfinite(most) else "of at least 0"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")


def as_labels(labels: ArrayLike, count: int, of: str) -> NDArray[Any]:
    array = np.asarray(labels)
    if array.shape != (count,):
        raise InputError(f"Expected one entry for each of the {count} {of}, not the shape {array.shape}.")
    return array


def has_label(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """False for None and NaN, which a data frame holds where a row has no label."""
    if labels.dtype.kind == "O":
        # pandas' NA compares as NA, which has no truth value, so the answer is tested as text.
        return np.array([label is not None and str(label == label) == "True" for label in labels], bool)
    return np.asarray(labels == labels)

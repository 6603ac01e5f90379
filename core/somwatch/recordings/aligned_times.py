"""Times that are all written alike, digit under digit: read by place, fifty times as fast as by pattern."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.patterns import TIME, UNIVERSAL_ZONES

Seconds = NDArray[np.float64]

_ZERO = ord("0")
_MOST_DECIMALS = 9


def aligned_text(text: pl.Series) -> NDArray[np.uint8] | None:
    """(rows, bytes) of text without nulls whose cells all have one length."""
    length = len(text[0].encode())
    if not length or (text.str.len_bytes() != length).any():
        return None
    return text.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, length)).to_numpy()


def from_aligned(codes: NDArray[np.uint8], day_first: bool | None) -> tuple[Seconds, Seconds] | None:
    """What the clock showed, and its offset from UTC or NaN. None if anything is unusual or unsettled."""
    first = codes[0].tobytes().decode().lower()
    form = re.match(TIME, first) if first.isascii() and first == " ".join(first.split()) else None
    if not form or not (form["a"] + form["b"]).isdecimal() or form["half"]:
        return None
    if form["zone"] not in (None, *UNIVERSAL_ZONES) or len(form["fraction"] or "") > _MOST_DECIMALS:
        return None
    if len(form["a"]) == 4:
        order = "abc"
    elif len(form["c"]) == 4 and (day_first is not None or form["mark"] == "."):
        order = "cab" if day_first is False else "cba"
    else:
        return None
    is_digit = codes[0] - _ZERO < 10
    digits = np.subtract(codes.T, np.where(is_digit, _ZERO, codes[0])[:, None], order="C")
    if (digits.max(axis=1) > 9 * is_digit).any():
        return None

    def part(name: str) -> NDArray[np.int32]:
        start, stop = form.span(name)
        number = digits[start].astype(np.int32) if form[name] else np.zeros(1, np.int32)
        for place in range(start + 1, stop):
            number *= 10
            number += digits[place]
        return number

    days = _days(*map(part, order))
    hour, minute, second = map(part, ("hour", "minute", "second"))
    if days is None or hour.max() > 23 or minute.max() > 59 or second.max() > 59:
        return None
    shown = days * 86_400.0 + (hour * 3600 + minute * 60 + second)
    if form["fraction"]:
        shown += part("fraction") / 10.0 ** len(form["fraction"])
    if not form["sign"]:
        return shown, np.broadcast_to(0.0 if form["zone"] else np.nan, len(shown))
    east = part("offset_hours") * 3600.0 + part("offset_minutes") * 60
    return shown, east if form["sign"] == "+" else -east


def _days(
    year: NDArray[np.int32], month: NDArray[np.int32], day: NDArray[np.int32]
) -> NDArray[np.int32] | None:
    """Since 1970. None if a date does not exist."""
    if month.min() < 1 or month.max() > 12 or day.min() < 1:
        return None
    months = year * 12 + month - (1970 * 12 + 1)
    earliest = months.min()
    starts = np.arange(earliest, months.max() + 2).astype("M8[M]").astype("M8[D]").astype(np.int32)
    months = np.subtract(months, earliest, dtype=np.intp)
    days = starts.take(months) + (day - 1)
    return None if (days >= starts[1:].take(months)).any() else days

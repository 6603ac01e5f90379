"""What follows a number in its cell: a unit, as in `1.5 kW`, and flags, as in `0.0 {down}`."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.notes import Notes, listed, quoted
from somwatch.recordings.patterns import is_unit
from somwatch.recordings.units import WITH_UNIT, common_unit, factor, in_base
from somwatch.values import FLAGGED, QualityCode, is_no_value, quality


def without_flags(text: pl.Series) -> pl.Series:
    """Each value without its flags if they are good, and else the flags in its place."""
    if not text.str.contains("}", literal=True).any():
        return text
    value, flags = text.str.extract_groups(FLAGGED).struct.unnest()
    good = [each for each in flags.drop_nulls().unique() if quality(each) is QualityCode.GOOD]
    return value.zip_with(flags.is_in(good).fill_null(False), flags).fill_null(text).alias(text.name)


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number and unit. Both are null where it has no unit."""
    parts = text.str.extract_groups(WITH_UNIT).struct.unnest()
    found = parts.drop_nulls().group_by("unit").agg(pl.col("number").n_unique())
    found = found.filter(~pl.col("unit").str.contains("^[eE][-+]?[0-9]+$")).top_k(1000, by="number")
    # One number and word over and over is a status with its code, unless the word is a unit.
    units = [
        unit
        for unit, numbers in found.rows()
        if in_base(unit) or (not is_no_value(unit) if numbers > 5 else is_unit(unit) and unit[0] not in "([")
    ]
    number, unit = parts.select(pl.when(pl.col("unit").is_in(units)).then(pl.all()))
    return number, unit


class ColumnUnits:
    """Keeps each column in one unit, through the blocks of a table.

    Attributes:
        found: By column, the unit that its heading states, or else the one beside its numbers.
    """

    def __init__(self, stated: Mapping[str, str], notes: Notes) -> None:
        self.found = dict(stated)
        self._typed: dict[str, str] = {}
        self._notes = notes

    def take_off(self, text: pl.Series) -> tuple[pl.Series, NDArray[np.float64] | None]:
        """The cells without the column's unit in any size, and the factors for those in another size."""
        name = text.name
        worded = text.filter(text.str.contains(r"[^0-9.,eE+-]"))
        if not worded.str.contains("[0-9]").any():
            return text, None
        numbers, units = split_units(text)
        counts = Counter(
            dict(units.drop_nulls().value_counts().sort("count", "unit", descending=True).rows())
        )
        if counts and name not in self._typed:
            numeric = int(text.str.contains(r"^[-+\u2212]?[0-9]").sum())
            self._choose(name, counts, numeric, int((text != "").sum()) - len(worded))
        if name not in self._typed:
            return text, None
        wanted = self._typed[name]
        factors = {unit: by for unit in counts if (by := factor(unit, wanted))}
        text = numbers.zip_with(units.is_in(list(factors)).fill_null(False), text).alias(name)
        if not (others := [unit for unit, by in factors.items() if by != 1]):
            return text, None
        self._notes.add(f"in {quoted(name)}, {listed(others)} became {wanted or 'plain numbers'}.")
        return text, units.replace_strict(factors, default=1.0, return_dtype=pl.Float64).to_numpy()

    def _choose(self, name: str, counts: Counter[str], numeric: int, plain: int) -> None:
        """`numeric` cells begin with a number, and `plain` ones hold nothing else."""
        unit = common_unit(counts)
        alike = sum(count for other, count in counts.items() if factor(other, unit))
        if name in self.found and factor(unit, self.found[name]):
            self._typed[name] = self.found[name]
        elif factor(unit, "") and (unit != "K" or 10 * plain > numeric):  # 950 and 1.2 K, but not kelvin
            self._typed[name] = ""
        elif 2 * alike > numeric or (in_base(unit) and 2 * alike > numeric - plain and alike > 5):
            self._typed[name] = unit
            self.found.setdefault(name, unit)

"""Columns to numbers, by the rules of `somwatch.values`. Other text is missing, and is counted.

A column can show what one cell cannot: which mark is the decimal one, and a unit beside the numbers.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.line_block import LineBlock
from somwatch.recordings.notes import Notes, listed, quoted
from somwatch.recordings.regular_lines import FEW_CELLS
from somwatch.recordings.rescaling import scaled
from somwatch.recordings.suffixes import ColumnUnits, without_flags
from somwatch.recordings.table import ROW, Block, as_frame, as_text
from somwatch.values import (
    CURRENCY,
    GROUPED,
    NEGATIVE,
    SPACED,
    THOUSANDS,
    UNCLEAR,
    UNUSUAL_DIGITS,
    States,
    switch_word,
)

MAX_STATUS_TEXTS = 20  # kept apart for one sensor; the rest are counted together
OTHER_TEXT = "other text"
_MOST_SPELLINGS = 1000  # of the texts in a block of one column, that are tried as switch words

_FRACTION = {mark: rf"^[-+]?[0-9]*\{mark}[0-9]+(?:[eE][-+]?[0-9]+)?$" for mark in ".,"}


class NumberReader:
    """Reads the blocks of one table, keeping what it learns of each column for the next block.

    Attributes:
        status: By column, how often each text stood in for a number.
        words: By column without numbers, how often it gave each text.
        units: The units of the columns.
    """

    def __init__(
        self,
        decimal: str | None,
        switches: Mapping[str, bool],
        states: Mapping[str, States],
        units: Mapping[str, str],
        notes: Notes,
    ) -> None:
        """`switches` says of some columns whether they take switch words. The rest do if without numbers."""
        self.status: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.words: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.units = ColumnUnits(units, notes)
        self._states = states
        self._decimal = decimal
        self._known_switches = switches
        self._notes = notes
        self._marks: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._all_marks: Counter[str] = Counter()
        self._numeric: set[str] = set()
        self._switches: dict[str, None] = {}

    def read(self, block: Block, columns: Sequence[str]) -> NDArray[np.float64]:
        """(rows, columns) values, NaN where missing."""
        schema = block.schema
        text = {name for name in columns if isinstance(schema[name], pl.String)}
        if self._decimal == "," or self._all_marks[","]:  # every cell will be needed as text
            block = as_frame(block)
        if isinstance(block, LineBlock):
            values, failed = block.numbers(columns)
        else:
            measured = [
                n for n in columns if schema[n] == pl.Boolean and self._known_switches.get(n) is False
            ]
            block = block.cast(dict.fromkeys(measured, pl.String)) if measured else block
            text.update(measured)
            values, failed = _cast(block[list(columns)], text)
        self._numeric.update(compress(columns, has_numbers(values)))
        # Most text is a status now and then among numbers, and needs only to be counted.
        statuses = {
            name: found
            for name in self._numeric.intersection(failed).difference(self._switches)
            if not self._known_switches.get(name) and (found := _statuses(failed[name])) is not None
        }
        if 4 * (len(failed) - len(statuses)) > len(columns):
            block = as_frame(block)
        factors: dict[int, NDArray[np.float64] | None] = {}

        def bare(k: int) -> pl.Series:
            cells, factors[k] = block[columns[k]].cast(pl.String), None
            if not cells.str.contains("[^0-9.,-]|-$").any():  # nothing but digits and marks
                return cells.fill_null("")
            column, factors[k] = self.units.take_off(without_flags(as_text(cells)))
            return _tidy(column)

        odd = {k: bare(k) for k, name in enumerate(columns) if name in failed and name not in statuses}

        if self._decimal == "," or self._all_marks[","] or any(map(_may_use_commas, odd.values())):
            # Now 1.234 may be a thousand and more, so every column of text needs a second look.
            odd = {k: odd[k] if k in odd else bare(k) for k, name in enumerate(columns) if name in text}
            self._weigh_marks(list(odd.values()))
            odd = {k: self._with_points(column, block[ROW]) for k, column in odd.items()}
        else:
            for name in filter(statuses.get, columns):
                count_status(self.status[name], statuses[name])
        for k, column in odd.items():
            numbers, by = self._convert(column, block[columns[k]]), factors[k]
            values[:, k] = numbers if by is None else scaled(numbers, by)

        infinite = np.isinf(values)
        if infinite.any():
            values[infinite] = np.nan
            for k in np.flatnonzero(infinite.any(axis=0)).tolist():
                self.status[columns[k]]["inf"] += int(infinite[:, k].sum())
        return values

    def finish(self) -> None:
        if usual := [name for name in self._switches if name not in self._states]:
            self._notes.add(f"words such as on and off were read as 1 and 0 in {listed(usual)}.")
        for name in self._numeric:
            self.words.pop(name, None)

    def _convert(self, column: pl.Series, written: pl.Series) -> NDArray[np.float64]:
        name = column.name
        numbers = column.cast(pl.Float64, strict=False)
        numeric = numbers.is_finite().any()
        if numeric:
            self._numeric.add(name)
        wordy = not numeric and (name not in self._numeric or name in self._switches)
        if wordy and name not in self._known_switches:
            count_status(self.words[name], text_counts(column.filter(column != "")))
        own = self._states.get(name, ())
        if self._known_switches.get(name, wordy) and (states := switch_states(column, own)).count():
            self._switches[name] = None
            numbers = states.fill_null(numbers)
        words = as_text(written.filter(numbers.is_null() & (column != "")))
        if len(words):
            count_status(self.status[name], text_counts(words))
        return numbers.to_numpy()

    def _weigh_marks(self, columns: list[pl.Series]) -> None:
        """Count the cells that show which mark is the decimal one, in each column that has yet to show it."""
        for column in columns:
            seen = self._marks[column.name]
            if self._decimal or seen["."] + seen[","] > 100:
                continue
            found: Counter[str] = Counter()
            for mark, other in (".,", ",."):
                clear = column.str.contains(f"{_FRACTION[mark]}|{GROUPED[other]}")
                unclear = column.str.contains(f"{UNCLEAR['.']}|{UNCLEAR[',']}")
                found[mark] = int((clear & ~unclear).sum())
            found["unclear point"] = int(column.str.contains(UNCLEAR["."]).sum())
            seen.update(found)
            self._all_marks.update(found)

    def _with_points(self, column: pl.Series, rows: pl.Series) -> pl.Series:
        """Rewrite numbers with a point and no grouping. 1,234 follows its column, or else its file."""
        own = self._marks[column.name]
        seen = own if own["."] or own[","] else self._all_marks
        if self._decimal:
            comma_groups, point_groups = self._decimal == ".", self._decimal == ","
        elif not (seen["."] or seen[","]) and (unclear_comma := column.str.contains(UNCLEAR[","])).any():
            at = int(unclear_comma.arg_true()[0])
            problem = (
                f"{quoted(column[at])} can be read two ways. Give --decimal , or --decimal . to say which."
            )
            raise self._notes.error(problem, rows[at], column.name)
        else:
            comma_groups = not seen[","]
            point_groups = not seen["."] and 10 * seen[","] > seen["unclear point"]
        if not comma_groups and not column.str.contains(r"\.|,[0-9]*,").any():
            return column.str.replace(",", ".", literal=True)
        cell = pl.first()
        by_commas = cell.str.contains(GROUPED[","]) & (comma_groups | ~cell.str.contains(UNCLEAR[","]))
        by_points = cell.str.contains(GROUPED["."]) & (point_groups | ~cell.str.contains(UNCLEAR["."]))
        ungrouped = (
            pl.when(by_commas)
            .then(cell.str.replace_all(",", "", literal=True))
            .when(by_points)
            .then(cell.str.replace_all(".", "", literal=True))
            .otherwise(cell)
        )
        return column.to_frame().select(ungrouped.str.replace(",", ".", literal=True)).to_series()


def switch_states(words: pl.Series, own: States) -> pl.Series:
    """The number of each switch word, and null for the rest."""
    common = words.alias("word").value_counts(sort=True)["word"].head(_MOST_SPELLINGS)
    states = {word: switch_word(word, own) for word in common}
    return words.replace_strict(states, default=None, return_dtype=pl.Float64)


def text_counts(texts: pl.Series) -> dict[str, int]:
    if len(texts) <= FEW_CELLS:
        return Counter(texts.to_list())
    return dict(texts.alias("text").value_counts().rows())


def count_status(counts: Counter[str], texts: Mapping[str, int]) -> None:
    for text, count in sorted(texts.items(), key=lambda item: (-item[1], item[0])):
        counts[text if text in counts or len(counts) < MAX_STATUS_TEXTS else OTHER_TEXT] += count


def has_numbers(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which columns are not all NaN. The first row mostly shows it."""
    found = np.asarray(~np.isnan(values[:1]).all(axis=0))
    found[~found] = ~np.isnan(values[:, ~found]).all(axis=0)
    return found


def _cast(cells: pl.DataFrame, text: set[str]) -> tuple[NDArray[np.float64], dict[str, pl.Series]]:
    """The values, and by column of `text` the cells that are no plain numbers."""
    plain = cells.cast(pl.Float64, strict=False)
    pairs = ((cells.get_column(name), plain.get_column(name)) for name in text)
    failed = {
        own.name: own.filter(cast.is_null()) for own, cast in pairs if cast.null_count() > own.null_count()
    }
    return plain.to_numpy(order="c", writable=True), failed


def _statuses(cells: pl.Series) -> Counter[str] | None:
    """How often each text stands in for a number. None if any may be a number after all."""
    texts: Counter[str] = Counter()
    if re.search("[0-9]", cells[0] or ""):  # which spares counting a column of decimal commas
        return None
    for text, count in text_counts(cells).items():
        if text and re.search(r"(?i)[\d{]|^\s*[-+]?(?:nan|inf)", text):
            return None
        texts[(text or "").strip()] += count
    del texts[""]
    return texts


def _may_use_commas(column: pl.Series) -> bool:
    return bool(column.str.contains(r"^[-+]?[0-9.]*,[0-9]|^[-+]?[0-9]{1,3}(?:\.[0-9]{3}){2,}$").any())


def _tidy(text: pl.Series) -> pl.Series:
    """Without blanks or apostrophes between thousands, a currency, or unusual signs and digits."""
    if text.str.contains(UNUSUAL_DIGITS).any():
        text = text.str.normalize("NFKC").str.replace_all(r"\u2212", "-")
    if text.str.contains(CURRENCY).any():
        text = text.str.replace(CURRENCY, "${1}")
    if (text.str.ends_with("-") | text.str.ends_with(")")).any():
        text = text.str.replace(NEGATIVE, "-${1}${2}")
    spaced = text.str.contains(SPACED)
    return text.str.replace_all(THOUSANDS, "").zip_with(spaced, text) if spaced.any() else text

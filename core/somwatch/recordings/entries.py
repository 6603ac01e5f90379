"""A table as entries, each of one tag and time: from a row per tag, or from columns with their own times."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from somwatch.recordings.notes import Notes, listed, quoted
from somwatch.recordings.numbers import NumberReader, count_status, text_counts
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.quality import BAD_QUALITY, QualityReader
from somwatch.recordings.rescaling import scaled
from somwatch.recordings.roles import Roles
from somwatch.recordings.rows import RowReader, TimedRows
from somwatch.recordings.suffixes import split_units, without_flags
from somwatch.recordings.table import ROW, Table, as_frame, as_names, as_text
from somwatch.recordings.units import are_unlike, common_unit, factor
from somwatch.recordings.wide_form import unit_of
from somwatch.values import switch_word


@dataclass
class Entries:
    """Values in any order.

    Attributes:
        frame: `tag`, `time`, `value` (NaN if bad), `asset`, and `label` (null where the table has none).
        status: By tag, how often each text stood in for a value.
        words: By tag that has no numbers, how often it gave each text.
    """

    frame: pl.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    status: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    words: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def table_entries(table: Table, roles: Roles, options: ReadOptions, names: Mapping[str, str]) -> pl.DataFrame:
    """Entries as they were written, each with its `unit`, and its `word` if it has no number.

    `names` gives the tags of columns that are not to be called as the table calls them.
    """
    reader = _EntryReader(table, roles, options, names)
    return pl.concat(part for block in table.blocks() for part in reader.read(as_frame(block)))


def settle(parts: Sequence[pl.DataFrame], options: ReadOptions, notes: Notes) -> Entries:
    """Read the words and units of entries, which takes each tag whole."""
    entries = Entries(pl.concat(parts))
    _read_words(entries, options)
    _convert_units(entries, notes)
    entries.frame = entries.frame.drop("word", "unit")
    return entries


class _EntryReader:
    def __init__(self, table: Table, roles: Roles, options: ReadOptions, names: Mapping[str, str]) -> None:
        self._table, self._roles, self._names = table, roles, names
        self._numbers = NumberReader(options.decimal, dict.fromkeys(roles.values, False), {}, {}, table.notes)
        self._qualities = {name: QualityReader(name, table.notes) for name in roles.quality}
        times = roles.own_times.values() or [roles.time]
        self._rows = {time: RowReader(table, roles, options, time) for time in times}

    def read(self, block: pl.DataFrame) -> Iterator[pl.DataFrame]:
        roles = self._roles
        timed = {time: reader.read(block) for time, reader in self._rows.items()}
        if roles.tag:
            rows = timed[roles.time]
            nameless = as_text(rows.cells[roles.tag]) == ""
            lines = rows.cells[ROW].filter(nameless).to_list()
            self._table.notes.tally("left out for naming no tag: {rows}.", lines)
            rows = rows.where(~nameless.to_numpy())
            yield self._entries(rows, as_names(rows.cells[roles.tag]), roles.values)
            return
        for column in roles.values:
            rows = timed[roles.own_times.get(column, roles.time)]
            tags = pl.repeat(self._names.get(column, column), rows.cells.height, dtype=pl.String, eager=True)
            yield self._entries(rows, tags, [column])

    def _entries(self, rows: TimedRows, tags: pl.Series, columns: list[str]) -> pl.DataFrame:
        cells, roles = as_frame(rows.cells), self._roles
        units = pl.repeat(unit_of(self._table, columns[0]) or None, len(tags), dtype=pl.String, eager=True)
        for name in columns:
            if name in roles.units:
                units = as_text(cells[roles.units[name]]).replace("", None).fill_null(units)
            if cells[name].cast(pl.Float64, strict=False).null_count() > cells[name].null_count():
                text = without_flags(as_text(cells[name]))
                numbers, beside = split_units(text)
                cells = cells.with_columns(numbers.fill_null(text).replace("", None).alias(name))
                units = beside.fill_null(units)
        values = np.fmax.reduce(self._numbers.read(cells, columns), axis=1)  # the one that is filled
        words = as_text(cells.select(pl.coalesce(pl.col(columns).cast(pl.String))).to_series())
        for name, reader in self._qualities.items():
            if columns[0] in roles.quality[name]:
                bad = reader.bad(cells[name])
                values[bad] = np.nan
                words = pl.Series([BAD_QUALITY]).zip_with(pl.Series(bad), words)
        frame = pl.DataFrame({"tag": tags, "time": rows.times, "value": values, "word": words, "unit": units})
        return frame.with_columns(
            word=pl.when(pl.col("value").is_nan(), pl.col("word") != "").then("word"),
            asset=as_names(cells[roles.asset]) if roles.asset else pl.lit(""),
            label=as_text(cells[roles.label]) if roles.label else pl.lit(None, pl.String),
        ).cast({pl.String: pl.Categorical})


def _read_words(entries: Entries, options: ReadOptions) -> None:
    """Read on and off as 1 and 0 for the tags that are switches. For the others they stay status texts."""
    frame = entries.frame
    wordy = dict(frame.group_by("tag").agg(pl.col("value").is_nan().all()).rows())
    known, states = options.switches_among(list(wordy)), options.states_among(list(wordy))
    found = []
    for (tag,), own in frame.select("tag", "word").drop_nulls().partition_by("tag", as_dict=True).items():
        tag, words = str(tag), text_counts(own["word"])
        if wordy[tag] and tag not in known:
            count_status(entries.words[tag], words)
        for word in list(words) if known.get(tag, wordy[tag]) else ():
            if (state := switch_word(word, states.get(tag, ()))) is not None:
                found.append((tag, word, state))
                del words[word]
        count_status(entries.status[tag], words)
    if found:
        entries.frame = (
            _joined(frame, "word", found).with_columns(value=pl.coalesce("by", "value")).drop("by")
        )


def _convert_units(entries: Entries, notes: Notes) -> None:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for tag, unit, count in (
        entries.frame.drop_nulls("unit").group_by("tag", "unit", maintain_order=True).len().rows()
    ):
        counts[tag][unit] = count
    factors = []
    for tag, own in counts.items():
        wanted = entries.units[tag] = common_unit(own)
        sizes = {unit: factor(unit, wanted) for unit in own}
        if resized := [unit for unit, by in sizes.items() if by not in (None, 1)]:
            factors += [(tag, unit, sizes[unit] or 1.0) for unit in resized]
            notes.add(f"in {quoted(tag)}, {listed(resized)} became {wanted}.")
        if unlike := [unit for unit, by in sizes.items() if by is None and are_unlike(unit, wanted)]:
            factors += [(tag, unit, np.nan) for unit in unlike]
            notes.add(f"{quoted(tag)} is in {wanted}, so its values in {listed(unlike)} count as missing.")
        elif None in sizes.values():
            notes.add(f"{quoted(tag)} comes in units that were not converted: {listed(own)}.")
    if factors:
        by = _joined(entries.frame, "unit", factors)["by"].fill_null(1).to_numpy()
        entries.frame = entries.frame.with_columns(value=scaled(entries.frame["value"].to_numpy(), by))


def _joined(frame: pl.DataFrame, column: str, lines: Sequence[tuple[str, str, float]]) -> pl.DataFrame:
    """The entries with a column `by`: the number in `lines` for their tag and their text in `column`."""
    lookup = pl.DataFrame(lines, ["tag", column, "by"], orient="row").cast({pl.String: pl.Categorical})
    return frame.join(lookup, ["tag", column], "left", maintain_order="left")

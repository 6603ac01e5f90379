"""Finding the column names and the units among the first rows of a table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from somwatch.recordings.notes import Notes, counted
from somwatch.recordings.patterns import CLOCK, TIME_NAMES, bracketed, is_number, is_time, is_unit, key

FEWEST_SAMPLE_ROWS, SAMPLE_ROWS = 120, 2000  # the first is for long rows
_FOOTER_ROWS = 40  # at the end of a long sample, that may not be data
MAX_COLUMNS = 5_000

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """Names as written ("" where there is none), units, the first row of data, and the rows above."""

    names: list[str]
    units: list[str]
    first_row: int
    above: Sequence[Row]


def find_header(rows: Sequence[Row], notes: Notes) -> Header:
    """Tell titles, names and units from data. `rows` are the first rows, with their cells stripped."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise notes.error("it is empty.")
    if max(map(len, rows)) > MAX_COLUMNS:
        raise notes.error(f"it has more than {MAX_COLUMNS:,} columns. Export one machine's tags at a time.")
    plain = [index for index in filled if not _is_comment(rows[index])] or filled
    tail = _typical_rows([rows[index] for index in plain])
    width = Counter(map(len, reversed(tail))).most_common(1)[0][0]
    is_data, time_column = _data_test(tail, width)
    timed = time_column is not None
    if timed and all(is_data(rows[i]) for i in plain[FEWEST_SAMPLE_ROWS - 15 : FEWEST_SAMPLE_ROWS]):
        plain = plain[:FEWEST_SAMPLE_ROWS]  # the table has begun by then, so the rest would only cost time
        rows, filled = rows[: plain[-1] + 1], [index for index in filled if index <= plain[-1]]

    # Names come before the first two full rows of data; details of the export may hold a lone date or number.
    data = {index for index in plain if is_data(rows[index])}
    full = {i for i in data if len(rows[i]) >= width and sum(map(bool, rows[i])) > min(2, width - 1)}
    limit = next((i for i in plain if i in full and i + 1 in full), len(rows))
    limit, data = _past_other_blocks(rows, limit, data, tail)
    if _numbers_columns(rows[filled[0]], tail):
        data, limit = data - {filled[0]}, filled[0] + 1
    above = [i for i in filled if i < limit and i not in data]
    candidates = [i for i in above if 2 * sum(map(bool, rows[i])) >= width]
    if data and candidates[1:]:  # a table of nothing but words has no blocks to tell apart
        candidates = _last_block(rows, candidates, tail, set(plain))
    at = _pick_names(rows, candidates, set(plain))
    if at is None:
        first = min(data, default=plain[0])
        notes.add("no row of names was found, so the columns are called column_1, column_2 and so on.")
        _note_preamble(notes, sum(index < first for index in filled))
        return Header([""] * width, [""] * width, first, rows[:first])

    names = list(rows[at])
    names[0] = names[0].removeprefix("#").strip() or names[0]
    if at and len(set(filter(None, names))) < sum(map(bool, names)):
        names = _with_groups(names, rows[at - 1])
    first, units = at + 1, [""] * len(names)
    if timed:  # rows between the names and the first time describe the columns
        until = min((j for j in data if j > at), default=0)
        between = [i for i in filled if at < i < until]
    else:
        between = [i for i in filled if i == at + 1 and i not in data]
    described = []
    for index in between:
        row = rows[index]
        if _are_units(row) and not any(units):
            units = [bracketed(cell) or cell for cell in row[: len(names)]] + [""] * (len(names) - len(row))
            first = index + 1
        elif timed and (
            not any(map(is_number, row))
            or (between[1:] and re.fullmatch(r"\D+", _cell(row, time_column or 0)))
        ):
            described.append(index + 1)
            names = _with_descriptions(names, row)
            first = index + 1
        else:
            break
    if described:
        which = f"s {described[0]} to {described[-1]} were" if described[1:] else f" {described[0]} was"
        notes.add(f"{notes.row_word}{which} taken for a description of the columns.")
    _note_preamble(notes, sum(index < at for index in filled))
    return Header(names, ["" if unit == "-" else unit for unit in units], first, rows[:at])


def _typical_rows(rows: list[Row]) -> list[Row]:
    """Rows that are likely to be data: late ones, but before a footer, unless only the last have times."""
    settled = rows[: max(FEWEST_SAMPLE_ROWS, len(rows) - _FOOTER_ROWS)]
    typical = settled[len(settled) // 2 :][-15:]

    def is_timed(row: Row) -> bool:
        return len(row) == len(rows[-1]) and any(map(is_time, row[:2]))

    last = list(takewhile(is_timed, reversed(rows[-15:])))[::-1]
    return last if len(last) > 3 and not all(map(is_timed, typical)) else typical


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _kinds(row: Row) -> str:
    """A letter a cell: t for a time, n for a number, w for words, and a blank for none."""
    timed = (is_time(cell) or re.match(CLOCK, cell) for cell in row)
    letters = (
        "t" if time else "n" if is_number(cell) else "w" if cell else " "
        for cell, time in zip(row, timed, strict=True)
    )
    return "".join(letters).rstrip()


def _could_name(row: Row, tail: Sequence[Row]) -> bool:
    """Whether a row has a word of its own for about every column of the table."""
    cells, needed = [cell for cell in row if cell], sum(map(bool, tail[-1]))
    if len(set(cells)) < max(needed - 1, 2) or is_number(cells[-1]):
        return False
    return set(_kinds(row)) <= set("w ") and not _are_units(row)


def _past_other_blocks(
    rows: Sequence[Row], limit: int, data: set[int], tail: Sequence[Row]
) -> tuple[int, set[int]]:
    """Where the table begins, and its rows. What looked like data may be a block of settings above it."""
    usual, last = None, max(data, default=0)
    for index in range(limit + 1, last):
        row = rows[index]
        if index in data or not _could_name(row, tail) or _is_comment(row):
            continue
        if any(set(row) == set(earlier) for earlier in rows[:limit]):
            break  # the same names again
        usual = usual or set(map(_kinds, tail))
        before = [i for i in data if i < index]
        alike = sum(_kinds(rows[i]) in usual for i in before)
        if 2 * alike > len(before) and (alike > 2 or any(rows[index - 1])):
            break
        data = data.difference(before)
        limit = min(data)
    return limit, data


def _last_block(
    rows: Sequence[Row], candidates: list[int], tail: Sequence[Row], plain: set[int]
) -> list[int]:
    """The rows nearest the table that hold names. Blocks end at a blank, a marker, or a row with values."""
    last = next((i for i in reversed(candidates) if i in plain and _could_name(rows[i], tail)), None)
    if last is None:
        return candidates
    names_time = [
        i for i in candidates if i < last and _could_name(rows[i], tail) and key(rows[i][0]) in TIME_NAMES
    ]
    places = set(candidates)
    first = last = next(i for i in candidates if rows[i] == rows[last])  # the names may come again
    while first - 1 in places and set(_kinds(rows[first - 1])) <= set("w "):
        first -= 1
    # Rows of limits or serial numbers may part the names from a description below them.
    if names_time and key(rows[first][0]) not in TIME_NAMES:
        under = range(names_time[-1] + 1, first)
        if all(i in places and len(rows[i]) == len(rows[last]) and "t" not in _kinds(rows[i]) for i in under):
            first = names_time[-1]
    return [i for i in candidates if i >= first]


def _data_test(tail: Sequence[Row], width: int) -> tuple[Callable[[Row], bool], int | None]:
    """A test for rows of data, and the column of times that it goes by. Without times, it goes by numbers."""
    for column in range(width):
        cells = [row[column] for row in tail if column < len(row) and row[column]]
        if cells and 2 * sum(map(is_time, cells)) >= len(cells):
            return (lambda row: is_time(_cell(row, column))), column  # noqa: B023

    def by_numbers(row: Row) -> bool:
        # Tags may be numbered, but then a name such as `time` gives the row away.
        return any(map(is_number, row)) and key(row[0]) not in TIME_NAMES and not _mostly_words(row)

    def _mostly_words(row: Row) -> bool:
        numeric = [k for k in range(min(len(row), len(tail[-1]))) if is_number(tail[-1][k]) and row[k]]
        words = {row[k] for k in numeric if not is_number(row[k])}
        return 2 * len(words) > len(numeric)

    return by_numbers, None


def _numbers_columns(row: Row, tail: Sequence[Row]) -> bool:
    """Whether a row is 0, 1, 2 and so on above fractions: the names that pandas gives an array's columns."""
    cells = list(row if row[0] else row[1:])
    counts = len(cells) > 1 and cells == [str(k) for k in range(len(cells))]
    return counts and all("." in cell for cell in tail[-1][-len(cells) :])


def _pick_names(rows: Sequence[Row], candidates: list[int], plain: set[int]) -> int | None:
    """The row that most looks like names: it names a time column, or has the most distinct words."""

    def merit(index: int) -> tuple[bool, bool, int, int]:
        row = rows[index]
        words = {cell for cell in row if cell and not is_time(cell) and not is_number(cell)}
        names_time = any(key(cell) in TIME_NAMES for cell in words) and not any(map(is_time, row))
        return index in plain, names_time, len(words), -index

    places = set(candidates)

    def holds_units(index: int) -> bool:
        """Names such as `a` and `t` could be units too, so the row above must look like names as well."""
        if index - 1 not in places or index - 1 not in plain or not _are_units(rows[index]):
            return False
        plain_units = all(is_unit(cell) and (len(cell) > 1 or cell == "%") for cell in rows[index][1:])
        return merit(index - 1)[1] or (plain_units and merit(index - 1)[2] >= merit(index)[2])

    left = [index for index in candidates if not holds_units(index)]
    return left[0] if len(left) == 1 else max(left, key=merit, default=None)


def _is_comment(row: Row) -> bool:
    """A `#` begins a comment, unless it is a column's whole name. Some programs put the names in one."""
    return row[0].startswith("#") and (row[0] != "#" or len(row) == 1)


def _are_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(map(is_unit, cells)) >= len(cells) or key(row[0]) in ("unit", "units", "einheit")


def _with_groups(names: list[str], groups: Row) -> list[str]:
    """Tell repeated names apart by the row above, where a merged cell names several columns."""
    counts, group, result = Counter(names), "", []
    for column, name in enumerate(names):
        group = _cell(groups, column) or group
        qualify = name and counts[name] > 1 and any(groups[1:])
        result.append(f"{group} {name}".strip() if qualify else name)
    return result


def _with_descriptions(names: list[str], row: Row) -> list[str]:
    """Tell repeated names apart by the row below. Numbering them would tie each to its position."""
    counts = Counter(names)
    return [
        f"{name} {_cell(row, k)}".strip() if name and counts[name] > 1 else name
        for k, name in enumerate(names)
    ]


def _note_preamble(notes: Notes, count: int) -> None:
    if count:
        notes.add(f"skipped {counted(count, notes.row_word)} above the table.")

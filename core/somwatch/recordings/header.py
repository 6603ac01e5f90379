"""Finding the column names and the units among the first rows of a table."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from somwatch.recordings.notes import Notes, counted
from somwatch.recordings.patterns import TIME_NAMES, bracketed, is_number, is_time, is_unit, key

SAMPLE_ROWS = 120
MAX_COLUMNS = 5_000

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """Names as written ("" where there is none), units, and the index of the first row of data."""

    names: list[str]
    units: list[str]
    first_row: int


def find_header(rows: Sequence[Row], notes: Notes) -> Header:
    """Tell titles, names and units from data. `rows` are the first rows, with their cells stripped."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise notes.error("it is empty.")
    if max(map(len, rows)) > MAX_COLUMNS:
        raise notes.error(f"it has more than {MAX_COLUMNS:,} columns. Export one machine's tags at a time.")
    plain = [index for index in filled if not _is_comment(rows[index])] or filled
    tail = [rows[index] for index in plain[len(plain) // 2 :]][-15:]
    width = Counter(map(len, reversed(tail))).most_common(1)[0][0]
    is_data, timed = _data_test(tail, width)

    # Names come before the first two full rows of data; details of the export may hold a lone date or number.
    data = {index for index in plain if is_data(rows[index])}
    full = {i for i in data if len(rows[i]) >= width and sum(map(bool, rows[i])) > min(2, width - 1)}
    limit = next((i for i in plain if i in full and i + 1 in full), len(rows))
    if _numbers_columns(rows[filled[0]], tail):
        data, limit = data - {filled[0]}, filled[0] + 1
    above = [i for i in filled if i < limit and i not in data]
    at = _pick_names(rows, [i for i in above if 2 * sum(map(bool, rows[i])) >= width], set(plain))
    if at is None:
        first = min(data, default=plain[0])
        notes.add("no row of names was found, so the columns are called column_1, column_2 and so on.")
        _note_preamble(notes, sum(index < first for index in filled))
        return Header([""] * width, [""] * width, first)

    names = list(rows[at])
    names[0] = names[0].removeprefix("#").strip() or names[0]
    if at and len(set(filter(None, names))) < sum(map(bool, names)):
        names = _with_groups(names, rows[at - 1])
    first, units = at + 1, [""] * len(names)
    if timed:  # rows between the names and the first time describe the columns
        between = [i for i in filled if at < i < min((j for j in data if j > at), default=0)][:5]
    else:
        between = [i for i in filled if i == at + 1 and i not in data]
    for index in between:
        row = rows[index]
        if _are_units(row) and not any(units):
            units = [bracketed(cell) or cell for cell in row[: len(names)]] + [""] * (len(names) - len(row))
            first = index + 1
        elif timed and not any(map(is_number, row)):
            notes.add(f"{notes.row_word} {index + 1} was taken for a description of the columns.")
            names = _with_descriptions(names, row)
            first = index + 1
        else:
            break
    _note_preamble(notes, sum(index < at for index in filled))
    return Header(names, ["" if unit == "-" else unit for unit in units], first)


def _data_test(tail: Sequence[Row], width: int) -> tuple[Callable[[Row], bool], bool]:
    """A test for rows of data, and whether it goes by their times. Without times, it goes by numbers."""
    for column in range(width):
        cells = [row[column] for row in tail if column < len(row) and row[column]]
        if cells and 2 * sum(map(is_time, cells)) >= len(cells):
            return (lambda row: column < len(row) and is_time(row[column])), True  # noqa: B023

    def by_numbers(row: Row) -> bool:
        # Tags may be numbered, but then a name such as `time` gives the row away.
        return any(map(is_number, row)) and key(row[0]) not in TIME_NAMES and not _mostly_words(row)

    def _mostly_words(row: Row) -> bool:
        numeric = [k for k in range(min(len(row), len(tail[-1]))) if is_number(tail[-1][k]) and row[k]]
        words = {row[k] for k in numeric if not is_number(row[k])}
        return 2 * len(words) > len(numeric)

    return by_numbers, False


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

    def holds_units(index: int) -> bool:
        """Names such as `a` and `t` could be units too, so the row above must look like names as well."""
        if index - 1 not in candidates or index - 1 not in plain or not _are_units(rows[index]):
            return False
        plain_units = all(is_unit(cell) and (len(cell) > 1 or cell == "%") for cell in rows[index][1:])
        return merit(index - 1)[1] or (plain_units and merit(index - 1)[2] >= merit(index)[2])

    return max((index for index in candidates if not holds_units(index)), key=merit, default=None)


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
        group = (groups[column] if column < len(groups) else "") or group
        qualify = name and counts[name] > 1 and any(groups[1:])
        result.append(f"{group} {name}".strip() if qualify else name)
    return result


def _with_descriptions(names: list[str], row: Row) -> list[str]:
    """Tell repeated names apart by the row below. Numbering them would tie each to its position."""
    counts, below = Counter(names), [*row, *[""] * len(names)]
    return [
        f"{name} {below[k]}".strip() if name and counts[name] > 1 else name for k, name in enumerate(names)
    ]


def _note_preamble(notes: Notes, count: int) -> None:
    if count:
        notes.add(f"skipped {counted(count, notes.row_word)} above the table.")

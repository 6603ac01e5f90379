"""A short table that someone has typed, such as events or tags, as text under standard column names."""

from collections.abc import Mapping, Sequence

import polars as pl

from somwatch.recordings.notes import listed
from somwatch.recordings.patterns import key
from somwatch.recordings.table import ROW, Table, as_frame, as_text


def read_listing(
    table: Table, what: str, names: Mapping[str, Sequence[str]], most: int, remedy: str
) -> pl.DataFrame:
    """The filled rows. `names` gives each column's spellings, and `remedy` is for more than `most` rows."""
    by_key = {key(name): name for name in reversed(table.columns)}
    found = {role: next((by_key[k] for k in keys if k in by_key), None) for role, keys in names.items()}
    if lacking := [role for role in names if found[role] is None]:
        *first_roles, last_role = names
        wanted = f"{', '.join(first_roles)} and {last_role}"
        problem = f"{what} need the columns {wanted}; {listed(table.columns)} has no {lacking[0]}."
        raise table.notes.error(problem)
    if unused := [name for name in table.columns if name not in found.values() and table.sample(name)]:
        table.notes.add(f"not used: {listed(unused)}.")
    rows = filled_rows(table, what, most, remedy)
    parts = [
        pl.DataFrame({role: as_text(rows[name]) for role, name in found.items() if name}).hstack([rows[ROW]])
    ]
    parts[0] = parts[0].filter(pl.any_horizontal(pl.exclude(ROW) != ""))
    if all(found[role] in table.units for role in names):  # a first line such as K1,A,V looks like units
        first = {role: table.units.get(name, "") for role, name in found.items() if name}
        parts.insert(0, pl.DataFrame(first).with_columns((table.first[ROW].head(1) - 1).alias(ROW)))
    return pl.concat(parts)


def filled_rows(table: Table, what: str, most: int, remedy: str) -> pl.DataFrame:
    """All of a table's rows but the empty ones, and those that repeat its header."""
    parts = []
    for block in map(as_frame, table.blocks()):
        text = [as_text(block[name]) for name in table.columns if not block[name].dtype.is_nested()]
        parts.append(
            block.filter(pl.any_horizontal(False, *((each != "") & (each != each.name) for each in text)))
        )
        if sum(map(len, parts)) > most:
            raise table.notes.error(f"it has more than {most:,} {what}. {remedy}")
    cells = pl.concat(parts)
    if cells.is_empty():
        raise table.notes.error(f"it has no {what}.")
    return cells

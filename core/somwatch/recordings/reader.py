"""A file to a recording, whole or in chunks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from somwatch.recordings.columns import assign_roles
from somwatch.recordings.entries import table_entries
from somwatch.recordings.files import open_table
from somwatch.recordings.long_form import read_long
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import Recording
from somwatch.recordings.rescaling import in_units
from somwatch.recordings.table import Table
from somwatch.recordings.tag_columns import with_tags_mapped
from somwatch.recordings.wide_form import read_wide

_ROOM = 1 << 24  # values. Room costs nothing until it is filled, whereas growing clears each page twice


def read_chunks(path: str | PathLike[str], options: ReadOptions | None = None) -> Iterator[Recording]:
    """Read an export a few megabytes at a time. The last chunk carries the notes.

    Memory stays flat, except for a workbook, a long-form file, or one whose newest row comes first.
    A switch's own words are read if the options give them, since only the whole file shows what they are.
    """
    options = options or ReadOptions()
    for chunk in file_chunks(Path(path), options):
        if not len(chunk):
            raise options.no_readings(chunk.name)
        yield chunk


def file_chunks(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """As `read_chunks`, but a file with nothing in the time asked for gives one empty chunk."""
    with open_table(path, options.sheet) as table:
        yield from table_chunks(table, options)


def table_chunks(table: Table, options: ReadOptions) -> Iterator[Recording]:
    roles = assign_roles(table, options)
    if roles.tag or roles.own_times:
        entries = table_entries(table, roles, options, {})
        yield in_units(read_long([entries], roles.label, options, table.notes), options.units)
    else:
        for chunk in read_wide(table, roles, options):
            yield in_units(with_tags_mapped(chunk, options), options.units)


def join_chunks(chunks: Iterator[Recording], progress: Callable[[str, int], None] | None = None) -> Recording:
    """One recording. The matrix grows in place, since a second copy of it may not fit in memory."""
    values, rows = np.empty((0, 0)), 0
    columns: dict[str, list[np.ndarray]] = {"times": [], "labels": [], "assets": []}
    for index, chunk in enumerate(chunks):
        start, rows, width = rows, rows + len(chunk), len(chunk.sensors)
        if not index:
            values = np.require(chunk.values, requirements=["C", "O", "W"])
        else:
            if index == 1:
                first, values = values, np.empty((max(rows, _ROOM // width), width))
                values[:start] = first
            if rows > len(values):
                values.resize((rows, width), refcheck=False)
            values[start:rows] = chunk.values
        for name, parts in columns.items():
            if (part := getattr(chunk, name)) is not None:
                parts.append(part)
        if progress:
            progress(chunk.name, rows)
    values.resize((rows, width), refcheck=False)
    times, labels, assets = (
        np.concatenate(parts) if parts[1:] else next(iter(parts), None) for parts in columns.values()
    )
    return replace(chunk, values=values, times=times, labels=labels, assets=assets)

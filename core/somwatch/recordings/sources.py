"""Whatever a caller has, as recordings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from somwatch.errors import InputError
from somwatch.recordings.notes import counted, listed
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import Recording
from somwatch.recordings.tag_columns import with_tags_mapped

# A path, folder, Recording, 2-D array, polars or pandas frame, dict of columns or list of dicts; or several.
Source = Any
ProgressCallback = Callable[[str, int], None]

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".parquet", ".xlsx", ".xlsm", ".xls")


def as_recordings(
    source: Source,
    options: ReadOptions | None = None,
    *,
    sensors: Sequence[str] | None = None,
    progress: ProgressCallback | None = None,
) -> list[Recording]:
    """One recording for each file, frame or array.

    `sensors` names the columns of an array. `progress` is called with a file's name and its rows so far.
    """
    options = options or ReadOptions()
    found = list(_recordings(source, options, sensors, progress))
    recordings = [recording for recording in found if len(recording)]
    empty = [recording.name for recording in found if not len(recording)]
    if not recordings:
        raise options.no_readings(empty[0] if len(empty) == 1 else "the data given")
    if empty:
        note = f"There are no readings to use in {listed(empty)}."
        recordings[0] = replace(recordings[0], notes=(*recordings[0].notes, note))
    return recordings


def _recordings(
    source: Source, options: ReadOptions, sensors: Sequence[str] | None, progress: ProgressCallback | None
) -> Iterator[Recording]:
    first = source[0] if isinstance(source, list | tuple) and source else None
    if isinstance(source, Recording):
        yield with_tags_mapped(_selected(source, options), options)
    elif isinstance(source, str | PathLike):
        yield from _from_path(Path(source), options, progress)
    elif isinstance(source, np.ndarray) and source.dtype.names:
        yield from _recordings({name: source[name] for name in source.dtype.names}, options, None, None)
    elif isinstance(source, np.ndarray) or _is_number(first) or _is_row(first):
        yield with_tags_mapped(_selected(_from_array(source, sensors), options), options)
    elif (
        isinstance(source, Mapping)
        or _is_reading(first)
        or hasattr(source, "lazy")  # polars
        or hasattr(source, "dtypes")  # pandas
    ):
        from somwatch.recordings.frames import memory_table
        from somwatch.recordings.reader import join_chunks, table_chunks

        yield join_chunks(table_chunks(memory_table(source, "readings"), options))
    elif isinstance(source, list | tuple):
        for item in source:
            yield from _recordings(item, options, sensors, progress)
    elif isinstance(source, Iterator) and not hasattr(source, "read"):  # a file's lines are not paths
        yield from _recordings(list(source), options, sensors, progress)
    else:
        raise InputError(f"Cannot read a {type(source).__name__}. Give a path, a data frame or a 2-D array.")


def _selected(recording: Recording, options: ReadOptions) -> Recording:
    """The sensors and the period asked for, of readings that are already in memory."""
    if not (options.ignore or options.since or options.until):
        return recording
    from somwatch.recordings.columns import is_ignored
    from somwatch.recordings.rows import time_range

    if ignored := [name for name in recording.sensors if is_ignored(name, options)]:
        kept = [name not in ignored for name in recording.sensors]
        if not any(kept):
            raise InputError(f"{recording.name}: every sensor is ignored.")
        recording = replace(
            recording,
            sensors=tuple(compress(recording.sensors, kept)),
            values=recording.values.compress(kept, axis=1),
            notes=(*recording.notes, f"{recording.name}: left out as asked: {listed(ignored)}."),
        )
    if not (options.since or options.until):
        return recording
    if recording.times is None:
        raise InputError(f"{recording.name}: since and until need readings with times.")
    since, until = time_range(options)
    outside = (recording.times < since) | (recording.times >= until)
    if not outside.any():
        return recording
    note = f"{recording.name}: outside the time asked for: {counted(int(outside.sum()), 'row')}."
    return replace(recording.take(~outside), notes=(*recording.notes, note))


def _is_number(item: object) -> bool:
    return isinstance(item, Number)


def _is_row(item: object) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 1
    return isinstance(item, list | tuple) and any(map(_is_number, item))


def _is_reading(item: object) -> bool:
    return isinstance(item, Mapping) and not any(np.ndim(value) for value in item.values())


def _from_path(path: Path, options: ReadOptions, progress: ProgressCallback | None) -> Iterator[Recording]:
    from somwatch.recordings.reader import file_chunks, join_chunks

    files, others = [path], []
    if path.is_dir():
        shown = (
            p
            for p in path.rglob("*")
            if not any(s.startswith((".", "~$")) for s in p.relative_to(path).parts)
        )
        inside = sorted(p for p in shown if p.is_file())
        files = [p for p in inside if p.suffix.lower() in _SUFFIXES]
        others = [p.name for p in inside if p.suffix.lower() not in _SUFFIXES]
        if not files:
            raise InputError(f"{path}: the folder has no file that ends in {', '.join(_SUFFIXES)}.")
    for file in files:
        recording = join_chunks(file_chunks(file, options), progress)
        if others:
            note = f"{path}: left out for not being tables: {listed(others)}."
            recording = replace(recording, notes=(note, *recording.notes))
        yield recording


def _from_array(source: Source, sensors: Sequence[str] | None) -> Recording:
    try:
        if isinstance(source, np.ma.MaskedArray):
            source = np.ma.filled(source.astype(np.float64), np.nan)
        values = np.ascontiguousarray(source, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The array must hold numbers, in rows of one length: {error}") from None
    if values.ndim != 2 or not values.shape[1]:
        raise InputError(f"The array must have the shape (rows, sensors), not {values.shape}.")
    names = tuple(f"s{k}" for k in range(values.shape[1])) if sensors is None else tuple(sensors)
    if len(names) != values.shape[1]:
        raise InputError(f"The array has {values.shape[1]} columns, but there are {len(names)} sensors.")
    if len(set(names)) < len(names):
        raise InputError(f"Each sensor needs a name of its own, not {listed(names)}.")
    infinite = np.isinf(values)
    return Recording(names, np.where(infinite, np.nan, values) if infinite.any() else values)

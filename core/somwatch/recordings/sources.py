"""Whatever a caller has, as recordings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, groupby
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from somwatch.errors import InputError
from somwatch.recordings.hints import label_hints
from somwatch.recordings.notes import counted, listed
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import Recording
from somwatch.recordings.rescaling import in_units
from somwatch.recordings.states import learn_states, with_states
from somwatch.recordings.tag_columns import with_tags_mapped

# A path, folder, Recording, 2-D array, polars or pandas frame, dict of columns or list of dicts; or several.
Source = Any
ProgressCallback = Callable[[str, int], None]


def read(path: str | PathLike[str], options: ReadOptions | None = None) -> Recording:
    """Read an export: text (plain or gzipped), Parquet or a workbook; or a folder with a file per sensor."""
    recording, *more = as_recordings(Path(path), options)
    if more:
        raise InputError(
            f"{path}: the folder holds {len(more) + 1} runs, and one is needed here. Name a file."
        )
    return recording


def as_recordings(
    source: Source,
    options: ReadOptions | None = None,
    *,
    sensors: Sequence[str] | None = None,
    progress: ProgressCallback | None = None,
) -> list[Recording]:
    """One recording for each file, frame or array. Files that hold a sensor each make one together.

    `sensors` names the columns of an array. `progress` is called with a file's name and its rows so far.
    """
    options = options or ReadOptions()
    items = list(_items(source))
    found = list(_recordings(items, options, sensors, progress))
    # Without a model, only all the readings together show a switch's own words, and a sensor's unit.
    if not options.switches and not all(isinstance(item, Recording) for item in items):
        if states := learn_states(found, options) | dict(options.states):
            found.clear()  # so that the readings are not held twice
            again = _recordings(items, replace(options, states=states), sensors, progress)
            found = [with_states(recording, states) for recording in again]
        found = [_with_hints(recording) for recording in found]
    if not options.switches and len(found) > 1:
        units = {name: unit for recording in reversed(found) for name, unit in recording.units.items()}
        found = [in_units(recording, units) for recording in found]
    recordings = [recording for recording in found if len(recording)]
    empty = [recording.name for recording in found if not len(recording)]
    if not recordings:
        raise options.no_readings(empty[0] if len(empty) == 1 else "the data given")
    if empty:
        note = f"There are no readings to use in {listed(empty)}."
        recordings[0] = replace(recordings[0], notes=(*recordings[0].notes, note))
    return recordings


def _with_hints(recording: Recording) -> Recording:
    hints = (f"{recording.name}: {hint}" for hint in label_hints(recording))
    return replace(recording, notes=tuple(dict.fromkeys([*recording.notes, *hints])))


def _items(source: Source) -> Iterator[Source]:
    """The single sources in a list of them."""
    if isinstance(source, Iterator) and not hasattr(source, "read"):  # a file's lines are not paths
        source = list(source)
    if isinstance(source, list | tuple) and not any(
        test(first) for first in source[:1] for test in (_is_number, _is_row, _is_reading)
    ):
        for item in source:
            yield from _items(item)
    else:
        yield source


def _recordings(
    items: list[Source],
    options: ReadOptions,
    sensors: Sequence[str] | None,
    progress: ProgressCallback | None,
) -> Iterator[Recording]:
    for are_paths, group in groupby(items, lambda item: isinstance(item, str | PathLike)):
        if are_paths:
            from somwatch.recordings.file_sets import read_files

            yield from read_files(list(map(Path, group)), options, progress)
        else:
            yield from (_in_memory(item, options, sensors) for item in group)


def _in_memory(source: Source, options: ReadOptions, sensors: Sequence[str] | None) -> Recording:
    first = source[0] if isinstance(source, list | tuple) else None
    if isinstance(source, Recording):
        return with_tags_mapped(_selected(source, options), options)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return _in_memory({name: source[name] for name in source.dtype.names}, options, None)
    if isinstance(source, np.ndarray) or _is_number(first) or _is_row(first):
        return with_tags_mapped(_selected(_from_array(source, sensors), options), options)
    is_frame = hasattr(source, "lazy") or hasattr(source, "dtypes")  # of polars or of pandas
    if not (isinstance(source, Mapping) or _is_reading(first) or is_frame):
        raise InputError(f"Cannot read a {type(source).__name__}. Give a path, a data frame or a 2-D array.")
    from somwatch.recordings.frames import memory_table
    from somwatch.recordings.reader import join_chunks, table_chunks

    return join_chunks(table_chunks(memory_table(source, "readings"), options))


def _selected(recording: Recording, options: ReadOptions) -> Recording:
    """The sensors and the period asked for, of readings that are already in memory."""
    if not (options.ignore or options.since or options.until):
        return recording
    from somwatch.recordings.roles import is_ignored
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

"""Several files: runs of one machine, the sensors of one machine, or a machine each."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from somwatch.errors import InputError
from somwatch.recordings.columns import assign_roles
from somwatch.recordings.entries import table_entries
from somwatch.recordings.files import open_table
from somwatch.recordings.headings import STATISTICS, is_anonymous
from somwatch.recordings.long_form import read_long
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import Notes, counted, listed
from somwatch.recordings.numbers import has_numbers
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import key
from somwatch.recordings.reader import file_chunks, join_chunks
from somwatch.recordings.recording import Recording
from somwatch.recordings.rescaling import in_units
from somwatch.recordings.roles import matches

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lvm", ".gz", ".parquet", ".xlsx", ".xlsm", ".xls")
_DATED = 3e8  # seconds since the epoch. Earlier times are elapsed ones, and say nothing of when
_LEAST_SHARED = 0.1  # of their time, by files whose names already say that they are different points
_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_DATE_IN_NAME = (
    rf"(?i)(?<![a-z0-9])(?:(?:19|20)[0-9]{{2}}[-_.]?(?:[01][0-9]|{_MONTH})"
    r"(?:[-_.]?[0-3][0-9](?:[-_ t.]?[0-9]{2}){0,3}z?)?"
    rf"|(?:[0-3]?[0-9][-_.]){{2}}(?:19|20)[0-9]{{2}}|{_MONTH}[-_ ]?(?:19|20)[0-9]{{2}})(?![a-z0-9])"
)
_PART_IN_NAME = rf"(?i)[-_ ./(]*(?:(?:part|week|w|q)?[-_ ]?[0-9]+|(?<![a-z]){_MONTH})\)?$"


def read_files(
    paths: Sequence[Path], options: ReadOptions, progress: Callable[[str, int], None] | None
) -> list[Recording]:
    """A recording for each file, or one for all if each holds only some of a machine's sensors."""
    notes: list[str] = []
    files = [file for path in paths for file in _files_in(path, notes)]
    recordings = [join_chunks(file_chunks(file, options), progress) for file in files]
    use = options.files_as or ("sensors" if _are_sensors(recordings, notes) else "runs")
    if use == "sensors":
        recordings = [_joined(files, recordings, options)]
    elif use == "assets":
        recordings = [
            each
            if each.assets is not None
            else replace(each, assets=np.array([name], object).repeat(len(each)))
            for each, name in zip(recordings, _names(files, recordings), strict=True)
        ]
    return [replace(recordings[0], notes=(*notes, *recordings[0].notes)), *recordings[1:]]


def _files_in(path: Path, notes: list[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    shown = (
        p for p in path.rglob("*") if not any(s.startswith((".", "~$")) for s in p.relative_to(path).parts)
    )
    inside = sorted(p for p in shown if p.is_file())
    if others := [p.name for p in inside if p.suffix.lower() not in _SUFFIXES]:
        notes.append(f"{path}: left out for not being tables: {listed(others)}.")
    if len(others) == len(inside):
        raise InputError(f"{path}: the folder has no file that ends in {', '.join(_SUFFIXES)}.")
    return [p for p in inside if p.suffix.lower() in _SUFFIXES]


def _measured(recording: Recording) -> list[str]:
    """Its sensors that have numbers. Words count under a name such as `value`, or if there is no other."""
    names = [recording.sensors[k] for k in np.flatnonzero(has_numbers(recording.values))]
    numeric = [name for name in names if name not in recording.words]
    return numeric or list(filter(is_anonymous, recording.sensors)) or list(recording.sensors)


def _is_point(names: Sequence[str]) -> bool:
    return len(names) == 1 or all(map(_says_only_value, names))


def _span(recording: Recording) -> tuple[float, float]:
    times = np.asarray(recording.times)
    return float(np.nanmin(times)), float(np.nanmax(times))


def _at_once(recordings: Sequence[Recording], share: float = 0.5) -> Iterator[tuple[Recording, Recording]]:
    """Pairs of files, of the same assets, in which this share of the shorter one falls within the other."""
    spans = sorted(((*_span(each), k) for k, each in enumerate(recordings) if len(each)))
    for (start, end, k), (later, last, j) in pairwise(spans):
        one, other = recordings[k], recordings[j]
        same = one.assets is None or other.assets is None or set(one.assets) & set(other.assets)
        if same and min(end, last) - later >= share * min(last - later, end - start):
            yield one, other


def _differ(one: Recording, other: Recording) -> bool:
    """Whether two files hold different readings, and are not two exports of the same."""
    _, here, there = np.intersect1d(np.asarray(one.times), np.asarray(other.times), return_indices=True)
    same = np.array_equal(one.values[here], other.values[there], equal_nan=True)
    return not (len(here) and same and one.words.keys() == other.words.keys())


def _by_sensors(recordings: Sequence[Recording]) -> dict[frozenset[str], list[Recording]]:
    groups = defaultdict(list)
    for recording in recordings:
        groups[frozenset(map(plain_name, _measured(recording)))].append(recording)
    return groups


def _clash(group: Sequence[Recording]) -> bool:
    """Whether files with the same columns say different things about the same time."""
    return any(_differ(*pair) for pair in _at_once(group))


def _are_named_points(recordings: Sequence[Recording]) -> bool:
    """Whether dated files say only `value`, and their names differ in more than a date or a number."""
    stems = {
        re.sub(rf"(?i)\.[a-z]+(?:\.gz)?$|(?<![a-z]){_MONTH}(?![a-z])|[\W\d_]", "", each.name).lower()
        for each in recordings
    }
    return len(stems) > 1 and all(
        len(each) and _span(each)[0] > _DATED and all(map(_says_only_value, _measured(each)))
        for each in recordings
    )


def _says_only_value(name: str) -> bool:
    return is_anonymous(name) and not name.startswith("column_")


def _are_sensors(recordings: Sequence[Recording], notes: list[str]) -> bool:
    recordings = [each for each in recordings if each.times is not None]
    if _are_named_points(recordings):
        if any(_differ(*pair) for pair in _at_once(recordings, _LEAST_SHARED)):
            return True
        notes.append(
            f"{listed([each.name for each in recordings], 2)} were read as runs of one sensor. "
            "If each is a point of its own, give --files-as sensors."
        )
    if not any(_at_once(recordings)):
        return False
    groups = _by_sensors(recordings)
    clashing = [group for group in groups.values() if _clash(group)]
    for group in clashing:
        names, dated = _measured(group[0]), all(_span(each)[0] > _DATED for each in group if len(each))
        anonymous = all(map(is_anonymous, names))
        if not (_is_point(names) and (anonymous or (dated and all(each.labels is None for each in group)))):
            if dated:
                notes.append(
                    f"{listed([each.name for each in group], 2)} cover the same time, and were read as "
                    "runs of one machine. If each is a machine or a place, give --files-as assets or sensors."
                )
            return False
    named = [names for names in groups if not all(map(is_anonymous, names))]
    return bool(clashing or len(groups) > 1) and sum(map(len, named)) == len(frozenset().union(*named))


def _names(files: Sequence[Path], recordings: Sequence[Recording]) -> list[str]:
    """Each file's path within the set, without the date or number that tells one export from the next."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (a link keeps its own name)
    root = os.path.commonpath([path.parent for path in paths])
    names = [
        re.sub(r"(?i)(?:\.[a-z]+)?(?:\.gz)?$", "", p.relative_to(root).as_posix(), count=1) for p in paths
    ]
    for pattern, alone in ((_DATE_IN_NAME, True), (_PART_IN_NAME, False)):
        groups = defaultdict(list)
        for k, name in enumerate(names):
            groups[re.sub(r"([-_ ./])[-_ ./]+", r"\1", re.sub(pattern, "", name)).strip("-_ ./")].append(k)
        for short, members in groups.items():
            own = [recordings[k] for k in members if recordings[k].times is not None]
            if short and (alone or len(members) > 1) and not _clash(own):
                for k in members:
                    names[k] = short
    return names


def _joined(files: Sequence[Path], recordings: Sequence[Recording], options: ReadOptions) -> Recording:
    """The files as one long table. A column is named after its file where its own name would not tell it."""
    if untimed := [each.name for each in recordings if len(each) and each.times is None]:
        raise InputError(f"Files are joined by their times, and there are none in {listed(untimed)}.")
    groups = _by_sensors(recordings)
    unclear = {names for names, group in groups.items() if all(map(is_anonymous, names)) or _clash(group)}
    parts, remarks, label = [], list[str](), None
    for file, recording, point in zip(files, recordings, _names(files, recordings), strict=True):
        with open_table(file, options.sheet) as table:
            roles = assign_roles(table, replace(options, ignore=_among(options.ignore, table.columns)))
            measured, names = _measured(recording), {}
            if frozenset(map(plain_name, measured)) in unclear and not roles.tag:
                roles.values = [name for name in roles.values if name in measured] or roles.values
                plain = [
                    n
                    for n in roles.values
                    if len(roles.values) == 1 or (is_anonymous(n) and key(n) not in STATISTICS)
                ]
                names = {name: point if [name] == plain else f"{point}.{name}" for name in roles.values}
            parts.append(table_entries(table, roles, options, names))
        remarks += table.notes.sentences()
        label = label or roles.label
    notes = Notes(Path(os.path.commonpath([file.absolute().parent for file in files])).name or "the files")
    notes.add(
        f"{counted(len(files), 'file')} were joined by time, as sensors of one machine (see --files-as)."
    )
    joined = in_units(read_long(parts, label, options, notes), options.units)
    return replace(joined, notes=(*dict.fromkeys(remarks), *joined.notes))


def _among(patterns: Sequence[str], columns: Sequence[str]) -> tuple[str, ...]:
    """Those that name a column. The others may name a file's sensor."""
    return tuple(pattern for pattern in patterns if any(matches(name, pattern) for name in columns))

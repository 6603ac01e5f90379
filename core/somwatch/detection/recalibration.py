"""A history's sensors, each brought to one level."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles
from somwatch.detection.history import History, asset_of, end_to_end
from somwatch.detection.normal.level_shifts import LevelShift, find_level_shifts
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.sensors.running import at_a_stop, offset_at
from somwatch.recordings.recording import Recording, rows_by_asset


def shifts_in(
    history: History, profile: Profile, runs: Runs, readings: Singles, worded: Flags
) -> Iterator[LevelShift]:
    """`runs` and `readings` are the history's normal rows end to end, as validated and as imputed."""
    normal, lengths = history.normal, list(map(len, history.normal))
    lively = profile.suspect_hold < p.SHIFT_ROWS  # as a set point or a switch is not
    telling = (
        np.isfinite(runs.tolerance) & profile.watched & (profile.role == Role.MEASURED) & lively & ~worded
    )
    telling[~runs.judged | at_a_stop(profile.zero, end_to_end(normal, len(lively))[0])] = False
    began = np.repeat([0 if run.times is None else run.times[0] for run in normal], lengths)
    for rows in rows_by_asset(
        np.repeat(np.array(list(map(asset_of, normal)), dtype=object), lengths)
    ).values():
        rows = np.arange(len(began))[rows]
        yield from find_level_shifts(readings, telling, rows[np.argsort(began[rows], kind="stable")])


def without_shifts(history: History, shifts: Sequence[LevelShift], profile: Profile) -> History:
    """An example of a fault has the level of its asset's last normal row before it, or else of its first."""
    normal, ends = history.normal, np.cumsum(list(map(len, history.normal)))
    offsets = np.zeros((ends[-1], len(history.sensors)))
    for shift in shifts:
        offsets[shift.rows, shift.sensor] += shift.offset * profile.scale[shift.sensor]
    parts = np.split(offsets, ends[:-1])

    def less(run: Recording, own: Doubles) -> Recording:
        return replace(run, values=run.values - offset_at(profile.zero, own, run.values))

    def at_its_time(example: Recording) -> Recording:
        timed = [
            (run.times, part)
            for run, part in zip(normal, parts, strict=True)
            if run.times is not None and asset_of(run) == asset_of(example)
        ]
        if example.times is None or not timed:
            return example
        earlier = [each for each in timed if each[0][0] <= example.times[0]]
        times, part = (
            max(earlier, key=lambda each: each[0][0]) if earlier else min(timed, key=lambda each: each[0][0])
        )
        return less(example, part[max(np.searchsorted(times, example.times[0], "right") - 1, 0)])

    faulty = replace(history.faulty, examples=tuple(map(at_its_time, history.faulty.examples)))
    return history._replace(normal=list(map(less, normal, parts)), faulty=faulty)

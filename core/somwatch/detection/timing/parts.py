"""Rows of a table that are parts of one reading, as when two PLCs each log half the sensors."""

from dataclasses import replace

import numpy as np

from somwatch.detection.arrays import Slots
from somwatch.recordings.recording import Recording


def with_parts_joined(recording: Recording, slots: Slots, period_s: float | None) -> Recording:
    """Each part gets the values of the whole and its time, so the first is judged and the rest are repeats.

    Parts are an asset's rows, anywhere in the recording, that lie within half a period and share no sensor.
    """
    if recording.times is None:
        return recording
    known = np.isfinite(recording.values)
    counts = known.sum(axis=1)
    if not ((counts > 0) & (2 * counts <= known.shape[1])).any():
        return recording
    order = np.lexsort((recording.times, slots))
    order = order[counts[order] > 0]
    reach, before, after = (period_s or 0) / 2, order[:-1], order[1:]
    follows = (slots[before] == slots[after]) & (recording.times[after] - recording.times[before] <= reach)
    follows &= ~(known[before] & known[after]).any(axis=1)
    wholes: list[list[int]] = []
    for first, row in zip(before[follows].tolist(), after[follows].tolist(), strict=True):
        if not wholes or wholes[-1][-1] != first:
            wholes.append([first, row])
        elif (
            recording.times[row] - recording.times[wholes[-1][0]] <= reach
            and not (known[wholes[-1]] & known[row]).any()
        ):
            wholes[-1].append(row)
    if not wholes:
        return recording
    values, times = recording.values.copy(), recording.times.copy()
    for rows in wholes:
        values[rows], times[rows] = (
            np.fmax.reduce(np.where(known[rows], values[rows], np.nan)),
            times[rows[-1]],
        )
    note = f"{recording.name} has rows that are parts of one reading. Each whole was judged once."
    return replace(recording, values=values, times=times, notes=(*recording.notes, note))

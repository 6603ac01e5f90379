"""The worker's only work for each row: counting it, keeping it, and noticing when its conditions change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.verdicts import SKIPPED_REASONS, Condition, Reason
from somwatch.som.compiled import jit

# Columns of an asset's tally.
READINGS, SKIPPED, STANDING, DUE, SILENT, LAST_ROW, PAST, PAST_STANDING, LIVE_AT, TALLY_SIZE = range(10)
UNCONFIRMED = -1  # a STANDING that no row has, so that the next one is checked against the stored alarms


class JudgedRows(NamedTuple):
    """A batch's rows, with the columns of their verdicts that matter here."""

    slots: NDArray[np.int64]
    reason: NDArray[np.int32]
    alarms: NDArray[np.int32]
    alarm_fault: NDArray[np.int32]
    alarm_stage: NDArray[np.int32]
    failed: NDArray[np.bool_]
    past: NDArray[np.bool_]
    past_alarm: NDArray[np.int32]
    figures: NDArray[np.float64]
    values: NDArray[np.float64]
    expected: NDArray[np.float64]


class SlotArrays(NamedTuple):
    """By slot: the tally, when the asset was last heard, and the fields of its ring of recent rows."""

    tally: NDArray[np.int64]
    heard: NDArray[np.float64]
    reading: NDArray[np.int64]
    figures: NDArray[np.float64]
    values: NDArray[np.float64]
    expected: NDArray[np.float32]


@jit
def tally_rows(
    rows: JudgedRows, start: int, now: float, stale_s: float, arrays: SlotArrays
) -> tuple[int, bool]:
    """Take in rows from `start`, up to one whose asset's conditions changed, or that was DUE.

    Gives that row and whether they changed, or the number of rows when there is no such row.

    Past rows stay out of the ring, and so out of trends, evidence and baselines. One is shown as the latest
    only for a past alarm, or once no live row has come for `stale_s`, as after a clock is set back.
    """
    for row in range(start, len(rows.slots)):
        slot, reason = rows.slots[row], rows.reason[row]
        tally = arrays.tally[slot]
        if np.int64(reason) in SKIPPED_REASONS:
            tally[SKIPPED] += 1  # and not heard: a gateway that repeats itself is as blind as a silent one
            continue
        if reason != Reason.NO_USABLE_SENSOR.value:
            arrays.heard[slot], tally[SILENT] = now, 0
        changed = rows.past_alarm[row] != tally[PAST_STANDING] and not tally[SILENT]
        if changed:
            tally[PAST_STANDING] = rows.past_alarm[row]
        if rows.past[row]:
            tally[SKIPPED] += 1
            tally[PAST] += 1
            if changed or rows.past_alarm[row] or now - tally[LIVE_AT] > stale_s:
                tally[LAST_ROW] = row
            if changed:
                return row, True
            continue

        tally[READINGS] += 1
        tally[LAST_ROW], tally[LIVE_AT] = row, np.ceil(now)
        at = tally[READINGS] % arrays.reading.shape[1]
        arrays.reading[slot, at] = tally[READINGS]
        for column in range(rows.figures.shape[0]):
            arrays.figures[slot, at, column] = rows.figures[column, row]
        for sensor in range(rows.values.shape[1]):
            arrays.values[slot, at, sensor] = rows.values[row, sensor]
            arrays.expected[slot, at, sensor] = rows.expected[row, sensor]

        standing = np.int64(rows.alarms[row])
        if standing:
            standing += ((rows.alarm_fault[row] + 2) << 8) + ((rows.alarm_stage[row] & 0xFFFF) << 16)
        if standing & Condition.SENSOR.value:
            for sensor in range(rows.failed.shape[1]):
                if rows.failed[row, sensor]:
                    standing = (standing * 1_000_003 + sensor + 1) % 8_796_093_022_151  # a hash of the set
        if standing != tally[STANDING] and not tally[SILENT]:
            changed, tally[STANDING] = True, standing
        if changed or tally[READINGS] == tally[DUE]:
            return row, changed
    return len(rows.slots), False

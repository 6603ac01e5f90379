"""The worker's only work for each row: counting it, keeping it, and noticing when its conditions change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.intrinsics import scratch
from somwatch.detection.verdicts import SKIPPED_REASONS, Reason
from somwatch.som.compiled import kernel

# Columns of an asset's tally.
READINGS, SKIPPED, STANDING, DUE, SILENT, LAST_ROW, PAST, PAST_STANDING, LIVE_AT, TALLY_SIZE = range(10)
UNCONFIRMED = -1  # a STANDING that no row has, so that the next one is checked against the stored alarms


class JudgedRows(NamedTuple):
    """A batch's rows, with the columns of their verdicts that matter here."""

    slots: NDArray[np.int64]
    reason: NDArray[np.int32]
    standing: NDArray[np.int64]
    past: NDArray[np.bool_]
    past_alarm: NDArray[np.int32]
    figures: NDArray[np.float64]
    values: NDArray[np.float64]
    expected: NDArray[np.float64]


class SlotArrays(NamedTuple):
    """By slot: the tally, and when the asset was last heard."""

    tally: NDArray[np.int64]
    heard: NDArray[np.float64]


class WholeRings(NamedTuple):
    """By slot, the fields of its ring of recent rows. They are in use while the compact ones are empty."""

    reading: NDArray[np.int64]
    figures: NDArray[np.float64]
    values: NDArray[np.float64]
    expected: NDArray[np.float32]


class CompactRings(NamedTuple):
    """The first three are by sensor, and the rest by slot and place in its ring."""

    origins: NDArray[np.float64]
    centre: NDArray[np.float64]
    per_scale: NDArray[np.float64]
    times: NDArray[np.float64]
    figures: NDArray[np.float32]  # the others
    values: NDArray[np.float32]  # less their origins
    expected: NDArray[np.uint16]  # scaled, as the bits of half precision


@kernel
def tally_rows(
    rows: JudgedRows,
    start: int,
    now: float,
    stale_s: float,
    arrays: SlotArrays,
    whole: WholeRings,
    compact: CompactRings,
) -> tuple[int, bool]:
    """Take in rows from `start`, up to one whose asset's conditions changed, or that was DUE.

    Gives that row and whether they changed, or the number of rows when there is no such row.

    Past rows stay out of the ring, and so out of trails and evidence. One is shown as the latest
    only for a past alarm, or once no live row has come for `stale_s`, as after a clock is set back.
    """
    slots, reasons, standing, past, past_alarms, figures, values, expected = rows
    tally, heard = arrays
    own_reading, own_figures, own_values, own_expected = whole
    origins, centre, per_scale, packed_times, packed_figures, packed_values, packed_expected = compact
    sensors = values.shape[1]
    scaled = scratch(sensors, np.float32)
    for row in range(start, len(slots)):
        slot, reason = slots[row], reasons[row]
        if np.int64(reason) in SKIPPED_REASONS:
            # Not heard: a gateway that repeats itself is as blind as a silent one.
            tally[slot, SKIPPED] += 1
            continue
        if reason != Reason.NO_USABLE_SENSOR.value:
            heard[slot], tally[slot, SILENT] = now, 0
        changed = past_alarms[row] != tally[slot, PAST_STANDING] and not tally[slot, SILENT]
        if changed:
            tally[slot, PAST_STANDING] = past_alarms[row]
        if past[row]:
            tally[slot, SKIPPED] += 1
            tally[slot, PAST] += 1
            if changed or past_alarms[row] or now - tally[slot, LIVE_AT] > stale_s:
                tally[slot, LAST_ROW] = row
            if changed:
                return row, True
            continue

        reading = tally[slot, READINGS] = tally[slot, READINGS] + 1
        tally[slot, LAST_ROW], tally[slot, LIVE_AT] = row, np.ceil(now)
        if not len(packed_times):
            at = reading % own_reading.shape[1]
            own_reading[slot, at] = reading
            for column in range(len(figures)):
                own_figures[slot, at, column] = figures[column, row]
            for j in range(sensors):
                own_values[slot, at, j], own_expected[slot, at, j] = values[row, j], expected[row, j]
        else:
            at = reading % packed_times.shape[1]
            packed_times[slot, at] = figures[0, row]
            for column in range(1, len(figures)):
                packed_figures[slot, at, column - 1] = figures[column, row]
            for j in range(sensors):
                packed_values[slot, at, j] = values[row, j] - origins[j]
            for j in range(sensors):
                scaled[j] = (expected[row, j] - centre[j]) * per_scale[j]
            for j in range(sensors):  # numba has no half precision
                bits = int(np.float32(scaled[j]).view(np.int32))
                size = bits & 0x7FFFFFFF
                half = min(max(((size + 0x1000) >> 13) - (112 << 10), 0), 0x7BFF) | (bits >> 16 & 0x8000)
                packed_expected[slot, at, j] = 0x7E00 if size >= 0x7F800000 else half

        if standing[row] != tally[slot, STANDING] and not tally[slot, SILENT]:
            changed, tally[slot, STANDING] = True, standing[row]
        if changed or reading == tally[slot, DUE]:
            return row, changed
    return len(slots), False

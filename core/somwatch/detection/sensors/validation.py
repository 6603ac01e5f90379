"""Sensor validation: which values to believe, how exactly, and which sensors have failed."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, SmallCodes, filled
from somwatch.detection.intrinsics import scratch
from somwatch.detection.sensors.profile import NEVER, Profile, Role
from somwatch.detection.sensors.resolution import (
    deadband_hold,
    deadband_of,
    learn_deadband,
    note_move,
    on_grid,
    rounded_hold,
    rounding_of,
)
from somwatch.detection.sensors.running import offset_at
from somwatch.detection.sensors.units import in_another_unit, is_upset
from somwatch.detection.state import SensorAt, live_line, state_of
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import kernel, routine

FARTHEST = 1e4  # deviations; beyond this a value only overflows single precision


class Cause(IntEnum):
    NONE = 0
    MISSING = 1
    FROZEN = 2
    IMPOSSIBLE = 3
    CHANGED = 4  # constant throughout the history, and now different
    STUCK = 5  # on a value out of its range, or that the others contradict, as a process fault can also be
    WRONG_UNIT = 6  # it leapt out of its range, and is within it once converted


class Validated(NamedTuple):
    scaled: Singles  # (rows, sensors) deviations from the centre
    # How far the truth may be from that: half a step for a value that was rounded more than in the
    # history, the deadband for one that is held, and infinity for one that is left out.
    tolerance: Singles
    causes: SmallCodes  # (rows, sensors) the Cause of each failed sensor
    standstill: Doubles  # (rows,) above 0 while most sensors stand still, and 1 when that becomes abnormal
    unchanged: Doubles  # (rows,) periods for which no sensor at all has moved
    discredited: Flags  # (rows,) a value of the reading before has turned out to be a stuck sensor's
    past_limit: Codes  # (rows,) a sensor that is past a hard limit, else -1
    breach: Flags  # (rows,) it has only now passed it
    converted: Codes  # (rows,) a watched sensor that is left out because it may be in another unit, else -1
    baseline_rows: Doubles  # (rows,) that the asset's baseline was learned from; 0 if it has none
    # (rows, 2, sensors) the ends of the interval that a value stands for, if it is a repeat that rounding
    # or a deadband excuses; else 0.
    band: Singles
    unheld: Codes  # (rows,) 0 if the row has such a value, else 1
    has_held: Flags  # (rows,) this reading or an earlier one of its asset had

    @classmethod
    def new(cls, rows: int, sensors: int) -> "Validated":
        return cls(
            np.zeros((rows, sensors), np.float32),
            np.zeros((rows, sensors), np.float32),
            np.zeros((rows, sensors), np.int8),
            np.zeros(rows),
            np.zeros(rows),
            np.zeros(rows, np.bool_),
            filled(rows, -1, np.int32),
            np.zeros(rows, np.bool_),
            filled(rows, -1, np.int32),
            np.zeros(rows),
            np.zeros((rows, 2, sensors), np.float32),
            filled(rows, 1, np.int32),
            np.zeros(rows, np.bool_),
        )


@routine
def is_past_limit(low: float, high: float, floor: float, ceiling: float, value: float) -> bool:
    """A value outside the possible range is a failed sensor's, and passes no hard limit."""
    return (value < low or value > high) and floor <= value <= ceiling


@routine
def _are_most(still: int, lively: int, usable: int) -> bool:
    return still > p.MOST_SENSORS * lively and 3 * still > usable and (still > 1 or usable == 1)


@routine
def _standardised(value: float, centre: float, scale: float, zero: float, baseline: float) -> float:
    middle = centre + offset_at(zero, baseline, value)
    return min(max((value - middle) / scale, -FARTHEST), FARTHEST)


@routine
def _take_ordinary(
    profile: Profile,
    bounds: Doubles,
    baseline: Doubles,
    state: Doubles,
    at: SensorAt,
    values: Doubles,
    scaled: Singles,
    ordinary: Flags,
) -> tuple[int, int]:
    """Deal with the values that no rule concerns, which are nearly all, in loops that vectorise.

    Such a value is of a settled sensor, within `bounds`, and has moved a little to a number that is not
    round. Gives how many there are, and how many of them are of lively sensors.
    """
    last, settled = state[at.last :], state[at.settled :]
    usable = lively = 0
    for j in range(len(values)):
        value, leap = values[j], abs(values[j] - last[j])
        within = (bounds[0, j] <= value) & (value <= bounds[1, j]) & (leap > 0) & (leap <= bounds[2, j])
        ordinary[j] = within & (settled[j] > 0) & (not on_grid(value, profile.grid[j]))
    for j in range(len(values)):
        deviations = _standardised(
            values[j], profile.centre[j], profile.scale[j], profile.zero[j], baseline[j]
        )
        scaled[j] = deviations if ordinary[j] else 0.0
    for j in range(len(values)):
        last[j] = values[j] if ordinary[j] else last[j]
        usable, lively = usable + ordinary[j], lively + (ordinary[j] & (profile.suspect_hold[j] == 1))
    return usable, lively


@routine
def _is_settled(state: Doubles, at: SensorAt, j: int) -> bool:
    pending = state[at.held + j] + state[at.leapt + j] + state[at.absent + j] + state[at.converted + j]
    pending += state[at.rounding + j] + state[at.unmoved + j] + state[at.resumed + j] + state[at.cause + j]
    return bool(pending == 0 and state[at.breach + j] <= 0 and state[at.unproven + j] == p.ROUNDING_PROOF)


@kernel
def validate(
    profile: Profile,
    states: Doubles,
    at: SensorAt,
    slots: Slots,
    values: Doubles,
    periods: Doubles,
    reason: Codes,
    valid: Validated,
) -> None:
    """Standardise the readings and vet each value. Marks rows with no usable sensor in `reason`."""
    rows, sensors = values.shape
    scaled, tolerance, causes, standstill, unchanged, discredited, past_limit, breach, converted = valid[:9]
    found, suspect = scratch(sensors, np.int8), scratch(sensors, np.bool_)
    ordinary, bounds = scratch(sensors, np.bool_), scratch((3, sensors), np.float64)
    others, spare = scratch(sensors, np.int64), scratch(at.part[1], np.float64)
    role, centre, scale, low, high, floor, ceiling, wild, grid = profile[:9]
    suspect_hold, frozen_hold, longest_gap, limit_scale, low_limit, high_limit, noise, zero = profile[9:]
    for j in range(sensors):
        bounds[0, j], bounds[1, j] = max(floor[j], low_limit[j]), min(ceiling[j], high_limit[j])
        bounds[2, j] = min(high[j] - low[j], wild[j]) if role[j] <= Role.SPARSE.value else 0
    for row in range(rows):
        live = states[live_line(slots[row]), at.part[0] :]
        baseline, valid.baseline_rows[row] = live[at.baseline :], live[at.baseline_rows]
        if reason[row] != Reason.NONE.value:
            continue
        [state] = state_of(states, slots, row, at.part, spare)
        present, length = False, min(abs(periods[row]), 1.0)
        for j in range(sensors):
            if role[j] <= Role.SPARSE.value and np.isfinite(values[row, j]):
                present = True
                break
        usable, lively = _take_ordinary(
            profile, bounds, baseline, state, at, values[row], scaled[row], ordinary
        )
        still = long_still = count = 0
        moved, repeats, resumed, coarse = usable > 0, False, False, state[at.deadband] > 0
        for j in range(sensors if usable < sensors else 0):
            others[count], count = j, count + (not ordinary[j])
        for j in others[:count]:
            found[j], suspect[j], value = Cause.NONE.value, False, values[row, j]
            offset = baseline[j]
            middle, least, most = centre[j] + offset, low[j] + offset, high[j] + offset
            if is_past_limit(low_limit[j], high_limit[j], floor[j], ceiling[j], value):
                if state[at.breach + j] <= 0 or not breach[row]:
                    past_limit[row], breach[row] = j, state[at.breach + j] <= 0
                state[at.breach + j] = p.OFF_DELAY_ROWS
            elif state[at.breach + j] > 0:
                state[at.breach + j] -= length
            if role[j] > Role.SPARSE.value or not present:
                if role[j] == Role.CONSTANT.value and abs(value - middle) > scale[j]:
                    found[j] = Cause.CHANGED.value
                if present and (low_limit[j] > -NEVER or high_limit[j] < NEVER):  # its limits need a value
                    state[at.absent + j] = (state[at.absent + j] + length) * (
                        not floor[j] <= value <= ceiling[j]
                    )
                    if state[at.absent + j] >= (
                        longest_gap[j] if longest_gap[j] < NEVER else p.LONGEST_OUTAGE
                    ):
                        found[j] = Cause.MISSING.value if np.isnan(value) else Cause.IMPOSSIBLE.value
                continue

            seen = state[at.seen + j]
            last = state[at.last + j] if seen else middle
            leap = abs(value - last)
            runaway = leap > wild[j] and abs(value - middle) > p.RUNAWAY * abs(last - middle)
            possible, again = floor[j] <= value <= ceiling[j], state[at.converted + j] > 0
            other = (again or leap > most - least) and in_another_unit(
                value, last, least, most, seen > 0, again
            )
            other = other and (again or not is_upset(profile, baseline, values[row]))
            if other:
                state[at.converted + j] = 1
                converted[row] = j if possible and limit_scale[j] < NEVER else converted[row]
            if runaway or other or not possible:
                state[at.absent + j] += length
                if state[at.absent + j] >= longest_gap[j]:
                    found[j] = Cause.MISSING.value if np.isnan(value) else Cause.IMPOSSIBLE.value
                    found[j] = Cause.WRONG_UNIT.value if other else found[j]
                elif role[j] == Role.SPARSE.value and seen:
                    scaled[row, j] = _standardised(last, centre[j], scale[j], zero[j], offset)
                    continue
                tolerance[row, j] = np.inf
                continue
            usable += 1
            state[at.absent + j] = state[at.converted + j] = 0
            scaled[row, j] = _standardised(value, centre[j], scale[j], zero[j], offset)

            held, rounding, unproven = 0.0, state[at.rounding + j], state[at.unproven + j]
            if leap == 0 and seen:
                held = state[at.held + j] + length
            else:
                if state[at.held + j] >= 1 or state[at.resumed + j]:
                    likely_hold = suspect_hold[j] * deadband_hold(leap / scale[j], noise[j] / scale[j])
                    note_move(state, at, j, leap, likely_hold)
                    resumed |= suspect_hold[j] == 1
                moved, state[at.seen + j], state[at.last + j] = True, 1, value
                state[at.leapt + j], state[at.unmoved + j] = leap > most - least or not seen, not seen
                if not on_grid(value, grid[j]):
                    rounding, unproven = 0.0, p.ROUNDING_PROOF
                elif value != 0 and grid[j] <= p.COARSEST_ROUNDING * scale[j]:
                    step = rounding_of(value, grid[j], p.COARSEST_ROUNDING * scale[j])
                    rounding, unproven = min(rounding, step) if rounding else step, max(unproven - 1, 0)
                state[at.rounding + j], state[at.unproven + j] = rounding, unproven
            state[at.held + j], longer, patience = held, 1.0, 1
            if not held and not rounding:
                lively += suspect_hold[j] == 1
                continue
            if rounding > 0 and unproven == 0:
                tolerance[row, j] = 0.5 * rounding / scale[j]
                # One round value shows no rounding, unless the feed's other sensors repeat themselves too.
                if coarse or not state[at.unmoved + j]:
                    longer = rounded_hold(np.float64(tolerance[row, j]))
                else:
                    patience = p.NEW_FEED
            if state[at.unsure] and not coarse:
                patience = p.NEW_FEED
            if coarse and held >= suspect_hold[j]:
                width = deadband_of(state, at, j) / scale[j]
                if width > 3 * tolerance[row, j]:  # or else its least move is one step of rounding
                    tolerance[row, j] = width
                    longer = max(longer, deadband_hold(width, noise[j] / scale[j]))
            if longer > 1 and held:
                valid.band[row, 0, j] = scaled[row, j] - tolerance[row, j]
                valid.band[row, 1, j], valid.unheld[row] = scaled[row, j] + tolerance[row, j], 0
                state[at.has_held] = 1
            if held >= longer * suspect_hold[j]:
                inside = least <= value <= most
                halted = not (inside and state[at.unmoved + j])  # a trip stops what was moving
                repeats, still = True, still + halted
                long_still += halted and held >= p.CHANCE_HOLD
                # A value that crept out of its range and stays there is a saturated valve or gauge: real.
                suspect[j] = inside or state[at.leapt + j] == 1
                discredited[row] |= suspect[j] and not inside and held - length < longer * suspect_hold[j]
                if suspect[j] and held >= patience * longer * frozen_hold[j]:
                    found[j] = Cause.FROZEN.value if inside else Cause.STUCK.value
                lively += 1
            else:
                lively += suspect_hold[j] == 1

        valid.has_held[row] = state[at.has_held] > 0
        if resumed:
            learn_deadband(state, at, suspect_hold)
        tripped = False
        if present:
            state[at.unchanged] = unchanged[row] = 0 if moved else state[at.unchanged] + length
            together = still if state[at.standstill] else max(long_still, still - long_still)
            tripped = _are_most(together, lively, usable) or (repeats and unchanged[row] >= p.QUIET_ROWS)
            state[at.standstill] = state[at.standstill] + length if tripped else 0
            standstill[row] = state[at.standstill] / p.STANDSTILL_ROWS
        if usable == 0 and past_limit[row] < 0 and converted[row] < 0:
            reason[row] = Reason.NO_USABLE_SENSOR.value
        for j in others[:count]:
            if suspect[j] and tripped:
                found[j] = Cause.NONE.value
            elif suspect[j]:
                tolerance[row, j] = np.inf
            if found[j]:
                state[at.cause + j], state[at.recovery + j] = found[j], p.RECOVERY_ROWS
            elif state[at.cause + j] and np.isfinite(values[row, j]) and np.isfinite(tolerance[row, j]):
                state[at.recovery + j] -= length
                if state[at.recovery + j] <= 0 or role[j] == Role.SPARSE.value:
                    state[at.cause + j] = Cause.NONE.value
            causes[row, j], state[at.settled + j] = state[at.cause + j], _is_settled(state, at, j)

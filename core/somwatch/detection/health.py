"""Sensor health: which values to believe, how exactly, and which sensors have failed."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, state_of
from somwatch.detection.verdicts import Reason
from somwatch.som.compiled import jit

FARTHEST = 1e4  # deviations; beyond this a value only overflows single precision
RECOVERY_ROWS = 10  # good values before a failed sensor's alarm clears
ROUNDING_PROOF = 6  # new values on a coarse grid before it is believed, once a finer one was seen
COARSEST = 10.0  # deviations; a value rounder than this is round by chance
STANDSTILL_ROWS = 30  # rows for which most sensors stand still before that alone is abnormal


class Role(IntEnum):
    MEASURED = 0
    SPARSE = 1  # logged far less often than the others: its last value holds
    CONSTANT = 2
    COUNTER = 3
    EMPTY = 4


class Cause(IntEnum):
    NONE = 0
    MISSING = 1
    FROZEN = 2
    IMPOSSIBLE = 3
    CHANGED = 4  # constant throughout the history, and now different
    STUCK = 5  # leapt out of its range and stays there exactly, which a process fault can also do


class Profile(NamedTuple):
    """What the history showed of each sensor: (sensors,) arrays, in the sensors' own units or in rows."""

    role: Doubles
    centre: Doubles
    scale: Doubles
    low: Doubles  # the normal range
    high: Doubles
    floor: Doubles  # the possible range, as given in the settings
    ceiling: Doubles
    wild: Doubles  # a leap larger than this is not a measurement
    grid: Doubles  # the finest rounding that is coarser than the history's
    suspect_hold: Doubles  # repeats after which a value is left out
    frozen_hold: Doubles  # repeats after which the sensor has failed
    longest_gap: Doubles  # rows without a value after which it has failed

    @property
    def judged(self) -> Flags:
        """The sensors whose values count toward the score."""
        return self.role <= Role.SPARSE


_SEEN, _LAST, _HELD, _LEAPT, _ABSENT, _DOUBT, _GRAIN, _CAUSE, _RECOVERY = range(9)
_FIELDS = 9


def state_size(sensors: int) -> int:
    return _FIELDS * sensors + 1


def standing_causes(state: Doubles) -> list[Cause]:
    """Why each sensor counts as failed, from this step's part of an asset's state."""
    return [Cause(int(code)) for code in state[_CAUSE:-1:_FIELDS]]


@jit
def _on_grid(value: float, step: float) -> bool:
    steps = value / step
    return bool(abs(steps - np.rint(steps)) < 1e-6)


@jit
def screen(
    profile: Profile, states: Doubles, at: int, slots: Slots, values: Doubles, periods: Doubles, reason: Codes
) -> tuple[Singles, Singles, NDArray[np.int8], Doubles]:
    """Standardise the readings and vet each value. Marks rows with no usable sensor in `reason`.

    Returns:
        scaled: (rows, sensors) deviations from the centre.
        slack: (rows, sensors) how far the truth may be from that: half a step for a value that was
            rounded more than in the history, and infinity for one that is left out.
        causes: (rows, sensors) the Cause of each failed sensor.
        standstill: (rows,) above 0 while most sensors stand still, and 1 when that becomes abnormal.
    """
    rows, sensors = values.shape
    scaled = np.zeros((rows, sensors), np.float32)
    slack = np.zeros((rows, sensors), np.float32)
    causes = np.zeros((rows, sensors), np.int8)
    standstill = np.zeros(rows)
    found = np.zeros(sensors, np.int8)
    suspect = np.zeros(sensors, np.bool_)
    role, centre, scale, low, high, floor, ceiling, wild, grid, suspect_hold, frozen_hold, longest_gap = (
        profile
    )
    for row in range(rows):
        if reason[row] != Reason.NONE.value:
            continue
        state = state_of(states, slots, row, at, _FIELDS * sensors + 1)
        present, length = False, min(periods[row], 1.0)
        for j in range(sensors):
            if role[j] <= Role.SPARSE.value and np.isfinite(values[row, j]):
                present = True
                break
        if not present:
            reason[row] = Reason.NO_USABLE_SENSOR.value
        usable = lively = still = 0
        for j in range(sensors):
            found[j], suspect[j] = Cause.NONE.value, False
            value, own = values[row, j], _FIELDS * j
            if role[j] > Role.SPARSE.value or not present:
                if role[j] == Role.CONSTANT.value and abs(value - centre[j]) > scale[j]:
                    found[j] = Cause.CHANGED.value
                continue
            last = state[own + _LAST] if state[own + _SEEN] else centre[j]
            leap = abs(value - last)
            runaway = leap > wild[j] and abs(value - centre[j]) > 10 * abs(last - centre[j])
            if not (floor[j] <= value <= ceiling[j]) or runaway:
                state[own + _ABSENT] += length
                if state[own + _ABSENT] >= longest_gap[j]:
                    found[j] = Cause.MISSING.value if np.isnan(value) else Cause.IMPOSSIBLE.value
                elif role[j] == Role.SPARSE.value and state[own + _SEEN]:
                    scaled[row, j] = min(max((last - centre[j]) / scale[j], -FARTHEST), FARTHEST)
                    continue
                slack[row, j] = np.inf
                continue
            usable += 1
            state[own + _ABSENT] = 0
            if leap == 0 and state[own + _SEEN]:
                state[own + _HELD] += length
            else:
                state[own + _SEEN], state[own + _LAST], state[own + _HELD] = 1, value, 0
                state[own + _LEAPT] = leap > high[j] - low[j]
                if not _on_grid(value, grid[j]):
                    state[own + _DOUBT], state[own + _GRAIN] = ROUNDING_PROOF, 0
                elif value != 0 and grid[j] <= COARSEST * scale[j]:
                    grain = grid[j]
                    for _ in range(3):
                        if 10 * grain <= COARSEST * scale[j] and _on_grid(value, 10 * grain):
                            grain *= 10
                    state[own + _GRAIN] = min(state[own + _GRAIN], grain) if state[own + _GRAIN] else grain
                    state[own + _DOUBT] = max(state[own + _DOUBT] - 1, 0)
            scaled[row, j] = min(max((value - centre[j]) / scale[j], -FARTHEST), FARTHEST)
            held = state[own + _HELD]
            if state[own + _DOUBT] == 0 and state[own + _GRAIN] > 0:
                slack[row, j] = 0.5 * state[own + _GRAIN] / scale[j]
                # Rounded values repeat for longer, and for ever once the step hides the usual spread.
                held = 0 if slack[row, j] > 0.5 else held / (1 + 200 * slack[row, j])
            if held >= suspect_hold[j]:
                still += 1
                inside = low[j] <= value <= high[j]
                # A value that crept out of its range and stays there is a saturated valve or gauge: real.
                suspect[j] = inside or state[own + _LEAPT] == 1
                if suspect[j] and held >= frozen_hold[j]:
                    found[j] = Cause.FROZEN.value if inside else Cause.STUCK.value
            lively += held >= suspect_hold[j] or suspect_hold[j] == 1

        tripped = 2 * still > lively and 3 * still > usable and (still > 1 or usable == 1)
        if present:
            state[_FIELDS * sensors] = state[_FIELDS * sensors] + length if tripped else 0
            standstill[row] = state[_FIELDS * sensors] / STANDSTILL_ROWS
        if usable == 0:
            reason[row] = Reason.NO_USABLE_SENSOR.value
        for j in range(sensors):
            own = _FIELDS * j
            if suspect[j]:
                if tripped:
                    found[j] = Cause.NONE.value
                else:
                    slack[row, j] = np.inf
            if found[j]:
                state[own + _CAUSE], state[own + _RECOVERY] = found[j], RECOVERY_ROWS
            elif state[own + _CAUSE] and np.isfinite(values[row, j]) and np.isfinite(slack[row, j]):
                state[own + _RECOVERY] -= 1
                if state[own + _RECOVERY] <= 0 or role[j] == Role.SPARSE.value:
                    state[own + _CAUSE] = Cause.NONE.value
            causes[row, j] = state[own + _CAUSE]
    return scaled, slack, causes, standstill

"""Each sensor's habits, learned from normal history: for validation and for scaling."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags
from somwatch.detection.sensors.conditions import infer_conditions
from somwatch.detection.sensors.outages import outages
from somwatch.detection.sensors.running import at_a_stop, learn_zeros, running_scale
from somwatch.detection.settings import LIMIT_SCALES, Settings
from somwatch.errors import InputError
from somwatch.recordings.habits import is_counter, stretches, wild_values
from somwatch.recordings.notes import listed

NEVER = 1e30  # no limit: historians write bad values as numbers this large


class Role(IntEnum):
    MEASURED = 0
    SPARSE = 1  # logged far less often than the others: its last value holds
    CONSTANT = 2
    COUNTER = 3
    EMPTY = 4
    OFF = 5  # by the settings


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
    limit_scale: Doubles  # of its control limits, by its sensitivity; NEVER for a condition
    low_limit: Doubles  # hard limits, as given in the settings
    high_limit: Doubles
    noise: Doubles  # the median move from one reading to the next; 0 if it is not known
    zero: Doubles  # a smaller value is that of a stop, and has no baseline; 0 if it showed no stops

    @property
    def judged(self) -> Flags:
        """The sensors whose values count toward the score."""
        return self.role <= Role.SPARSE

    @property
    def watched(self) -> Flags:
        """Those of them that can raise a process alarm: all but the conditions."""
        return self.judged & (self.limit_scale < NEVER)


_ROLE_NOTES = {
    Role.SPARSE: "Logged less often than the rest, so the last value holds",
    Role.CONSTANT: "Constant in the history, so only a change is reported",
    Role.COUNTER: "Counters, which are not judged",
    Role.EMPTY: "Without values in normal operation, so not used",
    Role.OFF: "Switched off in the settings",
}


def learn_profile(
    sensors: Sequence[str],
    normal: Doubles,
    starts: Flags,
    follows: Flags,
    faulty: Doubles,
    settings: Settings,
    as_read: Doubles,
) -> tuple[Profile, list[str]]:
    """The profile, and notes for the user. Wild values and outages in `normal` become NaN, in place.

    Args:
        normal: (rows, sensors) normal readings.
        starts: (rows,) true where a run begins.
        follows: (rows,) true where that run is the same asset's as the one before it, and later.
        faulty: (rows, sensors) readings of taught faults.
        as_read: The same as `normal`, before baselines were taken from it.
    """
    settings.check_names(sensors)
    conditions = infer_conditions(sensors) if settings.conditions is None else settings.conditions
    zeros = learn_zeros(as_read, starts)
    fields, wild, frozen, stopped = [], {}, {}, at_a_stop(zeros, as_read)
    for j, sensor in enumerate(sensors):
        floor, ceiling = np.clip(settings.ranges.get(sensor, (-np.inf, np.inf)), -NEVER, NEVER)
        column = normal[:, j].copy()
        bad = (as_read[:, j] < floor) | (as_read[:, j] > ceiling)
        column[bad] = np.nan
        bad |= wild_values(column)
        if bad.any():
            column[bad] = normal[bad, j] = np.nan
            wild[sensor] = int(bad.sum())
        if (held := outages(as_read, j, np.isfinite(column))).any():
            column[held] = normal[held, j] = np.nan
            frozen[sensor] = int(held.sum())
        own = settings.of(sensor)
        fields.append(
            {
                "zero": zeros[j],
                "floor": floor,
                "ceiling": ceiling,
                "limit_scale": NEVER
                if sensor in conditions
                else LIMIT_SCALES.get(str(own.sensitivity), NEVER),
                "low_limit": -NEVER if own.low is None else own.low,
                "high_limit": NEVER if own.high is None else own.high,
                **_habits(column, as_read[:, j], starts, follows, faulty[:, j], stopped),
                **({"role": Role.OFF} if own.sensitivity == "off" else {}),
            }
        )
    profile = Profile(*(np.array([each[name] for each in fields], dtype=float) for name in Profile._fields))
    if not profile.watched.any():
        apart = (
            " apart from conditions and those that are off" if (profile.limit_scale == NEVER).any() else ""
        )
        raise InputError(f"No sensor varies in the normal rows{apart}, so there is nothing to learn from.")
    notes = [
        f"{sum(counts.values()):,} {kind} values were left out, in {listed(counts)}."
        for kind, counts in (("wild or impossible", wild), ("frozen or interpolated", frozen))
        if counts
    ]
    for role, text in _ROLE_NOTES.items():
        if names := [sensor for sensor, its in zip(sensors, profile.role, strict=True) if its == role]:
            notes.append(f"{text}: {listed(names)}.")
    return profile, notes


def _habits(
    column: Doubles, as_read: Doubles, starts: Flags, follows: Flags, faulty: Doubles, stopped: Flags
) -> dict[str, float]:
    habits = dict.fromkeys(("centre", "low", "high", "noise"), 0.0) | dict.fromkeys(("scale", "grid"), 1.0)
    habits |= dict.fromkeys(("wild", "suspect_hold", "frozen_hold", "longest_gap"), NEVER)
    present = np.isfinite(column)
    known = column[present]
    if len(known) < 2:
        return habits | {"role": Role.EMPTY}
    low, high = known.min(), known.max()
    size = max(abs(low), abs(high))
    habits |= {"centre": known.mean(), "low": low, "high": high}
    if high - low <= 1e-13 * size:
        moves = np.abs(faulty[np.abs(faulty) < NEVER] - low)
        tolerance = p.CONSTANT_TOLERANCE * size + 1e-12  # the live feed may round it differently
        if moves.max(initial=0) <= tolerance:
            return habits | {"role": Role.CONSTANT, "scale": tolerance}
        scale = np.median(moves[moves > tolerance]) / p.SWITCH_DEVIATIONS  # a taught fault moves it
        return habits | {
            "role": Role.MEASURED,
            "scale": scale,
            "grid": NEVER,
            "longest_gap": p.MISSING_ROWS,
        }

    steps = np.diff(known)[np.diff(np.cumsum(starts)[present]) == 0]
    # What falls back between most runs, as a damper does overnight, only rose because the plant did.
    between = np.diff(known)[np.diff(np.cumsum(follows)[present]) > 0]
    if is_counter(steps, high - low) and np.count_nonzero(between < 0) <= max(1, len(between) / 2):
        return habits | {"role": Role.COUNTER}
    scale = running_scale(known, stopped[present])
    if np.isin(known, (0, 1)).all() and np.isin(faulty[np.isfinite(faulty)], (0, 1)).all():
        habits |= {"floor": 0, "ceiling": 1}  # a status: any other value is reported
    # No leap is wild that only goes where a taught fault does.
    taught = np.quantile(np.abs(np.append(faulty[np.abs(faulty) < NEVER], low) - low), 0.99)
    first, last = stretches(~present)
    # Many gaps mean a slow logger; a few long ones are outages, which should raise an alarm next time.
    gap = float(np.quantile(last - first, 0.9)) if len(first) >= min(p.HABIT, len(known) - 1) else 0.0
    sparse = len(first) > len(known) / 2 and present.mean() < 0.5
    first, last = stretches(steps == 0)
    hold = float(np.quantile(last - first, 0.999, method="higher")) if len(first) else 0.0
    return habits | {
        "role": Role.SPARSE if sparse else Role.MEASURED,
        "scale": scale,
        "noise": float(np.median(np.abs(steps))) if len(steps) else 0.0,
        "wild": max(p.WILD_RANGES * (high - low), p.WILD_SIZES * size, 2 * taught),
        "grid": _coarser_grid(as_read[present], scale),
        "suspect_hold": 1 if (steps == 0).sum() < p.LIVELY_REPEATS * len(steps) else 2 * hold + 1,
        "frozen_hold": max(p.FROZEN_ROWS, p.FROZEN_HOLDS * hold),
        "longest_gap": max(p.MISSING_ROWS, min(p.MISSING_GAPS * gap, np.inf if sparse else p.LONGEST_OUTAGE)),
    }


def _coarser_grid(known: Doubles, scale: float) -> float:
    """The finest power of ten that matters beside the spread and that the history was not rounded to."""
    distinct = known[(np.diff(known, prepend=np.nan) != 0) & (known != 0)][:10_000]
    grid = float(10.0 ** np.ceil(np.log10(p.FINEST_ROUNDING * scale)))
    for _ in range(4):
        if np.mean(np.abs(distinct / grid - np.rint(distinct / grid)) < 1e-6) < 0.25:
            break
        grid *= 10
    return grid

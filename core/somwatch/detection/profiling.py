"""Learning each sensor's habits from normal history, for the health checks and for scaling."""

from collections.abc import Mapping, Sequence

import numpy as np

from somwatch.detection.arrays import Doubles, Flags, Slots
from somwatch.detection.health import Profile, Role
from somwatch.errors import InputError

_LARGEST = 1e30  # historians write bad values as numbers this large
_WILD_SPREADS = 20
_ROLE_NOTES = {
    Role.SPARSE: "Logged less often than the rest, so the last value holds",
    Role.CONSTANT: "Constant in the history, so only a change is reported",
    Role.COUNTER: "Counters, which are not judged",
    Role.EMPTY: "Without values in normal operation, so not used",
}


def learn_profile(
    sensors: Sequence[str],
    normal: Doubles,
    starts: Flags,
    faulty: Doubles,
    ranges: Mapping[str, tuple[float, float]],
) -> tuple[Profile, list[str]]:
    """The profile, and notes for the user. Wild values in `normal` are replaced by NaN, in place.

    Args:
        normal: (rows, sensors) normal readings.
        starts: (rows,) true where a run begins.
        faulty: (rows, sensors) readings of taught faults.
    """
    if strangers := set(ranges) - set(sensors):
        raise InputError(f"The setting ranges names {min(strangers)!r}, which is not one of the sensors.")
    fields, wild = [], []
    for j, sensor in enumerate(sensors):
        floor, ceiling = np.clip(ranges.get(sensor, (-np.inf, np.inf)), -_LARGEST, _LARGEST)
        column = normal[:, j].copy()
        bad = (column < floor) | (column > ceiling)
        column[bad] = np.nan
        bad |= _wild(column)
        if bad.any():
            column[bad] = normal[bad, j] = np.nan
            wild.append(f"{sensor} ({bad.sum()})")
        fields.append({"floor": floor, "ceiling": ceiling, **_habits(column, starts, faulty[:, j])})
    profile = Profile(*(np.array([each[name] for each in fields], dtype=float) for name in Profile._fields))
    if not (profile.role <= Role.SPARSE).any():
        raise InputError("No sensor varies in the normal rows, so there is nothing to learn from.")
    notes = [f"Wild or impossible values were left out: {listed(wild)}."] if wild else []
    for role, text in _ROLE_NOTES.items():
        if names := [sensor for sensor, its in zip(sensors, profile.role, strict=True) if its == role]:
            notes.append(f"{text}: {listed(names)}.")
    return profile, notes


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def stretches(mask: Flags) -> tuple[Slots, Slots]:
    """Where each unbroken stretch of true values starts, and where it stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _wild(column: Doubles) -> Flags:
    """Values far outside the rest that come briefly or as one repeated number: spikes and sentinels."""
    wild = np.zeros(len(column), dtype=np.bool_)
    known = column[np.isfinite(column)]
    if not len(known):
        return wild
    low, high = np.quantile(known, [0.1, 0.9])
    if low < high:
        reach = _WILD_SPREADS * (high - low)
        for start, stop in zip(*stretches((column < low - reach) | (column > high + reach)), strict=True):
            wild[start:stop] = stop - start <= 3 or np.ptp(column[start:stop]) == 0
    # Frequent excursions to varying values are a habit of the sensor.
    if len(stretches(wild)[0]) > 3 + 0.002 * len(known) and len(np.unique(column[wild])) > 2:
        wild &= np.abs(column - low) > 50 * _WILD_SPREADS * (high - low)
    return wild


def _habits(column: Doubles, starts: Flags, faulty: Doubles) -> dict[str, float]:
    habits = dict.fromkeys(("centre", "low", "high"), 0.0) | dict.fromkeys(("scale", "grid"), 1.0)
    habits |= dict.fromkeys(("wild", "suspect_hold", "frozen_hold", "longest_gap"), _LARGEST)
    present = np.isfinite(column)
    known = column[present]
    if len(known) < 2:
        return habits | {"role": Role.EMPTY}
    low, high = known.min(), known.max()
    size = max(abs(low), abs(high))
    habits |= {"centre": known.mean(), "low": low, "high": high}
    if high - low <= 1e-13 * size:
        moves = np.abs(faulty[np.abs(faulty) < _LARGEST] - low)
        tolerance = 1e-4 * size + 1e-12  # the live feed may round it differently
        if moves.max(initial=0) <= tolerance:
            return habits | {"role": Role.CONSTANT, "scale": tolerance}
        scale = np.median(moves[moves > tolerance]) / 20  # a taught fault moves it, so a move is evidence
        return habits | {"role": Role.MEASURED, "scale": scale, "grid": _LARGEST, "longest_gap": 10}

    steps = np.diff(known)[np.diff(np.cumsum(starts)[present]) == 0]
    if _counts(steps, high - low):
        return habits | {"role": Role.COUNTER}
    scale = known.std()
    first, last = stretches(~present)
    # Many gaps mean a slow logger; a few long ones are outages, which should raise an alarm next time.
    gap = float(np.quantile(last - first, 0.9)) if len(first) >= min(5, len(known) - 1) else 0.0
    sparse = len(first) > len(known) / 2 and present.mean() < 0.5
    first, last = stretches(steps == 0)
    hold = float(np.quantile(last - first, 0.999, method="higher")) if len(first) else 0.0
    return habits | {
        "role": Role.SPARSE if sparse else Role.MEASURED,
        "scale": scale,
        "wild": max(100 * (high - low), 3 * size),
        "grid": _coarser_grid(known, scale),
        "suspect_hold": 1 if (steps == 0).sum() < 0.05 * len(steps) else 2 * hold + 1,
        "frozen_hold": max(20, 5 * hold),
        "longest_gap": max(10, 3 * gap if sparse else min(3 * gap, 100)),
    }


def _counts(steps: Doubles, spread: float) -> bool:
    """Whether a sensor only ever rises, apart from resets."""
    rises, falls = steps[steps > 0], -steps[steps < 0]
    resets = falls > max(0.2 * spread, 5 * np.median(rises)) if len(rises) else falls > 0
    return bool(len(rises) >= 5 + 10 * len(falls) and resets.all())


def _coarser_grid(known: Doubles, scale: float) -> float:
    """The finest power of ten that matters beside the spread and that the history was not rounded to."""
    distinct = known[(np.diff(known, prepend=np.nan) != 0) & (known != 0)][:10_000]
    grid = float(10.0 ** np.ceil(np.log10(0.03 * scale)))
    for _ in range(4):
        if np.mean(np.abs(distinct / grid - np.rint(distinct / grid)) < 1e-6) < 0.25:
            break
        grid *= 10
    return grid

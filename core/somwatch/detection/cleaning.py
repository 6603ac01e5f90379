"""The normal history without its upsets and its sensors' shifts of level, and the fit to what is left."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Slots
from somwatch.detection.history import History, asset_of, end_to_end, follows_on
from somwatch.detection.normal.baselines import FEWEST_BASELINE_ROWS, Baseline
from somwatch.detection.normal.fleet import (
    Baselines,
    learn_baselines,
    refine_baselines,
    without_baselines,
)
from somwatch.detection.normal.learning import Fit, fit_normal
from somwatch.detection.normal.upsets import find_upsets
from somwatch.detection.offline import Runs
from somwatch.detection.recalibration import shifts_in, without_shifts
from somwatch.detection.remarks import level_shifted
from somwatch.detection.sensors.profile import Profile, learn_profile
from somwatch.detection.settings import Settings
from somwatch.detection.summary import Upset
from somwatch.recordings.notes import listed


class Settled(NamedTuple):
    history: History
    profile: Profile
    runs: Runs
    fit: Fit
    baselines: Baselines
    upsets: tuple[Upset, ...]
    notes: list[str]
    warnings: tuple[str, ...] = ()


def settle_history(history: History, settings: Settings, worded: Flags) -> Settled:
    """`worded` marks the sensors whose values stand for state words."""
    first = _fit_fleet(history, settings, worded)
    settled, profile = _without_upsets(history, first, settings, worded), first.profile
    in_upsets = np.zeros(len(first.runs), np.bool_)
    for upset in settled.upsets:
        in_upsets[upset.row - 1 : upset.row - 1 + upset.rows] = True
    # A time that keeps an upset is not meant for a long stretch around it.
    keep = [time for time in settings.keep if not any(_holds(upset, time) for upset in settled.upsets)]
    shifts, kept, warnings = [], [], []
    for shift in shifts_in(history, profile, first.runs, first.fit.readings, worded):
        stretch = _describe(history, shift.rows, history.sensors[shift.sensor], keep)
        if stretch.kept:
            kept.append(stretch)
        elif in_upsets[shift.rows].mean() < 0.5:
            shifts.append(shift)
            warnings.append(level_shifted(stretch, shift.offset * profile.scale[shift.sensor]))
    if shifts:
        level = without_shifts(history, shifts, profile)
        settled = _without_upsets(level, _fit_fleet(level, settings, worded), settings, worded)
    upsets = tuple(sorted([*settled.upsets, *kept], key=lambda upset: upset.row))
    return settled._replace(upsets=upsets, warnings=tuple(warnings))


def _without_upsets(history: History, settled: Settled, settings: Settings, worded: Flags) -> Settled:
    """Leave out the upsets and fit again, since a large one hides the smaller."""
    sensors, whole = history.sensors, history
    left_out = np.zeros(sum(map(len, history.normal)), dtype=np.bool_)
    kept = left_out.copy()
    upsets: list[Upset] = []
    for _ in range(p.UPSET_ROUNDS - 1):
        profile, runs, fit = settled.profile, settled.runs, settled.fit
        found = find_upsets(runs, fit.readings, fit.map.models, fit.floor, profile.watched)
        remaining, before = np.flatnonzero(~left_out), left_out.sum()
        for part, sensor in found:
            rows = remaining[part]
            if not kept[rows].any() and left_out.sum() + len(rows) <= p.MOST_UPSET * len(left_out):
                upsets.append(_describe(whole, rows, sensors[sensor], settings.keep))
                (kept if upsets[-1].kept else left_out)[rows] = True
        if left_out.sum() == before:
            break
        settled = _fit_fleet(whole.without(left_out), settings, worded)
    return settled._replace(upsets=tuple(upsets))


def _fit_fleet(history: History, settings: Settings, worded: Flags) -> Settled:
    as_read, starts, _ = end_to_end(history.normal, len(history.sensors))

    def validated(baselines: Baselines, zeros: Doubles) -> tuple[History, Profile, list[str], Doubles, Runs]:
        corrected = without_baselines(history, baselines, zeros)
        normal, examples = corrected.normal, corrected.faulty.examples
        values, faulty = (end_to_end(runs, len(history.sensors))[0] for runs in (normal, examples))
        profile, notes = learn_profile(
            history.sensors, values, starts, follows_on(normal), faulty, settings, as_read
        )
        return corrected, profile, notes, values, Runs.validate(profile, values, starts)

    baselines: Baselines = {}
    corrected, profile, notes, values, runs = validated(baselines, np.empty(0))
    assets = dict.fromkeys(map(asset_of, history.normal))
    if len(assets) > 1:
        baselines = learn_baselines(history.normal, profile, values, runs, worded)
        corrected, profile, notes, values, runs = validated(baselines, profile.zero)
    elif history.normal[0].assets is not None:
        baselines = {asset_of(history.normal[0]): Baseline(np.zeros(len(history.sensors)), len(values))}
    fit = fit_normal(profile, runs, settings.seed)
    if len(baselines) > 1 and len(fit.map.models.mean) > 1:
        baselines = refine_baselines(
            baselines, history.normal, profile, runs, fit.readings, fit.map.models, worded
        )
        corrected, profile, notes, values, runs = validated(baselines, profile.zero)
        fit = fit_normal(profile, runs, settings.seed)
    if len(assets) > 1 and (short := [asset for asset in assets if asset not in baselines]):
        notes.append(
            f"These have no baseline, which needs {FEWEST_BASELINE_ROWS} normal rows: {listed(short)}."
        )
    return Settled(corrected, profile, runs, fit, baselines, (), notes)


def _describe(history: History, rows: Slots, sensor: str, keep: Sequence[datetime | int]) -> Upset:
    starts = np.cumsum([0, *map(len, history.normal)])

    def locate(row: int) -> tuple[str | None, float | None]:
        number = int(np.searchsorted(starts, row, side="right")) - 1
        run = history.normal[number]
        return None if run.assets is None else asset_of(run), None if run.times is None else float(
            run.times[row - starts[number]]
        )

    (asset, start), (_, end) = locate(rows[0]), locate(rows[-1])
    upset = Upset(asset, start, end, int(rows[0]) + 1, len(rows), sensor, False)
    return replace(upset, kept=any(_holds(upset, moment) for moment in keep))


def _holds(upset: Upset, moment: datetime | int) -> bool:
    if isinstance(moment, int):
        return upset.row <= moment < upset.row + upset.rows
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return upset.start is not None and upset.end is not None and upset.start <= seconds <= upset.end

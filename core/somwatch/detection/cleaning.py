"""The normal history without its upsets and its sensors' shifts of level, and the fit to what is left."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags
from somwatch.detection.history import History, asset_of, end_to_end, follows_on
from somwatch.detection.normal.baselines import FEWEST_BASELINE_ROWS, Baseline
from somwatch.detection.normal.fleet import (
    Baselines,
    learn_baselines,
    refine_baselines,
    running_rows,
    without_baselines,
)
from somwatch.detection.normal.learning import Fit, fit_normal
from somwatch.detection.normal.level_shifts import LevelShift, find_level_shifts
from somwatch.detection.normal.upsets import find_upsets
from somwatch.detection.offline import Runs
from somwatch.detection.remarks import level_shifted
from somwatch.detection.sensors.profile import Profile, Role, learn_profile
from somwatch.detection.sensors.running import offset_at
from somwatch.detection.settings import Settings
from somwatch.detection.summary import Upset
from somwatch.recordings.notes import listed
from somwatch.recordings.recording import DEFAULT_ASSET, Recording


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
    settled = _fit_fleet(history, settings, worded)
    shifts = [
        (shift, _describe(history, shift.rows[0], shift.rows[-1], history.sensors[shift.sensor], settings))
        for shift in _level_shifts(history, settled, worded)
    ]
    warnings = []
    for shift, stretch in shifts:
        if not stretch.kept:
            offset = shift.offset * settled.profile.scale[shift.sensor]
            history = _moved(history, shift, stretch, offset, settled.profile.zero[shift.sensor])
            warnings.append(level_shifted(stretch, offset))
    if warnings:
        settled = _fit_fleet(history, settings, worded)
    settled = _without_upsets(history, settled, settings, worded)
    kept = (stretch for _, stretch in shifts if stretch.kept)
    upsets = tuple(sorted({*settled.upsets, *kept}, key=lambda upset: upset.row))
    return settled._replace(upsets=upsets, warnings=tuple(warnings))


def _level_shifts(history: History, settled: Settled, worded: Flags) -> Iterator[LevelShift]:
    profile, readings, runs = settled.profile, settled.fit.readings, history.normal
    lively = profile.suspect_hold < p.SHIFT_ROWS  # as a set point or a switch is not
    candidates = profile.watched & (profile.role == Role.MEASURED) & lively & ~worded
    starts = np.repeat([0 if run.times is None else run.times[0] for run in runs], list(map(len, runs)))
    for rows in running_rows(runs, profile).values():
        rows = rows[settled.runs.judged[rows]]
        yield from find_level_shifts(readings, rows[np.argsort(starts[rows], kind="stable")], candidates)


def _moved(history: History, shift: LevelShift, stretch: Upset, offset: float, zero: float) -> History:
    """The history with a shift taken off its sensor, also in the examples of faults from that time."""

    def less(run: Recording, rows: Flags) -> Recording:
        if not rows.any():
            return run
        values = run.values.copy()
        column = values[:, shift.sensor]
        column -= offset_at(np.array(zero), np.where(rows, offset, 0.0), column)
        return replace(run, values=values)

    def during(run: Recording) -> Flags:
        if run.times is None or stretch.start is None or stretch.end is None:
            return np.zeros(len(run), np.bool_)
        own = asset_of(run) == (stretch.asset or DEFAULT_ASSET)
        return np.asarray(own & (stretch.start <= run.times) & (run.times <= stretch.end))

    ends = np.cumsum(list(map(len, history.normal)))
    masks = np.split(np.isin(np.arange(ends[-1]), shift.rows), ends[:-1])
    examples = tuple(less(run, during(run)) for run in history.faulty.examples)
    return history._replace(
        normal=list(map(less, history.normal, masks)), faulty=replace(history.faulty, examples=examples)
    )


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
                upsets.append(_describe(whole, rows[0], rows[-1], sensors[sensor], settings))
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


def _describe(history: History, first: int, last: int, sensor: str, settings: Settings) -> Upset:
    starts = np.cumsum([0, *map(len, history.normal)])

    def locate(row: int) -> tuple[str | None, float | None]:
        number = int(np.searchsorted(starts, row, side="right")) - 1
        run = history.normal[number]
        return None if run.assets is None else asset_of(run), None if run.times is None else float(
            run.times[row - starts[number]]
        )

    (asset, start), (_, end) = locate(first), locate(last)

    def holds(moment: datetime | int) -> bool:
        if isinstance(moment, int):
            return first < moment <= last + 1
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        return start is not None and end is not None and start <= seconds <= end

    return Upset(
        asset, start, end, int(first) + 1, int(last - first) + 1, sensor, any(map(holds, settings.keep))
    )

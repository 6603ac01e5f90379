"""The normal history without its upsets, and the fit to what is left."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags
from somwatch.detection.history import History, asset_of, end_to_end, follows_on
from somwatch.detection.normal.baselines import FEWEST_BASELINE_ROWS, Baseline
from somwatch.detection.normal.fleet import Baselines, learn_baselines, refine_baselines, without_baselines
from somwatch.detection.normal.learning import Fit, fit_normal
from somwatch.detection.normal.upsets import find_upsets
from somwatch.detection.offline import Runs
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


def settle_history(history: History, settings: Settings, worded: Flags) -> Settled:
    """Fit, leave out the upsets, and fit again, since a large one hides the smaller.

    `worded` marks the sensors whose values stand for state words.
    """
    sensors, whole = history.sensors, history
    left_out = np.zeros(sum(map(len, history.normal)), dtype=np.bool_)
    kept = left_out.copy()
    upsets: list[Upset] = []
    for rounds_left in reversed(range(p.UPSET_ROUNDS)):
        settled = _fit_fleet(history, settings, worded)
        profile, runs, fit = settled.profile, settled.runs, settled.fit
        found = (
            find_upsets(runs, fit.readings, fit.map.models, fit.floor, profile.watched) if rounds_left else []
        )
        remaining, before = np.flatnonzero(~left_out), left_out.sum()
        for part, sensor in found:
            rows = remaining[part]
            if not kept[rows].any() and left_out.sum() + len(rows) <= p.MOST_UPSET * len(left_out):
                upsets.append(_describe(whole, rows[0], rows[-1], sensors[sensor], settings))
                (kept if upsets[-1].kept else left_out)[rows] = True
        if left_out.sum() == before:
            break
        history = whole.without(left_out)
    return settled._replace(upsets=tuple(sorted(upsets, key=lambda upset: upset.row)))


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

"""Learning the baselines of a history's assets, and of one more asset for a model that exists."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles, Slots
from somwatch.detection.history import History, asset_of
from somwatch.detection.limits.charts import ControlLimits, Statistic
from somwatch.detection.limits.learning import chart_statistics
from somwatch.detection.normal.baselines import (
    FEWEST_BASELINE_ROWS,
    Baseline,
    FleetSpread,
    Wander,
    refine,
    shrink,
    wander_of,
)
from somwatch.detection.normal.learning import Normal
from somwatch.detection.normal.local_models import LocalModels
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.sensors.running import at_a_stop, offset_at
from somwatch.recordings.recording import Recording, rows_by_asset

Baselines = dict[str, Baseline]


def without_baselines(history: History, baselines: Mapping[str, Baseline], zeros: Doubles) -> History:
    """The normal runs and the faults' examples, as the fleet's average machine would have given them."""

    def corrected(run: Recording) -> Recording:
        own = baselines.get(asset_of(run))
        return replace(run, values=run.values - offset_at(zeros, own.offset, run.values)) if own else run

    faulty = replace(history.faulty, examples=tuple(map(corrected, history.faulty.examples)))
    return history._replace(normal=list(map(corrected, history.normal)), faulty=faulty)


def learn_baselines(
    normal: Sequence[Recording], profile: Profile, values: Doubles, runs: Runs, worded: Flags
) -> Baselines:
    """From the runs of several assets. `values` are theirs end to end, and the profile is of all together."""
    groups = _rows_by_asset(normal, profile)
    if not groups:
        return {}
    known = np.ma.masked_where(
        np.isinf(runs.tolerance) | ~runs.judged[:, None] | ~np.isfinite(values), values
    )
    means = np.ma.vstack([known[rows].mean(axis=0) for rows in groups.values()])
    apart = (means - means.mean(axis=0)).filled(0) / profile.scale
    errors = np.zeros(values.shape)
    for rows, mean in zip(groups.values(), means, strict=True):
        errors[rows] = (known[rows] - mean).filled(0) / profile.scale
    within = errors[np.concatenate(list(groups.values()))].std(axis=0)
    wander, usual = wander_of(errors, runs.starts), _usual(profile, worded) * within
    offsets = np.array(
        [shrink(mean, len(rows), wander, usual) for mean, rows in zip(apart, groups.values(), strict=True)]
    )
    offsets = np.where(
        (within < 1e-9) & (profile.role == Role.MEASURED), apart, offsets
    )  # each has its constant
    offsets = (offsets - offsets.mean(axis=0)) * profile.scale
    return {
        asset: Baseline(offset, len(rows))
        for (asset, rows), offset in zip(groups.items(), offsets, strict=True)
    }


def refine_baselines(
    baselines: Baselines,
    normal: Sequence[Recording],
    profile: Profile,
    runs: Runs,
    readings: Singles,
    models: LocalModels,
    worded: Flags,
) -> Baselines:
    """The same, measured from the local models of `readings`, from which `baselines` have been taken."""
    wander = Wander.of(models, readings, runs.judged & _running(normal, profile), runs.starts)
    refined, movable = dict(baselines), _usual(profile, worded) > 0
    for asset, rows in _rows_by_asset(normal, profile).items():
        if len(rows := rows[runs.judged[rows]]):
            before = baselines[asset].offset / profile.scale * movable
            after = refine(models, readings[rows] + before, before, wander, _usual(profile, worded))
            refined[asset] = Baseline(baselines[asset].offset + (after - before) * profile.scale, len(rows))
    return refined


def learn_baseline(
    normal: Normal, profile: Profile, healthy: Runs, values: Doubles, starts: Flags, worded: Flags
) -> Baseline:
    """Of one asset, from its healthy readings. `healthy` is a sample of the model's own normal history."""
    running = ~at_a_stop(profile.zero, values)
    values, starts = values[running], (starts | np.r_[False, ~running[:-1]])[running]
    known = np.where((profile.floor <= values) & (values <= profile.ceiling), values, np.nan)
    known[:, np.isnan(known).all(axis=0)] = profile.centre[np.isnan(known).all(axis=0)]
    rough = np.nanmedian(known, axis=0) - profile.centre  # so that no offset is taken for a wild leap
    runs = Runs.validate(profile, values - rough * (_usual(profile, worded) > 0), starts)
    usual, constant = _usual(profile, worded), profile.role == Role.CONSTANT
    own = runs.innovations(normal.gaussian).readings[runs.judged] + (rough / profile.scale * (usual > 0))
    usual *= np.isfinite(runs.tolerance[runs.judged]).any(axis=0)
    sample = healthy.innovations(normal.gaussian).readings
    running = healthy.judged & ~at_a_stop(profile.zero, profile.centre + profile.scale * sample)
    wander = Wander.of(normal.models, sample, running, healthy.starts)
    centre = sample[running].mean(axis=0) if profile.zero.any() else normal.gaussian.mean
    offset = shrink(own.mean(axis=0) - centre, len(own), wander.overall, usual)
    if len(normal.models.mean) > 1:
        offset = refine(normal.models, own, offset, wander, usual)
    return Baseline(np.where(constant, rough, offset * profile.scale), len(own))


def learn_fleet(normal: Normal, profile: Profile, runs: Runs, baselines: Baselines) -> FleetSpread:
    """Limits are loosened until each asset of the history would have stayed within them, with no baseline."""
    offsets = np.array([each.offset for each in baselines.values()]) / profile.scale * profile.judged
    sample = runs[: p.FLEET_ROWS]
    sample = replace(sample, starts=np.arange(len(sample)) == 0)
    limits, each, values = normal.limits, [], profile.centre + profile.scale * sample.scaled
    for offset in offsets[np.linspace(0, len(offsets) - 1, min(len(offsets), p.FLEET_SAMPLE)).astype(int)]:
        shifted = replace(
            sample, scaled=(sample.scaled + offset_at(profile.zero, offset, values)).astype(np.float32)
        )
        seen = chart_statistics(limits, shifted, shifted.residuals(normal.gaussian, normal.models))
        each.append(np.abs(seen[shifted.judged]).mean(axis=0))
    extreme = np.where(limits.statistic == Statistic.T2, p.FLEET_EXTREME_T2, p.FLEET_EXTREME)
    most = np.sqrt(np.mean(np.square(each), axis=0)) * extreme[:, None]
    return FleetSpread(offsets.T @ offsets / (len(offsets) - 1), _looseness(limits, most, len(profile.role)))


def _looseness(limits: ControlLimits, most: Doubles, sensors: int) -> Singles:
    shares = 1 + p.FLEET_MARGIN * np.maximum(most - limits.centre, 0) / (limits.centre + limits.width)
    overall = limits.statistic == Statistic.T2
    return np.append(shares[~overall, :sensors].max(axis=0), shares[overall, :2].max()).astype(np.float32)


def _usual(profile: Profile, worded: Flags) -> Doubles:
    """A common offset, in deviations. A condition, a switch or a sensor `worded` with states has none."""
    switch = (profile.floor == 0) & (profile.ceiling == 1) & (profile.low == 0) & (profile.high == 1)
    return np.asarray(p.USUAL_OFFSET * (profile.watched & ~switch & ~worded))


def _running(runs: Sequence[Recording], profile: Profile) -> Flags:
    return np.concatenate([~at_a_stop(profile.zero, run.values) for run in runs])


def _rows_by_asset(runs: Sequence[Recording], profile: Profile) -> dict[str, Slots]:
    """The running rows of those with enough for a baseline. In fewer, the load passes for an offset."""
    assets = np.repeat(np.array([asset_of(run) for run in runs], dtype=object), list(map(len, runs)))
    running = np.flatnonzero(_running(runs, profile))
    every = {asset: running[rows] for asset, rows in rows_by_asset(assets[running]).items()}
    return {asset: rows for asset, rows in every.items() if len(rows) >= FEWEST_BASELINE_ROWS}

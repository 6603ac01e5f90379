"""Learning normal operation, and its limits from blocks of time that each fit did not see."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles
from somwatch.detection.limits.charts import ControlLimits
from somwatch.detection.limits.learning import familiar_range, learn_limits, widen_limits
from somwatch.detection.normal.baselines import FleetSpread
from somwatch.detection.normal.gaussian import Gaussian, Moments, first_guess
from somwatch.detection.normal.local_models import LocalModels, Mixture
from somwatch.detection.normal.operating_map import OperatingMap, learn_operating_map, with_unit
from somwatch.detection.normal.residuals import Innovations, Residuals
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.series import independent_samples
from somwatch.errors import InputError

FEWEST_ROWS = 30


@dataclass(frozen=True)
class Normal:
    """Normal operation as learned, with what is needed to extend it later."""

    moments: Moments
    noise: Doubles  # (sensors,) variance added to each sensor: its wander, and a floor
    gaussian: Gaussian
    models: LocalModels
    limits: ControlLimits
    fleet: FleetSpread

    @property
    def floor(self) -> Doubles:
        return _floor(self.noise, self.gaussian)

    @property
    def margin(self) -> float:
        """The score that counts toward an alarm. A short history leaves its limits less certain."""
        extra, most = p.SHORT_HISTORY_MARGIN
        return float(p.ALARM_MARGIN + min(most, extra / self.moments.count**0.5))


class Fit(NamedTuple):
    """Normal operation before it has limits."""

    readings: Singles  # (rows, sensors) scaled, with the holes filled
    blocks: Codes  # (rows,) of time
    parts: list[Moments]  # by block
    wander: Doubles  # (sensors,) deviations
    noise: Doubles
    floor: Doubles
    map: OperatingMap


def fit_normal(profile: Profile, runs: Runs, seed: int) -> Fit:
    temporal = runs.innovations(first_guess(len(profile.role)))
    usable = np.flatnonzero(temporal.complete)
    if len(usable) < FEWEST_ROWS - p.LAGS:
        raise InputError(
            f"Only {len(usable)} normal readings follow two others without a gap; "
            f"training needs {FEWEST_ROWS - p.LAGS}."
        )
    wander, noise = _wander(profile, temporal.readings[runs.judged], np.isinf(runs.tolerance[runs.judged]))
    # Filling the holes from the other sensors, and fitting again, blurs the relations less each time.
    for _ in range(int(np.ceil(min(3, 20 * np.isinf(runs.tolerance).mean(axis=0).max())))):
        temporal = runs.innovations(temporal.moments(runs.judged).solve(noise))

    cuts = usable[np.linspace(0, len(usable), p.BLOCKS, endpoint=False, dtype=int)][1:]
    blocks = np.searchsorted(cuts, np.arange(len(runs)), side="right").astype(np.int32)
    parts = [temporal.moments(blocks == block) for block in range(p.BLOCKS)]
    floor = _floor(noise, _total(parts).solve(noise))
    found = learn_operating_map(temporal.readings[runs.judged], blocks[runs.judged], floor, seed)
    return Fit(temporal.readings, blocks, parts, wander, noise, floor, found)


def learn_normal(profile: Profile, runs: Runs, fit: Fit) -> tuple[Normal, float]:
    """Normal operation, and the share of held-out rows past its limits."""
    moments = _total(fit.parts)
    gaussian, pieces = moments.solve(fit.noise), []
    for block, (start, stop) in enumerate(pairwise(np.searchsorted(fit.blocks, range(p.BLOCKS + 1)))):
        lead, others = min(start, p.LAGS), moments.plus(fit.parts[block], -1).solve(fit.noise)
        temporal, local = runs[start - lead : stop].residuals(others, fit.map.held_out[block])
        pieces.append([column[lead:] for column in (*temporal, *local)])
    columns, split = list(map(np.concatenate, zip(*pieces, strict=True))), len(Innovations._fields)
    held_out = Residuals(Innovations._make(columns[:split]), Mixture._make(columns[split:]))
    limits = learn_limits(profile, *_without_strange_blocks(runs, held_out, fit.blocks), gaussian, fit.wander)
    if (units := len(fit.map.models.mean)) > 1:
        held_out.local.unit[:] = nearest = runs.mixture(fit.map.models, fit.readings).unit  # of the whole map
        limits = widen_limits(limits, units, runs, held_out, _of_rare_units(runs, nearest, fit.blocks))
    flagged = float(np.mean(runs.scores(limits, held_out).score[runs.judged] > 1))
    return Normal(
        moments, fit.noise, gaussian, fit.map.models, limits, FleetSpread.of_one(len(fit.noise))
    ), flagged


def _without_strange_blocks(runs: Runs, held_out: Residuals, blocks: Codes) -> tuple[Runs, Residuals]:
    """A fit that lacked a whole mode does not show how the map does with it, and would blind every sensor."""
    misfit = np.bincount(blocks, held_out.local.distance) / np.bincount(blocks, runs.judged)
    usual = (misfit <= p.STRANGE_BLOCK**2 * np.median(misfit))[blocks]
    if usual.all():
        return runs, held_out
    rows = np.flatnonzero(usual)
    return replace(runs, starts=runs.starts | np.r_[False, ~usual[:-1]])[rows], held_out.take(rows)


def _of_rare_units(runs: Runs, units: Codes, blocks: Codes) -> Flags:
    """The rows of units that have too few, apart from those in a block that holds most of its unit's."""
    counts = np.zeros((units.max() + 1, p.BLOCKS))
    np.add.at(counts, (units, blocks), runs.judged)
    totals = counts.sum(axis=1, keepdims=True)
    rare = (totals < p.UNIT_ROWS * runs.scaled.shape[1]) & (2 * counts <= totals)
    return np.asarray(runs.judged & rare[units, blocks])


def _held_out_of(episode: Runs, gaussian: Gaussian, normal: Normal) -> Residuals:
    """Each block judged by a new unit that did not see it, since one from few rows fits those too well."""
    temporal, pieces, rows = episode.innovations(gaussian), [], np.flatnonzero(episode.judged)
    for block in np.array_split(np.arange(len(episode)), p.BLOCKS):
        others = np.setdiff1d(rows, block)
        models = with_unit(normal.models, temporal.readings[others if len(others) else rows], normal.floor)
        pieces.append(episode[block].mixture(models, temporal.readings[block]))
    return Residuals(temporal, Mixture._make(map(np.concatenate, zip(*pieces, strict=True))))


def _going_on(episode: Runs, gaussian: Gaussian, normal: Normal) -> tuple[Runs, Residuals]:
    """The episode and its held-out residuals, repeated as one run until the slowest chart has settled."""
    judged = np.flatnonzero(episode.judged)
    rows = np.resize(judged, max(len(judged), int(2 * normal.limits.span.max())))
    held_out = _held_out_of(episode, gaussian, normal).take(rows)
    return replace(episode[rows], starts=np.arange(len(rows)) == 0), held_out


def extend_normal(normal: Normal, profile: Profile, episode: Runs) -> Normal:
    """Normal operation with a new unit for an episode. The other units stay as sharp as they were."""
    temporal = episode.innovations(normal.gaussian)
    added = temporal.moments(episode.judged)
    # However long the history was, the episode must count enough to become part of the relations.
    weight = max(1.0, p.TAUGHT_NORMAL_SHARE * normal.moments.count / max(added.count, 1))
    moments = normal.moments.plus(added, weight)
    gaussian = moments.solve(normal.noise)
    models = with_unit(normal.models, temporal.readings[episode.judged], normal.floor)
    limits = normal.limits._replace(familiar=familiar_range(profile))
    longer, held_out = _going_on(episode, gaussian, normal)
    limits = widen_limits(limits, len(models.mean), longer, held_out, models.taught[held_out.local.unit] > 0)
    return replace(normal, moments=moments, gaussian=gaussian, models=models, limits=limits)


def _total(parts: list[Moments]) -> Moments:
    return Moments(np.sum([part.sums for part in parts], axis=0))


def _floor(noise: Doubles, gaussian: Gaussian) -> Doubles:
    """(sensors,) the variance added to each sensor in a local model."""
    return noise + p.RESIDUAL_FLOOR * np.diag(gaussian.covariance(dynamic=True))


def _wander(profile: Profile, readings: Singles, missing: Flags) -> tuple[Doubles, Doubles]:
    """Per sensor: the slow wander that the history was too short to show, and the variance to add.

    What counts is the part of a sensor that the others do not explain: a slow temperature that
    follows a slow load is well sampled, and a motor that warms by itself is not.
    """
    sensors = readings.shape[1]
    covariance = np.atleast_2d(np.cov(readings, rowvar=False))
    precision = np.linalg.inv(covariance + p.WANDER_RIDGE * np.eye(sensors))
    samples = independent_samples(np.where(missing, 0, readings @ precision.astype(np.float32)))
    noise = np.full(sensors, p.NOISE_FLOOR**2)
    for j in range(sensors):
        steps = np.diff(readings[:, j])
        steps = steps[steps != 0]
        if not profile.judged[j] or profile.low[j] == profile.high[j] or not len(steps):
            samples[j], noise[j] = np.inf, 1.0
            continue
        # A historian's straight lines between stored points hold no more samples than they have turns.
        samples[j] = min(samples[j], 1 + np.count_nonzero(np.diff(np.sign(steps))))
        if profile.role[j] == Role.SPARSE:
            samples[j], noise[j] = np.inf, np.mean(steps**2) + 4 / len(steps)
    wander = p.WANDER * np.maximum(1 / samples - 1 / p.ENOUGH_SAMPLES, 0) * profile.watched
    wander *= np.diag(precision) ** (-p.WANDER_OWN / 2)
    return wander, noise + wander**2

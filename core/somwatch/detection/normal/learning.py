"""Learning normal operation: its Gaussian, and limits from blocks of time that each fit did not see."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles
from somwatch.detection.limits.charts import ControlLimits
from somwatch.detection.limits.learning import learn_limits, widen_limits
from somwatch.detection.normal.gaussian import Gaussian, Moments, first_guess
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
    limits: ControlLimits

    @property
    def margin(self) -> float:
        """The score that counts toward an alarm. A short history leaves its limits less certain."""
        extra, most = p.SHORT_HISTORY_MARGIN
        return float(p.ALARM_MARGIN + min(most, extra / self.moments.count**0.5))


def learn_normal(profile: Profile, runs: Runs, limit_scale: float) -> tuple[Normal, float, Doubles]:
    """Normal operation, the share of held-out rows past its limits, and each sensor's wander."""
    residuals = runs.residuals(first_guess(len(profile.role)))
    usable = residuals.complete.copy()
    if usable.sum() < FEWEST_ROWS - p.LAGS:
        raise InputError(
            f"Only {usable.sum()} normal readings follow two others without a gap; "
            f"training needs {FEWEST_ROWS - p.LAGS}."
        )
    wander, noise = _wander(profile, residuals.readings[runs.judged], np.isinf(runs.tolerance[runs.judged]))
    # Filling the holes from the other sensors, and fitting again, blurs the relations less each time.
    for _ in range(int(np.ceil(min(3, 20 * np.isinf(runs.tolerance).mean(axis=0).max())))):
        residuals = runs.residuals(residuals.moments(usable).solve(noise))

    cuts = np.flatnonzero(usable)[np.linspace(0, usable.sum(), p.BLOCKS, endpoint=False, dtype=int)]
    blocks = list(pairwise([0, *cuts[1:].tolist(), len(usable)]))
    rows = np.arange(len(usable))
    parts = [residuals.moments((rows >= start) & (rows < stop)) for start, stop in blocks]
    moments = Moments(np.sum([part.sums for part in parts], axis=0))
    for (start, stop), part in zip(blocks, parts, strict=True):
        lead = min(start, p.LAGS)
        held_out = runs[start - lead : stop].residuals(moments.plus(part, -1).solve(noise))
        for whole, block in zip(residuals, held_out, strict=True):
            whole[start:stop] = block[lead:]

    gaussian = moments.solve(noise)
    limits = learn_limits(runs, residuals, gaussian, wander, noise)
    limits = limits._replace(width=limits.width * limit_scale, shewhart=limits.shewhart * limit_scale)
    flagged = float(np.mean(runs.scores(limits, residuals)[runs.judged] > 1))
    return Normal(moments, noise, gaussian, limits), flagged, wander


def extend_normal(normal: Normal, episode: Runs) -> Normal:
    """Normal operation widened to include an episode."""
    added = episode.residuals(normal.gaussian).moments(episode.judged)
    # However long the history was, the episode must count enough to become part of the relations.
    weight = max(1.0, p.TAUGHT_NORMAL_SHARE * normal.moments.count / max(added.count, 1))
    moments = normal.moments.plus(added, weight)
    gaussian = moments.solve(normal.noise)
    limits = widen_limits(normal.limits, episode, episode.residuals(gaussian))
    return replace(normal, moments=moments, gaussian=gaussian, limits=limits)


def _wander(profile: Profile, readings: Singles, missing: Flags) -> tuple[Doubles, Doubles]:
    """Per sensor: the slow wander that the history was too short to show, and the variance to add.

    What counts is the part of a sensor that the others do not explain: a slow temperature that
    follows a slow load is well sampled, and a motor that warms by itself is not.
    """
    sensors = readings.shape[1]
    covariance = np.atleast_2d(np.cov(readings, rowvar=False))
    unexplained = readings @ np.linalg.inv(covariance + 0.02 * np.eye(sensors)).astype(np.float32)
    samples = independent_samples(np.where(missing, 0, unexplained))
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
    wander = p.WANDER * np.maximum(1 / samples - 1 / p.ENOUGH_SAMPLES, 0)
    return wander, noise + wander**2

"""Learning normal operation: its behaviour, and limits from blocks of time that each fit did not see."""

from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from somwatch.detection.arrays import Doubles, Flags, Singles
from somwatch.detection.behaviour import LAGS, Behaviour, Errors, Moments, first_guess
from somwatch.detection.health import Profile, Role
from somwatch.detection.rehearsal import Runs
from somwatch.detection.score import LEVEL, OFFSET, QUICK, SIZE, SLOW, SPANS, STATISTICS, Limits
from somwatch.errors import InputError

FEWEST_ROWS = 30
BLOCKS = 6
UPSET = 1.5  # a block whose extremes are this many times those of every other held an upset
NOISE_FLOOR = 0.02  # deviations; no relation between sensors is trusted more finely
ENOUGH_SAMPLES = 60  # independent samples of a sensor's level, below which it counts as wandering
WANDER = 27.0  # deviations of unseen wander, for a level that was sampled only once
MEAN_REACH = 6.5  # held-out deviations from a running mean's centre to its limit
SQUARE_REACH = {QUICK: 6.0, SLOW: 7.0, SIZE: 6.0}  # the same for a running square
SINGLE_REACH = 4.5  # the same for one reading's error


@dataclass(frozen=True)
class Normal:
    """Normal operation as learned, with what is needed to extend it later."""

    moments: Moments
    noise: Doubles  # (sensors,) variance added to each sensor: its wander, and a floor
    behaviour: Behaviour
    limits: Limits

    @property
    def margin(self) -> float:
        """The score that counts toward an alarm. A short history leaves its limits less certain."""
        return 1.1 + min(0.5, 4 / self.moments.count**0.5)


def learn_normal(profile: Profile, runs: Runs, limit_scale: float) -> tuple[Normal, float, Doubles]:
    """Normal operation, the share of held-out rows past its limits, and each sensor's wander."""
    errors = runs.errors(first_guess(len(profile.role)))
    usable = errors.depth == LAGS
    if usable.sum() < FEWEST_ROWS - LAGS:
        raise InputError(
            f"Only {usable.sum()} normal readings follow two others without a gap; "
            f"training needs {FEWEST_ROWS - LAGS}."
        )
    wander, noise = _wander(profile, errors.filled[runs.reason == 0], np.isinf(runs.slack[runs.reason == 0]))
    # Filling the holes from the other sensors, and fitting again, blurs the relations less each time.
    for _ in range(int(np.ceil(min(3, 20 * np.isinf(runs.slack).mean(axis=0).max())))):
        errors = runs.errors(Moments.of(errors, usable).solve(noise))

    cuts = np.flatnonzero(usable)[np.linspace(0, usable.sum(), BLOCKS, endpoint=False, dtype=int)]
    blocks = list(pairwise([0, *cuts[1:].tolist(), len(usable)]))
    rows = np.arange(len(usable))
    parts = [Moments.of(errors, (rows >= start) & (rows < stop)) for start, stop in blocks]
    moments = Moments(np.sum([part.sums for part in parts], axis=0))
    for (start, stop), part in zip(blocks, parts, strict=True):
        lead = min(start, LAGS)
        held_out = runs[start - lead : stop].errors(moments.plus(part, -1).solve(noise))
        for whole, block in zip(errors, held_out, strict=True):
            whole[start:stop] = block[lead:]

    behaviour = moments.solve(noise)
    limits = _limits(runs, errors, behaviour, wander, noise)
    limits = limits._replace(reach=limits.reach * limit_scale, single=limits.single * limit_scale)
    flagged = float(np.mean(runs.scores(limits, errors)[runs.reason == 0] > 1))
    return Normal(moments, noise, behaviour, limits), flagged, wander


def accept(normal: Normal, episode: Runs) -> Normal:
    """Normal operation widened to include an episode."""
    errors = episode.errors(normal.behaviour)
    added = Moments.of(errors, episode.reason == 0)
    # However long the history was, the episode must count enough to become part of the relations.
    moments = normal.moments.plus(added, max(1.0, 0.1 * normal.moments.count / max(added.count, 1)))
    behaviour = moments.solve(normal.noise)
    errors = episode.errors(behaviour)
    seen = np.abs(_statistics(episode, errors)[episode.reason == 0])
    single = np.maximum(normal.limits.single, 1.25 * np.quantile(np.abs(errors.alone), 0.99, axis=0))
    reach = np.maximum(normal.limits.reach, 1.25 * (np.quantile(seen, 0.99, axis=0) - normal.limits.usual))
    limits = normal.limits._replace(reach=reach.astype(np.float32), single=single.astype(np.float32))
    return replace(normal, moments=moments, behaviour=behaviour, limits=limits)


def independent_samples(series: Singles | Doubles) -> Doubles:
    """How many independent samples each column is worth, from its autocorrelation."""
    stride = len(series) // 2048 + 1
    count = len(series) // stride
    means = series[: count * stride].reshape(count, stride, -1).mean(axis=1, dtype=np.float64)
    spectrum = np.fft.rfft(means - means.mean(axis=0), 2 * count, axis=0)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: count // 2] / count
    first_lobe = (covariance * np.cumprod(covariance > 0, axis=0)).sum(axis=0)
    variance_of_mean = (2 * first_lobe - covariance[0]) / count
    samples = (series.var(axis=0, dtype=np.float64) + 1e-20) / (variance_of_mean + 1e-30)
    return np.asarray(np.clip(samples, 1, len(series)))


def _wander(profile: Profile, filled: Singles, missing: Flags) -> tuple[Doubles, Doubles]:
    """Per sensor: the slow wander that the history was too short to show, and the variance to add.

    What counts is the part of a sensor that the others do not explain: a slow temperature that
    follows a slow load is well sampled, and a motor that warms by itself is not.
    """
    sensors = filled.shape[1]
    covariance = np.atleast_2d(np.cov(filled, rowvar=False))
    unexplained = filled @ np.linalg.inv(covariance + 0.02 * np.eye(sensors)).astype(np.float32)
    samples = independent_samples(np.where(missing, 0, unexplained))
    noise = np.full(sensors, NOISE_FLOOR**2)
    for j in range(sensors):
        steps = np.diff(filled[:, j])
        steps = steps[steps != 0]
        if not profile.judged[j] or profile.low[j] == profile.high[j] or not len(steps):
            samples[j], noise[j] = np.inf, 1.0
            continue
        # A historian's straight lines between stored points hold no more samples than they have turns.
        samples[j] = min(samples[j], 1 + np.count_nonzero(np.diff(np.sign(steps))))
        if profile.role[j] == Role.SPARSE:
            samples[j], noise[j] = np.inf, np.mean(steps**2) + 4 / len(steps)
    wander = WANDER * np.maximum(1 / samples - 1 / ENOUGH_SAMPLES, 0)
    return wander, noise + wander**2


def _statistics(runs: Runs, errors: Errors) -> Singles:
    """(rows, STATISTICS, columns): the running statistics with no limit on their memory."""
    sensors = runs.scaled.shape[1]
    usual = np.zeros((STATISTICS, max(sensors, 2)), dtype=np.float32)
    usual[QUICK:] = 1
    ones = np.ones(sensors, dtype=np.float32)
    trace = np.zeros((len(runs.reason), *usual.shape), dtype=np.float32)
    runs.scores(Limits(usual, np.full_like(usual, 1e15), ones, ones), errors, trace)
    return trace


def _limits(runs: Runs, errors: Errors, behaviour: Behaviour, wander: Doubles, noise: Doubles) -> Limits:
    """Each statistic's limit: a multiple of its held-out spread, wider where that was sampled less."""
    sensors = len(wander)
    warm = errors.depth == LAGS
    tail = max(5 / warm.sum(), 0.002)

    def extreme(series: Singles) -> Doubles:
        """The tail quantile, but no more than the second-worst block bears out: one upset sets no limit."""
        blocks = [np.quantile(block, 1 - tail, axis=0) for block in np.array_split(series, BLOCKS)]
        return np.asarray(
            np.minimum(np.quantile(series, 1 - tail, axis=0), UPSET * np.sort(blocks, axis=0)[-2])
        )

    def spread(series: Singles) -> Doubles:
        """The deviation about zero, or that of a Gaussian with the same tail if that is larger."""
        from_tail = extreme(np.abs(series)) / NormalDist().inv_cdf(1 - tail / 2)
        return np.asarray(np.maximum(np.sqrt(np.mean(series**2, axis=0, dtype=np.float64)), from_tail))

    unseen = {OFFSET: wander / behaviour.alone_spread, LEVEL: wander}
    trace = _statistics(runs, errors)
    usual, reach = np.zeros(trace.shape[1:], dtype=np.float32), np.ones(trace.shape[1:], dtype=np.float32)
    for kind, span in enumerate(SPANS):
        columns = 2 if kind == SIZE else sensors
        series = trace[warm, kind, :columns]
        samples = independent_samples(series)
        if kind in (OFFSET, LEVEL):
            least = np.sqrt((1 + noise * (kind == LEVEL)) / span)
            deviation = np.hypot(np.maximum(spread(series), least), 0.5 * unseen[kind])
            reach[kind, :columns] = MEAN_REACH * deviation * (1 + 3 / samples)
            continue
        centre = np.maximum(np.median(series, axis=0), 0.9)
        deviation = (extreme(series) - centre) / NormalDist().inv_cdf(1 - tail)
        deviation = np.maximum(deviation, centre * np.sqrt(0.5 / span / (sensors if kind == SIZE else 1)))
        width = SQUARE_REACH[kind] * deviation * (1 + 9 / samples)
        if kind in (QUICK, SLOW):
            width = np.hypot(width, 0.5 * MEAN_REACH * wander / behaviour.moving_spread)
        usual[kind, :columns], reach[kind, :columns] = centre, width
    alone, moving = (np.maximum(spread(each[warm]), 1) for each in (errors.alone, errors.moving))
    single = SINGLE_REACH * np.hypot(alone, 0.5 * unseen[OFFSET])
    cold = np.minimum(moving / alone, 1)
    return Limits(usual, reach, single.astype(np.float32), cold.astype(np.float32))

"""Learning how progress toward each fault grows, from the rows that led up to it in the history."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles
from somwatch.detection.history import Excerpts, label_of
from somwatch.detection.prognosis.forecast import Growth, tenth_to_end
from somwatch.detection.sensors.profile import Profile
from somwatch.recordings.recording import NORMAL, Recording

_ONSETS = 1 - np.geomspace(0.15, 2, 40)  # as shares of a lead-up; below 0 is before it
_BENDS = np.array([0.01, *np.arange(0.5, 9, 0.5)])


class Curve(NamedTuple):
    """The fit to one lead-up."""

    start: float
    rise: float
    bend: float
    seconds: float  # from a tenth of the rise to its end


def fit_lead_ups(lead_ups: Sequence[Recording], profile: Profile, direction: Doubles) -> list[Curve]:
    """`direction` takes a scaled reading and a 1 to progress. Those that lead to nothing are left out."""
    curves = []
    for lead_up in lead_ups:
        if lead_up.times is None:
            continue
        progress, seconds = _progress(lead_up, profile, direction), float(lead_up.times[-1])
        time = (lead_up.times - np.diff(lead_up.times, prepend=0) / 2) / seconds  # the middle of each block
        along = np.maximum((time - _ONSETS[:, None]) / (1 - _ONSETS[:, None]), 0)[:, None]
        shapes = np.expm1(along * _BENDS[:, None]) / np.expm1(_BENDS[:, None])
        centred = shapes - shapes.mean(axis=2, keepdims=True)
        rises = centred @ progress / (centred**2).sum(axis=2)
        errors = np.sum((progress - progress.mean() - rises[..., None] * centred) ** 2, axis=2)
        # Of curves that fit alike, take the one that sets out nearest the lead-up's own start.
        cost = len(progress) * np.log(errors + 1e-12) + (p.ONSET_PRIOR * _ONSETS[:, None]) ** 2
        onset, bend = best = np.unravel_index(cost.argmin(), cost.shape)
        # Rows around a vague work order are flat, or already in the fault.
        if (
            p.LEAD_UP_RISES[0] < rises[best] < p.LEAD_UP_RISES[1]
            and errors[best] < 0.5 * len(progress) * progress.var()
        ):
            start = progress.mean() - rises[best] * shapes[best].mean()
            duration = seconds * float(1 - _ONSETS[onset]) * tenth_to_end(float(_BENDS[bend]))
            curves.append(Curve(float(start), float(rises[best]), float(_BENDS[bend]), duration))
    return curves


def learn_growth(excerpts: Excerpts, profile: Profile, directions: Singles) -> Growth:
    """`directions` is that of Paths."""
    found = []
    for fault, direction in zip(excerpts.faults, directions.T.astype(np.float64), strict=False):
        lead_ups = [each for each in excerpts.lead_ups if label_of(each) == fault and direction.any()]
        noise = _noise([_progress(run, profile, direction) for run in excerpts.of(NORMAL)])
        faulty = [_progress(run, profile, direction)[run.labels == fault] for run in excerpts.of(fault)]
        found.append(((*noise, _sway(faulty, noise)), *_prior(fit_lead_ups(lead_ups, profile, direction))))
    if not found:
        return Growth._make([np.zeros((0, 3)), *(np.zeros(0) for _ in Growth._fields[1:])])
    return Growth._make(np.array(column, dtype=np.float64) for column in zip(*found, strict=True))


def _progress(run: Recording, profile: Profile, direction: Doubles) -> Doubles:
    scaled = (
        np.where(profile.judged & np.isfinite(run.values), run.values - profile.centre, 0) / profile.scale
    )
    return np.asarray(scaled @ direction[:-1] + direction[-1])


def _noise(runs: Sequence[Doubles]) -> tuple[float, float]:
    """(a, b) such that a / n + b is the variance of a mean of n normal readings' progress."""

    def of_means(rows: int) -> float:
        means = np.concatenate([_block_means(run, rows) for run in runs])
        return float(np.median(means**2) / 0.455) if len(means) else 0.0  # the median of chi-square

    short, long = of_means(p.BLOCK_ROWS), of_means(p.WANDER_ROWS)
    wander = max(long - short * p.BLOCK_ROWS / p.WANDER_ROWS, 0)
    return max(short, long) * p.BLOCK_ROWS, wander


def _sway(runs: Sequence[Doubles], noise: tuple[float, float]) -> float:
    """What a fault's settled examples add to the variance of means of progress."""
    settled = [run[int(p.SETTLED * len(run)) :] for run in runs]
    means = [
        _block_means(run - run.mean(), p.WANDER_ROWS) for run in settled if len(run) >= 2 * p.WANDER_ROWS
    ]
    variance = float(np.mean(np.concatenate(means) ** 2)) if means else 0.0
    return p.SWAY_GAIN * max(variance - noise[0] / p.WANDER_ROWS - noise[1], 0)


def _block_means(run: Doubles, rows: int) -> Doubles:
    return np.asarray(run[: len(run) // rows * rows].reshape(-1, rows).mean(axis=1))


def _prior(curves: Sequence[Curve]) -> tuple[float, ...]:
    """The fields of Growth after `noise`."""
    if not curves:
        return 0, 0, 1, 0, 0, 1, 0, 1, p.LEAST_RISE
    start, rise, bend, seconds = np.array(curves).T

    def spread(values: Doubles, prior: float) -> float:
        """Drawn toward `prior` as if by two more lead-ups."""
        return float(np.sqrt((np.sum((values - values.mean()) ** 2) + 2 * prior**2) / (len(values) + 1)))

    apart = start - start.mean()
    slope = np.clip(apart @ rise / (apart @ apart + 2 * p.LEAST_RISE**2), -1, 0)
    durations = np.log(seconds)
    by_start = apart @ durations / (apart @ apart + 2 * p.DURATION_SPREAD**2)
    return (
        len(curves),
        bend.mean(),
        spread(bend, p.BEND_SPREAD),
        durations.mean() - by_start * start.mean(),
        by_start,
        spread(durations - by_start * apart, p.DURATION_SPREAD),
        float(start.std()),
        1 + slope,
        spread(rise - slope * apart, p.LEAST_RISE),
    )

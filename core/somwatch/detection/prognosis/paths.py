"""Learning the path from normal to each fault, and how progress along it grows with time."""

from collections.abc import Sequence

import numpy as np

from somwatch.detection.arrays import Doubles, Singles, padded
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.normal.learning import Normal
from somwatch.detection.prognosis.progress import POWERS, Paths
from somwatch.detection.series import ewma, independent_samples

STEADY = 0.4  # a fault whose own progress varies by more than this has no one place to drift to
CLEAREST_NOISE = 0.15  # nor has one so near normal that progress is noisier than this
DISTINCT = 10  # an onset this many times larger than noise, in squares, shows where the path sets off
FLEET = 5  # lead-ups from which the usual speed of a fault is known
OWN_VARIATION = 0.05  # weight of a fault's own variation, which progress should not follow
_UNTAUGHT_PRIOR = np.array([0.7, 0.05, 0.06, 0.06, 0.05, 0.04, 0.04])


def learn_paths(
    normal: Normal,
    spans: Spans,
    healthy: Examples,
    faulty: Sequence[Examples],
    approaches: Sequence[Sequence[tuple[Doubles, float]]],
) -> tuple[Paths, Doubles]:
    """The paths, and each fault's offset from normal, (faults, sensors); zero for a fault without one.

    `approaches` holds each fault's lead-ups, as scaled block means with their duration in seconds.
    """
    sensors, faults = len(normal.noise), len(faulty)
    origin = normal.gaussian.mean.astype(np.float64)
    # Averages of a short history fill few directions, so single readings lend them their own spread.
    single = normal.gaussian.covariance()
    rows, starts = healthy.rows(healthy.labelled)
    # The kernel allows for the extra noise of a young average, so it must not count here as well.
    age = 1 + np.arange(len(rows)) - np.maximum.accumulate(np.arange(len(rows)) * starts)
    maturity = np.minimum(1, 2 * age / (spans.path + 1))
    wandering = (ewma(rows, starts, spans.path) - origin) * np.sqrt(maturity)[:, None]
    covariance = _spread(wandering) + (0.005 + sensors / len(rows)) * single
    covariance += np.diag(normal.noise) * (normal.noise > 0.01)
    whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T

    direction, offsets, pull = (np.zeros((count, sensors)) for count in (faults, faults, 2 * faults))
    noise, prior = np.zeros(faults), np.tile(_UNTAUGHT_PRIOR, (faults, 1))
    speed = np.zeros((faults, 2, len(POWERS)))
    for fault, examples in enumerate(faulty):
        rows, starts = examples.settled()
        if not len(rows):
            continue
        offset = rows.mean(axis=0) - origin
        own = _spread(ewma(rows, starts, spans.progress) - origin - offset)
        weights = np.linalg.solve(covariance + OWN_VARIATION * own, offset)
        weights /= weights @ offset + 1e-30
        deviation = np.sqrt(weights @ covariance @ weights)
        unsteady = np.sum(whitener * (own @ whitener)) > np.sum((offset @ whitener) ** 2)
        if unsteady or not 0 < deviation < CLEAREST_NOISE or weights @ own @ weights > STEADY**2:
            continue
        lead_ups = [((scaled - origin) @ weights, seconds) for scaled, seconds in approaches[fault]]
        arrival, prior[fault], speed[fault] = _growth(lead_ups)
        direction[fault], noise[fault], offsets[fault] = (
            weights / arrival,
            deviation / arrival,
            offset * arrival,
        )
        # A control loop can hide a slow fault's end state, which then first shows as a sudden one begins.
        onset = examples.onset().mean(axis=0) - origin
        distinct = onset @ np.linalg.solve(single, onset) > DISTINCT * sensors
        for end, heading in enumerate((offset, onset)[: 1 + int(distinct)]):
            whitened = heading @ whitener
            unit = whitener @ whitened / np.linalg.norm(whitened)
            # Where normal operation moves slowly along the path, the history has seen little of its range.
            pull[2 * fault + end] = unit / (1 + 8 / independent_samples((wandering @ unit)[:, None]))

    def from_origin(matrix: Doubles) -> Singles:
        return padded(np.vstack([matrix, -origin @ matrix]))

    return Paths(
        from_origin(direction.T), from_origin(pull.T), from_origin(whitener), noise, prior, speed
    ), offsets


def _spread(departures: Doubles) -> Doubles:
    return departures.T @ departures / len(departures)


def _growth(lead_ups: list[tuple[Doubles, float]]) -> tuple[float, Doubles, Doubles]:
    """The progress at which the history begins to call it the fault, and the `prior` and `speed` of Paths."""
    arrivals, speeds, misfits = [], [], []
    for progress, seconds in lead_ups:
        time = (np.arange(len(progress)) + 0.5) / len(progress)
        onsets = (1 - np.geomspace(0.15, 4, 60))[:, None, None]
        curves = np.maximum((time - onsets) / (1 - onsets), 0) ** np.array(POWERS)[:, None]
        heights = curves @ progress / (curves**2).sum(axis=2)
        errors = ((progress - heights[..., None] * curves) ** 2).sum(axis=2)
        height = heights.flat[errors.argmin()]
        # Rows around a vague work order lead up to nothing: they are flat, or already in the fault.
        if 0.4 < height < 1.5 and errors.min() < 0.5 * len(progress) * progress.var():
            arrivals.append(height)
            speeds.append(1 / (seconds * (1 - onsets.ravel()[errors.argmin(axis=0)])))
            misfits.append(np.log(errors.min(axis=0) + 1e-12))
    prior = _UNTAUGHT_PRIOR
    if misfits:
        pooled = 4 * np.sum(misfits, axis=0)  # a lead-up counts as eight independent points
        likely = np.exp(pooled.min() - pooled)
        prior = prior / (1 + len(misfits)) + likely / likely.sum()
    speed = np.zeros((2, len(POWERS)))
    if len(speeds) >= FLEET:
        speed[0] = np.mean(speeds, axis=0)
        speed[1] = np.hypot(np.std(speeds, axis=0), 0.25 * speed[0])
    return float(np.median(arrivals)) if arrivals else 1.0, prior / prior.sum(), speed

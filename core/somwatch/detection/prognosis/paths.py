"""Learning the path from normal to each fault."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles, padded
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.history import Excerpts, label_of
from somwatch.detection.normal.learning import Normal
from somwatch.detection.prognosis.growth import fit_lead_ups
from somwatch.detection.prognosis.progress import Paths
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.series import ewma, independent_samples


def learn_paths(
    normal: Normal,
    profile: Profile,
    spans: Spans,
    excerpts: Excerpts,
    healthy: Examples,
    faulty: Sequence[Examples],
) -> tuple[Paths, Doubles]:
    """The paths, and each fault's offset from normal, (faults, sensors); zero for a fault without one."""
    sensors, faults = len(normal.noise), len(faulty)
    origin, single = normal.gaussian.mean.astype(np.float64), normal.gaussian.covariance()
    rows, starts = healthy.rows(healthy.labelled)
    # The kernel allows for the extra noise of a young average, so it must not count here as well.
    age = 1 + np.arange(len(rows)) - np.maximum.accumulate(np.arange(len(rows)) * starts)
    maturity = np.minimum(1, 2 * age / (spans.path + 1))
    wandering = (ewma(rows, starts, spans.path) - origin) * np.sqrt(maturity)[:, None]
    # Averages of a short history fill few directions, so single readings lend them their own spread.
    covariance = _spread(wandering) + (p.PATH_SHRINKAGE + sensors / len(rows)) * single
    covariance += np.diag(normal.noise * (normal.noise > 0.01))
    whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T

    direction, offsets, heading = (np.zeros((count, sensors)) for count in (faults, faults, 2 * faults))
    noise, cone, allowance = np.zeros(faults), np.full(faults, p.ASTRAY), np.ones(2 * faults)
    for fault, examples in enumerate(faulty):
        rows, starts = examples.settled()
        if not len(rows):
            continue
        offset = rows.mean(axis=0) - origin
        averages, example = ewma(rows, starts, spans.progress) - origin, np.cumsum(starts) - 1
        ends = np.array([averages[example == k].mean(axis=0) for k in range(example[-1] + 1)])
        own, within = _spread(averages - offset), _spread(averages - ends[example])
        weights = np.linalg.solve(covariance + p.OWN_VARIATION * own, offset)
        weights /= weights @ offset + 1e-30
        deviation = np.sqrt(weights @ covariance @ weights)
        unsteady = np.sum(whitener * (within @ whitener)) > np.sum((offset @ whitener) ** 2)
        if unsteady or not 0 < deviation < p.CLEAREST_NOISE or weights @ own @ weights > p.STEADY**2:
            continue
        # The fault comes where the history begins to call it so, which may be short of where it settles.
        lead_ups = [each for each in excerpts.lead_ups if label_of(each) == excerpts.faults[fault]]
        curves = fit_lead_ups(lead_ups, profile, np.append(weights, -origin @ weights))
        arrival = np.median([curve.rise for curve in curves]) if curves else 1.0
        direction[fault], noise[fault], offsets[fault] = (
            weights / arrival,
            deviation / arrival,
            offset * arrival,
        )
        cone[fault] += p.CONE_MARGIN * _fanning(ends @ whitener, offset @ whitener)
        # A control loop can hide a slow fault's end state, which then first shows as a sudden one begins.
        onset = examples.onset().mean(axis=0) - origin
        distinct = onset @ np.linalg.solve(single, onset) > p.DISTINCT_ONSET * sensors
        for end, toward in enumerate((offset, onset)[: 1 + int(distinct)]):
            whitened = toward @ whitener
            unit = whitener @ whitened / np.linalg.norm(whitened)
            # Where normal operation moves slowly along the path, the history has seen little of its range.
            samples = independent_samples((wandering @ unit)[:, None])[0]
            tail = max(1, np.quantile(wandering @ unit, 1 - p.TAIL) / NormalDist().inv_cdf(1 - p.TAIL))
            allowance[2 * fault + end] = (1 + p.PATH_ALLOWANCE / samples) * tail
            heading[2 * fault + end] = unit / allowance[2 * fault + end]

    def from_origin(matrix: Doubles) -> Singles:
        return padded(np.vstack([matrix, -origin @ matrix]))

    fleet = normal.fleet.covariance
    apart = np.append(
        np.einsum("kj,jl,kl->k", heading, fleet, heading), np.sum(whitener * (fleet @ whitener))
    )
    return Paths(
        from_origin(direction.T), from_origin(heading.T), allowance, from_origin(whitener), noise, cone, apart
    ), offsets


def _fanning(ends: Doubles, mean: Doubles) -> float:
    """The squared tangent of the angle by which examples miss their mean. One name can cover two causes."""
    along = ends @ mean / np.linalg.norm(mean)
    return float(np.sum(ends**2) / np.sum(along**2) - 1)


def _spread(departures: Doubles) -> Doubles:
    return departures.T @ departures / len(departures)

"""Drift: progress along the path from normal to a fault's region, and the time left until it arrives."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, product
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.state import DriftAt, state_of
from somwatch.detection.verdicts import NO_FAULT
from somwatch.som.compiled import jit

CLEAR = 6.0  # deviations of normal noise that the position must have moved along a path
ASTRAY = 0.2  # how far it may be off the path, beyond noise, as a share of that; both squared
PATIENCE = 20  # rows without support before a drift's trend is forgotten
POWERS = (1.0, 1.3, 1.7, 2.2, 3.0, 5.0, 10.0)  # progress grows as time to one of these powers
RANGE_DEVIATIONS = 1.645  # the forecast range is meant to hold nine times in ten


class Paths(NamedTuple):
    """The path to each fault, in scaled readings. A fault with no steady offset has a zero direction."""

    direction: Singles  # (sensors + 1, faults), padded: [position, 1] to progress
    pull: (
        Singles  # (sensors + 1, 2 * faults), padded: to whitened distance along the path, and along its start
    )
    whitener: Singles  # (sensors + 1, sensors), padded: [position, 1] to whitened departure
    noise: Doubles  # (faults,) deviation of the averaged progress in normal operation; 0 without a path
    prior: Doubles  # (faults, POWERS) how likely each power is, from the lead-ups in the history
    speed: Doubles  # (faults, 2, POWERS) their mean slope, as `_line` fits it, and its deviation; or zeros


class Drift(NamedTuple):
    fault: Codes
    progress: Doubles
    eta: Doubles  # (3, rows) seconds: the estimate, and the low and high ends of its range


@jit
def _line(times: Doubles, progress: Doubles, power: float) -> tuple[float, float, float, float, float]:
    """Fit progress ** (1 / power) as a line in time, weighted so that errors count in progress itself.

    Returns the mean time, the value there, the slope, the weighted spread of times, and the squared error.
    """
    total = time_sum = root_sum = time_square = cross = root_square = 0.0
    for k in range(len(times)):
        level = max(progress[k], 0.01)
        root = level ** (1 / power)
        weight = (power * level / root) ** 2
        time = times[k] - times[0]
        total += weight
        time_sum += weight * time
        root_sum += weight * root
        time_square += weight * time * time
        cross += weight * time * root
        root_square += weight * root * root
    spread = time_square - time_sum * time_sum / total
    slope = (cross - time_sum * root_sum / total) / spread
    error = root_square - root_sum * root_sum / total - slope * slope * spread
    return times[0] + time_sum / total, root_sum / total, slope, spread, max(error, 0.0)


@jit
def _likeness(times: Doubles, progress: Doubles, fit: Doubles, power: float) -> float:
    """How many points are worth one independent point, judged by how alike a fit's successive errors are."""
    last = square = cross = 0.0
    for k in range(len(times)):
        error = progress[k] - max(fit[1] + fit[2] * (times[k] - fit[0]), 0.0) ** power
        square, cross, last = square + error * error, cross + error * last, error
    # Fitting removes some likeness, more so from few points.
    likeness = min(max(cross / (square + 1e-30) + 3 / len(times), 0.4), 0.75)
    return float((1 + likeness) / (1 - likeness))


@jit
def forecast(
    times: Doubles, progress: Doubles, prior: Doubles, speed: Doubles, noise: float, stalled: bool
) -> tuple[float, float, bool]:
    """Seconds from the last point until progress is 1, the deviation of its log, and whether it stalled.

    Each power's forecast counts by how well it fits. The time is NaN while the rise is not significant,
    unless it agrees with the usual speed of this fault in a fleet.
    """
    count = len(times)
    fits = np.empty((len(POWERS), 5))
    best = 0
    for k in range(len(POWERS)):
        fits[k, 0], fits[k, 1], fits[k, 2], fits[k, 3], fits[k, 4] = _line(times, progress, POWERS[k])
        best = k if fits[k, 4] < fits[best, 4] else best
    least = fits[best, 4]
    variance = max(_likeness(times, progress, fits[best], POWERS[best]) * least / (count - 2), noise * noise)
    total = mean = square = rate = 0.0
    familiar = False
    for k in range(len(POWERS)):
        middle, root, slope, spread, error = fits[k, 0], fits[k, 1], fits[k, 2], fits[k, 3], fits[k, 4]
        unsure, usual, scatter = variance / spread, speed[0, k], speed[1, k] ** 2
        if usual > 0 and slope > 0 and (slope - usual) ** 2 < 4 * (unsure + scatter):
            slope = (slope * scatter + usual * unsure) / (scatter + unsure)
            unsure, familiar = scatter * unsure / (scatter + unsure), True
        ahead = (1 - root) / slope
        left = middle + ahead - times[-1]
        if slope > 0 and left > 0:
            weight = prior[k] * np.exp((least - error) / (2 * variance))
            at_middle = variance / count / (POWERS[k] * root ** (POWERS[k] - 1)) ** 2
            doubt = (unsure * ahead**2 + at_middle) / (slope * left) ** 2
            total += weight
            mean += weight * np.log(left)
            square += weight * (np.log(left) ** 2 + doubt)
            rate += weight * POWERS[k] * slope * max(progress[-1], 0.01) ** (1 - 1 / POWERS[k])
    if not (total > 1e-6 and (familiar or fits[0, 2] > 4 * np.sqrt(variance / fits[0, 3]))):
        return np.nan, 0.0, stalled
    recent = max(4, count // 4)
    _, _, slope, spread, _ = _line(times[-recent:], progress[-recent:], 1.0)
    # Noise alone neither stalls a rise nor restarts one.
    usual, chance = rate / total, np.sqrt(variance / spread)
    if slope < (max(0.25 * usual, chance) if stalled else min(0.4 * usual, usual - 1.7 * chance)):
        return np.nan, 0.0, True
    return np.exp(mean / total), np.sqrt(max(square / total - (mean / total) ** 2, 0.0) + 0.1**2), False


@jit
def _extend_trend(
    state: Doubles, at: DriftAt, spans: Spans, time: float, progress: float, paths: Paths, fault: int
) -> None:
    """Add a point to the asset's trend, and forecast again whenever a block is complete."""
    state[at.rows] += 1
    state[at.time_sum] += time
    state[at.progress_sum] += progress
    if state[at.rows] < state[at.block_rows]:
        return
    times, means = state[at.block_times :], state[at.block_means :]
    count = min(max(int(state[at.blocks]), 0), p.TREND_BLOCKS - 1)
    times[count], means[count] = (
        state[at.time_sum] / state[at.rows],
        state[at.progress_sum] / state[at.rows],
    )
    count += 1
    state[at.rows] = state[at.time_sum] = state[at.progress_sum] = 0
    if count >= 6:
        block_noise = paths.noise[fault] * np.sqrt(spans.path / state[at.block_rows])
        left, state[at.spread], stalled = forecast(
            times[:count],
            means[:count],
            paths.prior[fault],
            paths.speed[fault],
            block_noise,
            state[at.stalled] > 0,
        )
        state[at.stalled] = (state[at.stalled] + 1) * stalled
        state[at.arrival] = times[count - 1] + left if left > 0 and state[at.spread] < 0.7 else 0
        if (
            state[at.stalled] > 6 and count > 12
        ):  # forget the old rise by degrees, so that a new one is judged by itself
            for k in range(count - 2):
                times[k], means[k] = times[k + 2], means[k + 2]
            count -= 2
    if count == p.TREND_BLOCKS:
        count //= 2
        for k in range(count):
            times[k], means[k] = (times[2 * k] + times[2 * k + 1]) / 2, (means[2 * k] + means[2 * k + 1]) / 2
        state[at.block_rows] *= 2
    state[at.blocks] = count


@jit
def follow_drift(
    paths: Paths,
    spans: Spans,
    states: Doubles,
    at: DriftAt,
    slots: Slots,
    readings: Singles,
    ages: Codes,
    starts: Flags,
    elapsed: Doubles,
    named: Codes,
    standstill: Doubles,
) -> Drift:
    """The fault that each row approaches: the one `named`, or else one whose path it is clearly on."""
    rows, sensors = readings.shape
    drift = Drift(np.full(rows, NO_FAULT, np.int32), np.full(rows, np.nan), np.full((3, rows), np.nan))
    position = np.ones(sensors + 1, np.float32)
    along = np.zeros(paths.pull.shape[1], np.float32)
    departure = np.zeros(paths.whitener.shape[1], np.float32)
    for row in range(rows if len(paths.noise) else 0):
        if ages[row] == 0:
            continue
        state = state_of(states, slots, row, at.part)
        recent, average = state[at.fast :], state[at.slow :]
        followed = int(state[at.fault]) - 1 if state[at.idle] <= PATIENCE else NO_FAULT
        state[at.age] = 1 if starts[row] else state[at.age] + 1
        quick, slow = (
            max(2 / (spans.progress + 1), 1 / ages[row]),
            max(2 / (spans.path + 1), 1 / state[at.age]),
        )
        for j in range(sensors):
            recent[j] += quick * (readings[row, j] - recent[j])
            average[j] += slow * (readings[row, j] - average[j])
            position[j] = average[j]
        fault = named[row]
        if standstill[row] == 0 and (fault < 0 or fault != followed >= 0):
            product(position, paths.pull, along)
            best = 0
            for other in range(2 * len(paths.noise)):
                best = other if along[other] > along[best] else best
            noise = slow * (spans.path + 1) / 2  # a younger average is noisier
            ease = 0.5 if best // 2 == followed else 1.0  # a deadband
            square = along[best] ** 2
            if along[best] > 0 and square > ease * CLEAR**2 * noise and (fault < 0 or best // 2 == followed):
                product(position, paths.whitener, departure)
                astray = -square
                for j in range(sensors):
                    astray += departure[j] * departure[j]
                still = np.float64(paths.pull[sensors, best])  # or the average only remembers a past fault
                for j in range(sensors):
                    still += recent[j] * paths.pull[j, best]
                if (
                    ease * astray < ASTRAY * square + (sensors + 5) * noise
                    and still > 0.5 * ease * along[best]
                ):
                    fault = best // 2
        if fault < 0 or paths.noise[fault] == 0:
            state[at.idle] += 1
            continue
        if fault + 1 != state[at.fault] or state[at.idle] > PATIENCE:
            for k in range(at.age):
                state[k] = 0
            state[at.fault], state[at.block_rows] = fault + 1, 1
        state[at.idle] = 0
        now = progress = np.float64(paths.direction[sensors, fault])
        for j in range(sensors):
            now += readings[row, j] * paths.direction[j, fault]
            progress += recent[j] * paths.direction[j, fault]
        _extend_trend(state, at, spans, elapsed[row], now, paths, fault)
        drift.fault[row], drift.progress[row] = fault, max(progress, 0.0)
        left = state[at.arrival] - elapsed[row]
        if left > 0 and progress < 1:
            width = np.exp(RANGE_DEVIATIONS * state[at.spread])
            drift.eta[0, row], drift.eta[1, row], drift.eta[2, row] = left, left / width, left * width
    return drift

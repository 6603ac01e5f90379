"""The time left until a trend arrives at its fault.

Progress is flat at a level `a` until an onset, and from there rises as a + b (exp(t / θ) - 1), which is
a straight line for a large θ. Onset and θ are tried on a grid, `a` and `b` are solved for, and each curve
counts by its likelihood and by the prior that the history's lead-ups give.
"""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles
from somwatch.detection.intrinsics import scratch
from somwatch.detection.prognosis.trend import Blocks, rise_of
from somwatch.som.compiled import routine

_GRID = 1.3  # between one θ and the next
_MOST_SCALES = 96  # of θ, which reach a billion periods
_BENDS = 0.01, 10.0  # the least and most time since the onset, in θ
_EARLIER_ONSETS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0)  # before the trend's start, in lengths of the trend
_NODES, _NODE_WEIGHTS = (-1.732, 0.0, 1.732), (1 / 6, 2 / 3, 1 / 6)  # Gauss-Hermite
_NEGLIGIBLE = 25  # in chi-square above the best curve's


class Growth(NamedTuple):
    """How progress toward each fault behaves. All but `noise` are (faults,)."""

    # (faults, 3) variances of progress: of one reading, of its slow wander, and of the sway that the load
    # adds in the developed fault, which grows with the square of progress.
    noise: Doubles
    lead_ups: Doubles  # how many the rest was learned from
    bend: Doubles  # the mean of duration / θ
    bend_spread: Doubles
    log_duration: Doubles  # the mean, of seconds from a tenth of the way to the fault
    duration_by_start: Doubles  # how that changes with the progress that a new asset shows
    duration_spread: Doubles
    start_spread: Doubles  # of the progress that a new asset with no baseline shows
    start_kept: Doubles  # the share of that by which it also ends higher
    end_spread: Doubles  # of the progress at which the fault comes, apart from that


class Forecast(NamedTuple):
    left: float  # seconds; NaN if there is no forecast
    spread: float  # the deviation of its logarithm
    stalled_for: float  # seconds for which the rise has stopped; 0 while it goes on


@routine
def tenth_to_end(bend: float) -> float:
    """The share of a curve's duration that it takes from a tenth of its rise to the end."""
    return float(1 - np.log1p(0.1 * np.expm1(bend)) / bend)


@routine
def _normal(value: float, mean: float, spread: float) -> float:
    return float(np.exp(-0.5 * ((value - mean) / spread) ** 2) / (2.507 * spread))


@routine
def _prior(growth: Growth, fault: int, duration: float, bend: float, start: float) -> float:
    """The density of a curve's bend and of the logarithm of its duration."""
    straight, curved = 2 * _normal(bend, 0, p.STRAIGHT_BEND), np.exp(-bend / p.USUAL_BEND) / p.USUAL_BEND
    untaught = p.STRAIGHT_SHARE * straight + (1 - p.STRAIGHT_SHARE) * curved
    mean, spread, count = growth.bend[fault], growth.bend_spread[fault], growth.lead_ups[fault]
    taught = _normal(bend, mean, spread) + _normal(-bend, mean, spread)
    if count >= p.ENOUGH_LEAD_UPS:
        usual = _normal(
            np.log(duration * tenth_to_end(bend)),
            growth.log_duration[fault] + growth.duration_by_start[fault] * start,
            growth.duration_spread[fault],
        )
        taught *= 1 + count * usual
    return float(untaught + count * taught)


@routine
def _scatter(trend: Blocks) -> float:
    """How many times noisier the blocks are than in normal operation, by their second differences."""
    times, progress, weights = trend
    total = 2.0
    for k in range(1, len(times) - 1):
        share = (times[k] - times[k - 1]) / (times[k + 1] - times[k - 1])
        off = progress[k] - (1 - share) * progress[k - 1] - share * progress[k + 1]
        total += min(
            off * off / (1 / weights[k] + (1 - share) ** 2 / weights[k - 1] + share**2 / weights[k + 1]), 25
        )
    return max(total / len(times), 1.0)


@routine
def _fit_curves(trend: Blocks, start_spread: float, period: float, curves: Doubles) -> int:
    """A line for each curve: onset, θ, its share of the grid, chi-square, a, b, b's variance, and da/db.

    Gives how many lines it has written.
    """
    times, progress, weights = trend
    count, earlier = len(times), len(_EARLIER_ONSETS)
    onsets = scratch(earlier + count, np.float64)
    for k in range(earlier + count):
        onsets[k] = times[0] * (1 + _EARLIER_ONSETS[earlier - 1 - k]) if k < earlier else times[k - earlier]
    whole, whole_y, whole_yy = start_spread**-2, 0.0, 0.0  # the prior on `a` is one more point, at 0
    for k in range(count):
        whole, whole_y = whole + weights[k], whole_y + weights[k] * progress[k]
        whole_yy += weights[k] * progress[k] ** 2

    scales = int(np.log(-onsets[0] / _BENDS[0] / period) / np.log(_GRID)) + 1
    found = 0
    for scale in range(min(scales, _MOST_SCALES)):
        theta = period * _GRID**scale
        w = wu = wuu = wy = wuy = 0.0  # sums over the blocks after the onset, with u = exp(t / θ)
        for k in range(len(onsets) - 2, -1, -1):
            onset = onsets[k]
            if -onset / theta > _BENDS[1]:
                break
            block = k + 1 - earlier
            if block >= 0:
                weight, u = weights[block], np.exp(times[block] / theta)
                w, wu, wuu = w + weight, wu + weight * u, wuu + weight * u * u
                wy, wuy = wy + weight * progress[block], wuy + weight * u * progress[block]
            if -onset / theta < _BENDS[0]:
                continue
            u = np.exp(onset / theta)
            wx, wxx, wxy = wu / u - w, wuu / u**2 - 2 * wu / u + w, wuy / u - wy
            spread = wxx - wx * wx / whole
            b = (wxy - wx * whole_y / whole) / spread
            if spread > 0 and b > 0:
                straightest = -onset / theta < _BENDS[0] * _GRID  # it stands for all that are straighter
                curve, found = curves[found], found + 1
                curve[0], curve[1] = onset, theta
                curve[2] = (onsets[k + 1] - onset) * (1 if straightest else np.log(_GRID))
                curve[3] = whole_yy - whole_y * whole_y / whole - b * b * spread
                curve[4], curve[5], curve[6], curve[7] = (
                    (whole_y - b * wx) / whole,
                    b,
                    1 / spread,
                    -wx / whole,
                )
    return found


@routine
def _stalled_for(trend: Blocks, curve: Doubles, scatter: float) -> float:
    """The longest time for which the latest blocks have clearly not followed a curve's rise."""
    w = wf = wff = wy = wfy = stalled = 0.0
    for k in range(len(trend.times) - 1, -1, -1):
        if trend.times[k] < curve[0]:
            break
        weight, fitted = (
            trend.weights[k] / scatter,
            curve[5] * np.expm1((trend.times[k] - curve[0]) / curve[1]),
        )
        w, wf, wff = w + weight, wf + weight * fitted, wff + weight * fitted * fitted
        wy, wfy = wy + weight * trend.progress[k], wfy + weight * fitted * trend.progress[k]
        spread = wff - wf * wf / w
        followed = (wfy - wf * wy / w) / spread if k < len(trend.times) - 3 else 1.0
        if followed < p.STALLED and (1 - followed) ** 2 * spread > p.STALL_DEVIATIONS**2:
            stalled = -trend.times[k]
    return stalled


@routine
def forecast(trend: Blocks, growth: Growth, fault: int, start_spread: float, period: float) -> Forecast:
    """`start_spread` is how far from 0 the trend's first level may be."""
    curves = scratch((_MOST_SCALES * (len(_EARLIER_ONSETS) + len(trend.times)), 8), np.float64)
    curves = curves[: _fit_curves(trend, start_spread, period, curves)]
    if not len(curves):
        return Forecast(np.nan, 0.0, 0.0)
    best = curves[0]
    for k in range(len(curves)):
        best = curves[k] if curves[k, 3] < best[3] else best
    scatter = _scatter(trend)
    stalled = _stalled_for(trend, best, scatter)
    if stalled:
        return Forecast(np.nan, 0.0, stalled)
    one_step = rise_of(trend) ** 2 > best[5] ** 2 / best[6]  # each is the chi-square that it explains
    if one_step or -best[0] < p.SUDDEN_ROWS * period:
        return Forecast(np.nan, 0.0, 0.0)

    variance = max(scatter, best[3] / len(trend.times))
    from_new = start_spread <= growth.start_spread[fault]
    # Without a fleet to show it, an asset that began higher may or may not end higher.
    own_start = best[4] * (0 < growth.lead_ups[fault] < p.ENOUGH_LEAD_UPS)
    end_spread = np.sqrt(growth.end_spread[fault] ** 2 + growth.noise[fault, 2] + own_start**2)
    total = mean = square = 0.0
    for k in range(len(curves)):
        onset, theta, share, chi_square = curves[k, 0], curves[k, 1], curves[k, 2], curves[k, 3]
        if chi_square - best[3] > _NEGLIGIBLE * variance:
            continue
        if from_new:
            share *= p.LATE_ONSET + _normal(onset / trend.times[0], p.ONSET_AT, p.ONSET_SD)
        unsure = np.sqrt(variance * curves[k, 6])
        likelihood = share * np.exp((best[3] - chi_square) / (2 * variance)) * unsure
        for node in range(len(_NODES)):
            b = curves[k, 5] + _NODES[node] * unsure
            a = curves[k, 4] + curves[k, 7] * _NODES[node] * unsure
            rise = 1 - a + from_new * growth.start_kept[fault] * a
            if b <= 0 or rise <= 0:
                continue
            bend = np.log1p(rise / b)
            left = max(onset + theta * bend, period / 2)
            # The prior is on the bend and the duration, and the grid is on θ and b.
            weight = (
                likelihood
                * _NODE_WEIGHTS[node]
                * _prior(growth, fault, theta * bend, bend, from_new * a)
                * rise
                / (b * (b + rise))
            )
            by_end = end_spread * theta / (b + rise) / left
            total, mean = total + weight, mean + weight * np.log(left)
            square += weight * (np.log(left) ** 2 + np.log1p(by_end) ** 2)
    if not total > 0:
        return Forecast(np.nan, 0.0, 0.0)
    spread = np.sqrt(max(square / total - (mean / total) ** 2, 0.0) + p.LEAST_FORECAST_SPREAD**2)
    return Forecast(np.exp(mean / total), spread, 0.0)

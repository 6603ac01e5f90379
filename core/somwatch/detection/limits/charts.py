"""Control charts. The score is the largest of their statistics, each as a share of its limit."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Codes, Doubles, Flags, Singles, Slots
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import ChartAt, state_of
from somwatch.som.compiled import jit_fast

NO_LIMIT = 1e15


class Statistic(IntEnum):
    """What a chart averages, as an EWMA. Those before SQUARE are means, and the rest root mean squares."""

    RESIDUAL = 0  # the static one
    LEVEL = 1
    STUDENTIZED = 2  # the residual that only a change in one sensor makes large
    SQUARE = 3  # of the dynamic residual
    CLIPPED_SQUARE = 4  # the same, but a spike does not linger in it
    T2 = 5  # not per sensor: its two columns are the dynamic one, and that to the nearest unit


class ControlLimits(NamedTuple):
    """A chart's score is (its statistic - centre) / width."""

    statistic: Codes  # (charts,)
    span: Doubles  # (charts,) readings
    centre: Singles  # (charts, max(sensors, 2))
    width: Singles  # the same
    shewhart: Singles  # (sensors,) the static residual that one normal reading stays within
    static_scale: Singles  # (sensors,) brings a static residual to the size of a dynamic one
    familiar: Singles  # (2, sensors) the scaled range of each condition in the history; else NO_LIMIT


class Scores(NamedTuple):
    """All are (rows,)."""

    score: Doubles  # NaN where not judged
    worst: Codes  # the sensor with the largest share of a limit
    statistic: Codes  # the one on which it has that share
    mean: Singles  # the value of that statistic, with its sign
    outlier: Codes  # that sensor again if the reading is past a Shewhart limit, else -1
    unfamiliar: Codes  # the condition that is furthest outside its range, else -1
    looseness: Singles  # by which that has widened every limit


@jit_fast
def _looseness(familiar: Singles, reading: Singles, tolerance: Singles) -> tuple[np.float32, int]:
    """Outside the conditions of its history a model extrapolates, and its errors grow."""
    total, most, furthest = np.float32(0), np.float32(0), -1
    for j in range(len(reading)):
        outside = max(familiar[0, j] - reading[j], reading[j] - familiar[1, j])
        if outside > 0 and tolerance[j] != np.inf:
            total += outside * outside
            most, furthest = (outside, j) if outside > most else (most, furthest)
    looseness = np.float32((1 + p.EXTRAPOLATION * np.sqrt(total)) ** 2)
    return looseness, furthest if looseness > p.UNFAMILIAR else -1


@jit_fast
def score_charts(
    limits: ControlLimits,
    fleet: Singles,
    states: Singles,
    at: ChartAt,
    slots: Slots,
    residuals: Residuals,
    valid: Validated,
    reason: Codes,
    starts: Flags,
    trace: Singles,
) -> Scores:
    """`fleet` is the looseness for an asset with no baseline: of each sensor's limits, and of the rest.

    The statistics are also written to `trace`, shaped (rows or 1, *limits.centre.shape).
    """
    (rows, sensors), (charts, columns) = valid.tolerance.shape, limits.centre.shape
    temporal, local = residuals
    score, looseness = np.full(rows, np.nan), np.ones(rows, np.float32)
    worst, statistics = np.full(rows, -1, np.int32), np.zeros(rows, np.int32)
    outlier, unfamiliar, means = worst.copy(), worst.copy(), np.zeros(rows, np.float32)
    by_fleet = np.ones((2, sensors + 1), np.float32)
    for j in range(sensors + 1):
        by_fleet[0, j] /= fleet[j]
    inputs = np.zeros((Statistic.T2.value + 1, columns), np.float32)
    shares = np.zeros(columns, np.float32)
    most, loudest, per_width = limits.width.copy(), limits.width.copy(), limits.width.copy()
    for chart in range(charts):
        clipped = limits.statistic[chart] == Statistic.CLIPPED_SQUARE.value
        for j in range(columns):
            centre, width = limits.centre[chart, j], limits.width[chart, j]
            most[chart, j], per_width[chart, j] = centre + np.float32(p.WINDUP) * width, np.float32(1) / width
            spike = np.float32(p.SPIKE) * (centre + width)
            loudest[chart, j] = spike * spike if clipped else np.inf
    conditions = False
    for j in range(sensors):
        conditions |= limits.familiar[1, j] < NO_LIMIT / 2
    for row in range(rows):
        if reason[row]:
            continue
        state = state_of(states, slots, row, at.part)
        seen, tolerance, warm = trace[row % len(trace)], valid.tolerance[row], temporal.complete[row]
        if conditions:
            looseness[row], unfamiliar[row] = _looseness(limits.familiar, temporal.readings[row], tolerance)
        by_conditions, farthest, own = np.float32(1) / looseness[row], np.float32(0), valid.baseline_rows[row]
        by_sensor = by_fleet[int(own > 0)]
        by_baseline = np.float32((1 + p.BASELINE_ALLOWANCE / own) ** -0.5 if own else 1)
        for j in range(sensors):
            shrink = by_conditions * by_sensor[j]
            dynamic = shrink * temporal.dynamic[row, j] * (np.float32(1) if warm else limits.static_scale[j])
            level = np.float32(0) if tolerance[j] == np.inf else temporal.readings[row, j]
            inputs[Statistic.RESIDUAL.value, j] = shrink * local.static[row, j] + TINY
            inputs[Statistic.LEVEL.value, j] = shrink * level + TINY
            inputs[Statistic.STUDENTIZED.value, j] = (
                by_baseline * by_sensor[j] * local.studentized[row, j] + TINY
            )
            inputs[Statistic.SQUARE.value, j] = dynamic * dynamic + TINY
            inputs[Statistic.CLIPPED_SQUARE.value, j] = dynamic * dynamic + TINY
            shares[j] = shrink * abs(local.static[row, j]) / limits.shewhart[j]
            farthest = max(farthest, shares[j])
            shares[j] /= np.float32(p.SHEWHART_MARGIN)
        shrink = by_conditions * by_sensor[sensors]
        inputs[Statistic.T2.value, 0] = shrink * shrink * temporal.t2[row] if warm else 0
        inputs[Statistic.T2.value, 1] = shrink * shrink * local.distance[row]

        overall = np.float32(0)
        for chart in range(charts):
            statistic, rate = limits.statistic[chart], np.float32(2 / (limits.span[chart] + 1))
            ewma, given = state[at.ewma + chart * columns :], inputs[statistic]
            if starts[row]:
                for j in range(columns):
                    ewma[j] = limits.centre[chart, j] * limits.centre[chart, j]
            if statistic == Statistic.STUDENTIZED.value:
                for j in range(columns):
                    overall = max(overall, shares[j])
                # What a quicker chart shows plainly is not stored up here, to linger long after its end.
                if overall > p.PLAIN_SCORE:
                    for j in range(columns):
                        seen[chart, j] = ewma[j] = np.float32(p.EMPTYING) * ewma[j] + TINY
                    continue
            if statistic < Statistic.SQUARE.value:
                for j in range(columns):
                    seen[chart, j] = mean = ewma[j] + rate * (given[j] - ewma[j])
                    shares[j] = max(shares[j], abs(mean) * per_width[chart, j])
                    ewma[j] = min(max(mean, -most[chart, j]), most[chart, j])
                continue
            for j in range(2 if statistic == Statistic.T2.value else columns):
                square = ewma[j] + rate * (min(given[j], loudest[chart, j]) - ewma[j])
                seen[chart, j] = np.sqrt(max(square, TINY))
                ewma[j] = min(square, most[chart, j] * most[chart, j])
                share = (seen[chart, j] - limits.centre[chart, j]) * per_width[chart, j]
                if statistic == Statistic.T2.value:
                    overall = max(overall, share)
                else:
                    shares[j] = max(shares[j], share)

        top = np.float32(-1)
        for j in range(sensors):
            # Of two sensors that contradict each other, the one further from its usual level is at fault.
            away = min(abs(temporal.readings[row, j]), np.float32(p.TIE_BREAK_DEVIATIONS))
            away += np.float32(p.BLAME_DEADBAND) * state[at.blamed + j]
            rank = shares[j] * (np.float32(1 / p.TIE_BREAK) + away)
            if rank > top and tolerance[j] != np.inf:
                worst[row], top = j, rank
            overall = max(overall, shares[j])
        for j in range(sensors):
            state[at.blamed + j] = (j == worst[row]) & (overall > 1)
        culprit, top = max(worst[row], 0), np.float32(-np.inf)
        for chart in range(charts):
            share = (abs(seen[chart, culprit]) - limits.centre[chart, culprit]) * per_width[chart, culprit]
            if share > top and limits.statistic[chart] != Statistic.T2.value:
                statistics[row], means[row], top = limits.statistic[chart], seen[chart, culprit], share
        score[row], outlier[row] = max(overall, valid.standstill[row]), worst[row] if farthest > 1 else -1
        if valid.past_limit[row] >= 0:
            score[row] = max(score[row], p.WINDUP)
            worst[row] = outlier[row] = valid.past_limit[row]
    return Scores(score, worst, statistics, means, outlier, unfamiliar, looseness)

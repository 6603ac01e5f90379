"""Control charts. The score is the largest of their statistics, each as a share of its limit."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Codes, Doubles, Flags, Singles, Slots, filled
from somwatch.detection.intrinsics import scratch
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import ChartAt, state_of
from somwatch.som.compiled import kernel_fast, routine_fast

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
    held_out: (
        Singles  # (sensors,) the usual deviation of a studentized residual, in time that a fit did not see
    )
    familiar: Singles  # (2, sensors) the scaled range of each condition in the history; else NO_LIMIT
    by_unit: Singles  # (units, statistics, max(sensors, 2)) what limits widen by, in readings nearest a unit


def alike(units: int, sensors: int) -> Singles:
    """The `by_unit` that widens no limit."""
    return np.ones((units, len(Statistic), max(sensors, 2)), np.float32)


class Scores(NamedTuple):
    """All are (rows,)."""

    score: Doubles  # NaN where not judged
    worst: Codes  # the sensor with the largest share of a limit
    statistic: Codes  # the one on which it has that share
    mean: Singles  # the value of that statistic, with its sign
    outlier: Codes  # that sensor again if the reading is past a Shewhart limit, else -1
    unfamiliar: Codes  # the condition that is furthest outside its range, else -1
    looseness: Singles  # by which that has widened every limit

    @classmethod
    def new(cls, rows: int) -> "Scores":
        worst, outlier, unfamiliar = (filled(rows, -1, np.int32) for _ in range(3))
        statistic, mean = np.zeros(rows, np.int32), np.zeros(rows, np.float32)
        return cls(
            filled(rows, np.nan), worst, statistic, mean, outlier, unfamiliar, filled(rows, 1, np.float32)
        )


@routine_fast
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


@routine_fast
def _largest(values: Singles) -> np.float32:
    """Or 0. The bits of positive numbers order as integers do, whose maximum vectorises."""
    top = np.int32(0)
    for j in range(len(values)):
        top = max(top, np.float32(values[j]).view(np.int32))
    return np.int32(top).view(np.float32)


@kernel_fast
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
    scores: Scores,
) -> None:
    """`fleet` is the looseness for an asset with no baseline: of each sensor's limits, and of the rest.

    The statistics are also written to `trace`, shaped (rows or 1, *limits.centre.shape). Each loop over
    the sensors does one thing and has no branch, so that it vectorises.
    """
    (rows, sensors), (charts, columns) = valid.tolerance.shape, limits.centre.shape
    (temporal, local), centre, zero, one = residuals, limits.centre, np.float32(0), np.float32(1)
    score, worst, statistics, means, outlier, unfamiliar, looseness = scores
    by_fleet, spare = scratch((2, sensors + 1), np.float32), scratch(at.part[1], np.float32)
    for j in range(sensors + 1):
        by_fleet[0, j], by_fleet[1, j] = one / fleet[j], one
    inputs = scratch((Statistic.T2.value + 1, columns), np.float32)
    # Of a limit: by sensor, the largest so far; and those of T².
    shares, t2_shares = scratch(columns, np.float32), scratch(2, np.float32)
    shrink, ranks = scratch(sensors, np.float32), scratch(sensors, np.float32)
    most, loudest = scratch(centre.shape, np.float32), scratch(centre.shape, np.float32)
    per_width = scratch(centre.shape, np.float32)
    for chart in range(charts):
        clipped = limits.statistic[chart] == Statistic.CLIPPED_SQUARE.value
        for j in range(columns):
            width = limits.width[chart, j]
            most[chart, j], per_width[chart, j] = centre[chart, j] + np.float32(p.WINDUP) * width, one / width
            spike = np.float32(p.SPIKE) * (centre[chart, j] + width)
            loudest[chart, j] = spike * spike if clipped else np.inf
    conditions = False
    for j in range(sensors):
        conditions |= limits.familiar[1, j] < NO_LIMIT / 2
    for row in range(rows):
        if reason[row]:
            continue
        [state] = state_of(states, slots, row, at.part, spare)
        seen, tolerance, warm = trace[row % len(trace)], valid.tolerance[row], temporal.complete[row]
        reading, blamed = temporal.readings[row], state[at.blamed :]

        # What each chart averages, made smaller wherever limits are looser.
        if conditions:
            looseness[row], unfamiliar[row] = _looseness(limits.familiar, reading, tolerance)
        by_conditions, own = one / looseness[row], valid.baseline_rows[row]
        by_sensor = by_fleet[int(own > 0)]
        by_baseline = np.float32((1 + p.BASELINE_ALLOWANCE / own) ** -0.5 if own else 1)
        for j in range(sensors):
            shrink[j] = by_conditions * by_sensor[j]
            inputs[Statistic.STUDENTIZED.value, j] = by_baseline * by_sensor[j] * local.studentized[row, j]
        for j in range(sensors):
            inputs[Statistic.RESIDUAL.value, j] = shrink[j] * local.static[row, j]
        for j in range(sensors):
            level = shrink[j] * reading[j]
            inputs[Statistic.LEVEL.value, j] = zero if tolerance[j] == np.float32(np.inf) else level
        for j in range(sensors):
            scale = limits.static_scale[j]
            dynamic = shrink[j] * temporal.dynamic[row, j] * (one if warm else scale)
            inputs[Statistic.SQUARE.value, j] = inputs[Statistic.CLIPPED_SQUARE.value, j] = dynamic * dynamic
        overall = by_conditions * by_sensor[sensors]
        inputs[Statistic.T2.value, 0] = overall * overall * temporal.t2[row] if warm else 0
        inputs[Statistic.T2.value, 1] = overall * overall * local.distance[row]
        for statistic in range(len(inputs) if len(limits.by_unit) > 1 else 0):
            wider, given = limits.by_unit[local.unit[row], statistic], inputs[statistic]
            for j in range(columns):
                given[j] /= wider[j] * wider[j] if statistic >= Statistic.SQUARE.value else wider[j]
        for j in range(sensors):
            static = inputs[Statistic.RESIDUAL.value, j]
            shares[j] = abs(static) / (np.float32(p.SHEWHART_MARGIN) * limits.shewhart[j])
        past_shewhart = _largest(shares) * p.SHEWHART_MARGIN > 1

        # The charts.
        t2_shares[0] = t2_shares[1] = 0
        for chart in range(charts):
            statistic, rate = limits.statistic[chart], np.float32(2 / (limits.span[chart] + 1))
            ewma, given = state[at.ewma + chart * columns :], inputs[statistic]
            if starts[row]:
                for j in range(columns):
                    ewma[j] = centre[chart, j] * centre[chart, j]
            if statistic >= Statistic.SQUARE.value:
                its_shares = t2_shares if statistic == Statistic.T2.value else shares
                for j in range(len(its_shares)):
                    square = ewma[j] + rate * (min(given[j] + TINY, loudest[chart, j]) - ewma[j])
                    seen[chart, j] = np.sqrt(max(square, TINY))
                    ewma[j] = min(square, most[chart, j] * most[chart, j])
                for j in range(len(its_shares)):
                    its_shares[j] = max(
                        its_shares[j], (seen[chart, j] - centre[chart, j]) * per_width[chart, j]
                    )
            # What a quicker chart shows plainly is not stored up in a slow one, to linger after its end.
            elif (
                statistic == Statistic.STUDENTIZED.value
                and max(_largest(shares), t2_shares[0], t2_shares[1]) > p.PLAIN_SCORE
            ):
                for j in range(columns):
                    seen[chart, j] = ewma[j] = TINY
            else:
                for j in range(columns):
                    seen[chart, j] = mean = ewma[j] + rate * (given[j] + TINY - ewma[j])
                    shares[j] = max(shares[j], abs(mean) * per_width[chart, j])
                    ewma[j] = min(max(mean, -most[chart, j]), most[chart, j])
        overall = max(_largest(shares), t2_shares[0], t2_shares[1])

        # The worst sensor. Of two that contradict each other, it is the one further from its usual level.
        for j in range(sensors):
            away = abs(reading[j])
            rank = shares[j] * (np.float32(1 / p.TIE_BREAK) + away + np.float32(p.BLAME_DEADBAND) * blamed[j])
            ranks[j], blamed[j] = -one if tolerance[j] == np.float32(np.inf) else rank, zero
        top = _largest(ranks)
        for j in range(sensors):
            if ranks[j] == top:
                worst[row], blamed[j] = j, overall > 1
                break
        culprit, top = max(worst[row], 0), np.float32(-np.inf)
        for chart in range(charts):
            share = (abs(seen[chart, culprit]) - centre[chart, culprit]) * per_width[chart, culprit]
            # A steady offset also raises the squares, so a mean that is near its limit says more.
            share *= one + (limits.statistic[chart] < Statistic.SQUARE.value)
            if share > top and limits.statistic[chart] != Statistic.T2.value:
                statistics[row], means[row], top = limits.statistic[chart], seen[chart, culprit], share
        score[row], outlier[row] = max(overall, valid.standstill[row]), worst[row] if past_shewhart else -1

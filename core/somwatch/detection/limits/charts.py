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


class Statistic(IntEnum):
    """What a chart averages, as an EWMA. The first are means, and the rest root mean squares."""

    RESIDUAL = 0  # the static one
    LEVEL = 1
    SQUARE = 2  # of the dynamic residual
    CLIPPED_SQUARE = 3  # the same, but a spike does not linger in it
    T2 = 4  # not per sensor: its two columns are the dynamic and the static one


class ControlLimits(NamedTuple):
    """A chart's score is (its statistic - centre) / width."""

    statistic: Codes  # (charts,)
    span: Doubles  # (charts,) readings
    centre: Singles  # (charts, max(sensors, 2))
    width: Singles  # the same
    shewhart: Singles  # (sensors,) the static residual that one normal reading stays within
    static_scale: Singles  # (sensors,) brings a static residual to the size of a dynamic one


class Scores(NamedTuple):
    score: Doubles  # (rows,) NaN where not judged
    worst: Codes  # (rows,) the sensor with the largest share of a limit
    outlier: Codes  # (rows,) that sensor again if the reading is past a Shewhart limit, else -1


@jit_fast
def score_charts(
    limits: ControlLimits,
    states: Singles,
    at: ChartAt,
    slots: Slots,
    residuals: Residuals,
    valid: Validated,
    reason: Codes,
    starts: Flags,
    trace: Singles,
) -> Scores:
    """The statistics are also written to `trace`, shaped (rows or 1, *limits.centre.shape)."""
    rows, sensors = valid.tolerance.shape
    charts, columns = limits.centre.shape
    result = Scores(np.full(rows, np.nan), np.full(rows, -1, np.int32), np.full(rows, -1, np.int32))
    inputs = np.zeros((Statistic.T2.value + 1, columns), np.float32)
    shares = np.zeros(columns, np.float32)
    most, loudest, per_width = np.empty((3, charts, columns), np.float32)
    for chart in range(charts):
        clipped = limits.statistic[chart] == Statistic.CLIPPED_SQUARE.value
        for j in range(columns):
            centre, width = limits.centre[chart, j], limits.width[chart, j]
            most[chart, j], per_width[chart, j] = centre + np.float32(p.WINDUP) * width, np.float32(1) / width
            spike = np.float32(p.SPIKE) * (centre + width)
            loudest[chart, j] = spike * spike if clipped else np.inf
    for row in range(rows):
        if reason[row]:
            continue
        state = state_of(states, slots, row, at.part)
        seen, tolerance, warm = trace[row % len(trace)], valid.tolerance[row], residuals.complete[row]
        farthest = np.float32(0)
        for j in range(sensors):
            dynamic = residuals.dynamic[row, j] * (np.float32(1) if warm else limits.static_scale[j])
            level = np.float32(0) if tolerance[j] == np.inf else residuals.readings[row, j]
            inputs[Statistic.RESIDUAL.value, j] = residuals.static[row, j] + TINY
            inputs[Statistic.LEVEL.value, j] = level + TINY
            inputs[Statistic.SQUARE.value, j] = dynamic * dynamic + TINY
            inputs[Statistic.CLIPPED_SQUARE.value, j] = dynamic * dynamic + TINY
            shares[j] = abs(residuals.static[row, j]) / limits.shewhart[j]
            farthest = max(farthest, shares[j])
            shares[j] /= np.float32(p.SHEWHART_MARGIN)
        inputs[Statistic.T2.value, 0] = residuals.t2[row, 0] if warm else 0
        inputs[Statistic.T2.value, 1] = residuals.t2[row, 1]

        overall = np.float32(0)
        for chart in range(charts):
            statistic, rate = limits.statistic[chart], np.float32(2 / (limits.span[chart] + 1))
            ewma, given = state[at.ewma + chart * columns :], inputs[statistic]
            if starts[row]:
                for j in range(columns):
                    ewma[j] = limits.centre[chart, j] * limits.centre[chart, j]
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

        worst, top = -1, np.float32(-1)
        for j in range(sensors):
            # Of two sensors that contradict each other, the one further from its usual level is at fault.
            away = min(abs(residuals.readings[row, j]), np.float32(p.TIE_BREAK_DEVIATIONS))
            rank = shares[j] * (np.float32(1 / p.TIE_BREAK) + away)
            if rank > top and tolerance[j] != np.inf:
                worst, top = j, rank
            overall = max(overall, shares[j])
        result.score[row], result.worst[row] = max(overall, valid.standstill[row]), worst
        result.outlier[row] = worst if farthest > 1 else -1
    return result

"""Explaining a verdict: the value expected of each sensor, the sensors most to blame, and their symptoms."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles, Slots, filled
from somwatch.detection.intrinsics import product, scratch
from somwatch.detection.limits.charts import Scores, Statistic
from somwatch.detection.normal.local_models import LocalModels
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.sensors.running import offset_at
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import SensorAt, live_line
from somwatch.detection.verdicts import BLAMED, Symptom
from somwatch.som.compiled import kernel_fast, routine_fast


class Explanation(NamedTuple):
    """Columns of Verdicts."""

    expected: Doubles
    blamed: Codes
    symptoms: Codes

    @classmethod
    def new(cls, rows: int, sensors: int) -> "Explanation":
        blamed = filled((rows, BLAMED), -1, np.int32)
        return cls(filled((rows, sensors), np.nan), blamed, np.zeros((rows, BLAMED), np.int32))


@routine_fast
def _nearest_unit(models: LocalModels, value: Singles, error: Singles, gradient: Singles) -> int:
    nearest, least = 0, np.inf
    for unit in range(len(models.mean) if len(models.mean) > 1 else 0):
        for j in range(len(value)):
            error[j] = value[j] - models.mean[unit, j]
        product(error, models.precision[unit], gradient)
        t2 = 0.0
        for j in range(len(value)):
            t2 += gradient[j] * error[j]
        if t2 < least:
            nearest, least = unit, t2
    return nearest


@routine_fast
def _first_culprit(
    worst: int, shares: Singles, reading: Singles, expected: Singles, low: Singles, high: Singles
) -> int:
    """A sensor at a usual value is not to blame for failing to read what it never has; its partner is."""
    culprit, top = worst, np.float32(0)
    for j in range(len(reading)):
        if not low[j] <= reading[j] <= high[j] or low[j] <= expected[j] <= high[j]:
            if j == worst:
                return worst
            if shares[j] > top and shares[j] > 0.5 * shares[worst]:
                culprit, top = j, shares[j]
    return culprit


@routine_fast
def _reconstruct(
    precision: Singles, variance: Singles, limit: Singles, value: Singles, gradient: Singles, blamed: Codes
) -> None:
    """Put the first of `blamed` right, then add and put right whichever is furthest off after that."""
    for rank in range(BLAMED):
        if blamed[rank] < 0:
            return
        for step in range(2 * rank + 1):
            j = blamed[rank - step % (rank + 1)]
            move = gradient[j] * variance[j]
            value[j] -= move
            for k in range(len(value)):
                gradient[k] -= move * precision[j, k]
        top = np.float32(p.STANDS_OUT)
        for j in range(len(value) if rank + 1 < BLAMED else 0):
            off = abs(gradient[j]) * np.sqrt(variance[j]) / limit[j]
            if off > top and j != blamed[0] and j != blamed[rank]:
                blamed[rank + 1], top = j, off


@kernel_fast
def explain(
    profile: Profile,
    models: LocalModels,
    shewhart: Singles,
    states: Doubles,
    at: SensorAt,
    slots: Slots,
    values: Doubles,
    valid: Validated,
    residuals: Residuals,
    scores: Scores,
    drifting: Codes,
    found: Explanation,
) -> None:
    """Sensors are blamed in abnormal and drifting rows. A wrong one also makes its partners look wrong."""
    (rows, sensors), readings, local = values.shape, residuals.temporal.readings, residuals.local
    (expected, blamed, symptoms), work = found, scratch((6, sensors), np.float32)
    value, error, limit, shares, low, high = work[0], work[1], work[2], work[3], work[4], work[5]
    gradient = scratch(models.precision.shape[2], np.float32)
    role, centre, scale = profile[:3]
    for j in range(sensors):
        low[j], high[j] = (profile.low[j] - centre[j]) / scale[j], (profile.high[j] - centre[j]) / scale[j]
    for row in range(rows):
        if np.isnan(scores.score[row]):
            continue
        wanted, worst = local.expected[row], scores.worst[row]
        explained = worst >= 0 and (scores.score[row] > 1 or drifting[row] >= 0)
        if explained:
            for j in range(sensors):
                limit[j] = np.inf if valid.tolerance[row, j] == np.inf else shewhart[j]
                value[j], shares[j] = readings[row, j], abs(local.static[row, j]) / limit[j]
            by_level = scores.statistic[row] == Statistic.LEVEL.value and shares[worst] < p.STANDS_OUT
            if not (by_level or worst == valid.past_limit[row] or worst == valid.converted[row]):
                worst = _first_culprit(worst, shares, readings[row], wanted, low, high)
            blamed[row, 0], value[worst] = worst, wanted[worst]
            unit = _nearest_unit(models, value, error, gradient)
            for j in range(sensors):
                error[j] = value[j] - models.mean[unit, j]
            product(error, models.precision[unit], gradient)
            _reconstruct(models.precision[unit], models.variance[unit], limit, value, gradient, blamed[row])
            for j in range(sensors):
                value[j] -= gradient[j] * models.variance[unit, j]
                # When the other sensors are far off too, what they imply is not normal operation.
                if not low[j] - 1 <= value[j] <= high[j] + 1 or (j == worst and by_level):
                    value[j] = models.mean[unit, j]
            wanted = value
        baseline = states[live_line(slots[row]), at.part[0] + at.baseline :]
        for j in range(sensors):
            usual = centre[j] + scale[j] * wanted[j] if role[j] < Role.COUNTER.value else np.nan
            expected[row, j] = usual + offset_at(profile.zero[j], baseline[j], usual)
        if not explained:
            continue

        for rank in range(BLAMED):
            j = blamed[row, rank]
            if j >= 0:
                symptoms[row, rank] = (
                    Symptom.HIGH.value if readings[row, j] > wanted[j] else Symptom.LOW.value
                )
        plainly = abs(readings[row, worst] - wanted[worst]) > p.PLAINLY_OFF * np.sqrt(
            models.variance[unit, worst]
        )
        if valid.past_limit[row] >= 0:
            above = values[row, worst] > profile.high_limit[worst]
            symptoms[row, 0] = Symptom.ABOVE_LIMIT.value if above else Symptom.BELOW_LIMIT.value
            expected[row, worst] = profile.high_limit[worst] if above else profile.low_limit[worst]
        elif worst == valid.converted[row]:
            symptoms[row, 0] = Symptom.LEAPT.value
        elif valid.standstill[row] >= scores.score[row]:
            symptoms[row, 0] = Symptom.STANDSTILL.value
        elif not plainly and worst == scores.worst[row]:
            lasting = Symptom.RUNNING_HIGH.value if scores.mean[row] > 0 else Symptom.RUNNING_LOW.value
            symptoms[row, 0] = (
                Symptom.UNSTEADY.value if scores.statistic[row] >= Statistic.SQUARE.value else lasting
            )

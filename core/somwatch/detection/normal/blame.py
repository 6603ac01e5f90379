"""Explaining a verdict: the value expected of each sensor, and the sensors most to blame."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles
from somwatch.detection.limits.charts import Scores
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.verdicts import BLAMED
from somwatch.som.compiled import jit_fast


@jit_fast
def explain(
    profile: Profile,
    model: Gaussian,
    shewhart: Singles,
    residuals: Residuals,
    tolerance: Singles,
    scores: Scores,
    drifting: Codes,
) -> tuple[Doubles, Codes]:
    """Expected values (rows, sensors) and blamed sensors (rows, BLAMED), for abnormal or drifting rows.

    A wrong sensor also makes its partners look wrong. So the `worst` is put right first, and the
    next to be blamed is the one that is furthest off after that.
    """
    (rows, sensors), score, worst = tolerance.shape, scores.score, scores.worst
    expected = np.full((rows, sensors), np.nan)
    blamed = np.full((rows, BLAMED), -1, np.int32)
    value = np.zeros(sensors, np.float32)
    error = np.zeros(sensors, np.float32)
    precision, deviation = model.static_precision, model.static_deviation
    role, centre, scale, low, high = profile[:5]
    for row in range(rows):
        if np.isnan(score[row]):
            continue
        for j in range(sensors):
            value[j], error[j] = residuals.readings[row, j], residuals.static[row, j]
        culprit = worst[row] if score[row] > 1 or drifting[row] >= 0 else -1
        for rank in range(BLAMED):
            if culprit < 0:
                break
            blamed[row, rank] = culprit
            for step in range(2 * rank + 1):
                j = blamed[row, rank - step % (rank + 1)]
                move = error[j] * deviation[j]
                value[j] -= move
                for k in range(sensors):
                    error[k] -= move * precision[j, k] * deviation[k]
            culprit, top = -1, np.float32(p.STANDS_OUT)
            for j in range(sensors):
                off = abs(error[j]) / shewhart[j]
                if off > top and tolerance[row, j] != np.inf:
                    unnamed = j != blamed[row, 0] and j != blamed[row, rank]
                    culprit, top = (j, off) if unnamed else (culprit, top)
        for j in range(sensors):
            wanted = centre[j] + scale[j] * (value[j] - error[j] * deviation[j])
            # When the other sensors are far off too, what they imply is not normal operation.
            if not low[j] - scale[j] <= wanted <= high[j] + scale[j]:
                wanted = centre[j]
            expected[row, j] = min(max(wanted, low[j]), high[j]) if role[j] < Role.COUNTER.value else np.nan
    return expected, blamed

"""The state of one judged row, from its score, its diagnosis and its drift."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.diagnosis.naming import Diagnosis
from somwatch.detection.limits.charts import Scores
from somwatch.detection.prognosis.progress import Drift
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT, Condition, State
from somwatch.som.compiled import routine


@routine
def overrule(row: int, valid: Validated, scores: Scores, diagnosis: Diagnosis, drift: Drift) -> None:
    """A hard limit makes a row abnormal, and so does a leap that may be real. Neither points to a fault."""
    sensor = valid.past_limit[row]
    if sensor < 0 and not scores.score[row] > 1:
        sensor = valid.converted[row]
    if sensor >= 0:
        scores.score[row] = max(scores.score[row], p.WINDUP)
        scores.worst[row] = scores.outlier[row] = sensor
        if diagnosis.fault[row] == NO_FAULT and drift.fault[row] < 0:
            diagnosis.fault[row] = UNKNOWN_FAULT


@routine
def classify(row: int, score: float, diagnosis: Diagnosis, drift: Drift) -> tuple[int, int]:
    """The condition and state of a row. A drift gives its name to `diagnosis`, in place."""
    if drift.fault[row] >= 0:
        diagnosis.fault[row] = drift.fault[row]
        if diagnosis.runner_up[row] == drift.fault[row]:
            diagnosis.confidence[row] = diagnosis.runner_up_confidence[row]
            diagnosis.runner_up[row], diagnosis.runner_up_confidence[row] = NO_FAULT, np.nan
        if not (drift.arrived[row] and score > 1):
            return Condition.DRIFT.value, State.DRIFTING.value
    if diagnosis.fault[row] >= 0:
        return Condition.FAULT.value, State.FAULT.value
    if diagnosis.fault[row] == NO_FAULT:
        return 0, State.NORMAL.value
    return Condition.UNKNOWN.value, State.UNKNOWN.value


@routine
def withhold(row: int, scores: Scores, diagnosis: Diagnosis, drift: Drift) -> None:
    """Make a judged row like one that was not."""
    diagnosis.fault[row] = diagnosis.runner_up[row] = drift.fault[row] = NO_FAULT
    scores.score[row] = diagnosis.confidence[row] = diagnosis.runner_up_confidence[row] = np.nan
    drift.progress[row] = drift.eta[0, row] = drift.eta[1, row] = drift.eta[2, row] = np.nan

"""What the verdicts on a stretch of readings say as a whole: the alarm's name and the sensors to blame."""

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.verdicts import BLAMED, NO_FAULT, PROCESS, Verdicts
from somwatch.recordings.recording import NORMAL


def standing_faults(verdicts: Verdicts, rows: slice = slice(None)) -> NDArray[np.int32]:
    """Per reading, the fault that the standing process alarm names; NO_FAULT only where there is no alarm."""
    named = verdicts.alarm_fault[rows]
    # That of a past alarm; with none, the shift gives UNKNOWN_FAULT.
    named = np.where(named == NO_FAULT, verdicts.past_condition(rows)[1], named)
    return np.where(verdicts.alarms[rows] & int(PROCESS), named, NO_FAULT)


def standing_name(verdicts: Verdicts, rows: slice) -> str:
    """The name that a process alarm bore longest, or `normal` when none stood."""
    faults = standing_faults(verdicts, rows)
    named, counts = np.unique(faults[faults != NO_FAULT], return_counts=True)
    return str(verdicts.fault_name(named[counts.argmax()])) if len(named) else NORMAL


def most_blamed(verdicts: Verdicts, rows: slice) -> list[int]:
    """The sensors blamed most often and most highly, worst first."""
    blamed = verdicts.blamed[rows]
    points = np.broadcast_to(np.arange(BLAMED, 0, -1), blamed.shape)
    totals = np.bincount(blamed[blamed >= 0], points[blamed >= 0])
    return [sensor for sensor in np.argsort(-totals, kind="stable")[:BLAMED].tolist() if totals[sensor]]

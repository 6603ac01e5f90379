"""The arrays that the detector's steps fill for a batch of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.arrays import Codes, Flags, Singles, Slots, filled
from somwatch.detection.decisions import Decisions
from somwatch.detection.diagnosis.features import FEATURES, Features
from somwatch.detection.diagnosis.naming import Diagnosis
from somwatch.detection.limits.charts import Scores
from somwatch.detection.normal.blame import Explanation
from somwatch.detection.normal.local_models import Mixture
from somwatch.detection.normal.residuals import Innovations
from somwatch.detection.prognosis.progress import Drift
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import Sizes
from somwatch.detection.timing.order import Ordered
from somwatch.detection.timing.sampling import Steps
from somwatch.detection.verdicts import NO_FAULT


class Findings(NamedTuple):
    """Each begins as a row that is not judged leaves it."""

    order: Ordered
    valid: Validated
    steps: Steps
    temporal: Innovations
    local: Mixture
    statistics: Singles  # of the charts, at the last row
    scores: Scores
    shown: Codes  # the fault whose discriminant is past its limit
    baseline: Codes
    last_features: Singles
    features: Features
    units: Slots  # of the map, that match best
    diagnosis: Diagnosis
    drift: Drift
    decisions: Decisions
    past: tuple[Flags, Codes]
    explanation: Explanation
    places: tuple[Codes, Codes, Flags]

    @classmethod
    def new(cls, rows: int, sizes: Sizes, axes: int) -> "Findings":
        sensors = sizes.sensors
        return cls(
            Ordered.new(rows),
            Validated.new(rows, sensors),
            Steps(np.zeros(rows, np.int64), np.zeros(rows, np.bool_)),
            Innovations.new(rows, sensors),
            Mixture.new(rows, sensors),
            np.zeros((1, sizes.charts, sizes.columns), np.float32),
            Scores.new(rows),
            filled(rows, NO_FAULT, np.int32),
            np.zeros(rows, np.int32),
            np.zeros((1, FEATURES * sensors), np.float32),
            Features.new(rows, axes, sizes.faults),
            np.zeros(rows, np.int64),
            Diagnosis.new(rows),
            Drift.new(rows),
            Decisions.new(rows, sensors),
            (np.zeros(rows, np.bool_), np.zeros(rows, np.int32)),
            Explanation.new(rows, sensors),
            (filled(rows, -1, np.int32), filled(rows, -1, np.int32), np.zeros(rows, np.bool_)),
        )


def _mapped(change: Callable[[NDArray[Any]], NDArray[Any]], arrays: Any) -> Any:
    if isinstance(arrays, np.ndarray):
        return change(arrays)
    return tuple.__new__(type(arrays), [_mapped(change, each) for each in arrays])


class Reusable:
    """Findings in one block of memory. Making them takes longer than judging a reading; this resets them."""

    def __init__(self, blank: Findings) -> None:
        content = bytearray()
        starts = []

        def append(array: NDArray[Any]) -> NDArray[Any]:
            starts.append(len(content))
            content.extend(array.tobytes() + bytes(-array.nbytes % 8))
            return array

        _mapped(append, blank)
        self._blank, self._block, places = bytes(content), memoryview(content), iter(starts)
        self.findings: Findings = _mapped(
            lambda array: np.ndarray(array.shape, array.dtype, self._block, next(places)), blank
        )

    def reset(self) -> None:
        self._block[:] = self._blank

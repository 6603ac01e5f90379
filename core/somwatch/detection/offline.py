"""Passing runs of history through the live kernels, one step at a time, as training needs."""

from dataclasses import dataclass

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, padded
from somwatch.detection.diagnosis.features import FEATURES, Spans, project_features
from somwatch.detection.limits.charts import ControlLimits, score_charts
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.residuals import Residuals, find_residuals
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.sensors.validation import Validated, validate
from somwatch.detection.state import Offsets, Sizes, StateLayout


@dataclass(frozen=True)
class Runs:
    """Validated readings of several runs, end to end."""

    scaled: Singles  # (rows, sensors)
    tolerance: Singles  # (rows, sensors)
    reason: Codes  # (rows,)
    starts: Flags  # (rows,)

    @classmethod
    def validate(cls, profile: Profile, values: Doubles, starts: Flags) -> "Runs":
        reason = np.zeros(len(values), dtype=np.int32)
        state, at, slots = _one_asset(values)
        valid = validate(
            profile, state.view(np.float64), at.sensor, slots, values, np.ones(len(values)), reason
        )
        return cls(valid.scaled, valid.tolerance, reason, starts)

    def __len__(self) -> int:
        return len(self.reason)

    def __getitem__(self, rows: slice | Slots) -> "Runs":
        return Runs(self.scaled[rows], self.tolerance[rows], self.reason[rows], self.starts[rows])

    @property
    def judged(self) -> Flags:
        return np.asarray(self.reason == 0)

    def residuals(self, model: Gaussian) -> Residuals:
        state, at, slots = _one_asset(self.scaled)
        return find_residuals(
            model, state, at.residual, slots, self.scaled, self.tolerance, self.reason, self.starts
        )

    def scores(self, limits: ControlLimits, residuals: Residuals, trace: Singles | None = None) -> Doubles:
        """(rows,). The charts' statistics go to `trace`, if one is given."""
        state, at, slots = _one_asset(self.scaled, len(limits.span))
        trace = np.empty((1, *limits.centre.shape), dtype=np.float32) if trace is None else trace
        valid = Validated(self.scaled, self.tolerance, np.zeros((0, 0), np.int8), np.zeros(len(self)))
        return score_charts(
            limits, state, at.chart, slots, residuals, valid, self.reason, self.starts, trace
        ).score

    def features(self, spans: Spans, residuals: Residuals, scores: Doubles) -> Singles:
        """(rows, features)."""
        state, at, slots = _one_asset(self.scaled)
        trace = np.zeros((len(self), FEATURES * self.scaled.shape[1]), dtype=np.float32)
        nowhere = padded(np.zeros((trace.shape[1], 0)))
        project_features(nowhere, spans, state, at.feature, slots, residuals, scores, self.starts, trace)
        return trace


def _one_asset(rows: Singles | Doubles, charts: int = 0) -> tuple[Singles, Offsets, Slots]:
    layout = StateLayout.of(Sizes(rows.shape[1], 0, charts))
    return layout.new(1).view(np.float32), layout.offsets, np.zeros(len(rows), dtype=np.int64)

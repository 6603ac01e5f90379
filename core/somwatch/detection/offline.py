"""Passing runs of history through the live kernels, one step at a time, as training needs."""

from dataclasses import dataclass

import numpy as np

from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, padded
from somwatch.detection.diagnosis.evidence import Discriminants, weigh_evidence
from somwatch.detection.diagnosis.features import FEATURES, Features, Spans, project_features
from somwatch.detection.limits.charts import ControlLimits, Scores, score_charts
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.local_models import LocalModels, Mixture, mix_units
from somwatch.detection.normal.residuals import Innovations, Residuals, find_innovations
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
        valid = Validated.new(*values.shape)
        validate(
            profile, state.view(np.float64), at.sensor, slots, values, np.ones(len(values)), reason, valid
        )
        return cls(valid.scaled, valid.tolerance, reason, starts)

    def __len__(self) -> int:
        return len(self.reason)

    def __getitem__(self, rows: slice | Slots) -> "Runs":
        return Runs(self.scaled[rows], self.tolerance[rows], self.reason[rows], self.starts[rows])

    @property
    def judged(self) -> Flags:
        return np.asarray(self.reason == 0)

    def innovations(self, gaussian: Gaussian) -> Innovations:
        state, at, slots = _one_asset(self.scaled)
        found = Innovations.new(*self.scaled.shape)
        find_innovations(
            gaussian, state, at.residual, slots, self.scaled, self.tolerance, self.reason, self.starts, found
        )
        return found

    def mixture(self, models: LocalModels, readings: Singles) -> Mixture:
        found = Mixture.new(*readings.shape)
        mix_units(models, readings, True, self.scaled, self.tolerance, self.reason, found)
        return found

    def residuals(self, gaussian: Gaussian, models: LocalModels) -> Residuals:
        temporal = self.innovations(gaussian)
        return Residuals(temporal, self.mixture(models, temporal.readings))

    def scores(self, limits: ControlLimits, residuals: Residuals, trace: Singles | None = None) -> Scores:
        """The charts' statistics go to `trace`, if one is given."""
        state, at, slots = _one_asset(self.scaled, len(limits.span))
        trace = np.empty((1, *limits.centre.shape), dtype=np.float32) if trace is None else trace
        valid = Validated.new(len(self), 0)._replace(scaled=self.scaled, tolerance=self.tolerance)
        fleet, scores = np.ones(self.scaled.shape[1] + 1, np.float32), Scores.new(len(self))
        score_charts(
            limits, fleet, state, at.chart, slots, residuals, valid, self.reason, self.starts, trace, scores
        )
        return scores

    def weigh(self, evidence: Discriminants, residuals: Residuals, scores: Scores) -> None:
        state, at, slots = _one_asset(self.scaled, faults=evidence.faults.max(initial=0) + 1)
        shown = np.empty(len(self), np.int32)
        weigh_evidence(
            evidence,
            state,
            at.evidence,
            slots,
            residuals,
            self.starts,
            np.zeros(len(self)),
            1.0,
            scores,
            shown,
        )

    def features(self, spans: Spans, residuals: Residuals, scores: Doubles) -> Singles:
        """(rows, features)."""
        state, at, slots = _one_asset(self.scaled)
        trace = np.zeros((len(self), FEATURES * self.scaled.shape[1]), dtype=np.float32)
        nowhere = padded(np.zeros((trace.shape[1], 0)))
        project_features(
            nowhere,
            np.zeros((0, 2, 0), np.float32),
            spans,
            state,
            at.feature,
            slots,
            residuals,
            self.tolerance,
            scores,
            self.starts,
            trace,
            Features.new(len(self), 0, 0),
        )
        return trace


def _one_asset(rows: Singles | Doubles, charts: int = 0, faults: int = 0) -> tuple[Singles, Offsets, Slots]:
    layout = StateLayout.of(Sizes(rows.shape[1], int(faults), charts))
    return layout.new(1).view(np.float32), layout.offsets, np.zeros(len(rows), dtype=np.int64)

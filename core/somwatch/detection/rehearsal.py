"""Passing runs of history through the live kernels, one step at a time, as training needs."""

from dataclasses import dataclass

import numpy as np

from somwatch.detection import behaviour, features, health, score
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, padded
from somwatch.detection.behaviour import Behaviour, Errors


@dataclass(frozen=True)
class Runs:
    """Screened readings of several runs, end to end."""

    scaled: Singles  # (rows, sensors)
    slack: Singles  # (rows, sensors)
    reason: Codes  # (rows,)
    starts: Flags  # (rows,)

    @classmethod
    def screen(cls, profile: health.Profile, values: Doubles, starts: Flags) -> "Runs":
        reason = np.zeros(len(values), dtype=np.int32)
        state = np.zeros((1, health.state_size(values.shape[1])))
        scaled, slack, _, _ = health.screen(
            profile, state, 0, _slots(values), values, np.ones(len(values)), reason
        )
        return cls(scaled, slack, reason, starts)

    def __getitem__(self, rows: slice | Slots) -> "Runs":
        return Runs(self.scaled[rows], self.slack[rows], self.reason[rows], self.starts[rows])

    def errors(self, model: Behaviour) -> Errors:
        state = self._state(behaviour.state_size(self.scaled.shape[1]))
        slots = _slots(self.scaled)
        return behaviour.find_errors(
            model, state, 0, slots, self.scaled, self.slack, self.reason, self.starts
        )

    def scores(self, limits: score.Limits, errors: Errors, trace: Singles | None = None) -> Doubles:
        """(rows,). The statistics go to `trace`, if one is given."""
        state = self._state(score.state_size(self.scaled.shape[1]))
        trace = np.empty((1, *limits.usual.shape), dtype=np.float32) if trace is None else trace
        slots = _slots(self.scaled)
        standstill = np.zeros(len(slots))
        return score.track(
            limits, state, 0, slots, errors, self.slack, self.reason, self.starts, standstill, trace
        )[0]

    def features(self, errors: Errors, scores: Doubles) -> Singles:
        """(rows, features)."""
        rows, sensors = self.scaled.shape
        trace = np.zeros((rows, features.FEATURES * sensors), dtype=np.float32)
        nowhere = padded(np.zeros((trace.shape[1], 0)))
        state = self._state(features.state_size(sensors))
        features.locate(nowhere, state, 0, _slots(self.scaled), errors, scores, self.starts, trace)
        return trace

    @staticmethod
    def _state(size: int) -> Singles:
        return np.zeros((1, size), dtype=np.float32)


def _slots(rows: Singles | Doubles) -> Slots:
    return np.zeros(len(rows), dtype=np.int64)


def running_mean(values: Singles | Doubles, starts: Flags, span: float) -> Doubles:
    """The kernels' running mean, which is a plain mean until a run is as long as its span allows."""
    result = np.empty(values.shape)
    mean, age = np.zeros(values.shape[1:]), 0
    for row, start in enumerate(starts.tolist()):
        age = 1 if start else age + 1
        result[row] = mean = mean + max(2 / (span + 1), 1 / age) * (values[row] - mean)
    return result

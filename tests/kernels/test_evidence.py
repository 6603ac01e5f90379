"""The charts along taught faults' discriminants."""

import numpy as np

from somwatch.detection import parameters as p
from tests.kernels import steps
from tests.kernels.steps import ROUNDING, assert_follows
from tests.kernels.textbook import compressed, smoothed, unpadded


def signs(static, readings):
    return np.hstack([compressed(static), np.sqrt(np.abs(static)), compressed(readings)])


class Evidence:
    def __init__(self, discriminants, of_a_fleet):
        self.faults, self.spans, self.of_a_fleet = discriminants.faults, discriminants.span, of_a_fleet
        self.weights = unpadded(discriminants.weights, len(self.faults))
        self.memory = np.zeros(len(self.faults))

    def read(self, row):
        shares = signs(row.local.static, row.temporal.readings) @ self.weights[:-1] + self.weights[-1]
        shares /= row.charts.looseness
        if row.valid.baseline_rows:
            shares /= np.sqrt(1 + p.BASELINE_ALLOWANCE / row.valid.baseline_rows)
        elif self.of_a_fleet:  # a sister's own offsets would pass for evidence
            shares *= 0

        before = 0 * self.memory if row.step.starts else self.memory
        plain = row.charts.score > p.PLAIN_EVIDENCE
        means = 0 * before if plain else np.array([*map(smoothed, before, shares, self.spans)])
        self.memory = means.clip(-p.WINDUP, p.WINDUP)
        return {
            "score": max(row.charts.score, *means),
            "shown": self.faults[means.argmax()] if means.max() > 1 and not plain else -1,
        }


def test_evidence_equals_its_twin(scene):
    detector = scene.detector
    assert_follows(scene.assets, "evidence", lambda: Evidence(detector.evidence, detector.fleet[-1] > 1))
    assert any(row.evidence.shown >= 0 for row in scene.judged())


def test_the_signs_that_training_sees_equal_their_twin():
    static, readings = np.random.default_rng(0).standard_cauchy((2, 50, 5))
    np.testing.assert_allclose(steps.signs(static, readings), signs(static, readings), ROUNDING)

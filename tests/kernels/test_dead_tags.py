"""Held values that the other sensors contradict."""

import numpy as np
import pytest

from somwatch.detection import parameters as p
from somwatch.detection.sensors.validation import Cause
from tests.feeds import skid_run, with_deadband
from tests.kernels.steps import Feed, assert_agree, on_trial, run


class HeldTags:
    def __init__(self, detector):
        profile, self.shewhart = detector.profile, detector.limits.shewhart
        self.plausible = (np.array([profile.low, profile.high]) - profile.centre) / profile.scale + [
            [-1],
            [1],
        ]
        self.value, self.first, self.doubt = np.zeros((3, len(self.shewhart)))

    def read(self, row):
        (low, high), as_sent = row.valid.band, row.held
        nearest = np.where(np.isinf(row.step.tolerance), as_sent.expected.clip(low, high), row.step.scaled)
        excess, moved = nearest - as_sent.expected, np.isfinite(row.values) & (row.values != self.value)
        new = moved & (low < high)
        self.value[new], self.first[new], self.doubt[moved] = row.values[new], excess[new], 0

        off = np.abs(excess) / as_sent.deviation
        best = off > p.BEST_EXCUSE * np.abs(as_sent.studentized).max()
        grown = np.abs(excess - self.first) > np.abs(self.first)
        evidence = np.minimum((off * best * grown - p.DOUBTED) / self.shewhart, 1)
        plausible = as_sent.expected.clip(*self.plausible) == as_sent.expected
        doubt = np.maximum(self.doubt + evidence, 1) * plausible * ((evidence > 0) | (self.doubt > 0))
        self.doubt = np.where(~moved & (low < high) & (self.doubt <= p.FROZEN_ROWS), doubt, self.doubt)
        return {
            "tolerance": np.where(self.doubt, np.inf, row.step.tolerance),
            "causes": np.where(
                row.vetted.causes, row.vetted.causes, Cause.STUCK * (self.doubt > p.FROZEN_ROWS)
            ),
        }


@pytest.mark.parametrize("fault", [None, "exchanger_fouling"])
def test_dead_tags_equal_their_twin(plant_model, fault):
    sent = with_deadband(skid_run(fault, 1200, onset=900, seed=5), of_span=True)
    sent.values[300:1000, [1, 7]] = sent.values[300, [1, 7]]
    sent.values[800:805, 1] = np.nan
    [rows], twin = (
        run(plant_model.detector, [Feed(sent.times, sent.values, None)]),
        HeldTags(plant_model.detector),
    )
    assert_agree([row.held for row in rows], [on_trial(twin, row).read(row) for row in rows])
    assert any(row.held.causes[1] and not row.vetted.causes[1] for row in rows)

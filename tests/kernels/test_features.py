"""The features that the fault map sees."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.diagnosis.features import LOUDER, QUIETER
from tests.kernels.steps import assert_follows
from tests.kernels.textbook import compressed, smoothed


def near_logarithm(variance):
    """The Box-Cox transform with a power of 1/16."""
    return 16 * ((p.VARIANCE_OFFSET + variance) ** (1 / 16) - 1)


class Features:
    def __init__(self, detector):
        self.projection, self.spans = detector.projection.astype(float), detector.spans
        self.least, self.most = detector.signatures.envelope.swapaxes(0, 1)
        self.in_episode, self.normal_rows = False, 0
        self.restart()

    def restart(self):
        self.age = self.recent = self.mean = self.square = self.dynamic_square = 0

    def read(self, row):
        abnormal, spans = row.evidence.score > 1, self.spans
        self.normal_rows = 0 if abnormal else self.normal_rows + 1
        in_episode = abnormal or (
            self.in_episode and not row.step.starts and self.normal_rows < p.EPISODE_END_ROWS
        )
        if row.step.starts or in_episode != self.in_episode:
            self.restart()
        self.in_episode, self.age = in_episode, self.age + 1

        values = np.concatenate([row.temporal.readings, row.local.static])
        self.recent = smoothed(self.recent, values, spans.feature_mean, self.age)
        self.mean = smoothed(self.mean, values, spans.feature_variance, self.age)
        self.square = smoothed(self.square, values**2, spans.feature_variance, self.age)
        self.dynamic_square = smoothed(
            self.dynamic_square, row.temporal.dynamic**2, spans.feature_variance, self.age
        )
        variances = near_logarithm(np.concatenate([self.square - self.mean**2, self.dynamic_square]))

        quieter = (variances < self.least) & np.isfinite(row.valid.tolerance).all()
        unlike = QUIETER * quieter.any(axis=1) + LOUDER * (variances > self.most).any(axis=1)
        return {
            "coordinates": np.concatenate([compressed(self.recent), variances]) @ self.projection,
            "ages": self.age,
            "unlike": unlike * (abnormal and self.age > spans.fit),
        }


def test_features_equal_their_twin(scene):
    assert_follows(scene.assets, "features", lambda: Features(scene.detector))
    assert {bits for row in scene.judged() for bits in row.features.unlike} >= {0, QUIETER, LOUDER}

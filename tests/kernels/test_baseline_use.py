"""Telling an asset that has been off since its first reading."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.limits.charts import Statistic
from somwatch.detection.normal.baselines import Baseline
from somwatch.detection.verdicts import BaselineUse
from tests.detection.plant import PERIOD, START, readings
from tests.kernels.steps import Feed, assert_agree, run


class FirstReadings:
    def __init__(self, of_a_fleet):
        self.usual = BaselineUse.FLEET if of_a_fleet else BaselineUse.NONE
        self.first, self.calm, self.proven, self.needed = [], 0, False, False

    def off_from_the_start(self, row):
        charts = row.charts
        first, now = np.mean(self.first, axis=0)[charts.worst], row.local.static[charts.worst]
        lasting = charts.statistic < Statistic.SQUARE or charts.outlier >= 0
        significant = abs(first) > 3 / np.sqrt(p.FIRST_ROWS)
        return lasting and significant and first * now > 0 and abs(first) > 0.4 * abs(now)

    def read(self, row):
        if row.valid.baseline_rows:
            return BaselineUse.OWN
        if row.valid.reason:
            return BaselineUse.NONE
        if len(self.first) < p.FIRST_ROWS and not row.step.between:
            self.first.append(row.local.static)
        if row.evidence.score > 1:
            self.calm = 0
            self.needed |= not self.proven and row.valid.past_limit < 0 and self.off_from_the_start(row)
        else:
            self.calm += 1
            self.needed &= self.calm < p.OFF_DELAY_ROWS
            self.proven |= self.calm > p.PROVING_ROWS
        return BaselineUse.NEEDED if self.needed else self.usual


def assert_twin_agrees(detector, assets):
    for rows in assets:
        twin = FirstReadings(detector.fleet[-1] > 1)
        assert_agree([row.baseline for row in rows], [{"use": twin.read(row)} for row in rows])


def test_the_use_of_baselines_equals_its_twin(scene):
    assert_twin_agrees(scene.detector, scene.assets)


def test_it_does_so_for_assets_that_are_off_at_first_and_again_later(detector):
    feeds = []
    for calm, baseline in [(80, None), (p.PROVING_ROWS + 160, None), (0, Baseline(np.zeros(8), 100))]:
        values = readings(calm + 40, calm)
        values[:20, 3] += 4
        values[-20:, 3] += 4
        feeds.append(Feed(START + PERIOD * np.arange(len(values)), values, baseline))
    assets = run(detector, feeds)
    assert_twin_agrees(detector, assets)
    assert [rows[-1].baseline.use for rows in assets] == [
        BaselineUse.NEEDED,
        BaselineUse.NONE,
        BaselineUse.OWN,
    ]

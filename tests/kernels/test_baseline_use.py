"""Telling an asset that has been off since its first reading."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.normal.baselines import Baseline
from somwatch.detection.verdicts import BaselineUse
from tests.detection.plant import PERIOD, START, readings
from tests.kernels.steps import Feed, assert_agree, run


class FirstReadings:
    def __init__(self, of_a_fleet):
        self.usual = BaselineUse.FLEET if of_a_fleet else BaselineUse.NONE
        self.first, self.calm, self.abnormal = [], 0, 0
        self.moved = self.needed = 0.0

    def add(self, row):
        now, worst = row.local.static, row.charts.worst
        if len(self.first) < p.FIRST_ROWS:
            self.first.append(now)
        first = np.mean(self.first, axis=0)
        self.moved += (np.max((now - first) ** 2) - self.moved) / p.FIRST_ROWS
        self.calm = 0 if row.evidence.score > 1 else self.calm + 1
        if self.calm:
            self.abnormal *= self.calm < p.OFF_DELAY_ROWS
            return
        off = abs(first[worst]) > 3 / np.sqrt(p.FIRST_ROWS) and abs(first[worst]) > p.AS_AT_FIRST * abs(
            now[worst]
        )
        unmoved = self.moved < 4 * np.log(2 * len(now)) + np.max(p.AS_AT_FIRST * np.abs(first)) ** 2
        self.abnormal += 1
        finding = off and unmoved and row.charts.unfamiliar < 0
        self.needed += (finding - self.needed) / min(self.abnormal, p.FIRST_ROWS)

    def read(self, row):
        if row.valid.baseline_rows:
            return BaselineUse.OWN
        if row.valid.reason:
            return BaselineUse.NONE
        if self.calm <= p.PROVING_ROWS and not row.step.between:
            self.add(row)
        needed = self.needed > 0.5 and self.calm < p.OFF_DELAY_ROWS and row.valid.past_limit < 0
        return BaselineUse.NEEDED if needed and len(self.first) > 1 else self.usual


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

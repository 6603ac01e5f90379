"""Expected values, the sensors to blame, and their symptoms."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.limits.charts import Statistic
from somwatch.detection.verdicts import BLAMED, Symptom
from tests.kernels.steps import ROUNDING, assert_agree
from tests.kernels.textbook import units_of


class Blame:
    def __init__(self, detector, baseline):
        self.profile = profile = detector.profile
        self.units, self.shewhart = units_of(detector.models), detector.limits.shewhart
        self.offset = baseline.offset if baseline else 0
        self.low, self.high = ((end - profile.centre) / profile.scale for end in (profile.low, profile.high))

    def as_read(self, scaled):
        values = self.profile.centre + self.profile.scale * scaled
        return np.where(np.abs(values) < self.profile.zero, values, values + self.offset)

    def usual(self, values, margin=0):
        return (self.low - margin <= values) & (values <= self.high + margin)

    def first_culprit(self, row, shares):
        """A sensor at a usual value, of which an unusual one is expected, passes the blame on."""
        worst, excused = (
            row.decision.worst,
            self.usual(row.temporal.readings) & ~self.usual(row.local.expected),
        )
        others = np.where(excused, 0, shares)
        return others.argmax() if excused[worst] and others.max() > shares[worst] / 2 else worst

    def reconstruct(self, unit, values, first, limits):
        """Put sensors right, one more in each round, until none of the rest stands out."""
        blamed, values = [first], values.copy()
        while True:
            newest_first = blamed[::-1]
            for j in newest_first + newest_first[:-1]:
                values[j] = unit.conditional_mean(values)[j]
            expected = unit.conditional_mean(values)
            shares = np.abs(values - expected) / unit.conditional_deviation / limits
            shares[blamed] = 0
            if len(blamed) == BLAMED or shares.max() <= p.STANDS_OUT:
                return blamed, expected
            blamed.append(shares.argmax())

    def read(self, row):
        profile, charts, valid, reading = self.profile, row.charts, row.valid, row.temporal.readings
        if valid.reason:
            return {"expected": np.nan * reading, "blamed": [-1] * BLAMED}
        if row.decision.score <= 1 and row.drift.fault < 0:
            return {"expected": self.as_read(row.local.expected), "blamed": [-1] * BLAMED}

        limits = np.where(np.isinf(valid.tolerance), np.inf, self.shewhart)
        shares = np.abs(row.local.static) / limits
        by_level = charts.statistic == Statistic.LEVEL and shares[row.decision.worst] < p.STANDS_OUT
        first = (
            row.decision.worst
            if by_level or row.decision.worst in (valid.past_limit, valid.converted)
            else self.first_culprit(row, shares)
        )
        mended = reading.copy()
        mended[first] = row.local.expected[first]
        unit = min(self.units, key=lambda unit: unit.t2(mended))
        blamed, scaled = self.reconstruct(unit, mended, first, limits)
        scaled = np.where(self.usual(scaled, margin=1), scaled, unit.mean)
        if by_level:
            scaled[first] = unit.mean[first]

        expected = self.as_read(scaled)
        symptoms = [Symptom.HIGH if reading[j] > scaled[j] else Symptom.LOW for j in blamed]
        plainly = abs(reading[first] - scaled[first]) > p.PLAINLY_OFF * unit.conditional_deviation[first]
        if valid.past_limit >= 0 and row.values[first] > profile.high_limit[first]:
            symptoms[0], expected[first] = Symptom.ABOVE_LIMIT, profile.high_limit[first]
        elif valid.past_limit >= 0:
            symptoms[0], expected[first] = Symptom.BELOW_LIMIT, profile.low_limit[first]
        elif first == valid.converted:
            symptoms[0] = Symptom.LEAPT
        elif valid.standstill >= row.decision.score:
            symptoms[0] = Symptom.STANDSTILL
        elif not plainly and first == row.decision.worst:
            lasting = Symptom.RUNNING_HIGH if charts.mean > 0 else Symptom.RUNNING_LOW
            symptoms[0] = Symptom.UNSTEADY if charts.statistic >= Statistic.SQUARE else lasting
        spare = BLAMED - len(blamed)
        return {"expected": expected, "blamed": blamed + [-1] * spare, "symptoms": symptoms + [0] * spare}


def test_explanations_equal_their_twin(scene):
    for rows, baseline in zip(scene.assets, scene.baselines, strict=True):
        twin = Blame(scene.detector, baseline)
        rows = [row for row in rows if row.decision.reason == row.valid.reason]
        tolerance = ROUNDING * scene.detector.profile.scale.max()
        assert_agree([row.explanation for row in rows], [twin.read(row) for row in rows], atol=tolerance)
    explanations = [row.explanation for row in scene.judged()]
    tested_apart = {Symptom.STANDSTILL, Symptom.LEAPT}
    assert {each.symptoms[0] for each in explanations} >= set(Symptom) - tested_apart
    assert any(each.blamed[-1] >= 0 for each in explanations)

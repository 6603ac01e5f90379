"""The control charts and the score."""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.limits.charts import Statistic
from tests.kernels.steps import assert_follows
from tests.kernels.textbook import smoothed


class Chart:
    """An EWMA chart of a mean or of a root mean square, with a column for each sensor."""

    def __init__(self, statistic, span, centre, width):
        columns = 2 if statistic == Statistic.T2 else None
        self.statistic, self.span = statistic, span
        self.centre, self.width = centre[:columns].astype(float), width[:columns].astype(float)
        self.of_squares = statistic >= Statistic.SQUARE
        self.restart()

    def restart(self):
        self.memory = self.centre**2 if self.of_squares else self.centre

    def add(self, values):
        most = self.centre + p.WINDUP * self.width
        if self.statistic == Statistic.CLIPPED_SQUARE:
            values = np.minimum(values, (p.SPIKE * (self.centre + self.width)) ** 2)
        mean = smoothed(self.memory, values, self.span)
        if self.of_squares:
            self.value, self.memory = np.sqrt(mean), np.minimum(mean, most**2)
        else:
            self.value, self.memory = mean, np.minimum(np.maximum(mean, -most), most)

    def empty(self):
        self.value = self.memory = 0 * self.memory

    def shares(self):
        return (np.abs(self.value) - self.centre) / self.width


class Charts:
    def __init__(self, limits, fleet):
        self.limits, self.fleet, self.last_blamed = limits, fleet.astype(float), None
        self.charts = [
            Chart(*each)
            for each in zip(limits.statistic.tolist(), limits.span, limits.centre, limits.width, strict=True)
        ]

    def read(self, row):
        limits, valid, temporal, local = self.limits, row.valid, row.temporal, row.local
        present, reading = np.isfinite(valid.tolerance), temporal.readings

        # Limits widen outside the conditions of the history, and with a short baseline or none.
        outside = present * np.abs(reading - np.clip(reading, *limits.familiar))
        looseness = (1 + p.EXTRAPOLATION * np.linalg.norm(outside)) ** 2
        if valid.baseline_rows:
            each = overall = looseness
            slow = np.sqrt(1 + p.BASELINE_ALLOWANCE / valid.baseline_rows)
        else:
            each, overall, slow = looseness * self.fleet[:-1], looseness * self.fleet[-1], self.fleet[:-1]

        dynamic = temporal.dynamic * (1 if temporal.complete else limits.static_scale)
        inputs = {
            Statistic.RESIDUAL: local.static / each,
            Statistic.LEVEL: present * reading / each,
            Statistic.STUDENTIZED: local.studentized / slow,
            Statistic.SQUARE: (dynamic / each) ** 2,
            Statistic.CLIPPED_SQUARE: (dynamic / each) ** 2,
            Statistic.T2: np.array([temporal.t2 * temporal.complete, local.distance]) / overall**2,
        }
        for statistic, wider in zip(Statistic, limits.by_unit[local.unit], strict=True):
            power = 2 if statistic >= Statistic.SQUARE else 1
            inputs[statistic] = inputs[statistic] / wider[: len(inputs[statistic])] ** power
        shewhart = np.abs(inputs[Statistic.RESIDUAL]) / limits.shewhart
        shares, t2_share = shewhart / p.SHEWHART_MARGIN, 0.0
        for chart in self.charts:
            if row.step.starts:
                chart.restart()
            if chart.statistic == Statistic.STUDENTIZED and max(shares.max(), t2_share) > p.PLAIN_SCORE:
                chart.empty()
                continue
            chart.add(inputs[chart.statistic])
            if chart.statistic == Statistic.T2:
                t2_share = max(t2_share, *chart.shares())
            else:
                shares = np.maximum(shares, chart.shares())
        score = max(shares.max(), t2_share)

        away = np.abs(reading)
        if self.last_blamed is not None:
            away[self.last_blamed] += p.BLAME_DEADBAND
        worst = np.where(present, shares * (1 + p.TIE_BREAK * away), -np.inf).argmax()
        self.last_blamed = worst if score > 1 else None
        by_sensor = [chart for chart in self.charts if chart.statistic != Statistic.T2]
        telling = max(
            by_sensor, key=lambda chart: chart.shares()[worst] * (1 + (chart.statistic < Statistic.SQUARE))
        )

        return {
            "score": max(score, valid.standstill),
            "worst": worst,
            "statistic": telling.statistic,
            "mean": telling.value[worst],
            "outlier": worst if shewhart.max() > 1 else -1,
            "unfamiliar": outside.argmax() if looseness > p.UNFAMILIAR else -1,
            "looseness": looseness,
        }


def test_the_charts_equal_their_twin(scene):
    assert_follows(scene.assets, "charts", lambda: Charts(scene.detector.limits, scene.detector.fleet))
    assert {row.charts.statistic for row in scene.judged()} == set(Statistic) - {Statistic.T2}


def test_only_judged_rows_have_a_score_and_a_place_on_the_map(scene):
    for row in (row for rows in scene.assets for row in rows):
        judged, unit, verdict = not row.valid.reason, row.diagnosis.unit, row.verdict
        assert np.isfinite(row.evidence.score) == judged
        wanted = (
            (unit, scene.detector.clusters[unit], row.decision.score > 1)
            if not row.decision.reason
            else (-1, -1, False)
        )
        assert (verdict.bmu, verdict.cluster, verdict.abnormal) == wanted

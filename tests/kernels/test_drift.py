"""Following a drift: its fault, its progress and its countdown."""

from copy import copy
from math import exp, hypot, inf, nan

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.diagnosis.features import LOUDER
from somwatch.detection.verdicts import NO_FAULT
from tests.kernels import steps
from tests.kernels.steps import ROUNDING, assert_agree
from tests.kernels.test_trend import Trend, rise_of
from tests.kernels.textbook import smoothed, unpadded

NO_DRIFT = {"fault": NO_FAULT, "progress": nan, "eta": [nan] * 3, "arrived": False}


def affine(position, matrix):
    return position @ matrix[:-1] + matrix[-1]


class Drift:
    def __init__(self, detector):
        self.paths, self.growth, self.spans = detector.paths, detector.growth, detector.spans
        self.period, faults = detector.sampling.period, len(detector.faults)
        self.direction = unpadded(self.paths.direction, faults)
        self.heading = unpadded(self.paths.heading, 2 * faults)  # each fault's path, then its start
        self.trend, self.elapsed, self.wearing = Trend(), 0.0, None
        self.recent = self.average = 0.0
        self.age = self.idle = 0
        self.follow(None)

    def follow(self, fault):
        self.fault, self.arrived = fault, False
        self.arrival, self.spread, self.had_forecast = None, 0.0, False
        self.since = self.forecast_due = 0.0

    def most_worn(self):
        shares = {None: 1.0}
        for fault in np.flatnonzero(self.growth.lead_ups >= p.ENOUGH_LEAD_UPS).tolist():
            rise = rise_of(*self.trend.blocks(fault, self.growth.noise[fault], -inf))
            shares[fault] = rise / p.CLEAR_RISE / (p.PATH_DEADBAND if fault == self.wearing else 1)
        return max(shares, key=shares.get)

    def recognise(self, row, followed, faint):
        """The fault in whose cone the average position clearly lies."""
        paths, along = self.paths, affine(self.average, self.heading)
        distance = np.sum(affine(self.average, paths.whitener) ** 2)
        noise = max(1, (self.spans.path + 1) / (2 * self.age)) * row.charts.looseness**2
        fleet = 0 * paths.fleet if row.valid.baseline_rows else paths.fleet
        chance = (len(self.average) + 5) * noise + p.FLEET_DEVIATIONS * fleet[-1]

        whitened = along * paths.allowance
        best = whitened.argmax()
        fault, far = best // 2, along[best]
        ease = p.PATH_DEADBAND if fault == followed or faint else 1
        clear = far > np.sqrt(ease * (p.CLEARLY_ALONG**2 * noise + p.FLEET_DEVIATIONS**2 * fleet[best]))
        in_cone = ease * (distance - whitened[best] ** 2) < paths.cone[fault] * whitened[best] ** 2 + chance
        if clear and in_cone and affine(self.recent, self.heading)[best] > ease * far / 2:
            return fault
        if self.wearing is not None:
            far = whitened[2 * self.wearing]
            if distance - far**2 < paths.cone[self.wearing] * far**2 + p.WEAR_ASTRAY * chance:
                return self.wearing
        return None

    def approached(self, row, followed):
        named = row.diagnosis.fault if row.diagnosis.fault >= 0 else None
        if named is not None and self.paths.noise[named]:
            return named
        if row.valid.standstill:
            return None
        faint = 1 < row.evidence.score < p.PLAIN_SCORE
        seen = self.recognise(row, followed, faint)
        if seen is None or row.features.unlike[seen] & LOUDER or not self.paths.noise[seen]:
            return None
        return seen if named is None or seen == followed or faint else None

    def forecast_again(self, has_baseline):
        growth, fault, now = self.growth, self.fault, self.trend.clock
        blocks = self.trend.blocks(fault, growth.noise[fault], self.since)
        self.arrival, self.forecast_due = None, now
        if rise_of(*blocks) <= p.SIGNIFICANT:
            return
        whole_life = len(blocks[0]) == len(self.trend.borders) - 1
        from_new = whole_life and growth.lead_ups[fault] >= p.ENOUGH_LEAD_UPS and not has_baseline
        start_spread = max(growth.start_spread[fault], 1e-3) if from_new else 1
        left, spread, stalled_for = steps.forecast(blocks, growth, fault, start_spread, self.period)
        if stalled_for:
            self.since = now - stalled_for / 2
        if left > 0 and (spread < p.WIDEST_FORECAST or left < p.SUDDEN_ROWS * self.period):
            self.arrival, self.spread, self.had_forecast = now + left, spread, True
            self.forecast_due = now + p.FORECAST_LASTS * left

    def count_down(self, progress):
        left = -inf if self.arrival is None else self.arrival - self.trend.clock
        noise = hypot(self.paths.noise[self.fault], self.growth.end_spread[self.fault])
        lapsed = self.had_forecast and self.arrival is None
        if self.arrived:
            self.arrived, self.since = progress > p.RECOVERED, self.trend.clock
        elif progress > 1 + p.SIGNIFICANT * noise or (
            left <= 0 and progress >= (1 if lapsed else p.NEARLY_THERE)
        ):
            self.arrived, self.arrival = True, None
        elif left > 0:
            return [left * exp(z * self.spread) for z in (0, -p.EARLY_DEVIATIONS, p.LATE_DEVIATIONS)]
        return [nan] * 3

    def read(self, row):
        reading, new_block = row.temporal.readings, False
        onward = not row.step.between and row.order.periods >= 0
        if onward:
            seconds = self.period if row.step.starts else row.step.elapsed - self.elapsed
            new_block = self.trend.extend(seconds, affine(reading, self.direction).tolist())
        if not row.step.between:
            self.elapsed = row.step.elapsed
        if new_block:
            self.wearing = self.most_worn()

        followed = self.fault if self.idle <= p.OFF_DELAY_ROWS else None
        self.age = 1 if row.step.starts and followed is None else self.age + 1
        self.recent = smoothed(self.recent, reading, self.spans.progress, row.features.ages)
        self.average = smoothed(self.average, reading, self.spans.path, self.age)
        fault = self.approached(row, followed)
        self.idle = self.idle + 1 if fault is None else 0
        if fault is None:
            return NO_DRIFT

        if fault != followed:
            self.follow(fault)
        news = new_block or (fault != followed and onward)
        if news and not self.arrived and self.trend.clock >= self.forecast_due:
            self.forecast_again(row.valid.baseline_rows > 0)
        progress = affine(self.recent, self.direction)[fault]
        eta = self.count_down(progress)
        sudden = self.arrived and not self.had_forecast
        testable = row.evidence.score >= p.PLAIN_SCORE and row.features.ages > self.spans.fit
        if sudden and testable and row.diagnosis.fault != fault:
            return NO_DRIFT
        return {"fault": fault, "progress": max(progress, 0), "eta": eta, "arrived": self.arrived}


def test_drifts_equal_their_twin(scene):
    for rows in scene.assets:
        twin = Drift(scene.detector)
        # A shallow copy will do: a reading between steps adds nothing to the trend.
        wanted = [
            NO_DRIFT if row.valid.reason else (copy(twin) if row.step.between else twin).read(row)
            for row in rows
        ]
        assert_agree([row.drift for row in rows], wanted, ROUNDING, ROUNDING)
    judged = scene.judged()
    assert any(row.drift.arrived for row in judged)
    assert any(row.drift.eta[0] > 0 for row in judged)
    assert any(row.drift.fault >= 0 > row.diagnosis.fault for row in judged)

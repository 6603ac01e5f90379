"""Sensor validation."""

from dataclasses import replace
from math import exp, inf, isfinite, isnan, nan
from statistics import geometric_mean
from types import SimpleNamespace

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.normal.baselines import Baseline
from somwatch.detection.sensors.profile import NEVER, Role
from somwatch.detection.sensors.units import CONVERSIONS
from somwatch.detection.sensors.validation import FARTHEST, Cause
from somwatch.detection.verdicts import Reason
from tests.detection.plant import PERIOD, START, readings
from tests.kernels.steps import Feed, assert_agree, run


def is_multiple(value, step):
    return abs(value / step - round(value / step)) < 1e-6


class Sensor:
    """`read` leaves its findings on the one value in `scaled`, `tolerance`, `finding` and the flags."""

    def __init__(self, habits, offset):
        self.habits = habits
        self.centre, self.low, self.high = habits.centre + offset, habits.low + offset, habits.high + offset
        self.judged = habits.role in (Role.MEASURED, Role.SPARSE)
        self.last, self.leapt, self.unmoved = None, False, False
        self.resumed = self.least_move = 0.0
        self.held = self.absent = self.breach = 0.0  # periods
        self.converted = False
        self.rounding, self.unproven = None, 0
        self.cause, self.recovery = Cause.NONE, 0

    def standardised(self, value):
        centre = self.habits.centre if abs(value) < self.habits.zero else self.centre
        return min(max((value - centre) / self.habits.scale, -FARTHEST), FARTHEST)

    def possible(self, value):
        return self.habits.floor <= value <= self.habits.ceiling

    def past_limit(self, value):
        return self.possible(value) and not self.habits.low_limit <= value <= self.habits.high_limit

    def near_range(self, value, ranges):
        margin = ranges * (self.high - self.low)
        return self.low - margin <= value <= self.high + margin

    def in_another_unit(self, value, last):
        match, fresh = p.WRONG_UNIT_MATCH, self.last is None and not self.converted
        if self.near_range(value, p.WRONG_UNIT_RANGES if fresh else match) or not self.near_range(
            last, match
        ):
            return False

        def fits(other, zero):
            if self.converted:
                return self.near_range(other, match)
            if fresh:
                return self.near_range(other, match) and self.low > (0 if zero else self.high / 2)
            if not zero and self.near_range(value, p.WRONG_UNIT_RANGES):
                return False
            return abs(other - last) <= match * min(self.high - self.low, inf if zero else abs(last))

        return any(
            fits(value * factor + zero, zero) or fits((value - zero) / factor, zero)
            for factor, zero in CONVERSIONS
        )

    def is_far_in_any_unit(self, value):
        others = (other for f, zero in CONVERSIONS for other in (value * f + zero, (value - zero) / f))
        far = self.habits.role == Role.MEASURED and not isnan(value) and not self.near_range(value, 1)
        return far and not any(self.near_range(other, p.WRONG_UNIT_MATCH) for other in others)

    def objection(self, value, last, upset):
        if isnan(value):
            return Cause.MISSING
        leap = abs(value - last)
        if (self.converted or (leap > self.high - self.low and not upset)) and self.in_another_unit(
            value, last
        ):
            self.converted, self.maybe_real = True, self.possible(value) and self.habits.limit_scale < NEVER
            return Cause.WRONG_UNIT
        runaway = leap > self.habits.wild and abs(value - self.centre) > p.RUNAWAY * abs(last - self.centre)
        return Cause.IMPOSSIBLE if runaway or not self.possible(value) else Cause.NONE

    def learn_rounding(self, value):
        grid, coarsest = self.habits.grid, p.COARSEST_ROUNDING * self.habits.scale
        if not is_multiple(value, grid):
            self.rounding, self.unproven = None, p.ROUNDING_PROOF
        elif value != 0 and grid <= coarsest:
            steps = [grid * 10**k for k in range(4)]
            step = max(step for step in steps if step <= coarsest and is_multiple(value, step))
            self.rounding, self.unproven = min(step, self.rounding or inf), max(self.unproven - 1, 0)

    def hold_within(self, width):
        """How many times longer it repeats in a deadband of so many deviations."""
        by_noise = exp(min((width * self.habits.scale / self.habits.noise) ** 2, 700))
        return min(by_noise, inf if width > 0.5 else 1 + p.DEADBAND_HOLD * width)

    def note_move(self, leap):
        if self.held > p.FROZEN_HOLDS * self.habits.suspect_hold * self.hold_within(leap / self.habits.scale):
            return
        reach = self.least_move / p.DEADBAND_FALL, self.least_move * p.DEADBAND_RISE
        self.least_move = np.clip(leap, *reach) if self.resumed else leap
        self.resumed = np.clip(self.resumed + (1 if self.held >= 1 else -p.UNHELD_MOVE), 0, p.MOST_RESUMED)

    def own_deadband(self, feeds):
        like_others = p.DEADBAND_MARGIN * feeds * abs(self.last)
        if self.resumed >= p.DEADBAND_PROOF:
            return self.least_move
        return min(self.least_move, like_others) if self.resumed else like_others

    def allow_for_resolution(self, deadband, unsure):
        """Sets the tolerance. Gives how many times longer it may repeat: before it is suspect, and frozen."""
        longer, patience, scale = 1, p.NEW_FEED if unsure and not deadband else 1, self.habits.scale
        if self.rounding and not self.unproven:
            self.tolerance = self.rounding / 2 / scale
            if self.unmoved and not deadband:
                patience = p.NEW_FEED
            else:
                longer = inf if self.tolerance > 0.5 else 1 + p.ROUNDED_HOLD * self.tolerance
        if (
            deadband
            and self.held >= self.habits.suspect_hold
            and (width := self.own_deadband(deadband) / scale) > 3 * self.tolerance
        ):
            self.tolerance, longer = width, max(longer, self.hold_within(width))
        return longer, patience * longer

    def read(self, value, periods, any_present, deadband, unsure, upset):
        habits = self.habits
        self.scaled, self.tolerance, self.finding = 0.0, 0.0, Cause.NONE
        self.usable = self.still = self.suspect = self.moved = self.noted = self.discredited = False
        if habits.role == Role.CONSTANT and abs(value - self.centre) > habits.scale:
            self.finding = Cause.CHANGED
        self.maybe_real, self.breaches = False, self.past_limit(value) and self.breach <= 0
        self.breach = p.OFF_DELAY_ROWS if self.past_limit(value) else self.breach - periods
        if any_present and not self.judged and (habits.low_limit, habits.high_limit) != (-NEVER, NEVER):
            self.absent = 0 if self.possible(value) else self.absent + periods
            if self.absent >= (habits.longest_gap if habits.longest_gap < NEVER else p.LONGEST_OUTAGE):
                self.finding = Cause.MISSING if isnan(value) else Cause.IMPOSSIBLE
        if not (self.judged and any_present):
            return

        last = self.centre if self.last is None else self.last
        if objection := self.objection(value, last, upset):
            self.absent += periods
            if self.absent >= habits.longest_gap:
                self.finding, self.tolerance = objection, inf
            elif habits.role == Role.SPARSE and self.last is not None:
                self.scaled = self.standardised(last)
            else:
                self.tolerance = inf
            return

        self.usable, self.absent, self.scaled = True, 0.0, self.standardised(value)
        self.converted = False
        if value == self.last:
            self.held += periods
        else:
            self.moved, self.unmoved, self.noted = True, self.last is None, self.held >= 1 or self.resumed > 0
            if self.noted:
                self.note_move(abs(value - last))
            self.last, self.held = value, 0.0
            self.leapt = self.unmoved or abs(value - last) > self.high - self.low
            self.learn_rounding(value)
        until_suspect, until_frozen = self.allow_for_resolution(deadband, unsure)
        inside = self.low <= value <= self.high
        self.still = self.held >= until_suspect * habits.suspect_hold
        self.halted = self.still and not (inside and self.unmoved)
        self.suspect = self.still and (inside or self.leapt)
        newly = self.held - periods < until_suspect * habits.suspect_hold
        self.discredited = self.suspect and newly and not inside
        if self.suspect and self.held >= until_frozen * habits.frozen_hold:
            self.finding = Cause.FROZEN if inside else Cause.STUCK

    def conclude(self, value, periods, tripped):
        if self.suspect and tripped:
            self.finding = Cause.NONE
        elif self.suspect:
            self.tolerance = inf
        if self.finding:
            self.cause, self.recovery = self.finding, p.RECOVERY_ROWS
        elif isfinite(value) and self.tolerance < inf:
            self.recovery -= periods
            if self.recovery <= 0 or self.habits.role == Role.SPARSE:
                self.cause = Cause.NONE


class Validator:
    def __init__(self, profile, baseline):
        offsets, self.baseline_rows = baseline or (np.zeros(len(profile.role)), 0)
        self.sensors = [
            Sensor(SimpleNamespace(**{name: float(of[j]) for name, of in profile._asdict().items()}), offset)
            for j, offset in enumerate(offsets.tolist())
        ]
        self.standstill = self.unchanged = 0.0  # periods
        self.deadband, self.unsure = 0.0, False

    def learn_deadband(self):
        lively = [sensor for sensor in self.sensors if sensor.habits.suspect_hold == 1]
        halted = [each.held >= p.CHANCE_HOLD and each.resumed < 1 and not each.unmoved for each in lively]
        if not any(sensor.noted for sensor in lively):
            return
        self.unsure = any(each.resumed >= 1 for each in lively) and any(each.unmoved for each in lively)
        if np.mean(halted) <= 0.5:
            widths = [each.least_move / abs(each.last) for each in lively if each.resumed >= p.DEADBAND_PROOF]
            if len(widths) >= max(p.DEADBAND_WITNESSES, p.WITNESS_SHARE * len(lively)):
                self.deadband = geometric_mean(min(width, p.WIDEST_DEADBAND) for width in widths)
            elif all(sensor.resumed < 1 for sensor in lively):
                self.deadband = 0.0

    def read(self, values, periods, reason):
        if reason:
            return {"reason": reason, "past_limit": -1, "baseline_rows": self.baseline_rows}
        pairs, periods = list(zip(self.sensors, values.tolist(), strict=True)), min(periods, 1)
        present = any(sensor.judged and isfinite(value) for sensor, value in pairs)
        upset = any(sensor.is_far_in_any_unit(value) for sensor, value in pairs)
        for sensor, value in pairs:
            sensor.read(value, periods, present, self.deadband, self.unsure, upset)
        self.learn_deadband()

        usable = [sensor for sensor in self.sensors if sensor.usable]
        holds = [sensor.held for sensor in usable if sensor.halted]
        long = sum(held >= p.CHANCE_HOLD for held in holds)
        still = len(holds) if self.standstill else max(long, len(holds) - long)
        telling = sum(sensor.still or sensor.habits.suspect_hold == 1 for sensor in usable)
        tripped = (
            still > p.MOST_SENSORS * telling and still > len(usable) / 3 and (still > 1 or len(usable) == 1)
        )
        if present:
            self.unchanged = 0.0 if any(sensor.moved for sensor in usable) else self.unchanged + periods
            tripped |= any(sensor.still for sensor in usable) and self.unchanged >= p.QUIET_ROWS
            self.standstill = self.standstill + periods if tripped else 0.0
        for sensor, value in pairs:
            sensor.conclude(value, periods, tripped)

        past_limit = [j for j, (sensor, value) in enumerate(pairs) if sensor.past_limit(value)]
        breaches = [j for j in past_limit if self.sensors[j].breaches]
        converted = [j for j, sensor in enumerate(self.sensors) if sensor.maybe_real]
        return {
            "reason": Reason.NONE if usable or past_limit or converted else Reason.NO_USABLE_SENSOR,
            "scaled": [sensor.scaled for sensor in self.sensors],
            "tolerance": [sensor.tolerance for sensor in self.sensors],
            "causes": [sensor.cause for sensor in self.sensors],
            "standstill": self.standstill / p.STANDSTILL_ROWS if present else 0.0,
            "unchanged": self.unchanged if present else 0.0,
            "discredited": any(sensor.discredited for sensor in usable),
            "past_limit": max(breaches or past_limit, default=-1),
            "breach": bool(breaches),
            "converted": max(converted, default=-1),
            "baseline_rows": self.baseline_rows,
        }


def with_every_role(profile):
    profile = profile._make(column.copy() for column in profile)
    profile.role[5:] = Role.SPARSE, Role.CONSTANT, Role.COUNTER
    profile.centre[6], profile.scale[6] = 50, 0.005
    profile.suspect_hold[4] = 5
    profile.floor[0], profile.ceiling[0], profile.high_limit[0] = 0, 100, 70
    profile.low_limit[1], profile.low_limit[7] = 30, 10
    return profile


def ailing_feed(seed, baseline=None):
    """Overlapping failures of single sensors, and trips, with readings that come early or twice."""
    random, rows = np.random.default_rng(seed), 700
    values = readings(rows, seed)
    values[np.arange(rows) % 4 != 1, 5], values[:, 6] = nan, 50
    failures = [
        lambda part: nan,
        lambda part: inf,
        lambda part: -9999,
        lambda part: part[0],
        lambda part: 80.123,
        lambda part: part * 1.8 + 32,
        lambda part: part / 10,
        lambda part: part.round(),
        lambda part: part.round(-1),
        lambda part: np.minimum(part[0] + 2.01 * np.arange(len(part)), 72.345),  # saturates
    ]
    for k in range(3 * len(failures)):
        start = random.integers(rows - 30)
        part = values[start : start + random.choice([3, 25, 30]), random.integers(5) if k < 22 else k % 8]
        part[:] = failures[k % len(failures)](part)
    values[200:240], values[400:404], values[404:408, :6] = values[200], nan, -9999
    values[500:525, 6], values[550:570, 5], values[600:605, 1:] = 51, nan, nan
    values[600:605, 0] = 50.123
    values += baseline.offset if baseline else 0
    order = np.repeat(np.arange(rows), random.choice([1, 2], rows, p=[0.95, 0.05]))
    steps = np.where(np.diff(order, prepend=-1), random.choice([1, 1, 1, 0.3, 2], len(order)), 0.2)
    steps[random.random(len(order)) < 0.02] = 0
    return Feed(START + PERIOD * steps.cumsum(), values[order], baseline)


def coarse_feed():
    """It has a deadband for a while, and freezes during it."""
    values = readings(500, 2)
    for row in range(1, 350):
        held = (np.abs(values[row] - values[row - 1]) < 0.02 * values[row - 1]) | (250 < row < 300)
        values[row, held] = values[row - 1, held]
    values[:, 3] = 50
    return Feed(START + PERIOD * np.arange(500), values)


def test_validation_equals_its_twin(detector):
    profile = with_every_role(detector.profile)._replace(zero=np.array([52, 0, 0, 0, 10, 52, 0, 0.0]))
    feeds = [
        ailing_feed(0),
        ailing_feed(1, Baseline(np.array([3, -2, 0, 10, 1, 2, 1, 0.0]), 200)),
        coarse_feed(),
    ]
    assets = run(replace(detector, profile=profile), feeds)
    for feed, rows in zip(feeds, assets, strict=True):
        twin = Validator(profile, feed.baseline)
        wanted = [twin.read(row.values, row.order.periods, row.order.reason) for row in rows]
        # Each result is worked out in double precision and rounded once.
        assert_agree([row.vetted for row in rows], wanted, rtol=np.finfo(np.float32).eps, atol=1e-12)

    valid = [row.valid for rows in assets for row in rows]
    assert {cause for each in valid for cause in each.causes} == set(Cause)
    assert any(each.standstill > 1 for each in valid)
    assert any(each.past_limit >= 0 for each in valid)
    assert any(0 < tolerance < inf for each in valid for tolerance in each.tolerance)

"""The order of readings, stops, and which readings count as a step."""

from dataclasses import replace
from math import inf, isnan, nan
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pytest

from somwatch.detection import parameters as p
from somwatch.detection.state import LINES, PAST
from somwatch.detection.timing.run_condition import parse_condition
from somwatch.detection.verdicts import Reason
from tests.detection.plant import PERIOD, START, readings
from tests.kernels.steps import ROUNDING, Feed, assert_agree, run


class Mark(NamedTuple):
    time: float
    values: list
    unmarked: int  # the most readings between it and the next


class Line:
    """The live readings, or the past ones."""

    def __init__(self, sampling):
        self.sampling = sampling
        self.readings, self.steps = [], []  # (time, values), and the seconds between them
        self.elapsed = 0.0

    @property
    def time(self):
        return self.readings[-1][0] if self.readings else nan

    @property
    def interval(self):
        return median_low(self.steps[-3:]) if self.steps else 0

    @property
    def longest_step(self):
        return max(self.sampling.gap, p.GAP_LONG_STEPS * self.interval)

    def marks(self):
        """The latest readings, then every 8th, every 64th and so on."""
        return [
            Mark(*reading, p.MARK_THINNING**level - 1)
            for level in range(p.MARK_LEVELS)
            for reading in self.readings[:: p.MARK_THINNING**level][-p.MARKS_PER_LEVEL :]
        ]

    def read(self, time, values, may_go_back):
        period, step = self.sampling.period, time - self.time
        afresh = not self.readings or (step < 0 and not may_go_back)
        starts, periods = afresh or abs(step) > self.longest_step, 1.0
        if not afresh and not isnan(step):
            burst = abs(step) < min(p.BURST_S, period / 2)
            self.steps += [] if burst else [abs(step)]
            counts = not burst or 0 < self.interval < p.EARLY * period
            if counts and not p.EARLY <= abs(step) / period <= 1 / p.EARLY:
                periods = abs(step) / period
        self.elapsed += period if afresh or isnan(step) else abs(step)
        self.readings.append((time, values))
        periods = 1.0 if starts else -periods if step < 0 else periods
        return {"reason": Reason.NONE, "starts": starts, "elapsed": self.elapsed, "periods": periods}


class Clock:
    def __init__(self, sampling):
        self.live, self.past = Line(sampling), Line(sampling)
        self.previous = self.wrong_date = 0.0
        self.before_leap, self.allowance, self.run = inf, 0, []

    def line_for(self, time, values):
        """None for a reading that was sent before."""
        previous, self.previous = self.previous, time
        follows = 0 <= time - previous <= self.live.longest_step
        for mark in self.live.marks() + self.past.marks():
            if (mark.time, mark.values) == (time, values):
                self.allowance, self.run = mark.unmarked, []
                return None
        if follows and self.allowance:
            self.allowance -= 1
            return None
        self.allowance = 0
        if time == self.live.time:
            return self.live
        if time > self.before_leap:
            self.wrong_date = self.live.time
            return self.live
        self.run = [*self.run, time] if follows else [time]
        earlier = [mark for mark in self.live.marks() if mark.time < time]
        before = max(earlier, key=lambda mark: mark.time, default=Mark(-inf, [], 0))
        lasts = time - self.run[0] >= p.SET_BACK_S and len(self.run) > before.unmarked
        lasts &= not before.unmarked or self.live.time - time >= p.LONGEST_GAP_S
        set_back = len(self.run) >= p.SET_BACK_ROWS and (before.time >= previous or lasts)
        return self.live if set_back else self.past

    def read(self, time, values):
        values, latest = sorted(values[np.isfinite(values)].tolist()), self.live.time
        line = self.line_for(time, values) if time <= latest else self.live
        if line is None:
            return {
                "reason": Reason.LATE if time < latest else Reason.REPEATED,
                "starts": False,
                "past": False,
            }
        if line is self.live:
            longest = line.longest_step
            leap = time - latest > max(longest, p.SET_BACK_S) and abs(time - self.wrong_date) > longest
            self.before_leap, self.run = latest if leap else inf, []
        return line.read(time, values, line is self.past) | {"past": line is self.past}


class Stops:
    def __init__(self, grace):
        self.grace, self.phase, self.unsure, self.started_at = grace, "running", 0, nan

    def read(self, running, order):
        """`running` is 1, 0, or -1 when missing values leave it open."""
        if order.reason:
            return {"reason": order.reason, "starts": order.starts}
        self.unsure = self.unsure + 1 if running == -1 else 0
        still_stopped = self.phase == "stopped" and running == -1 and self.unsure <= p.UNSURE_STOP_ROWS
        if running == 0 or still_stopped:
            self.phase = "stopped"
            return {"reason": Reason.NOT_RUNNING, "starts": order.starts}
        if self.phase == "running":
            return {"reason": Reason.NONE, "starts": order.starts}
        if self.phase == "stopped":
            self.phase, self.started_at = "starting", order.elapsed
        if order.elapsed < self.started_at + self.grace:
            return {"reason": Reason.STARTING_UP, "starts": True}
        self.phase = "running"
        return {"reason": Reason.NONE, "starts": True}


class Pace:
    def __init__(self, sampling):
        self.sampling, self.starting, self.since = sampling, False, 0.0
        self.period, self.last = [], None  # the readings since the last step, and its means

    def means(self):
        """And their tolerances: infinite for a sensor with no usable value."""
        scaled, tolerance = np.array([(each.scaled, each.tolerance) for each in self.period]).swapaxes(0, 1)
        usable = tolerance < inf
        count = np.maximum(usable.sum(axis=0), 1)
        means, widths = (np.where(usable, each, 0).sum(axis=0) / count for each in (scaled, tolerance))
        return means, np.where(usable.any(axis=0), widths, inf)

    def read(self, valid, starts, periods):
        if valid.reason > Reason.NO_USABLE_SENSOR:
            return {"between": False}
        if starts:
            self.starting, self.period, self.last = True, [], None
        self.since += abs(periods)
        whole = self.starting or self.since + abs(periods) / 2 >= 1
        found = {}
        if valid.reason:
            whole = whole and not self.period
        else:
            self.period.append(valid)
            scaled, tolerance = (
                self.means() if self.period[1:] or not whole else (valid.scaled, valid.tolerance)
            )
            if not whole and self.last:
                share = np.where(tolerance == inf, 0, np.where(self.last[1] == inf, 1, self.since))
                scaled = share * scaled + (1 - share) * self.last[0]
                tolerance = np.where(tolerance == inf, self.last[1], tolerance)
            long_ago = self.since * self.sampling.period > p.APART * self.sampling.gap
            apart = self.starting or long_ago or periods < 0 or valid.discredited or not whole
            found = {"starts": self.starting, "apart": apart, "scaled": scaled, "tolerance": tolerance}
            self.starting = False
        if whole:
            self.last, self.period, self.since = self.means() if self.period[1:] else None, [], 0.0
        return found | {"between": not whole}


def unruly_feed(seed, shares_times):
    """Stretches of steady readings, each after one mishap."""
    random = np.random.default_rng(seed)
    fresh, sent, now = iter(readings(4000, seed)), [], START

    def send(rows, step=PERIOD, changing=8, speed=None):
        nonlocal now
        for _ in range(rows):
            now += step * random.uniform(0.9, 1.1) if random.random() < 0.3 else step
            values = next(fresh)
            if changing < 8:
                values[changing:] = sent[-1][1][changing:]
            values[random.random(8) < 0.03] = nan
            values[: 8 * (random.random() < 0.05)] = nan
            values[7] = values[7] if speed is None else speed
            sent.append((now, values))

    send(350)
    mishaps = ["resend", "set back", "late", "wrong date", "gap", "fast", "burst", "stop"]
    for mishap in random.permutation(mishaps * 3):
        if mishap == "resend":
            first = max(0, len(sent) - random.choice([1, 5, 90, 200]))
            sent += sent[first : first + 20] + sent[max(0, first - 9) : first]
        elif mishap == "set back":
            now -= PERIOD * random.choice([2, 10.5, 80, 150.5, 300])
            send(random.choice([12, 130]))
        elif mishap == "late":
            sent += [(now - PERIOD * back, next(fresh)) for back in random.uniform(0, 5, 2)]
        elif mishap == "wrong date":
            sent.append((now + 1e6, next(fresh)))
        elif mishap == "gap":
            send(1, PERIOD * random.choice([2, 3, 30]))
        elif mishap == "fast":
            send(14, PERIOD / 7, changing=random.integers(5))
        elif mishap == "burst":
            send(4, 0 if shares_times else 0.01, changing=1)
        else:
            send(3, speed=0)
            send(random.choice([0, 4, p.UNSURE_STOP_ROWS + 2]), speed=nan)
        send(random.integers(1, 8))
    now -= 10 * p.SET_BACK_S  # to before its first reading
    send(180, 9 * PERIOD)
    return Feed(*map(np.array, zip(*sent, strict=True)))


@pytest.fixture(scope="module")
def timed(detector):
    return replace(
        detector,
        run_condition=parse_condition("s7 > 10"),
        sampling=detector.sampling._replace(grace=3 * PERIOD),
    )


@pytest.fixture(scope="module")
def assets(timed):
    untimed = Feed(np.full(20, nan), readings(20, 9))
    assets = run(timed, [unruly_feed(0, False), unruly_feed(1, True), untimed])
    for rows in assets:
        for row in rows:
            row.order.past = row.order.lines % LINES == PAST
    return assets


def by_line(assets):
    lines = [[row for row in rows if row.order.past == past] for rows in assets for past in (False, True)]
    return list(filter(None, lines))


def test_the_order_of_readings_equals_its_twin(timed, assets):
    for rows in assets:
        clock = Clock(timed.sampling)
        assert_agree([row.order for row in rows], [clock.read(row.time, row.values) for row in rows], 1e-12)
    assert {row.order.reason for rows in assets for row in rows} == {0, Reason.LATE, Reason.REPEATED}


def test_stops_equal_their_twin(timed, assets):
    for rows in by_line(assets):
        stops = Stops(timed.sampling.grace)
        assert_agree([row.stops for row in rows], [stops.read(row.stops.running, row.order) for row in rows])
    assert {row.stops.reason for row in assets[0]} >= {Reason.NOT_RUNNING, Reason.STARTING_UP}


def test_steps_equal_their_twin(timed, assets):
    for rows in by_line(assets):
        pace = Pace(timed.sampling)
        wanted = [pace.read(row.vetted, row.stops.starts, row.order.periods) for row in rows]
        assert_agree([row.step for row in rows], wanted, ROUNDING, ROUNDING)
    steps = [row.step for rows in assets for row in rows]
    assert any(step.between for step in steps)
    assert any(step.apart and not step.starts for step in steps)

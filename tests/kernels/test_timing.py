"""The order of readings, stops, and which readings count as a step."""

from dataclasses import replace
from math import inf, nan
from typing import NamedTuple

import numpy as np
import pytest

from somwatch.detection import parameters as p
from somwatch.detection.timing.run_condition import parse_condition
from somwatch.detection.verdicts import Reason
from tests.detection.plant import PERIOD, START, readings
from tests.kernels.steps import Feed, assert_agree, run


class Mark(NamedTuple):
    time: float
    values: list | None
    age: int  # in readings


def unmarked_after(age):
    """The most readings between two marks that are this old."""
    level = next(k for k in range(99) if age < p.MARKS_PER_LEVEL * p.MARK_THINNING**k)
    return p.MARK_THINNING**level - 1


class Resends:
    """Tells old readings that are sent again from new ones of a clock that was set back."""

    def __init__(self):
        self.readings = []  # all that were new, as (time, values)
        self.set_back = None  # the time and number of the first reading after the last set-back
        self.shares_times = False
        self.allowance, self.confirmed = None, False

    def marks(self):
        """The latest readings, then every 8th, every 64th and so on."""
        count = len(self.readings)
        return [
            Mark(*self.readings[number], count - 1 - number)
            for level in range(p.MARK_LEVELS)
            for number in range(0, count, p.MARK_THINNING**level)[-p.MARKS_PER_LEVEL :]
        ]

    def was_sent(self, time, values, latest, previous):
        marks = self.marks()
        at_this_time = [mark for mark in marks if mark.time == time]
        for mark in at_this_time:
            if mark.values == values:
                self.allowance, self.confirmed = unmarked_after(mark.age), True
                return True

        earlier = [mark for mark in marks if mark.time < time]
        if self.set_back and self.set_back[0] <= time:
            earlier.insert(0, Mark(self.set_back[0], None, len(self.readings) - 1 - self.set_back[1]))
        contradicts = time == latest or (at_this_time and not self.shares_times)
        if contradicts and not self.confirmed:
            self.allowance = 0
        elif self.allowance is None or (self.confirmed and time < previous):
            nearest = [max(earlier, key=lambda mark: mark.time)] if earlier else []
            age = max((mark.age for mark in nearest + at_this_time), default=0)
            self.allowance = max(self.allowance or 0, unmarked_after(age))
        if self.allowance == 0:  # it should have met a mark by now
            self.confirmed = False
            return False
        self.allowance -= 1
        return True


class Clock:
    def __init__(self, sampling):
        self.sampling, self.resends = sampling, Resends()
        self.latest = None  # the time of the last reading in order
        self.previous = nan  # and of the last of any kind
        self.before_gap = inf
        self.late = []  # rising times
        self.elapsed = 0.0

    def read(self, time, values):
        values, resends = sorted(values[np.isfinite(values)].tolist()), self.resends
        step = nan if self.latest is None else time - self.latest
        previous, self.previous = self.previous, time
        if step <= 0 and resends.was_sent(time, values, self.latest, previous):
            return {"reason": Reason.LATE if step else Reason.REPEATED, "starts": False}
        resends.readings.append((time, values))

        if step < 0:
            self.late = [*self.late, time] if time > previous else [time]
            after_wrong_date = time > self.before_gap
            if len(self.late) >= p.SET_BACK_ROWS:
                resends.set_back = self.late[0], len(resends.readings) - 1 - p.SET_BACK_ROWS
            elif not after_wrong_date:
                return {"reason": Reason.LATE, "starts": False}

        gap = step > self.sampling.gap
        starts = self.latest is None or step < 0 or gap
        self.elapsed += step if step >= 0 else self.sampling.period
        self.before_gap, self.latest, self.late = self.latest if gap else inf, time, []
        resends.shares_times |= step == 0
        resends.allowance, resends.confirmed = None, False
        return {"reason": Reason.NONE, "starts": starts, "elapsed": self.elapsed}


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
    def __init__(self, sampling, lively):
        self.sampling, self.lively = sampling, lively
        self.last_reading = self.last_step = 0.0
        self.last_values = np.zeros(len(lively))

    def read(self, values, reason, starts, elapsed):
        whole_step = {"between": False, "periods": 1.0, "apart": starts}
        if reason:
            return whole_step
        period, known = self.sampling.period, np.isfinite(values)
        changed = (known & (values != self.last_values))[self.lively]
        wait, since_step = elapsed - self.last_reading, elapsed - self.last_step
        self.last_values, self.last_reading = np.where(known, values, self.last_values), elapsed

        if starts or wait < min(p.BURST_S, period / 2):
            self.last_step = elapsed
            return whole_step
        if wait < period / 2 and since_step < p.FULL_STEP * period and changed.mean() < 1 / 3:
            return whole_step | {"between": True}
        self.last_step, periods = elapsed, since_step / period
        return {
            "between": False,
            "periods": 1.0 if 0.5 <= periods <= 1.5 else periods,
            "apart": since_step > p.APART * self.sampling.gap,
        }


def unruly_feed(seed, shares_times):
    """Stretches of steady readings, each after one mishap."""
    random = np.random.default_rng(seed)
    fresh, sent, now = iter(readings(2000, seed)), [], START

    def send(rows, step=PERIOD, changing=8, speed=None):
        nonlocal now
        for _ in range(rows):
            now += step * random.uniform(0.9, 1.1) if random.random() < 0.3 else step
            values = next(fresh)
            if changing < 8:
                values[changing:] = sent[-1][1][changing:]
            values[random.random(8) < 0.03] = nan
            values[7] = values[7] if speed is None else speed
            sent.append((now, values))

    send(150)
    mishaps = ["resend", "set back", "late", "wrong date", "gap", "fast", "burst", "stop"]
    for mishap in random.permutation(mishaps * 3):
        if mishap == "resend":
            first = max(0, len(sent) - random.choice([1, 5, 90, 200]))
            sent += sent[first : first + 20] + sent[max(0, first - 9) : first]
        elif mishap == "set back":
            now -= PERIOD * random.choice([2, 10.5, 80, 100.5])
            send(12)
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
    return Feed(*map(np.array, zip(*sent, strict=True)))


@pytest.fixture(scope="module")
def timed(detector):
    holds = np.array([1, 1, 1, 5, 1, 1, 1, 5.0])
    return replace(
        detector,
        run_condition=parse_condition("s7 > 10"),
        sampling=detector.sampling._replace(grace=3 * PERIOD),
        profile=detector.profile._replace(suspect_hold=holds),
    )


@pytest.fixture(scope="module")
def assets(timed):
    untimed = Feed(np.full(20, nan), readings(20, 9))
    return run(timed, [unruly_feed(0, False), unruly_feed(1, True), untimed])


def test_the_order_of_readings_equals_its_twin(timed, assets):
    for rows in assets:
        clock = Clock(timed.sampling)
        assert_agree([row.order for row in rows], [clock.read(row.time, row.values) for row in rows], 1e-12)
    assert {row.order.reason for rows in assets for row in rows} == {0, Reason.LATE, Reason.REPEATED}


def test_stops_equal_their_twin(timed, assets):
    for rows in assets:
        stops = Stops(timed.sampling.grace)
        assert_agree([row.stops for row in rows], [stops.read(row.stops.running, row.order) for row in rows])
    assert {row.stops.reason for row in assets[0]} >= {Reason.NOT_RUNNING, Reason.STARTING_UP}


def test_steps_equal_their_twin(timed, assets):
    for rows in assets:
        pace = Pace(timed.sampling, timed.profile.suspect_hold == 1)
        wanted = [
            pace.read(row.values, row.stops.reason, row.stops.starts, row.order.elapsed) for row in rows
        ]
        assert_agree([row.step for row in rows], wanted, 1e-12)
    steps = [row.step for rows in assets for row in rows]
    assert any(step.between for step in steps)
    assert any(step.apart and not step.starts for step in steps)

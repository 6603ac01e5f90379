"""The joining of an asset's live and past alarm conditions."""

from math import inf

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.state import LINES, PAST
from somwatch.detection.verdicts import FAULT_SHIFT, NO_FAULT, PROCESS, UNKNOWN_FAULT
from tests.detection.plant import LEAK, PERIOD, START, WEAR, readings
from tests.kernels.steps import Feed, assert_agree, run


class Joiner:
    def __init__(self):
        self.live = 0, NO_FAULT  # conditions, and the process alarm's name
        self.events = []  # [first time, last time]
        self.kind = self.unconfirmed = self.unnamed = 0
        self.fault, self.raised_at, self.live_since = 0, 0.0, inf

    def was_in_alarm(self, time, reach):
        for event in reversed(self.events[-p.EVENTS_KEPT :]):
            if event[0] - reach <= time <= event[1] + reach:
                event[:] = min(event[0], time), max(event[1], time)
                return True
        self.events.append([time, time])
        return False

    def read_past(self, time, kind, fault, reach):
        filling = self.live_since < p.OFF_DELAY_ROWS
        self.live_since = 0 if filling else inf
        self.unnamed = self.unnamed + 1 if fault == UNKNOWN_FAULT else 0
        if not kind or (self.live[0] & PROCESS and 0 < self.unnamed < p.OFF_DELAY_ROWS):
            return False
        announced = self.was_in_alarm(time, reach) or fault == self.live[1]
        announced |= filling and time < self.raised_at and fault in (self.fault, UNKNOWN_FAULT)
        if not self.kind and announced:
            return False
        if not self.kind:
            self.raised_at, self.live_since = time, 0
        self.kind, self.fault, self.unconfirmed = kind, fault, 0
        return True

    def read(self, row):
        kind, fault = row.decision.alarms & PROCESS, row.decision.alarm_fault
        step, confirmed = not row.step.between and row.order.periods != 0, False
        reach = p.SAME_EVENT_ROWS * PERIOD * max(abs(row.order.periods), 1)
        if row.order.lines % LINES == PAST:
            confirmed = self.read_past(row.time, kind, fault, reach)
        else:
            self.live, self.live_since = (row.decision.alarms, fault), self.live_since + step
            if kind and step:
                self.was_in_alarm(row.time, reach)
        self.unconfirmed += step and not confirmed
        self.kind = 0 if self.unconfirmed >= p.OFF_DELAY_ROWS else self.kind
        alarms, live_fault = self.live
        return {
            "alarms": int(alarms if alarms & PROCESS else alarms | self.kind),
            "alarm_fault": live_fault,
            "past_alarm": int(self.kind and self.kind + ((self.fault - UNKNOWN_FAULT) << FAULT_SHIFT)),
        }


def back_filled(seed):
    """Faults come and go. Half of the batches are late, in any order and either way round, and some twice."""
    random, values = np.random.default_rng(seed), readings(1600, seed)
    for start in range(60, 1600, 190):
        values[start : start + random.integers(20, 120)] += (LEAK, WEAR, -LEAK)[random.integers(3)]
    waiting, order = [], []
    for batch in np.split(np.arange(1600), 32):
        if random.random() < 0.5:
            waiting.append(batch[:: random.choice([1, -1])])
            continue
        order.append(batch)
        while waiting and random.random() < 0.6:
            order.append(waiting.pop(random.integers(len(waiting))))
        if random.random() < 0.3:
            order.append(order[random.integers(len(order))][3:])
    rows = np.concatenate(order)
    return Feed(START + PERIOD * rows, values[rows])


def test_joining_equals_its_twin(detector):
    assets = run(detector, [back_filled(seed) for seed in range(3)])
    for rows in assets:
        twin = Joiner()
        assert_agree([row.joined for row in rows], [twin.read(row) for row in rows])
    past = [row for rows in assets for row in rows if row.order.lines % LINES == PAST]
    assert {bool(row.joined.past_alarm) for row in past if row.decision.alarms & PROCESS} == {True, False}

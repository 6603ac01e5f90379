"""The joining of an asset's live and past alarm conditions."""

from math import inf

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.state import LINES, PAST
from somwatch.detection.verdicts import FAULT_SHIFT, NO_FAULT, PROCESS, STAGE_SHIFT, UNKNOWN_FAULT, Condition
from tests.detection.plant import LEAK, PERIOD, START, WEAR, readings
from tests.kernels.steps import Feed, assert_agree, run


class Joiner:
    def __init__(self):
        self.live = 0, NO_FAULT  # conditions, and the process alarm's name
        self.events, self.live_sensors = [], set()  # each is [first time, last time, sensors]
        self.kind = self.unconfirmed = self.unnamed = self.foreign = self.stage = self.alone = 0
        self.live_in_a_row = inf
        self.fault, self.raised_at, self.live_since = 0, 0.0, inf

    def sensors_told(self, time, reach):
        """Those of the event at this time, and whether there was one."""
        for event in reversed(self.events[-p.EVENTS_KEPT :]):
            if event[0] - reach <= time <= event[1] + reach:
                event[:2] = min(event[0], time), max(event[1], time)
                return event[2], True
        self.events.append([time, time, set()])
        return self.events[-1][2], False

    def read_past(self, row, kind, fault, off, reach):
        filling = self.live_since < p.OFF_DELAY_ROWS
        self.live_since = 0 if filling else inf
        self.unnamed = self.unnamed + 1 if fault == UNKNOWN_FAULT else 0
        if not kind or (self.live[0] & PROCESS and 0 < self.unnamed < p.OFF_DELAY_ROWS):
            return False
        (told, known), stands = self.sensors_told(row.time, reach), fault == self.live[1]
        further_back = filling and row.time < self.raised_at and fault in (self.fault, UNKNOWN_FAULT)
        if further_back or (stands and fault != UNKNOWN_FAULT):
            told.update(range(len(row.values)))
        elif stands:
            told |= self.live_sensors
        self.foreign = self.foreign + 1 if off - told else 0
        if not self.kind and (known or stands or further_back) and self.foreign < p.TURNING_ROWS:
            return False
        told |= off
        if not self.kind:
            self.raised_at, self.live_since = row.time, 0
        self.kind, self.fault, self.unconfirmed = kind, fault, 0
        self.stage = row.decision.alarm_stage
        return True

    def read(self, row):
        kind, fault = row.decision.alarms & PROCESS, row.decision.alarm_fault
        step, confirmed = not row.step.between and row.order.periods != 0, False
        reach, off = (
            p.SAME_EVENT_ROWS * PERIOD * max(abs(row.order.periods), 1),
            {row.decision.outlier} - {-1},
        )
        if row.order.lines % LINES == PAST:
            confirmed, self.alone = self.read_past(row, kind, fault, off, reach), self.alone + step
        else:
            self.live_in_a_row = 0 if self.alone else self.live_in_a_row + step
            self.live, self.live_since, self.alone = (row.decision.alarms, fault), self.live_since + step, 0
            if kind and step:
                (told := self.sensors_told(row.time, reach)[0]).update(off)
                self.live_sensors = set(told)
        self.unconfirmed += step and not confirmed
        self.kind = 0 if self.unconfirmed >= p.OFF_DELAY_ROWS else self.kind
        set_back = self.live_in_a_row >= p.OFF_DELAY_ROWS and not self.live[0] & Condition.SENSOR
        raised = Condition.NO_DATA | Condition.SENSOR if set_back else Condition.NO_DATA
        blind = row.decision.alarms & raised if self.alone >= p.SET_BACK_ROWS else 0
        alarms, live_fault = self.live
        code = self.kind + ((self.fault - UNKNOWN_FAULT) << FAULT_SHIFT) + (self.stage << STAGE_SHIFT)
        return {
            "alarms": int(alarms if alarms & PROCESS else alarms | self.kind) | int(blind),
            "alarm_fault": live_fault,
            "past_alarm": int(self.kind and code) + int(blind),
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

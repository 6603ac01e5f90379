"""From judged rows to states and alarms."""

from math import inf, nan

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.sensors.validation import Cause
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT, Condition, Reason, State
from tests.kernels.steps import assert_agree

KINDS = {State.DRIFTING: Condition.DRIFT, State.FAULT: Condition.FAULT, State.UNKNOWN: Condition.UNKNOWN}


def overruling(row):
    """The sensor that makes a reading abnormal by itself, or None."""
    if row.valid.past_limit >= 0:
        return row.valid.past_limit
    return row.valid.converted if row.valid.converted >= 0 and row.evidence.score <= 1 else None


def score_of(row):
    return row.evidence.score if overruling(row) is None else max(row.evidence.score, p.WINDUP)


def outlier_of(row):
    return row.charts.outlier if overruling(row) is None else overruling(row)


def diagnosis_of(row):
    """A drift gives its name to the reading."""
    found = {
        name: getattr(row.diagnosis, name)
        for name in ("fault", "confidence", "runner_up", "runner_up_confidence")
    }
    if row.drift.fault >= 0:
        found["fault"] = row.drift.fault
        if found["runner_up"] == row.drift.fault:
            found.update(
                confidence=found["runner_up_confidence"], runner_up=NO_FAULT, runner_up_confidence=nan
            )
    elif found["fault"] == NO_FAULT and overruling(row) is not None:
        found["fault"] = UNKNOWN_FAULT
    return found


def state_of(row):
    if row.valid.reason:
        return (
            State.STOPPED if row.valid.reason in (Reason.NOT_RUNNING, Reason.STARTING_UP) else State.NO_DATA
        )
    if row.drift.fault >= 0:
        return State.FAULT if row.drift.arrived and score_of(row) > 1 else State.DRIFTING
    return {NO_FAULT: State.NORMAL, UNKNOWN_FAULT: State.UNKNOWN}.get(diagnosis_of(row)["fault"], State.FAULT)


class Course:
    """One stage of an alarm. Sizes are residuals over their Shewhart limits."""

    def __init__(self, worsenings):
        self.worsenings, self.settled, self.peak = worsenings, False, 0.0
        self.rows = self.steady = self.worse = self.easing = self.renamings = self.within = self.highest = 0

    def worsens(self, sizes, explained, outlier, calm):
        before, highest = self.peak + 0 * sizes, self.highest
        self.rows += not self.settled
        factor = p.MUCH_WORSE ** np.where((before > 1) & (self.worsenings > 0), 2, 1)
        excess = sizes / np.maximum(factor * before, 1)
        self.rising = excess.argmax() if excess.max() > 1 else None
        beyond = outlier and self.rows > p.TURNING_ROWS and excess.max() > 1
        if not (self.settled or beyond):
            self.peak = np.maximum(before, sizes)
        elif explained:
            expected = sizes if explained == Condition.DRIFT else np.minimum(sizes, highest)
            self.peak = before + np.maximum(expected - before, 0) / p.SETTLING_ROWS
        self.within = np.where(sizes > 1, 0, self.within + 1)
        self.peak = np.where(self.within >= p.LONGEST_SETTLING, np.minimum(self.peak, 1), self.peak)
        self.highest = max(highest, self.peak.max())

        self.easing = self.easing + 1 if calm or p.MUCH_WORSE * max(sizes.max(), 1) < highest else 0
        self.steady = 0 if (sizes > np.maximum(p.STILL_GROWING * before, 1)).any() else self.steady + 1
        self.settled |= self.steady >= p.SETTLING_ROWS or self.rows >= p.LONGEST_SETTLING
        self.worse = self.worse + 1 if beyond else max(self.worse - 1, 0)
        return self.worse >= p.TURNING_ROWS


class Alarms:
    def __init__(self, margin, shewhart):
        self.shewhart, self.course = shewhart, Course(0)
        self.margin, self.most = margin, p.MOST_SENSORS * len(shewhart)
        self.kind = self.fault = self.culprit = None  # of the standing process alarm
        self.on_delay, self.mean_score, self.joined = 0.0, 0.0, None
        self.calm = self.blind = self.conditions = 0
        self.proposals = []  # the same new name, from successive readings

    def too_few(self, row):
        return row.valid.tolerance.tolist().count(inf) > self.most

    def is_renamed(self, kind, fault):
        if fault == self.fault and kind in (self.kind, Condition.DRIFT):
            self.proposals = []
            return False
        self.proposals = [each for each in self.proposals if each == (kind, fault)] + [(kind, fault)]
        if self.fault in (fault, UNKNOWN_FAULT):
            wait = p.SHARPENING_ROWS
        elif (self.kind, kind) == (Condition.FAULT, Condition.DRIFT):
            wait = p.ON_DELAY_ROWS
        else:
            wait = p.RENAMING_ROWS
        return len(self.proposals) >= wait * (1 + self.course.renamings * (kind != Condition.FAULT)) ** 2

    def follow(self, row, kind, fault, fading):
        course, in_fault = self.course, self.kind == Condition.FAULT
        explained = self.kind if 0 <= fault == self.fault else None
        sizes = np.abs(row.local.static) / self.shewhart
        worse = course.worsens(sizes, explained, outlier_of(row) >= 0, self.calm > 0) or row.valid.breach
        if worse:
            self.worsened = -1 if row.valid.breach else course.rising
        established = course.settled or course.worsenings or course.easing
        lagging = in_fault and kind != Condition.FAULT and established and course.easing < p.LONGEST_RECOVERY
        renamed = kind and not fading and not lagging and self.is_renamed(kind, fault)
        if worse or (renamed and in_fault and course.easing >= p.TURNING_ROWS):
            self.course = Course(course.worsenings + 1)
        elif renamed and kind == Condition.FAULT:
            self.course = Course(course.worsenings)
        elif renamed:
            course.renamings += 1
        if renamed or (worse and kind and not explained):
            self.joined = self.joined or (worse and in_fault and course.easing < p.TURNING_ROWS)
            self.kind, self.fault, self.proposals = kind, fault, []
        self.joined = self.joined and not (row.diagnosis.as_taught and fault == self.fault)

    def count(self, row, kind, fault):
        score, outlier = score_of(row), outlier_of(row)
        serious = score > self.margin or kind == Condition.DRIFT
        if outlier >= 0:
            self.on_delay, self.culprit = min(self.on_delay + 1 / p.OUTLIER_DELAY_ROWS, 1), outlier
        else:
            change = 1 / p.ON_DELAY_ROWS if serious else -1 / p.FORGETTING_ROWS
            self.on_delay = np.clip(self.on_delay + change, 0, 1)
            self.culprit = self.culprit if self.kind else None
        losses = Cause.MISSING, Cause.IMPOSSIBLE, Cause.WRONG_UNIT
        lost = self.culprit is not None and row.valid.causes[self.culprit] in losses
        calm = not kind and score < p.DEADBAND_SCORE and not lost and not self.too_few(row)
        self.calm = self.calm + 1 if calm else 0

        fading = kind == Condition.UNKNOWN and score < p.FALLING * self.mean_score
        if not self.kind:
            if (serious and self.on_delay > 0.999) or row.valid.past_limit >= 0:
                self.kind, self.fault, self.proposals, self.course = kind, fault, [], Course(0)
                self.joined, self.worsened = None, -1
        elif self.calm >= p.OFF_DELAY_ROWS:
            self.kind = None
        else:
            self.follow(row, kind, fault, fading)
        self.mean_score += (min(score, p.WINDUP) - self.mean_score) / p.RENAMING_ROWS

    def read(self, row):
        was_settled = self.course.settled
        state, reason, failed = state_of(row), row.valid.reason, [False] * len(row.values)
        if state == State.STOPPED:
            self.kind = self.kind if self.kind == Condition.DRIFT else None
            self.conditions, self.on_delay, self.blind = self.kind or 0, 0.0, 0
            self.joined = None
        elif reason in (Reason.NONE, Reason.NO_USABLE_SENSOR):
            self.blind = self.blind + (not row.step.between) if reason else 0
            unchanged = row.valid.unchanged if row.valid.standstill and not reason else 0
            stale, dead = unchanged >= 1 and outlier_of(row) < 0, unchanged >= p.STANDSTILL_ROWS
            if not reason and (row.valid.past_limit >= 0 or not (row.step.between or stale)):
                self.count(row, KINDS.get(state), diagnosis_of(row)["fault"])
            if dead and not self.kind:
                state, reason = State.NO_DATA, Reason.FROZEN
            elif state == State.NORMAL and self.too_few(row):
                state, reason = State.NO_DATA, Reason.TOO_FEW_SENSORS
            fault_first = self.kind and not self.conditions & Condition.SENSOR
            excused = (Cause.NONE, Cause.STUCK) if fault_first else (Cause.NONE,)
            failed = [cause not in excused for cause in row.valid.causes.tolist()]
            self.conditions = self.kind or 0
            self.conditions |= Condition.SENSOR if any(failed) else 0
            self.conditions |= (
                Condition.NO_DATA if self.blind >= p.BLIND_ROWS or dead or sum(failed) > self.most else 0
            )
        return {
            "state": state,
            "reason": reason,
            "alarms": self.conditions,
            "alarm_fault": self.fault if self.kind else NO_FAULT,
            "alarm_stage": self.course.worsenings if self.kind else 0,
            "alarm_settles": bool(self.kind and self.course.settled > was_settled),
            "alarm_sensor": self.worsened if self.kind else -1,
            "alarm_joined": bool(self.kind and self.joined),
            "recovering": self.kind in (Condition.FAULT, Condition.UNKNOWN)
            and p.TURNING_ROWS <= self.course.easing < p.LONGEST_RECOVERY
            and not row.valid.standstill
            and row.valid.past_limit < 0
            and state != State.FAULT,
            "faulty_sensor": failed.index(True) if any(failed) else -1,
            "failed": failed,
        }


def test_states_and_alarms_equal_their_twin(scene):
    for rows in scene.assets:
        twin = Alarms(scene.detector.margin, scene.detector.limits.shewhart)
        assert_agree([row.decision for row in rows], [twin.read(row) for row in rows])
        rows = [row for row in rows if row.decision.reason == row.valid.reason]
        assert_agree([row.verdict for row in rows], [diagnosis_of(row) for row in rows])
    decisions = [row.decision for rows in scene.assets for row in rows]
    assert any(each.alarm_stage for each in decisions)
    parts = "alarms", "alarm_fault", "alarm_stage", "alarm_settles", "alarm_joined"
    keys = {
        (each.standing, (*(getattr(each, part) for part in parts), *each.failed))
        for each in decisions
        if each.alarms
    }
    assert len(keys) == len(dict(keys)) == len({conditions for _, conditions in keys})
    assert all(bool(each.standing) == bool(each.alarms) for each in decisions)
    assert any(each.recovering for each in decisions)
    assert {each.state for each in decisions} == set(State)
    assert {kind for each in decisions for kind in Condition(each.alarms)} == set(Condition)

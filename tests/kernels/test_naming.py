"""Naming the fault of an abnormal reading."""

from dataclasses import replace
from math import exp, inf, log, nan

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.diagnosis.features import QUIETER
from somwatch.detection.verdicts import NO_FAULT, UNKNOWN_FAULT
from tests.detection.plant import LEAK, PERIOD, START, with_fault
from tests.kernels.steps import Feed, assert_follows, run
from tests.kernels.textbook import smoothed

NO_NAME = {
    "fault": NO_FAULT,
    "as_taught": False,
    "confidence": nan,
    "runner_up": NO_FAULT,
    "runner_up_confidence": nan,
}


class Candidate:
    def __init__(self, fault):
        self.fault, self.rows, self.wins = fault, 0, 0
        self.fault_mse = self.normal_mse = self.cost = 0.0

    @property
    def confirmed(self):
        return self.wins >= p.CONFIRMING_ROWS

    def explains(self, row, signatures, span):
        """Add a reading to the record of residuals under this fault's Gaussian, and judge that record."""
        temporal, fault, sensors = row.temporal, self.fault, len(row.values)
        matrix = (signatures.dynamic if temporal.complete else signatures.static)[fault]
        residuals = np.append(temporal.readings, temporal.lagged if temporal.complete else 1) @ matrix
        for missing in np.flatnonzero(np.isinf(row.valid.tolerance)):
            effect = matrix[missing:-1:sensors].sum(axis=0)
            residuals = residuals - effect * (effect @ residuals) / (effect @ effect)
        squares = np.where(np.isinf(row.valid.tolerance), 0, residuals[:sensors] ** 2)
        cost = sensors * log(1 + squares.mean()) + float(
            signatures.log_deviation[fault, 1 - temporal.complete]
        )
        self.rows += 1
        self.fault_mse = smoothed(self.fault_mse, squares, span, self.rows)
        self.normal_mse = smoothed(self.normal_mse, temporal.dynamic**2, span, self.rows)
        self.cost = smoothed(self.cost, cost, span, self.rows)

        left, whole, unlike = self.fault_mse.max(), self.normal_mse.max(), row.features.unlike[fault]
        if unlike & QUIETER or (unlike and left > p.BEYOND_DOUBT * whole):
            return False
        limit = signatures.limit[fault] * (1 + p.YOUNG_FIT / self.rows)
        as_taught = left < limit and left < p.MOST_UNEXPLAINED * whole + 1
        grown = self.confirmed and left < p.GROWN_UNEXPLAINED * whole
        return as_taught or grown or left < p.NEARLY_ALL_EXPLAINED * whole


class Naming:
    def __init__(self, signatures, spans):
        self.signatures, self.spans = signatures, spans
        self.candidates, self.votes, self.voted = [], 0.0, 0

    def vote(self, unit):
        self.voted += 1
        self.votes = smoothed(
            self.votes, self.signatures.votes[unit].astype(float), self.spans.vote, self.voted
        )

        def standing(candidate):
            return self.votes[candidate.fault] + 0.5 * candidate.confirmed

        listed = [candidate.fault for candidate in self.candidates]
        waiting = [f for f in np.argsort(-self.votes, kind="stable") if f not in listed and self.votes[f] > 0]
        for fault in waiting[: p.CANDIDATES if self.voted == 1 else 1]:
            if len(self.candidates) < p.CANDIDATES:
                self.candidates.append(Candidate(fault))
            elif self.votes[fault] > standing(weakest := min(self.candidates, key=standing)):
                self.candidates[self.candidates.index(weakest)] = Candidate(fault)

    def contest(self, row, holder, tripped):
        """The winner or None, and each candidate's log posterior. `holder` is the confirmed one."""
        posterior = {each: log(self.votes[each.fault] + 1e-9) for each in self.candidates}
        rivals = [each for each in self.candidates if each is not holder]
        holds = holder and (tripped or holder.explains(row, self.signatures, self.spans.fit))
        if holds and (tripped or self.votes[holder.fault] > p.DECISIVE_VOTE):
            for rival in rivals:
                rival.rows = 0
            return holder, posterior
        fitting = [rival for rival in rivals if rival.explains(row, self.signatures, self.spans.fit)]
        eligible = [holder] * bool(holds) + [
            each for each in fitting if self.votes[each.fault] >= p.LEAST_VOTE
        ]
        for each in self.candidates:
            posterior[each] += (each is holder) - each.cost / p.VOTE_WEIGHT
        return max(eligible, key=posterior.get, default=None), posterior

    def plausible(self, fault):
        """Whether a fault that its discriminant shows leaves little enough unexplained."""
        tested = [each for each in self.candidates if each.rows]
        whole = max(each.normal_mse.max() for each in tested)
        left = min((each.fault_mse.max() for each in tested if each.fault == fault), default=inf)
        return (
            min(left, whole) < p.LOOSE_FIT * self.signatures.limit[fault] or left < p.MOST_UNEXPLAINED * whole
        )

    def read(self, row):
        if row.features.ages == 1:
            self.candidates, self.voted = [], 0
        if row.evidence.score <= 1:
            return NO_NAME
        found, shown = NO_NAME | {"fault": UNKNOWN_FAULT}, row.evidence.shown
        holder = next((each for each in self.candidates if each.confirmed), None)
        if row.valid.standstill > 1 and not holder and shown < 0:
            return found
        tripped = bool(holder) and row.valid.standstill > 0
        if not tripped:
            self.vote(row.diagnosis.unit)
        winner, posterior = self.contest(row, holder, tripped)

        if winner:
            winner.wins += 1
            found["as_taught"] = winner.fault_mse.max() < self.signatures.limit[winner.fault]
        losers = [each for each in self.candidates if each is not winner]
        for each in losers:
            if each is not holder or (winner and winner.confirmed):
                each.wins = 0

        # No candidate counts as likelier than the winner.
        top = posterior[winner] if winner else max(posterior.values())
        odds = {each: exp(min(value - top, 0)) for each, value in posterior.items()}
        if not winner and shown >= 0 and self.plausible(shown):
            return NO_NAME | {"fault": shown, "confidence": 1.0}
        if winner:
            found |= {"fault": winner.fault, "confidence": odds[winner] / sum(odds.values())}
        if second := max(losers, key=posterior.get, default=None):
            found |= {"runner_up": second.fault, "runner_up_confidence": odds[second] / sum(odds.values())}
        return found


def test_naming_equals_its_twin(scene):
    detector = scene.detector
    assert_follows(scene.assets, "diagnosis", lambda: Naming(detector.signatures, detector.spans))
    assert len(detector.faults) > p.CANDIDATES
    assert {row.diagnosis.fault for row in scene.judged()} == {
        UNKNOWN_FAULT,
        NO_FAULT,
        *range(len(detector.faults)),
    }


def test_it_does_so_for_a_fault_that_outgrows_what_was_taught(detector):
    envelope = detector.signatures.envelope.copy()
    envelope[:, 0], envelope[:, 1] = -inf, inf  # so that the fit alone decides
    detector = replace(detector, signatures=detector.signatures._replace(envelope=envelope))
    values = with_fault(LEAK, np.ones(200), 0)
    values[:, 7] += np.interp(np.arange(200), [30, 200], [0, 3]) * (-1) ** np.arange(200)
    assets = run(detector, [Feed(START + PERIOD * np.arange(200), values)])
    assert_follows(assets, "diagnosis", lambda: Naming(detector.signatures, detector.spans))

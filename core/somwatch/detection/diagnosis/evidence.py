"""Taught faults as evidence: a chart along each fault's own direction sees what is too faint for the rest."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import TINY, Codes, Doubles, Flags, Singles, Slots
from somwatch.detection.diagnosis.features import compress
from somwatch.detection.intrinsics import product, scratch
from somwatch.detection.limits.charts import Scores
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.state import EvidenceAt, state_of
from somwatch.som.compiled import kernel_fast, routine_fast

SIGNS = 3  # per sensor: its static residual, the size of that, and its level


class Discriminants(NamedTuple):
    """A linear discriminant for each fault that has earned one."""

    faults: Codes  # (charts,)
    span: Doubles  # (charts,) readings
    weights: Singles  # (SIGNS * sensors + 1, charts), padded: from [signs, 1] to a share of the limit


@routine_fast
def write_signs(static: Singles, readings: Singles, signs: Singles) -> None:
    sensors = len(static)
    sizes, levels = signs[sensors:], signs[2 * sensors :]
    for j in range(sensors):
        signs[j], sizes[j], levels[j] = compress(static[j]), np.sqrt(abs(static[j])), compress(readings[j])


@kernel_fast
def weigh_evidence(
    evidence: Discriminants,
    states: Singles,
    at: EvidenceAt,
    slots: Slots,
    residuals: Residuals,
    starts: Flags,
    baseline_rows: Doubles,
    fleet: float,
    scores: Scores,
    shown: Codes,
) -> None:
    """Raise each score to the top share of a discriminant's limit. `shown` gets a fault that passes it."""
    signs, spare = scratch(len(evidence.weights), np.float32), scratch(at.part[1], np.float32)
    signs[-1] = 1
    shares = scratch(evidence.weights.shape[1], np.float32)
    for row in range(len(slots)):
        if np.isnan(scores.score[row]) or not len(evidence.faults):
            continue
        [state] = state_of(states, slots, row, at.part, spare)
        write_signs(residuals.local.static[row], residuals.temporal.readings[row], signs)
        product(signs, evidence.weights, shares)
        looseness = scores.looseness[row] * (
            np.sqrt(1 + p.BASELINE_ALLOWANCE / baseline_rows[row])
            if baseline_rows[row]
            else (np.inf if fleet > 1 else 1.0)
        )
        plain, top = scores.score[row] > p.PLAIN_EVIDENCE, np.float32(1)
        for chart in range(len(evidence.faults)):
            own = at.ewma + evidence.faults[chart]
            before = 0.0 if starts[row] else state[own]
            mean = before + 2 / (evidence.span[chart] + 1) * (shares[chart] / looseness - before) + TINY
            mean = TINY if plain else mean
            state[own] = min(max(mean, -p.WINDUP), p.WINDUP)
            scores.score[row] = max(scores.score[row], mean)
            if mean > top and not plain:
                shown[row], top = evidence.faults[chart], mean

"""Learning a discriminant for each faint fault. It is kept only if held-out time bears it out."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles, padded
from somwatch.detection.diagnosis.evidence import SIGNS, Discriminants, write_signs
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.limits.learning import span_allowance
from somwatch.detection.normal.learning import Normal
from somwatch.detection.normal.operating_map import held_out_models
from somwatch.detection.series import ewma, independent_samples
from somwatch.som.compiled import kernel


class _Folds(NamedTuple):
    """One label's averaged signs in blocks of time, with the mean and covariance of all but each block."""

    blocks: list[Doubles]
    means: Doubles  # the last is of all blocks
    covariances: Doubles

    @classmethod
    def of(cls, examples: Examples, signs: Singles, span: float, count: int) -> "_Folds":
        rows = ewma(signs * examples.labelled[:, None], examples.runs.starts, span, settled=True)
        parts = np.array_split(rows[examples.labelled], count)
        sizes = np.array([*map(len, parts), 0])[:, None]
        sums = np.array([part.sum(axis=0) for part in (*parts, rows[:0])])
        squares = np.array([part.T @ part for part in (*parts, rows[:0])])
        means = (sums.sum(axis=0) - sums) / (sizes.sum() - sizes)
        squares = (squares.sum(axis=0) - squares) / (sizes.sum() - sizes)[:, None]
        return cls(parts, means, squares - means[:, :, None] * means[:, None])


def learn_evidence(
    normal: Normal, watched: Flags, healthy: Examples, faulty: Sequence[Examples]
) -> Discriminants:
    """`watched` marks the sensors whose levels may count. A condition's would only learn the day."""
    sensors = len(watched)
    faint = {
        fault: examples
        for fault, examples in enumerate(faulty)
        if examples.labelled.sum() >= p.EVIDENCE_ROWS
        and np.mean(examples.scores[examples.labelled] > 1) < p.FAINT
    }
    best: dict[int, tuple[float, float, Doubles]] = {}  # by fault: the held-out share found, span, weights
    if faint:
        usual = _signs(_held_out_residuals(normal, healthy), healthy.residuals.temporal.readings)
        centre, single = usual[healthy.labelled].mean(axis=0), np.cov(usual[healthy.labelled], rowvar=False)
        choices = np.flatnonzero(watched), np.flatnonzero(np.tile(watched, SIGNS))  # residuals alone, or all
        for columns, span in product(choices, p.EVIDENCE_SPANS):
            normal_folds = _Folds.of(healthy, (usual - centre)[:, columns], span, p.BLOCKS)
            for fault, examples in faint.items():
                signs = _signs(examples.residuals.local.static, examples.residuals.temporal.readings)
                fault_folds = _Folds.of(examples, (signs - centre)[:, columns], span, p.FAULT_BLOCKS)
                found, own = _cross_validate(
                    normal_folds, fault_folds, single[np.ix_(columns, columns)], span
                )
                if found > (best[fault][0] if fault in best else p.BORNE_OUT):
                    weights = np.zeros(SIGNS * sensors + 1)
                    weights[columns], weights[-1] = own, -own @ centre[columns]
                    best[fault] = found, span, weights
    return Discriminants(
        np.array(list(best), dtype=np.int32),
        np.array([span for _, span, _ in best.values()], dtype=np.float64),
        padded(np.reshape([weights for *_, weights in best.values()], (-1, SIGNS * sensors + 1)).T),
    )


def _cross_validate(healthy: _Folds, faulty: _Folds, single: Doubles, span: float) -> tuple[float, Doubles]:
    """The share of the fault's held-out rows that pass the limit, and weights that put the limit at 1.

    `single` is the covariance of the signs of single normal readings.
    """
    white = single / span  # what their averages would have, if readings were independent

    def discriminant(without_normal: int, without_fault: int) -> Doubles:
        covariance = (
            healthy.covariances[without_normal] + p.FAULT_VARIATION * faulty.covariances[without_fault]
        )
        covariance = (
            covariance
            + np.diag(p.EVIDENCE_SHRINKAGE * np.diag(covariance + white) + 1e-6)
            + p.EVIDENCE_NOISE * white
        )
        offset = faulty.means[without_fault] - healthy.means[without_normal]
        weights = np.linalg.solve(covariance, offset)
        return np.asarray(weights / (weights @ offset + 1e-30))  # 0 is normal, and 1 the fault

    normal, fault = [], []
    for block, rows in enumerate(healthy.blocks):
        own = block % len(faulty.blocks)
        weights = discriminant(block, own)
        normal.append((rows - healthy.means[block]) @ weights)
        fault.append((faulty.blocks[own] - healthy.means[block]) @ weights)
    series = np.concatenate(normal)
    allowance = 1 + p.CHART_ALLOWANCES["RESIDUAL"] / independent_samples(series[:, None])[0]
    allowance *= span_allowance(span, len(series))
    limit = max(p.EVIDENCE_WIDTH * np.sqrt(np.mean(series**2)) * allowance, p.LEAST_EVIDENCE)
    return float(np.mean(np.concatenate(fault) > limit)), discriminant(-1, -1) / limit


def _held_out_residuals(normal: Normal, healthy: Examples) -> Singles:
    """A fit is kind to the rows that it saw. Against those, any other time would look like the fault."""
    runs, readings = healthy.runs, healthy.residuals.temporal.readings
    blocks = (p.EVIDENCE_BLOCKS * np.arange(len(runs)) // len(runs)).astype(np.int32)
    unseen = [[block] for block in range(p.EVIDENCE_BLOCKS)]
    others = held_out_models(normal.models, readings[runs.judged], blocks[runs.judged], unseen, normal.floor)
    parts = [np.flatnonzero(blocks == block) for block in range(p.EVIDENCE_BLOCKS)]
    return np.concatenate(
        [
            runs[rows].mixture(models, readings[rows]).static
            for models, rows in zip(others, parts, strict=True)
        ]
    )


@kernel
def _write_all_signs(static: Singles, readings: Singles, signs: Singles) -> None:
    for row in range(len(static)):
        write_signs(static[row], readings[row], signs[row])


def _signs(static: Singles, readings: Singles) -> Singles:
    signs = np.empty((len(static), SIGNS * static.shape[1]), np.float32)
    _write_all_signs(static, readings, signs)
    return signs

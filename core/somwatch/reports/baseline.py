"""The usual alternative, for comparison: principal components with Hotelling's T² and the residual Q."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

EXPLAINED = 0.9  # share of the variance that the kept components hold
QUANTILE = 0.99  # of the normal history, for each limit
PERSISTENCE = 3  # readings in a row that raise an alarm, or clear one
_BLOCK_ROWS = 16_384  # bounds the scratch memory of scoring


@dataclass(frozen=True)
class PcaMonitor:
    """A textbook PCA monitor. A missing value counts as its sensor's mean."""

    mean: Floats  # (sensors,)
    weight: Floats  # (sensors,) one over the deviation; 0 for a sensor that never moved
    components: Floats  # (sensors, kept)
    variances: Floats  # (kept,)
    limits: Floats  # of T² and Q

    @classmethod
    def fit(cls, normal: Floats) -> "PcaMonitor":
        """Learn from (rows, sensors) of normal operation."""
        known = np.ma.masked_invalid(normal)
        mean, deviation = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        moves = np.ptp(known, axis=0).filled(0) > 0
        weight = np.divide(1, deviation, out=np.zeros_like(deviation), where=moves)
        scaled = _scaled(normal, mean, weight)
        variances, components = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        variances, components = variances[::-1], components[:, ::-1]
        kept = np.cumsum(variances) - variances < EXPLAINED * variances.sum()
        statistics = _statistics(scaled, components[:, kept], variances[kept])
        # With every component kept Q is rounding error, and its limit must stay above that.
        limits = np.maximum(np.quantile(statistics, QUANTILE, axis=0), 1e-6)
        return cls(mean, weight, components[:, kept], variances[kept], limits)

    def score(self, values: Floats) -> Floats:
        """(rows,) the larger of T² and Q, each over its limit."""
        scores = np.empty(len(values))
        for start in range(0, len(values), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            scaled = _scaled(values[block], self.mean, self.weight)
            scores[block] = (_statistics(scaled, self.components, self.variances) / self.limits).max(axis=1)
        return scores

    def alarms(self, values: Floats, judged: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(rows,) whether an alarm stands. Rows that are not `judged` leave it as it was."""
        over = self.score(values)[judged] > 1
        in_window = np.convolve(np.append(over, False), np.ones(PERSISTENCE, dtype=int))[: len(over)]
        decisive = (in_window == 0) | (in_window == PERSISTENCE)
        decided_at = np.flatnonzero(judged)[decisive]
        decisions = np.append(False, over[decisive])
        return decisions[np.searchsorted(decided_at, np.arange(len(values)), side="right")]


def _scaled(values: Floats, mean: Floats, weight: Floats) -> Floats:
    return np.where(np.isfinite(values), values - mean, 0) * weight


def _statistics(scaled: Floats, components: Floats, variances: Floats) -> Floats:
    squares = (scaled @ components) ** 2
    return np.column_stack([squares @ (1 / variances), (scaled**2).sum(axis=1) - squares.sum(axis=1)])

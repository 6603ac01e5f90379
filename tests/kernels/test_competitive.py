"""The conscience and LVQ3. The map's other kernels have their twins in tests/som/naive.py."""

import numpy as np
import pytest

from somwatch.som.competitive import _ANCHOR, _MEMORY, _WINDOW
from tests.kernels import steps
from tests.som import naive

DATA, LABELS = naive.blobs(rows=400, spread=1.0)
ROWS = np.where(np.isfinite(naive.with_holes(DATA)), DATA, np.nan)
ROWS[50] = np.nan
RATES = np.linspace(0.2, 0.01, len(ROWS))


def conscience_steps(weights, rows, rates, consciences, metric):
    """A unit's cost falls with its share of recent wins, and one that has starved jumps to the row."""
    weights, units = weights.copy(), len(weights)
    shares, wins, errors = np.ones(units), np.zeros(units), np.zeros(units)
    for row, rate, conscience in zip(rows, rates, consciences, strict=True):
        if np.isnan(row).all():
            continue
        winner = np.argmin(naive.costs(weights, row, metric) - conscience * errors.mean() / shares)
        shares *= 1 - 1 / (_MEMORY * units)
        starved = conscience > 0 and shares[winner] < 0.05
        shares[winner] += 1 / _MEMORY
        wins[winner] += 1
        gap = np.nan_to_num(row - weights[winner])
        weights[winner] += gap if starved else rate * gap
        if metric == "dot":
            weights[winner] /= np.linalg.norm(weights[winner])
        if not starved:
            errors[winner] += (gap @ gap - errors[winner]) / min(wins[winner], _MEMORY)
    return weights


def lvq3_steps(weights, classes, rows, truths, rates):
    weights = weights.copy()
    for row, truth, rate in zip(rows, truths, rates, strict=True):
        if np.isnan(row).all():
            continue
        distances = np.sqrt(naive.costs(weights, row))
        pair = np.argsort(distances)[:2]
        right, gaps = classes[pair] == truth, np.nan_to_num(row - weights[pair])
        in_window = distances[pair[0]] / distances[pair[1]] > (1 - _WINDOW) / (1 + _WINDOW)
        if right.all():
            weights[pair] += _ANCHOR * rate * gaps
        elif right.any() and in_window:
            weights[pair] += rate * np.where(right, 1, -1)[:, None] * gaps
    return weights


@pytest.mark.parametrize("metric", ["euclidean", "dot"])
def test_steps_with_a_conscience_equal_their_twin(metric):
    weights, consciences = DATA[:5].copy(), np.linspace(1, -0.2, len(ROWS)).clip(0)
    weights[0] += 6  # so far off that it starves
    found = steps.compete(weights, ROWS, RATES, consciences, metric == "dot")
    np.testing.assert_allclose(found, conscience_steps(weights, ROWS, RATES, consciences, metric), atol=1e-9)


def test_lvq3_steps_equal_their_twin():
    arguments = DATA[-12:], LABELS[-12:], ROWS, LABELS, RATES
    np.testing.assert_allclose(steps.lvq3(*arguments), lvq3_steps(*arguments), atol=1e-9)

"""The EWMA of a whole series, which training uses."""

import numpy as np
import pytest

from somwatch.detection.series import ewma


def weighted_mean(run, span, settled):
    """The EWMA at the end of a run, as one sum."""
    rate = 2 / (span + 1)
    plain = 0 if settled else min(len(run), int(1 / rate))  # the first rows, which count equally
    later = run[plain:]
    first = run[:plain].mean(axis=0) if plain else 0
    weights = rate * (1 - rate) ** np.arange(len(later))[::-1]
    return (1 - rate) ** len(later) * first + np.tensordot(weights, later, 1)


@pytest.mark.parametrize("settled", [False, True])
@pytest.mark.parametrize(("span", "shape"), [(1, ()), (8, (3,)), (33, (2, 2))])
def test_ewma_equals_its_twin(span, shape, settled):
    values = np.random.default_rng(0).normal(size=(90, *shape))
    firsts = [0, 1, 6, 70]
    runs = np.split(values, firsts[1:])
    wanted = [weighted_mean(run[: k + 1], span, settled) for run in runs for k in range(len(run))]
    np.testing.assert_allclose(ewma(values, np.isin(range(90), firsts), span, settled), wanted, atol=1e-12)

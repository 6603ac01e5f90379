"""The baseline must be a fair opponent: a correct PCA monitor."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

from somwatch.reports.baseline import PcaMonitor


def plant(rows, seed):
    random = np.random.default_rng(seed)
    mixing = np.random.default_rng(0).normal(size=(3, 8))
    return 50 + random.normal(size=(rows, 3)) @ mixing + 0.2 * random.normal(size=(rows, 8))


def test_scores_equal_those_built_on_scikit_learn():
    normal, new = plant(500, 1), plant(50, 2) + 0.3
    pca = PCA(0.9).fit((normal - normal.mean(0)) / normal.std(0))

    def statistics(values):
        scaled = (values - normal.mean(0)) / normal.std(0)
        scores = pca.transform(scaled)
        residual = scaled - pca.inverse_transform(scores)
        return np.column_stack([(scores**2 / pca.explained_variance_).sum(1), (residual**2).sum(1)])

    expected = (statistics(new) / np.quantile(statistics(normal), 0.99, axis=0)).max(axis=1)
    np.testing.assert_allclose(PcaMonitor.fit(normal).score(new), expected, rtol=1e-6)


def test_constant_and_missing_sensors_do_no_harm():
    normal = plant(500, 1)
    normal[:, 0], normal[:, 1], normal[::7, 2] = 0.1, np.nan, np.nan
    assert 0.005 < np.mean(PcaMonitor.fit(normal).score(normal) > 1) < 0.025


@pytest.mark.parametrize(
    ("readings", "standing"),
    [
        ("xx.xxx..x...x", "     !!!!!!  "),
        ("xx--x---..-.", "    !!!!!!! "),
        ("--", "  "),
    ],
)
def test_three_readings_in_a_row_raise_or_clear_and_unjudged_ones_wait(readings, standing):
    normal = plant(500, 1)
    marks = np.array(list(readings))
    values = normal.mean(axis=0) + 100 * (marks == "x")[:, None]
    alarms = PcaMonitor.fit(normal).alarms(values, marks != "-")
    assert "".join("!" if alarm else " " for alarm in alarms) == standing

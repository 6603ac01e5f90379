import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from somwatch.errors import InputError
from somwatch.som import NO_UNIT, Lattice, Map
from somwatch.som.checks import as_rows
from tests.som import naive


def chain(weights, **options):
    return Map(weights, Lattice((len(weights),)), **options)


def nearly_flat(random, count, features):
    """Points close to a subspace, as trained weights are, so that the search projects them."""
    basis = np.random.default_rng(0).normal(size=(6, features))
    return random.normal(size=(count, 6)) @ basis + 0.1 * random.normal(size=(count, features))


@pytest.mark.parametrize("metric", ["euclidean", "dot"])
@pytest.mark.parametrize("features", [1, 2, 7, 33, 52, 130])
@pytest.mark.parametrize("units", [2, 17, 200])
def test_the_two_best_units_are_those_of_brute_force(metric, features, units):
    random = np.random.default_rng([features, units])
    weights = nearly_flat(random, units, features)
    rows = nearly_flat(random, 150, features) + random.normal(size=(150, features)) * random.random((150, 1))
    rows[:50] = naive.with_holes(rows[:50])
    rows[50:60] *= 1000
    som = chain(weights, metric=metric)
    expected = naive.ranked(weights, rows, metric)
    assert (len(som.index.basis) > 0) == (features > 32 and units == 200)
    assert (som.bmu(rows) == expected[:, 0]).all()
    assert (expected[:, :2] == som.search(as_rows(rows), places=2)[0].T).all()


@pytest.mark.parametrize("features", [3, 60])
def test_rows_a_hair_from_a_border_fall_on_the_right_side(features):
    random = np.random.default_rng(1)
    weights = nearly_flat(random, 150, features)
    pairs = weights[naive.ranked(weights, weights)[:, :2]]
    side = 0.5 + 1e-9 * random.choice([-1, 1], (150, 1))
    rows = side * pairs[:, 0] + (1 - side) * pairs[:, 1]
    assert (chain(weights).bmu(rows) == naive.ranked(weights, rows)[:, 0]).all()


@pytest.mark.parametrize(
    ("offset", "scale"), [(1e9, 1), (0, 1e-100), (0, 1e100), (0, 10.0 ** np.arange(-20, 20))]
)
def test_extreme_offsets_and_scales(offset, scale):
    random = np.random.default_rng(2)
    weights, rows = (nearly_flat(random, 100, 40) * scale + offset for _ in range(2))
    assert (chain(weights).bmu(rows) == naive.ranked(weights, rows)[:, 0]).all()


def test_one_wild_weight_does_not_blur_the_rest():
    random = np.random.default_rng(3)
    weights, rows = random.normal(size=(2, 100, 4))
    weights[7] = 1e12
    assert (chain(weights).bmu(rows) == naive.ranked(weights, rows)[:, 0]).all()


def test_ties_go_to_the_lower_unit():
    assert chain([[5, 5], [1, 0], [-1, 0], [1, 0]]).bmu([[0, 0], [1, 0]]).tolist() == [1, 1]
    assert chain(np.ones((70, 3))).bmu([[1, 1, 1], [4, 0, 0]]).tolist() == [0, 0]
    assert chain([[3.0]]).bmu([[1e140]]).tolist() == [0]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300])
def test_a_bad_value_is_skipped_and_can_be_filled_in(bad):
    som = chain([[0, 0], [3, 4], [6, 9]])
    units, distances = som.match([[bad, 5], [bad, bad]])
    assert units.tolist() == [1, NO_UNIT]
    np.testing.assert_array_equal(distances, [1, np.nan])
    np.testing.assert_array_equal(som.fill([[bad, 5], [7, 7], [bad, bad]]), [[3, 5], [7, 7], [np.nan] * 2])
    assert som.hits([[bad, 5], [bad, bad]]).tolist() == [0, 1, 0]


def test_dot_product_and_unit_length():
    weights = [[1, 0], [6, 8]]
    assert chain(weights).bmu([1, 0]) == 0
    assert [part.tolist() for part in chain(weights, metric="dot").match([[3, 4], [6, 0]])] == [
        [1, 1],
        [5, 8],
    ]
    directions = chain([[1, 0], [0.6, 0.8]], normalize=True)
    assert directions.match([[30, 40]])[1] == pytest.approx(0)
    assert chain([[0.6, 0.8]], normalize=True).fill([30, np.nan])[0] == pytest.approx([30, 40])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2, 3], "has 2 features, but the data has 3"),
        ([np.nan, np.inf], "no usable value"),
        ([["a", "b"]], "real numbers"),
        ([[1, 2], [3]], "real numbers"),
        ([[1j, 2]], "complex"),
        (np.zeros((2, 2, 2)), r"\(rows, features\)"),
    ],
)
def test_unusable_input_is_refused_with_the_reason(data, message):
    with pytest.raises(InputError, match=message):
        chain([[0, 0], [1, 1]]).bmu(data)


def test_a_row_has_the_same_answer_alone_in_a_batch_and_from_several_threads():
    random = np.random.default_rng(4)
    som = chain(nearly_flat(random, 100, 40))
    rows = naive.with_holes(nearly_flat(random, 9001, 40), 0.01).astype(np.float32)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(som.match, [rows, np.asfortranarray(rows)] * 3))
    alone = [som.match(row) for row in rows[::90]]
    for units, distances in answers:
        assert units[::90].tolist() == [unit[0] for unit, _ in alone]
        assert distances[::90].tolist() == [distance[0] for _, distance in alone]
    assert som.bmu(rows[:0]).shape == (0,)
    assert rows.flags.writeable


def test_the_search_runs_on_a_processor_without_vector_extensions(tmp_path):
    # Virtual machines often present one, and there a misaligned vector load is a crash.
    script = (
        "import numpy as np, somwatch.som as som\n"
        "for features in (7, 53):\n"
        "    weights = np.linspace(0, 1, 99)[:, None] + np.arange(features)\n"
        "    assert (som.Map(weights, som.Lattice((99,))).bmu(weights) == np.arange(99)).all()\n"
    )
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", script], env=os.environ | plain, check=False).returncode == 0

import numpy as np
import pytest

from somwatch.errors import InputError
from somwatch.som import (
    Lattice,
    Map,
    Quality,
    best_trial,
    cluster_units,
    compare_rows,
    describe_clusters,
    label_units,
    measure_quality,
    rows_in_zone,
    sweep_shapes,
    train_lvq,
    train_map,
)
from tests.som import naive

CHAIN = Map([[0, 5], [1, 5], [10, 5], [2, 5]], Lattice((4,)))


def test_quality_of_a_folded_chain():
    figures = measure_quality(CHAIN, [[0.25, 5], [1.75, 5], [np.nan, np.nan]])
    assert figures == Quality(0.25, 0.5, neighbour_distance=6, winners=2, dead_units=2, separation=2)
    assert CHAIN.umatrix().tolist() == [1, 5, 8.5, 8]
    assert measure_quality(Map([[1]], Lattice((1,))), [[3]]) == Quality(2, 0, 0, 1, 0, 0)


@pytest.mark.parametrize(
    ("lattice", "reach"),
    [
        (Lattice((11, 7), "hex"), 1.01),
        (Lattice((7, 11), "hex"), 1.01),
        (Lattice((1, 9), "hex"), 1.01),
        (Lattice((4, 5), "hex", toroidal=True), 1.01),
        (Lattice((5, 6), toroidal=True), 1.42),
    ],
)
def test_topographic_error_equals_brute_force(lattice, reach):
    random = np.random.default_rng(0)
    som = Map(lattice.positions + random.normal(size=(lattice.size, 2)), lattice)
    rows = random.random((400, 2)) * lattice.period
    best, second = naive.ranked(som.weights, rows)[:, :2].T
    expected = (lattice.distances()[best, second] > reach).mean()
    assert 0 < expected < 1
    assert measure_quality(som, rows).topographic_error == expected


def test_a_sweep_picks_by_either_criterion():
    data = naive.blobs(400, 2, spread=10)[0]
    trials = sweep_shapes(data, [(1,), (4,), (5, 5)], method="competitive")
    assert [trial.quality.winners for trial in trials] == [1, 4, 25]
    assert best_trial(trials) is trials[2]
    assert best_trial(trials, "separation") is trials[1]
    assert trials[2].held_out_error > trials[2].quality.quantization_error
    with pytest.raises(InputError, match="none to test on"):
        sweep_shapes(data, [(2,)], held_out=0)


@pytest.mark.parametrize("lattice", ["rect", "hex", "random"])
def test_clusters_and_labels_recover_four_blobs(lattice):
    data, truth = naive.blobs()
    som = train_map(data, (10, 8), lattice)
    assert (label_units(som, data, truth)[som.bmu(data)] == truth).all()
    for count in (None, 4):
        clusters = cluster_units(som, count, hits=som.hits(data))
        assert clusters.max() + 1 == 4
        table = np.bincount(4 * clusters[som.bmu(data)] + truth, minlength=16).reshape(4, 4)
        assert table.max(axis=1).sum() > 0.98 * len(data)


def test_clusters_are_connected_and_respect_labels():
    assert cluster_units(CHAIN, 3).tolist() == [0, 0, 1, 2]
    assert cluster_units(CHAIN, 1, labels=["a", "b", "b", "a"]).tolist() == [0, 1, 1, 2]
    assert cluster_units(Map(np.ones((4, 1)), Lattice((4,)))).tolist() == [0] * 4


def test_votes_can_be_balanced_and_empty_units_take_the_nearest_label():
    rows, labels = [[0, 5]] * 5 + [[10, 5]] * 3, ["common"] * 7 + ["rare"]
    assert label_units(CHAIN, rows, labels).tolist() == ["common"] * 4
    assert label_units(CHAIN, rows, labels, balanced=True).tolist() == ["common", "common", "rare", "common"]
    with pytest.raises(InputError, match="each of the 8 rows"):
        label_units(CHAIN, rows, labels[1:])


def test_a_cluster_is_described_by_what_sets_it_apart():
    rows = [[0, 5], [0, np.nan], [10, 5], [10, 5]]
    high, low, unused = describe_clusters(CHAIN, ["low", "low", "high", "unused"], rows, ["flow", "level"])
    assert (high.name, high.units, high.rows) == ("high", (2,), 2)
    assert [(t.feature, t.mean, t.deviations) for t in high.traits] == [("flow", 10, 1), ("level", 5, 0)]
    assert (low.traits[0].deviations, unused.traits) == (-1, ())


def test_rows_in_a_zone():
    rows = [[0, 5], [9, 5], [np.nan, np.nan], [2, 5]]
    assert rows_in_zone(CHAIN, rows, [2, 3]).tolist() == [1, 3]
    assert rows_in_zone(CHAIN, rows, CHAIN.weights[:, 0] < 5).tolist() == [0, 3]
    with pytest.raises(InputError, match="from 0 to 3"):
        rows_in_zone(CHAIN, rows, [4])


def test_two_rows_are_compared_by_their_places():
    result = compare_rows(CHAIN, [0.1, 5], [2.2, 4], ["flow", "level"])
    assert (result.units, result.grid_distance, result.weight_distance) == ((0, 3), 3, 2)
    assert result.differences == {"flow": 2, "level": 0}


@pytest.mark.parametrize(
    ("labels", "expected"), [(["a", None, None, "b"], ["a", "b"]), ([1, np.nan, np.nan, 2], [1, 2])]
)
def test_rows_without_a_label_do_not_vote(labels, expected):
    som, rows = Map(np.array([[0.0], [9.0]]), Lattice((2,))), [[0.0], [1.0], [1.0], [9.0]]
    assert label_units(som, rows, labels).tolist() == expected
    assert train_lvq(som, expected, rows, labels).weights.tolist() == [[0], [9]]


def test_masked_values_are_skipped():
    som = Map(np.array([[0.0, 0.0], [9.0, 9.0]]), Lattice((2,)))
    assert som.bmu(np.ma.masked_equal([[-999, 8]], -999)).tolist() == [1]

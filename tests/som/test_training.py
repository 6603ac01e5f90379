import tracemalloc

import numpy as np
import pytest

from somwatch.errors import InputError
from somwatch.som import (
    Lattice,
    Map,
    MapOptions,
    compiled,
    label_units,
    measure_quality,
    resume_map,
    train_lvq,
    train_map,
)
from somwatch.som.checks import as_rows
from somwatch.som.competitive import _supervise
from somwatch.som.options import METHODS, STARTS
from somwatch.som.schedule import feed, two_phases
from tests.som import naive

DATA, LABELS = naive.blobs()
SQUARE = np.random.default_rng(0).random((1000, 2))
MATRIX = np.random.default_rng(0).random((24, 24)) ** 4
NEIGHBOURHOODS = [
    (Lattice((4, 6)), "gaussian"),
    (Lattice((70,)), "gaussian"),
    (Lattice((4, 6), "hex", toroidal=True), "gaussian"),
    (Lattice((2, 3, 4), "hex"), "gaussian"),
    (Lattice((4, 6), "random", distance="link"), "gaussian"),
    (Lattice((9, 9), "hex"), "bubble"),
    (Lattice((4, 6), distance="box", toroidal=True), "bubble"),
    (Lattice((4, 6)), MATRIX),
]


def scattered(lattice, **options):
    som = Map(DATA[-lattice.size :], lattice, **options)
    return som.with_weights(som.weights)


def rows_fed(som, data, steps):
    options = MapOptions(method="online", steps=steps)
    return np.vstack([rows for _, rows in feed(som, as_rows(data), data, options, 0, steps)])


@pytest.mark.parametrize(("lattice", "neighbourhood"), NEIGHBOURHOODS)
@pytest.mark.parametrize("holes", [0, 0.3])
def test_a_batch_epoch_equals_its_plain_twin(lattice, neighbourhood, holes):
    som, data = scattered(lattice), naive.with_holes(DATA[:200], holes)
    radius = {"radius": 1.0} if isinstance(neighbourhood, str) else {}
    trained = resume_map(som, data, epochs=1, neighbourhood=neighbourhood, **radius)
    expected = naive.batch_epoch(som.weights, data, naive.pulls(lattice, neighbourhood, 1.0))
    np.testing.assert_allclose(trained.weights, expected, atol=1e-9)


@pytest.mark.parametrize(("lattice", "neighbourhood"), NEIGHBOURHOODS)
@pytest.mark.parametrize("matching", [{}, {"metric": "dot"}, {"metric": "dot", "normalize": True}])
def test_online_steps_equal_their_plain_twin(lattice, neighbourhood, matching):
    som, data = scattered(lattice, **matching), naive.with_holes(DATA[:200], 0.1)
    radius = {"radius": (1.0, 1.0)} if isinstance(neighbourhood, str) else {}
    trained = resume_map(
        som, data, method="online", steps=30, rate=(0.2, 0.2), neighbourhood=neighbourhood, **radius
    )
    pull = naive.pulls(lattice, neighbourhood, 1.0)
    if isinstance(neighbourhood, str):
        pull[lattice.distances() > 4 + 1e-9] = 0
    expected = naive.online_steps(som.weights, rows_fed(som, data, 30), 0.2, pull, **matching)
    np.testing.assert_allclose(trained.weights, expected, atol=2e-4)


def test_competitive_steps_without_a_bias_equal_their_plain_twin():
    som, data = scattered(Lattice((6,))), naive.with_holes(DATA)
    trained = resume_map(som, data, method="competitive", steps=200, rate=(0.2, 0.2), conscience=0)
    np.testing.assert_allclose(
        trained.weights, naive.online_steps(som.weights, rows_fed(som, data, 200), 0.2, np.eye(6))
    )


def test_lvq_steps_equal_their_plain_twin():
    weights, classes, rates = DATA[:6].copy(), np.arange(6) % 4, np.linspace(0.1, 0, 100)
    rows = np.where(np.isfinite(naive.with_holes(DATA[:100])), DATA[:100], np.nan)
    expected = naive.lvq1_steps(weights, classes, rows, LABELS[:100], rates)
    _supervise(weights, classes, rows, LABELS[:100], rates, False, False, False)
    np.testing.assert_allclose(weights, expected)


@pytest.mark.parametrize(
    ("value", "truth", "expected"),
    [(4, 1, [-0.4, 9.4]), (4, 0, [0.4, 10.6]), (1, 1, [0, 10]), (4, 2, [0, 10])],
)
def test_lvq3_moves_both_units_only_near_their_border(value, truth, expected):
    weights = np.array([[0.0], [10.0]])
    _supervise(
        weights,
        np.arange(2),
        np.array([[value]], float),
        np.array([truth]),
        np.array([0.1]),
        True,
        False,
        False,
    )
    assert weights.ravel() == pytest.approx(expected)


@pytest.mark.parametrize("rule", [1, 3])
def test_lvq_sharpens_a_border_that_runs_between_the_units(rule):
    unseen = np.random.default_rng(1).random((2000, 2))
    taught, truth = (np.where(rows @ [1, 0.45] > 0.62, "hot", "cold") for rows in (SQUARE, unseen))
    som = train_map(SQUARE, (4, 4))
    labels = label_units(som, SQUARE, taught)
    sharper = train_lvq(som, labels, SQUARE, taught, rule=rule)
    before, after = ((labels[each.bmu(unseen)] != truth).mean() for each in (som, sharper))
    assert after < 0.7 * before


def test_the_online_schedule_orders_and_then_converges():
    assert MapOptions(method="online").step_count(Lattice((4, 5))) == 500 * 20
    rates = two_phases((0.9, 0.01), 0.1, np.array([0, 0.05, 0.1, 0.55, 1, 7]), ordering=0.1)
    assert rates == pytest.approx([0.9, 0.3, 0.1, 0.001**0.5, 0.01, 0.01])


@pytest.mark.parametrize("start", STARTS)
def test_a_chain_ends_in_order_from_every_start(start):
    som = train_map(SQUARE[:, :1], (20,), method="online", start=start)
    assert abs(np.sign(np.diff(som.weights[:, 0])).sum()) == 19
    assert som.steps == 10_000
    assert measure_quality(som, SQUARE[:, :1]).quantization_error < 0.016  # evenly spaced: 0.0125


def test_the_starts():
    def start(name):
        return train_map(DATA, (3, 8), method="online", start=name, steps=0).weights

    np.testing.assert_allclose(start("convex"), 5**-0.5, rtol=1e-5)
    assert len(set(naive.ranked(DATA, start("sample"))[:, 0])) == 24
    assert Map(DATA, Lattice((600,))).match(start("sample"))[1].max() < 1e-5
    assert ((start("random") > DATA.min(axis=0)) & (start("random") < DATA.max(axis=0))).all()
    along = start("pca")[1] - start("pca")[0]
    widest = np.linalg.svd(DATA - DATA.mean(axis=0), full_matrices=False)[2][0]
    assert abs(along @ widest) == pytest.approx(np.linalg.norm(along))


@pytest.mark.parametrize("start", ["convex", "noise"])
def test_inputs_are_disturbed_less_and_less_until_ordering_ends(start):
    som, options = (
        scattered(Lattice((4,))),
        MapOptions(method="online", start=start, steps=2000, ordering=0.5),
    )
    ((_, rows),) = feed(som, as_rows(DATA), DATA, options, 0, 2000)
    disturbance = np.abs(rows - rows_fed(som, DATA, 2000)).reshape(4, -1).mean(axis=1)
    assert disturbance[0] > 2 * disturbance[1] > disturbance[2] == disturbance[3] == 0
    assert np.allclose(rows[0], 5**-0.5) == (start == "convex")


def test_resumed_online_training_equals_unbroken_training():
    options = {"method": "online", "start": "noise", "steps": 9000, "seed": 3}
    paused = Map.from_arrays(train_map(DATA, (4, 4), stop_at=333, **options).to_arrays())
    finished = resume_map(resume_map(paused, DATA, stop_at=5000, **options), DATA, **options)
    assert (finished.weights == train_map(DATA, (4, 4), **options).weights).all()
    assert (paused.steps, finished.steps) == (333, 9000)
    with pytest.raises(InputError, match="9,000 steps already"):
        resume_map(finished, DATA, **options)
    assert resume_map(finished, DATA, stop_at=9500, **options).steps == 9500


@pytest.mark.parametrize("method", ["batch", "kmeans", "competitive", "elastic"])
def test_resuming_follows_new_data(method):
    som = train_map(SQUARE, (4, 4), method=method)
    moved = resume_map(som, SQUARE + 0.1, method=method)
    assert moved.match(SQUARE + 0.1)[1].mean() < 1.05 * som.match(SQUARE)[1].mean()
    assert np.abs(moved.weights - som.weights).max() < 0.3  # each unit keeps its place in the whole


def test_kmeans_is_the_batch_map_at_radius_zero():
    som = train_map(DATA, (6,), method="kmeans", epochs=50)
    assert (som.weights == train_map(DATA, (6,), start="sample", radius=(0, 0), epochs=50).weights).all()
    np.testing.assert_allclose(som.weights, [DATA[som.bmu(DATA) == unit].mean(axis=0) for unit in range(6)])


@pytest.mark.parametrize("distance", [30, 1e6])
def test_the_bias_revives_dead_units(distance):
    stranded = Map(distance + DATA[:8] / 10, Lattice((8,)))
    without, biased = (
        resume_map(stranded, DATA, method="competitive", rate=(0.3, 0.01), conscience=c) for c in (0, 1)
    )
    assert measure_quality(without, DATA).dead_units == 7
    assert measure_quality(biased, DATA).dead_units == 0
    assert measure_quality(biased, DATA).quantization_error < 2.2  # the noise alone is 2.13 long


@pytest.mark.parametrize("lattice", ["rect", "hex", "random"])
def test_a_stiff_elastic_map_is_the_principal_plane(lattice):
    x, y = (SQUARE * 2 - 1).T
    saddle = np.column_stack([3 * x, 2 * y, x * y + 0.3 * x * x])
    normal = np.linalg.svd(saddle - saddle.mean(axis=0), full_matrices=False)[2][2]

    def heights(bending):
        som = train_map(saddle, (7, 6), lattice, method="elastic", bending=bending, epochs=20)
        assert np.ptp(som.weights[:, 0]) > 4
        return np.abs((som.weights - saddle.mean(axis=0)) @ normal).max()

    assert heights(1e3) < 0.03
    assert heights(1e-5) > 0.5


def test_a_slack_elastic_map_is_kmeans_and_stretching_contracts_it():
    def train(**options):
        return train_map(SQUARE, (3, 4), start="sample", **options).weights

    np.testing.assert_allclose(train(method="elastic", bending=1e-12), train(method="kmeans"), atol=1e-5)
    assert train(method="elastic", stretching=0.1).std() < 0.8 * train(method="elastic").std()


@pytest.mark.parametrize("method", METHODS)
def test_missing_values_leave_the_weights_finite_and_right(method):
    data = np.column_stack([naive.with_holes(DATA), np.full(600, np.nan)])
    data[:20] = np.nan
    som = train_map(data, (5, 5), method=method)
    holes = ~np.isfinite(data[20:, :5])
    assert np.abs(som.fill(data[20:])[:, :5] - DATA[20:])[holes].mean() < 1.4  # a column's mean is 3.5 off
    assert (som.weights[:, 5] == 0).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("data", [DATA[:1], np.ones((9, 3)), DATA[:50] + 1e12, DATA[:50] * 1e-60])
def test_degenerate_data_gives_weights_near_it(method, data):
    for shape in ((1,), (3, 3)):
        som = train_map(data, shape, method=method)
        assert som.match(data)[1].mean() <= 1.1 * np.linalg.norm(data.std(axis=0)) + 1e-15 * data.max()


@pytest.mark.parametrize("method", ["batch", "online"])
@pytest.mark.parametrize("radius", [(0.01, 0.001), (1e-200, 0), 0])
def test_twenty_rows_on_a_large_map_with_a_tiny_radius(method, radius):
    options = {"steps": 500} if method == "online" else {}
    som = train_map(DATA[:20], (20, 20), method=method, radius=radius, **options)
    assert np.abs(som.weights).max() < 2 * np.abs(DATA).max()


def test_a_feature_seen_in_one_row_of_many_is_still_learned():
    data = np.column_stack([np.linspace(0, 1, 100_000), np.full(100_000, np.nan)])
    data[77, 1] = 42
    np.testing.assert_allclose(train_map(data, (3,)).weights[:, 1], 42)


@pytest.mark.parametrize("method", ["batch", "elastic"])
def test_one_thread_and_two_give_the_same_map(monkeypatch, method):
    data, maps = naive.with_holes(naive.blobs(20_000, 40)[0], 0.001), []
    for threads in (1, 2):
        monkeypatch.setattr(compiled.numba.config, "NUMBA_NUM_THREADS", threads)
        maps.append(train_map(data, (9, 9), method=method, epochs=3).weights)
    assert (maps[0] == maps[1]).all()


def test_sampling_the_wide_epochs_costs_no_accuracy():
    data = naive.blobs(40_000, 8, classes=12)[0]
    quick, full = (measure_quality(train_map(data, (12, 12), subsample=s), data) for s in (True, False))
    assert quick.quantization_error != full.quantization_error
    assert quick.quantization_error == pytest.approx(full.quantization_error, rel=0.005)


def test_two_million_rows_are_trained_and_measured_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(compiled.numba.config, "NUMBA_NUM_THREADS", 2)
    data = np.random.default_rng(0).random((2_000_000, 4), np.float32)
    measure_quality(train_map(data[:10], (2, 2)), data[:10])  # compiling is not counted
    tracemalloc.start()
    try:
        figures = measure_quality(train_map(data, (30, 30), epochs=3), data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < data.nbytes
    assert figures.dead_units == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": 2}, "Unknown map option 'sigma'"),
        ({"method": "fast"}, "batch, online"),
        ({"shape": "big"}, "not 'big'"),
        ({"epochs": -1}, "epochs must be"),
        ({"radius": [3, -1]}, "radius must be"),
        ({"radius": float("nan")}, "radius must be"),
        ({"method": "online", "rate": 2}, "from 0 to 1"),
        ({"steps": 100}, "online or competitive, not batch"),
        ({"start": "convex"}, "needs the method online"),
        ({"neighbourhood": np.eye(3)}, "900 by 900"),
        ({"shape": [2], "neighbourhood": [[1, -1], [0, 1]]}, "from 0 to 1"),
        ({"shape": [200, 200], "method": "online"}, "10,000 units"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        train_map(DATA, **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.empty((0, 3)), "no usable value"),
        (np.full((5, 3), np.nan), "no usable value"),
        (np.zeros(5), r"\(rows, features\)"),
        (np.zeros((2, 20_000)), "too many"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        train_map(data)

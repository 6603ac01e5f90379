import numpy as np
import pytest

from somwatch.errors import InputError
from somwatch.som import Lattice

SHAPES = [(1,), (7,), (1, 9), (9, 1), (4, 6), (2, 4, 3)]


def test_link_neighbourhoods_of_the_middle_of_a_five_by_five_grid():
    grid = Lattice((5, 5), distance="link")
    assert (grid.within(12, 1) + 1).tolist() == [8, 12, 13, 14, 18]
    assert (grid.within(12, 2) + 1).tolist() == [3, 7, 8, 9, 11, 12, 13, 14, 15, 17, 18, 19, 23]


@pytest.mark.parametrize(
    ("distance", "flat", "wrapped"),
    [("euclidean", 5, 5**0.5), ("box", 4, 2), ("manhattan", 7, 3), ("link", 7, 3)],
)
def test_distance_to_the_unit_three_down_and_four_across(distance, flat, wrapped):
    assert Lattice((5, 5), distance=distance).distances(0)[0, 19] == pytest.approx(flat)
    assert Lattice((5, 5), toroidal=True, distance=distance).distances(0)[0, 19] == pytest.approx(wrapped)


@pytest.mark.parametrize(("shape", "around"), [((11, 7), 6), ((7, 11), 6), ((1, 9), 2), ((5, 5, 5), 12)])
def test_inner_hexagonal_units_have_all_their_neighbours_at_distance_one(shape, around):
    grid = Lattice(shape, "hex")
    gaps = grid.distances()
    inner = ((grid.cells > 0) & (grid.cells < np.array(shape) - 1) | (np.array(shape) == 1)).all(axis=1)
    assert inner.any()
    for unit, neighbours in enumerate(grid.neighbours):
        assert neighbours.tolist() == np.flatnonzero(np.isclose(gaps[unit], 1)).tolist()
        assert len(neighbours) == around or not inner[unit]
    assert np.sort(gaps, axis=1)[:, 1].min() == pytest.approx(1)


@pytest.mark.parametrize(
    ("shape", "kind", "around"),
    [
        ((5,), "rect", 2),
        ((4, 5), "rect", 4),
        ((3, 3, 3), "rect", 6),
        ((4, 5), "hex", 6),
        ((4, 4, 3), "hex", 12),
    ],
)
def test_a_torus_has_no_border(shape, kind, around):
    assert {len(units) for units in Lattice(shape, kind, toroidal=True).neighbours} == {around}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["rect", "hex", "random"])
def test_every_lattice_is_connected(shape, kind):
    for seed in range(3):
        links = Lattice(shape, kind, distance="link", seed=seed).distances()
        assert np.isfinite(links).all()
        assert (links == links.T).all()


def test_a_random_lattice_follows_its_seed():
    first, again, other = (Lattice((4, 4), "random", seed=seed).positions for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((),), "one to three"),
        (((2, 2, 2, 2),), "one to three"),
        (((0, 3),), "not 0"),
        (((2.5, 3),), "not 2.5"),
        (((10**6, 10**6),), "65,536"),
        (((3, 3), "square"), "rect, hex, random"),
        (((5, 4), "hex", True), "even number of rows"),
    ],
)
def test_impossible_lattices_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Lattice(*arguments)

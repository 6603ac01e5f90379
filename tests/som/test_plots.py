import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path

from somwatch.errors import InputError
from somwatch.som import Lattice, Map, plots

LATTICES = [
    Lattice((1,)),
    Lattice((5,), "random"),
    Lattice((4, 3), "hex", toroidal=True),
    Lattice((4, 5), "random"),
    Lattice((2, 3, 3)),
]


def test_hexagons_are_regular_and_share_a_side_with_each_neighbour():
    lattice = Lattice((5, 4), "hex")
    cells = np.array(plots.cell_outlines(lattice))
    np.testing.assert_allclose(np.linalg.norm(cells - np.roll(cells, 1, axis=1), axis=2), 3**-0.5)
    for a, b in lattice.edges:
        assert (np.linalg.norm(cells[a][:, None] - cells[b], axis=2) < 1e-9).sum() == 2


@pytest.mark.parametrize("lattice", LATTICES)
def test_each_cell_holds_its_own_unit_only(lattice):
    inside = [Path(cell).contains_points(plots.centres(lattice)) for cell in plots.cell_outlines(lattice)]
    assert (np.array(inside) == np.eye(lattice.size)).all()


@pytest.mark.parametrize(("lattice", "features"), list(zip(LATTICES, [3, 1, 2, 4, 2], strict=True)))
def test_every_picture_is_drawn_on_every_kind_of_lattice(lattice, features):
    random = np.random.default_rng(0)
    som, rows = Map(random.random((lattice.size, features)), lattice), random.random((30, features))
    rows[0] = np.nan
    figure = Figure()
    axes = figure.subplots(1, 5)
    plots.plot_umatrix(som, axes[0])
    plots.plot_distances(som, axes[1])
    plots.plot_hits(som, som.hits(rows), axes[2])
    plots.plot_path(som, som.bmu(rows), np.arange(lattice.size), axes[3])
    assert plots.plot_weights(som, rows, axes[4]) is figure
    figure.savefig(io.BytesIO(), dpi=20)
    assert (axes[0].collections[0].get_array() == som.umatrix()).all()
    assert sum(int(text.get_text()) for text in axes[2].texts) == 29
    assert (axes[3].lines[-1].get_xydata() == plots.centres(lattice)[som.bmu(rows[-1])]).all()


def test_names_are_never_read_as_formulas():
    som, name = Map([[0.0], [1.0]], Lattice((2,))), r"_cost $\nonsense$"
    planes, regions = plots.plot_components(som, [name]), plots.plot_regions(som, [name, name])
    for figure in (planes, regions):
        figure.savefig(io.BytesIO(), dpi=20)
    assert planes.axes[0].get_title() == regions.axes[0].get_legend().get_texts()[0].get_text() == name
    with pytest.raises(InputError, match="no path"):
        plots.plot_path(som, [-1])

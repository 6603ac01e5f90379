"""Pictures of a map. Each function returns its figure, and draws on `ax` when given one.

Row 0 is at the top, and the layers of a three-dimensional lattice lie side by side.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from scipy.spatial import Voronoi

from somwatch.errors import InputError
from somwatch.som.checks import Floats, as_labels, as_rows, check_count
from somwatch.som.lattice import Lattice
from somwatch.som.map import Map
from somwatch.som.quality import Trial, best_trial
from somwatch.som.regions import feature_names
from somwatch.som.starts import draw_sample, principal_axes

MAX_PLANES = 120
_MOST_NUMBERED = 400  # units; on a larger map the counts no longer fit in the cells
_INK = "#1b2430"


def _canvas(ax: Axes | None, title: str) -> tuple[Figure, Axes]:
    # Not through pyplot, which keeps every figure alive and is unsafe in threads.
    axes = Figure(figsize=(7, 5.6), layout="constrained").subplots() if ax is None else ax
    axes.set_title(title, parse_math=False)
    return cast(Figure, axes.get_figure(root=True)), axes


def centres(lattice: Lattice) -> Floats:
    """(units, 2): the x and y at which each unit is drawn, for adding marks of your own."""
    places = np.pad(lattice.positions, ((0, 0), (3 - len(lattice.shape), 0)))
    layers = lattice.cells[:, 0] if len(lattice.shape) == 3 else 0
    return np.column_stack([places[:, 2] + layers * (lattice.shape[-1] + 2), places[:, 1]])


def cell_outlines(lattice: Lattice) -> list[Floats]:
    """Each unit's polygon: a square, a regular hexagon, or on a random lattice its Voronoi cell."""
    points = centres(lattice)
    if lattice.kind != "random":
        corners = 6 if lattice.kind == "hex" else 4
        angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
        ring = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / corners))
        return list(points[:, None] + ring)
    outlines = []
    for layer in np.split(points, lattice.shape[0] if len(lattice.shape) == 3 else 1):
        # Mirrored in the four borders, the units' cells end at them.
        sides = [
            (axis, end) for axis in (0, 1) for end in (min(layer[:, axis]) - 0.3, max(layer[:, axis]) + 0.3)
        ]
        mirrors = [np.where(np.arange(2) == axis, 2 * end - layer, layer) for axis, end in sides]
        cells = Voronoi(np.vstack([layer, *mirrors]))
        outlines += [cells.vertices[cells.regions[region]] for region in cells.point_region[: len(layer)]]
    return outlines


def _polygons(ax: Axes, outlines: Any, **style: Any) -> PolyCollection:
    edges: dict[str, Any] = {"edgecolors": "face", "linewidths": 0.3}
    shapes = PolyCollection(outlines, **(edges | style))
    ax.add_collection(shapes)
    ax.margins(0.01)
    ax.autoscale_view()
    ax.yaxis.set_inverted(True)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return shapes


def _colour_bar(ax: Axes, shapes: Any, label: str = "") -> None:
    ax.figure.colorbar(shapes, ax=ax, shrink=0.7, label=label)


def plot_values(
    som: Map, values: ArrayLike, title: str = "", cmap: str = "viridis", ax: Axes | None = None
) -> Figure:
    """Colour each unit by a number of your own, (units,)."""
    figure, ax = _canvas(ax, title)
    numbers = as_labels(values, som.lattice.size, "units")
    _colour_bar(ax, _polygons(ax, cell_outlines(som.lattice), array=numbers, cmap=cmap))
    return figure


def plot_umatrix(som: Map, ax: Axes | None = None) -> Figure:
    """Each unit's mean distance to its neighbours. Dark ridges separate clusters."""
    return plot_values(som, som.umatrix(), "U-matrix", "bone_r", ax)


def plot_distances(som: Map, ax: Axes | None = None) -> Figure:
    """The distance across each single link. Links around a torus or between layers are left out."""
    figure, ax = _canvas(ax, "Distances between neighbours")
    points = centres(som.lattice)
    ends = points[som.lattice.edges]
    along = ends[:, 1] - ends[:, 0]
    drawn = np.linalg.norm(along, axis=1) < 2
    across = along[:, ::-1] * [1, -1] * {"rect": 0.5, "hex": 12**-0.5, "random": 0.15}[som.lattice.kind]
    middle = ends.mean(axis=1)
    diamonds = np.stack([ends[:, 0], middle + across, ends[:, 1], middle - across], axis=1)
    links = _polygons(ax, diamonds[drawn], array=som.neighbour_distances()[drawn], cmap="YlOrBr")
    dots = [
        point + 0.4 * (cell - point) for point, cell in zip(points, cell_outlines(som.lattice), strict=True)
    ]
    _polygons(ax, dots, facecolors="#66788f")
    _colour_bar(ax, links)
    return figure


def plot_hits(som: Map, hits: ArrayLike, ax: Axes | None = None) -> Figure:
    """Rows won by each unit, from `som.hits(data)`, as the area filled in its cell."""
    figure, ax = _canvas(ax, "Hits")
    counts = as_labels(hits, som.lattice.size, "units")
    points, outlines = centres(som.lattice), cell_outlines(som.lattice)
    _polygons(ax, outlines, facecolors="white", edgecolors="#c5ccd6", linewidths=0.6)
    sizes = np.sqrt(counts / max(counts.max(), 1))
    filled = [
        point + size * (cell - point) for point, size, cell in zip(points, sizes, outlines, strict=True)
    ]
    _polygons(ax, filled, facecolors="#8dbbe8", linewidths=0)
    if len(counts) <= _MOST_NUMBERED:
        height = min(10, 130 / (np.ptp(points, axis=0).max() + 1))
        for (x, y), count in zip(points[counts > 0], counts[counts > 0], strict=True):
            ax.text(x, y, f"{count:.0f}", ha="center", va="center", fontsize=height, color=_INK)
    return figure


def plot_components(som: Map, names: Sequence[str] | None = None, values: ArrayLike | None = None) -> Figure:
    """One plane for each feature. `values` (units, len(names)) replaces the weights, as to undo a scaling."""
    planes = som.weights if values is None else as_rows(values)
    titles = feature_names(planes.shape[1], names)
    if len(titles) > MAX_PLANES:
        raise InputError(
            f"{len(titles)} planes do not fit in one picture. Choose at most {MAX_PLANES} features."
        )
    columns = math.ceil(math.sqrt(len(titles)))
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(3.2 * columns, 2.6 * rows))
    figure.subplots_adjust(left=0.02, right=0.96, bottom=0.02, top=1 - 0.15 / rows)
    for place, (title, plane) in enumerate(zip(titles, planes.T, strict=True), start=1):
        plot_values(som, plane, title, ax=figure.add_subplot(rows, columns, place))
    return figure


def plot_regions(som: Map, labels: ArrayLike, ax: Axes | None = None, *, grey: str | None = None) -> Figure:
    """Colour the units by label or cluster, (units,). Those labelled `grey` stay in the background."""
    figure, ax = _canvas(ax, "Regions")
    names, codes = np.unique(as_labels(labels, som.lattice.size, "units"), return_inverse=True)
    if len(names) <= 20:
        colours = colormaps["tab20"](np.r_[1:20:2, 0:20:2][: len(names)])  # the pale ones first, under marks
    else:
        colours = colormaps["turbo"](np.linspace(0.05, 0.95, len(names)))
    colours[names.astype(str) == grey] = (0.9, 0.91, 0.92, 1)
    _polygons(ax, cell_outlines(som.lattice), facecolors=colours[codes], edgecolors="white", linewidths=0.5)
    patches = [Patch(color=colour) for colour in colours]
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 1 + len(names) // 25}
    for text in ax.legend(patches, [str(name) for name in names], frameon=False, **place).get_texts():
        text.set_parse_math(False)
    return figure


def plot_path(som: Map, units: ArrayLike, labels: ArrayLike | None = None, ax: Axes | None = None) -> Figure:
    """A sequence of winners, from `som.bmu(data)`, over the labelled regions or else the U-matrix."""
    visited = np.ravel(units)
    visited = visited[visited >= 0]
    if not len(visited):
        raise InputError("No row was matched, so there is no path to draw.")
    check_count("A path's unit", visited.max(), least=0, most=som.lattice.size - 1)
    figure, ax = _canvas(ax, "")
    _ = plot_umatrix(som, ax) if labels is None else plot_regions(som, labels, ax)
    ax.set_title("Path, from the circle to the star")
    points = centres(som.lattice)[visited[np.r_[True, np.diff(visited) != 0]]]
    legs: Any = np.stack([points[:-1], points[1:]], axis=1)
    colours = colormaps["Reds"](np.linspace(0.45, 1, len(legs)))
    ax.add_collection(LineCollection(legs, colors=colours, linewidths=2, capstyle="round"))
    for (x, y), marker, size in ((points[0], "o", 10), (points[-1], "*", 17)):
        ax.plot(x, y, marker, markersize=size, color="white", markeredgecolor=_INK)
    return figure


def plot_weights(som: Map, data: ArrayLike | None = None, ax: Axes | None = None) -> Figure:
    """The weights and their links over a sample of the data: in two principal components, if it has more."""
    figure, ax = _canvas(ax, "Weight positions")
    rows = None if data is None else draw_sample(as_rows(data, som.features), 0, som.normalize, seed=0)
    view = np.eye(som.features, 2)
    if som.features > 2:
        axes = principal_axes(som.weights if rows is None else rows)[0][:2]
        view = np.pad(axes, ((0, 2 - len(axes)), (0, 0))).T
        ax.set(xlabel="first principal component", ylabel="second principal component")
    if rows is not None:
        ax.scatter(rows @ view[:, 0], rows @ view[:, 1], s=5, color="#a9c8b0", linewidths=0)
    points = som.weights @ view
    links: Any = points[som.lattice.edges]
    ax.add_collection(LineCollection(links, colors="#c2452d", linewidths=0.8))
    ax.scatter(points[:, 0], points[:, 1], s=min(14, 2500 / len(points)), color=_INK, linewidths=0, zorder=3)
    ax.set_aspect("equal", adjustable="datalim")
    return figure


def plot_sizes(trials: Sequence[Trial], by: str = "error") -> Figure:
    """The figures of `sweep_shapes`, with the best shape marked."""
    best = list(trials).index(best_trial(trials, by))
    shapes = ["x".join(map(str, trial.som.lattice.shape)) for trial in trials]
    series = {
        "Distinct winning units": [float(trial.quality.winners) for trial in trials],
        "Mean distance between their weights": [trial.quality.separation for trial in trials],
        "Held-out quantization error": [trial.held_out_error for trial in trials],
    }
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    for ax, (title, values) in zip(figure.subplots(1, 3), series.items(), strict=True):
        ax.plot(values, "o-")
        ax.plot(best, values[best], "o", markersize=14, fillstyle="none", color="#c2452d")
        ax.set_xticks(range(len(shapes)), shapes, rotation=45)
        ax.set_title(title)
    return figure

"""Areas of a map: clusters of units, their labels, and the rows that fall in them."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somwatch.errors import InputError
from somwatch.som.checks import Floats, Ints, as_labels, as_rows, check_count, has_label, with_nan
from somwatch.som.lattice import Lattice
from somwatch.som.map import Map, chunks

_MOST_CLUSTERS = 12  # when the count is chosen automatically


def label_units(som: Map, data: ArrayLike, labels: ArrayLike, *, balanced: bool = False) -> NDArray[Any]:
    """(units,): the commonest label among the rows that each unit wins.

    A unit that wins no row takes the label of the labelled unit with the nearest weights. With
    `balanced`, each class has the same total vote, so that a rare one is not outvoted at its borders.
    """
    winners = som.bmu(as_rows(data, som.features))
    names = as_labels(labels, len(winners), "rows")
    matched = (winners >= 0) & has_label(names)
    if not matched.any():
        raise InputError("No row has a label and a usable value, so the units cannot be labelled.")
    classes, codes = np.unique(names[matched], return_inverse=True)
    votes = np.zeros((som.lattice.size, len(classes)))
    np.add.at(votes, (winners[matched], codes), 1.0)
    if balanced:
        votes /= votes.sum(axis=0)
    voted = votes.any(axis=1)
    choice = votes.argmax(axis=1)
    labelled = Map(som.weights[voted], Lattice((int(voted.sum()),)))
    choice[~voted] = choice[voted][labelled.bmu(som.weights[~voted])]
    return np.asarray(classes[choice])


def cluster_units(
    som: Map, count: int | None = None, *, hits: ArrayLike | None = None, labels: ArrayLike | None = None
) -> Ints:
    """(units,): connected clusters by Ward's rule, numbered from 0 in the order of their first unit.

    Args:
        count: How many clusters. By default, cut where the cost of merging jumps the most.
        hits: (units,) rows won. Units that win few then hardly count, which sharpens the clusters.
        labels: (units,). Units with different labels are never merged, so more than `count` may remain.
    """
    size = som.lattice.size
    mass = np.ones(size) if hits is None else as_labels(hits, size, "units") + 1e-3
    edges = som.lattice.edges
    if labels is not None:
        names = as_labels(labels, size, "units")
        edges = edges[names[edges[:, 0]] == names[edges[:, 1]]]
    merges, costs = _ward(som.weights, mass, edges)
    if count is None:
        done = _natural_cut(costs)
    else:
        check_count("The number of clusters", count, most=size)
        done = min(size - count, len(merges))
    root = np.arange(size + done)
    for step in reversed(range(done)):
        root[list(merges[step])] = root[size + step]
    _, first, clusters = np.unique(root[:size], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[clusters]


def _ward(weights: Floats, unit_mass: Floats, edges: Ints) -> tuple[list[tuple[int, int]], Floats]:
    """Merge neighbouring clusters, cheapest first. Merge number k makes cluster `units + k`."""
    centres, mass = list(weights), unit_mass.tolist()
    touching: dict[int, set[int]] = {unit: set() for unit in range(len(weights))}
    queue: list[tuple[float, int, int]] = []

    def link(a: int, b: int) -> None:
        touching[a].add(b)
        touching[b].add(a)
        gap = centres[a] - centres[b]
        heapq.heappush(queue, (mass[a] * mass[b] / (mass[a] + mass[b]) * float(gap @ gap), a, b))

    for a, b in edges.tolist():
        link(a, b)
    merges, costs = [], []
    while queue:
        cost, a, b = heapq.heappop(queue)
        if a in touching and b in touching:
            merges.append((a, b))
            costs.append(cost)
            mass.append(mass[a] + mass[b])
            centres.append((mass[a] * centres[a] + mass[b] * centres[b]) / mass[-1])
            around = touching.pop(a) | touching.pop(b)
            touching[len(mass) - 1] = set()
            for other in around & touching.keys():
                link(other, len(mass) - 1)
    return merges, np.array(costs)


def _natural_cut(costs: Floats) -> int:
    """How many merges to make: stop before the one that costs most, relative to all before it."""
    highest = np.maximum.accumulate(costs)
    first = max(1, len(costs) - _MOST_CLUSTERS + 1)
    if first >= len(costs) or highest[-1] == 0:
        return len(costs)
    jumps = highest[first:] / np.maximum(highest[first - 1 : -1], 1e-12 * highest[-1])
    return first + int(jumps.argmax())


@dataclass(frozen=True)
class Trait:
    """One feature within a cluster.

    Attributes:
        mean: Over the cluster's rows.
        deviations: How far that is from the mean of all rows, in standard deviations of all rows.
    """

    feature: str
    mean: float
    deviations: float


@dataclass(frozen=True)
class Cluster:
    """A cluster's name or number, its units, how many rows it wins, and its traits, strongest first."""

    name: Any
    units: tuple[int, ...]
    rows: int
    traits: tuple[Trait, ...]


def feature_names(count: int, names: Sequence[str] | None) -> list[str]:
    given = [f"x{feature}" for feature in range(count)] if names is None else list(names)
    return [str(name) for name in as_labels(given, count, "features")]


def describe_clusters(
    som: Map, clusters: ArrayLike, data: ArrayLike, names: Sequence[str] | None = None
) -> list[Cluster]:
    """What sets each cluster's rows apart. `clusters` is (units,): numbers or labels."""
    rows, features = as_rows(data, som.features), feature_names(som.features, names)
    keys, member = np.unique(as_labels(clusters, som.lattice.size, "units"), return_inverse=True)
    sizes = np.zeros(len(keys), np.int64)
    counts, sums, squares = np.zeros((3, len(keys), som.features))
    origin = som.weights.mean(axis=0)  # sums about it stay accurate under a large offset
    for part in chunks(len(rows)):
        winners = som.bmu(rows[part])
        group, values = member[winners[winners >= 0]], with_nan(rows[part])[winners >= 0] - origin
        sizes += np.bincount(group, minlength=len(keys))
        for total, term in ((counts, ~np.isnan(values)), (sums, values), (squares, values**2)):
            np.add.at(total, group, np.nan_to_num(term.astype(np.float64)))
    seen = np.maximum(counts.sum(axis=0), 1)
    overall = sums.sum(axis=0) / seen
    spread = np.sqrt(np.maximum(squares.sum(axis=0) / seen - overall**2, 0))
    means = sums / np.maximum(counts, 1)
    shifts = (means - overall) / np.where(spread > 1e-6 * np.abs(overall), spread, np.inf)
    described = []
    for code, key in enumerate(keys.tolist()):
        ranked = [f for f in np.argsort(-np.abs(shifts[code]), kind="stable") if counts[code, f]]
        traits = (
            Trait(features[f], float(means[code, f] + origin[f]), float(shifts[code, f])) for f in ranked
        )
        units = tuple(np.flatnonzero(member == code).tolist())
        described.append(Cluster(key, units, int(sizes[code]), tuple(traits)))
    return described


def rows_in_zone(som: Map, data: ArrayLike, zone: ArrayLike) -> Ints:
    """The numbers of the rows whose BMU is in a zone: a list of units, or a (units,) mask."""
    units = np.atleast_1d(zone)
    if units.dtype == bool:
        units = np.flatnonzero(as_labels(units, som.lattice.size, "units"))
    for unit in units.tolist():
        check_count("A zone's unit", unit, least=0, most=som.lattice.size - 1)
    return np.flatnonzero(np.isin(som.bmu(as_rows(data, som.features)), units))


@dataclass(frozen=True)
class RowComparison:
    """Two rows, by their places on the map.

    Attributes:
        units: Their best matching units.
        grid_distance: Between those, by the lattice's own measure.
        weight_distance: Between those units' weights. Units close on the grid may still be far apart in this.
        differences: The second unit's weight minus the first's, by feature, largest first.
    """

    units: tuple[int, int]
    grid_distance: float
    weight_distance: float
    differences: dict[str, float]


def compare_rows(
    som: Map, first: ArrayLike, second: ArrayLike, names: Sequence[str] | None = None
) -> RowComparison:
    """Where two rows fall, how far apart that is, and in which features the two places differ."""
    a, b = (int(som.bmu(np.ravel(row))) for row in (first, second))
    gap = som.weights[b] - som.weights[a]
    ranked = sorted(
        zip(feature_names(som.features, names), gap.tolist(), strict=True), key=lambda pair: -abs(pair[1])
    )
    return RowComparison(
        (a, b), float(som.lattice.distances(a)[0, b]), float(np.linalg.norm(gap)), dict(ranked)
    )

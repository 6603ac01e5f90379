"""Where a map's units sit, and how far apart they are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somwatch.errors import InputError
from somwatch.som.checks import Floats, Ints, check_choice, check_count
from somwatch.som.compiled import read_only

KINDS = ("rect", "hex", "random")
DISTANCES = ("euclidean", "box", "manhattan", "link")
MAX_UNITS = 65_536
ROUNDING = 1e-9  # hexagonal neighbours are 1 apart only up to this
_JITTER = 0.35  # of the spacing: a random lattice is irregular, but its units never coincide
_HEX_SPACING = (math.sqrt(2 / 3), math.sqrt(3) / 2, 1.0)  # layers, rows, columns


@dataclass(frozen=True)
class Lattice:
    """A grid of units, numbered from 0 in row-major order.

    Attributes:
        shape: (units,), (rows, columns) or (layers, rows, columns).
        kind: `rect`, `hex` (odd rows shifted right, layers close-packed) or `random` (a jittered grid).
        toroidal: Whether opposite edges join.
        distance: `euclidean`, `box`, `manhattan`, or `link` (the fewest steps between neighbours).
        seed: Places the units of a random lattice.

    >>> Lattice((5, 5), distance="link").within(12, 1).tolist()
    [7, 11, 12, 13, 17]
    """

    shape: tuple[int, ...]
    kind: str = "rect"
    toroidal: bool = False
    distance: str = "euclidean"
    seed: int = 0

    def __post_init__(self) -> None:
        sides = np.atleast_1d(np.array(self.shape, dtype=object))
        if not 1 <= len(sides) <= 3:
            raise InputError(f"shape must have one to three numbers, not {self.shape!r}.")
        for side in sides:
            check_count("Each side of the shape", side)
        object.__setattr__(self, "shape", tuple(int(side) for side in sides))
        check_count("The number of units", self.size, most=MAX_UNITS)
        check_choice("lattice", self.kind, KINDS)
        check_choice("toroidal", self.toroidal, (False, True))
        check_choice("distance", self.distance, DISTANCES)
        check_count("seed", self.seed, least=0)
        if self.kind == "hex" and self.toroidal and any(side % 2 and side > 1 for side in self.shape[:-1]):
            raise InputError(f"A hexagonal torus needs an even number of rows and layers, not {self.shape}.")

    @property
    def size(self) -> int:
        """The number of units."""
        return math.prod(self.shape)

    @cached_property
    def cells(self) -> Ints:
        """(units, dims): each unit's index along each side of the shape."""
        return read_only(np.indices(self.shape, np.int64).reshape(len(self.shape), -1).T)

    @cached_property
    def period(self) -> Floats:
        """(dims,): the length of each side, after which a torus repeats."""
        spacing = _HEX_SPACING[-len(self.shape) :] if self.kind == "hex" else 1.0
        return read_only(np.array(self.shape, np.float64) * spacing)

    @cached_property
    def positions(self) -> Floats:
        """(units, dims), in the order of the shape. Regular neighbours are 1 apart."""
        places = self.cells.astype(np.float64)
        if self.kind == "random":
            places += np.random.default_rng(self.seed).uniform(-_JITTER, _JITTER, places.shape)
        elif self.kind == "hex":
            places[:, -1] += self.cells[:, :-1].sum(axis=1) % 2 / 2
            if len(self.shape) == 3:
                places[:, 1] += self.cells[:, 0] % 2 / 3
        return read_only(np.ascontiguousarray(places * (self.period / self.shape)))

    def offsets(self, start: ArrayLike, end: ArrayLike) -> Floats:
        """(..., dims): the shortest vectors between two broadcastable arrays of units."""
        steps: Floats = self.positions[np.asarray(end)] - self.positions[np.asarray(start)]
        return steps - self.period * np.round(steps / self.period) if self.toroidal else steps

    def surroundings(self) -> tuple[Ints, NDArray[np.bool_]]:
        """(units, 3 ** dims): the block of cells around each unit, and which of them lie on the map.

        A cell beyond the edge holds the nearest unit that is not.
        """
        dims = len(self.shape)
        cells = self.cells[:, None] + np.indices((3,) * dims).reshape(dims, -1).T - 1
        inside = np.asarray(((cells >= 0) & (cells < self.shape)).all(axis=2) | self.toroidal)
        mode: Literal["wrap", "clip"] = "wrap" if self.toroidal else "clip"
        return np.asarray(np.ravel_multi_index(tuple(cells.transpose(2, 0, 1)), self.shape, mode)), inside

    @cached_property
    def edges(self) -> Ints:
        """(links, 2): each pair of neighbours once, the lower unit first."""
        near = self.surroundings()[0]
        steps = self.offsets(np.arange(self.size)[:, None], near)
        squares = (steps**2).sum(axis=2)
        linked = squares <= 1 + ROUNDING
        if self.kind == "random":
            # Gabriel's rule: linked unless a third unit lies in the sphere that has the pair as its diameter.
            linked[:] = True
            for third in range(near.shape[1]):
                linked &= (steps * steps[:, third, None]).sum(axis=2) <= squares[:, third, None] + ROUNDING
        pairs = np.sort(np.column_stack([np.nonzero(linked)[0], near[linked]]), axis=1)
        return read_only(np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).astype(np.int64))

    @cached_property
    def neighbours(self) -> tuple[Ints, ...]:
        """For each unit, the units linked to it, in ascending order."""
        pairs = np.unique(np.vstack([self.edges, self.edges[:, ::-1]]), axis=0)
        return tuple(np.split(read_only(pairs[:, 1]), np.searchsorted(pairs[:, 0], np.arange(1, self.size))))

    def distances(self, units: ArrayLike | None = None) -> Floats:
        """(len(units), all units): grid distances from the given units, or from every unit."""
        start = np.arange(self.size) if units is None else np.atleast_1d(units)
        if self.distance == "link":
            from scipy.sparse import coo_array, csgraph

            links = (np.ones(len(self.edges)), (self.edges[:, 0], self.edges[:, 1]))
            graph = coo_array(links, shape=(self.size, self.size)).tocsr()
            return np.asarray(csgraph.dijkstra(graph, directed=False, indices=start, unweighted=True))
        total = np.zeros((len(start), self.size))
        for axis, places in enumerate(self.positions.T):
            gaps = self.gaps(axis, places[start], places)
            if self.distance == "box":
                np.maximum(total, gaps, out=total)
            else:
                total += gaps if self.distance == "manhattan" else gaps**2
        return np.sqrt(total) if self.distance == "euclidean" else total

    def gaps(self, axis: int, start: Floats, end: Floats) -> Floats:
        """(len(start), len(end)): how far apart coordinates are along one side."""
        gaps: Floats = np.abs(start[:, None] - end)
        return np.minimum(gaps, self.period[axis] - gaps) if self.toroidal else gaps

    def blocks(self) -> Iterator[Ints]:
        """The units in groups whose `distances` fit in a few megabytes."""
        step = max(1, 2**20 // self.size)
        return (np.arange(first, min(first + step, self.size)) for first in range(0, self.size, step))

    def within(self, unit: int, radius: float) -> Ints:
        """The units no farther than `radius` from a unit, itself included."""
        check_count("unit", unit, least=0, most=self.size - 1)
        return np.flatnonzero(self.distances(unit)[0] <= radius + ROUNDING)

    @cached_property
    def diameter(self) -> float:
        """The grid distance across the map, from its first unit."""
        return float(self.distances(0).max())

"""The trained map: weights on a lattice."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somwatch.errors import InputError, ModelFileError
from somwatch.som.checks import LARGEST, Floats, Ints, Rows, as_rows, check_choice, check_count, with_nan
from somwatch.som.compiled import in_threads, read_only
from somwatch.som.lattice import DISTANCES, KINDS, Lattice
from somwatch.som.search import NO_UNIT, Index, build_index, search

METRICS = ("euclidean", "dot")
CHUNK = 4096  # rows in one thread's task: about a millisecond of work
_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Map:
    """A frozen map. Trainers take one and return another. Safe to use from several threads.

    NaN and infinity are missing values: a row is matched on its other features.

    Attributes:
        weights: (units, features), in the lattice's row-major order.
        lattice: Where the units sit.
        metric: The winner is the unit with the least `euclidean` distance, or the largest `dot` product.
        normalize: Whether rows are scaled to length 1 before they are matched or learned.
        steps: Online steps taken so far, which is where resumed training picks up its schedule.

    >>> chain = Map([[0, 0], [1, 1], [2, 4]], Lattice((3,)))
    >>> chain.bmu([[0.9, 1.2], [np.nan, 5], [np.nan, np.nan]]).tolist()
    [1, 2, -1]
    >>> chain.fill([np.nan, 5]).tolist()
    [[2.0, 5.0]]
    """

    weights: Floats
    lattice: Lattice
    metric: str = "euclidean"
    normalize: bool = False
    steps: int = 0

    def __post_init__(self) -> None:
        weights = as_rows(self.weights).astype(np.float64)
        if len(weights) != self.lattice.size:
            raise InputError(f"The lattice has {self.lattice.size} units, but the weights {len(weights)}.")
        if not np.abs(weights).max() <= LARGEST:
            raise InputError("A map's weights must be finite.")
        check_choice("metric", self.metric, METRICS)
        check_choice("normalize", self.normalize, (False, True))
        check_count("steps", self.steps, least=0)
        object.__setattr__(self, "weights", read_only(weights))

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy through the constructor, which freezes the weights and leaves the search index behind."""
        return Map, (self.weights, self.lattice, self.metric, self.normalize, self.steps)

    @property
    def features(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def index(self) -> Index:
        """The weights arranged for searching, built on first use."""
        return build_index(self.weights, self.metric == "dot")

    def prepare(self, rows: Rows) -> Floats:
        """Validated rows as the kernels take them: float64, read-only, and of length 1 if the map asks."""
        if self.normalize:
            return read_only(unit_length(with_nan(rows)))
        if rows.dtype == np.float64 and not rows.flags.writeable:
            return cast(Floats, rows)
        return read_only(rows.astype(np.float64, copy=False))

    def search(self, rows: Rows, places: int = 1) -> tuple[Ints, Floats]:
        """`somwatch.som.search.search` for validated rows, in threads and in bounded memory."""
        index = self.index
        if len(rows) <= CHUNK:
            return search(index, self.prepare(rows), places)
        units, costs = np.empty((places, len(rows)), np.int64), np.empty(len(rows))

        def work(part: slice) -> None:
            units[:, part], costs[part] = search(index, self.prepare(rows[part]), places)

        list(in_threads(work, chunks(len(rows))))
        return units, costs

    def bmu(self, data: ArrayLike) -> Ints:
        """(rows,): each row's best matching unit, or NO_UNIT for a row without a usable value.

        A lone vector gives a lone number, and is refused when it has no usable value.
        """
        units: Ints = self.search(as_rows(data, self.features))[0][0]
        if len(units) != 1 or np.ndim(data) == 2:
            return units
        if units[0] == NO_UNIT:
            raise InputError("The vector has no usable value, so no unit matches it.")
        return cast(Ints, units[0])

    def match(self, data: ArrayLike) -> tuple[Ints, Floats]:
        """Each row's best matching unit, and its Euclidean distance from it (NaN with NO_UNIT)."""
        rows = as_rows(data, self.features)
        (units,), squares = self.search(rows)
        if self.metric == "dot":
            for part in chunks(len(rows)):
                gaps = with_nan(self.prepare(rows[part])) - self.weights[units[part]]
                squares[part] = np.where(units[part] == NO_UNIT, np.nan, np.nansum(gaps**2, axis=1))
        return units, np.sqrt(squares)

    def fill(self, data: ArrayLike) -> Floats:
        """A copy of the rows with each missing value taken from the row's BMU. Empty rows stay NaN."""
        rows = with_nan(as_rows(data, self.features))
        gappy = np.flatnonzero(np.isnan(rows).any(axis=1) & ~np.isnan(rows).all(axis=1))
        known = rows[gappy]
        guess = self.weights[self.bmu(known)]
        if self.normalize:  # back to the row's own length
            length = np.linalg.norm(np.where(np.isnan(known), 0, guess), axis=1, keepdims=True)
            guess *= np.linalg.norm(np.nan_to_num(known), axis=1, keepdims=True) / np.where(length, length, 1)
        rows[gappy] = np.where(np.isnan(known), guess, known)
        return rows

    def with_weights(self, weights: Floats, steps: int | None = None) -> "Map":
        """This map with other weights, scaled to length 1 if it normalises."""
        weights = unit_length(weights) if self.normalize else weights
        return replace(self, weights=weights, steps=self.steps if steps is None else steps)

    def hits(self, data: ArrayLike) -> Ints:
        """(units,): how many rows each unit wins."""
        return np.bincount(self.bmu(as_rows(data, self.features)) + 1, minlength=self.lattice.size + 1)[1:]

    def neighbour_distances(self) -> Floats:
        """(links,): the distance between the weights at the two ends of each of `lattice.edges`."""
        first, second = self.lattice.edges.T
        return np.asarray(np.linalg.norm(self.weights[first] - self.weights[second], axis=1))

    def umatrix(self) -> Floats:
        """(units,): each unit's mean distance to its neighbours' weights. Ridges separate clusters."""
        ends, size = self.lattice.edges.ravel(), self.lattice.size
        totals = np.bincount(ends, np.repeat(self.neighbour_distances(), 2), size)
        return totals / np.maximum(np.bincount(ends, minlength=size), 1)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The whole map as numeric arrays, which need no pickle to store."""
        lattice = self.lattice
        header = [
            _FORMAT,
            KINDS.index(lattice.kind),
            lattice.toroidal,
            DISTANCES.index(lattice.distance),
            lattice.seed,
            METRICS.index(self.metric),
            self.normalize,
            self.steps,
        ]
        return {"header": np.array(header, np.int64), "weights": self.weights.reshape(*lattice.shape, -1)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Map":
        """The inverse of `to_arrays`. Raises ModelFileError when the arrays are not a map."""
        try:
            version, *header = arrays["header"].tolist()
            if version != _FORMAT:
                raise InputError(
                    f"its format is {version}, and this version reads {_FORMAT}. Upgrade somwatch."
                )
            kind, toroidal, distance, seed, metric, normalize, steps = header
            weights = arrays["weights"]
            lattice = Lattice(weights.shape[:-1], KINDS[kind], bool(toroidal), DISTANCES[distance], seed)
            return cls(weights.reshape(lattice.size, -1), lattice, METRICS[metric], bool(normalize), steps)
        except InputError as error:
            raise ModelFileError(f"The stored map cannot be used: {error}") from None
        except (LookupError, TypeError, ValueError) as error:
            raise ModelFileError(f"The stored map is damaged: {error!r}.") from None


def chunks(count: int, size: int = CHUNK) -> list[slice]:
    """Slices that cover `count` rows. They never depend on the number of threads, so neither do sums."""
    return [slice(first, first + size) for first in range(0, count, size)]


def unit_length(rows: Floats) -> Floats:
    """Each row scaled to length 1 over the values it has. A row of zeros stays as it is."""
    lengths = np.sqrt(np.nansum(rows * rows, axis=1, keepdims=True))
    return rows / np.where(lengths > 0, lengths, 1.0)

"""The trained map: weights on a lattice."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somwatch.errors import InputError, ModelFileError
from somwatch.som.checks import LARGEST, Floats, Ints, as_rows, check_choice, check_count
from somwatch.som.compiled import read_only
from somwatch.som.lattice import DISTANCES, KINDS, Lattice
from somwatch.som.search import search

METRICS = ("euclidean", "dot")
_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Map:
    """A frozen map. Trainers take one and return another."""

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

    @property
    def features(self) -> int:
        return int(self.weights.shape[1])

    def bmu(self, data: ArrayLike) -> Ints:
        return self.match(data)[0]

    def match(self, data: ArrayLike) -> tuple[Ints, Floats]:
        units, squares = search(as_rows(data, self.features), self.weights)
        return units, np.sqrt(squares)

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

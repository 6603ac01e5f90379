"""Every choice that training offers, validated in one place."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from somwatch.errors import InputError
from somwatch.som.checks import as_rows, check_choice, check_count, check_number
from somwatch.som.lattice import Lattice
from somwatch.som.map import METRICS

METHODS = ("batch", "online", "kmeans", "competitive", "elastic")
STARTS = ("pca", "sample", "random", "convex", "noise")
NEIGHBOURHOODS = ("gaussian", "bubble")
STEPS_PER_UNIT = 500  # Kohonen's rule of thumb

_STEPWISE = ("online", "competitive")
_ONLY_FOR = {
    "neighbourhood": ("batch", "online"),
    "radius": ("batch", "online"),
    "subsample": ("batch",),
    "steps": _STEPWISE,
    "rate": _STEPWISE,
    "ordering": _STEPWISE,
    "stop_at": ("online",),
    "conscience": ("competitive",),
    "stretching": ("elastic",),
    "bending": ("elastic",),
}


@dataclass(frozen=True, eq=False)
class MapOptions:
    """The keywords of `train_map`. docs/som.md describes each, with its default."""

    shape: tuple[int, ...] = (30, 30)
    lattice: str = "rect"
    toroidal: bool = False
    distance: str = "euclidean"
    metric: str = "euclidean"
    normalize: bool = False
    method: str = "batch"
    start: str | None = None
    seed: int = 0
    epochs: int = 10
    subsample: bool = True
    neighbourhood: str | ArrayLike = "gaussian"
    radius: float | tuple[float, float] | None = None
    steps: int | None = None
    rate: float | tuple[float, float] | None = None
    ordering: float = 0.1
    stop_at: int | None = None
    conscience: float = 1.0
    stretching: float = 0.0
    bending: float = 1e-5

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", self.make_lattice().shape)
        check_choice("metric", self.metric, METRICS)
        check_choice("method", self.method, METHODS)
        for name in ("normalize", "subsample"):
            check_choice(name, getattr(self, name), (False, True))
        check_count("epochs", self.epochs, least=0, most=100_000)
        for name in ("steps", "stop_at"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=0, most=10**10)
        check_number("ordering", self.ordering, most=1)
        for name in ("conscience", "stretching", "bending"):
            check_number(name, getattr(self, name), most=1e6)
        self._check_span("radius", 1e6)
        self._check_span("rate", 1)
        self._check_neighbourhood()
        if self.start is not None:
            check_choice("start", self.start, STARTS)
        if self.start in ("convex", "noise") and self.method not in _STEPWISE:
            raise InputError(f"The {self.start} start needs the method online or competitive.")
        for name, methods in _ONLY_FOR.items():
            changed = not np.array_equal(getattr(self, name), getattr(MapOptions, name))
            if changed and self.method not in methods:
                raise InputError(f"{name} applies to the method {' or '.join(methods)}, not {self.method}.")

    def _check_span(self, name: str, most: float) -> None:
        value = getattr(self, name)
        pair = isinstance(value, list | tuple) and len(value) == 2
        for end in value if pair else [] if value is None else [value]:
            check_number(name, end, most)
        if pair:
            object.__setattr__(self, name, tuple(value))

    def _check_neighbourhood(self) -> None:
        if isinstance(self.neighbourhood, str):
            check_choice("neighbourhood", self.neighbourhood, NEIGHBOURHOODS)
            return
        matrix, units = np.array(as_rows(self.neighbourhood), np.float64), self.make_lattice().size
        if matrix.shape != (units, units):
            raise InputError(f"The neighbourhood matrix must be {units} by {units}, not {matrix.shape}.")
        if not ((matrix >= 0) & (matrix <= 1)).all():
            raise InputError("The neighbourhood matrix must hold numbers from 0 to 1.")
        if self.radius is not None:
            raise InputError("A neighbourhood matrix has no radius: give one or the other.")
        object.__setattr__(self, "neighbourhood", matrix)

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> "MapOptions":
        """Options from keywords or a settings table. An unknown name is refused."""
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in values if name not in known]:
            raise InputError(f"Unknown map option {unknown[0]!r}. The options are: {', '.join(known)}.")
        return cls(**values)

    def make_lattice(self) -> Lattice:
        return Lattice(self.shape, self.lattice, self.toroidal, self.distance, self.seed)

    def step_count(self, lattice: Lattice) -> int:
        """The length of a stepwise schedule."""
        return STEPS_PER_UNIT * lattice.size if self.steps is None else self.steps


def span(given: float | tuple[float, float] | None, first: float, last: float) -> tuple[float, float]:
    """The (first, last) value of a schedule. A lone number sets the last."""
    if isinstance(given, tuple):
        return float(given[0]), float(given[1])
    last = last if given is None else float(given)
    return max(first, last), last

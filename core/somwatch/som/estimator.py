"""Maps as scikit-learn estimators. Needs the `sklearn` extra."""

# scikit-learn ships no types, so its base classes are Any.
# mypy: disable-error-code="misc"

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

try:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        TransformerMixin,
    )
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "This adapter needs scikit-learn: install somwatch with its `sklearn` extra."
    ) from error

from somwatch.errors import InputError
from somwatch.som.checks import Floats, Ints, with_nan
from somwatch.som.competitive import train_lvq
from somwatch.som.map import Map, chunks
from somwatch.som.regions import cluster_units, label_units
from somwatch.som.search import NO_UNIT
from somwatch.som.training import train_map

_ACCEPTED = {"ensure_all_finite": "allow-nan", "dtype": [np.float64, np.float32]}


class _MapEstimator(BaseEstimator):
    """What the two estimators share. The parameters are set by their constructors."""

    def _train(self, rows: ArrayLike) -> tuple[Map, int]:
        state = self.random_state
        seed = state if isinstance(state, int) else int(check_random_state(state).randint(2**31 - 1))
        som = train_map(
            rows, self.shape, self.lattice, self.epochs, seed, method=self.method, **self.options or {}
        )
        return som, seed

    def _checked(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ACCEPTED)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class SelfOrganizingMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, _MapEstimator):
    """Clusters rows by their best matching unit, and transforms them to their distances from every unit.

    Args:
        n_clusters: Group the units into this many clusters. By default each unit is one.
        options: Further keywords of `train_map`.

    Attributes:
        map_: The trained `Map`.
        unit_clusters_: (units,).
        labels_: The cluster of each training row; -1 for a row without a usable value.
    """

    def __init__(
        self,
        shape: Sequence[int] = (10, 10),
        *,
        lattice: str = "rect",
        method: str = "batch",
        epochs: int = 10,
        n_clusters: int | None = None,
        options: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.shape, self.lattice, self.method, self.epochs = shape, lattice, method, epochs
        self.n_clusters, self.options, self.random_state = n_clusters, options, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, **_ACCEPTED)
        self.map_, _ = self._train(rows)
        self._n_features_out = self.map_.lattice.size
        self.unit_clusters_ = np.arange(self.map_.lattice.size)
        if self.n_clusters is not None:
            self.unit_clusters_ = cluster_units(self.map_, self.n_clusters, hits=self.map_.hits(rows))
        self.labels_ = self._clusters(rows)
        return self

    def _clusters(self, rows: ArrayLike) -> Ints:
        units = self.map_.bmu(rows)
        return np.where(units == NO_UNIT, NO_UNIT, self.unit_clusters_[units])

    def predict(self, X: ArrayLike) -> Ints:
        return self._clusters(self._checked(X))

    def transform(self, X: ArrayLike) -> Floats:
        """(rows, units): Euclidean distances over each row's usable values; NaN if it has none."""
        rows = self._checked(X)
        distances = np.empty((len(rows), self.map_.lattice.size))
        for part in chunks(len(rows), max(1, 2**18 // self.map_.weights.size)):
            values = with_nan(self.map_.prepare(rows[part]))
            gaps = values[:, None] - self.map_.weights
            np.copyto(gaps, 0, where=np.isnan(values)[:, None])
            lengths = np.sqrt(np.einsum("ruf,ruf->ru", gaps, gaps))
            distances[part] = np.where(np.isnan(values).all(axis=1, keepdims=True), np.nan, lengths)
        return distances

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the quantization error, so that higher is better."""
        rows = self._checked(X)
        return -float(np.nanmean(self.map_.match(rows)[1]))


class MapClassifier(ClassifierMixin, _MapEstimator):
    """Trains a map, labels its units by vote, and by default sharpens the borders with LVQ.

    Attributes:
        map_: The trained `Map`.
        unit_labels_: (units,), from among `classes_`.
    """

    def __init__(
        self,
        shape: Sequence[int] = (10, 10),
        *,
        lattice: str = "rect",
        method: str = "batch",
        epochs: int = 10,
        lvq: bool = True,
        options: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.shape, self.lattice, self.method, self.epochs = shape, lattice, method, epochs
        self.lvq, self.options, self.random_state = lvq, options, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, **_ACCEPTED)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        som, seed = self._train(rows)
        self.unit_labels_ = label_units(som, rows, labels)
        self.map_ = train_lvq(som, self.unit_labels_, rows, labels, seed=seed) if self.lvq else som
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        rows = self._checked(X)
        units = self.map_.bmu(rows)
        if (units == NO_UNIT).any():
            raise InputError(f"Row {units.argmin()} has no usable value, so it has no class.")
        return np.asarray(self.unit_labels_[units])

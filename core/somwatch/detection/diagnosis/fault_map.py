"""Training the fault map: axes that tell the faults apart, units on them, and what each unit stands for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles, padded
from somwatch.som import Map, cluster_units, label_units, train_map

DEFAULT_MAP = {"shape": (20, 20), "lattice": "hex", "epochs": 20, "radius": 0.3}


class FaultMap(NamedTuple):
    projection: Singles  # (features, axes), padded
    map: Map
    classes: Codes  # (units,) 0 for normal, else the fault's number plus 1
    clusters: Codes  # (units,)
    votes: Singles  # (units, faults)


def learn_fault_map(
    classes: Sequence[Singles], sensors: int, options: Mapping[str, Any], seed: int
) -> FaultMap:
    """Train on the features of normal (first) and of each fault. A fault may have no rows."""
    present = [k for k, rows in enumerate(classes) if len(rows)]
    projection = _axes([classes[k] for k in present], sensors)
    samples = [
        classes[k][np.linspace(0, len(classes[k]) - 1, p.CLASS_ROWS * (1 if k else 3)).astype(int)]
        @ projection
        for k in present
    ]
    places, labels = np.vstack(samples), np.repeat(present, [len(sample) for sample in samples])
    defaults = DEFAULT_MAP if options.get("method", "batch") == "batch" else {"shape": DEFAULT_MAP["shape"]}
    som = train_map(places, **{**defaults, **options, "seed": seed})
    units = som.bmu(places)
    unit_classes = label_units(som, places, labels, balanced=True)
    hits = np.bincount(units, minlength=len(som.weights))
    if len(present) > 1:
        clusters = cluster_units(som, 1, labels=unit_classes)
    else:
        clusters = cluster_units(som, hits=hits)

    votes = np.zeros((len(som.weights), len(classes) - 1))
    if len(present) > 1:
        faults = np.array(present[1:]) - 1
        # Nearness decides where no row fell, and gives every unit a runner-up.
        nearest = np.array([_least_distances(som.weights, sample) for sample in samples[1:]]).T + 1
        nearness = (nearest.min(axis=1, keepdims=True) / nearest) ** 4
        votes[:, faults] = nearness / nearness.sum(axis=1, keepdims=True)
        np.add.at(votes, (units[labels > 0], labels[labels > 0] - 1), 1.0)
        votes /= votes.sum(axis=1, keepdims=True)
    return FaultMap(
        padded(projection),
        som,
        unit_classes.astype(np.int32),
        clusters.astype(np.int32),
        votes.astype(np.float32),
    )


def _least_distances(weights: Doubles, rows: Doubles) -> Doubles:
    """Each unit's squared distance to the nearest row."""
    squares = (weights**2).sum(axis=1)[:, None] - 2 * weights @ rows.T + (rows**2).sum(axis=1)
    return np.asarray(np.maximum(squares.min(axis=1), 0))


def _axes(classes: Sequence[Singles], sensors: int) -> Doubles:
    """(features, axes): shrunk linear discriminants, then the main directions of normal levels."""
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(classes[0][:, :sensors], rowvar=False)))
    count = min(sensors, p.MODE_AXES if len(classes) > 1 else 8)
    modes = np.zeros((classes[0].shape[1], count))
    modes[:sensors] = directions[:, ::-1][:, :count] / np.sqrt(variances[-1] + 1e-12)
    if len(classes) == 1:
        return modes
    within = np.mean([np.cov(rows, rowvar=False) for rows in classes], axis=0)
    within = (1 - p.FEATURE_SHRINKAGE) * within + np.diag(p.FEATURE_SHRINKAGE * np.diag(within) + 1e-3)
    means = np.array([rows.mean(axis=0, dtype=np.float64) for rows in classes])
    whitener = np.linalg.inv(np.linalg.cholesky(within)).T
    between = np.linalg.svd((means - means.mean(axis=0)) @ whitener, full_matrices=False)[2]
    return np.hstack([whitener @ between[: len(classes) - 1].T, p.MODE_WEIGHT * modes])

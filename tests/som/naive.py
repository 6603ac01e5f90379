"""Slow, obvious twins of the compiled kernels, and small data sets."""

import numpy as np


def blobs(rows=600, features=5, classes=4, seed=0, spread=5.0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    return random.normal(size=(classes, features))[labels] * spread + random.normal(
        size=(rows, features)
    ), labels


def with_holes(data, share=0.15, seed=0):
    random = np.random.default_rng(seed)
    holes = random.choice([np.nan, np.inf, -np.inf], data.shape)
    return np.where(random.random(data.shape) < share, holes, data)


def costs(weights, row, metric="euclidean"):
    seen = np.isfinite(row)
    if metric == "dot":
        return -2 * (weights[:, seen] * row[seen]).sum(axis=1)
    return ((weights[:, seen] - row[seen]) ** 2).sum(axis=1)


def ranked(weights, rows, metric="euclidean"):
    """(rows, units): the units from best to worst, or -1 for an empty row."""
    order = np.array([np.argsort(costs(weights, row, metric), kind="stable") for row in rows])
    return np.where(np.isfinite(rows).any(axis=1, keepdims=True), order, -1)


def pulls(lattice, neighbourhood, radius):
    if not isinstance(neighbourhood, str):
        return neighbourhood
    gaps = lattice.distances()
    return (
        1.0 * (gaps <= radius + 1e-9) if neighbourhood == "bubble" else np.exp(-(gaps**2) / (2 * radius**2))
    )


def batch_epoch(weights, rows, pull):
    top, bottom = np.zeros_like(weights), np.zeros_like(weights)
    for row, winner in zip(rows, ranked(weights, rows)[:, 0], strict=True):
        seen = np.isfinite(row)
        top[:, seen] += np.outer(pull[winner], row[seen])
        bottom[:, seen] += pull[winner][:, None]
    return np.divide(top, bottom, out=weights.copy(), where=bottom > 0)


def online_steps(weights, rows, rate, pull, metric="euclidean", normalize=False):
    weights = weights.copy()
    for row in rows:
        seen = np.isfinite(row)
        winner = costs(weights, row, metric).argmin()
        weights[:, seen] += rate * pull[winner][:, None] * (row[seen] - weights[:, seen])
        if normalize:
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return weights


def lvq1_steps(weights, classes, rows, truths, rates):
    weights = weights.copy()
    for row, truth, rate in zip(rows, truths, rates, strict=True):
        seen, winner = np.isfinite(row), costs(weights, row).argmin()
        weights[winner, seen] += (rate if classes[winner] == truth else -rate) * (row - weights[winner])[seen]
    return weights

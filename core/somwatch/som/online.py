"""Kohonen's online rule: w += rate(t) * h(t) * (x - w), one row at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.errors import InputError
from somwatch.som.checks import Floats, Rows
from somwatch.som.compiled import aligned, jit_fast
from somwatch.som.lattice import ROUNDING, Lattice
from somwatch.som.map import Map
from somwatch.som.options import MapOptions, span
from somwatch.som.schedule import feed, radius_span, two_phases

MAX_UNITS = 10_000  # the table of grid distances then takes 400 MB
CUTOFF = 8.0  # of the Gaussian's exponent: beyond four radii the pull, under 0.04%, is dropped
_GAUSSIAN, _BUBBLE, _MATRIX = range(3)
_LANES = 32  # units in one turn of a vectorised loop
_SINGLE_RANGE = 1e4  # float32 serves while no value is farther out than this many typical deviations

Reals = NDArray[np.floating[Any]]


@jit_fast
def _learn(
    columns: Reals,
    rows: Reals,
    usable: Reals,
    rates: Floats,
    radii: Floats,
    table: NDArray[np.float32],
    shape: int,
    dot: bool,
    normalize: bool,
    costs: Reals,
    pull: Reals,
) -> None:
    """`columns` is (features, units), with features padded to fours. `usable` is 1 or 0 for each value."""
    real = columns.dtype.type
    features, padded = columns.shape
    count = len(table)
    for step in range(len(rows)):
        present = real(0)
        for f in range(features):
            present += usable[step, f]
        if present == 0:
            continue
        for unit in range(padded):
            costs[unit] = 0
        for group in range(features // 4):  # four features a pass, for a quarter of the traffic on `costs`
            f = 4 * group
            x0, x1, x2, x3 = rows[step, f], rows[step, f + 1], rows[step, f + 2], rows[step, f + 3]
            m0, m1, m2, m3 = usable[step, f], usable[step, f + 1], usable[step, f + 2], usable[step, f + 3]
            if dot:
                for unit in range(padded):
                    w0, w1 = columns[f, unit], columns[f + 1, unit]
                    costs[unit] -= x0 * w0 + x1 * w1 + x2 * columns[f + 2, unit] + x3 * columns[f + 3, unit]
            else:
                for unit in range(padded):
                    a, b = x0 - m0 * columns[f, unit], x1 - m1 * columns[f + 1, unit]
                    c, d = x2 - m2 * columns[f + 2, unit], x3 - m3 * columns[f + 3, unit]
                    costs[unit] += a * a + b * b + c * c + d * d
        winner, least = 0, costs[0]
        for unit in range(count):
            if costs[unit] < least:
                winner, least = unit, costs[unit]

        # Only the stretch of units that the neighbourhood reaches is touched.
        rate, square = real(rates[step]), (radii[step] + ROUNDING) ** 2
        reach = np.float32(square * (2 * CUTOFF if shape == _GAUSSIAN else 1 + 1e-6))
        low, high = 0, count
        if shape != _MATRIX:
            while table[winner, low] > reach:
                low += 1
            while table[winner, high - 1] > reach:
                high -= 1
        # Unsigned, since the check for a negative index would keep these loops from vectorising.
        low -= low % 8
        first, last = np.uint64(low), np.uint64(high)
        whole = np.uint64(min(padded, high + (low - high) % _LANES))
        for unit in range(last, whole):
            pull[unit] = 0
        if shape == _MATRIX:
            for unit in range(first, last):
                pull[unit] = rate * table[winner, unit]
        else:
            steepness = real(1 / (32 * square) if shape == _GAUSSIAN else 0.0)
            for unit in range(first, last):
                # exp(-16 t) as a series for exp(-t) squared four times, which unlike np.exp vectorises.
                t = min(table[winner, unit], reach) * steepness
                h = real(1 / 24) - t * (real(1 / 120) - t * real(1 / 720))
                h = real(1) - t * (real(1) - t * (real(1 / 2) - t * (real(1 / 6) - t * h)))
                h *= h
                h *= h
                h *= h
                pull[unit] = h * h * (rate if table[winner, unit] <= reach else real(0))
        for f in range(features):
            if usable[step, f]:
                value = rows[step, f]
                for unit in range(first, whole):
                    columns[f, unit] += pull[unit] * (value - columns[f, unit])
        if normalize:
            for unit in range(first, last):
                costs[unit] = 0
            for f in range(features):
                for unit in range(first, last):
                    costs[unit] += columns[f, unit] * columns[f, unit]
            for unit in range(first, last):
                costs[unit] = real(1) / np.sqrt(costs[unit]) if costs[unit] > 0 else real(1)
            for f in range(features):
                for unit in range(first, last):
                    columns[f, unit] *= costs[unit]


def _table(lattice: Lattice, options: MapOptions) -> tuple[NDArray[np.float32], int]:
    """(units, units): squared grid distances, or the user's own pulls."""
    if not isinstance(options.neighbourhood, str):
        return np.array(options.neighbourhood, np.float32, order="C"), _MATRIX
    table = np.empty((lattice.size, lattice.size), np.float32)
    for units in lattice.blocks():
        table[units] = lattice.distances(units) ** 2
    return table, _BUBBLE if options.neighbourhood == "bubble" else _GAUSSIAN


def _frame(som: Map, rows: Rows, sample: Floats) -> tuple[Floats, float, type[np.floating[Any]]]:
    """An origin, a unit of length and a number type in which the data is accurately represented."""
    if som.normalize:
        return np.zeros(som.features), 1.0, np.float32
    origin = np.zeros(som.features) if som.metric == "dot" else np.median(sample, axis=0)
    typical = float(np.median(np.abs(sample - origin).max(axis=1))) or 1.0
    ends = np.vstack([np.fmin.reduce(rows, axis=0), np.fmax.reduce(rows, axis=0), som.weights])
    if np.nanmax(np.abs(ends - origin)) > _SINGLE_RANGE * typical:
        return np.zeros(som.features), 1.0, np.float64
    return origin, 2.0 ** round(np.log2(typical)), np.float32  # a power of two scales without rounding


def train_online(som: Map, rows: Rows, sample: Floats, options: MapOptions) -> Map:
    """Carry the schedule on from `som.steps`. Past its end, the last rate and radius hold."""
    lattice = som.lattice
    if lattice.size > MAX_UNITS:
        raise InputError(f"Online training takes up to {MAX_UNITS:,} units. Use the batch method for more.")
    stop = options.step_count(lattice) if options.stop_at is None else options.stop_at
    if som.steps and stop <= som.steps:
        raise InputError(
            f"The map has had {som.steps:,} steps already. Set stop_at higher to train it further."
        )
    table, shape = _table(lattice, options)
    radii, rates = radius_span(options, lattice, lattice.diameter / 2), span(options.rate, 0.9, 0.01)
    origin, length, real = _frame(som, rows, sample)
    spare = -som.features % 4
    columns = np.pad(((som.weights - origin) / length).T, ((0, spare), (0, -lattice.size % _LANES)))
    columns = aligned(columns.astype(real))
    costs, pull = aligned(columns[0]), aligned(columns[0])
    for progress, drawn in feed(som, rows, sample, options, som.steps, stop):
        values, usable = np.zeros((2, len(drawn), len(columns)), real)
        known = ~np.isnan(drawn)
        usable[:, : som.features] = known
        np.copyto(values[:, : som.features], (drawn - origin) / length, where=known)
        rate = two_phases(rates, 0.1, progress, options.ordering)
        radius = two_phases(radii, max(radii[0] / 8, 2 * radii[1]), progress, options.ordering)
        dot = som.metric == "dot"
        _learn(columns, values, usable, rate, radius, table, shape, dot, som.normalize, costs, pull)
    return som.with_weights(
        columns[: som.features, : lattice.size].T.astype(np.float64) * length + origin, stop
    )

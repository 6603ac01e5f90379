"""Rules that move only the winner: competitive learning, and learning vector quantization (LVQ)."""

import numpy as np
from numpy.typing import ArrayLike

from somwatch.errors import InputError
from somwatch.som.checks import (
    Floats,
    Ints,
    Rows,
    as_labels,
    as_rows,
    check_count,
    check_number,
    has_label,
    with_nan,
)
from somwatch.som.compiled import jit_fast
from somwatch.som.map import Map, chunks
from somwatch.som.options import MapOptions, span
from somwatch.som.schedule import decay, feed

_MEMORY = 10  # a unit's share of wins is averaged over this many steps per unit
_FAIR_UNTIL = 0.8  # of the schedule: the bias fades by then, so that the units settle without it
_WINDOW = 0.3  # Kohonen's relative width of the zone around a border in which LVQ3 learns
_ANCHOR = 0.2  # Kohonen's epsilon: the pull when both nearest units are right, which stops them drifting


@jit_fast
def _measure(weights: Floats, row: Floats, dot: bool, costs: Floats) -> bool:
    """Each unit's squared distance from the row, or -2 times their product. False for an empty row."""
    for unit in range(len(weights)):
        cost = 0.0
        for f in range(len(row)):
            term = -2 * row[f] * weights[unit, f] if dot else (row[f] - weights[unit, f]) ** 2
            cost += term if row[f] == row[f] else 0.0
        costs[unit] = cost
    for value in row:  # noqa: SIM110 (numba has no generator expressions)
        if value == value:
            return True
    return False


@jit_fast
def _move(weight: Floats, row: Floats, rate: float, normalize: bool) -> float:
    """Move a weight towards a row, and return the squared distance that there was between them."""
    gap = length = 0.0
    for f in range(len(row)):
        step = row[f] - weight[f] if row[f] == row[f] else 0.0
        weight[f] += rate * step
        gap += step * step
        length += weight[f] * weight[f]
    if normalize and length > 0:
        for f in range(len(row)):
            weight[f] /= np.sqrt(length)
    return gap


@jit_fast
def _compete(
    weights: Floats,
    rows: Floats,
    rates: Floats,
    consciences: Floats,
    record: Floats,
    dot: bool,
    normalize: bool,
) -> None:
    """`record` has three rows by unit: share of recent wins (1 is fair), wins, and recent squared error."""
    count = len(weights)
    costs = np.empty(count)
    for step in range(len(rows)):
        if not _measure(weights, rows[step], dot, costs):
            continue
        error = 0.0
        for unit in range(count):
            error += record[2, unit] / count
        winner, least = 0, np.inf
        for unit in range(count):
            # Unbounded as the share falls, so that however far off a dead unit lies, it wins in the end.
            cost = costs[unit] - consciences[step] * error / record[0, unit]
            if cost < least:
                winner, least = unit, cost
            record[0, unit] = max(record[0, unit] * (1 - 1 / (_MEMORY * count)), 1e-100)
        starved = consciences[step] > 0 and record[0, winner] < 0.05
        record[0, winner] += 1 / _MEMORY
        record[1, winner] += 1
        gap = _move(weights[winner], rows[step], 1.0 if starved else rates[step], normalize)
        if not starved:
            record[2, winner] += (gap - record[2, winner]) * max(1 / record[1, winner], 1 / _MEMORY)


def train_competitive(som: Map, rows: Rows, sample: Floats, options: MapOptions, *, resumed: bool) -> Map:
    """Winner takes all, with a bias in favour of the units that seldom win."""
    weights = som.weights.copy()
    record = np.zeros((3, len(weights)))
    record[0] = 1
    first, last = span(options.rate, 0.0 if resumed else 0.3, 0.01)
    for progress, drawn in feed(som, rows, sample, options, 0, options.step_count(som.lattice)):
        consciences = options.conscience * np.maximum(1 - progress / _FAIR_UNTIL, 0)
        rates = decay(first, last, progress)
        _compete(weights, drawn, rates, consciences, record, som.metric == "dot", som.normalize)
    return som.with_weights(weights)


@jit_fast
def _supervise(
    weights: Floats,
    classes: Ints,
    rows: Floats,
    truths: Ints,
    rates: Floats,
    borders: bool,
    dot: bool,
    normalize: bool,
) -> None:
    costs = np.empty(len(weights))
    for step in range(len(rows)):
        row, rate = rows[step], rates[step]
        if not _measure(weights, row, dot, costs):
            continue
        best = second = -1
        for unit in range(len(weights)):
            if best < 0 or costs[unit] < costs[best]:
                best, second = unit, best
            elif second < 0 or costs[unit] < costs[second]:
                second = unit
        sign = 1.0 if classes[best] == truths[step] else -1.0
        if not borders or second < 0:
            _move(weights[best], row, sign * rate, normalize)
        elif classes[second] == truths[step] and sign > 0:
            _move(weights[best], row, _ANCHOR * rate, normalize)
            _move(weights[second], row, _ANCHOR * rate, normalize)
        elif classes[second] == truths[step] or sign > 0:
            near, far = _move(weights[best], row, 0.0, normalize), _move(weights[second], row, 0.0, normalize)
            if min(near, far) > max(near, far) * ((1 - _WINDOW) / (1 + _WINDOW)) ** 2:
                _move(weights[best], row, sign * rate, normalize)
                _move(weights[second], row, -sign * rate, normalize)


def train_lvq(
    som: Map,
    unit_labels: ArrayLike,
    data: ArrayLike,
    labels: ArrayLike,
    *,
    rule: int = 1,
    steps: int | None = None,
    rate: float = 0.05,
    seed: int = 0,
) -> Map:
    """Move labelled units so that the borders between them separate the labelled rows better.

    Args:
        unit_labels: (units,), as from `label_units`. They stay valid for the map that is returned.
        labels: (rows,).
        rule: 1 for LVQ1, where a right winner is pulled and a wrong one pushed. 3 for LVQ3, which
            moves the two nearest units when a row lies near the border between them.
        steps: By default 100 a unit, and at least 5,000. Much longer training overfits.
        rate: At the first step. It falls to 0 in a straight line.
    """
    rows = as_rows(data, som.features)
    steps = max(5000, 100 * som.lattice.size) if steps is None else steps
    check_count("steps", steps, least=0, most=10**10)
    check_count("seed", seed, least=0)
    check_number("rate", rate, most=0.5)
    if rule not in (1, 3):
        raise InputError(f"rule must be 1 or 3, not {rule!r}.")
    names, classes = np.unique(as_labels(unit_labels, som.lattice.size, "units"), return_inverse=True)
    given = as_labels(labels, len(rows), "rows")
    labelled = has_label(given)
    taught, codes = np.unique(given[labelled], return_inverse=True)
    number = {name: code for code, name in enumerate(names.tolist())}
    truths = np.full(len(rows), -1, np.int64)
    truths[labelled] = np.array([number.get(name, -1) for name in taught.tolist()], np.int64)[codes]
    # A class without a unit could only push the others away, so its rows are left out.
    teaching = np.flatnonzero(truths >= 0)
    if not len(teaching):
        raise InputError("No row has a label that any unit has.")
    weights, random = som.weights.copy(), np.random.default_rng(seed)
    for part in chunks(steps):
        rates = rate * (1 - np.arange(*part.indices(steps)) / steps)
        picks = random.choice(teaching, len(rates))
        drawn = with_nan(som.prepare(rows[picks]))
        _supervise(
            weights, classes, drawn, truths[picks], rates, rule == 3, som.metric == "dot", som.normalize
        )
    return som.with_weights(weights)

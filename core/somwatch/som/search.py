"""The search for best matching units."""

import numpy as np

from somwatch.som.checks import LARGEST, Floats, Ints, Rows
from somwatch.som.compiled import jit

NO_UNIT = -1


@jit
def _search(rows: Rows, columns: Floats, units: Ints, squares: Floats) -> None:
    total = np.empty(columns.shape[1])
    for row in range(len(rows)):
        total[:] = 0.0
        seen = False
        for feature in range(len(columns)):
            value = rows[row, feature]
            if abs(value) <= LARGEST:
                seen = True
                for unit in range(len(total)):
                    total[unit] += (value - columns[feature, unit]) ** 2
        best = 0
        for unit in range(len(total)):
            if total[unit] < total[best]:
                best = unit
        units[row] = best if seen else NO_UNIT
        squares[row] = total[best] if seen else np.nan


def search(rows: Rows, weights: Floats) -> tuple[Ints, Floats]:
    units, squares = np.empty(len(rows), np.int64), np.empty(len(rows))
    _search(rows, np.ascontiguousarray(weights.T), units, squares)
    return units, squares

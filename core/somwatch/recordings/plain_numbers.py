"""A compiled pass over lines of text that takes out the plain numbers, several times as fast as polars.

It reads only what it can read exactly: digits that fit a float, times or over a power of ten that does too.
One rounding then gives the nearest float, as every correct parser does (Clinger's fast path).
"""

from contextlib import suppress

import numba
import numpy as np
from numpy.typing import NDArray

_POWERS = np.array([float(10**k) for k in range(23)])
_EXACT = 2**53
_MOST_DIGITS = 18  # that cannot overflow
_NEWLINE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _SMALL_E = b"\n+-.09Ee"

Bytes = NDArray[np.uint8]


@numba.njit(nogil=True, error_model="numpy")
def split_numbers(
    lines: Bytes,
    separator: int,
    places: NDArray[np.int64],
    values: NDArray[np.float64],
    rest: Bytes,
    failed: NDArray[np.bool_],
) -> int:
    """Fill `values`, and copy the other cells to `rest`. Gives its length, or -1 if a line is not a full row.

    Args:
        lines: As many as `values` has rows, each ending in a line feed.
        places: (columns,) each one's column of `values`, or -1 for text.
        rest: Gets the text cells of each line, each followed by a separator.
        failed: (columns,) set where a cell is neither a plain number nor empty.
    """
    one = np.uint64(1)  # unsigned, so that no index is tested for counting from the end
    at = written = np.uint64(0)
    for row in range(len(values)):
        for column in range(len(places)):
            code = lines[at]
            if places[column] < 0:
                while code != separator and code != _NEWLINE:
                    rest[written] = code
                    written, at = written + one, at + one
                    code = lines[at]
                rest[written] = separator
                written += one
            else:
                start, negative = at, code == _MINUS
                if negative:
                    at += one
                    code = lines[at]
                whole = digits = power = 0
                while _ZERO <= code <= _NINE:
                    whole, digits, at = 10 * whole + (code - _ZERO), digits + 1, at + one
                    code = lines[at]
                if code == _POINT:
                    at += one
                    code = lines[at]
                    while _ZERO <= code <= _NINE:
                        whole, power, at = 10 * whole + (code - _ZERO), power - 1, at + one
                        code = lines[at]
                    digits -= power
                if code in (_SMALL_E, _E) and digits:
                    sign, exponent = lines[at + one], 0
                    after = at + one + np.uint64(sign in (_MINUS, _PLUS))
                    while _ZERO <= lines[after] <= _NINE and exponent < 100:
                        exponent, after = 10 * exponent + (lines[after] - _ZERO), after + one
                        at, code = after, lines[after]
                    power += -exponent if sign == _MINUS else exponent
                value = np.nan
                if 0 < digits <= _MOST_DIGITS and whole <= _EXACT and abs(power) < len(_POWERS):
                    value = whole / _POWERS[-power] if power < 0 else whole * _POWERS[power]
                elif at != start:
                    failed[column] = True
                values[row, places[column]] = -value if negative else value
                while code != separator and code != _NEWLINE:
                    failed[column] = True
                    at += one
                    code = lines[at]
            if (code == _NEWLINE) != (column == len(places) - 1):
                return -1
            at += one
        rest[written] = _NEWLINE
        written += one
    return int(np.int64(written))


with suppress(RuntimeError):  # with no folder to write to, every process compiles for itself
    split_numbers.enable_caching()

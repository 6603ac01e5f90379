"""Compiled passes over regular lines: where their cells end, and the plain numbers in them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

_POWERS = np.array([float(10**k) for k in range(23)])  # all that are exact
_EXACT = 2**53
_MOST_DIGITS = 18  # that cannot overflow
_NEWLINE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _SMALL_E = b"\n+-.09Ee"
_LANES = 64
_CELLS_AT_ONCE = 256
_U = np.uint64  # an unsigned index is not tested for counting from the end
_WORD = 8  # bytes
_EACH = 0x0101010101010101
_ZEROS, _PAST_NINE, _TOP_BITS = _U(0x30 * _EACH), _U(0x76 * _EACH), _U(0x80 * _EACH)
_POINT_DIGIT, _MINUS_DIGIT = _U(_POINT ^ _ZERO), _U(_MINUS ^ _ZERO)
_BYTES_ABOVE = _U(0x0706050403020100)
_DIVISORS = np.array([np.nan, *(sign * 10.0**k for sign in (1, -1) for k in range(_WORD))])
_NONE, _ONE, _BYTE = _U(0), _U(1), _U(255)

Bytes = NDArray[np.uint8]
Places = NDArray[np.int32]

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic  # whose stubs count the context as an argument
_inlined = register_jitable(forceinline=True, **_OPTIONS)


def _compiled(function: Any) -> Any:
    kernel = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # with no folder to write to, every process compiles for itself
        kernel.enable_caching()
    return kernel


@_intrinsic
def _matches(_: Any, codes: Any, at: Any, code: Any) -> Any:
    """A bit for each of the 64 bytes from `at` on, set where it equals `code`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(8), _LANES)
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        found = builder.load(builder.bitcast(builder.gep(start, [arguments[1]]), lanes.as_pointer()), align=1)
        first = builder.insert_element(lanes(None), arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(_LANES))

    return numba.uint64(codes, numba.int64, numba.uint8), build


@_intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@_compiled
def _count_ends(codes: Bytes, separator: int) -> tuple[int, int]:
    """How many line feeds and separators there are."""
    lines = others = 0
    whole = len(codes) - len(codes) % _LANES
    for at in range(0, whole, _LANES):
        lines += _ones(_matches(codes, at, _NEWLINE))
        others += _ones(_matches(codes, at, separator))
    for at in range(whole, len(codes)):
        lines += codes[at] == _NEWLINE
        others += codes[at] == separator
    return lines, others


@_compiled
def _find_ends(codes: Bytes, separator: int, ends: Places) -> None:
    found = 0
    whole = len(codes) - len(codes) % _LANES
    for at in range(0, whole, _LANES):
        bits = _matches(codes, at, _NEWLINE) | _matches(codes, at, separator)
        while bits:
            ends[_U(found)] = at + _ones(~bits & (bits - _U(1)))
            found, bits = found + 1, bits & (bits - _U(1))
    for at in range(whole, len(codes)):
        if codes[at] == _NEWLINE or codes[at] == separator:
            ends[found] = at
            found += 1


@_inlined
def _short_number(word: Any, length: Any) -> Any:
    """The cell's number. NaN if it is empty, too long, or more than a minus, digits and a point.

    All its bytes are handled as one word, without a branch (SWAR). Eight digits and their power of ten are
    both exact as floats, so one division gives the nearest float, as every correct parser does.

    Args:
        word: The eight bytes that end with the cell, the last one highest.
        length: Of the cell. Both are unsigned.
    """
    before = (_U(64) - (length << _U(3))) & _U(63)
    word = (word ^ _ZEROS) >> before
    minus = _U((word & _BYTE) == _MINUS_DIGIT)
    word = (word - minus * _MINUS_DIGIT) << before
    point = (((word + _PAST_NINE) | word) & _TOP_BITS) >> _U(7)  # a 1 in each byte that is no digit
    pointed = _U(point != _NONE)
    below, its_byte = point - pointed, point * _BYTE
    plain = ((point & below) == _NONE) & ((word & its_byte) == point * _POINT_DIGIT)
    plain &= (length > pointed + minus) & (length <= _U(_WORD))
    digits = (word & ~(below | its_byte)) | ((word & below) << _U(8))
    # Neighbours join into numbers of two digits, then four, then eight.
    digits = (digits * _U(1 + (10 << 8)) >> _U(8)) & _U(0x00FF00FF00FF00FF)
    digits = (digits * _U(1 + (100 << 16)) >> _U(16)) & _U(0x0000FFFF0000FFFF)
    digits = digits * _U(1 + (10_000 << 32)) >> _U(32)
    decimals = (point * _BYTES_ABOVE >> _U(56)) & _U(7)
    return np.int32(digits) / _DIVISORS[np.intp((decimals + (minus << _U(3)) + _ONE) * _U(plain))]


@_inlined
def _long_number(codes: Bytes, at: int, end: int) -> float:
    """NaN unless the digits fit a float, times or over a power of ten that does too (Clinger's fast path)."""
    whole = digits = power = 0
    negative = at < end and codes[_U(at)] == _MINUS
    at += negative
    while at < end and _ZERO <= codes[_U(at)] <= _NINE:
        whole, digits, at = 10 * whole + (codes[_U(at)] - _ZERO), digits + 1, at + 1
    if at < end and codes[_U(at)] == _POINT:
        at += 1
        while at < end and _ZERO <= codes[_U(at)] <= _NINE:
            whole, power, at = 10 * whole + (codes[_U(at)] - _ZERO), power - 1, at + 1
        digits -= power
    if at + 1 < end and (codes[_U(at)] == _SMALL_E or codes[_U(at)] == _E):
        sign, exponent = codes[_U(at + 1)], 0
        after = at + 1 + (sign in (_MINUS, _PLUS))
        while after < end and _ZERO <= codes[_U(after)] <= _NINE and exponent < 100:
            exponent, after = 10 * exponent + (codes[_U(after)] - _ZERO), after + 1
            at = after
        power += -exponent if sign == _MINUS else exponent
    if at == end and 0 < digits <= _MOST_DIGITS and whole <= _EXACT and abs(power) < len(_POWERS):
        value = whole / _POWERS[_U(-power)] if power < 0 else whole * _POWERS[_U(power)]
        return float(-value if negative else value)
    return np.nan


@_compiled
def _read_numbers(
    codes: Bytes,
    words: NDArray[np.uint64],
    edges: Places,
    firsts: Places,
    places: Places,
    found: NDArray[np.float64],
    others: Places,
    scratch: NDArray[np.uint64],
) -> int:
    """Fill `found`, row after row, and `others` with the filled cells left NaN. Gives their number.

    `scratch` has two rows, with room for at least one of the table's.
    """
    left, width = 0, len(places)
    rows = len(scratch[0]) // width
    for top in range(0, len(firsts), rows):
        # Gathered first, so that the arithmetic runs on several cells at once.
        count = 0
        for first in firsts[top : top + rows]:
            for place in places:
                cell = _U(first + place)
                start, end = edges[cell] + 1, edges[cell + _U(1)]
                scratch[0, _U(count)] = words[_U(max(end - _WORD, 0))]
                scratch[1, _U(count)] = end - start if end >= _WORD else _WORD + 1
                count += 1
        own = found[top * width :]
        unread = 0
        for k in range(count):
            own[k] = value = _short_number(scratch[0, k], scratch[1, k])
            unread += value != value
        for k in range(count if unread else 0):
            if own[k] != own[k] and scratch[1, k]:
                cell = firsts[top + k // width] + places[k % width]
                start, end = edges[cell] + 1, edges[cell + 1]
                own[k] = _long_number(codes, start, end)
                if start < end and own[k] != own[k]:
                    others[left] = top * width + k
                    left += 1
    return left


def cell_ends(codes: Bytes, separator: int) -> tuple[Places, int]:
    """The places of separators and line feeds, with a spare one at each end; and how many are line feeds."""
    lines, others = _count_ends(codes, separator)
    ends = np.empty(lines + others + 2, np.int32)
    _find_ends(codes, separator, ends[1:])
    return ends, lines


def plain_numbers(
    codes: Bytes, edges: Places, firsts: Places, places: Places
) -> tuple[NDArray[np.float64], Places]:
    """(rows, columns) values, and the flat indices of the filled cells that were left NaN.

    Args:
        firsts: (rows,) the number of each row's first cell.
        places: (columns,) of each wanted cell in its row.
    """
    words: NDArray[np.uint64] = np.ndarray(len(codes) - _WORD + 1, "<u8", codes, strides=(1,))
    values = np.empty((len(firsts), len(places)))
    others = np.empty(values.size, np.int32)
    scratch = np.empty((2, max(len(places), _CELLS_AT_ONCE)), np.uint64)
    return values, others[
        : _read_numbers(codes, words, edges, firsts, places, values.ravel(), others, scratch)
    ]

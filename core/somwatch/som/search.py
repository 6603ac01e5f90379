"""The exact search for best matching units.

A screen in 16-bit integers, on the weights' leading principal components, gives a lower bound on every
unit's cost. Only the units whose bound does not rule them out are then measured in float64. So the answer
is that of a brute-force search, whatever the batch or the number of threads.

The vector instructions share this file with their caller because numba's cache watches one file only.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from somwatch.som.checks import LARGEST, Floats, Ints
from somwatch.som.compiled import aligned, jit_fast, one_blas_thread, read_only

NO_UNIT = -1
Singles = NDArray[np.float32]

_TILE = 4  # rows multiplied at once: 4 rows by 16 units fill eight 256-bit registers
_BLOCK = 16
_WORD = 64  # units compared at once, a bit each
_FULL_SCALE = 32_000.0  # of int16, with room for rounding
# Rounds by truncating. np.rint would do, but LLVM compiles it to a faulting load on processors without AVX.
_HALF_UP = np.float32(32_768.5)
_WORTH_PROJECTING = 32  # features; with fewer, the projection costs as much as it saves
_TAIL = 0.25  # the length left out by the projection, relative to the gap between neighbouring weights

_F32, _I16, _I32, _I64 = ir.FloatType(), ir.IntType(16), ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(_F32, _BLOCK), ir.VectorType(_I32, _BLOCK)
_cgutils: Any = cgutils
_intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., Any]], intrinsic)
_trailing_zeros: Any = trailing_zeros


class Index(NamedTuple):
    """A map's weights, arranged for searching. The screen works on (weights - centre) / radius."""

    weights: Floats  # (units, features)
    centre: Floats  # (features,)
    basis: Singles  # (blocks, features, 16): the components kept. No blocks when all features are used
    table: NDArray[np.int32]  # (blocks, pairs, 16): two int16 coordinates each. The last is the tail's length
    shares: Singles  # (features + 1, padded units): half of each squared weight, then their sum
    radius: float
    dot: bool


def build_index(weights: Floats, dot: bool) -> Index:
    units, features = weights.shape
    centre = np.zeros(features) if dot else weights.mean(axis=0)
    scaled = weights - centre
    radius = float(np.linalg.norm(scaled, axis=1).max()) or 1.0
    scaled /= radius
    basis, coordinates = _project(scaled)
    padded = units + -units % _WORD
    whole = np.zeros((padded, coordinates.shape[1] + coordinates.shape[1] % 2), np.int16)
    whole[:units, : coordinates.shape[1]] = np.rint(coordinates * _FULL_SCALE)
    shares = np.zeros((features + 1, padded), np.float32)
    if not dot:
        shares[:-1, :units] = scaled.T**2 / 2
        shares[-1, :units] = (scaled**2).sum(axis=1) / 2
    shares[-1, units:] = np.inf
    blocked_basis = _blocked(basis.astype(np.float32))
    return Index(
        read_only(weights), centre, blocked_basis, _blocked(whole.view(np.int32)), shares, radius, dot
    )


def _project(scaled: Floats) -> tuple[Floats, Floats]:
    """The components worth keeping (kept, features), and each unit's coordinates on them and off them."""
    units, features = scaled.shape
    if features > _WORTH_PROJECTING and units > max(_WORD, features // 2):
        with one_blas_thread():
            axes = np.linalg.eigh(scaled.T @ scaled)[1].T[::-1]
            turned = scaled @ axes.T
        tails = np.sqrt(np.cumsum(turned[:, ::-1] ** 2, axis=1)[:, ::-1])
        gap = np.median(np.linalg.norm(np.diff(scaled, axis=0), axis=1))
        kept = int((tails.mean(axis=0) > _TAIL * gap).sum()) | 1  # odd, to pair up with the tail
        if kept < 0.7 * features:
            return axes[:kept], np.column_stack([turned[:, :kept], tails[:, kept]])
    return np.empty((0, features)), scaled


def _blocked(matrix: NDArray[Any]) -> NDArray[Any]:
    """(count, depth) as (blocks, depth, 16), padded with zeros."""
    padded = np.pad(matrix, ((0, -len(matrix) % _BLOCK), (0, 0)))
    return aligned(padded.reshape(-1, _BLOCK, matrix.shape[1]).transpose(0, 2, 1))


def search(index: Index, rows: Floats, places: int = 1) -> tuple[Ints, Floats]:
    """The best one or two units for each row (places, rows), and the best one's cost (rows,).

    The cost is the squared distance, or -2 times the dot product, over the row's usable values.
    Ties go to the lower unit. A row without a usable value gets NO_UNIT and NaN.
    `rows` must be contiguous and read-only, so that the kernel is compiled only once.
    """
    units, costs = np.empty((places, len(rows)), np.int64), np.empty(len(rows))
    _search(rows, *index, units, costs)
    return units, costs


def _vector_at(builder: Any, data: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


def _lanes(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _splat(builder: Any, value: Any, count: int = _BLOCK) -> Any:
    return _lanes(
        builder, builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0)), [0] * count
    )


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _multiply_add(builder: Any, total: Any, a: Any, b: Any) -> Any:
    if total.type == _FLOATS:
        return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])
    # Portable code that LLVM turns into pmaddwd on x86: twice the products of a float instruction.
    halves, wide = ir.VectorType(_I16, 2 * _BLOCK), ir.VectorType(_I32, 2 * _BLOCK)
    products = builder.mul(*(builder.sext(builder.bitcast(side, halves), wide) for side in (a, b)))
    even, odd = (_lanes(builder, products, range(first, 2 * _BLOCK, 2)) for first in (0, 1))
    return builder.add(total, builder.add(even, odd))


def _write_tile(function: Any) -> None:
    """The body of `_multiply`, on bare pointers."""
    left, right, scale, bias, out, lowest, blocks, depth, width = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    kind = _FLOATS if function.name.endswith("float32") else _INTS
    eight = ir.VectorType(_F32, 8)
    totals = [builder.alloca(kind) for _ in range(_TILE)]
    minima = [_cgutils.alloca_once_value(builder, eight([np.inf] * 8)) for _ in range(_TILE)]
    with _cgutils.for_range(builder, blocks) as block:
        first = builder.mul(block.index, _I64(_BLOCK))
        for total in totals:
            builder.store(kind(None), total)
        with _cgutils.for_range(builder, depth) as step:
            offset = builder.add(builder.mul(first, depth), builder.mul(step.index, _I64(_BLOCK)))
            units = builder.load(_vector_at(builder, right, offset, kind), align=4)
            for row, total in enumerate(totals):
                at = builder.gep(left, [builder.add(builder.mul(depth, _I64(row)), step.index)])
                value = _splat(builder, builder.load(at))
                builder.store(_multiply_add(builder, builder.load(total), value, units), total)
        base = builder.load(_vector_at(builder, bias, first, _FLOATS), align=4)
        for row, (total, least) in enumerate(zip(totals, minima, strict=True)):
            sums = builder.load(total) if kind is _FLOATS else builder.sitofp(builder.load(total), _FLOATS)
            factor = _splat(builder, builder.load(builder.gep(scale, [_I64(row)])))
            result = _multiply_add(builder, base, factor, sums)
            offset = builder.add(builder.mul(width, _I64(row)), first)
            builder.store(result, _vector_at(builder, out, offset, _FLOATS), align=4)
            low = _smaller(builder, _lanes(builder, result, range(8)), _lanes(builder, result, range(8, 16)))
            builder.store(_smaller(builder, low, builder.load(least)), least)
    for row, least in enumerate(minima):
        builder.store(builder.load(least), _vector_at(builder, lowest, _I64(8 * row), eight), align=4)
    builder.ret_void()


@_intrinsic
def _multiply(_: Any, left: Any, right: Any, scale: Any, bias: Any, out: Any, lowest: Any) -> Any:
    """out = bias + scale * (left @ right) for one tile, and in `lowest` the least of each of 8 lanes.

    `left` is (4, depth) and `right` (blocks, depth, 16), both of float32 or both of int16 pairs.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        blocks, depth, _ = _cgutils.unpack_tuple(builder, arrays[1].shape)
        width = _cgutils.unpack_tuple(builder, arrays[4].shape)[1]
        arguments = [*(array.data for array in arrays), blocks, depth, width]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = ir.Function(builder.module, kind, f"somwatch_tile_{left.dtype}")
        function.linkage = "internal"
        function.attributes.add("noinline")  # inlined, its totals are spilled from the registers
        _write_tile(function)
        builder.call(function, arguments)

    return types.void(left, right, scale, bias, out, lowest), emit


@_intrinsic
def _at_most(_: Any, values: Any, offset: Any, limit: Any) -> Any:
    """A bit for each of the 64 values from a flat offset: whether it is at most the limit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        word = builder.load(
            _vector_at(builder, array.data, arguments[1], ir.VectorType(_F32, _WORD)), align=4
        )
        return builder.bitcast(builder.fcmp_ordered("<=", word, _splat(builder, arguments[2], _WORD)), _I64)

    return types.int64(values, types.int64, types.float32), emit


@jit_fast
def _search(
    rows: Floats,
    weights: Floats,
    centre: Floats,
    basis: Singles,
    table: NDArray[np.int32],
    shares: Singles,
    radius: float,
    dot: bool,
    units: Ints,
    costs: Floats,
) -> None:
    # One function with plain indexing: a call or a slice per row would cost a tenth of the time.
    count, features = weights.shape
    padded, depth = shares.shape[1], 2 * table.shape[1]
    projected, two = len(basis) > 0, len(units) > 1
    # Bounds the error in the product of two unit vectors, each rounded to int16 after a float32 projection.
    rounding = np.sqrt(depth) * (1.05 / _FULL_SCALE + 1.2e-7 * features * projected)
    directions = np.empty((_TILE, features), np.float32)
    heads = np.empty((_TILE, len(basis) * _BLOCK), np.float32)
    whole = np.empty((_TILE, depth), np.int16)
    pairs = whole.view(np.int32)
    bounds, lowest = np.empty((_TILE, padded), np.float32), np.empty((_TILE, 8), np.float32)
    scale, lengths, missing = np.empty(_TILE, np.float32), np.empty(_TILE), np.empty(_TILE)
    bias, no_bias = shares[features], np.empty(len(basis) * _BLOCK, np.float32)
    for column in range(len(no_bias)):
        no_bias[column] = 0.0

    for start in range(0, len(rows), _TILE):
        # Each row becomes a length and a direction. Missing values sit at the centre.
        for slot in range(_TILE):
            row = min(start + slot, len(rows) - 1)
            square = absent = 0.0
            for f in range(features):
                usable = abs(rows[row, f]) <= LARGEST
                step = rows[row, f] - centre[f]
                square += step * step if usable else 0.0
                absent += 0.0 if usable else 1.0
            length = np.sqrt(square)
            shrink = _FULL_SCALE / length if length > 0 else 0.0
            for f in range(features):
                step = (rows[row, f] - centre[f]) * shrink
                directions[slot, f] = step if abs(rows[row, f]) <= LARGEST else 0.0
            lengths[slot], missing[slot], scale[slot] = length / radius, absent, 1.0
        if projected:
            _multiply(directions, basis, scale, no_bias, heads, lowest)
        for slot in range(_TILE):
            if projected:
                head = 0.0
                for f in range(depth - 1):
                    whole[slot, f] = np.int32(heads[slot, f] + _HALF_UP) - 32_768
                    head += np.float64(heads[slot, f]) ** 2
                # Rounded up: by Cauchy-Schwarz, a longer tail can only lower the bounds.
                tail = _FULL_SCALE**2 * (1 + 2.4e-7 * features * np.sqrt(depth)) - head
                whole[slot, depth - 1] = np.int32(min(np.sqrt(tail) + 1, _FULL_SCALE))
            else:
                whole[slot, depth - 1] = 0
                for f in range(features):
                    whole[slot, f] = np.int32(directions[slot, f] + _HALF_UP) - 32_768
            scale[slot] = -min(lengths[slot], 1e30) / _FULL_SCALE**2
        _multiply(pairs, table, scale, bias, bounds, lowest)

        for slot in range(min(_TILE, len(rows) - start)):
            row = start + slot
            best = runner_up = NO_UNIT
            best_cost = runner_up_cost = np.inf
            if 0 < missing[slot] < features:
                for f in range(features):
                    if not abs(rows[row, f]) <= LARGEST:
                        for unit in range(padded):
                            bounds[slot, unit] -= shares[f, unit]
                for lane in range(8):
                    lowest[slot, lane] = np.inf
                for unit in range(padded):
                    lowest[slot, unit & 7] = min(lowest[slot, unit & 7], bounds[slot, unit])
            low = second_low = np.inf
            for lane in range(8):
                second_low = min(second_low, max(low, lowest[slot, lane]))
                low = min(low, lowest[slot, lane])
            length = lengths[slot]
            slack = length * (rounding + 1e-12 * length) + 1e-6 + 6e-8 * missing[slot]
            margin = slack - (0.0 if dot else length * length / 2)
            # First the units with the lowest bounds, then any whose bound is below the cost so found.
            limit = second_low if two else low
            for sweep in range(2 if missing[slot] < features else 0):
                for first in range(0, count, _WORD):
                    chosen = _at_most(bounds, slot * padded + first, limit)
                    while chosen:
                        unit = first + _trailing_zeros(chosen)
                        chosen &= chosen - 1
                        if unit >= count:
                            break
                        bounds[slot, unit] = np.nan  # measured: no limit selects it again
                        cost = 0.0
                        for f in range(features):
                            value, weight = rows[row, f], weights[unit, f]
                            term = -2 * value * weight if dot else (value - weight) ** 2
                            cost += term if abs(value) <= LARGEST else 0.0
                        if cost < best_cost or (cost == best_cost and unit < best):
                            runner_up, runner_up_cost, best, best_cost = best, best_cost, unit, cost
                        elif cost < runner_up_cost or (cost == runner_up_cost and unit < runner_up):
                            runner_up, runner_up_cost = unit, cost
                if sweep == 0:
                    reach = (runner_up_cost if two else best_cost) / radius / radius / 2 + margin
                    limit = reach if length < 1e30 else np.inf
            units[0, row], costs[row] = best, best_cost if best != NO_UNIT else np.nan
            if two:
                units[1, row] = runner_up

"""Array types of the detector, and what its kernels share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Singles = NDArray[np.float32]
Codes = NDArray[np.int32]
Slots = NDArray[np.int64]
Flags = NDArray[np.bool_]
SmallCodes = NDArray[np.int8]

TINY = np.float32(1e-12)  # added to a decaying sum, to keep it out of the slow subnormal range
LANES = 32  # columns that `product` sums at once


def padded(matrix: NDArray[Any]) -> Singles:
    """The matrix in single precision, with zero columns added to make whole groups of LANES."""
    result = np.zeros((*matrix.shape[:-1], padded_size(matrix.shape[-1])), dtype=np.float32)
    result[..., : matrix.shape[-1]] = matrix
    return result


def padded_size(columns: int) -> int:
    return -(-columns // LANES) * LANES


def _product(_: Any, vector: Any, matrix: Any, out: Any) -> Any:
    """In a kernel: out = vector[: len(matrix)] @ matrix, for contiguous float32 and a `padded` matrix.

    BLAS rounds a row differently in different batches, and numba's own loops do not vectorise at
    these widths, so the sums are written as vector instructions.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        rows, columns = (builder.extract_value(right.shape, axis) for axis in (0, 1))
        group = ir.VectorType(ir.FloatType(), LANES)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        total = cgutils.alloca_once(builder, group)  # type: ignore[no-untyped-call]

        def group_at(array: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [offset]), group.as_pointer())

        with cgutils.for_range_slice(builder, columns.type(0), columns, columns.type(LANES)) as (start, _):
            builder.store(group(None), total)
            with cgutils.for_range(builder, rows) as row:
                factor = builder.load(builder.gep(left.data, [row.index]))
                first = builder.insert_element(group(None), factor, ir.IntType(32)(0))
                entries = builder.load(
                    group_at(right, builder.add(builder.mul(row.index, columns), start)), align=4
                )
                term = builder.fmul(builder.shuffle_vector(first, first, zeros), entries, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
            builder.store(builder.load(total), group_at(result, start), align=4)
        return context.get_dummy_value()

    if all(array.dtype == types.float32 and array.layout == "C" for array in (vector, matrix, out)):
        return types.void(vector, matrix, out), generate
    return None


product: Any = intrinsic(_product)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel: begin to load a contiguous array's item, counted flat, into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep near, as data
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)

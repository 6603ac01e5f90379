"""What kernels need and numba lacks, as LLVM instructions. These exist only inside kernels.

BLAS rounds a row differently in different batches, and numba's own loops do not vectorise well at these
widths, so matrix products are written as vector instructions. Their arrays are contiguous float32, and their
matrices `padded`.
"""

from typing import Any

from llvmlite import ir
from numba import types as _types
from numba.core import cgutils as _cgutils
from numba.extending import intrinsic
from numba.np import arrayobj as _arrayobj

from somwatch.detection.arrays import LANES

TILE = 6  # vectors that `products` takes: their sums fill twelve 256-bit registers
_STRIP = 16  # columns that it sums at once

# Numba's internals have no types.
arrayobj: Any = _arrayobj
cgutils: Any = _cgutils
types: Any = _types


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    pairs = zip(signature.args, arguments, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in pairs]


def _are_singles(*arrays: Any) -> bool:
    return all(array.dtype == types.float32 and array.layout == "C" for array in arrays)


class _Sums:
    """The running sums of some columns of a product."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.kind = builder, ir.VectorType(ir.FloatType(), lanes)
        self.total = cgutils.alloca_once(builder, self.kind)
        builder.store(self.kind(None), self.total)

    def at(self, array: Any, row: Any, start: Any) -> Any:
        builder = self.builder
        offset = builder.add(builder.mul(row, cgutils.unpack_tuple(builder, array.shape)[-1]), start)
        return builder.bitcast(builder.gep(array.data, [offset]), self.kind.as_pointer())

    def add(self, factor: Any, entries: Any) -> None:
        builder = self.builder
        first = builder.insert_element(self.kind(None), factor, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), self.kind.count)(None))
        term = builder.fmul(spread, builder.load(entries, align=4), flags=["contract"])
        builder.store(builder.fadd(builder.load(self.total), term, flags=["contract"]), self.total)


def _product(_: Any, vector: Any, matrix: Any, out: Any) -> Any:
    """out = vector[: len(matrix)] @ matrix."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, result = _arrays(context, builder, signature, arguments)
        rows, columns = cgutils.unpack_tuple(builder, right.shape)
        zero, one, two = map(rows.type, range(3))
        last = builder.sub(rows, one)
        with cgutils.for_range_slice(builder, zero, columns, rows.type(LANES)) as (start, _):
            even, odd = _Sums(builder, LANES), _Sums(builder, LANES)  # so that neither waits for the other

            def add(sums: _Sums, row: Any) -> None:
                sums.add(builder.load(builder.gep(left.data, [row])), sums.at(right, row, start))

            with cgutils.for_range_slice(builder, zero, last, two) as (row, _):
                add(even, row)
                add(odd, builder.add(row, one))
            with builder.if_then(builder.trunc(rows, ir.IntType(1))):
                add(even, last)
            total = builder.fadd(builder.load(even.total), builder.load(odd.total))
            builder.store(total, even.at(result, zero, start), align=4)
        return context.get_dummy_value()

    return (types.void(vector, matrix, out), generate) if _are_singles(vector, matrix, out) else None


def _products(_: Any, vectors: Any, matrix: Any, out: Any) -> Any:
    """out = vectors[:TILE, : len(matrix)] @ matrix, reading the matrix once. `out` has TILE rows.

    With fewer vectors, the last is repeated.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, result = _arrays(context, builder, signature, arguments)
        rows, columns = cgutils.unpack_tuple(builder, right.shape)
        count, length = cgutils.unpack_tuple(builder, left.shape)
        places, last = list(map(rows.type, range(TILE))), builder.sub(count, count.type(1))
        taken = [builder.select(builder.icmp_signed("<", k, last), k, last) for k in places]
        sources = [builder.gep(left.data, [builder.mul(k, length)]) for k in taken]
        with cgutils.for_range_slice(builder, places[0], columns, rows.type(_STRIP)) as (start, _):
            tile = [_Sums(builder, _STRIP) for _ in places]
            with cgutils.for_range(builder, rows) as row:
                for sums, source in zip(tile, sources, strict=True):
                    sums.add(builder.load(builder.gep(source, [row.index])), sums.at(right, row.index, start))
            for sums, place in zip(tile, places, strict=True):
                builder.store(builder.load(sums.total), sums.at(result, place, start), align=4)
        return context.get_dummy_value()

    return (types.void(vectors, matrix, out), generate) if _are_singles(vectors, matrix, out) else None


def _scratch(_: Any, shape: Any, dtype: Any) -> Any:
    """Zeros on the stack, which last until the function that asked for them returns. Not for a loop."""
    kind = types.Array(dtype.dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")
    sizes = types.UniTuple(types.intp, kind.ndim) if isinstance(shape, types.BaseTuple) else types.intp

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lengths = [arguments[0]] if sizes is types.intp else cgutils.unpack_tuple(builder, arguments[0])
        item = context.get_data_type(kind.dtype)
        strides = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
        for length in reversed(lengths):
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.alloca(ir.IntType(8), size=strides[0])
        data.align = 64
        cgutils.memset(builder, data, strides[0], 0)
        array = context.make_array(kind)(context, builder)
        arrayobj.populate_array(
            array, builder.bitcast(data, item.as_pointer()), lengths, strides[1:], strides[-1], None
        )
        return array._getvalue()

    return kind(sizes, dtype), generate


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Begin to load a contiguous array's item, counted flat, into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep near, as data
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


product: Any = intrinsic(_product)
products: Any = intrinsic(_products)
scratch: Any = intrinsic(_scratch)
prefetch: Any = intrinsic(_prefetch)

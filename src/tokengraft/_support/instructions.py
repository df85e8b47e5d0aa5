"""Machine instructions that Numba has no name for. LLVM spells each of them out on a processor that lacks it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

VECTOR_BYTES = 32


def _address(context: Any, builder: Any, signature: Any, arguments: Any, of: ir.Type, first: int = 0) -> Any:
    """A pointer to the element that two arguments name, an array and an index."""
    array = context.make_array(signature.args[first])(context, builder, arguments[first])
    index = context.cast(builder, arguments[first + 1], signature.args[first + 1], types.intp)
    return builder.bitcast(builder.gep(array.data, [index]), of.as_pointer())


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """prefetch(array, index): start loading array[index] into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = _address(context, builder, signature, arguments, ir.IntType(8)), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(0), word(3), word(1)])  # for reading, keep close, data

    return types.void(array, index), generate


def _eight_bytes(_typing: Any, array: Any, index: Any) -> Any:
    """eight_bytes(data, at): data[at:at + 8] as one integer. All eight must be inside the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, ir.IntType(64)), align=1)

    return types.uint64(array, index), generate


def _first_byte(_typing: Any, array: Any, index: Any, bits: Any, wanted: Any) -> Any:
    """first_byte(data, at, bits, wanted): how far from `at` the first byte is for which `bool(byte & bits)` is
    `wanted`, or else VECTOR_BYTES. So many bytes must be inside the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = (ir.VectorType(ir.IntType(size), VECTOR_BYTES) for size in (8, 32))
        data = builder.load(_address(context, builder, signature, arguments, vector), align=1)
        first = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        masked = builder.and_(data, builder.shuffle_vector(first, first, lanes(None)))
        having = builder.bitcast(builder.icmp_unsigned("!=", masked, vector(None)), ir.IntType(VECTOR_BYTES))
        found = builder.select(arguments[3], having, builder.not_(having))
        return builder.zext(builder.cttz(found, cgutils.false_bit), ir.IntType(64))

    return types.int64(array, index, types.uint8, types.boolean), generate


def _copy_vector(_typing: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """copy_vector(source, start, target, at): copy VECTOR_BYTES, which must be inside both arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.IntType(8), VECTOR_BYTES)
        read, written = (_address(context, builder, signature, arguments, vector, first) for first in (0, 2))
        builder.store(builder.load(read, align=1), written, align=1)

    return types.void(source, start, target, at), generate


prefetch: Any = intrinsic(_prefetch)
eight_bytes: Any = intrinsic(_eight_bytes)
first_byte: Any = intrinsic(_first_byte)
copy_vector: Any = intrinsic(_copy_vector)

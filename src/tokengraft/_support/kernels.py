"""What our Numba kernels share: how they are compiled, UTF-8 decoding, and two machine instructions."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils, event
from numba.extending import intrinsic

from tokengraft._support.progress import working
from tokengraft._support.scratch import user_cache

CODE_POINTS = 0x110000


def kernel(function: Any, **options: Any) -> Any:
    """Compiled once and kept on disk. Kernels release the interpreter lock, so threads run them side by side."""
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # Numba can write neither beside the source nor in the home folder
        config.CACHE_DIR = str(user_cache() / "numba")  # type: ignore[attr-defined]
        return njit(cache=True, nogil=True, **options)(function)


def lean_kernel(function: Any) -> Any:
    """For a kernel that allocates nothing. Inlined and without reference counting, it costs nothing to call."""
    return kernel(function, forceinline=True, _nrt=False)


class _CompileNotice(event.Listener):
    """Shows a bar while a kernel of ours compiles. Numba compiles in one thread at a time."""

    def __init__(self) -> None:
        self._open: list[Any] = []  # a kernel's helpers compile inside it, and get no bar of their own

    def on_start(self, started: event.Event) -> None:
        module = str(getattr(started.data["dispatcher"].py_func, "__module__", None))
        ours = module.startswith("tokengraft.") and not self._open
        self._open.append(working("Compiling, once for each installation") if ours else None)

    def on_end(self, ended: event.Event) -> None:
        if self._open and (notice := self._open.pop()) is not None:
            notice.close()


event.register("numba:compile", _CompileNotice())


@lean_kernel
def character_at(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts at byte `at` of valid UTF-8, and where the next one starts."""
    point = np.int64(data[np.uint64(at)])
    if point < 0x80:
        return int(point), at + 1
    size = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
    point &= 0x7F >> size
    for byte in range(at + 1, at + size):
        point = point << 6 | (data[np.uint64(byte)] & 0x3F)
    return int(point), at + size


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """prefetch(array, index): start loading array[index] into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(0), word(3), word(1)])  # for reading, keep close, data

    return types.void(array, index), generate


def _eight_bytes(_typing: Any, array: Any, index: Any) -> Any:
    """eight_bytes(data, at): data[at:at + 8] as one integer. All eight must be inside the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(64).as_pointer())
        return builder.load(pointer, align=1)

    return types.uint64(array, index), generate


prefetch: Any = intrinsic(_prefetch)
eight_bytes: Any = intrinsic(_eight_bytes)

"""How our Numba kernels are compiled and kept, and the decoding and copying that they share."""

import sys
from functools import cache
from inspect import ismodule
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numba import config, njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from tokengraft._support import instructions, limits
from tokengraft._support.progress import working
from tokengraft._support.scratch import user_cache

CODE_POINTS = 0x110000
_modules: set[str] = set()  # those that have kernels


def kernel(function: Any, allocates: bool = True) -> Any:
    """Compiled once and kept on disk. Kernels release the interpreter lock, so threads run them side by side."""
    options: dict[str, Any] = {"nogil": True, "forceinline": not allocates, "_nrt": allocates}
    compiled = njit(**options)(function)
    _modules.add(function.__module__)
    try:
        compiled._cache = _Kept(function, allocates)  # noqa: SLF001
    except RuntimeError:  # Numba can write neither beside the source nor in the home folder
        config.CACHE_DIR = str(user_cache() / "numba")  # type: ignore[attr-defined]
        compiled._cache = _Kept(function, allocates)  # noqa: SLF001
    return compiled


def lean_kernel(function: Any) -> Any:
    """For a kernel that allocates nothing. Inlined and without reference counting, it costs nothing to call."""
    return kernel(function, allocates=False)


class _Kept(FunctionCache):
    """Numba's cache on disk, with two changes."""

    def __init__(self, function: Any, allocates: bool) -> None:
        super().__init__(function)
        self._sources, self._allocates = _sources(function.__module__), allocates

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first load its whole compiler, and SciPy. Compiled code needs at most the allocator."""
        if self._allocates:
            rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba looks only at a kernel's own file, so after an upgrade it could keep another file's old helper."""
        return *super()._index_key(sig, codegen), self._sources


@cache
def _sources(name: str) -> str:
    """A hash of all the files that the kernels of a module can be compiled from."""
    module = sys.modules[name]
    homes = (x.__name__ if ismodule(x) else getattr(x, "__module__", None) for x in vars(module).values())
    imported = _modules.intersection(homes) - {name}
    files = [Path(str(each.__file__)).read_bytes() for each in (module, instructions, limits)]
    return xxhash.xxh3_64_hexdigest(b"".join([*files, *(_sources(x).encode() for x in sorted(imported))]))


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


@lean_kernel
def character_end(data: np.ndarray, at: int) -> int:
    """Where the character that starts at byte `at` ends, with no branch for the processor to guess."""
    first = data[np.uint64(at)]
    return at + 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)


@lean_kernel
def copy_past(source: np.ndarray, start: int, length: int, target: np.ndarray, at: int) -> None:
    """Copy `length` items, and spoil up to VECTOR_BYTES after them. A loop that ends at random would be slower."""
    step, stride = 0, instructions.VECTOR_BYTES // source.itemsize
    if start + length + stride <= len(source):
        while step < length:
            instructions.copy_vector(source, start + step, target, at + step)
            step += stride
    else:
        for step in range(length):
            target[at + step] = source[start + step]

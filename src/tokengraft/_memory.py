"""Handing freed memory back between steps, so that the peak is one step's and not the sum of several."""

import ctypes
import sys


def release_memory() -> None:
    """Arrow and the C library each keep what was freed, and neither can use the other's."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)

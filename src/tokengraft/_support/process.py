"""Our own process: where it runs, and keeping it quick and small."""

import atexit
import ctypes
import gc
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def kernel_shell() -> Any:
    """IPython's shell if this process is a Jupyter kernel, or else None."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython and hasattr(ipython, "get_ipython") else None
    return shell if hasattr(shell, "kernel") and hasattr(shell, "get_parent") else None


def skip_needless_import() -> None:
    """Where JupyterLab is installed, jsonschema spends seconds loading a grammar that no schema of ours uses."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def skip_needless_work() -> None:
    skip_needless_import()
    # Imports and vocabularies make millions of objects and few cycles, so look for cycles less often.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or NumPy's idle threads spin for a tenth of a second
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # finding them reads every installed package's record
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that NumPy can use what Arrow has freed
    atexit.register(gc.freeze)  # and not at all in the end
    sys.setswitchinterval(0.0005)  # a thread that returns from compiled code waits this long for the lock


def exit_at_once() -> None:
    """End a process that has succeeded. Python would first free its vocabularies, an object at a time."""
    atexit._run_exitfuncs()  # noqa: SLF001
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work on large vocabularies in a process that may be the user's, whose settings must stay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def release_memory() -> None:
    """Call it between steps: Arrow and the C library each keep what was freed, and neither can use the other's."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def keep_freed_memory(shared: bool = False) -> None:
    """For a process that works through many batches, so that each need not ask the system for new pages.

    Threads that allocate only a few large arrays can use one `shared` heap, and so each other's freed memory.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        libc.mallopt(trim_threshold, 2**28)
        libc.mallopt(mmap_threshold, 2**25)
        if shared:
            libc.mallopt(arena_max, 1)


def addresses_are_limited() -> bool:
    """Whether `ulimit -v` is set, as on many shared clusters."""
    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY

"""The Jupyter kernel of a run: this same Python, whatever kernels the machine has installed."""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from tokengraft._support.errors import RunError
from tokengraft._support.process import keep_freed_memory, skip_needless_work

_START_SECONDS = 300
_LIBRARIES = ("tokengraft.notebook", "tokengraft.show", "pandas")
_MAX_SOCKET_FOLDER = 80  # a Unix socket's whole path must fit in about 100 bytes


def prepare_child(parent: int) -> None:
    """Set up a process that a run started.

    Linux will kill it when its parent dies. Elsewhere a kernel notices that itself, within a second.
    """
    skip_needless_work()
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)


def prepare_kernel(parent: int) -> None:
    """Also load what the chapters use, which the kernel can do before the first of them is sent."""
    prepare_child(parent)
    keep_freed_memory()
    for module in _LIBRARIES:
        import_module(module)


class Kernel:
    """One process for all of a run's notebooks, so that libraries load once. `folder` takes its sockets."""

    def __init__(self, folder: Path) -> None:
        from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
        from jupyter_client.manager import AsyncKernelManager

        loading = f"from {__name__} import prepare_kernel; prepare_kernel({os.getpid()})"
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "-c", loading]

        class ThisPython(KernelSpecManager):
            def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
                return KernelSpec(argv=[*command, "--HistoryManager.enabled=False"], language="python")

        self.manager = AsyncKernelManager(
            kernel_spec_manager=ThisPython(), connection_file=str(folder / "kernel.json")
        )
        if os.name == "posix" and len(os.fsencode(folder)) <= _MAX_SOCKET_FOLDER:
            self.manager.transport, self.manager.ip = "ipc", str(folder / "socket")
        self.client: Any = None
        self._log = folder / "log"

    def start(self, environment: dict[str, str]) -> None:
        with self._log.open("wb") as log:
            _wait(self.manager.start_kernel, env=os.environ | environment, stdout=log, stderr=log)
        self.client = self.manager.client()
        self.client.allow_stdin = False
        self.client.start_channels(hb=False)

    def wait_until_ready(self) -> None:
        try:
            _wait(self.client.wait_for_ready, timeout=_START_SECONDS)
        except RuntimeError as error:
            raise RunError(f"The Jupyter kernel is not running: {self.cause_of_death()}") from error

    def reset(self) -> None:
        """Forget the last notebook's variables and working folder, and count cells from 1."""
        self.client.execute(
            f"import os; os.chdir({os.getcwd()!r})\n"
            # `reset` searches memory for cycles. What survives is frozen, so that it is searched only once.
            "get_ipython().reset(); __import__('gc').freeze()",
            silent=True,
        )

    def kill(self) -> None:
        """End the kernel and what it started. Any thread may call this."""
        if (process := self._process()) and process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()

    def stop(self) -> None:
        if self.client:
            self.client.stop_channels()
        if self.manager.has_kernel:
            self.kill()
            _wait(self.manager.shutdown_kernel, now=True)

    def cause_of_death(self) -> str:
        status = process.poll() if (process := self._process()) else None
        if status == -9:
            return "it was killed, most often for lack of memory. Lower `workers` or set `max_words`."
        last_lines = self._log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-5:]
        return "\n".join([f"it ended with status {status}.", *last_lines])

    def _process(self) -> Any:
        return getattr(self.manager.provisioner, "process", None)


def _wait(coroutine: Any, **arguments: Any) -> Any:
    from jupyter_core.utils import run_sync

    return run_sync(coroutine)(**arguments)

"""Executing notebooks through papermill, with their progress shown here and their failures explained."""

import logging
import re
import sqlite3
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.sign import NotebookNotary
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from tokengraft._book.kernel import Kernel
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.files import write_text
from tokengraft._support.pictures import Draw, drawing
from tokengraft._support.progress import PROGRESS_KEY, Relay, bar, say
from tokengraft._support.scratch import scratch_folder

_LOG = logging.getLogger("papermill")
_TERMINAL_COLOR = re.compile(r"\x1b\[[0-9;]*m")


class NotebookFailure(Exception):
    """A notebook stopped early. `cause` is the error to report, and `notebook` holds the outputs so far."""

    def __init__(self, name: str, notebook: NotebookNode, cause: BaseException) -> None:
        self.name, self.notebook, self.cause = name, notebook, cause


def read_notebook(path: Path) -> NotebookNode:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
    except OSError as error:
        raise InputError(f"Cannot read the notebook {path}: {error.strerror}.") from error
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook that Jupyter can open. Mend it or move it away.") from error


def execute(
    paths: list[Path], parameters: dict[str, Any], environment: dict[str, str], around: AbstractContextManager
) -> dict[str, NotebookNode]:
    """Run the notebooks in order inside `around`, and return the executed copies by file name.

    The kernel starts and loads its libraries while `around` is entered.
    """
    notebooks = {path.name: read_notebook(path) for path in paths}

    def execute_all(kernel: Kernel, ready: Future) -> dict[str, NotebookNode]:
        was_disabled, _LOG.disabled = _LOG.disabled, True  # what it would log is raised, or needs no action
        try:
            executed = {}
            ready.result()
            with drawing() as draw:
                for number, (name, notebook) in enumerate(notebooks.items(), start=1):
                    label, started = f"[{number}/{len(notebooks)}] {name}", time.monotonic()
                    executed[name] = _execute_one(name, notebook, parameters, kernel, label, draw)
                    say(f"{label}: {time.monotonic() - started:.0f} s")
            return executed
        finally:
            _LOG.disabled = was_disabled

    # papermill works on a thread of its own, so that Ctrl-C never lands inside its event loop.
    with scratch_folder() as folder, ThreadPoolExecutor(1) as thread:
        kernel = Kernel(folder)
        try:
            _awaited(thread.submit(kernel.start, environment), kernel)
            ready = thread.submit(kernel.wait_until_ready)
            with around:
                return _awaited(thread.submit(execute_all, kernel, ready), kernel)
        finally:
            kernel.kill()  # or `stop` could have to wait until it is ready
            _awaited(thread.submit(kernel.stop), kernel)


def _awaited(task: Future, kernel: Kernel) -> Any:
    try:
        return task.result()
    except KeyboardInterrupt as interrupt:
        while not task.done():  # the kernel may not have started yet
            kernel.kill()
            wait([task], timeout=0.1)
        failure = task.exception()
        if isinstance(failure, NotebookFailure):
            raise NotebookFailure(failure.name, failure.notebook, interrupt) from None
        raise


def save_signed(notebook: NotebookNode, path: Path) -> None:
    """Write an executed copy that JupyterLab trusts, and so draws the charts of."""
    text = nbformat.writes(notebook)
    write_text(path, text + "\n")
    try:
        notary = NotebookNotary()
        with closing(notary.store):
            notary.sign(nbformat.reads(text, as_version=4))
    except (OSError, sqlite3.Error) as error:
        say(f"Could not sign {path.name} ({error}). To see its charts in JupyterLab, run `jupyter trust` on it.")


def _execute_one(
    name: str, notebook: NotebookNode, parameters: dict[str, Any], kernel: Kernel, label: str, draw: Draw
) -> NotebookNode:
    copies = [notebook]  # papermill works on a copy, which `run_cells` adds here
    cells = sum(cell.cell_type == "code" and bool(cell.source.strip()) for cell in notebook.cells)

    def run_cells(manager: Any) -> None:
        copies.append(manager.nb)
        client = _Client(manager, km=kernel.manager, log=_LOG, iopub_timeout=120)
        client.kc, client.relay, client.draw = kernel.client, relay, draw
        client.on_cell_executed = lambda **cell: progress.update(1)
        client.execute()

    try:
        with bar(label, cells + bool(parameters), "cell") as progress, closing(Relay()) as relay:
            kernel.reset()
            return papermill.execute_notebook(
                notebook,
                None,
                parameters,
                engine_name="tokengraft",
                kernel_name="python3",
                language="python",
                progress_bar=False,
                run_cells=run_cells,
            )
    except papermill.PapermillExecutionError as error:
        raise NotebookFailure(name, copies[-1], _explain(name, error)) from None
    except DeadKernelError:
        cause = RunError(f"The kernel died in {name}: {kernel.cause_of_death()}")
        raise NotebookFailure(name, copies[-1], cause) from None
    finally:
        copies[-1].metadata.get("papermill", {}).update(input_path=name, output_path=name)


def _explain(name: str, error: papermill.PapermillExecutionError) -> Exception:
    if error.ename in ("InputError", "RunError"):
        return (InputError if error.ename == "InputError" else RunError)(f"{name}: {error.evalue}")
    message = _TERMINAL_COLOR.sub("", error.evalue)
    return RunError(f"{name} failed in cell [{error.exec_count}] with {error.ename}: {message}")


class _Client(PapermillNotebookClient):
    relay: Relay
    draw: Draw

    def process_message(self, message: dict[str, Any], *arguments: Any) -> Any:
        if report := (message["content"].get("metadata") or {}).get(PROGRESS_KEY):
            return self.relay.show(report)
        output = super().process_message(message, *arguments)
        if output and "data" in output:
            self.draw(output.data)
        return output


class _Engine(Engine):
    """Lets us run the cells on a kernel that is already running, which papermill's own engine cannot."""

    @classmethod
    def execute_managed_notebook(cls, manager: Any, kernel_name: str, **options: Any) -> None:
        options["run_cells"](manager)


papermill_engines.register("tokengraft", _Engine)

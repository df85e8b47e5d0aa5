"""Executing notebooks through papermill, with their progress shown here and their failures explained."""

import logging
import re
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.sign import NotebookNotary
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from tokengraft._book.kernel import Kernel, new_kernel
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.files import write_text
from tokengraft._support.pictures import Draw, drawing
from tokengraft._support.progress import PROGRESS_KEY, Relay, bar, say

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
    paths: list[Path], parameters: dict[str, Any], environment: dict[str, str], after_first: Callable[[], None]
) -> dict[str, NotebookNode]:
    """Run the notebooks in order, and return the executed copies by file name."""
    notebooks = {path.name: read_notebook(path) for path in paths}
    # papermill works on a thread of its own, so that Ctrl-C never lands inside its event loop.
    with new_kernel() as kernel, ThreadPoolExecutor(1) as thread:
        task = thread.submit(_execute_all, notebooks, parameters, kernel, environment, after_first)
        try:
            return task.result()
        except KeyboardInterrupt as interrupt:
            failure = _abort(task, kernel)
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


def _abort(task: Future[Any], kernel: Kernel) -> BaseException | None:
    while not task.done():  # the kernel may not have started yet
        kernel.kill()
        wait([task], timeout=0.1)
    return task.exception()


def _execute_all(
    notebooks: dict[str, NotebookNode],
    parameters: dict[str, Any],
    kernel: Kernel,
    environment: dict[str, str],
    after_first: Callable[[], None],
) -> dict[str, NotebookNode]:
    log = logging.getLogger("papermill")
    was_disabled, log.disabled = log.disabled, True  # what it would log is raised, or needs no action
    try:
        kernel.start(environment)
        executed = {}
        with drawing() as draw:
            for number, (name, notebook) in enumerate(notebooks.items(), start=1):
                label, started = f"[{number}/{len(notebooks)}] {name}", time.monotonic()
                executed[name] = _execute_one(name, notebook, parameters, kernel, label, draw)
                say(f"{label}: {time.monotonic() - started:.0f} s")
                if number == 1:
                    after_first()
        return executed
    finally:
        kernel.stop()
        log.disabled = was_disabled


def _execute_one(
    name: str, notebook: NotebookNode, parameters: dict[str, Any], kernel: Kernel, label: str, draw: Draw
) -> NotebookNode:
    copies = [notebook]  # papermill works on a copy, which the engine adds here
    cells = sum(cell.cell_type == "code" and bool(cell.source.strip()) for cell in notebook.cells)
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
                kernel=kernel,
                relay=relay,
                draw=draw,
                on_copy=copies.append,
                on_cell_executed=lambda **cell: progress.update(1),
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
    """papermill's own engine, but on a kernel that is already running, and with progress relayed."""

    @classmethod
    def execute_managed_notebook(
        cls,
        manager: Any,
        kernel_name: str,
        *,
        kernel: Kernel,
        relay: Relay,
        draw: Draw,
        on_copy: Callable[[NotebookNode], None],
        on_cell_executed: Callable[..., None],
        **unused: Any,
    ) -> None:
        on_copy(manager.nb)
        client = _Client(
            manager,
            km=kernel.manager,
            log=logging.getLogger("papermill"),
            iopub_timeout=120,
            on_cell_executed=on_cell_executed,
        )
        client.kc, client.relay, client.draw = kernel.client, relay, draw
        client.execute()


papermill_engines.register("tokengraft", _Engine)

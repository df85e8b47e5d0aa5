"""Executing notebooks in order, and staging the book that is made of them."""

import time
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from tokengraft._book.book import Book, new_book
from tokengraft._book.execute import NotebookFailure, execute, save_signed
from tokengraft._book.reading_ahead import reading_ahead
from tokengraft._book.site import add_report, add_run
from tokengraft._params import Params
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.stages import STAGES
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.inputs import Inputs
from tokengraft._support.assets import asset_folder, bundled_root
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.ledger import LEDGER, check_replaceable
from tokengraft._support.output import Output, publishing
from tokengraft._support.progress import say


def make_book(run: RunFolder, notebooks: list[Path], output: Output) -> dict[str, NotebookNode]:
    """Execute the notebooks, and stage their book. Returns the executed copies."""
    with new_book() as book:
        executed = _execute(notebooks, {}, output, reading_ahead(run))
        params = layout.saved_params(run.trained) or run.params  # a notebook may have recorded an edit
        add_run(book, replace(run, inputs=Inputs(params)), executed, output.folder("book"))
        _build(book, executed, output)
    return executed


def report(notebook: str, parameters: dict[str, Any], output: Output, title: str) -> Path:
    """Execute one notebook and stage a book around it. Returns where its front page will be."""
    path, out = asset_folder("notebooks") / f"{notebook}.ipynb", output.home
    check_ours(out, [path])
    with new_book() as book:
        executed = _execute([path], parameters, output, nullcontext())
        add_report(book, executed, parameters | {"out": str(out.absolute())}, output.folder("book"), title)
        _build(book, executed, output)
    save_copies(executed, output)
    return out / "book" / "index.html"


def recipe_notebooks(params: Params, made: Collection[Stage] = ()) -> list[Path]:
    """Every notebook whose name starts with a digit, by name, less those that the recipe does not ask for.

    `made` are the products that the run has already, whose chapters belong in its book too.
    """
    unwanted = [stage.notebook for stage in STAGES if not (stage.wanted(params) or stage in made)]
    # A project's copy of the notebooks may be older than a product that its recipe asks for.
    found = {x.notebook: bundled_root() / "notebooks" / f"{x.notebook}.ipynb" for x in STAGES if x.about}
    found |= {path.stem: path for path in asset_folder("notebooks").glob("[0-9]*.ipynb")}
    return sorted((path for name, path in found.items() if name not in unwanted), key=lambda path: path.name)


def check_ours(out: Path, notebooks: list[Path]) -> None:
    check_replaceable(out / "book", ["index.html"])
    for folder in ("notebooks", "failed"):
        check_replaceable(out / folder, [path.name for path in notebooks])


def _execute(
    notebooks: list[Path], parameters: dict[str, Any], output: Output, around: AbstractContextManager
) -> dict[str, NotebookNode]:
    out = output.home
    environment = {layout.STAGING_VARIABLE: str(output.staging)}
    try:
        return execute(notebooks, parameters | {"out": str(out)}, environment, around)
    except NotebookFailure as failure:
        _keep_failed({failure.name: failure.notebook}, out)
        hint = f"The notebook as far as it ran is {out / 'failed' / failure.name}"
        if isinstance(failure.cause, InputError | RunError):
            raise type(failure.cause)(f"{failure.cause}\n{hint}") from None
        say(hint)
        raise failure.cause from None


def _build(book: Book, executed: dict[str, NotebookNode], output: Output) -> None:
    started, out = time.monotonic(), output.home
    try:
        book.build(output.folder("book"))
    except RunError as error:
        _keep_failed(executed, out)
        raise RunError(f"{error}\nThe executed notebooks are in {out / 'failed'}") from None
    say(f"The book: {time.monotonic() - started:.0f} s")
    if (out / "failed" / LEDGER).is_file():
        output.folder("failed")  # left empty


def save_copies(executed: dict[str, NotebookNode], output: Output) -> None:
    for name, notebook in executed.items():
        save_signed(notebook, output.folder("notebooks") / name)


def _keep_failed(notebooks: dict[str, NotebookNode], out: Path) -> None:
    with publishing(out / "failed") as output:
        for name, notebook in notebooks.items():
            save_signed(notebook, output.folder() / name)

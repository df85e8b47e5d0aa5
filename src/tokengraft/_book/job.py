"""The main job: the notebooks in order, then the book."""

import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from tokengraft._algorithms.folder import changed_files
from tokengraft._book.book import Book, check_manual, new_book
from tokengraft._book.downloads import PRODUCTS
from tokengraft._book.execute import NotebookFailure, execute, save_signed
from tokengraft._book.site import add_report, add_run
from tokengraft._params import Params
from tokengraft._run import layout, stages
from tokengraft._run.agreement import agreement
from tokengraft._run.command import staged_run
from tokengraft._run.evaluation import check_inputs
from tokengraft._run.saved import STAGES
from tokengraft._run.workspace import Workspace, as_it_stands
from tokengraft._support.assets import asset_folder
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.files import remove
from tokengraft._support.ledger import LEDGER, check_replaceable
from tokengraft._support.output import Output, publishing
from tokengraft._support.progress import say

_FOLDERS = [name for name, _ in PRODUCTS.values()]


def run(params: Params, out: Path) -> Workspace:
    """Execute the recipe's notebooks and build the book. `out` changes only if all of it succeeds."""
    check_manual()
    check_inputs(params)
    if params.pack and any(source.wordfreq for source in params.sources):
        raise InputError(
            "pack needs running text, and this recipe has word lists. Give --data, or set pack=false."
        )
    notebooks = recipe_notebooks(params)
    with publishing(out) as output, staged_run(params, out, output) as work:
        _check_ours(out, notebooks)
        _save_copies(_make_book(work, notebooks, output), output)
    work.staging = None
    return work


def book(out: Path) -> Workspace:
    """Build the book of a finished run as it stands. Its parameters, stages and tokenizer stay as they are."""
    check_manual()
    work = as_it_stands(out)
    with publishing(out) as output:
        work.staging, params, manifest = output.staging, work.params, stages.standing(work)
        checks = agreement(out, params, [work.saved(stage) for stage in STAGES], manifest)
        if not all(checks.values()) or changed_files(work.tokenizer_folder, manifest):
            raise InputError(
                f"The tokenizer in {out} is older than the run's parameters or stages, or was changed by hand. "
                "Run 04_merge again. `tokengraft verify` says what differs."
            )
        check_inputs(params)
        check_replaceable(out / "book", ["index.html"])
        made = [name for name in _FOLDERS if (out / name / LEDGER).is_file()]
        executed = _make_book(work, recipe_notebooks(params, made), output)
        hashes = layout.recorded_hashes(out)
        for name in made:
            if hashes.get(name) == {manifest["tokenizer_sha256"]}:
                remove(output.staging / name)  # the run keeps its own
        try:
            check_replaceable(out / "notebooks", executed)
        except InputError:  # as when papermill wrote them
            say(f"The notebooks in {out / 'notebooks'} stay as they are, because tokengraft did not write them.")
        else:
            _save_copies(executed, output)
    work.staging = None
    return work


def _make_book(work: Workspace, notebooks: list[Path], output: Output) -> dict[str, NotebookNode]:
    """Execute the notebooks, and stage their book. Returns the executed copies."""
    with new_book() as book:
        executed = _execute(notebooks, {}, output, work.frozen)
        work.refresh()
        add_run(book, work, executed, output.folder("book"))
        _build(book, executed, output)
    return executed


def report(notebook: str, parameters: dict[str, Any], output: Output, title: str) -> Path:
    """Execute one notebook and stage a book around it. Returns where its front page will be."""
    path, out = asset_folder("notebooks") / f"{notebook}.ipynb", output.home
    _check_ours(out, [path])
    with new_book() as book:
        executed = _execute([path], parameters, output)
        add_report(book, executed, parameters | {"out": str(out.absolute())}, output.folder("book"), title)
        _build(book, executed, output)
    _save_copies(executed, output)
    return out / "book" / "index.html"


def recipe_notebooks(params: Params, made: Collection[str] = ()) -> list[Path]:
    """Every notebook whose name starts with a digit, by name, less those that the recipe does not ask for.

    `made` names the folders that the run has already, whose chapters belong in its book too.
    """
    wanted = {
        "01_corpus": params.data or params.sources or not params.base_tokenizer,
        "06_export": params.exports or "exports" in made,
        "07_pack": params.pack or ("packed" in made and not any(source.wordfreq for source in params.sources)),
        "08_model": params.model,
    }
    return [path for path in sorted(asset_folder("notebooks").glob("[0-9]*.ipynb")) if wanted.get(path.stem, True)]


def _check_ours(out: Path, notebooks: list[Path]) -> None:
    check_replaceable(out / "book", ["index.html"])
    for folder in ("notebooks", "failed"):
        check_replaceable(out / folder, [path.name for path in notebooks])


def _execute(
    notebooks: list[Path], parameters: dict[str, Any], output: Output, frozen: bool = False
) -> dict[str, NotebookNode]:
    out = output.home
    environment = {layout.STAGING_VARIABLE: str(output.staging), layout.FROZEN_VARIABLE: "1" if frozen else ""}
    try:
        return execute(notebooks, parameters | {"out": str(out)}, environment)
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


def _save_copies(executed: dict[str, NotebookNode], output: Output) -> None:
    for name, notebook in executed.items():
        save_signed(notebook, output.folder("notebooks") / name)


def _keep_failed(notebooks: dict[str, NotebookNode], out: Path) -> None:
    with publishing(out / "failed") as output:
        for name, notebook in notebooks.items():
            save_signed(notebook, output.folder() / name)

"""From executed notebooks to the pages and downloads of a book that is safe to publish."""

import re
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from tokengraft._book import live_pages
from tokengraft._book.book import Book
from tokengraft._book.chapters import add_before_snippet, chapter, replace_verdict
from tokengraft._book.downloads import OFFERED, Site, product_files, write_downloads, write_tables
from tokengraft._book.front_page import run_summary
from tokengraft._book.model_card import model_card
from tokengraft._params import section_of
from tokengraft._pipeline.replacing import BOOK_RECORD
from tokengraft._runs.folder import RunFolder
from tokengraft._support.files import FORMAT_VERSION, write_json
from tokengraft._support.public import path_shortener, public_label

# A reader of the site has neither the run folder nor JupyterLab.
_METRICS = r"([Tt]he) \w+ folder's `analysis/metrics\.csv`"
_DOWNLOAD = r'\1 file <a href="downloads/metrics.csv" download>metrics.csv</a>'
_PLAYGROUND = r"the \[playground\]\(\.\./book/compare\.md#the-playground\)"


def add_run(book: Book, run: RunFolder, executed: dict[str, NotebookNode], folder: Path) -> None:
    """Give the book a run's chapters and front page, and write to `folder` what its pages offer."""
    params = run.params
    values = params.model_dump(mode="json") | {"out": str(run.out.resolve())}
    shorten = path_shortener(values, [stage.name for stage in OFFERED])
    site = Site(run, shorten, folder, [Path(name).stem for name in executed])
    shown = {name: value for name, value in values.items() if name == "out" or section_of(name) != "Machine"}
    shown["recipe"] = params.recipe_id
    chapters = {name: chapter(name, copy, shorten, shown, site.may_quote) for name, copy in executed.items()}
    if params.keep_tokens and site.manifest["vocab_size_actual"] == site.manifest["english_core_size"]:
        chapters.pop("03_extension.ipynb", None)  # it has nothing to tell
    if params.publish_tokenizer:
        write_downloads(site, model_card(site))
    for notebook in chapters.values():
        replace_verdict(notebook, site.findings)
        if params.publish_tokenizer:
            _reword(notebook, _METRICS, _DOWNLOAD)
            _reword(notebook, _PLAYGROUND, "[Try it](try-it.md)")
    for stage in OFFERED:
        if product := site.product(stage):
            add_before_snippet(chapters[f"{stage.notebook}.ipynb"], stage.name, product_files(site, product))
    pages = ["try-it.md", *["search-lines.md"] * bool(site.static), "browse-vocabulary.md"]
    book.add_run(chapters, run_summary(site), pages if params.publish_tokenizer else [])
    if params.publish_tokenizer:
        live_pages.write_data(site)  # while the pages are built
    record = {"format_version": FORMAT_VERSION, "tokenizer_sha256": site.manifest["tokenizer_sha256"]}
    write_json(folder / BOOK_RECORD, record)


def add_report(
    book: Book, executed: dict[str, NotebookNode], parameters: dict[str, Any], folder: Path, title: str
) -> None:
    """Make the book of one notebook, whose analysis lies beside `folder`."""
    [(name, notebook)] = executed.items()
    labels = [public_label(label, number) for number, label in enumerate(parameters.get("labels", []), start=1)]
    may_quote = parameters.get("publish_text", False)
    page = chapter(name, notebook, path_shortener(parameters), parameters | {"labels": labels or None}, may_quote)
    write_tables(folder.with_name("analysis"), folder, may_quote)
    _reword(page, _METRICS, _DOWNLOAD)
    book.add_report(page, title)


def _reword(notebook: NotebookNode, pattern: str, replacement: str) -> None:
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(pattern, replacement, cell.source)

"""Building the book: the manual and a run's executed notebooks, as a site that works offline."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode
from sphinx_external_toc.parsing import MalformedError, parse_toc_yaml

from tokengraft._book.front_page import SUMMARY_MARKER
from tokengraft._book.parameter_page import parameter_page
from tokengraft._learn import plain
from tokengraft._support.assets import asset_files, asset_folder, bundled_root
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.files import naming
from tokengraft._support.markup import CSS, escape
from tokengraft._support.process import addresses_are_limited
from tokengraft._support.progress import working
from tokengraft._support.scratch import scratch_folder, user_cache

_WEB = Path(__file__).with_name("web")  # these go with the code, so a project has no copy of them
_LINK = re.compile(r"\[([^\[\]]*)\]\((?:\.\./(?:book|notebooks)/)?([\w-]+\.(?:md|ipynb))(#[\w-]+)?\)")


class Book:
    """A copy of book/ to add chapters to, and the process that will build it, which loads Sphinx meanwhile."""

    def __init__(self, source: Path, builder: "subprocess.Popen[bytes]") -> None:
        self._source, self._builder = source, builder

    def add_run(self, chapters: dict[str, NotebookNode], summary: str, pages: Sequence[str]) -> None:
        """Make it the whole manual, with these chapters, these pages of web/, and the summary at its front."""
        for page in pages:
            shutil.copyfile(_WEB / page, self._source / page)
        if pages:
            _edit(self._source / "_toc.yml", lambda text: _listing_first(text, pages))
        if (index := self._source / "index.md").is_file():
            _edit(index, lambda text: text.replace(SUMMARY_MARKER, summary, 1))
        self._add(chapters)

    def add_report(self, notebook: NotebookNode, title: str) -> None:
        """Make it one notebook, followed by the pages of the manual that the notebook links to."""
        title = escape(title)  # the theme does not
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        pages = {path.name: path for path in self._source.glob("*.md") if path.name != "index.md"}
        linked = [name for name in dict.fromkeys(link[2] for link in _LINK.finditer(prose)) if name in pages]
        for path in [*self._source.rglob("*.md"), *self._source.rglob("*.ipynb")]:
            if path not in map(pages.get, linked):
                path.unlink()
        chapters = {"chapters": [{"file": name} for name in linked]} if linked else {}
        toc = {"format": "jb-book", "root": "index", **chapters}
        (self._source / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")
        _edit(self._source / "_config.yml", lambda text: yaml.safe_dump(yaml.safe_load(text) | {"title": title}))
        self._add({"index.ipynb": notebook})

    def build(self, folder: Path) -> None:
        """Wait for the site, which adding to the book has started, and write it to `folder`.

        Any warning is an error.
        """
        with working("Building the book"):
            log = self._builder.communicate()[0].decode(errors="replace")
        if self._builder.returncode:
            log = re.sub(r"\x1b\[[0-9;]*m", "", log).replace(f"{self._source}{os.sep}", "")
            problems = [line for line in log.splitlines() if re.search("WARNING|ERROR|CRITICAL", line)]
            raise RunError("\n".join(["The book did not build:", *(problems[:20] or log.splitlines()[-20:])]))
        unused = shutil.ignore_patterns("_sources", ".buildinfo", "*.map", "*.po", "*.mo", "locales")
        shutil.copytree(self._source / "_build" / "html", folder, ignore=unused, dirs_exist_ok=True)
        (folder / ".nojekyll").touch()  # or GitHub Pages hides _static

    def _add(self, chapters: dict[str, NotebookNode]) -> None:
        present = {path.name for path in self._source.iterdir()}.union(chapters)
        folders = (asset_folder("book"), asset_folder("notebooks"), bundled_root() / "book")
        known = {path.name for folder in folders for path in folder.iterdir()}
        absent = known - present
        for page in self._source.glob("*.md"):
            _edit(page, lambda text: _relink(text, absent))
        for name, notebook in chapters.items():
            for cell in notebook.cells:
                if cell.cell_type == "markdown":
                    cell.source = _relink(cell.source, absent)
            nbformat.write(notebook, self._source / name)
        assert self._builder.stdin
        with suppress(BrokenPipeError):  # `build` tells why the builder has ended
            os.write(self._builder.stdin.fileno(), b"build\n")


@contextmanager
def new_book() -> Iterator[Book]:
    bundling = [sys.executable, "-c", "from tokengraft._book.builder import chart_script; chart_script()"]
    if addresses_are_limited() and subprocess.run(bundling, capture_output=True).returncode:
        raise RunError(
            "The book's chart script cannot be made under this `ulimit -v`, because the JavaScript engine "
            "reserves more addresses than that. Build any book once without the limit, and the script will "
            f"stay in {user_cache()}. `tokengraft train` does not need it."
        )
    with scratch_folder() as folder, naming(folder):
        source = folder / "book"
        _copy_manual(source)
        command = [sys.executable, "-m", "tokengraft._book.builder", str(source), str(os.getpid())]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as builder:
            try:
                yield Book(source, builder)
            finally:
                builder.kill()


def check_manual() -> None:
    """Refuse before any work if the book's settings are malformed, or a page that it lists is missing."""
    toc, config = asset_folder("book") / "_toc.yml", asset_folder("book") / "_config.yml"
    try:
        with config.open("rb") as file:
            yaml.safe_load(file)
        pages = list(parse_toc_yaml(toc))
    except (OSError, ValueError, MalformedError, yaml.YAMLError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"Mend _config.yml or _toc.yml in {toc.parent}: {problem}") from error
    for page in pages:
        names = [page, *(page + suffix for suffix in (".md", ".ipynb", ".rst"))]
        folders = (toc.parent, asset_folder("notebooks"))
        if not any((folder / x).is_file() for folder in folders for x in names):
            raise InputError(f"{toc} lists the page {page!r}, which does not exist. Add it, or remove its line.")


def _copy_manual(source: Path) -> None:
    manual = asset_folder("book")
    for path in asset_files(manual):
        target = source / path.relative_to(manual)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)  # without its mode, as an installed package may be read-only
    (source / "parameters.md").write_text(parameter_page(), encoding="utf-8")  # a project's copy may be older
    shutil.copyfile(plain.__file__, source / "plain.py")  # which the page on the merge loop quotes
    (source / "_static").mkdir(exist_ok=True)
    (source / "_static" / "display.css").write_text(CSS, encoding="utf-8")
    for path in (*_WEB.glob("*.js"), *_WEB.glob("*.css")):
        shutil.copyfile(path, source / "_static" / path.name)


def _listing_first(text: str, pages: Sequence[str]) -> str:
    """A table of contents with these pages right after the front page."""
    toc, entries = yaml.safe_load(text), [{"file": page} for page in pages]
    if "parts" in toc:
        toc["parts"].insert(0, {"caption": "This tokenizer", "chapters": entries})
    else:
        key = {"jb-book": "chapters", "jb-article": "sections"}.get(toc.get("format"), "entries")
        toc[key] = entries + toc.get(key, [])
    return yaml.safe_dump(toc)


def _relink(text: str, absent: set[str]) -> str:
    """Pages and chapters share one folder in the book. A link to one that this book leaves out becomes text.

    >>> _relink("[a](../book/metrics.md#gini), [b](../notebooks/07_pack.ipynb)", {"07_pack.ipynb"})
    '[a](metrics.md#gini), b'
    """
    return _LINK.sub(lambda link: link[1] if link[2] in absent else link.expand(r"[\1](\2\3)"), text)


def _edit(path: Path, change: Callable[[str], str]) -> None:
    path.write_text(change(path.read_text(encoding="utf-8")), encoding="utf-8")

"""What a reader can take from the site, and what to tell them about the files that it does not carry."""

import csv
import html
import json
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from tokengraft._algorithms.folder import MANIFEST
from tokengraft._analysis.analysis import PUBLISHED
from tokengraft._analysis.verdict import with_model
from tokengraft._corpus.store import size_of
from tokengraft._model.report import Adaptation
from tokengraft._pipeline.freshness import result_of
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.stages import EXPORTS, MODEL, PRODUCTS, SHIPPED, STATIC
from tokengraft._runs.folder import RunFolder
from tokengraft._static.report import Distillation
from tokengraft._support.files import read_manifest, write_csv
from tokengraft._support.ledger import files_in
from tokengraft._support.markup import escape
from tokengraft._support.public import Shorten, shorten_all, source_names
from tokengraft._support.wording import counted

OFFERED = [stage for stage in PRODUCTS if stage.about]  # the folders that the site tells its reader of
_MOST_FILES = 20
_MOST_BYTES = 100_000_000  # of a download, which is about what GitHub Pages takes
_WORDS = "merged_word_examples"


@dataclass(frozen=True)
class Site:
    """A run whose notebooks have been executed, and the folder that its book will be in."""

    run: RunFolder
    shorten: Shorten
    folder: Path
    chapters: list[str]

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The tokenizer's, without the names of files and folders."""
        manifest, base = self.run.manifest(), self.run.params.base_tokenizer
        sources = [
            {key: source[key] for key in source if key != "files"} | {"name": name}
            for source, name in zip(manifest["sources"], source_names(manifest["sources"]), strict=True)
        ]
        manifest = manifest | {"sources": sources, "base_tokenizer": base}
        if sampling := manifest.get("english_sampling"):
            manifest["english_sampling"] = sampling.partition(" of ")[0] + " of each source"
        return shorten_all(manifest, self.shorten)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Empty if the project has no analysis notebook."""
        path = self.run.workplace / "analysis" / PUBLISHED / "summary.json"
        return read_manifest(path) if path.is_file() else {}

    def table(self, name: str) -> list[dict[str, str]]:
        return _rows(self.run.workplace / "analysis" / PUBLISHED / name) if self.summary else []

    @cached_property
    def model(self) -> Adaptation | None:
        """The model that was adapted to this tokenizer, by the run or by `tokengraft adapt`."""
        return result_of(self.run, MODEL)

    @cached_property
    def static(self) -> Distillation | None:
        return result_of(self.run, STATIC) if self.product(STATIC) else None

    @cached_property
    def findings(self) -> list[str]:
        """The run's one verdict, for the front page, the chapters and the card."""
        findings = self.summary.get("findings", [])
        for model in filter(None, [self.static, self.model]) if findings else ():
            findings = with_model(findings, model.verdict(), model.advice())
        return shorten_all(findings, self.shorten)

    @property
    def may_quote(self) -> bool:
        """Whether the user allows it, or the run has only public word lists and the bundled sample."""
        params = self.run.params
        paths = [params.data, params.dev_data, params.eval_data, params.retrieval_data]
        own_text = any(paths) or not all(source.wordfreq for source in params.sources)
        return params.publish_text or not own_text

    @property
    def languages(self) -> list[str]:
        return sorted({source["language"] for source in self.manifest["sources"]})

    @property
    def tokenizer_name(self) -> str:
        """Of the archive, and of the folder in it."""
        return re.sub(r"[^A-Za-z0-9_-]", "_", self.run.params.recipe_id)[:60] + "-tokenizer"

    def product(self, stage: Stage) -> Path | None:
        """The stage's folder, if the book has its chapter."""
        folder = self.run.place(stage.name)
        return folder if stage.notebook in self.chapters and folder.is_dir() else None

    def download(self, name: str) -> Path:
        return self.folder / "downloads" / name


def write_downloads(site: Site, card: str) -> None:
    """Only the files that the manifest lists are taken, and the manifest in its public form."""
    run, manifest = site.run, site.manifest
    files = {name: (run.tokenizer_folder / name).read_bytes() for name in manifest["files"]}
    files |= {MANIFEST: json.dumps(manifest, indent=2, ensure_ascii=False).encode(), "README.md": card.encode()}
    _write_archive(site, site.tokenizer_name, files)
    for folder in filter(None, map(site.product, (EXPORTS, MODEL, STATIC, SHIPPED))):
        names = files_in(folder)
        if names and sum((folder / name).stat().st_size for name in names) <= _MOST_BYTES:
            _write_archive(site, folder.name, {name: (folder / name).read_bytes() for name in names})
    write_tables(run.workplace / "analysis", site.folder, site.may_quote)


def write_tables(analysis: Path, book: Path, may_quote: bool) -> None:
    """Offer the analysis's CSV files. Their one column of words is left empty unless the book may quote."""
    for path in (analysis / PUBLISHED).glob("*.csv"):
        rows, target = _rows(path), book / "downloads" / path.name
        if may_quote or _WORDS not in rows[0]:
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(path, target)
        else:
            write_csv(target, [row | {_WORDS: ""} for row in rows])


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def link(site: Site, name: str) -> str:
    """To a download, with its size. Empty if the site does not carry it."""
    path = site.download(name)
    if not path.is_file():
        return ""
    size = size_of(path.stat().st_size)
    return f'<a href="downloads/{name}" download>{name}</a> <span class="tg-aside">({size})</span>'


def product_files(site: Site, folder: Path) -> str:
    """The files of one of the run's folders, and how a reader gets them."""
    files, name = files_in(folder), folder.name
    commands = ""
    if archive := link(site, f"{name}.zip"):
        text = f"To use these files, first download {archive} and unpack it in your working folder."
    elif commands := _commands_to_make(site, name):
        tokenizer = link(site, f"{site.tokenizer_name}.zip")
        text = f"These files are too large for this site. To make them, unpack {tokenizer} and run:"
    else:
        text = (
            f"This site does not carry these files. To use them, first copy <code>{name}/</code> from the run "
            'folder into your working folder, or <a href="index.html#how-to-repeat-it">repeat the run</a>.'
        )
    sizes = {file: size_of((folder / file).stat().st_size) for file in files[:_MOST_FILES]}
    rows = "".join(
        f'<tr><td><code>{name}/{escape(file)}</code></td><td class="tg-number">{size}</td></tr>'
        for file, size in sizes.items()
    )
    if len(files) > _MOST_FILES:
        rows += f"<tr><td>and {counted(len(files) - _MOST_FILES, 'more file')}</td><td></td></tr>"
    code = f'<div class="highlight"><pre tabindex="0">{html.escape(commands)}</pre></div>' if commands else ""
    return f'<div class="tg-files"><p>{text}</p>{code}<div class="tg-scroll"><table>{rows}</table></div></div>'


def _commands_to_make(site: Site, name: str) -> str:
    """The commands that make one of the models from the downloaded tokenizer. Tuning needs the reader's text."""
    tokenizer, text = site.tokenizer_name, "--data path/to/your/text"
    if not site.run.params.publish_tokenizer:
        return ""
    if name == STATIC.name and site.static:
        teacher, width = site.static.record["teacher"] or "path/to/teacher", site.static.record["dimensions"]
        return f"tokengraft distill {tokenizer} --teacher {teacher} {text} --set dimensions={width} --out static"
    if name not in (MODEL.name, SHIPPED.name) or not site.model:
        return ""
    record, shipped = site.model.record, result_of(site.run, SHIPPED)
    base = record["model"] if record["model"] != "base" else "path/to/base"
    tuning = text if record["tuning"] else "--set tune_tokens=0"
    commands = [f"tokengraft adapt {tokenizer} --model {site.shorten(base)} {tuning} --out model"]
    for export in shipped.record["exports"] if name == SHIPPED.name else ():
        commands.append(f"tokengraft export {tokenizer} --format {export['format']} --model model --out shipped")
    return "\n".join(commands)


def _write_archive(site: Site, name: str, files: dict[str, bytes]) -> None:
    path = site.download(f"{name}.zip")
    path.parent.mkdir(exist_ok=True)
    with ZipFile(path, "w") as archive:
        for file, content in sorted(files.items()):
            entry = ZipInfo(f"{name}/{file}")  # with a fixed date
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, ZIP_DEFLATED, compresslevel=3)

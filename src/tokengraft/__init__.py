"""Train a core vocabulary, graft languages onto it without moving an id, measure it and export it.

Each command has a function of the same name here, and `load` opens a finished run. Keywords set parameters, as
`--set` does. These names are public, as are `tokengraft.notebook` and `tokengraft.show`. All else is private.
"""

# Each function imports what it needs, so that `tokengraft --help` is instant.
from __future__ import annotations

from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokengraft._notebook.interrupts import handle_interrupts
from tokengraft._support.errors import InputError, RunError

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from numpy import ndarray

    from tokengraft import _export, _pack
    from tokengraft._model.report import Adaptation
    from tokengraft._params import Params
    from tokengraft._run.run import Run

__all__ = [
    "InputError", "RunError", "adapt", "book", "compare", "export", "grow_embeddings", "init", "load", "pack",
    "run", "sweep", "tokenize", "train", "verify",
]  # fmt: skip

handle_interrupts()


def load(folder: Run | str | Path) -> Run:
    """Open a finished run to look at it. Nothing is learned, and the folder does not change."""
    from tokengraft._run import opening, workspace
    from tokengraft._run.run import Run

    return Run(workspace.as_it_stands(opening.existing_run(_path(folder))))


def train(recipe: str | Path = "demo", *, out: str | Path | None = None, **parameters: Any) -> Run:
    """Build the recipe's tokenizer in the run folder `out`, with no notebooks. Keywords override the recipe."""
    from tokengraft._run import command, layout
    from tokengraft._run.run import Run

    return Run(command.train(*layout.resolve(recipe, out, parameters)))


def run(recipe: str | Path = "demo", *, out: str | Path | None = None, **parameters: Any) -> Run:
    """Like `train`, but execute the notebooks, analyse the result and build the book."""
    from tokengraft._book import job
    from tokengraft._run import layout
    from tokengraft._run.run import Run

    return Run(job.run(*layout.resolve(recipe, out, parameters)))


def book(run: Run | str | Path) -> Path:
    """Build the book of a run as it stands, edits included. Nothing is learned again. Returns its front page."""
    from tokengraft._book import job
    from tokengraft._run import opening

    return job.book(opening.existing_run(_path(run))).out / "book" / "index.html"


def verify(folder: Run | str | Path) -> str:
    """Check a run or its tokenizer folder against the manifest. Returns the checks, or raises `RunError`."""
    from tokengraft._cli import verify

    return verify.verify(Path(folder).expanduser())


def init(folder: str | Path) -> None:
    """Put editable copies of the notebooks, the book and the recipes in `folder`."""
    from tokengraft._cli import init

    init.init(Path(folder).expanduser())


def compare(
    tokenizers: Iterable[Run | str | Path], *, data: str | Path, out: str | Path, **parameters: Any
) -> Path:
    """Measure runs, tokenizer folders or Hub models on the text at `data`. Returns the book's front page."""
    from tokengraft._book import comparison

    params = _without_recipe(parameters | {"data": data}, comparison.MEASURING)
    places = [tokenizers] if isinstance(tokenizers, str | PathLike) else tokenizers
    return comparison.compare([fspath(place) for place in places], str(params.data), _path(out), params)


def sweep(
    recipe: str | Path = "demo", *, vary: Mapping[str, Any], out: str | Path | None = None, **parameters: Any
) -> Path:
    """Train a tokenizer for each value in `vary`, such as `{"vocab_size": [50_000, 100_000]}`, and compare them.

    Returns the book's front page. The runs are in `out/runs`.
    """
    from tokengraft._book import comparison
    from tokengraft._run import layout

    values = {key: x.split(",") if isinstance(x, str) else list(x) for key, x in vary.items()}
    _, folder = layout.resolve(recipe, out, parameters | {key: x[0] for key, x in values.items() if x})
    return comparison.sweep(str(recipe), parameters, values, folder if out else Path(f"{folder}-sweep"))


def tokenize(tokenizer: Run | str | Path, text: str) -> dict[str, Any]:
    """How a run, a tokenizer folder or a Hub model splits the text: `tokens`, `ids`, `offsets` and more."""
    from tokengraft._cli.tokenize import tokenization
    from tokengraft._tokenizer import load_tokenizer

    return tokenization(load_tokenizer(fspath(tokenizer)), text)


def export(
    tokenizer: Run | str | Path,
    *,
    format: str,
    out: str | Path,
    model: str | Path | None = None,
    data: str | Path | None = None,
) -> _export.Report:
    """Write the tokenizer as `sentencepiece`, `gguf`, `tiktoken` or `vocab`, and check it in that runtime.

    `model` is a GGUF file to copy with this tokenizer, and `data` is more text for the check. Print the result.
    """
    from tokengraft import _export
    from tokengraft._tokenizer import load_tokenizer

    more = Path(model) if model else None, str(data) if data else None
    return _export.export(load_tokenizer(fspath(tokenizer)), format, Path(out), *more)


def pack(tokenizer: Run | str | Path, *, data: str | Path, out: str | Path, **parameters: Any) -> _pack.Report:
    """Turn the text at `data` into a language-model dataset in the folder `out`. Print the result."""
    from tokengraft import _pack
    from tokengraft._tokenizer import load_tokenizer

    params = _without_recipe(parameters | {"data": data}, _pack.PARAMETERS)
    return _pack.pack(load_tokenizer(fspath(tokenizer)), params, Path(out).expanduser())


def adapt(
    run: Run | str | Path, *, model: str | Path | None = None, out: str | Path | None = None, **parameters: Any
) -> Adaptation:
    """Write `model` with the run's tokenizer into `out`, or else into the run's `model/`. Print the result.

    If torch is installed, the model is also tuned as `tune_tokens` says, and measured against the base.
    """
    from tokengraft._run import adapting

    given = parameters | ({"model": fspath(model)} if model else {})
    return adapting.adapt_run(_path(run), _path(out) if out else None, given)


def grow_embeddings(matrix: Any, tokenizer: Run | str | Path, *, seed: int = 0) -> ndarray:
    """The base model's embedding matrix, with a row for each token that extending it added.

    `tokenizer` is the extended run, or its folder. A new row is the mean of the rows of the token's old
    pieces. Where the base could not spell the token, it is the mean of all rows plus seeded noise.
    """
    from tokengraft._model import embeddings

    folder: Any = getattr(tokenizer, "tokenizer_path", tokenizer)
    return embeddings.grow_embeddings(matrix, folder, seed)


def _path(place: Run | str | Path) -> Path:
    return Path(place).expanduser().absolute()


def _without_recipe(given: dict[str, Any], used: Iterable[str]) -> Params:
    """The parameters of a command that has no recipe, with a note on those that it does not read."""
    from tokengraft._params import load_params
    from tokengraft._support.progress import say

    params, used = load_params(None, given), {*used, "data", "cache_dir", "workers"}
    if unused := [name for name in params.model_dump(exclude_defaults=True) if name not in used]:
        say(f"These parameters have no effect on this command: {', '.join(unused)}.")
    return params

"""What each subcommand does. It returns what to print, and its docstring is its help."""

import argparse
import os
import sys
from typing import Any

import tokengraft
from tokengraft._support.errors import InputError
from tokengraft._support.process import keep_freed_memory
from tokengraft._support.progress import say


def run(arguments: argparse.Namespace) -> str:
    """Execute a recipe's notebooks, then build its book."""
    from tokengraft._cli.outcome import model_outcome, original_run, outcome

    original = original_run(arguments.recipe)
    made = tokengraft.run(arguments.recipe, out=arguments.out, **_overrides(arguments))
    return "\n".join([*outcome(made, original), *model_outcome(made), f"Book: {made.out / 'book' / 'index.html'}"])


def train(arguments: argparse.Namespace) -> str:
    """Build a recipe's tokenizer, with no notebooks."""
    from tokengraft._cli.outcome import original_run, outcome, steps_computed

    keep_freed_memory(shared=True)
    original = original_run(arguments.recipe)
    made = tokengraft.train(arguments.recipe, out=arguments.out, **_overrides(arguments))
    if made.params.exports or made.params.pack or made.params.model or made.params.teacher:
        say(
            "`train` makes only the tokenizer. For the rest use `run`, or `export`, `pack`, `adapt` and `distill`."
        )
    return "\n".join([steps_computed(made), *outcome(made, original)])


def book(arguments: argparse.Namespace) -> str:
    """Build the book of a run as it stands, learning nothing again."""
    return f"Book: {tokengraft.book(arguments.folder)}"


def adapt(arguments: argparse.Namespace) -> object:
    """Write a model folder that fits a run's tokenizer, and measure it against the base."""
    return tokengraft.adapt(arguments.run, out=arguments.out, **_overrides(arguments))


def distill(arguments: argparse.Namespace) -> object:
    """Make a static embedding model with a run's tokenizer, from a sentence encoder."""
    return tokengraft.distill(arguments.run, out=arguments.out, **_overrides(arguments))


def verify(arguments: argparse.Namespace) -> str:
    """Check a run's tokenizer against its manifest."""
    return tokengraft.verify(arguments.folder)


def init(arguments: argparse.Namespace) -> str:
    """Make editable copies of the notebooks, the book and the recipes."""
    tokengraft.init(arguments.folder)
    return f"Copied notebooks/, book/ and params/ to {arguments.folder}. Commands run in that folder use them."


def compare(arguments: argparse.Namespace) -> str:
    """Measure several tokenizers on one text, in a book."""
    return f"Book: {tokengraft.compare(arguments.tokenizers, out=arguments.out, **_overrides(arguments))}"


def sweep(arguments: argparse.Namespace) -> str:
    """Train a recipe with several values of a parameter, and compare them in a book."""
    from tokengraft._params import parse_assignments

    vary = parse_assignments(arguments.vary)
    return f"Book: {tokengraft.sweep(arguments.recipe, vary=vary, out=arguments.out, **_overrides(arguments))}"


def tokenize(arguments: argparse.Namespace) -> str:
    """Show how a tokenizer splits a text."""
    from tokengraft._commands.tokenize import describe
    from tokengraft._tokenizer import load_tokenizer

    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return describe(load_tokenizer(arguments.tokenizer), arguments.text, arguments.json, color)


def export(arguments: argparse.Namespace) -> object:
    """Write a tokenizer, or a whole model, in another runtime's format, and check it there."""
    options = {name: getattr(arguments, name) for name in ("format", "out", "model", "data")}
    return tokengraft.export(arguments.tokenizer, **options)


def pack(arguments: argparse.Namespace) -> object:
    """Turn a corpus into a language-model dataset."""
    keep_freed_memory()
    return tokengraft.pack(arguments.tokenizer, out=arguments.out, **_overrides(arguments))


def _overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    from tokengraft._params import Params, parse_assignments
    from tokengraft._params.recipes import prepare

    given = vars(arguments).items()
    flags = {name: value for name, value in given if name in Params.model_fields and value is not None}
    if empty := [name for name, value in flags.items() if not value.strip()]:
        raise InputError(f"--{empty[0].replace('_', '-')} is empty. Give it a value, or leave it out.")
    settings = parse_assignments(arguments.set)
    prepare(dict.fromkeys(settings), [])  # refuses an unknown name, which could be taken for an argument
    return settings | flags

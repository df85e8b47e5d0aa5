"""Train a core vocabulary, graft languages onto it without moving an id, measure it and export it.

Each command has a function of the same name here, and `load` opens a finished run. Keywords set parameters, as
`--set` does. These names are public, as are `tokengraft.notebook` and `tokengraft.show`. All else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokengraft._notebook.interrupts import handle_interrupts
from tokengraft._support.errors import InputError, RunError

if TYPE_CHECKING:
    from tokengraft._commands.adapt import adapt
    from tokengraft._commands.book import book
    from tokengraft._commands.compare import compare
    from tokengraft._commands.distill import distill
    from tokengraft._commands.export import export
    from tokengraft._commands.grow_embeddings import grow_embeddings
    from tokengraft._commands.init import init
    from tokengraft._commands.load import load
    from tokengraft._commands.pack import pack
    from tokengraft._commands.run import run
    from tokengraft._commands.sweep import sweep
    from tokengraft._commands.tokenize import tokenize
    from tokengraft._commands.train import train
    from tokengraft._commands.verify import verify

__all__ = [
    "InputError", "RunError", "adapt", "book", "compare", "distill", "export", "grow_embeddings", "init", "load",
    "pack", "run", "sweep", "tokenize", "train", "verify",
]  # fmt: skip

handle_interrupts()


def __getattr__(name: str) -> Any:
    """A command is imported when it is first used, so that `tokengraft --help` is instant."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}._commands.{name}"), name)


def __dir__() -> list[str]:
    return __all__

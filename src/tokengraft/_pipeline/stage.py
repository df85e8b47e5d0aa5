"""What a stage declares."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokengraft._params import Params, deciding
from tokengraft._runs.folder import RunFolder


@dataclass(frozen=True, eq=False)
class Stage:
    name: str  # of its folder in the run. A parameter that the stage reads gives this name in `Params`
    notebook: str  # the chapter that explains it
    needs: "Stage | None"  # the stage whose result it builds on
    # Called with the run, an empty folder to fill, and whatever a notebook passes on.
    build: Callable[..., Any]
    # A stage up to the tokenizer has this: a hash of its result, or None if that is missing or damaged.
    digest: Callable[[RunFolder], str | None] | None = None
    # A product of the tokenizer has this: its JSON files, which hold the key `tokenizer_sha256`.
    record: str = ""
    result: Callable[[Path, dict[str, Any]], Any] | None = None  # from its folder and that record, if it has one
    about: str = ""  # what a reader of the book is told that a product's folder holds
    wanted: Callable[[Params], object] = lambda params: True  # whether `run` executes its notebook

    @property
    def chain(self) -> list["Stage"]:
        """The stages that must be built for this one, in order, ending with itself."""
        return [*self.needs.chain, self] if self.needs else [self]

    @property
    def parameters(self) -> list[str]:
        """Those that decide its result."""
        return deciding(*(stage.name for stage in self.chain))

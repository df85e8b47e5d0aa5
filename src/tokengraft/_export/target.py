"""What every export format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokengraft._export.anatomy import Anatomy

Encoder = Callable[[list[str]], list[list[int]]]


class Target(ABC):
    """One tokenizer in one format. Making it raises `Unfit` if the format cannot represent the tokenizer."""

    runtime: str  # what reads the format
    file_name: str  # the customary name
    how_to_install = 'run pip install ".[export]"'
    takes_many_texts = True

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy
        self.notes: list[str] = []  # what a user of the file has to know
        self.expected: list[str] = []  # the known differences that some text can show

    def files(self, path: Path) -> list[Path]:
        return [path]

    def settings(self) -> dict[str, Any]:
        """What the runtime needs and the format has no place for. It goes in the sidecar."""
        return {}

    @abstractmethod
    def write(self, path: Path) -> None: ...

    @abstractmethod
    def load(self, path: Path) -> Encoder | None:
        """Open the written files in the runtime, or return None if it is not installed."""

    @abstractmethod
    def usage(self, path: Path) -> str:
        """Code that loads the files."""

    def explain(self, text: str, ids: list[int]) -> str | None:
        """The known difference between the runtimes that fully accounts for these ids, if there is one."""
        return None


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.meta.json")

"""What every export format provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokengraft._tokenizer import LoadedTokenizer, Unfit

Encoder = Callable[[list[str]], list[list[int]]]


class Target(ABC):
    """One tokenizer in one format. Making it raises `Unfit` if the format cannot represent the tokenizer."""

    families: tuple[str, ...]  # of the tokenizers that the format can hold
    why_no_other: str
    runtime: str  # what reads the format
    file_name: str  # the customary name
    how_to_install = 'run pip install ".[export]"'
    takes_many_texts = True

    def __init__(self, loaded: LoadedTokenizer) -> None:
        self.loaded = loaded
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

    def check_model(self, path: Path) -> str:
        """Run the model, if the export holds one that can be compared, and say what was found."""
        return ""

    def explain(self, text: str, ids: list[int]) -> str | None:
        """The known difference between the runtimes that fully accounts for these ids, if there is one."""
        return None


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.meta.json")


def require_plain_bpe(loaded: LoadedTokenizer) -> None:
    if loaded.model.get("dropout"):
        raise Unfit("it drops merges at random")
    if affix := loaded.model.get("continuing_subword_prefix") or loaded.model.get("end_of_word_suffix"):
        raise Unfit(f"it marks parts of words with {affix!r}")


def encode_around(text: str, whole: dict[str, int], encode: Callable[[str], list[int]]) -> list[int]:
    """Give each of the `whole` tokens in the text its id, longest first, and `encode` what lies between.

    >>> encode_around("ab<s>c", {"<s>": 9}, lambda part: [len(part)])
    [2, 9, 1]
    """
    present = sorted((token for token in whole if token in text), key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, present))})", text) if present else [text]
    return [index for part in parts if part for index in ([whole[part]] if part in whole else encode(part))]

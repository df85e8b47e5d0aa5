"""The tokenizer that a model is made for, with the parameters and the text that go with it."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from tokengraft._algorithms.folder import MANIFEST
from tokengraft._corpus import StoredSource
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.inputs import Inputs
from tokengraft._support.files import read_manifest
from tokengraft._tokenizer import LoadedTokenizer


@dataclass(frozen=True)
class Subject:
    """Of a run, or of a tokenizer folder that was downloaded from a book."""

    inputs: Inputs
    tokenizer: LoadedTokenizer
    home: Path  # the run's folder, or the tokenizer's

    @classmethod
    def of(cls, run: RunFolder) -> "Subject":
        return cls(run.inputs, run.tokenizer(), run.out)

    @property
    def manifest(self) -> dict[str, Any]:
        path = self.tokenizer.path.with_name(MANIFEST)
        return read_manifest(path) if path.is_file() else {}

    @property
    def languages(self) -> list[str]:
        """Those that the tokenizer was trained on, and those of text that is given in their place."""
        own = {source["language"] for source in self.manifest.get("sources", ())}
        return sorted(own or {source.language for source in self.sources})

    @property
    def sources(self) -> list[StoredSource]:
        params = self.inputs.params
        return self.inputs.corpus.sources if params.data or params.sources else []


def spread_documents(source: StoredSource, size: int) -> list[str]:
    """About `size` bytes of a source, from all over it."""
    texts = (text for shard in source.shards() for text in shard.texts())
    return list(islice(texts, 0, None, source.bytes // max(size, 1) + 1))

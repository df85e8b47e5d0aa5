"""The tokenizer that a model is made for, with the parameters and the text that go with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from tokengraft._corpus import StoredSource
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._runs.folder import RunFolder, manifest_in
from tokengraft._steps.inputs import Inputs
from tokengraft._support.errors import InputError
from tokengraft._support.ledger import check_kind, check_replaceable
from tokengraft._support.output import unstaged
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
        return manifest_in(self.tokenizer.path.parent)

    @property
    def languages(self) -> list[str]:
        """Those that the tokenizer was trained on or, if its manifest names none, those of the given text."""
        own = {source["language"] for source in self.manifest.get("sources", ())}
        return sorted(own or {source.language for source in self.sources})

    @property
    def sources(self) -> list[StoredSource]:
        params = self.inputs.params
        return self.inputs.corpus.sources if params.data or params.sources else []

    def check_output(self, folder: Path, model: Checkpoint, record: str, files: Iterable[str]) -> None:
        """Refuse a staged folder that would replace an input, or somebody else's files."""
        out, params = unstaged(folder), self.inputs.params
        if out.is_relative_to(model.folder) or out == self.home.resolve():
            raise InputError(f"{out} is the run's folder or lies in the model's. Choose another output folder.")
        check_kind(out, record)
        check_replaceable(out, [record, "README.md", *files], [model.folder, params.data, params.eval_data])


def spread_documents(source: StoredSource, size: int) -> list[str]:
    """About `size` bytes of a source, from all over it."""
    texts = (text for shard in source.shards() for text in shard.texts())
    return list(islice(texts, 0, None, source.bytes // max(size, 1) + 1))

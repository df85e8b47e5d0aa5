"""What a run is made from: its parameters, and the text and the base that they name."""

import copy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from tokengraft._algorithms.blueprint import Blueprint, blueprint_for
from tokengraft._corpus import Corpus, read_texts, store_corpus
from tokengraft._params import Params
from tokengraft._steps.counting import Counts, count_corpus
from tokengraft._support.cache import Cache
from tokengraft._support.files import fingerprint, sha256_file


class Inputs:
    """Each part is read once, when it is first needed."""

    def __init__(self, params: Params) -> None:
        self.params, self.cache = params, Cache(params.cache_dir)
        self.memo: dict[str, tuple[Any, Any]] = {}  # by step, its latest arguments and their result
        self._seconds = 0.0

    @cached_property
    def blueprint(self) -> Blueprint:
        """As it is known without reading any text, so a base that will be trimmed is still whole."""
        return blueprint_for(self.params)

    @cached_property
    def corpus(self) -> Corpus:
        params = self.params
        if not (params.learns_additions or params.keep_tokens or params.data):
            return Corpus([], [], params)
        with self.timed():
            return store_corpus(params, self.cache)

    @cached_property
    def counts(self) -> Counts:
        return self.count(self.corpus)

    @cached_property
    def hashes(self) -> dict[str, str | None]:
        """Of all that can change while the parameters stay the same."""
        base = self.blueprint.base
        return {
            "text": text_hash(self.corpus.manifest()),
            "dev_data": dev_hash(self.params),
            "base_tokenizer": sha256_file(base.path) if base else None,
            "base_settings": fingerprint(base.config) if base else None,
        }

    def count(self, corpus: Corpus) -> Counts:
        with self.timed():
            return count_corpus(corpus, self.blueprint.algorithm.profile, self.params, self.cache)

    def dropping(self, drop_tokens: list[str], vacated_tokens: list[str]) -> "Inputs":
        """The same text, which need not be read again, with other tokens kept out."""
        other = copy.copy(self)
        other.params = self.params.model_copy(
            update={"drop_tokens": drop_tokens, "vacated_tokens": vacated_tokens}
        )
        return other

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Count this block towards the manifest's `runtime_seconds`. A block inside another counts once."""
        started, before = time.monotonic(), self._seconds
        yield
        self._seconds = before + time.monotonic() - started

    def take_seconds(self) -> float:
        """The time spent in steps since this was last called."""
        seconds, self._seconds = self._seconds, 0.0
        return seconds


def text_hash(manifest: dict[str, Any]) -> str:
    """Of the sources that a corpus's or a tokenizer's manifest lists."""
    return fingerprint([[source["language"], source["sha256"]] for source in manifest["sources"]])


def dev_hash(params: Params) -> str | None:
    return fingerprint(read_texts(params.dev_data, params)) if params.dev_data else None

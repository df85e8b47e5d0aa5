"""A corpus to one stream of ids, kept in the cache a shard at a time, so that a killed run resumes."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import xxhash

from tokengraft._corpus import Corpus, StoredSource, with_turns
from tokengraft._pack.encoder import Disagreement, Encoded, Encoder
from tokengraft._params import Params
from tokengraft._support.cache import Cache, Entry
from tokengraft._support.errors import InputError
from tokengraft._support.files import fingerprint
from tokengraft._support.parallel import ordered_map
from tokengraft._support.progress import bar, say
from tokengraft._support.wording import named
from tokengraft._text.texts import Texts
from tokengraft._tokenizer.rows import Rows

SOURCE_COUNTS = (
    *("documents", "bytes", "tokens", "unknown_tokens", "special_strings", "markers", "long_documents"),
    "oversized_chunks",
)
COUNTS = (
    *SOURCE_COUNTS,
    *("chunks", "labels", "chats", "chats_without_labels", "chats_losing_reasoning", "typed_markers"),
)
IGNORED = -100  # the label that PyTorch's loss leaves out
_STEP, _VERSION = "tokens", 5
_IDS, _LENGTHS, _LEARNED, _HASHES = "ids.bin", "lengths.bin", "learned.bin", "hashes.bin"
_TASK_BYTES = 2**23  # large enough for words to repeat, and to outweigh the tokenizer that is sent with each task
_LIBRARY_TASK_BYTES = 2**19  # small, so that even one shard keeps every core busy
_BY_WORD_BYTES = 2**21  # on less text, the library is done before our compiled code has loaded

_Place = tuple[int, int]  # a source's index, and the index of a shard in it
_Task = tuple[_Place, Texts]


@dataclass(frozen=True)
class Documents:
    """Encoded documents, end to end."""

    ids: np.ndarray
    learned: np.ndarray | None  # for each token, whether it is a label. None in a corpus with no chats
    lengths: np.ndarray

    @classmethod
    def joined(cls, parts: list["Documents"]) -> "Documents":
        learned = [part.learned for part in parts if part.learned is not None]
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate(learned) if learned else None,
            np.concatenate([part.lengths for part in parts]),
        )

    def take(self, rows: np.ndarray) -> "Documents":
        """These documents, in this order."""
        taken = Rows(self.ids, self.lengths).take(rows)
        learned = None if self.learned is None else Rows(self.learned, self.lengths).take(rows).ids
        return Documents(taken.ids, learned, taken.lengths)

    def between(self, start: int, stop: int) -> "Documents":
        """The tokens in this range, which may reach past either end."""
        start = max(start, 0)
        lengths = np.diff(self.lengths.cumsum().clip(start, stop), prepend=start)
        learned = None if self.learned is None else self.learned[start:stop]
        return Documents(self.ids[start:stop], learned, lengths[lengths > 0])


@dataclass(frozen=True, repr=False)
class TokenStream:
    """The ids of every document, end to end, in the order of the corpus. A part is those of one shard."""

    encoder: Encoder
    corpus: Corpus
    entries: dict[_Place, Entry]  # in order

    def __repr__(self) -> str:
        return f"<stream of {len(self):,} tokens>"

    def __len__(self) -> int:
        return self.counts()["tokens"]

    def counts(self, source: int | None = None) -> dict[str, int]:
        """The COUNTS of all sources, or the SOURCE_COUNTS of one."""
        facts = [entry.facts for (index, _), entry in self.entries.items() if source in (None, index)]
        names = COUNTS if source is None else SOURCE_COUNTS
        return {name: sum(shard.get(name, 0) for shard in facts) for name in names}

    def lengths(self, part: int) -> np.ndarray:
        """The number of tokens in each document of a part."""
        return np.fromfile(self._parts[part].folder / _LENGTHS, "<i4").astype(np.int64)

    def hashes(self, part: int) -> np.ndarray:
        """A hash of the ids of each document of a part."""
        return np.fromfile(self._parts[part].folder / _HASHES, "<u8")

    def part(self, part: int) -> Documents:
        entry = self._parts[part]
        ids = np.fromfile(entry.folder / _IDS, self.encoder.dtype)
        if entry.facts["chats"]:
            return Documents(ids, np.fromfile(entry.folder / _LEARNED, bool), self.lengths(part))
        return Documents(ids, np.ones(len(ids), bool) if self.has_chats else None, self.lengths(part))

    @cached_property
    def has_chats(self) -> bool:
        return bool(self.counts()["chats"])

    @cached_property
    def _parts(self) -> list[Entry]:
        return list(self.entries.values())


def tokenize_corpus(encoder: Encoder, corpus: Corpus, params: Params, cache: Cache) -> TokenStream:
    _refuse_word_lists(corpus.sources)
    names = [source.name for source in corpus.sources if source.chats]
    if params.render_chats and names:
        if encoder.chat is None:
            raise InputError(
                f"There are chats in {named(names)}, and {encoder.facts['tokenizer']} has no chat template. Use "
                "a tokenizer that has one, or pack only their text with --set render_chats=false."
            )
        corpus = with_turns(corpus, cache)
    if sum(source.bytes for source in corpus.sources) >= _BY_WORD_BYTES:
        try:
            return _tokenize(replace(encoder, by_word=True), corpus, params, cache)
        except Disagreement:
            say("Our fast encoder and `tokenizers` disagree on a sample, so `tokenizers` encodes all of the text.")
    return _tokenize(encoder, corpus, params, cache)


def _tokenize(encoder: Encoder, corpus: Corpus, params: Params, cache: Cache) -> TokenStream:
    common = {
        "version": _VERSION,
        "tokenizers": tokenizers.__version__,
        "tokenizer": encoder.checksum,
        "markers": encoder.markers,
    }
    plain = {"start_id": encoder.start_id, "end_id": encoder.end_id, "by_word": encoder.by_word}
    chat = {"chat": fingerprint(repr(encoder.chat))}
    chats = frozenset(index for index, source in enumerate(corpus.sources) if source.chats and encoder.chat)
    entries: dict[_Place, Entry] = {}
    keys: dict[_Place, dict[str, Any]] = {}  # of the shards that are being encoded

    def tasks() -> Iterator[_Task]:
        for index, source in enumerate(corpus.sources):
            large = params.scheduler or (encoder.by_word and index not in chats)
            for number, shard in enumerate(source.shards()):
                key = common | (chat if index in chats else plain) | {"text": _checksum(shard)}
                if entry := cache.find(_STEP, key):
                    entries[index, number] = entry
                    progress.update(len(shard.data))
                else:
                    keys[index, number] = key
                    yield from _slices((index, number), shard, _TASK_BYTES if large else _LIBRARY_TASK_BYTES)

    results = ordered_map(partial(_encode, encoder, chats), tasks(), params.workers, params.scheduler)
    total = sum(source.bytes for source in corpus.sources)
    with bar("Tokenizing", total, "B") as progress, _one_core_a_thread(), closing(results):
        for place, group in groupby(results, key=lambda result: result[0]):
            parts = []
            for _, size, part in group:
                parts.append(part)
                progress.update(size)
            entries[place] = cache.get(_STEP, keys.pop(place), partial(_save, parts))
    corpus = replace(corpus, sources=[source.as_read() for source in corpus.sources])
    return TokenStream(encoder, corpus, dict(sorted(entries.items())))


def _checksum(shard: Texts) -> list[str]:
    return [xxhash.xxh3_128_hexdigest(array.data) for array in (shard.data, shard.offsets)]


def _refuse_word_lists(sources: list[StoredSource]) -> None:
    if names := [source.name for source in sources if source.frequencies]:
        raise InputError(
            f"Packing needs running text, and these sources are word-frequency lists: {named(names)}. "
            "Give documents with --data."
        )


def _slices(place: _Place, shard: Texts, size: int) -> Iterator[_Task]:
    """Runs of whole documents, of about `size` bytes each."""
    cuts = shard.offsets.searchsorted(np.arange(0, len(shard.data), size)).tolist()
    for first, last in pairwise(sorted({0, *cuts, len(shard)})):
        yield place, shard.part(first, last)


def _encode(encoder: Encoder, chats: frozenset[int], task: _Task) -> tuple[_Place, int, Encoded]:
    place, texts = task
    return place, len(texts.data), encoder.chats(texts) if place[0] in chats else encoder(texts)


def _save(parts: list[Encoded], folder: Path) -> dict[str, int]:
    for name, field in ((_IDS, "ids"), (_LENGTHS, "lengths"), (_LEARNED, "learned"), (_HASHES, "hashes")):
        if getattr(parts[0], field) is not None:
            with (folder / name).open("wb") as file:
                file.writelines(getattr(part, field).data for part in parts)
    return {name: sum(part.counts[name] for part in parts) for name in COUNTS}


@contextmanager
def _one_core_a_thread() -> Iterator[None]:
    """Switch off the library's own thread pool, which would take every core whatever `workers` says."""
    name = "TOKENIZERS_PARALLELISM"
    before = os.environ.get(name)
    os.environ[name] = "false"
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before

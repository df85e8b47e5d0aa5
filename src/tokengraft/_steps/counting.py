"""The count step: each source's stored text becomes a Parquet file of word counts, once for each text profile."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokengraft._corpus import Corpus, StoredSource
from tokengraft._corpus.readers.rows import as_integers
from tokengraft._params import Params
from tokengraft._support.cache import Cache, Entry
from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_WORD_BYTES
from tokengraft._support.parallel import ordered_map
from tokengraft._support.progress import bar
from tokengraft._text.profiles import TextProfile
from tokengraft._text.splitting import add_up, count_words
from tokengraft._text.texts import Texts
from tokengraft._text.words import Words

_VERSION = 1
_FILE = "counts.parquet"


@dataclass(frozen=True)
class SourceCounts:
    name: str
    language: str
    distinct: int
    total: int
    path: Path  # in the cache

    @property
    def key(self) -> str:
        return self.path.parent.name

    def words(self) -> Words:
        if not self.distinct:
            return Words.of({})
        table = pq.ParquetFile(self.path).read(use_threads=False).combine_chunks()
        words, counts = Texts.from_arrow(table["word"].chunk(0)), table["count"].chunk(0).buffers()[1]
        return Words(words.data.copy(), words.offsets, np.frombuffer(counts, np.int64, len(words)).copy())


@dataclass(frozen=True, repr=False)
class Counts:
    """How often each word occurs in each source."""

    sources: list[SourceCounts]

    def __repr__(self) -> str:
        return f"<word counts of {len(self.sources)} sources>"


def by_language(sources: list[SourceCounts]) -> Iterator[tuple[str, Words]]:
    def read(language: str) -> tuple[str, Words]:
        return language, add_up(source.words() for source in sources if source.language == language)

    return ordered_map(read, dict.fromkeys(source.language for source in sources), workers=1)  # reads ahead


def count_corpus(corpus: Corpus, profile: TextProfile, params: Params, cache: Cache) -> Counts:
    def inputs(source: StoredSource) -> dict[str, Any]:
        return {"version": _VERSION, "text": source.sha256, "profile": asdict(profile), **params.pick("max_words")}

    distinct = {source.sha256: source for source in corpus.sources}
    entries = {text: cache.find("count", inputs(source)) for text, source in distinct.items()}
    found = {text: entry for text, entry in entries.items() if entry}
    if missing := [source for text, source in distinct.items() if text not in found]:
        for source, words in _count_sources(missing, profile, params):
            found[source.sha256] = cache.get("count", inputs(source), partial(_save, source.name, words))
    return Counts([_described(source, found[source.sha256]) for source in corpus.sources])


def _count_sources(
    sources: list[StoredSource], profile: TextProfile, params: Params
) -> Iterator[tuple[StoredSource, Words]]:
    """The shards of all sources are one stream, so that a few large files keep every worker busy too."""
    shards = ((number, shard) for number, source in enumerate(sources) for shard in source.shards())
    results = ordered_map(partial(_count_shard, profile), shards, params.workers, params.scheduler)
    with bar("Counting words", sum(source.bytes for source in sources), "B") as progress, closing(results):

        def counted(group: Iterator[tuple[int, int, Words]]) -> Iterator[Words]:
            for _, size, words in group:
                progress.update(size)
                yield words

        for number, group in groupby(results, lambda result: result[0]):
            yield sources[number], add_up(counted(group), params.max_words)


def _count_shard(profile: TextProfile, numbered: tuple[int, Texts]) -> tuple[int, int, Words]:
    number, shard = numbered
    counts = np.ones(len(shard), np.int64) if shard.counts is None else shard.counts
    documents = Words(shard.data, shard.offsets, counts)
    if shard.counts is not None and profile.byte_level:  # in running text, a word follows a space
        documents = Words(shard.data.copy(), shard.offsets.copy(), counts).take(np.arange(len(shard)), prefix=" ")
    return number, len(shard.data), count_words(documents, profile)


def _save(name: str, words: Words, folder: Path) -> dict[str, Any]:
    if (longest := np.diff(words.offsets).max(initial=0)) > MAX_WORD_BYTES:
        raise InputError(
            f"The source {name} has a word of {longest:,} bytes, and the limit is {MAX_WORD_BYTES:,}. "
            "Remove that document, or break it with spaces."
        )
    if words.counts.min(initial=1) < 1:
        raise InputError(f"The word counts of {name} overflow 64 bits. Divide them by a common factor.")
    table = pa.Table.from_arrays([words.to_arrow(), as_integers(words.counts)], ["word", "count"])
    pq.write_table(table, folder / _FILE, compression="none", use_dictionary=False, write_statistics=False)
    return {"distinct": len(words), "total": int(words.counts.sum())}


def _described(source: StoredSource, entry: Entry) -> SourceCounts:
    facts = entry.facts
    return SourceCounts(source.name, source.language, facts["distinct"], facts["total"], entry.folder / _FILE)

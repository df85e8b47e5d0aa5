"""Putting documents in the order in which they are written, in memory that does not grow with the corpus.

Each document gets a place from 0 to 1. The documents of a shard are shuffled, and then spread evenly by
their tokens, so that every stretch of the result has each source's share. They are dealt by place into piles on
disk, and each pile is sorted when it is read.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from pathlib import Path

import numpy as np
import xxhash

from tokengraft._pack.split import buckets_of, held_out_buckets
from tokengraft._pack.stream import Documents, TokenStream
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._support.parallel import ordered_map
from tokengraft._support.progress import bar
from tokengraft._support.wording import named
from tokengraft._text.languages import same_language

PILE_TOKENS = 2**21
# The most shards that are mixed into one pile. Any more take turns, each group in its own stretch of the result.
_MOST_MIXED = 256
_RECORD = np.dtype([("place", "f8"), ("length", "i8")])


@dataclass
class Split:
    """The documents of one side, in their final order. A part is one pile."""

    folder: Path
    dtype: str
    has_labels: bool
    sizes: list[int]  # the tokens in each pile
    documents: int = 0
    labels: int = 0
    languages: Counter[str] = field(default_factory=Counter)  # their tokens

    @property
    def tokens(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        """Where the tokens of each part start, and where the last one ends."""
        return list(accumulate(self.sizes, initial=0))

    def add(self, documents: Documents, places: np.ndarray, language: str) -> None:
        """`places` never go down."""
        edges = places.searchsorted(np.arange(len(self.sizes) + 1) / len(self.sizes))
        edges[-1], offsets = len(places), np.append(0, documents.lengths.cumsum())
        records = np.empty(len(places), _RECORD)
        records["place"], records["length"] = places, documents.lengths
        for pile in np.flatnonzero(np.diff(edges)).tolist():
            rows, tokens = slice(*edges[pile : pile + 2]), slice(*offsets[edges[pile : pile + 2]])
            arrays = {"records": records[rows], "ids": documents.ids[tokens]}
            if documents.learned is not None:
                arrays["learned"] = documents.learned[tokens]
            for name, values in arrays.items():
                with (self.folder / f"{pile}.{name}").open("ab") as file:
                    file.write(values.data)
            self.sizes[pile] += len(arrays["ids"])
        self.documents += len(places)
        self.labels += len(documents.ids) if documents.learned is None else int(documents.learned.sum())
        self.languages[language] += len(documents.ids)

    def lengths(self, part: int) -> np.ndarray:
        lengths, order = self._records(part)
        return lengths[order]

    def part(self, part: int) -> Documents:
        ids = self._array(part, "ids", self.dtype)
        learned = self._array(part, "learned", "?") if self.has_labels else None
        lengths, order = self._records(part)
        return Documents(ids, learned, lengths).take(order)

    def read(self, start: int, stop: int) -> Documents:
        """The tokens from position `start` up to `stop`, which may cut the first document and the last."""
        starts = self.starts
        parts = range(bisect_right(starts, start) - 1, bisect_right(starts, stop - 1))
        return Documents.joined([self.part(x).between(start - starts[x], stop - starts[x]) for x in parts])

    def _records(self, part: int) -> tuple[np.ndarray, np.ndarray]:
        """The lengths of a pile's documents as they were dealt, and their order."""
        records = self._array(part, "records", _RECORD)
        return records["length"].copy(), records["place"].argsort(kind="stable")

    def _array(self, part: int, name: str, dtype: str | np.dtype) -> np.ndarray:
        path = self.folder / f"{part}.{name}"
        return np.fromfile(path, dtype) if path.is_file() else np.empty(0, dtype)


@dataclass(frozen=True)
class _Pass:
    """One writing of one shard."""

    source: int
    part: int
    copy: int
    share: float  # of its tokens that is taken
    tokens: float


def mixed_splits(stream: TokenStream, params: Params, folder: Path) -> dict[str, Split]:
    """The train split, and the validation split unless it is empty. Their piles lie in `folder`."""
    held_out, weights = held_out_buckets(stream, params), _weights(stream, params)
    sizes = {"train": list[int](), "validation": list[int]()}
    for part in range(len(stream.entries)):
        lengths = stream.lengths(part)
        sizes["validation"].append(int(lengths[held_out[buckets_of(stream, part, params.seed)]].sum()))
        sizes["train"].append(int(lengths.sum()) - sizes["validation"][-1])
    splits = {}
    for name, buckets in (("train", ~held_out), ("validation", held_out)):
        own = weights if name == "train" else [min(weight, 1) for weight in weights]
        passes = [
            _Pass(source, part, copy, share, share * size)
            for part, ((source, _), size) in enumerate(zip(stream.entries, sizes[name], strict=True))
            for copy in range(math.ceil(own[source]) if size else 0)
            for share in [min(own[source] - copy, 1)]
        ]
        split = _dealt(stream, passes, buckets, params, folder / name)
        if split.tokens:
            splits[name] = split
    if "train" not in splits:
        raise InputError("pack_weights leaves no text to train on. Raise a weight above 0.")
    return splits


def _weights(stream: TokenStream, params: Params) -> list[float]:
    """For each source."""
    languages, weights = [source.language for source in stream.corpus.sources], dict[str, float]()
    for code, weight in params.pack_weights.items():
        matches = [code] if code in languages else [x for x in languages if same_language(x, code)]
        if not matches:
            raise InputError(
                f"pack_weights names {code}, but the text is in {named(dict.fromkeys(languages), 50)}."
            )
        weights |= dict.fromkeys(matches, weight)
    return [weights.get(language, 1) for language in languages]


def _dealt(stream: TokenStream, passes: list[_Pass], buckets: np.ndarray, params: Params, folder: Path) -> Split:
    folder.mkdir(parents=True)
    total = sum(each.tokens for each in passes)
    piles = [0] * max(math.ceil(total / PILE_TOKENS), 1)
    split = Split(folder, stream.encoder.dtype, stream.has_chats, piles)

    def placed(stretch: tuple[_Pass, tuple[float, float]]) -> tuple[_Pass, Documents, np.ndarray]:
        each, (low, high) = stretch
        documents = stream.part(each.part)
        rows = np.flatnonzero(buckets[buckets_of(stream, each.part, params.seed)])
        noise = _noise(len(documents.lengths), params.seed, each.part, each.copy)
        rows = rows[noise[rows].argsort()]  # no two are equal
        lengths = documents.lengths[rows]
        if each.share < 1:  # a document is taken if its middle is, and the first always
            middles = lengths.cumsum() - lengths / 2
            rows = rows[: max(middles.searchsorted(each.share * lengths.sum()), 1)]
        rows = rows if params.shuffle else np.sort(rows)
        documents = documents.take(rows)
        within = (noise[rows] % np.uint64(1024)) / 1024 * documents.lengths if params.shuffle else 0
        places = (documents.lengths.cumsum() - documents.lengths + within) / max(len(documents.ids), 1)
        return each, documents, low + (high - low) * places

    with bar("Mixing", total, "token") as progress:
        for each, documents, places in ordered_map(placed, _stretches(passes, params), params.workers):
            split.add(documents, places, stream.corpus.sources[each.source].language)
            progress.update(each.tokens)
    return split


def _stretches(passes: list[_Pass], params: Params) -> Iterator[tuple[_Pass, tuple[float, float]]]:
    """Each pass, with the range of places that it covers."""
    if not params.shuffle:
        yield from _in_turn([[each] for each in sorted(passes, key=lambda x: (x.source, x.copy, x.part))])
        return
    rounds = math.ceil(len(passes) / _MOST_MIXED)
    for source, group in groupby(passes, lambda each: each.source):
        own = list(group)
        own = [own[place] for place in _noise(len(own), params.seed, source, -1).argsort()]
        yield from _in_turn([own[first::rounds] for first in range(min(rounds, len(own)))])


def _in_turn(groups: list[list[_Pass]]) -> Iterator[tuple[_Pass, tuple[float, float]]]:
    """The groups divide the places among them, by their tokens."""
    edges = list(accumulate((sum(each.tokens for each in group) for group in groups), initial=0.0))
    for group, (low, high) in zip(groups, pairwise(edges), strict=True):
        for each in group:
            yield each, (low / edges[-1], high / edges[-1])


def _noise(count: int, *seeds: int) -> np.ndarray:
    """SplitMix64. A library's random generator could change between its versions."""
    start = np.uint64(xxhash.xxh3_64_intdigest(repr(seeds).encode()))
    values = start + np.arange(count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)

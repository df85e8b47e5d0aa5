"""Which documents go to the validation split.

A hash of a document's ids and the seed puts it in a bucket, and whole buckets are held out. So a document and all
its copies are on one side, wherever they stand and however often they are written.
"""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import xxhash

from tokengraft._pack.stream import Documents, TokenStream
from tokengraft._params import Params
from tokengraft._support.errors import InputError

_BUCKET_BITS = 16
_BUCKETS = 2**_BUCKET_BITS


@dataclass(frozen=True)
class Split:
    """The documents of one side, end to end, in the order of the stream."""

    stream: TokenStream
    seed: int
    buckets: np.ndarray  # for each bucket, whether it is on this side
    starts: list[int]  # where the tokens of each part start, and where the last one ends
    documents: int

    @property
    def tokens(self) -> int:
        return self.starts[-1]

    def lengths(self, part: int) -> np.ndarray:
        return self.stream.lengths(part)[self._chosen(part)]

    def part(self, part: int) -> Documents:
        return self.stream.part(part).where(self._chosen(part))

    def read(self, start: int, stop: int) -> Documents:
        """The tokens from position `start` up to `stop`, which may cut the first document and the last."""
        parts = range(bisect_right(self.starts, start) - 1, bisect_right(self.starts, stop - 1))
        return Documents.joined(
            [self.part(x).between(start - self.starts[x], stop - self.starts[x]) for x in parts]
        )

    def _chosen(self, part: int) -> np.ndarray:
        return self.buckets[_buckets(self.stream, part, self.seed)]


def split_stream(stream: TokenStream, params: Params) -> dict[str, Split]:
    """The train split, and the validation split unless its share is 0."""
    tokens = np.zeros(_BUCKETS, np.int64)
    longest: dict[int, tuple[int, int]] = {}  # for each source, the length and the bucket of its longest document
    for part, (source, _) in enumerate(stream.entries):
        buckets, lengths = _buckets(stream, part, params.seed), stream.lengths(part)
        tokens += np.bincount(buckets, lengths, _BUCKETS).astype(np.int64)
        at = lengths.argmax()
        longest[source] = max(longest.get(source, (0, 0)), (int(lengths[at]), int(buckets[at])))
    if not tokens.any():
        raise InputError("The tokenizer makes no token of this text. Give other text, or another tokenizer.")
    # Each source keeps its longest document in the train split, so that a small one is not held out whole.
    held_out = choose_buckets(tokens, {bucket for _, bucket in longest.values()}, params.validation_share)
    sides = {"train": ~held_out, "validation": held_out}
    return {name: _side(stream, params.seed, buckets) for name, buckets in sides.items() if buckets.any()}


def choose_buckets(tokens: np.ndarray, reserved: set[int], share: float) -> np.ndarray:
    """Whether each bucket is held out: those that still fit in the share, in order, or else the smallest.

    >>> choose_buckets(np.array([4, 50, 0, 5, 3, 38]), {5}, 0.1).nonzero()[0].tolist()
    [0, 3]
    """
    held_out = np.zeros(len(tokens), bool)
    sizes = {bucket: size for bucket, size in enumerate(tokens.tolist()) if size and bucket not in reserved}
    if not (share and sizes):
        return held_out
    room = max(share * int(tokens.sum()), min(sizes.values()))
    for bucket, size in sizes.items():
        if size <= room:
            held_out[bucket] = True
            room -= size
    return held_out


def _side(stream: TokenStream, seed: int, buckets: np.ndarray) -> Split:
    tokens, documents = [], 0
    for part in range(len(stream.entries)):
        lengths = stream.lengths(part)[buckets[_buckets(stream, part, seed)]]
        tokens.append(int(lengths.sum()))
        documents += len(lengths)
    return Split(stream, seed, buckets, list(accumulate(tokens, initial=0)), documents)


def _buckets(stream: TokenStream, part: int, seed: int) -> np.ndarray:
    """Multiply-shift hashing. A library's random generator could change between its versions."""
    multiplier = np.uint64(xxhash.xxh3_64_intdigest(str(seed).encode()) | 1)
    return (stream.hashes(part) * multiplier >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)

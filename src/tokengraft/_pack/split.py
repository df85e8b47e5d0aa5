"""Which documents go to the validation split.

A hash of a document's ids and the seed puts it in a bucket, and whole buckets are held out. So a document and all
its copies are on one side, wherever they stand and however often they are written.
"""

import numpy as np
import xxhash

from tokengraft._pack.stream import TokenStream
from tokengraft._params import Params
from tokengraft._support.errors import InputError

_BUCKET_BITS = 16
_BUCKETS = 2**_BUCKET_BITS


def held_out_buckets(stream: TokenStream, params: Params) -> np.ndarray:
    """For each bucket, whether it is in the validation split."""
    tokens = np.zeros(_BUCKETS, np.int64)
    longest: dict[int, tuple[int, int]] = {}  # for each source, the length and the bucket of its longest document
    for part, (source, _) in enumerate(stream.entries):
        buckets, lengths = buckets_of(stream, part, params.seed), stream.lengths(part)
        tokens += np.bincount(buckets, lengths, _BUCKETS).astype(np.int64)
        at = lengths.argmax()
        longest[source] = max(longest.get(source, (0, 0)), (int(lengths[at]), int(buckets[at])))
    if not tokens.any():
        raise InputError("The tokenizer makes no token of this text. Give other text, or another tokenizer.")
    # Each source keeps its longest document in the train split, so that a small one is not held out whole.
    return choose_buckets(tokens, {bucket for _, bucket in longest.values()}, params.validation_share)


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


def buckets_of(stream: TokenStream, part: int, seed: int) -> np.ndarray:
    """Multiply-shift hashing. A library's random generator could change between its versions."""
    multiplier = np.uint64(xxhash.xxh3_64_intdigest(str(seed).encode()) | 1)
    return (stream.hashes(part) * multiplier >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)

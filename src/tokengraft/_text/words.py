"""Words with counts, held in flat arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tokengraft._support.kernels import CODE_POINTS, character_at, lean_kernel
from tokengraft._text.texts import Texts


@dataclass(frozen=True)
class Words(Texts):
    """Texts that all have a count, with the compiled operations on them.

    >>> Words.of({"né": 2, "a": 1}).offsets
    array([0, 3, 4])
    """

    counts: np.ndarray

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> "Words":
        texts = Texts.from_texts(list(counts))
        return cls(texts.data, texts.offsets, np.fromiter(counts.values(), np.int64, len(counts)))

    def to_dict(self) -> dict[str, int]:
        return dict(zip(self.texts(), self.counts.tolist(), strict=True))

    def writable(self) -> "Words":
        """Numba compiles again for a read-only array, so we never hand it one."""
        return Words(*(np.require(array, None, ["C", "W"]) for array in (self.data, self.offsets, self.counts)))

    def lengths(self) -> np.ndarray:
        """Each word's length in characters."""
        lengths = np.empty(len(self), np.int64)
        _measure(self.data, self.offsets, lengths)
        return lengths

    def take(self, indices: np.ndarray, prefix: str = "") -> "Words":
        """The words at these indices, each behind `prefix`."""
        before, offsets = Texts.from_bytes([prefix.encode()]).data, np.zeros(len(indices) + 1, np.int64)
        np.cumsum(self.offsets[1:][indices] - self.offsets[indices] + len(before), out=offsets[1:])
        data = np.empty(offsets[-1], np.uint8)
        _gather(self.data, self.offsets, indices, before, data)
        return Words(data, offsets, self.counts[indices])

    def character_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """By code point: how often it occurs, and whether it ever follows another character in a word."""
        totals, follows = np.zeros(CODE_POINTS, np.int64), np.zeros(CODE_POINTS, np.bool_)
        _count_characters(self.data, self.offsets, self.counts, totals, follows)
        return totals, follows


def enlarged(array: np.ndarray, length: int) -> np.ndarray:
    """A longer copy. The added part is left untouched, so it takes no memory until it is used."""
    larger = np.empty((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def lowest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the lowest values. Among equals, the earlier are taken.

    >>> lowest(np.array([5, 1, 5, 0, 5]), 3).tolist()
    [1, 3, 0]
    """
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    last = np.partition(values, count - 1)[count - 1]
    return np.append(np.flatnonzero(values < last), np.flatnonzero(values == last))[:count]


@lean_kernel
def _gather(
    data: np.ndarray, offsets: np.ndarray, indices: np.ndarray, prefix: np.ndarray, out: np.ndarray
) -> None:
    at = 0
    for word in indices:
        for byte in prefix:
            out[at] = byte
            at += 1
        for source in range(offsets[word], offsets[word + 1]):
            out[at] = data[source]
            at += 1


@lean_kernel
def _count_characters(
    data: np.ndarray, offsets: np.ndarray, counts: np.ndarray, totals: np.ndarray, follows: np.ndarray
) -> None:
    for word in range(len(counts)):
        at = start = offsets[word]
        while at < offsets[word + 1]:
            point, after = character_at(data, at)
            totals[np.uint64(point)] += counts[word]
            follows[np.uint64(point)] |= at > start
            at = after


@lean_kernel
def _measure(data: np.ndarray, offsets: np.ndarray, lengths: np.ndarray) -> None:
    for word in range(len(lengths)):
        length = 0
        for at in range(np.uint64(offsets[word]), np.uint64(offsets[word + 1])):
            length += data[at] & 0xC0 != 0x80
        lengths[word] = length

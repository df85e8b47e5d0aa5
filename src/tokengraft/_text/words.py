"""Words with counts, held in flat arrays, and the hash table that adds them up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tokengraft._support.kernels import CODE_POINTS, character_at, eight_bytes, kernel, lean_kernel, prefetch
from tokengraft._text.texts import Texts

_LOW_HALF = 0xFFFFFFFF
_LOOK_AHEAD = 12
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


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
        return _lengths(self.data, self.offsets)

    def take(self, indices: np.ndarray, prefix: str = "") -> "Words":
        """The words at these indices, each behind `prefix`."""
        data, offsets = _gather(self.data, self.offsets, indices, Texts.from_bytes([prefix.encode()]).data)
        return Words(data, offsets, self.counts[indices])

    def character_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """By code point: how often it occurs, and whether it ever follows another character in a word."""
        return _character_counts(self.data, self.offsets, self.counts)


class WordTable:
    """Numbers distinct byte strings in the order of their first appearance, and sums their counts."""

    def __init__(self, expected: int = 0) -> None:
        """Room for the `expected` number of words saves growing."""
        capacity = 2 ** max(10, expected.bit_length())
        self._size = 0
        self._slots = np.zeros(2 * capacity, np.int64)  # 0, or a word's hash in the high half and its number + 1
        self._data = np.empty(16 * capacity, np.uint8)
        self._offsets = np.zeros(capacity + 1, np.int64)
        self._counts = np.empty(capacity, np.int64)

    def __len__(self) -> int:
        return self._size

    def add_spans(self, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Add counts[i] to the word data[starts[i]:ends[i]], and return each span's word number."""
        numbers = _hashes(data, starts, ends)  # _insert replaces each hash by the word's number
        done = 0
        while True:
            table = (self._slots, self._data, self._offsets, self._counts)
            done, self._size = _insert(*table, self._size, data, starts, ends, counts, numbers, done)
            if done == len(starts):
                return numbers
            self._grow(int(ends[done] - starts[done]))

    def add(self, words: Words) -> np.ndarray:
        return self.add_spans(words.data, words.offsets[:-1], words.offsets[1:], words.counts)

    def words(self) -> Words:
        size = self._size
        return Words(self._data[: self._offsets[size]], self._offsets[: size + 1], self._counts[:size])

    def _grow(self, word_bytes: int) -> None:
        if self._size == len(self._counts):
            self._slots = _rehash(self._slots)
            self._counts = enlarged(self._counts, 2 * self._size)
            self._offsets = enlarged(self._offsets, 2 * self._size + 1)
        else:
            self._data = enlarged(self._data, 2 * len(self._data) + word_bytes)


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
def _block(data: np.ndarray, at: int, end: int) -> np.uint64:
    """The first eight bytes of data[at:end], or as many as there are, as a little-endian integer."""
    if at + 8 <= len(data):
        return eight_bytes(data, at) & _FIRST_BYTES[np.uint64(min(end - at, 8))]
    block = np.uint64(0)
    for byte in range(at, end):
        block |= np.uint64(data[byte]) << np.uint64(8 * (byte - at))
    return block


@kernel
def _hashes(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(starts), np.int32)
    for span in range(len(starts)):
        at, end = starts[span], ends[span]
        mixed = np.uint64(end - at)
        while at < end:
            mixed = (mixed ^ _block(data, at, end)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
            at += 8
        hashes[span] = mixed * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(33)
    return hashes


@lean_kernel
def _same(first: np.ndarray, at: int, second: np.ndarray, start: int, length: int) -> bool:
    step = 0
    while step < length and _block(first, at + step, at + length) == _block(second, start + step, start + length):
        step += 8
    return step >= length


@lean_kernel
def _insert(
    slots: np.ndarray,
    stored: np.ndarray,
    offsets: np.ndarray,
    totals: np.ndarray,
    size: int,
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    counts: np.ndarray,
    numbers: np.ndarray,
    first: int,
) -> tuple[int, int]:
    """Insert spans from `first` until the table is full. Returns the next span and the table's size."""
    mask = len(slots) - 1  # at most half of the slots are in use, so probing ends
    for span in range(first, len(starts)):
        if span + 2 * _LOOK_AHEAD < len(starts):  # each load is started well before it is needed
            prefetch(slots, numbers[span + 2 * _LOOK_AHEAD] & mask)
            likely = (slots[numbers[span + _LOOK_AHEAD] & mask] & _LOW_HALF) - 1
            prefetch(offsets, likely)
            prefetch(totals, likely)
        code, start, length = np.int64(numbers[span]), starts[span], ends[span] - starts[span]
        slot = code & mask
        while slots[slot]:
            word = (slots[slot] & _LOW_HALF) - 1
            alike = slots[slot] >> 32 == code and offsets[word + 1] - offsets[word] == length
            if alike and _same(stored, offsets[word], data, start, length):
                break
            slot = (slot + 1) & mask
        else:
            word, at = size, offsets[size]
            if size == len(totals) or at + length > len(stored):
                return span, size
            for step in range(length):
                stored[at + step] = data[start + step]
            size += 1
            slots[slot], offsets[size], totals[word] = code << 32 | size, at + length, 0
        totals[word] += counts[span]
        numbers[span] = word
    return len(starts), size


@kernel
def _rehash(slots: np.ndarray) -> np.ndarray:
    larger = np.zeros(2 * len(slots), np.int64)
    mask = len(larger) - 1
    for entry in slots:
        if entry:
            slot = (entry >> 32) & mask
            while larger[slot]:
                slot = (slot + 1) & mask
            larger[slot] = entry
    return larger


@kernel
def _gather(
    data: np.ndarray, offsets: np.ndarray, indices: np.ndarray, prefix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    new_offsets = np.zeros(len(indices) + 1, np.int64)
    for place, word in enumerate(indices):
        new_offsets[place + 1] = new_offsets[place] + len(prefix) + offsets[word + 1] - offsets[word]
    new_data = np.empty(new_offsets[-1], np.uint8)
    at = 0
    for word in indices:
        for byte in prefix:
            new_data[at] = byte
            at += 1
        for source in range(offsets[word], offsets[word + 1]):
            new_data[at] = data[source]
            at += 1
    return new_data, new_offsets


@kernel
def _character_counts(data: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    totals = np.zeros(CODE_POINTS, np.int64)
    follows = np.zeros(CODE_POINTS, np.bool_)
    for word in range(len(counts)):
        at = offsets[word]
        while at < offsets[word + 1]:
            point, after = character_at(data, at)
            totals[point] += counts[word]
            follows[point] |= at > offsets[word]
            at = after
    return totals, follows


@kernel
def _lengths(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    lengths = np.zeros(len(offsets) - 1, np.int64)
    for word in range(len(lengths)):
        for at in range(offsets[word], offsets[word + 1]):
            lengths[word] += data[at] & 0xC0 != 0x80
    return lengths

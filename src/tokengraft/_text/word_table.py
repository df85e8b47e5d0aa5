"""The hash table that numbers distinct words and adds up their counts.

A word of up to 16 bytes stands whole in its row, so that finding it touches memory once. A longer word has its
first eight bytes there and a hash of the rest, and is compared with its stored copy.
"""

import numpy as np

from tokengraft._support.instructions import VECTOR_BYTES, eight_bytes, prefetch
from tokengraft._support.kernels import copy_past, lean_kernel
from tokengraft._text.words import Words, enlarged

_HEAD, _TAIL, _ENTRY, _ROW = range(4)  # an entry is length << 32 | number + 1, or 0 in a free row
_WHOLE = 16
_BATCH = 128  # words whose rows are asked for before any is read
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)
_HALF, _ONE = np.uint64(32), np.uint64(1)


class WordTable:
    """Numbers distinct byte strings in the order of their first appearance, and sums their counts.

    >>> table = WordTable()
    >>> table.add(Words.of({"a": 1, "b": 2})), table.add(Words.of({"b": 3})), table.words().to_dict()
    (array([0, 1], dtype=int32), array([1], dtype=int32), {'a': 1, 'b': 5})
    """

    def __init__(self, expected: int = 0) -> None:
        """Room for the `expected` number of words saves growing."""
        capacity = max(expected, 1024)
        self._size = 0
        self._rows = _rows_for(capacity)
        self._data = np.empty(32 * capacity, np.uint8)
        self._offsets = np.zeros(capacity + 1, np.int64)
        self._counts = np.zeros(capacity, np.int64)

    def __len__(self) -> int:
        return self._size

    def number(self, data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The number of each word data[starts[i]:ends[i]]."""
        numbers, keys, done = np.empty(len(starts), np.int32), np.empty((_BATCH, 4), np.uint64), 0
        while True:
            table = (self._rows, self._data, self._offsets, self._size)
            added, self._size = _insert(*table, data, starts[done:], ends[done:], numbers[done:], keys)
            if (done := done + added) == len(starts):
                return numbers
            self._grow(int(ends[done] - starts[done]))

    def count(self, numbers: np.ndarray, pieces: np.ndarray, counts: np.ndarray) -> None:
        add_counts(self._counts, numbers, pieces, counts)

    def add(self, words: Words) -> np.ndarray:
        numbers = self.number(words.data, words.offsets[:-1], words.offsets[1:])
        self.count(numbers, np.ones(len(words), np.int64), words.counts)
        return numbers

    def words(self) -> Words:
        size = self._size
        return Words(self._data[: self._offsets[size]], self._offsets[: size + 1], self._counts[:size])

    def _grow(self, word_bytes: int) -> None:
        if self._size < len(self._counts):
            self._data = enlarged(self._data, 2 * len(self._data) + word_bytes)
            return
        old, self._rows = self._rows, _rows_for(2 * self._size)
        _move_rows(old, self._rows)
        self._counts = np.pad(self._counts, (0, self._size))
        self._offsets = enlarged(self._offsets, 2 * self._size + 1)


def _rows_for(capacity: int) -> np.ndarray:
    return np.zeros((capacity * 3 // 2, 3), np.uint64)


@lean_kernel
def _block(data: np.ndarray, at: int, end: int) -> np.uint64:
    """The first eight bytes of data[at:end], or as many as there are, as a little-endian integer."""
    if at + 8 <= len(data):
        return eight_bytes(data, at) & _FIRST_BYTES[np.uint64(max(min(end - at, 8), 0))]
    block = np.uint64(0)
    for byte in range(at, end):
        block |= np.uint64(data[byte]) << np.uint64(8 * (byte - at))
    return block


@lean_kernel
def _mixed(value: np.uint64, block: np.uint64) -> np.uint64:
    value *= np.uint64(0x9E3779B97F4A7C15)
    return value ^ value >> _HALF ^ block


@lean_kernel
def _first_row(rows: np.ndarray, head: np.uint64, tail: np.uint64) -> np.uint64:
    return (_mixed(head, tail) * np.uint64(0xD6E8FEB86659FD93) >> _HALF) * np.uint64(len(rows)) >> _HALF


@lean_kernel
def _next_row(rows: np.ndarray, row: np.uint64) -> np.uint64:
    return row + _ONE if row + _ONE < np.uint64(len(rows)) else np.uint64(0)


@lean_kernel
def _same(first: np.ndarray, at: int, second: np.ndarray, start: int, length: int) -> bool:
    step = 0
    while step < length and _block(first, at + step, at + length) == _block(second, start + step, start + length):
        step += 8
    return step >= length


@lean_kernel
def _make_keys(rows: np.ndarray, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, keys: np.ndarray) -> None:
    for key in range(np.uint64(len(starts))):
        start, end = starts[key], ends[key]
        head, tail = _block(data, start, end), _block(data, start + 8, end)
        if end - start > _WHOLE:
            for at in range(start + _WHOLE, end, 8):
                tail = _mixed(tail, _block(data, at, end))
        row = _first_row(rows, head, tail)
        prefetch(rows, np.uint64(3) * row)
        prefetch(rows, np.uint64(3) * row + np.uint64(5))  # the end of the next row
        keys[key, _HEAD], keys[key, _TAIL], keys[key, _ENTRY], keys[key, _ROW] = head, tail, end - start, row


@lean_kernel
def _insert(
    rows: np.ndarray,
    stored: np.ndarray,
    offsets: np.ndarray,
    size: int,
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    numbers: np.ndarray,
    keys: np.ndarray,
) -> tuple[int, int]:
    """Number the spans until the table is full. Returns how many are done, and the table's size."""
    for first in range(0, len(starts), _BATCH):
        _make_keys(rows, data, starts[first : first + _BATCH], ends[first : first + _BATCH], keys)
        for key in range(np.uint64(min(_BATCH, len(starts) - first))):
            head, tail, length, row = keys[key, _HEAD], keys[key, _TAIL], keys[key, _ENTRY], keys[key, _ROW]
            span, whole = np.uint64(first) + key, length <= _WHOLE
            while rows[row, _ENTRY]:  # a third of the rows are free, so probing ends
                entry, word = rows[row, _ENTRY], np.uint32(rows[row, _ENTRY] - _ONE)
                alike = not (rows[row, _HEAD] ^ head | rows[row, _TAIL] ^ tail | entry >> _HALF ^ length)
                if alike and (whole or _same(stored, offsets[word], data, starts[span], np.int64(length))):
                    break
                row = _next_row(rows, row)
            else:
                word, at = np.uint32(size), offsets[size]
                if size + 1 == len(offsets) or at + np.int64(length) + VECTOR_BYTES > len(stored):
                    return int(first + np.int64(key)), size
                copy_past(data, starts[span], np.int64(length), stored, at)
                size += 1
                rows[row, _HEAD], rows[row, _TAIL] = head, tail
                rows[row, _ENTRY], offsets[size] = length << _HALF | np.uint64(size), at + np.int64(length)
            numbers[span] = word
    return len(starts), size


@lean_kernel
def add_counts(totals: np.ndarray, numbers: np.ndarray, pieces: np.ndarray, counts: np.ndarray) -> None:
    """Add counts[i] to the totals that the next pieces[i] numbers name."""
    done = 0
    for document, count in enumerate(counts):
        for number in numbers[done : done + pieces[document]]:
            totals[np.uint32(number)] += count
        done += pieces[document]


@lean_kernel
def _move_rows(old: np.ndarray, rows: np.ndarray) -> None:
    for at in range(len(old)):
        head, tail, entry = old[at, _HEAD], old[at, _TAIL], old[at, _ENTRY]
        if entry:
            row = _first_row(rows, head, tail)
            while rows[row, _ENTRY]:
                row = _next_row(rows, row)
            rows[row, _HEAD], rows[row, _TAIL], rows[row, _ENTRY] = head, tail, entry

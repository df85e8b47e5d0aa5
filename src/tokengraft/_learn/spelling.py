"""Words as first symbols, laid out for the merge loop, and its merges as tokens."""

from collections.abc import Callable, Mapping
from itertools import chain

import numpy as np

from tokengraft._learn.merge_loop import GAP, SpelledWords
from tokengraft._support.instructions import VECTOR_BYTES, prefetch
from tokengraft._support.kernels import CODE_POINTS, character_at, copy_past, lean_kernel
from tokengraft._text.texts import Texts
from tokengraft._text.words import Words, enlarged

_DELETED = -2
_LOOK_AHEAD = 16


def spell(
    words: Words,
    weights: np.ndarray,
    first: Mapping[int, int],
    later: Mapping[int, int],
    by_byte: bool = False,
    delete_unknown: bool = False,
) -> SpelledWords:
    """`first` and `later` give the id of a code point (or byte) at the start of a word and after it.

    A character with no id cuts its word in two or, with `delete_unknown`, lets its neighbours meet.

    >>> spell(Words.of({"abxa": 1}), np.array([1]), {97: 0}, {97: 1, 98: 2}).cells
    array([-1,  0,  2, -1,  1, -1], dtype=int32)
    """
    ids = np.full((2, CODE_POINTS), _DELETED if delete_unknown else GAP, np.int32)
    for row, table in enumerate((first, later)):
        ids[row, list(table)] = list(table.values())
    order, last_words = _by_weight(weights, words.counts)
    # NumPy asks the system for huge pages and Numba does not, and the merge loop reads cells at random.
    cells, ends = np.empty(len(words.data) + len(words) + 1, np.int32), np.empty(len(words), np.int32)
    size = _spell(words.data, words.offsets, order, ids, by_byte, cells, ends)
    return _in_runs(cells[:size], ends, order, last_words, weights, words.counts)


def spell_with(words: Words, weights: np.ndarray, encode: Callable[[str], list[int]]) -> SpelledWords:
    """Start from the tokens that an existing vocabulary gives each word."""
    order, last_words = _by_weight(weights, words.counts)
    ends = [1]

    def closed(word: str) -> list[int]:
        ids = [*encode(word), GAP]
        ends.append(ends[-1] + len(ids))
        return ids

    cells = np.fromiter(chain([GAP], chain.from_iterable(map(closed, words.take(order).texts()))), np.int32)
    return _in_runs(cells, np.array(ends[1:], np.int64), order, last_words, weights, words.counts)


def merged_tokens(first: list[str], merges: np.ndarray, prefix: str) -> list[str]:
    """The first tokens, and then that of each merge. A right token loses its `prefix`.

    >>> merged_tokens(["a", "##é"], np.array([[1, 1], [0, 2]]), "##")
    ['a', '##é', '##éé', 'aéé']
    """
    texts, skipped = Texts.from_texts(first), len(prefix.encode())
    offsets, data = np.append(texts.offsets, np.zeros(len(merges), np.int64)), texts.data
    while not _join(data, offsets, len(first), merges, skipped):
        data = enlarged(data, 2 * len(data) + 16 * len(merges) + VECTOR_BYTES)
    return Texts(data[: offsets[-1]], offsets).texts()


def _by_weight(weights: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order for the words, and where in it each run of one weight and one count has its last word."""
    # NumPy sorts 16 bits many times faster. Unequal weights that share a remainder only make more runs.
    order = np.argsort((weights % 65521).astype(np.uint16), kind="stable").astype(np.int32)
    goes_on = np.arange(len(weights)) < len(weights) - 1
    for column in (weights, counts):
        column = column[order]
        goes_on[:-1] &= column[1:] == column[:-1]
    return order, np.flatnonzero(~goes_on)


def _in_runs(
    cells: np.ndarray,
    ends: np.ndarray,
    order: np.ndarray,
    last: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> SpelledWords:
    """Word order[i] ends, with its GAP, just before cell ends[i]."""
    runs = np.stack([ends[last], weights[order[last]], counts[order[last]]], axis=1)
    symbols = np.diff(runs[:, 0], prepend=1) - np.diff(last, prepend=-1)
    return SpelledWords(cells, runs, int(runs[:, 2] @ symbols))


@lean_kernel
def _spell(
    data: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    ids: np.ndarray,
    by_byte: bool,
    cells: np.ndarray,
    ends: np.ndarray,
) -> int:
    cells[0], size = GAP, 1
    for place, word in enumerate(order):
        if place + 2 * _LOOK_AHEAD < len(order):
            prefetch(offsets, order[place + 2 * _LOOK_AHEAD])
            prefetch(data, offsets[order[place + _LOOK_AHEAD]])
        at, end, row = offsets[word], offsets[word + 1], 0
        while at < end:
            point, at = (np.int64(data[at]), at + 1) if by_byte else character_at(data, at)
            cells[size], row = ids[row, point], 1
            size += cells[size] != _DELETED
        cells[size] = GAP
        size += 1
        ends[place] = size
    return size


@lean_kernel
def _join(data: np.ndarray, offsets: np.ndarray, first: int, merges: np.ndarray, skipped: int) -> bool:
    """False if `data` is too short."""
    for merge in range(len(merges)):
        at = offsets[first + merge]
        for token, skip in ((merges[merge, 0], np.int64(0)), (merges[merge, 1], skipped)):
            length = offsets[token + 1] - offsets[token] - skip
            if at + length + VECTOR_BYTES > len(data):
                return False
            copy_past(data, offsets[token] + skip, length, data, at)
            at += length
        offsets[first + merge + 1] = at
    return True

"""A trie of tokens for compiled code, as a hash table of its edges."""

from collections.abc import Iterable, Sequence

import numpy as np

from tokengraft._support.instructions import prefetch
from tokengraft._support.kernels import character_at, lean_kernel
from tokengraft._text.texts import Texts

# A row is node << 21 | code point, and then token << 32 | child, with the token that ends at the child.
Trie = np.ndarray
MISSING = -1
WALKS = 512  # that `longest_tokens` should take together
_WALK, _NODE, _AT = range(3)
_LOOK_AHEAD = 16


def build_trie(
    tokens: Sequence[str], marks: np.ndarray | None = None, ids: Iterable[int] | None = None
) -> tuple[Trie, np.ndarray]:
    """Also gives each token's longest proper prefix. Without `ids`, a token goes by its place.

    Tokens hang from node 0. One whose entry in `marks` is not 0 hangs from node 1, without that many bytes.

    >>> build_trie(["abc", "a", "b", "#ab"], marks=np.array([0, 0, 0, 1]))[1].tolist()
    [1, -1, -1, -1]
    """
    texts, places = Texts.from_texts(tokens), np.arange(len(tokens))
    marks = np.zeros(len(tokens), np.int64) if marks is None else marks
    names = places if ids is None else np.fromiter(ids, np.int64, len(tokens))
    most = int(np.count_nonzero(texts.data & 0xC0 != 0x80) - np.count_nonzero(marks))
    room = min(most, 3 * len(tokens))  # tokens share their beginnings, so this is often enough
    while True:
        trie, shorter = np.full((2 * room + 1, 2), MISSING, np.int64), np.full(len(tokens), MISSING, np.int32)
        walks = np.stack([places, marks > 0, texts.offsets[:-1] + marks, texts.offsets[1:], places], axis=1)
        if _fill_trie(trie, room, texts.data, names, walks, shorter):
            return trie, shorter
        room = min(most, 3 * room)


@lean_kernel
def _first_row(trie: Trie, key: int) -> np.uint64:
    half = np.uint64(32)
    return (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> half) * np.uint64(len(trie)) >> half


@lean_kernel
def _row_of(trie: Trie, key: int) -> np.uint64:
    """The row that holds `key`, or would. One row is always free, so probing ends."""
    row = _first_row(trie, key)
    while (trie[row, 0] != key) & (trie[row, 0] != MISSING):  # as one branch, which is seldom taken
        row = row + np.uint64(1) if row + np.uint64(1) < np.uint64(len(trie)) else np.uint64(0)
    return row


@lean_kernel
def child(trie: Trie, node: int, point: int) -> tuple[int, int]:
    """The next node and its token. Either may be MISSING."""
    entry = trie[_row_of(trie, node << 21 | point), 1]
    return entry << 32 >> 32, entry >> 32


@lean_kernel
def _prefetch_child(trie: Trie, node: int, point: int) -> None:
    prefetch(trie, 2 * np.int64(_first_row(trie, node << 21 | point)))


@lean_kernel
def descend(trie: Trie, data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The node to which `data[at:end]` leads from node 0, and its token."""
    node, token = np.int64(0), np.int64(MISSING)
    while at < end and node != MISSING:
        point, at = character_at(data, at)
        node, token = child(trie, node, point)
    return int(node), int(token)


@lean_kernel
def start_walk(trie: Trie, points: np.ndarray, walks: np.ndarray, walk: int, node: int, at: int) -> None:
    """Fill a row of `walks` for `longest_tokens`."""
    walks[walk, _WALK], walks[walk, _NODE], walks[walk, _AT] = walk, node, at
    _prefetch_child(trie, node, points[np.uint64(at)])


@lean_kernel
def longest_tokens(trie: Trie, points: np.ndarray, walks: np.ndarray, count: int, found: np.ndarray) -> None:
    """For each of `count` walks, find the last token on its way, as token << 32 | length, or else MISSING.

    A trie is larger than the processor's cache, so the walks go down together, a code point each in turn.
    """
    going, length = np.uint64(count), 0
    for each in range(going):
        found[each] = MISSING
    while going:
        turns, going, length = going, np.uint64(0), length + 1
        for turn in range(turns):
            walk, at = walks[turn, _WALK], walks[turn, _AT]
            node, token = child(trie, walks[turn, _NODE], points[np.uint64(at)])
            none, ended = token >> 63, node >> 63  # as masks, so that there is no branch to guess
            found[np.uint64(walk)] = found[np.uint64(walk)] & none | (token << 32 | length) & ~none
            _prefetch_child(trie, node, points[np.uint64(at + 1 + ended)] | ended)
            walks[going, _WALK], walks[going, _NODE], walks[going, _AT] = walk, node, at + 1
            going += np.uint64(1 + ended)


@lean_kernel
def _fill_trie(
    trie: Trie, room: int, data: np.ndarray, ids: np.ndarray, walks: np.ndarray, shorter: np.ndarray
) -> bool:
    """False if there are more edges than `room`.

    A walk is a token, its node, its next byte, its end and its last row. All go down a level at a time, so that
    the rows that they will need are known early.
    """
    nodes, going = 2, len(walks)
    while going:
        left = 0
        for place in range(going):
            _, node, at, end, _ = walks[min(place + _LOOK_AHEAD, going - 1)]
            if at < end:
                _prefetch_child(trie, node, character_at(data, at)[0])
            token, node, at, end, _ = walks[place]
            if at < end:
                point, at = character_at(data, at)
                row = _row_of(trie, node << 21 | point)
                if trie[row, 0] == MISSING:
                    if nodes == room + 2:
                        return False
                    trie[row, 0], trie[row, 1], nodes = node << 21 | point, MISSING << 32 | nodes, nodes + 1
                node = trie[row, 1] & 0xFFFFFFFF
                if at == end:
                    trie[row, 1] = ids[token] << 32 | node
                walks[left, 0], walks[left, 1], walks[left, 2], walks[left, 3] = token, node, at, end
                walks[left, 4], left = row, left + (at < end)
        going = left
        for place in range(going):
            prefetch(trie, 2 * walks[min(place + _LOOK_AHEAD, going - 1), 4])
            passed = trie[walks[place, 4], 1] >> 32
            shorter[walks[place, 0]] = shorter[walks[place, 0]] if passed == MISSING else passed
    return True

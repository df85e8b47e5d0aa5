"""A trie of tokens for compiled code, and the hash table of integers that holds its edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokengraft._support.instructions import prefetch
from tokengraft._support.kernels import character_at, kernel, lean_kernel
from tokengraft._text.texts import Texts

MISSING = -1
_LOOK_AHEAD = 16


class Trie(NamedTuple):
    edges: np.ndarray  # a table from node << 21 | code point to the child
    token_at: np.ndarray  # by node: the place of the token that ends there, or MISSING


def build_trie(tokens: Sequence[str], marks: np.ndarray | None = None) -> tuple[Trie, np.ndarray]:
    """Also gives each token's longest proper prefix.

    Tokens hang from node 0. One whose entry in `marks` is not 0 hangs from node 1, without that many bytes.

    >>> build_trie(["abc", "a", "b", "#ab"], marks=np.array([0, 0, 0, 1]))[1].tolist()
    [1, -1, -1, -1]
    """
    texts = Texts.from_texts(tokens)
    marks = np.zeros(len(tokens), np.int64) if marks is None else marks
    edges = _empty_table(int(np.count_nonzero(texts.data & 0xC0 != 0x80) - np.count_nonzero(marks)) * 5 // 4)
    walks = np.stack([np.arange(len(tokens)), marks > 0, texts.offsets[:-1] + marks, texts.offsets[1:]], axis=1)
    token_at, shorter = _fill_trie(edges, texts.data, walks)
    return Trie(edges, token_at), shorter


def _empty_table(rows: int) -> np.ndarray:
    return np.full((rows + 1, 2), MISSING, np.int64)


@lean_kernel
def _first_row(table: np.ndarray, key: int) -> np.uint64:
    half = np.uint64(32)
    return (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> half) * np.uint64(len(table)) >> half


@lean_kernel
def _row_of(table: np.ndarray, key: int) -> int:
    """The row that holds `key`, or would. One row is always free, so probing ends."""
    row = _first_row(table, key)
    while (table[row, 0] != key) & (table[row, 0] != MISSING):  # as one branch, which is seldom taken
        row = row + np.uint64(1) if row + np.uint64(1) < np.uint64(len(table)) else np.uint64(0)
    return row


@lean_kernel
def child(trie: Trie, node: int, point: int) -> int:
    return trie.edges[_row_of(trie.edges, node << 21 | point), 1]


@lean_kernel
def prefetch_child(trie: Trie, node: int, point: int) -> None:
    prefetch(trie.edges, 2 * np.int64(_first_row(trie.edges, node << 21 | point)))


@lean_kernel
def node_of(trie: Trie, data: np.ndarray, at: int, end: int) -> int:
    """Where `data[at:end]` leads from node 0, or MISSING."""
    node = np.int64(0)
    while at < end and node != MISSING:
        point, at = character_at(data, at)
        node = child(trie, node, point)
    return int(node)


@kernel
def _fill_trie(edges: np.ndarray, data: np.ndarray, walks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A walk is a token, its node, its next byte and its end. All go down a level at a time, so that the
    rows that they will need are known early."""
    token_at, shorter = np.full(len(edges) + 2, MISSING, np.int32), np.full(len(walks), MISSING, np.int32)
    nodes, going = 2, len(walks)
    while going:
        for token, node, at, end in walks[:going]:
            if at == end:
                token_at[node] = token
        left = 0
        for place in range(going):
            _, node, at, end = walks[min(place + _LOOK_AHEAD, going - 1)]
            if at < end:
                prefetch_child(Trie(edges, token_at), node, character_at(data, at)[0])
            token, node, at, end = walks[place]
            if at < end:
                if token_at[node] != MISSING:
                    shorter[token] = token_at[node]
                point, at = character_at(data, at)
                row = _row_of(edges, node << 21 | point)
                if edges[row, 0] == MISSING:
                    edges[row, 0], edges[row, 1] = node << 21 | point, nodes
                    nodes += 1
                walks[left, 0], walks[left, 1], walks[left, 2], walks[left, 3] = token, edges[row, 1], at, end
                left += 1
        going = left
    return token_at[:nodes].copy(), shorter

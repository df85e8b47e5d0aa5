"""Making blocks from a split's ids: by cutting them, or by fitting whole documents together.

Both work on a window of the split at a time, which becomes one file, and yield its blocks `step` at a time.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np

from tokengraft._pack.mixing import Split
from tokengraft._pack.stream import IGNORED, Documents
from tokengraft._tokenizer.rows import Rows

_GOLDEN = 0x9E3779B9  # 2**32 divided by the golden ratio
Columns = dict[str, Rows]  # a row for each block. Equal columns are one object, and so are encoded once
Window = tuple[int, int]  # the positions of its first token and of the one past its last


def windows_of_blocks(split: Split, block_size: int, window_tokens: int) -> list[Window]:
    step = max(window_tokens // block_size, 1) * block_size
    return list(pairwise([*range(0, split.tokens, step), split.tokens]))


def windows_of_documents(split: Split, window_tokens: int) -> list[Window]:
    edges = [0]
    for start in split.starts:
        if start - edges[-1] >= window_tokens or edges[-1] < start == split.tokens:
            edges.append(start)
    return list(pairwise(edges))


def cut_blocks(window: Documents, size: int, step: int, padding_id: int) -> Iterator[Columns]:
    """Full blocks. The last is filled up with padding that has no labels, so that no token is dropped."""
    for start in range(0, len(window.ids), step * size):
        group = slice(start, start + step * size)
        ids, labels = _columns(window, group)
        if padding := -len(ids) % size:
            ids = np.pad(ids, (0, padding), constant_values=padding_id)
            labels = np.pad(labels, (0, padding), constant_values=IGNORED)
        rows = Rows(ids, np.full(len(ids) // size, size))
        yield {"input_ids": rows, "labels": rows if labels is ids else Rows(labels, rows.lengths)}


def fitted_blocks(window: Documents, size: int, step: int, mixed: bool) -> Iterator[Columns]:
    """Best-fit packing (Ding et al., 2024). Only a document longer than a block is cut."""
    sizes, (ids, labels) = _pieces(window.lengths, size), _columns(window, slice(None))
    blocks = best_fit(sizes, size)
    if mixed:  # blocks with like pieces hold like text, so each kind is spread evenly, by the golden ratio
        ranks = np.unique(blocks[np.argsort(-sizes, kind="stable")], return_index=True)[1].argsort().argsort()
        blocks = (ranks * _GOLDEN % 2**32).argsort(kind="stable").argsort()[blocks]
    order = np.argsort(blocks, kind="stable")
    edges = blocks[order].searchsorted(np.arange(step, blocks.max() + 1, step))
    for pieces in np.split(order, edges):
        counts = np.bincount(blocks[pieces] - blocks[pieces[0]])
        rows = Rows(ids, sizes).gather(pieces, counts)
        yield {
            "input_ids": rows,
            "labels": rows if labels is ids else Rows(labels, sizes).gather(pieces, counts),
            "seq_lengths": Rows(sizes[pieces].astype(np.int32), counts),
        }


def best_fit(sizes: np.ndarray, room: int) -> np.ndarray:
    """The block of each piece. From the largest down, each goes to the fullest block that has room for it.

    Blocks are numbered in the order of their first pieces.

    >>> best_fit(np.array([3, 6, 5, 2, 4]), 8).tolist()
    [0, 1, 0, 1, 2]
    """
    free: list[tuple[int, int]] = []  # the room that is left, and the block
    new, blocks, taken = count(), [], []
    distinct, counts = np.unique(sizes, return_counts=True)
    for size, left in zip(distinct[::-1].tolist(), counts[::-1].tolist(), strict=True):
        while left:
            at = bisect_left(free, (size, 0))
            space, block = free.pop(at) if at < len(free) else (room, next(new))
            blocks.append(block)
            taken.append(min(space // size, left))
            left -= taken[-1]
            space -= taken[-1] * size
            if space:
                insort(free, (space, block))
    placed = np.empty(len(sizes), np.int64)
    placed[np.argsort(-sizes, kind="stable")] = np.repeat(blocks, taken)
    return np.unique(placed, return_index=True)[1].argsort().argsort()[placed]


def _pieces(lengths: np.ndarray, room: int) -> np.ndarray:
    """
    >>> _pieces(np.array([3, 0, 9, 4]), 4).tolist()
    [3, 4, 4, 1, 4]
    """
    lengths = lengths[lengths > 0]
    numbers = -(-lengths // room)
    sizes = np.full(numbers.sum(), room)
    sizes[numbers.cumsum() - 1] = (lengths - 1) % room + 1
    return sizes


def _columns(window: Documents, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """The ids and the labels."""
    ids = window.ids[part].astype(np.int32)
    return ids, ids if window.learned is None else np.where(window.learned[part], ids, np.int32(IGNORED))

"""Candidates that merging does not make: the parts of those that it does."""

from collections.abc import Sequence

import numpy as np

from tokengraft._support.kernels import lean_kernel
from tokengraft._text.texts import Texts
from tokengraft._text.word_table import WordTable
from tokengraft._text.words import Words

_BATCH_TOKENS = 2**14


def parts_of(tokens: Sequence[str], prefix: str, known: Sequence[str] = ()) -> list[str]:
    """Each token's beginnings, its endings and its other form. Merging skips many of these, such as stems.

    >>> parts_of(["walk"], "##", known=["wal"])
    ['wa', 'walk', '##walk', '##alk', '##lk']
    """
    bare = Texts.from_texts([token.removeprefix(prefix) for token in tokens])
    marked = np.array([token.startswith(prefix) for token in tokens], np.int64)
    table, mark = WordTable(4 * len(tokens)), np.array(list(prefix.encode()), np.uint8)
    listed = Texts.from_texts(known)
    table.add(Words(listed.data, listed.offsets, np.zeros(len(listed), np.int64)))
    first_new = len(table)
    for start in range(0, len(tokens), _BATCH_TOKENS):
        batch = slice(start, start + _BATCH_TOKENS)
        offsets = bare.offsets[start : batch.stop + 1]
        sizes = np.diff(offsets)
        data = np.empty(int((2 * sizes + 1) @ (sizes + len(mark))), np.uint8)
        ends = np.zeros(int(2 * sizes.sum()) + len(sizes) + 1, np.int64)
        count = _write_parts(np.require(bare.data, requirements="W"), offsets, marked[batch], mark, data, ends)
        table.add(Words(data, ends[: count + 1], np.zeros(count, np.int64)))
    return table.words().part(first_new, len(table)).texts()


@lean_kernel
def _write_parts(
    tokens: np.ndarray,
    offsets: np.ndarray,
    marked: np.ndarray,
    mark: np.ndarray,
    data: np.ndarray,
    ends: np.ndarray,
) -> int:
    count = 0
    for token in range(len(marked)):
        first, last = offsets[token], offsets[token + 1]
        letters, final = 0, first
        for at in range(first, last):
            if tokens[at] & 0xC0 != 0x80:
                if letters >= 2:
                    count = _append(data, ends, count, mark[: len(mark) * marked[token]], tokens[first:at])
                letters, final = letters + 1, at
        count = _append(data, ends, count, mark[:0], tokens[first:last])
        for at in range(first, final):
            if tokens[at] & 0xC0 != 0x80:
                count = _append(data, ends, count, mark, tokens[at:last])
    return count


@lean_kernel
def _append(data: np.ndarray, ends: np.ndarray, count: int, mark: np.ndarray, part: np.ndarray) -> int:
    at = ends[count]
    for piece in (mark, part):
        for byte in piece:
            data[at] = byte
            at += 1
    ends[count + 1] = at
    return count + 1

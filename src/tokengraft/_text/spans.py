"""What the splitters share: the form of a step, cutting at spaces, and facts about characters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tokengraft._support.kernels import CODE_POINTS, character_at, kernel
from tokengraft._text.words import Words, WordTable

Step = Callable[[Words], Words]  # a Cut, or else it rewrites each text and keeps their number and order
Spans = tuple[np.ndarray, ...]  # some text, and for each piece of it the start, the end, and its document's count

_UNKNOWN = 255
_BLOCK_BYTES = 2**16


@dataclass(frozen=True)
class Cut:
    """A step that cuts documents into pieces and adds up the equal ones, so later steps see each piece once."""

    spans: Callable[[Words], Iterator[Spans]]  # all pieces in order, a block of documents at a time
    bytes_per_piece: int = 64  # of text for each distinct piece, as a guess

    def __call__(self, documents: Words) -> Words:
        table = self.table(documents)
        for spans in self.spans(documents):
            table.add_spans(*spans)
        return table.words()

    def table(self, documents: Words) -> WordTable:
        return WordTable(len(documents.data) // self.bytes_per_piece)


class CharacterTable:
    """A small number for each code point, asked of `classify` when the character first shows up in text."""

    def __init__(self, classify: Callable[[str], int]) -> None:
        self._classify = classify
        self._table = np.full(CODE_POINTS, _UNKNOWN, np.uint8)

    def covering(self, data: np.ndarray) -> np.ndarray:
        for point in np.flatnonzero(_unknown_in(data, self._table)).tolist():
            self._table[point] = self._classify(chr(point))
        return self._table


@Cut
def between_spaces(documents: Words) -> Iterator[Spans]:
    """What stands between the spaces of each document, the empty string included."""
    for block in blocks(documents):
        yield block.data, *_space_spans(block.data, block.offsets, block.counts)


def blocks(documents: Words) -> Iterator[Words]:
    """Runs of documents so short that the arrays made from them stay in the processor's cache."""
    offsets = documents.offsets
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], _BLOCK_BYTES))
    for first, last in pairwise(sorted({0, *cuts.tolist(), len(documents)})):
        yield documents.part(first, last)


@kernel
def _unknown_in(data: np.ndarray, table: np.ndarray) -> np.ndarray:
    unknown = np.zeros(CODE_POINTS, np.bool_)
    at = 0
    while at < len(data):
        point, at = character_at(data, at)
        if table[np.uint64(point)] == _UNKNOWN:
            unknown[point] = True
    return unknown


@kernel
def _space_spans(data: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    room = len(data) + len(counts)
    starts, ends, repeats = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    span, one = np.uint64(0), np.uint64(1)  # unsigned, so that Numba does not test for negative indices
    for document in range(len(counts)):
        first = span
        for at in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            ends[span] = at  # written at every byte and kept only at a space, which avoids a branch
            span += np.uint64(data[at] == 32)
        ends[span] = offsets[document + 1]
        span += one
        starts[first] = offsets[document]
        for piece in range(first + one, span):
            starts[piece] = ends[piece - one] + 1
        repeats[first:span] = counts[document]
    return starts[:span], ends[:span], repeats[:span]

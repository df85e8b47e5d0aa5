"""What the splitters share: the form of a step, and cutting at spaces."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokengraft._support.kernels import lean_kernel
from tokengraft._text.texts import Texts
from tokengraft._text.word_table import WordTable
from tokengraft._text.words import Words

Step = Callable[[Words], Words]  # a Cut, or else it rewrites each text and keeps their number and order

_BLOCK_BYTES = 2**18


class Spans(NamedTuple):
    """Where the pieces of some documents are."""

    starts: np.ndarray
    ends: np.ndarray
    pieces: np.ndarray  # how many each document has

    @classmethod
    def room_for(cls, documents: Texts) -> "Spans":
        """For a kernel to fill. What it leaves untouched takes no memory."""
        most = len(documents.data) + len(documents)
        return cls(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(len(documents), np.int64))

    def first(self, count: int) -> "Spans":
        return Spans(self.starts[:count], self.ends[:count], self.pieces)


@dataclass(frozen=True)
class Cut:
    """A step that cuts documents into pieces and adds up the equal ones, so later steps see each piece once."""

    spans: Callable[[Texts], Spans]
    bytes_per_piece: int = 32  # of text for each distinct piece, as a guess

    def __call__(self, documents: Words) -> Words:
        table = self._table(documents)
        for block in blocks(documents):
            starts, ends, pieces = self.spans(block)
            table.count(table.number(block.data, starts, ends), pieces, block.counts)
        return table.words()

    def numbered(self, documents: Words) -> tuple[Words, np.ndarray, np.ndarray]:
        """The distinct pieces, uncounted; the number of each piece in turn; and how many each document has."""
        table, numbers, pieces = self._table(documents), [], []
        for block in blocks(documents):
            spans = self.spans(block)
            numbers.append(table.number(block.data, spans.starts, spans.ends))
            pieces.append(spans.pieces)
        return table.words(), np.concatenate(numbers), np.concatenate(pieces)

    def _table(self, documents: Words) -> WordTable:
        return WordTable(len(documents.data) // self.bytes_per_piece)


@Cut
def between_spaces(documents: Texts) -> Spans:
    """What stands between the spaces of each document, the empty string included."""
    spans = Spans.room_for(documents)
    return spans.first(_space_spans(documents.data, documents.offsets, *spans))


def blocks(documents: Words) -> Iterator[Words]:
    """One or more runs of documents, so short that the arrays made from them stay in the processor's cache."""
    offsets = documents.offsets
    cuts = np.searchsorted(offsets, np.arange(_BLOCK_BYTES, offsets[-1], _BLOCK_BYTES))
    for first, last in pairwise([0, *sorted({*cuts.tolist(), len(documents)})]):
        yield documents.part(first, last)


@lean_kernel
def _space_spans(
    data: np.ndarray, offsets: np.ndarray, starts: np.ndarray, ends: np.ndarray, pieces: np.ndarray
) -> np.int64:
    span, one = np.uint64(0), np.uint64(1)  # unsigned, so that Numba does not test for negative indices
    for document in range(len(pieces)):
        first = span
        for at in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            ends[span] = at  # written at every byte and kept only at a space, which avoids a branch
            span += np.uint64(data[at] == 32)
        ends[span] = offsets[document + 1]
        span += one
        starts[first], pieces[document] = offsets[document], span - first
        for piece in range(first + one, span):
            starts[piece] = ends[piece - one] + 1
    return np.int64(span)

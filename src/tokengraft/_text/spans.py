"""What the splitters share: cutting documents at spaces, and facts about characters, learned on demand."""

from collections.abc import Callable

import numpy as np

from tokengraft._kernels import CODE_POINTS, character_at, kernel
from tokengraft._text.words import Words, WordTable

_UNKNOWN = 255


class CharacterTable:
    """A small number for each code point, asked of `classify` when the character first shows up in text."""

    def __init__(self, classify: Callable[[str], int]) -> None:
        self._classify = classify
        self._table = np.full(CODE_POINTS, _UNKNOWN, np.uint8)

    def covering(self, data: np.ndarray) -> np.ndarray:
        for point in np.flatnonzero(_unknown_in(data, self._table)).tolist():
            self._table[point] = self._classify(chr(point))
        return self._table


def tally(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, counts: np.ndarray) -> Words:
    table = WordTable()
    table.add_spans(data, starts, ends, counts)
    return table.words()


def between_spaces(documents: Words) -> Words:
    """Count what stands between the spaces of each document, the empty string included.

    >>> between_spaces(Words.of({"a  b a": 10})).to_dict()
    {'a': 20, '': 10, 'b': 10}
    """
    return tally(documents.data, *_space_spans(documents.data, documents.offsets, documents.counts))


@kernel
def _unknown_in(data: np.ndarray, table: np.ndarray) -> np.ndarray:
    unknown = np.zeros(CODE_POINTS, np.bool_)
    at = 0
    while at < len(data):
        point, at = character_at(data, at)
        if table[point] == _UNKNOWN:
            unknown[point] = True
    return unknown


@kernel
def _space_spans(data: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    size = len(counts)
    for byte in data:
        size += byte == 32
    starts, ends, repeats = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    span = 0
    for document in range(len(counts)):
        first = span
        for at in range(offsets[document], offsets[document + 1]):
            ends[span] = at  # written at every byte and kept only at a space, which avoids a branch
            span += data[at] == 32
        ends[span] = offsets[document + 1]
        span += 1
        for piece in range(first, span):
            starts[piece] = ends[piece - 1] + 1 if piece > first else offsets[document]
            repeats[piece] = counts[document]
    return starts, ends, repeats

"""Normalising documents in bulk, with the library's own answers, asked once for each distinct unit.

A unit is a whole number of graphemes, which also holds whatever may compose with them. SentencePiece's
`Precompiled` looks at one grapheme at a time, so like the Unicode forms and BERT's normalizer it treats units
independently.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
import regex
from tokenizers.normalizers import NFKD

from tokengraft._support.kernels import character_at, kernel, lean_kernel
from tokengraft._text.spans import CharacterTable, Spans, blocks
from tokengraft._text.texts import Texts
from tokengraft._text.words import Words, WordTable

_CHANGES, _JOINS_LAST, _JOINS_NEXT, _BLANK = 1, 2, 4, 8
# Joining too much is always safe, so unassigned characters join both ways.
_TO_LAST = regex.compile(r"[\p{M}\p{Cn}\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=V}\p{GCB=T}\u200d]")
_TO_NEXT = regex.compile(r"[\p{Cn}\p{GCB=Prepend}\p{GCB=L}\p{ccc=Virama}\u200d\r]")
_DECOMPOSER = NFKD()


class UnitNormalizer:
    def __init__(self, normalize: Callable[[str], str]) -> None:
        self._normalize = normalize
        self._answer = lru_cache(2**16)(lambda unit: normalize(unit.decode()).encode())
        self._kinds = CharacterTable(self._kind)

    def __call__(self, documents: Words) -> Words:
        kinds, units = self._kinds.covering(documents.data), WordTable()
        changed: list[tuple[np.ndarray, ...]] = []
        answers: list[bytes] = []
        differs, offset = np.zeros(0, np.bool_), 0
        for block in blocks(documents):
            starts, ends = _doubtful_units(block.data, block.offsets, kinds)
            numbers = units.add_spans(block.data, starts, ends, np.zeros(len(starts), np.int64))
            if new := units.words().part(len(answers), len(units)).documents():
                answers += map(self._answer, new)
                differs = np.append(differs, [a != b for a, b in zip(new, answers[-len(new) :], strict=True)])
            keep = differs[numbers]
            changed.append((starts[keep] + offset, ends[keep] + offset, numbers[keep]))
            offset += len(block.data)
        if not differs.any():
            return documents
        starts, ends, numbers = map(np.concatenate, zip(*changed, strict=True))
        texts = Texts.from_bytes(answers)
        growth = np.concatenate([[0], np.cumsum(texts.sizes()[numbers] - (ends - starts))])
        offsets = documents.offsets + growth[np.searchsorted(starts, documents.offsets)]
        data = np.empty(offsets[-1], np.uint8)
        _replace(documents.data, starts, ends, numbers, texts.data, texts.offsets, data)
        return Words(data, offsets, documents.counts)

    def chunks(self, documents: Words) -> Iterator[Spans]:
        """The documents cut before spaces. Only a document's last chunk can end in whitespace."""
        kinds = self._kinds.covering(next(blocks(documents), documents).data)  # a character not seen stops a cut
        for block in blocks(documents):
            yield block.data, *_chunks(block.data, block.offsets, block.counts, kinds)

    def _kind(self, character: str) -> int:
        normalized = self._normalize(character)
        joins = not normalized or _TO_LAST.match(character) or _TO_LAST.match(_DECOMPOSER.normalize_str(character))
        kind = _CHANGES * (normalized != character) | _BLANK * character.isspace()
        return kind | _JOINS_LAST * bool(joins) | _JOINS_NEXT * bool(_TO_NEXT.match(character))


@kernel
def _chunks(data: np.ndarray, offsets: np.ndarray, counts: np.ndarray, kinds: np.ndarray) -> tuple:
    """The start, end and count of each. A space starts one if it, and the unit before it, stay as they are."""
    edges, repeats = np.empty(len(data) + len(counts) + 1, np.int64), np.empty(len(data) + len(counts), np.int64)
    size = 0
    for document in range(len(counts)):
        start = offsets[document]
        edges[size], repeats[size] = start, counts[document]
        size += 1
        for at in range(np.uint64(start), np.uint64(offsets[document + 1])):
            if data[at] == 32 and kinds[32] == _BLANK:
                back, kind = np.int64(at), _JOINS_LAST
                while kind == _JOINS_LAST and back > start:
                    back -= 1
                    if data[back] & 0xC0 != 0x80:
                        kind = kinds[character_at(data, back)[0]]
                if kind == 0:
                    edges[size], repeats[size] = at, counts[document]
                    size += 1
    edges[size] = len(data)
    return edges[:size], edges[1 : size + 1], repeats[:size]


@kernel
def _doubtful_units(data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of all units but the lone characters that stay as they are."""
    starts, ends = np.empty(len(data), np.int64), np.empty(len(data), np.int64)
    size = 0
    for document in range(len(offsets) - 1):
        at = start = offsets[document]  # `start` is that of the unit being read
        leading = False
        while at < offsets[document + 1]:
            point, after = character_at(data, at)
            kind = kinds[point]
            if not (leading or kind & _JOINS_LAST):
                start = at
            if kind & ~_BLANK or leading:
                if size == 0 or starts[size - 1] != start:
                    starts[size] = start
                    size += 1
                ends[size - 1] = after
                leading = kind & _JOINS_NEXT != 0 or (leading and kind & _JOINS_LAST != 0)
            at = after
    return starts[:size], ends[:size]


@lean_kernel
def _replace(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    numbers: np.ndarray,
    answers: np.ndarray,
    answer_offsets: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fill `result` with the data, in which each span is replaced by the answer of its number."""
    read = written = 0
    for span, number in enumerate(numbers):
        written = _copy(data, read, starts[span], result, written)
        written = _copy(answers, answer_offsets[number], answer_offsets[number + 1], result, written)
        read = ends[span]
    _copy(data, read, len(data), result, written)


@lean_kernel
def _copy(source: np.ndarray, start: int, end: int, target: np.ndarray, at: int) -> int:
    for step in range(np.uint64(end - start)):  # unsigned, so that Numba does not test for negative indices
        target[np.uint64(at) + step] = source[np.uint64(start) + step]
    return at + end - start

"""Normalising documents in bulk, with the library's own answers, asked once for each distinct unit.

A unit is a whole number of graphemes, which also holds whatever may compose with them. SentencePiece's
`Precompiled` looks at one grapheme at a time, so like the Unicode forms and BERT's normalizer it treats units
independently.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import regex
from tokenizers.normalizers import NFKD

from tokengraft._support.instructions import VECTOR_BYTES
from tokengraft._support.kernels import character_end, copy_past, lean_kernel
from tokengraft._text.characters import CharacterTable, next_byte
from tokengraft._text.spans import Spans, blocks
from tokengraft._text.texts import Texts
from tokengraft._text.word_table import WordTable
from tokengraft._text.words import Words

_CHANGES, _JOINS_LAST, _JOINS_NEXT, _BLANK = 1, 2, 4, 8
_DOUBTFUL = _CHANGES | _JOINS_LAST | _JOINS_NEXT
# Joining too much is always safe, so unassigned characters join both ways.
_TO_LAST = regex.compile(r"[\p{M}\p{Cn}\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=V}\p{GCB=T}\u200d]")
_TO_NEXT = regex.compile(r"[\p{Cn}\p{GCB=Prepend}\p{GCB=L}\p{ccc=Virama}\u200d\r]")
_DECOMPOSER = NFKD()


class UnitNormalizer:
    def __init__(self, normalize: Callable[[str], str]) -> None:
        self._answer = lru_cache(2**16)(lambda unit: normalize(unit.decode()).encode())
        self._kinds = CharacterTable(self._kind)

    def __call__(self, documents: Words) -> Words:
        units = WordTable()
        changed: list[tuple[np.ndarray, ...]] = []
        answers: list[bytes] = []
        differs, offset = np.zeros(0, np.bool_), 0
        for block in blocks(documents):
            room = Spans.room_for(block)
            found = _doubtful_units(block.data, block.offsets, self._kinds(block.data), room.starts, room.ends)
            starts, ends, _ = room.first(found)
            numbers = units.number(block.data, starts, ends)
            if new := units.words().part(len(answers), len(units)).documents():
                answers += map(self._answer, new)
                differs = np.append(differs, [a != b for a, b in zip(new, answers[-len(new) :], strict=True)])
            keep = np.flatnonzero(differs.take(numbers))
            changed.append((starts[keep] + offset, ends[keep] + offset, numbers[keep]))
            offset += len(block.data)
        if not differs.any():
            return documents
        starts, ends, numbers = map(np.concatenate, zip(*changed, strict=True))
        texts, offsets = Texts.from_bytes(answers), documents.offsets.copy()
        _shift(offsets, starts, ends, numbers, texts.sizes())
        data = np.empty(offsets[-1] + VECTOR_BYTES, np.uint8)
        _replace(documents.data, starts, ends, numbers, texts.data, texts.offsets, data)
        return Words(data[: offsets[-1]], offsets, documents.counts)

    def chunks(self, block: Texts) -> Spans:
        """The documents cut before spaces. Only a document's last chunk can end in whitespace."""
        spans = Spans.room_for(block)
        return spans.first(_chunks(block.data, block.offsets, self._kinds(block.data), *spans))

    def _kind(self, character: str) -> int:
        normalized = self._answer(character.encode()).decode()
        joins = not normalized or _TO_LAST.match(character) or _TO_LAST.match(_DECOMPOSER.normalize_str(character))
        kind = _CHANGES * (normalized != character) | _BLANK * character.isspace()
        return kind | _JOINS_LAST * bool(joins) | _JOINS_NEXT * bool(_TO_NEXT.match(character))


@lean_kernel
def _chunks(
    data: np.ndarray,
    offsets: np.ndarray,
    kinds: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    pieces: np.ndarray,
) -> int:
    """A space starts a chunk if it, and the unit before it, stay as they are."""
    size = 0
    for document in range(len(pieces)):
        start, end, first = offsets[document], offsets[document + 1], size
        starts[size], at = start, next_byte(kinds, start, end, _BLANK, True)
        while at < end:
            back, kind = at, _JOINS_LAST
            while kind == _JOINS_LAST and back > start:
                back = _character_before(data, back)
                kind = kinds[back]
            if kind == 0 and data[at] == 32 and kinds[at] == _BLANK:
                ends[size] = starts[size + 1] = at
                size += 1
            at = next_byte(kinds, at + 1, end, _BLANK, True)
        ends[size] = end
        size += 1
        pieces[document] = size - first
    return size


@lean_kernel
def _doubtful_units(
    data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> int:
    """Find all units but the lone characters that stay as they are, and return how many there are."""
    size, document = 0, 0
    at = next_byte(kinds, 0, len(data), _DOUBTFUL, True)
    while at < len(data):
        while offsets[document + 1] <= at:
            document += 1
        joins = kinds[at] & _JOINS_LAST and at > offsets[document]
        starts[size], leading, goes_on = _character_before(data, at) if joins else at, False, True
        while goes_on:
            leading = kinds[at] & _JOINS_NEXT != 0 or (leading and kinds[at] & _JOINS_LAST != 0)
            at = character_end(data, at)
            goes_on = at < offsets[document + 1] and (leading or kinds[at] & _JOINS_LAST != 0)
        ends[size] = at
        size += 1
        at = next_byte(kinds, at, len(data), _DOUBTFUL, True)
    return size


@lean_kernel
def _character_before(data: np.ndarray, at: int) -> int:
    at -= 1
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at


@lean_kernel
def _shift(
    offsets: np.ndarray, starts: np.ndarray, ends: np.ndarray, numbers: np.ndarray, sizes: np.ndarray
) -> None:
    """Move the offsets to where they will be when each span has the size of its number."""
    span = growth = 0
    for document, offset in enumerate(offsets):
        while span < len(starts) and starts[span] < offset:
            growth += sizes[numbers[span]] - (ends[span] - starts[span])
            span += 1
        offsets[document] += growth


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
        kept, length = starts[span] - read, answer_offsets[number + 1] - answer_offsets[number]
        copy_past(data, read, kept, result, written)
        copy_past(answers, answer_offsets[number], length, result, written + kept)
        read, written = ends[span], written + kept + length
    copy_past(data, read, len(data) - read, result, written)

"""Splitting for BERT-like profiles, with the library's own answers, asked once for each distinct unit.

A unit is a character plus whatever may interact with it in normalisation: the combining marks, Hangul
vowels and deleted characters that follow it. These profiles treat units independently, so the words of a
text can be put together from what the library does with each unit alone.
"""

import re
import unicodedata

import numpy as np
from tokenizers import Tokenizer
from tokenizers.normalizers import NFKD

from tokengraft._kernels import character_at, kernel
from tokengraft._text.spans import CharacterTable, between_spaces, tally
from tokengraft._text.words import Words, WordTable, pack_bytes

_BREAK = 0xFF  # marks a word boundary; UTF-8 never holds this byte
_WHITESPACE = re.compile(r"\s")


class UnitSplitter:
    def __init__(self, library: Tokenizer, collapse_whitespace: bool, max_characters: int | None) -> None:
        self._normalizer, self._pre_tokenizer = library.normalizer, library.pre_tokenizer
        self._collapse_whitespace = collapse_whitespace
        self._max_characters = max_characters or 2**62
        self._attaching = CharacterTable(self._attaches)
        self._answers: dict[str, bytes] = {}

    def __call__(self, documents: Words) -> Words:
        chunks = between_spaces(documents)
        bounds = _unit_bounds(chunks.data, chunks.offsets, self._attaching.covering(chunks.data))
        units = WordTable()
        numbers = units.add_spans(chunks.data, bounds[:-1], bounds[1:], np.zeros(len(bounds) - 1, np.int64))
        answers = pack_bytes([self._answer(unit) for unit in units.words().texts()])
        return tally(*_assemble(chunks.offsets, chunks.counts, bounds, numbers, *answers, self._max_characters))

    def _normalize(self, text: str) -> str:
        if self._collapse_whitespace:
            text = _WHITESPACE.sub(" ", text)
        return self._normalizer.normalize_str(text)

    def _attaches(self, character: str) -> bool:
        """Saying yes is always safe, so characters that this Python does not know attach too."""
        first = NFKD().normalize_str(character)[:1] or character
        return (
            unicodedata.category(first) in ("Mn", "Mc", "Me", "Cn")
            or "\u1160" <= first <= "\u11ff"
            or not self._normalize(character)
        )

    def _answer(self, unit: str) -> bytes:
        """The normalised unit, with a _BREAK wherever a word ends. Two letters stand in for its neighbours."""
        if (answer := self._answers.get(unit)) is None:
            pieces = self._pre_tokenizer.pre_tokenize_str(f"a{self._normalize(unit)}a")
            answer = bytes([_BREAK]).join(piece.encode() for piece, _ in pieces)[1:-1]
            if len(unit) <= 4 and len(self._answers) < 2**20:
                self._answers[unit] = answer
        return answer


@kernel
def _unit_bounds(data: np.ndarray, offsets: np.ndarray, attaching: np.ndarray) -> np.ndarray:
    bounds = np.empty(len(data) + 1, np.int64)
    size = 0
    for chunk in range(len(offsets) - 1):
        at = offsets[chunk]
        while at < offsets[chunk + 1]:
            point, after = character_at(data, at)
            if at == offsets[chunk] or not attaching[point]:
                bounds[size] = at
                size += 1
            at = after
    bounds[size] = len(data)
    return bounds[: size + 1]


@kernel
def _assemble(
    offsets: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    numbers: np.ndarray,
    answers: np.ndarray,
    answer_offsets: np.ndarray,
    max_characters: int,
) -> tuple[np.ndarray, ...]:
    """Join the answers for each chunk's units. Returns the text, and each word's start, end and count."""
    room = 0
    for number in numbers:
        room += answer_offsets[number + 1] - answer_offsets[number]
    text, edges, repeats = np.empty(room, np.uint8), np.empty(room + 1, np.int64), np.empty(room, np.int64)
    size = words = unit = 0
    for chunk in range(len(counts)):
        characters = 0  # in the word being written; 0 means that the next character opens a word
        while bounds[unit] < offsets[chunk + 1]:
            for at in range(answer_offsets[numbers[unit]], answer_offsets[numbers[unit] + 1]):
                byte = answers[at]
                if byte == _BREAK:
                    characters = 0
                    continue
                if byte & 0xC0 != 0x80:
                    if characters in (0, max_characters):
                        edges[words], repeats[words] = size, counts[chunk]
                        words += 1
                        characters = 0
                    characters += 1
                text[size] = byte
                size += 1
            unit += 1
    edges[words] = size
    return text[:size], edges[:words], edges[1 : words + 1], repeats[:words]

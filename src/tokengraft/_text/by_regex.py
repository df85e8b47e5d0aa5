"""Splitting for byte-level profiles: a compiled scanner that matches the regexes of `profiles`."""

from functools import partial
from typing import NamedTuple

import numpy as np
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from tokengraft._support.kernels import character_at, character_end, lean_kernel
from tokengraft._text.characters import CharacterTable, next_byte
from tokengraft._text.profiles import GPT2_REGEX, LLAMA3_REGEX, O200K_REGEX, QWEN2_REGEX, TEKKEN_REGEX, mark_aware
from tokengraft._text.spans import Cut, Spans
from tokengraft._text.texts import Texts

# Kinds of character, as bits so that a regex class is a mask. The end of a document has no bit.
_UPPER, _LOWER, _CASELESS, _MARK, _NUMBER, _NEWLINE, _BLANK, _OTHER = 1, 2, 4, 8, 16, 32, 64, 128
_LETTER, _WHITESPACE = _UPPER | _LOWER | _CASELESS, _NEWLINE | _BLANK
_CLASSES = {_CASELESS: r"[\p{Lm}\p{Lo}]", _LOWER: r"\p{Ll}", _UPPER: r"[\p{Lu}\p{Lt}]", _MARK: r"\p{M}"}
_CLASSES |= {_NUMBER: r"\p{N}", _NEWLINE: r"[\r\n]", _BLANK: r"\s"}
_SPACE, _APOSTROPHE, _LONG_S, _SLASH, _CR, _LF = map(ord, " 'ſ/\r\n")
_S, _T, _M, _D, _R, _V, _L, _E = b"stmdrvle"
_GPT2, _LLAMA3, _O200K, _TEKKEN = range(4)


class _Dialect(NamedTuple):
    shape: int  # whose alternatives the regex has
    digits: int  # the most in one word, where the shape has a limit
    letters: int = _LETTER
    punctuation: int = _OTHER | _MARK


DIALECTS = {
    GPT2_REGEX: _Dialect(_GPT2, 0),
    QWEN2_REGEX: _Dialect(_LLAMA3, 1),
    LLAMA3_REGEX: _Dialect(_LLAMA3, 3),
    O200K_REGEX: _Dialect(_O200K, 3),
    TEKKEN_REGEX: _Dialect(_TEKKEN, 1),
}
DIALECTS |= {mark_aware(regex): _Dialect(*plain[:2], _LETTER | _MARK, _OTHER) for regex, plain in DIALECTS.items()}


def regex_cut(regex: str) -> Cut:
    # The library's Unicode tables decide what a letter is, not Python's.
    removers = {kind: Split(Regex(pattern), "removed") for kind, pattern in _CLASSES.items()}

    def kind(character: str) -> int:
        return next((kind for kind, x in removers.items() if not x.pre_tokenize_str(character)), _OTHER)

    return Cut(partial(_spans, CharacterTable(kind, inside=0xFF), DIALECTS[regex]))


def _spans(kinds: CharacterTable, dialect: _Dialect, block: Texts) -> Spans:
    edges, pieces = np.empty(len(block.data) + 1, np.int64), np.empty(len(block), np.int64)
    words = _scan(block.data, block.offsets, kinds(block.data), dialect, edges, pieces)
    return Spans(edges[:words], edges[1 : words + 1], pieces)


@lean_kernel
def _peek(data: np.ndarray, at: int, end: int, kinds: np.ndarray) -> tuple[int, int]:
    """The kind of the character at `at`, and where the next one starts."""
    if at >= end:
        return 0, at
    return int(kinds[np.uint64(at)]), character_end(data, at)


@lean_kernel
def _skip(at: int, end: int, kinds: np.ndarray, wanted: int) -> int:
    return next_byte(kinds, at, end, wanted, False)


@lean_kernel
def _contraction(data: np.ndarray, at: int, end: int, any_case: bool) -> int:
    """The end of s, t, m, d, re, ve or ll at `at`, or 0."""
    if at >= end:
        return 0
    fold = 0x20 if any_case else 0
    point, after = character_at(data, at)
    first, second = point | fold, data[after] | fold if after < end else 0
    if first in (_S, _T, _M, _D) or (any_case and point == _LONG_S):
        return after
    return after + 1 if (first in (_R, _V) and second == _E) or first == second == _L else 0


@lean_kernel
def _whitespace(data: np.ndarray, at: int, end: int, kinds: np.ndarray, stop_at_newline: bool) -> int:
    """A run of whitespace leaves its last character to the word that follows."""
    start, last, after_newline = at, at, 0
    kind, after = _peek(data, at, end, kinds)
    while kind & _WHITESPACE:
        last, at = at, after
        if kind == _NEWLINE:
            after_newline = after
        kind, after = _peek(data, at, end, kinds)
    if stop_at_newline and after_newline:
        return after_newline
    return last if at < end and last > start else at


@lean_kernel
def _cased_word(data: np.ndarray, at: int, end: int, kinds: np.ndarray) -> tuple[int, int]:
    """The end of "any capitals, then small letters" or 0, and of the capitals. What has no case counts as both."""
    last_caseless = 0
    kind, after = _peek(data, at, end, kinds)
    while kind & (_UPPER | _CASELESS | _MARK):
        at = after
        if kind != _UPPER:
            last_caseless = at
        kind, after = _peek(data, at, end, kinds)
    return _skip(after, end, kinds, _LOWER | _CASELESS | _MARK) if kind == _LOWER else last_caseless, at


@lean_kernel
def _word_end(data: np.ndarray, at: int, end: int, kinds: np.ndarray, dialect: _Dialect) -> int:
    """Where the match that starts at `at` ends. The tests follow the order of the regex's alternatives."""
    shape, digits, letters, punctuation = dialect
    kind, after = _peek(data, at, end, kinds)
    following = _peek(data, after, end, kinds)[0]
    spaced = data[at] == _SPACE
    may_lead = spaced if shape == _GPT2 else kind & (_BLANK | _OTHER | _MARK) != 0
    if shape in (_GPT2, _LLAMA3):
        contracted = _contraction(data, after, end, shape != _GPT2) if data[at] == _APOSTROPHE else 0
        if contracted:
            return contracted
        if kind & letters or (may_lead and following & letters):
            return _skip(after, end, kinds, letters)
    elif kind & (_LETTER | _MARK) or (may_lead and following & (_LETTER | _MARK)):
        stop, capitals = _cased_word(data, after if may_lead else at, end, kinds)
        stop = stop or (after if kind == _MARK else capitals)
        if shape == _O200K and stop < end and data[stop] == _APOSTROPHE:
            return _contraction(data, stop + 1, end, True) or stop
        return stop
    if shape == _GPT2 and (kind == _NUMBER or (spaced and following == _NUMBER)):
        return _skip(after, end, kinds, _NUMBER)
    if kind == _NUMBER:
        for _ in range(digits - 1):
            kind, further = _peek(data, after, end, kinds)
            after = further if kind == _NUMBER else after
        return after
    if kind & punctuation or (spaced and following & punctuation):
        stop = _skip(after, end, kinds, punctuation)
        slash = _LF if shape == _LLAMA3 else _SLASH  # which only the cased shapes take with line ends
        while shape != _GPT2 and stop < end and data[stop] in (_CR, _LF, slash):
            stop += 1
        return stop
    return _whitespace(data, at, end, kinds, shape != _GPT2)


@lean_kernel
def _scan(
    data: np.ndarray,
    offsets: np.ndarray,
    kinds: np.ndarray,
    dialect: _Dialect,
    edges: np.ndarray,
    pieces: np.ndarray,
) -> int:
    words, letters = 0, dialect.letters if dialect.shape in (_GPT2, _LLAMA3) else 0
    for document in range(len(pieces)):
        at, end, first = offsets[document], offsets[document + 1], words
        while at < end:
            edges[np.uint64(words)] = at
            words += 1
            start = at + (data[np.uint64(at)] == _SPACE)  # most words are letters, perhaps after a space
            stop = _skip(start, end, kinds, letters) if letters else start
            at = stop if stop > start else _word_end(data, at, end, kinds, dialect)
        pieces[document] = words - first
    edges[words] = len(data)
    return words

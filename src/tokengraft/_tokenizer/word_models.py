"""WordPiece, Unigram and BPE, compiled. Each gives a word the ids that the library would, or else DECLINED."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tokengraft._support.kernels import CODE_POINTS, character_at, kernel, lean_kernel
from tokengraft._text.byte_level import BYTE_CHARACTERS, FALLBACK_BYTES
from tokengraft._text.profiles import WORD_START
from tokengraft._text.texts import Texts
from tokengraft._text.trie import MISSING, Trie, build_trie, child, descend
from tokengraft._tokenizer.matching import matched
from tokengraft._tokenizer.merging import MAX_MERGES, merged, merges_of
from tokengraft._tokenizer.rows import Rows

DECLINED = MISSING
LONGEST_WORD = 2**14  # bytes, for Unigram
_UNUSED_ROOT = 1  # of a trie that was built with no marks
_UNKNOWN_PENALTY = 10.0  # below the lowest score, as in SentencePiece
_SPELLINGS = np.array([[*x.encode().ljust(2, b"\0"), len(x.encode())] for x in BYTE_CHARACTERS], np.uint8)


@dataclass(frozen=True)
class WordModel:
    encode: Callable[[Texts], Rows]
    # The characters that some token has before a WORD_START. After any other, a word can be cut with no effect.
    # None where no cut is safe.
    joiners: set[str] | None = None


def word_model(model: dict[str, Any], byte_level: bool) -> WordModel | None:
    """For the `model` of a tokenizer.json in today's form. None for a kind or a setting that we do not know.

    With `byte_level`, its tokens are spelled as ByteLevel does, and the words that it is given are not.
    """
    match model:
        case {"type": "WordPiece", "vocab": vocab}:
            trie, prefix = _trie_of(vocab), Texts.from_texts([model["continuing_subword_prefix"]]).data
            later, unknown = descend(trie, prefix, 0, len(prefix))[0], vocab.get(model["unk_token"], DECLINED)
            later = _UNUSED_ROOT if later == MISSING else later
            longest = model["max_input_chars_per_word"]
            encode = partial(matched, trie=trie, later=later, unknown=unknown, longest=longest)
        case {"type": "Unigram", "vocab": vocab} if vocab:
            pieces, scores = zip(*vocab, strict=True)
            fallback = _fallback(model, {piece: id for id, piece in enumerate(pieces) if piece in FALLBACK_BYTES})
            unknown = DECLINED if model["unk_id"] is None else model["unk_id"]
            tables = build_trie(pieces)[0], np.array(scores, float), unknown, min(scores) - _UNKNOWN_PENALTY
            encode = partial(_filled, _unigram, (*tables, fallback))
        case {"type": "BPE", "merges": merges} if len(merges) < MAX_MERGES and not any(
            map(model.get, ("dropout", "continuing_subword_prefix", "end_of_word_suffix"))
        ):
            return _bpe_model(model, byte_level)
        case _:
            return None
    return WordModel((lambda words: encode(_as_byte_characters(words))) if byte_level else encode)


def _bpe_model(model: dict[str, Any], byte_level: bool) -> WordModel:
    vocab, fallback = model["vocab"], _fallback(model, model["vocab"])
    ids = np.array([vocab[x] for a, b in model["merges"] for x in (a, b, a + b)], np.int64).reshape(-1, 3)
    merges, whole = merges_of(ids), _trie_of(vocab) if model["ignore_merges"] else None
    by_byte = byte_level and not model["byte_fallback"]
    if by_byte:
        letters = np.array([vocab.get(character, DECLINED) for character in BYTE_CHARACTERS], np.int32)
    else:
        letters, single = np.full(CODE_POINTS, MISSING, np.int32), [x for x in vocab if len(x) == 1]
        letters[list(map(ord, single))] = list(map(vocab.get, single))
    spell = partial(_filled, _symbols, (letters, fallback, by_byte))

    def encode(words: Texts) -> Rows:
        spelled = _as_byte_characters(words) if byte_level and (whole is not None or not by_byte) else words
        rows = merged(spell(words if by_byte else spelled), merges)
        return rows if whole is None else _kept_whole(whole, spelled, rows)

    if byte_level or model["ignore_merges"] or np.isin(ids, fallback).any():
        return WordModel(encode)
    inside = (x for x in vocab if WORD_START in x[1:])
    return WordModel(encode, {x[at - 1] for x in inside for at in range(1, len(x)) if x[at] == WORD_START})


def _kept_whole(trie: Trie, words: Texts, rows: Rows) -> Rows:
    tokens = np.empty(len(words), np.int32)
    _whole_tokens(trie, words.data, words.offsets, tokens)
    found = tokens != MISSING
    return rows.replaced(found, Rows(tokens[found], np.ones(found.sum(), np.int64)))


def _filled(fill: Callable[..., int], tables: tuple, words: Texts) -> Rows:
    ids, lengths = np.empty(len(words.data), np.int32), np.zeros(len(words), np.int64)  # no token is under a byte
    return Rows(ids[: fill(words.data, words.offsets, ids, lengths, *tables)], lengths)


def _as_byte_characters(words: Texts) -> Texts:
    data, offsets = np.empty(2 * len(words.data) + 1, np.uint8), np.zeros(len(words) + 1, np.int64)
    _spell_bytes(words.data, words.offsets, _SPELLINGS, data, offsets)
    return Texts(data[: offsets[-1]], offsets)


def _trie_of(vocab: dict[str, int]) -> Trie:
    return build_trie(list(vocab), ids=vocab.values())[0]


def _fallback(model: dict[str, Any], vocab: dict[str, int]) -> np.ndarray:
    return np.array(
        [vocab.get(x, MISSING) if model["byte_fallback"] else MISSING for x in FALLBACK_BYTES], np.int32
    )


@kernel
def _unigram(
    data: np.ndarray,
    offsets: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
    trie: Trie,
    scores: np.ndarray,
    unknown: int,
    unknown_score: float,
    fallback: np.ndarray,
) -> int:
    """Viterbi's search. It adds scores in the library's order and keeps the first of equals, so ties agree."""
    # By the byte at which a path ends: its score, its last token, and where that token starts.
    best, last = np.zeros(LONGEST_WORD + 1), np.empty(LONGEST_WORD + 1, np.int64)
    before, size = np.empty(LONGEST_WORD + 1, np.int64), 0
    for word in range(len(lengths)):
        origin, length, first = offsets[word], offsets[word + 1] - offsets[word], size
        if length > LONGEST_WORD:
            ids[size], size, length = DECLINED, size + 1, 0
        for at in range(1, length + 1):
            best[at] = -np.inf
        start: int = np.int64(0)  # type: ignore[assignment]
        while start < length:
            node, at, following = np.int64(0), start, character_at(data, origin + start)[1] - origin
            while at < length and node != MISSING:
                point, at = character_at(data, origin + at)
                at, (node, token) = at - origin, child(trie, node, point)
                if token != MISSING or at == following:
                    score = best[start] + (unknown_score if token == MISSING else scores[token])
                    if score > best[at]:
                        best[at], last[at], before[at] = score, unknown if token == MISSING else token, start
            start = following
        while length > 0:  # the path is read from its end, and turned round below
            token, start = last[length], before[length]
            if token == unknown:  # a run of them is one token, or its bytes
                while start > 0 and last[start] == unknown:
                    start = before[start]
                token = descend(trie, data, origin + start, origin + length)[1]
            spelled = token == MISSING and unknown != DECLINED
            for byte in range(start, length if spelled else start):
                ids[size + length - 1 - byte] = fallback[data[origin + byte]]
                spelled &= fallback[data[origin + byte]] != MISSING
            if not spelled:
                ids[size] = unknown if token == MISSING else token
            size, length = size + (length - start if spelled else 1), start
        for step in range((size - first) // 2):
            ids[first + step], ids[size - 1 - step] = ids[size - 1 - step], ids[first + step]
        lengths[word] = size - first
    return size


@lean_kernel
def _symbols(
    data: np.ndarray,
    offsets: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
    letters: np.ndarray,
    fallback: np.ndarray,
    by_byte: bool,
) -> int:
    """A BPE's first symbols. `letters` has the id of each byte, or else of each code point."""
    if by_byte:
        for place in range(len(data)):
            ids[place] = letters[data[place]]
        for word in range(len(lengths)):
            lengths[word] = offsets[word + 1] - offsets[word]
        return len(data)
    size = 0
    for word in range(len(lengths)):
        at, first = offsets[word], size
        while at < offsets[word + 1]:
            point, following = character_at(data, at)
            for byte in range(at, following if letters[point] == MISSING else at + 1):
                ids[size] = fallback[data[byte]] if letters[point] == MISSING else letters[point]
                size += 1
            at = following
        lengths[word] = size - first
    return size


@lean_kernel
def _whole_tokens(trie: Trie, data: np.ndarray, offsets: np.ndarray, tokens: np.ndarray) -> None:
    for word in range(len(tokens)):
        tokens[word] = descend(trie, data, offsets[word], offsets[word + 1])[1]


@lean_kernel
def _spell_bytes(
    data: np.ndarray, offsets: np.ndarray, spellings: np.ndarray, spelled: np.ndarray, new_offsets: np.ndarray
) -> None:
    size = np.uint64(0)
    for word in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[word]), np.uint64(offsets[word + 1])):
            spelled[size], spelled[size + np.uint64(1)] = spellings[data[at], 0], spellings[data[at], 1]
            size += spellings[data[at], 2]
        new_offsets[word + 1] = size

"""WordPiece, Unigram and BPE, compiled. Each gives a word the ids that the library would, or else DECLINED."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokengraft._support.kernels import CODE_POINTS, character_at, kernel, lean_kernel
from tokengraft._text.byte_level import FALLBACK_BYTES
from tokengraft._text.profiles import WORD_START
from tokengraft._text.texts import Texts
from tokengraft._text.trie import MISSING, Trie, build_table, build_trie, child, longest_token, look_up, node_of
from tokengraft._tokenizer.rows import Rows

DECLINED = MISSING
LONGEST_WORD = 2**14  # our BPE takes time quadratic in a word's length
_UNKNOWN_PENALTY = 10.0  # below the lowest score, as in SentencePiece
_NO_MERGE = 2**62
_ID_BITS, _PLACE_BITS = 24, 15  # a merge is rank << 39 | place << 24 | id, so the lowest goes first
_EDGE = 2**_ID_BITS - 1  # the symbol between two words, which is in no merge
_BLOCK = 1024  # symbols. With one more word they must fit in _PLACE_BITS


@dataclass(frozen=True)
class WordModel:
    kernel: Callable[..., int]
    tables: tuple[Any, ...]
    # The characters that some token has before a WORD_START. After any other, a word can be cut with no effect.
    # None where no cut is safe.
    joiners: set[str] | None = None

    def __call__(self, words: Texts) -> Rows:
        ids = np.empty(len(words.data), np.int32)  # no token is shorter than a byte
        lengths = np.zeros(len(words), np.int64)
        return Rows(ids[: self.kernel(words.data, words.offsets, ids, lengths, *self.tables)], lengths)


def word_model(model: dict[str, Any]) -> WordModel | None:
    """For the `model` of a tokenizer.json in today's form. None for a kind or a setting that we do not know."""
    match model:
        case {"type": "WordPiece", "vocab": vocab}:
            trie, prefix = _trie_of(vocab), Texts.from_texts([model["continuing_subword_prefix"]]).data
            later = node_of(trie, prefix, 0, len(prefix))
            unknown = vocab.get(model["unk_token"], DECLINED)
            return WordModel(_wordpiece, (trie, later, unknown, model["max_input_chars_per_word"]))
        case {"type": "Unigram", "vocab": vocab} if vocab:
            pieces, scores = zip(*vocab, strict=True)
            fallback = _fallback(model, {piece: id for id, piece in enumerate(pieces) if piece in FALLBACK_BYTES})
            unknown = DECLINED if model["unk_id"] is None else model["unk_id"]
            lowest = min(scores) - _UNKNOWN_PENALTY
            return WordModel(_unigram, (build_trie(pieces)[0], np.array(scores, float), unknown, lowest, fallback))
        case {"type": "BPE"} if not any(
            map(model.get, ("dropout", "continuing_subword_prefix", "end_of_word_suffix"))
        ):
            return _bpe_model(model)
    return None


def _bpe_model(model: dict[str, Any]) -> WordModel:
    vocab, fallback = model["vocab"], _fallback(model, model["vocab"])
    letters = np.full(CODE_POINTS, MISSING, np.int32)
    letters[[ord(token) for token in vocab if len(token) == 1]] = [id for x, id in vocab.items() if len(x) == 1]
    ids = np.array([(vocab[a], vocab[b], vocab[a + b]) for a, b in model["merges"]], np.int64).reshape(-1, 3)
    ranks = np.arange(len(ids)) << _ID_BITS + _PLACE_BITS
    merges = build_table(ids[:, 0] << _ID_BITS | ids[:, 1], ranks | ids[:, 2])
    whole = _trie_of(vocab if model["ignore_merges"] else {})
    joiners = {x[at - 1] for x in vocab if WORD_START in x[1:] for at in range(1, len(x)) if x[at] == WORD_START}
    may_cut = not model["ignore_merges"] and not np.isin(ids, fallback).any()
    return WordModel(_bpe, (letters, fallback, merges, whole), joiners if may_cut else None)


def _trie_of(vocab: dict[str, int]) -> Trie:
    """Its tokens are ids."""
    trie = build_trie(list(vocab))[0]
    return Trie(trie.edges, np.array([*vocab.values(), MISSING], np.int32)[trie.token_at])


def _fallback(model: dict[str, Any], vocab: dict[str, int]) -> np.ndarray:
    return np.array(
        [vocab.get(x, MISSING) if model["byte_fallback"] else MISSING for x in FALLBACK_BYTES], np.int32
    )


@lean_kernel
def _token_of(trie: Trie, data: np.ndarray, at: int, end: int) -> int:
    node = node_of(trie, data, at, end)
    return MISSING if node == MISSING else trie.token_at[node]


@kernel
def _wordpiece(
    data: np.ndarray,
    offsets: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
    trie: Trie,
    later: int,
    unknown: int,
    longest: int,
) -> int:
    """The longest token, again and again. A word that is too long, or gets stuck, is one unknown token."""
    size = 0
    for word in range(len(lengths)):
        at, end, first, characters = offsets[word], offsets[word + 1], size, 0
        for byte in range(at, end if end - at > longest else at):
            characters += data[byte] & 0xC0 != 0x80
        while at < end:
            token, at = longest_token(trie, later if size > first else 0, data, at, end)
            if token == MISSING or characters > longest:
                token, at, size = unknown, end, first
            ids[size] = token
            size += 1
        lengths[word] = size - first
    return size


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
                at, node = at - origin, np.int64(child(trie, node, point))
                token = MISSING if node == MISSING else trie.token_at[node]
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
                token = _token_of(trie, data, origin + start, origin + length)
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
def _merge_at(merges: np.ndarray, place: int, left: int, right: int) -> int:
    found = look_up(merges, np.int64(left) << _ID_BITS | right)
    return _NO_MERGE if found == MISSING else found | np.int64(place) << _ID_BITS


@lean_kernel
def _spell(
    data: np.ndarray,
    at: int,
    end: int,
    letters: np.ndarray,
    fallback: np.ndarray,
    whole: Trie,
    symbols: np.ndarray,
    first: int,
) -> int:
    """Put a word's symbols from `first` on, and say where they end."""
    if at == end:
        return first
    token, stop = _token_of(whole, data, at, end), first
    spelled = token == MISSING and end - at <= LONGEST_WORD
    while spelled and at < end:
        point, following = character_at(data, at)
        for byte in range(at, following if letters[point] == MISSING else at + 1):
            symbols[stop] = fallback[data[byte]] if letters[point] == MISSING else letters[point]
            spelled &= symbols[stop] != MISSING
            stop += 1
        at = following
    if not spelled:
        symbols[first], stop = token, first + 1  # the whole word's token, or DECLINED
    return stop


@kernel
def _bpe(
    data: np.ndarray,
    offsets: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
    letters: np.ndarray,
    fallback: np.ndarray,
    merges: np.ndarray,
    whole: Trie,
) -> int:
    """The merge of the lowest rank, leftmost first, until none is left. Symbols are a doubly linked list.

    The words of a block take turns, so that the processor need not wait for one merge to begin the next.
    """
    symbols, offers = np.full(2**_PLACE_BITS, _EDGE, np.int32), np.empty(2**_PLACE_BITS, np.int64)
    after, before = np.empty(2**_PLACE_BITS, np.uint32), np.empty(2**_PLACE_BITS, np.uint32)
    edges, going, chosen = np.zeros(_BLOCK + 1, np.uint64), np.empty(_BLOCK, np.uint64), np.empty(_BLOCK, np.int64)
    size, done = 0, 0
    while done < len(lengths):
        words, last = 0, 0
        while done + words < len(lengths) and last < _BLOCK:
            at, end = offsets[done + words], offsets[done + words + 1]
            last = _spell(data, at, end, letters, fallback, whole, symbols, last + 1)
            symbols[last], going[words], edges[words + 1] = _EDGE, words, last
            words += 1
        for place in range(last):
            offers[place] = _merge_at(merges, place, symbols[place], symbols[place + 1])
            after[place], before[place + 1] = place + 1, place
        left = words
        while left:
            turns, left = left, 0
            for turn in range(turns):
                word, lowest = going[turn], _NO_MERGE
                for slot in range(edges[word], edges[word + np.uint64(1)]):
                    lowest = min(lowest, offers[slot])
                going[left], chosen[left] = word, lowest
                left += lowest != _NO_MERGE
            for turn in range(left):
                here, token = np.uint32(chosen[turn] >> _ID_BITS & 2**_PLACE_BITS - 1), chosen[turn] & _EDGE
                previous, following = before[here], after[after[here]]
                offers[after[here]] = _NO_MERGE
                symbols[here], after[here], before[following] = token, following, here
                offers[here] = _merge_at(merges, here, token, symbols[following])
                offers[previous] = _merge_at(merges, previous, symbols[previous], token)
        for number in range(words):
            first, here = size, after[edges[number]]
            while symbols[here] != _EDGE:
                ids[size], size, here = symbols[here], size + 1, after[here]
            lengths[done + number] = size - first
        done += words
    return size

"""Documents to word counts under a profile. Every route gives the words that the library would."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from tokengraft._text.by_step import LibraryCut, bert_steps, counting_steps
from tokengraft._text.byte_level import token_bytes
from tokengraft._text.profiles import BERT_SPLIT, SPACE_MARKS, WORD_START, TextProfile, steps_of
from tokengraft._text.spans import Step, between_spaces
from tokengraft._text.word_table import WordTable
from tokengraft._text.words import Words, lowest

# A SentencePiece-style tokenizer leaves a text whole, but its tokens never cross the start of a word.
_MARKED_WORD = re.compile(f"{WORD_START}?[^{WORD_START}]+|{WORD_START}")
_splitters: dict[str, list[Step]] = {}  # kept for the life of the process, as they remember the library's answers


def count_words(documents: Words, profile: TextProfile) -> Words:
    """`documents.counts` says how often each document occurs.

    >>> from tokengraft._params import Params
    >>> from tokengraft._text.profiles import named_profile
    >>> count_words(Words.of({"Café, café!": 3}), named_profile("script_aware", Params())).to_dict()
    {'cafe': 6, ',': 3, '!': 3}
    """
    if (key := repr(profile)) not in _splitters:
        _splitters[key] = _splitter(profile)
    return reduce(lambda words, step: step(words), _splitters[key], documents.writable())


def _splitter(profile: TextProfile) -> list[Step]:
    """Our own kinds of profile have a direct route. Any other is followed step by step."""
    normalizers = steps_of(profile.normalizer)
    is_bert = [step["type"] for step in normalizers] == ["BertNormalizer"] and profile.pre_tokenizer == BERT_SPLIT
    if is_bert or profile.loses_no_word:
        return bert_steps(profile)
    if normalizers == SPACE_MARKS and profile.pre_tokenizer is None:
        return [_by_spaces]
    return counting_steps(profile) or [LibraryCut(library_words(profile))]


def _by_spaces(documents: Words) -> Words:
    """Each space, and the start of a document, becomes the WORD_START of the word after it."""
    chunks = between_spaces(documents)
    if WORD_START.encode() in chunks.data.tobytes():
        spaced: Counter[str] = Counter()
        for chunk, count in chunks.to_dict().items():
            spaced[chunk.replace(WORD_START, " ")] += count
        chunks = between_spaces(Words.of(spaced))
    return chunks.take(np.arange(len(chunks)), prefix=WORD_START)


def library_words(profile: TextProfile) -> Callable[[str], list[str]]:
    """A function from a text to its words, by the library itself."""
    library, byte_level = profile.library(), profile.byte_level
    normalizer, pre_tokenizer = library.normalizer, library.pre_tokenizer

    def words_of(text: str) -> list[str]:
        text = normalizer.normalize_str(text) if normalizer else text
        pieces = [piece for piece, _ in pre_tokenizer.pre_tokenize_str(text)] if pre_tokenizer else [text]
        if byte_level:
            return [token_bytes(piece).decode() for piece in pieces]
        return [word for piece in pieces for word in _MARKED_WORD.findall(piece)]

    return words_of


def most_frequent(words: Words, limit: int | None) -> Words:
    """At most `limit` words. Among equally rare words at the cut, those that came first stay."""
    if limit is None or len(words) <= limit:
        return words
    return words.take(np.sort(lowest(-words.counts, limit)))


def add_up(parts: Iterable[Words], max_words: int | None = None) -> Words:
    """Sum the counts of a source's shards. With `max_words`, never hold many more than twice as many."""
    parts = iter(parts)
    total, table = next(parts, Words.of({})), None
    for part in parts:
        if table is None or (max_words and len(total) > 2 * max_words):
            table = WordTable(len(total))
            table.add(most_frequent(total, max_words))
        table.add(part)
        total = table.words()
    return most_frequent(total, max_words)


def count_lines(lines: Iterable[str], profile: TextProfile) -> Words:
    return count_words(Words.of(Counter(filter(None, lines))), profile)

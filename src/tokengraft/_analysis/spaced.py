"""Encoding evaluation text by its distinct words, and counting the characters that unknown tokens cover."""

from itertools import compress

import numpy as np

from tokengraft._text.spans import between_spaces
from tokengraft._text.texts import Texts
from tokengraft._text.words import Words
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.by_word import WordEncoder
from tokengraft._tokenizer.encoded import Encoded, covered, encode, encodings

_WORDS_PER_TEXT = 32


def encode_lines(tokenizer: LoadedTokenizer, encoder: WordEncoder, lines: list[str]) -> Encoded:
    """The same as `encode` gives. Only the library knows what an unknown token covers, so it sees those parts."""
    unknown, lost = tokenizer.unknown_id, 0
    texts = Texts.from_texts(lines)
    rows, declined = encoder(texts)
    if unknown is not None:
        lossy = rows.holding(unknown) & ~declined
        if lossy.any() and encoder.stops_at_spaces:
            counted = Words(texts.data, texts.offsets, np.ones(len(texts), np.int64)).take(np.flatnonzero(lossy))
            lost = _lost_in_words(tokenizer, encoder, between_spaces(counted), unknown)
        else:
            declined |= lossy
    rest = encode(tokenizer, list(compress(lines, declined)), unknown)
    rows = rows.replaced(declined, rest)
    return Encoded(rows.ids, rows.lengths, lost + rest.lost_characters)


def _lost_in_words(tokenizer: LoadedTokenizer, encoder: WordEncoder, distinct: Words, unknown: int) -> int:
    lossy = distinct.take(np.flatnonzero(encoder(distinct)[0].holding(unknown)))
    words, counts, lost = lossy.texts(), lossy.counts, 0
    firsts = range(0, len(words), _WORDS_PER_TEXT)
    texts = [" ".join(words[first : first + _WORDS_PER_TEXT]) for first in firsts]
    for first, encoding in zip(firsts, encodings(tokenizer, texts, with_offsets=True), strict=True):
        spans = np.array(encoding.offsets)[np.array(encoding.ids) == unknown]
        ends = np.cumsum([len(word) + 1 for word in words[first : first + _WORDS_PER_TEXT]])
        lost += int(covered(spans) @ counts[first + ends.searchsorted(spans[:, 0], "right")])
    return lost

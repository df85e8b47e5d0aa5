"""The words that a language needs beyond a user's own text, from the lists of `wordfreq`."""

import random
from collections import Counter
from itertools import accumulate

import numpy as np

from tokengraft._algorithms.protection import frequent_words
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.by_word import rows_of

_WORDS_PER_LIST, _WORDS_IN_ALL = 150_000, 600_000  # which bound the time and the memory
_WORDS_PER_TOKEN = 6  # of the base, since a small one has no token for the rarer words
_CASES = {str.lower: 1.0, str.capitalize: 0.4, str.upper: 0.03}  # their shares, where the base tells no more
_LINE_WORDS = 20
_ODDS_PER_TOKEN = 8  # against a form that the base needs one more token for
# The lists write every long number as zeros. These are counts in a billion words.
_NUMBERS = {str(number): 2_000_000 // number for number in range(10, 1000)}
_NUMBERS |= {str(year): 1_000_000 // (abs(2015 - year) + 10) for year in range(1000, 2051)}


def listed_words(base: LoadedTokenizer, language: str, languages: int) -> dict[str, int]:
    """Each word after a space, with its count in a billion. Empty if `wordfreq` lacks the language.

    The lists are case-folded. A cased base tells how a word is written, by the tokens that each form takes.
    """
    most = min(_WORDS_PER_LIST, _WORDS_IN_ALL // languages, _WORDS_PER_TOKEN * len(base.tokens))
    listed = frequent_words(language, most)
    words = {word: count for word, count in listed.items() if "00" not in word}
    if not words:
        return {}
    normalizer = base.tokenizer.normalizer
    is_uncased = normalizer and normalizer.normalize_str("A") == normalizer.normalize_str("a")
    cases = {str.lower: 1.0} if is_uncased else _CASES
    forms = [[f" {case(word)}" for word in words] for case in cases]
    tokens = rows_of(base, [text for texts in forms for text in texts]).lengths.reshape(len(forms), -1)
    odds = np.array([*cases.values()])[:, None] / _ODDS_PER_TOKEN ** (tokens - tokens.min(0)).clip(max=4)
    shares = np.rint(odds / odds.sum(0) * np.array([*words.values()])).astype(np.int64)
    counts = Counter({f" {number}": count for number, count in _NUMBERS.items()})
    for texts, amounts in zip(forms, shares.tolist(), strict=True):
        counts.update({text: amount for text, amount in zip(texts, amounts, strict=True) if amount})
    return counts


def drawn_lines(words: dict[str, int], count: int) -> list[str]:
    """Lines of words that are drawn by their counts. They mean nothing, but hold what the language's text holds.

    >>> drawn_lines({" a": 1}, 1)[0][:5]
    'a a a'
    """
    texts, totals = [word.strip(" ▁") for word in words], list(accumulate(words.values()))
    draw = random.Random(0)
    return [" ".join(draw.choices(texts, cum_weights=totals, k=_LINE_WORDS)) for _ in range(count if words else 0)]

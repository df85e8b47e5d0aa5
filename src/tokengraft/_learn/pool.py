"""The words of several languages in one table, and the integer weights that rank their pairs."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_TRAINING_SYMBOLS
from tokengraft._support.parallel import ordered_map
from tokengraft._text.word_table import WordTable
from tokengraft._text.words import Words

_MAX_TOTAL = 2**62  # of weight times length over all words, which bounds every sum in training
_FRACTIONAL_TOTAL = 2**50  # what fractional weights are scaled to before they are rounded


@dataclass(frozen=True)
class Share:
    """One language's part of a pool."""

    numbers: np.ndarray  # of its words, in the pool
    amounts: np.ndarray  # their counts in this language, damped if the recipe says so
    characters: int  # amount times length, over its words


@dataclass(frozen=True)
class Pool:
    words: Words
    shares: dict[str, Share]
    language_weights: Mapping[str, float]  # the recipe's own weight for each language
    factors: dict[str, float]  # what multiplies each language's amounts

    def total(self, factors: Mapping[str, float]) -> float:
        return math.fsum(factors[language] * share.characters for language, share in self.shares.items())

    def weights(self, factors: Mapping[str, float] | None = None, total: float | None = None) -> np.ndarray:
        """An integer for each word, so that no sum depends on its order or on the machine.

        Pools whose weights are to be added up must be given the same `total`.
        """
        factors = factors or self.factors
        whole = total is None and all(factor == int(factor) for factor in factors.values())
        total = total or self.total(factors) or 1
        weights = np.zeros(len(self.words), np.int64)
        for language, share in self.shares.items():
            if whole and total < _MAX_TOTAL / 4:
                weights[share.numbers] += share.amounts * int(factors[language])
            else:
                scaled = np.rint(share.amounts * (factors[language] * _FRACTIONAL_TOTAL / total))
                weights[share.numbers] += np.maximum(scaled, 1).astype(np.int64)
        return weights

    def tokens_by_language(self, word_tokens: np.ndarray) -> dict[str, int]:
        return {
            language: int(share.amounts @ word_tokens[share.numbers]) for language, share in self.shares.items()
        }


def pool_words(
    languages: Iterable[tuple[str, Words]],
    language_weights: Mapping[str, float],
    equal: bool = False,
    damp: bool = False,
    expected: int = 0,
) -> Pool:
    """Pool each language's words. With `equal`, the languages weigh the same before `language_weights` apply.

    `expected` is a guess at the number of distinct words.
    """

    def measured(named: tuple[str, Words]) -> tuple[str, Words, np.ndarray, float]:
        words = named[1]
        return *named, words.lengths(), float((words.counts.astype(np.float64) * np.diff(words.offsets)).sum())

    table, shares, total = WordTable(expected), {}, 0.0
    for language, words, lengths, size in ordered_map(measured, languages, workers=1):  # beside the table's work
        total += size
        if total >= _MAX_TOTAL:
            raise InputError(f"With {language}, the word counts overflow 64 bits. Divide them by a common factor.")
        amounts = _damped(words.counts) if damp else words.counts
        shares[language] = Share(table.add(words), amounts, int(amounts @ lengths))
    words = table.words()
    if len(words.data) + len(words) >= MAX_TRAINING_SYMBOLS:
        raise InputError(
            f"The distinct words hold {len(words.data):,} bytes, and training takes {MAX_TRAINING_SYMBOLS:,}. "
            "Set max_words to drop the rarest."
        )
    sizes = {language: max(share.characters, 1) if equal else 1 for language, share in shares.items()}
    language_weights = {language: language_weights.get(language, 1) for language in shares}
    factors = {language: language_weights[language] / size for language, size in sizes.items()}
    return Pool(words, shares, language_weights, factors)


def _damped(counts: np.ndarray) -> np.ndarray:
    """256 times count ** 0.75. Square roots round the same on every machine, and `pow` does not."""
    roots = np.sqrt(counts)
    return np.rint(256 * roots * np.sqrt(roots)).astype(np.int64)


def group_factors(groups: Mapping[str, str]) -> dict[str, int]:
    """How many times each language counts, so that each group counts about as much as the largest.

    >>> group_factors({"de": "Latin", "fr": "Latin", "it": "Latin", "ru": "Cyrillic", "uk": "Cyrillic"})
    {'de': 1, 'fr': 1, 'it': 1, 'ru': 2, 'uk': 2}
    """
    sizes = Counter(groups.values())
    return {language: math.ceil(max(sizes.values()) / sizes[group]) for language, group in groups.items()}

"""Moving weight to the languages that pay the most tokens for the same parallel text.

The Gini coefficient is a sum of each language's tokens times its rank. So to lower the mean plus a multiple of
Gini, a language's weight should rise in a straight line with its rank. Only + - * / and square roots are used,
which every machine rounds alike.
"""

import math
import statistics
from collections.abc import Mapping

import numpy as np

from tokengraft._learn.longest_match import Matcher
from tokengraft._learn.pool import Pool

_NEAR = 0.015  # languages this close, as a share of the mean, rank about the same, so that weights settle
_STEP = 0.4  # how far a round moves each weight towards its target
_LOWEST = 0.05


class Fairness:
    def __init__(
        self, strength: float, dev: Pool, lines: int, language_weights: Mapping[str, float], matcher: Matcher
    ) -> None:
        """`dev` holds the plain counts of `lines` parallel lines. The weights are the recipe's own."""
        self._strength, self._dev, self._lines, self._language_weights = strength, dev, lines, language_weights
        self._matcher, self._matches = matcher, matcher.match(dev.words)
        self._multipliers = dict.fromkeys(dev.shares, 1.0)
        self._costs: dict[str, float] = {}
        self._scales: dict[str, float] = {}

    def calibrate(self, pool: Pool, word_tokens: np.ndarray, chosen: np.ndarray) -> None:
        """Scale each language's training text to the size of one dev line, so that their savings compare."""
        costs = self._measure(chosen)
        usual = statistics.median(costs.values())
        for language, tokens in pool.tokens_by_language(word_tokens).items():
            self._scales[language] = self._language_weights[language] * costs.get(language, usual) / max(tokens, 1)

    def next_factors(self, chosen: np.ndarray) -> dict[str, float]:
        self._costs = self._measure(chosen)
        near = _NEAR * statistics.fmean(self._costs.values())
        for language, cost in self._costs.items():
            gaps = (cost - other for other in self._costs.values())
            rank = statistics.fmean(gap / math.sqrt(gap * gap + near * near) for gap in gaps)  # from -1 to 1
            target = max(1 + self._strength * rank, _LOWEST)
            self._multipliers[language] += _STEP * (target - self._multipliers[language])
        return {language: scale * self._multipliers.get(language, 1) for language, scale in self._scales.items()}

    def shares(self) -> dict[str, dict[str, float]]:
        return {
            code: {"weight": multiplier, "tokens_per_line": self._costs[code]}
            for code, multiplier in self._multipliers.items()
        }

    def _measure(self, chosen: np.ndarray) -> dict[str, float]:
        word_tokens = self._matcher.price(self._matches, self._dev.words.counts, chosen)[1]
        totals = self._dev.tokens_by_language(word_tokens)
        return {language: max(tokens, 1) / self._lines for language, tokens in totals.items()}

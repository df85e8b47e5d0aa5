"""Choosing WordPiece or Unigram tokens for the encoder that will use them.

The choice starts as the first candidates. Each round adds those left out that would save the most tokens,
prices everything again, and drops as many that save the least. Tokens stand in for one another, so a price
holds only while few others change, and the rounds shrink.
"""

from functools import reduce

import numpy as np

from tokengraft._learn.fairness import Fairness
from tokengraft._learn.longest_match import Matcher, Matches
from tokengraft._learn.pool import Pool
from tokengraft._support.progress import bar
from tokengraft._text.words import lowest
from tokengraft._tokenizer.vocabulary import Vocabulary, subset, with_facts

# The share of the free ids that each round may exchange.
_ROUNDS = (0.26, 0.2, 0.13, 0.1, 0.065, 0.05, 0.035, 0.025)
_ROUNDS_WITH_DEV = (0.08, 0.05, 0.025)
_DEV_WORD_WEIGHT = 5  # in training words

_Text = tuple[Matches, np.ndarray]  # words, and the weight of each


def select_tokens(
    core: Vocabulary,
    candidates: Vocabulary,
    size: int,
    matcher: Matcher,
    pool: Pool,
    dev: Pool | None = None,
    fairness: Fairness | None = None,
) -> Vocabulary:
    """`size` candidates, their alphabet among them. `matcher` holds the core's tokens, then the candidates."""
    fixed = np.append(np.ones(len(core), bool), np.array(candidates.counts) == 0)
    chosen = np.arange(len(fixed)) < len(core) + size
    free, factors = len(core) + size - int(fixed.sum()), pool.factors
    rounds = len(_ROUNDS) + (len(_ROUNDS_WITH_DEV) if dev else 0)
    with bar("Selecting tokens", rounds, "round") as progress:
        matches = matcher.match(pool.words)
        if fairness:
            fairness.calibrate(pool, matcher.price(matches, pool.words.counts, chosen)[1], chosen)
        for share in _ROUNDS:
            factors = fairness.next_factors(chosen) if fairness else factors
            _exchange(matcher, [(matches, pool.weights(factors))], chosen, fixed, 1 + int(share * free))
            progress.update()
        if dev:  # Dev words come last: once tokens are chosen for them, they no longer show what a language pays.
            dev_factors = {language: _DEV_WORD_WEIGHT * factor for language, factor in factors.items()}
            total = pool.total(factors) + dev.total(dev_factors)
            texts = [
                (matches, pool.weights(factors, total)),
                (matcher.match(dev.words), dev.weights(dev_factors, total)),
            ]
            for share in _ROUNDS_WITH_DEV:
                _exchange(matcher, texts, chosen, fixed, 1 + int(share * free))
                progress.update()
    additions = subset(candidates, np.flatnonzero(chosen[len(core) :]).tolist())
    return with_facts(additions, rounds=rounds, **({"shares": fairness.shares()} if fairness else {}))


def _exchange(matcher: Matcher, texts: list[_Text], chosen: np.ndarray, fixed: np.ndarray, most: int) -> None:
    def savings() -> np.ndarray:
        return reduce(np.add, (matcher.price(matches, weights, chosen)[0] for matches, weights in texts))

    gains = savings()
    useful = np.flatnonzero(~chosen & (gains > 0))
    added = useful[lowest(-gains[useful], most)]
    chosen[added] = True
    latest_first = np.flatnonzero(chosen & ~fixed)[::-1]
    chosen[latest_first[lowest(savings()[latest_first], len(added))]] = False

"""Choosing WordPiece tokens for the encoder that will use them."""

import numpy as np

from tokengraft._learn.longest_match import Matcher
from tokengraft._learn.pool import Pool
from tokengraft._learn.vocabulary import Vocabulary, subset
from tokengraft._params import Params
from tokengraft._text.words import Words


def select_tokens(
    core: Vocabulary,
    candidates: Vocabulary,
    size: int,
    pool: Pool,
    dev: dict[str, Words],
    prefix: str,
    params: Params,
) -> Vocabulary:
    matcher = Matcher(core.tokens + candidates.tokens, prefix, params.workers)
    matches, weights = matcher.match(pool.words), pool.weights()
    fixed = np.array([True] * len(core) + [count == 0 for count in candidates._counts])
    chosen = np.ones(len(fixed), np.bool_)
    while (excess := int(chosen.sum()) - len(core) - size) > 0:
        savings, _ = matcher.price(matches, weights, chosen)
        free = np.flatnonzero(chosen & ~fixed)[::-1]
        chosen[free[np.argsort(savings[free], kind="stable")[: max(excess // 3, min(excess, size // 30 + 1))]]] = (
            False
        )
    return subset(candidates, np.flatnonzero(chosen[len(core) :]).tolist())

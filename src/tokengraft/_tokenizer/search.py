"""Searching passages by their token ids, and scoring a search."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tokengraft._tokenizer.encoded import Encoded

Pairs = list[tuple[str, str]]  # a query, and a passage that answers it
K1, B, DEPTH = 1.2, 0.75, 10
_DISCOUNTS = 1 / np.log2(np.arange(DEPTH) + 2)


@dataclass(frozen=True)
class Questions:
    """The distinct queries and passages of some pairs."""

    queries: list[str]
    passages: list[str]
    answers: list[set[int]]  # the passages of each query

    @classmethod
    def of(cls, pairs: Pairs) -> "Questions":
        passages = {passage: row for row, passage in enumerate(dict.fromkeys(passage for _, passage in pairs))}
        answers = defaultdict(set)
        for query, passage in pairs:
            answers[query].add(passages[passage])
        return cls(list(answers), list(passages), list(answers.values()))

    def score(self, rankings: list[list[int]]) -> float:
        """The mean nDCG@10, in points out of 100."""
        return 100 * float(np.mean([ndcg(x[:DEPTH], y) for x, y in zip(rankings, self.answers, strict=True)]))


def nearest(queries: np.ndarray, passages: np.ndarray) -> list[list[int]]:
    """The best passages for each query, by the product of their vectors. Ties go to the earlier passage."""
    return np.argsort(-queries @ passages.T, axis=1, kind="stable")[:, :DEPTH].tolist()


def ndcg(ranking: list[int], relevant: set[int]) -> float:
    """
    >>> ndcg([7, 8, 9], {9})
    0.5
    """
    gain = sum(_DISCOUNTS[rank] for rank, row in enumerate(ranking) if row in relevant)
    return float(gain / _DISCOUNTS[: len(relevant)].sum())


class Bm25:
    """An inverted index: for each token id, the passages that hold it and the score that it gives each."""

    def __init__(self, passages: Encoded) -> None:
        count = len(passages.lengths)
        keys = passages.ids.astype(np.int64) * count + np.arange(count).repeat(passages.lengths)
        keys, frequencies = np.unique(keys, return_counts=True)
        ids, rows = np.divmod(keys, count)
        holders = np.bincount(ids)[ids]
        rarity = np.log1p((count - holders + 0.5) / (holders + 0.5))
        length = passages.lengths[rows] / passages.lengths.mean()
        self._ids, self._rows = ids, rows
        self._weights = rarity * frequencies * (K1 + 1) / (frequencies + K1 * (1 - B + B * length))

    def search(self, query: np.ndarray) -> list[int]:
        """The best passages that share a token with the query. Ties go to the earlier passage."""
        starts = self._ids.searchsorted(query)
        sizes = self._ids.searchsorted(query, side="right") - starts
        postings = (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
        scores = np.bincount(self._rows[postings], self._weights[postings])
        lowest = np.partition(scores, -DEPTH)[-DEPTH] if len(scores) > DEPTH else 0
        best = np.flatnonzero((scores >= lowest) & (scores > 0))
        return best[np.argsort(-scores[best], kind="stable")][:DEPTH].tolist()

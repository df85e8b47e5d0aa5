"""The merge loop in plain Python. The manual teaches it, and the tests hold the compiled loop to it."""

from collections import Counter
from itertools import pairwise

Pair = tuple[int, int]


def learn_merges(
    words: list[list[int]],
    weights: list[int],
    counts: list[int],
    first_id: int,
    limit: int,
    min_frequency: int,
) -> list[tuple[int, int, int]]:
    """Up to `limit` merges, as (left, right, weight).

    The first makes token `first_id`, and so on. With a=0, b=1 and c=2,
    "abc" three times and "ab" twice give "ab" (3), and then "ab" + "c":

    >>> learn_merges([[0, 1, 2], [0, 1]], [3, 2], [3, 2], 3, 10, 2)
    [(0, 1, 5), (3, 2, 3)]
    """
    merges: list[tuple[int, int, int]] = []
    while len(merges) < limit:
        weight = count_pairs(words, weights)
        count = count_pairs(words, counts)
        frequent = [pair for pair in count if count[pair] >= min_frequency]
        if not frequent:
            break
        # Ties go to the lowest ids.
        best = min(frequent, key=lambda pair: (-weight[pair], pair))
        words = [merge(word, best, first_id + len(merges)) for word in words]
        merges.append((*best, weight[best]))
    return merges


def count_pairs(words: list[list[int]], amounts: list[int]) -> Counter[Pair]:
    totals: Counter[Pair] = Counter()
    for word, amount in zip(words, amounts, strict=True):
        for pair in pairwise(word):
            totals[pair] += amount
    return totals


def merge(word: list[int], pair: Pair, new: int) -> list[int]:
    """Replace the pair from left to right.

    >>> merge([7, 7, 7, 1], (7, 7), 9)
    [9, 7, 1]
    """
    merged: list[int] = []
    for token in word:
        if merged and (merged[-1], token) == pair:
            merged[-1] = new
        else:
            merged.append(token)
    return merged

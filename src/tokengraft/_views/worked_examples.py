"""What the chapters work out to explain a run. None of it changes the tokenizer."""

from collections.abc import Iterator

from tokengraft._learn import plain
from tokengraft._learn.pool import pool_words
from tokengraft._steps.counting import by_language
from tokengraft._steps.learning import Learner


def first_merges(counts: dict[str, int], limit: int) -> Iterator[tuple[str, str, int, list[str]]]:
    """Each merge of the plain loop on these words' letters: its pair, its count, and a word that it changed.

    >>> list(first_merges({"low": 5, "lot": 2, "slow": 2}, 2))
    [('l', 'o', 9, ['lo', 'w']), ('lo', 'w', 7, ['low'])]
    """
    tokens, amounts = sorted(set("".join(counts))), list(counts.values())
    ids = {letter: index for index, letter in enumerate(tokens)}
    words = [[ids[letter] for letter in word] for word in counts]
    for left, right, count in plain.learn_merges(words, amounts, amounts, len(tokens), limit, 1):
        words = [plain.merge(word, (left, right), len(tokens)) for word in words]
        example = next(word for word in words if len(tokens) in word)
        tokens.append(tokens[left] + tokens[right])
        yield tokens[left], tokens[right], count, [tokens[index] for index in example]


def likeliest_splits(word: str, scores: dict[str, float], limit: int) -> list[tuple[float, list[str]]]:
    """The best ways to spell a word from Unigram's tokens, each with the sum of its scores.

    >>> likeliest_splits("ab", {"a": -1.0, "b": -2.0, "ab": -2.5}, 5)
    [(-2.5, ['ab']), (-3.0, ['a', 'b'])]
    """
    best: list[list[tuple[float, list[str]]]] = [[(0.0, [])]]  # for each prefix
    for end in range(1, len(word) + 1):
        last = [(start, word[start:end]) for start in range(end) if word[start:end] in scores]
        splits = [(total + scores[x], [*before, x]) for start, x in last for total, before in best[start]]
        best.append(sorted(splits, reverse=True)[:limit])
    return best[-1]


def language_shares(learner: Learner) -> dict[str, tuple[float, float]]:
    """Each language's share of the characters in the text, and of the weight that ranks the candidates."""
    params, sizes = learner.blueprint.algorithm.params, {}
    weighing = params.equal_languages, params.damp_counts
    for language, words in by_language(learner.sources):
        pool = pool_words([(language, words)], learner.factors, *weighing, expected=len(words))
        sizes[language] = int(words.counts @ words.lengths()), pool.total(pool.factors)
    text, weight = (sum(size[column] for size in sizes.values()) or 1 for column in (0, 1))
    return {language: (size[0] / text, size[1] / weight) for language, size in sizes.items()}

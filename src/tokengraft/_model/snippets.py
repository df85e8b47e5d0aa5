"""Choosing the text to tune on, so that rare new tokens are seen too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import regex

from tokengraft._model.ngrams import Ngrams
from tokengraft._model.rows import RowMap
from tokengraft._tokenizer.by_word import rows_of
from tokengraft._tokenizer.rows import Rows

# A snippet's characters, a batch's tokens, and the share of the budget that goes to covering the new tokens.
_LANGUAGE_MODEL, _ENCODER = (240, 320, 0.1), (40, 384, 1.0)
_FEWEST_STEPS = 100  # an encoder's batches are smaller where its budget would give fewer
_COVER = 200  # the most snippets that are chosen for the sake of one token
_GROUP = 256  # snippets that are sorted by length, so that little is padding
_MOST_PASSES = 3  # over a text that is smaller than the budget


@dataclass(frozen=True)
class Snippets:
    batches: list[list[str]]
    tokens: list[int]  # in each batch
    seen: np.ndarray  # how often each new token occurs in them
    shares: np.ndarray  # its share of the tokens in all of the text that they were chosen from
    ids: list[int]  # every token that occurs in them
    ngrams: Ngrams | None  # of all of the text, for a language model


def cut(documents: Iterable[str], characters: int) -> list[str]:
    """
    >>> cut(["one two three", "一二三四五六七八九"], 8)
    ['one two', 'three', '一二三四五六七八', '九']
    """
    snippet = regex.compile(rf"(?s)\S.{{0,{characters - 1}}}(?<=\S)(?!\S)|\S{{1,{characters}}}")
    return [found for document in documents for found in snippet.findall(document)]


def choose(documents: Iterable[str], rows: RowMap, budget: int, generates: bool, seed: int) -> Snippets:
    """Take a snippet for whichever new token has been seen least, again and again, and then others at random.

    A language model also learns how common each token is, so most of its budget goes to the random ones. If
    there are new tokens, a snippet without one is left out, unless it holds text that an encoder has lost.
    """
    random, size = np.random.default_rng(seed), len(rows.pieces)
    characters, batch_tokens, covering = _LANGUAGE_MODEL if generates else _ENCODER
    if not generates:
        batch_tokens = min(batch_tokens, max(budget // _FEWEST_STEPS, characters))
    snippets = cut(documents, characters)
    snippets = [snippets[index] for index in random.permutation(len(snippets))]
    encoded, slots = rows_of(rows.new, snippets), np.full(len(rows.source), -1)
    slots[list(rows.pieces)] = np.arange(size)
    held = [line[line >= 0] for line in Rows(slots[encoded.ids], encoded.lengths).lines()]
    holders: list[list[int]] = [[] for _ in range(size)]
    for index, line in enumerate(held):
        for slot in line:
            holders[slot].append(index)
    total, seen, spent = np.array([len(x) for x in holders], int), np.zeros(size, int), 0
    chosen: dict[int, int] = {}  # a snippet's tokens

    def take(index: int, limit: float) -> None:
        nonlocal spent
        if index not in chosen and spent + encoded.lengths[index] <= limit:
            chosen[index] = length = int(encoded.lengths[index])
            np.add.at(seen, held[index], 1)
            spent += length

    for wanted in range(1, _COVER + 1):
        for slot in np.argsort(total, kind="stable"):
            if seen[slot] < wanted and holders[slot]:
                take(holders[slot].pop(), covering * budget)
    useful = [len(line) > 0 or not size for line in held] if generates else rows.changed(snippets)
    for index in np.flatnonzero(useful).tolist():
        take(index, budget)

    passes = min(budget // max(spent, 1), _MOST_PASSES)
    batches = [batch for _ in range(passes) for batch in _batches(chosen, batch_tokens, random)]
    return Snippets(
        [[snippets[index] for index in batch] for batch in batches],
        [sum(map(chosen.__getitem__, batch)) for batch in batches],
        seen,
        (total + 0.5) / (len(encoded.ids) + size),
        np.unique(encoded.ids[np.isin(np.arange(len(held)), list(chosen)).repeat(encoded.lengths)]).tolist(),
        Ngrams(encoded.ids, encoded.lengths) if generates and chosen else None,
    )


def _batches(lengths: dict[int, int], tokens: int, random: np.random.Generator) -> list[list[int]]:
    """Snippets of like length, with about this many tokens in each batch."""
    order, batches = random.permutation(list(lengths)).tolist(), []
    for first in range(0, len(order), _GROUP):
        group: list[list[int]] = [[]]
        for index in sorted(order[first : first + _GROUP], key=lengths.__getitem__):
            if group[-1] and (len(group[-1]) + 0.5) * lengths[index] > tokens:
                group.append([])
            group[-1].append(index)
        batches += [group[at] for at in random.permutation(len(group))]
    return batches


def with_words(documents: Sequence[str], words: dict[str, int], count: int, seed: int) -> list[str]:
    """Short lines of the documents, in which every other word is drawn from these counted ones.

    A trim keeps the words of its own text, so that text alone shows a model little of what has changed.

    >>> with_words(["a b c d"], {" x": 5}, 1, seed=0)
    ['a x c x']
    """
    random, lines = np.random.default_rng(seed), cut(documents, _ENCODER[0] // 2)
    if not (words and lines):
        return []
    chances = np.array([*words.values()]) ** 0.75  # so that rare words get their turn
    texts = [word.strip() for word in words]
    drawn = iter(random.choice(len(texts), count * _ENCODER[0] // 4, p=chances / chances.sum()).tolist())
    return [
        " ".join(texts[next(drawn)] if place % 2 else word for place, word in enumerate(lines[index].split()))
        for index in random.integers(len(lines), size=count)
    ]

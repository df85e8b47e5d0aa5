"""Choosing the text that the teacher reads. Phrases tell the most about each token, and lines add context."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from tokengraft._model.snippets import cut
from tokengraft._support.errors import InputError
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import encode

_PHRASE, _LINE = 9, 26  # their most tokens, as the teacher splits them
_PHRASE_SHARE = 0.57  # of the budget
_MOST_LINES = 80_000  # in all the languages
_FEWEST_TEXTS = 1000


@dataclass(frozen=True)
class Language:
    documents: list[str]  # running text, or else lines of words that were drawn by their counts
    words: list[str]  # of a language that has only a word list, the most frequent first


@dataclass(frozen=True)
class Texts:
    taught: list[str]  # what the teacher reads
    lines: list[str]  # more text, in groups of one language, on which only the rows' own vectors are compared


def choose(languages: dict[str, Language], teacher: LoadedTokenizer, budget: int, seed: int) -> Texts:
    """Each language gets an equal share of the budget, which counts the teacher's tokens."""
    random, share = np.random.default_rng(seed), budget / max(len(languages), 1)
    taught, lines, available = [], [], 0
    for language in languages.values():
        sample = [text[:200] for text in language.documents[:: len(language.documents) // 500 + 1]]
        characters = sum(map(len, sample)) / max(len(encode(teacher, sample).ids), 1)  # in a token
        phrases, own_lines = (
            random.permutation(np.array(sorted(set(cut(language.documents, length))), object)).tolist()
            for length in (max(round(tokens * characters), 2) for tokens in (_PHRASE, _LINE))
        )
        if language.words:
            taught.append(_within(language.words, teacher, share))
        else:
            taught.append(_within(phrases, teacher, _PHRASE_SHARE * share))
            taught.append(_within(own_lines, teacher, (1 - _PHRASE_SHARE) * share))
        lines += own_lines[: _MOST_LINES // len(languages)]
        available += len(language.words or phrases)
    mixed = list(dict.fromkeys(text for row in zip_longest(*taught) for text in row if text))
    if min(available, len(mixed)) < _FEWEST_TEXTS:
        if available < _FEWEST_TEXTS:
            cause = f"the text has {available:,}. Give more with --data: a few thousand lines of each language."
        else:
            cause = f"teacher_tokens={budget} has room for {len(mixed):,}. Raise it."
        raise InputError(f"Distilling needs at least {_FEWEST_TEXTS:,} different phrases or words, and {cause}")
    return Texts(mixed, lines)


def _within(texts: list[str], teacher: LoadedTokenizer, budget: float) -> list[str]:
    """The first texts. Each also costs the special tokens around it."""
    texts = texts[: int(budget)]
    lengths = encode(teacher, texts).lengths + sum(map(len, teacher.frame))
    return texts[: lengths.cumsum().searchsorted(budget)]

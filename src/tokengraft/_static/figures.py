"""Scoring a way to search: within a language, across languages, and by matching translations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokengraft._text.alignment import aligned_rows, parallel_languages
from tokengraft._text.languages import base_language
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import encode
from tokengraft._tokenizer.search import Bm25, Pairs, Questions, nearest

Search = Callable[[list[str], list[str]], list[list[int]]]  # the best passages for each query
_MOST_TEXTS, _FEWEST_TEXTS = 6000, 200  # lines or pairs in all the languages, and in each of many


@dataclass(frozen=True)
class Task:
    figure: str
    language: str  # of the queries
    questions: Questions


def tasks_of(lines: dict[str, list[str]], pairs: dict[str, Pairs]) -> list[Task]:
    """`lines` are parallel. Other languages are asked of English, or else of the first language."""
    pairs = {language: own[:: _step(len(own), len(pairs))] for language, own in pairs.items()}
    tasks = [Task("retrieval", language, Questions.of(own)) for language, own in pairs.items()]
    pivot, *others = pivot_first(parallel_languages({x: [pair[1] for pair in own] for x, own in pairs.items()}))
    for language in others:
        crossed = [(own[0], theirs[1]) for own, theirs in zip(pairs[language], pairs[pivot], strict=True)]
        tasks.append(Task("across", language, Questions.of(crossed)))
    rows, (pivot, *others) = aligned_rows(lines), pivot_first(list(lines))
    for language in others if len(rows) else ():
        crossed = [(lines[language][row], lines[pivot][row]) for row in rows[:: _step(len(rows), len(lines))]]
        tasks.append(Task("translations", language, Questions.of(crossed)))
    return tasks


def scores(tasks: Sequence[Task], search: Search) -> dict[str, dict[str, float]]:
    """By figure and language, out of 100: nDCG@10, or how many translations come first."""
    found: dict[str, dict[str, float]] = {}
    for task in tasks:
        asked = task.questions
        rankings = search(asked.queries, asked.passages)
        firsts = [bool(answers.intersection(x[:1])) for x, answers in zip(rankings, asked.answers, strict=True)]
        score = 100 * float(np.mean(firsts)) if task.figure == "translations" else asked.score(rankings)
        found.setdefault(task.figure, {})[task.language] = score
    return found


def by_vectors(vectors: Callable[[list[str]], Any]) -> Search:
    return lambda queries, passages: nearest(vectors(queries), vectors(passages))


def by_overlap(tokenizer: LoadedTokenizer) -> Search:
    def search(queries: list[str], passages: list[str]) -> list[list[int]]:
        return list(map(Bm25(encode(tokenizer, passages)).search, encode(tokenizer, queries).lines()))

    return search


def _step(count: int, languages: int) -> int:
    return -(-count // max(_MOST_TEXTS // languages, _FEWEST_TEXTS))


def pivot_first(languages: list[str]) -> list[str]:
    return sorted(languages, key=lambda language: base_language(language) != "en") or [""]

"""The retrieval alarm: does BM25 over token ids still find each query's passage?"""

import unicodedata
from collections.abc import Mapping
from itertools import product

import numpy as np
import regex

from tokengraft._analysis.metrics import Row
from tokengraft._support.progress import counting
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import encode
from tokengraft._tokenizer.search import Bm25, Pairs, Questions, ndcg

MEAN = "mean"  # the `language` of the rows that average the others
AS_TYPED, UNACCENTED = "as typed", "unaccented"
MAX_QUERIES = 5000  # for each language, spread evenly. Every passage is searched.
RESAMPLES = 1000
_ACCENTS = regex.compile(r"([\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")


def retrieval_rows(
    tokenizers: Mapping[str, LoadedTokenizer], pairs: dict[str, Pairs], reference: str
) -> list[Row]:
    """The rows of retrieval.csv: nDCG@10 in points out of 100, and its difference from the reference's."""
    searches = counting(list(product(tokenizers, pairs)), "Searching", "language")
    scores = {(name, language): query_scores(tokenizers[name], pairs[language]) for name, language in searches}
    rows = []
    for name, queries in product(tokenizers, (AS_TYPED, UNACCENTED)):
        own, theirs = ([scores[who, language][queries] for language in pairs] for who in (name, reference))
        for language, figures in zip([*pairs, MEAN], _compared(own, theirs), strict=True):
            labels = {"tokenizer": name, "language": language, "queries": queries, "reference": reference}
            rows.append(labels | figures)
    return rows


def query_scores(tokenizer: LoadedTokenizer, pairs: Pairs) -> dict[str, np.ndarray]:
    """Each distinct query's nDCG@10 among the distinct passages, as typed and unaccented."""
    questions = Questions.of(pairs)
    step, index = (len(questions.queries) - 1) // MAX_QUERIES + 1, Bm25(encode(tokenizer, questions.passages))
    queries, answers = questions.queries[::step], questions.answers[::step]

    def scores(texts: list[str]) -> np.ndarray:
        found = map(index.search, encode(tokenizer, texts).lines())
        return np.array([100 * ndcg(rows, relevant) for rows, relevant in zip(found, answers, strict=True)])

    plain, typed = list(map(unaccented, queries)), scores(queries)
    return {AS_TYPED: typed, UNACCENTED: typed if plain == queries else scores(plain)}


def unaccented(text: str) -> str:
    """The text as typed in a hurry. Marks that spell words stay.

    >>> unaccented("Crème brûlée, πού, мой, कुल")
    'Creme brulee, που, мой, कुल'
    """
    decomposed = unicodedata.normalize("NFD", text)
    stripped = _ACCENTS.sub(r"\1", decomposed)
    return text if stripped == decomposed else unicodedata.normalize("NFC", stripped)


def _compared(own: list[np.ndarray], reference: list[np.ndarray]) -> list[Row]:
    """Figures for each language and then for their mean, with a 95% interval from a paired bootstrap.

    Every language is resampled from the same seed, so translations of one query are drawn together.
    """
    rows = []
    for ours, theirs in zip(own, reference, strict=True):
        change = ours - theirs
        draws = np.random.default_rng(0).integers(len(change), size=(RESAMPLES, len(change)))
        rows.append((len(ours), ours.mean(), change.mean(), change[draws].mean(axis=1)))
    sizes, scores, differences, resampled = zip(*rows, strict=True)
    rows.append((sum(sizes), np.mean(scores), np.mean(differences), np.mean(resampled, axis=0)))
    return [
        {
            "query_count": size,
            "ndcg_at_10": float(score),
            "difference": float(difference),
            "difference_low": float(np.percentile(means, 2.5)),
            "difference_high": float(np.percentile(means, 97.5)),
        }
        for size, score, difference, means in rows
    ]

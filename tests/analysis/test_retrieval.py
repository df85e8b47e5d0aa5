import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tiny_tokenizers import saved, spelling_wordpiece, wordpiece

from tokengraft._analysis.analysis import analyse
from tokengraft._analysis.bundled import whole_sample
from tokengraft._analysis.retrieval import query_scores, retrieval_rows
from tokengraft._analysis.text import EvaluationText
from tokengraft._params import Params
from tokengraft._tokenizer.encoded import Encoded
from tokengraft._tokenizer.search import Bm25

IDS = st.lists(st.integers(0, 6), max_size=6)


def textbook_bm25(query, passage, passages):
    score, mean = 0.0, sum(map(len, passages)) / len(passages)
    for id in query:
        if count := passage.count(id):
            holders = sum(id in other for other in passages)
            rarity = math.log(1 + (len(passages) - holders + 0.5) / (holders + 0.5))
            score += rarity * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * len(passage) / mean))
    return score


@given(IDS, st.lists(IDS, min_size=1, max_size=25))
def test_the_index_finds_the_ten_best_of_the_textbook_formula(query, passages):
    flat = np.array([id for passage in passages for id in passage], np.int32)
    found = Bm25(Encoded(flat, np.array(list(map(len, passages))), 0)).search(np.array(query, np.int32))
    scores = [textbook_bm25(query, passage, passages) for passage in passages]
    assert [scores[row] for row in found] == pytest.approx(sorted(filter(None, scores), reverse=True)[:10])


def test_one_passage_answers_several_queries(tmp_path):
    tokenizer = saved(wordpiece("abcd"), tmp_path)
    pairs = [
        ("a", "a b"),
        ("b", "a b"),
        ("c", "c d d d"),
        ("d c", "c"),
        ("x", "c"),
        ("a d", "a b"),
        ("a d", "c d d d"),
    ]
    scores = query_scores(tokenizer, pairs)["as typed"]
    assert scores.tolist() == pytest.approx([100, 100, 100 / math.log2(3), 100 / math.log2(3), 0, 100])


@pytest.fixture
def accents(tmp_path):
    """Passages of one accented word each, and tokenizers that fold accents or keep them."""
    words = [f"{first}é{last}" for first in "bcdfg" for last in "klmnpr"]
    keeps = wordpiece(words, fold=False)
    folds = wordpiece([word.replace("é", "e") for word in words])
    return saved(folds, tmp_path), saved(keeps, tmp_path), {"fr": [(word, word) for word in words]}


def test_unaccented_queries_sound_the_alarm_against_the_first_baseline(accents):
    folds, keeps, pairs = accents
    analysis = analyse(
        {"merged": keeps}, Params(baselines=[str(folds.path)]), EvaluationText({"fr": ["bék"]}), pairs
    )
    (alarm,) = analysis.alarms("merged")
    assert (alarm["queries"], alarm["reference"], alarm["difference"]) == ("unaccented", folds.name, -100)
    assert analysis.alarms(folds.name) == []


def test_intervals_are_seeded_and_as_wide_as_the_normal_approximation(tmp_path):
    lines = whole_sample()["en"]
    pairs = [(f"{word} ({row})", line) for row, line in enumerate(lines) for word in line.split()]
    words = sorted({word.lower() for line in lines for word in line.split()})
    tokenizers = {
        "letters": saved(spelling_wordpiece(["en"]), tmp_path),
        "words": saved(wordpiece(words), tmp_path),
    }
    rows = retrieval_rows(tokenizers, {"en": pairs}, "letters")
    assert rows == retrieval_rows(tokenizers, {"en": pairs}, "letters")
    row = next(row for row in rows if row["tokenizer"] == "words")
    old, new = (query_scores(tokenizer, pairs)["as typed"] for tokenizer in tokenizers.values())
    assert row["difference"] == pytest.approx((new - old).mean())
    width = 2 * 1.96 * (new - old).std() / math.sqrt(len(new))
    assert row["difference_high"] - row["difference_low"] == pytest.approx(width, rel=0.15)

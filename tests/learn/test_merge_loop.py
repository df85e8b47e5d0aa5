"""The compiled merge loop against its plain twin."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokengraft._learn import plain
from tokengraft._learn.merge_loop import learn_merges
from tokengraft._learn.spelling import spell
from tokengraft._support.limits import MAX_TOKEN_LENGTH
from tokengraft._text.words import Words


def compiled(counts, weights=None, limit=1000, min_frequency=2, accept=None):
    ids = {ord(letter): index for index, letter in enumerate(sorted(set("".join(counts))))}
    words = Words.of(counts)
    spelling = spell(words, words.counts if weights is None else np.array(weights, np.int64), ids, ids)
    return learn_merges(spelling, len(ids), limit, min_frequency, accept).tolist()


def twin(counts, weights=None, limit=1000, min_frequency=2):
    letters = sorted(set("".join(counts)))
    words, amounts = [[letters.index(letter) for letter in word] for word in counts], list(counts.values())
    return plain.learn_merges(words, weights or amounts, amounts, len(letters), limit, min_frequency)


@settings(max_examples=300)
@given(
    st.dictionaries(st.text("aabé語", min_size=1, max_size=14), st.tuples(st.integers(1, 4), st.integers(1, 9))),
    st.integers(0, 40),
    st.integers(1, 4),
)
def test_it_equals_its_twin(words, limit, min_frequency):
    counts, weights = {word: count for word, (count, _) in words.items()}, [w for _, w in words.values()]
    found = compiled(counts, weights, limit, min_frequency)
    assert [tuple(merge[:3]) for merge in found] == twin(counts, weights, limit, min_frequency)


def test_it_equals_its_twin_when_the_heap_has_to_grow():
    draw = random.Random(1)
    counts = {"".join(draw.choices([chr(0x400 + n) for n in range(60)], k=30)): 1 for _ in range(60)}
    assert [tuple(merge[:3]) for merge in compiled(counts, limit=40, min_frequency=1)] == twin(counts, None, 40, 1)


def test_counts_have_64_bits():
    assert compiled({"ab": 2_000_000_000, "cd": 3_000_000_000})[0] == [2, 3, 3_000_000_000, 3_000_000_000]


def test_a_weight_ranks_a_pair_but_cannot_lift_it_over_min_frequency():
    assert [merge[:2] for merge in compiled({"ab": 1, "cd": 3, "ef": 2}, [100, 3, 50])] == [[4, 5], [2, 3]]


def test_overlapping_pairs_rank_twice_and_merge_once():
    assert compiled({"aaa": 5}, limit=1) == [[0, 0, 10, 5]]


def test_a_refused_pair_is_not_offered_again():
    offered = []
    found = compiled({"abc": 3, "ab": 1}, accept=lambda *pair: offered.append(pair) or pair != (0, 1))
    assert offered == [(0, 1), (1, 2), (0, 3)]
    assert [merge[:2] for merge in found] == [[1, 2], [0, 3]]


def test_a_huge_word_gives_tokens_of_bounded_length():
    lengths = [1]
    for left, right, *_ in compiled({"a" * 1_000_000: 2}):
        lengths.append(lengths[left] + lengths[right])
    assert max(lengths) == MAX_TOKEN_LENGTH


def test_weights_of_any_size_are_taken_in_order():
    counts, weights = dict.fromkeys(["ab", "cd", "ef", "gh", "ij"], 2), [1, 2**61, 0, 2**40, 2**40 + 1]
    assert [tuple(merge[:3]) for merge in compiled(counts, weights)] == twin(counts, weights)


@pytest.mark.parametrize("seed", range(6))
def test_it_equals_its_twin_when_pairs_occur_in_hundreds_of_places(seed):
    draw = random.Random(seed)
    words = ("".join(draw.choices("aaabbcd"[: 4 + seed % 4], k=draw.randint(1, 24))) for _ in range(1500))
    counts = {word: draw.randint(1, 3) for word in words}
    weights = [draw.choice([1, 2, 50, 65522]) for _ in counts]
    assert [tuple(merge[:3]) for merge in compiled(counts, weights, 40)] == twin(counts, weights, 40)

"""The compiled word table and trie against Python's dict."""

import random
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tokengraft._text.texts import Texts
from tokengraft._text.trie import MISSING, build_trie, descend
from tokengraft._text.word_table import WordTable
from tokengraft._text.words import Words

# Words that differ only in their length, or in one byte on either side of what a row holds.
WORD = st.builds(
    lambda size, at, byte: (b"\0" * at + byte + b"\0" * size)[:size],
    st.sampled_from([0, 1, 7, 8, 9, 15, 16, 17, 24, 25, 31, 32, 33, 70]),
    st.sampled_from([0, 7, 8, 15, 16, 23, 24, 31, 32, 69]),
    st.sampled_from([b"\0", b"a", b"b"]),
)


def check(batches):
    table, numbers, totals = WordTable(), {}, Counter()
    for words in batches:
        found = table.add(Words.from_bytes(words, np.arange(len(words))))
        assert found.tolist() == [numbers.setdefault(word, len(numbers)) for word in words]
        for count, word in enumerate(words):
            totals[word] += count
    assert list(zip(table.words().documents(), table.words().counts.tolist(), strict=True)) == list(totals.items())


@given(st.lists(st.lists(WORD, max_size=40), max_size=3))
def test_words_are_numbered_and_counted_as_a_dict_does(batches):
    check(batches)


def test_the_table_grows_for_many_words_and_for_long_ones():
    draw = random.Random(0)
    words = [bytes(draw.choices(b"ab", k=draw.choice([3, 12, 16, 20, 400]))) for _ in range(9000)]
    check([words[:5000], [b"a" * 500_000], words])


@given(st.lists(st.text("aé語", min_size=1, max_size=30), unique=True, max_size=8))
def test_a_trie_knows_its_tokens_and_their_longest_prefixes(tokens):
    trie, shorter = build_trie(tokens)
    for token, found in zip(tokens, shorter.tolist(), strict=True):
        prefixes = [other for other in tokens if token.startswith(other) and other != token]
        assert found == (tokens.index(max(prefixes, key=len)) if prefixes else MISSING)
        for text in (token, token[:-1], token + "a"):
            data = Texts.from_texts([text]).data
            assert descend(trie, data, 0, len(data))[1] == (tokens.index(text) if text in tokens else MISSING)

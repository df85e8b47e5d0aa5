from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import needs
from support.tiny_tokenizers import byte_bpe, character_bpe, sample_lines, saved, wordpiece

from tokengraft._analysis.partial_characters import completions
from tokengraft._analysis.reachability import unreachable
from tokengraft._text.profiles import QWEN35_REGEX
from tokengraft._tokenizer.by_word import word_encoder


def unreachable_tokens(loaded):
    """The search gives the same with our own encoder as with the library's."""
    ids = range(loaded.tokenizer.get_vocab_size())
    found = unreachable(loaded, ids)
    assert unreachable(loaded, ids, word_encoder(loaded.tokenizer)) == found
    return set(map(loaded.tokenizer.id_to_token, found))


def never_emitted(loaded, alphabet, longest):
    """By trying every short text."""
    texts = ["".join(text) for length in range(longest) for text in product(alphabet, repeat=length + 1)]
    emitted = {id for x in loaded.tokenizer.encode_batch_fast(texts, add_special_tokens=False) for id in x.ids}
    return {token for token, id in loaded.tokenizer.get_vocab().items() if id not in emitted}


def test_wordpiece_tokens_that_the_text_profile_rules_out(tmp_path):
    reachable = ["a", "ab", "##b", "##bc", "中", ",", "क", "##ा", "#"]
    ruled_out = ["A", "é", "a,", "##,", "##中", "中文", "##ु", "a b"]
    assert unreachable_tokens(saved(wordpiece(reachable + ruled_out), tmp_path)) == set(ruled_out)


@settings(max_examples=30)
@given(st.sets(st.tuples(st.sampled_from(["", "##"]), st.text("abA,", min_size=1, max_size=3)), max_size=12))
def test_wordpiece_agrees_with_trying_every_text(tmp_path, tokens):
    loaded = saved(wordpiece(["a", "b", "##a", "##b", *sorted(map("".join, tokens))]), tmp_path)
    expected = never_emitted(loaded, "ab", 9) & never_emitted(loaded, ",", 1) - {"[UNK]", "[CLS]", "[SEP]"}
    assert unreachable_tokens(loaded) == expected


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), max_size=10))
def test_character_bpe_agrees_with_trying_every_text(tmp_path, picks):
    tokens, merges = ["▁", "a", "b"], []
    for left, right in picks:
        pair = (tokens[left % len(tokens)], tokens[right % len(tokens)])
        if len("".join(pair)) <= 4 and "".join(pair) not in tokens:
            tokens.append("".join(pair))
            merges.append(pair)
    loaded = saved(character_bpe("▁ab", merges, extra=["bbbbb"]), tmp_path)
    learned = {*tokens, "bbbbb"}
    assert unreachable_tokens(loaded) & learned == never_emitted(loaded, " abx", 5) & learned


def test_a_fallback_byte_is_hidden_by_its_own_character(tmp_path):
    found = unreachable_tokens(saved(character_bpe("▁a", []), tmp_path))
    assert found == {f"<0x{byte:02X}>" for byte in [0x20, 0x61, 0xC0, 0xC1, *range(0xF5, 0x100)]}


@pytest.mark.parametrize("regex", [None, QWEN35_REGEX])
def test_byte_level_tokens_that_split_characters_are_reached(tmp_path, regex):
    loaded = saved(byte_bpe(sample_lines(["hi", "zh", "ru", "th", "ko", "en"]), 1200, regex), tmp_path)
    assert sum("\ufffd" in loaded.tokenizer.decode([id]) for id in range(256, 1200)) > 100
    assert unreachable(loaded, range(256, 1200)) == []


def test_a_merge_across_the_split_regex_is_unreachable(tmp_path):
    tokenizer = byte_bpe(["a1 a1 a1"], 257, regex=r"\S+")
    tokenizer.pre_tokenizer = byte_bpe(["a"], 256).pre_tokenizer
    assert unreachable(saved(tokenizer, tmp_path), [256]) == [256]


@given(st.text(min_size=1, max_size=4), st.integers(0, 15), st.integers(1, 16))
def test_any_slice_of_utf8_can_be_completed(text, start, length):
    data = text.encode()[start % len(text.encode()) :][:length]
    assert data in next(completions(data)).encode()


@pytest.mark.slow
def test_gpt2_reaches_all_but_the_bytes_that_utf8_never_uses():
    assert unreachable_tokens(needs.hub_tokenizer("openai-community/gpt2")) == set("ÀÁõö÷øùúûüýþÿ")

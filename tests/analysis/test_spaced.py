import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.tiny_tokenizers import saved, spelling_wordpiece, wordpiece
from tokenizers import Regex, Tokenizer, normalizers

from tokengraft._analysis.spaced import encode_lines
from tokengraft._params import Params
from tokengraft._text.profiles import named_profile
from tokengraft._tokenizer.by_word import word_encoder
from tokengraft._tokenizer.encoded import encode

# Marks, and characters that normalizers delete, expand, compose or turn into spaces.
AWKWARD = st.sampled_from(
    [*"   abe,Σİ中कुल한ガ\u0301\u0323\u3099\u1161\u00a8\ufdfa\ufb01\u200b\u00a0\x85\n\0", "[SEP]"]
)
LINES = st.lists(
    st.lists(AWKWARD | st.characters(codec="utf-8"), max_size=40).map("".join), min_size=1, max_size=6
)


@pytest.fixture(scope="module", params=["bert", "script_aware", "script_aware_cased"])
def loaded(request, tmp_path_factory):
    profile = named_profile(request.param, Params())
    spec = json.loads(spelling_wordpiece(["en", "hi", "ko"], ["ab", "##be", "中"]).to_str())
    spec |= {"normalizer": profile.normalizer, "pre_tokenizer": profile.saved_pre_tokenizer("abeकल")}
    return saved(Tokenizer.from_str(json.dumps(spec)), tmp_path_factory.mktemp("profile"))


@settings(max_examples=200)
@given(LINES)
@example([" ".join(f"a{number}é" for number in range(200)), "", "a7é a7é"])
def test_words_encoded_once_give_the_lines_own_tokens(loaded, lines):
    assert_as_the_library(loaded, lines)


def assert_as_the_library(loaded, lines):
    ours = encode_lines(loaded, word_encoder(loaded.tokenizer), lines)
    librarys = encode(loaded, lines, loaded.unknown_id)
    assert ours.ids.tolist() == librarys.ids.tolist()
    assert ours.lengths.tolist() == librarys.lengths.tolist()
    assert ours.lost_characters == librarys.lost_characters


@pytest.mark.parametrize("pattern", ["a b", r"a\sb", "^a", "a.b", "[^a]b", r"[\u0000-\u0040]", r"[\u0020]", "[ ]"])
def test_a_normalizer_that_can_see_spaces_gets_whole_lines(tmp_path, pattern):
    tokenizer = wordpiece("ab")
    tokenizer.normalizer = normalizers.Replace(Regex(pattern), "b")
    assert_as_the_library(saved(tokenizer, tmp_path), ["a b a  xb", "bx a b"])


def test_an_added_phrase_is_found_across_a_space(tmp_path):
    phrases = wordpiece("ab")
    phrases.add_special_tokens(["a x"])
    assert_as_the_library(saved(phrases, tmp_path), ["a x", "b x", "x a x"])

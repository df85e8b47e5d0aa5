"""Counting by other people's pipelines and regexes, against the library: the same words, counts and order."""

import json
import random
import unicodedata
from collections import Counter
from functools import cache

import pytest
from tokenizers import Regex, Tokenizer, models
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

from tests.support import needs
from tests.text.test_counting import TRICKY
from tokengraft._support.errors import InputError
from tokengraft._text.by_regex import DIALECTS
from tokengraft._text.profiles import LLAMA3_REGEX, QWEN2_REGEX, byte_level_with, profile_of
from tokengraft._text.splitting import count_words, library_words
from tokengraft._text.words import Words

# What makes or breaks a grapheme: prepended signs, conjuncts, joined emoji, and characters that fold.
GRAPHEMES = "ab   ▁\r\n\x01\xa0ª™©\u0600\u0d4e\u200d\u200c\u0301\u0344क\u0958\u094d\u093c\u0e33\u1100\u1161ㄱ🇩🏽`"
WORD_ENDS = "aa   \xa0\x01\u0301\u093e\u0600\u200c▁"
CASES = "aAbBsSlLǅʰ語\u0301''  ./\r\n12"


@cache
def charsmap():
    """SentencePiece's own NFKC table, which is what XLM-R and T5 carry."""
    sentencepiece = needs.module("sentencepiece")
    spec = needs.module("sentencepiece.sentencepiece_model_pb2").NormalizerSpec()
    spec.ParseFromString(sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec())
    return n.Precompiled(spec.precompiled_charsmap)


def spaces(content):
    return n.Replace(Regex(" {2,}"), content)


def byte_level(**settings):
    return p.ByteLevel(**{"add_prefix_space": False} | settings)


def split(regex, *how):
    return [p.Split(Regex(regex), *(how or ["isolated"])), byte_level(use_regex=False)]


PIPELINES = {
    "XLM-R": lambda: ([charsmap()], [p.WhitespaceSplit(), p.Metaspace()]),
    "Flan-T5": lambda: ([charsmap(), spaces(" ")], [p.Metaspace()]),
    "newly converted T5": lambda: ([n.Strip(left=False), charsmap(), spaces("▁")], [p.Metaspace()]),
    "ALBERT": lambda: (
        [n.Replace("``", '"'), n.NFKD(), n.StripAccents(), n.Lowercase(), charsmap()],
        [p.WhitespaceSplit(), p.Metaspace()],
    ),
    "Mistral": lambda: ([], [p.Metaspace(prepend_scheme="first", split=False)]),
    "NFKC": lambda: ([n.NFKC(), n.Strip(left=False), spaces(" ")], [p.Metaspace(prepend_scheme="first")]),
    "Gemma": lambda: ([n.Replace(" ", "▁")], [p.Split(" ", "merged_with_previous")]),
    "Qwen": lambda: ([n.NFC()], split(QWEN2_REGEX)),
    "OLMo 2": lambda: ([], split(LLAMA3_REGEX, "removed", True)),
    "NeoX": lambda: ([n.NFC()], [byte_level()]),
    "SmolLM": lambda: ([], [p.Digits(individual_digits=True), byte_level()]),
    "a space first": lambda: ([n.Strip()], [byte_level(add_prefix_space=True)]),
    "a space on each piece": lambda: ([], [p.Punctuation(), byte_level(add_prefix_space=True, use_regex=False)]),
    "no cut": lambda: ([n.Nmt(), n.Strip(right=False)], [byte_level(use_regex=False)]),
    "no mark first": lambda: (
        [n.NFKC()],
        [p.Split(" ", "merged_with_previous"), p.Metaspace(prepend_scheme="never")],
    ),
    "a mark on the first word": lambda: ([], [p.WhitespaceSplit(), p.Metaspace(prepend_scheme="first")]),
    "no pre-tokenizer": lambda: ([n.NFD(), n.Prepend("▁"), n.Replace(" ", "▁")], []),
    "BERT and digits": lambda: ([n.BertNormalizer()], [p.BertPreTokenizer(), p.Digits(individual_digits=True)]),
    "unknown steps": lambda: ([n.Replace(Regex(r"a\s+"), "")], [p.Whitespace(), p.Digits()]),
    "bytes, then more": lambda: ([], [byte_level(), p.Split("a", "isolated")]),
}


def pipeline(name):
    return profile_with(*PIPELINES[name]())


def profile_with(normalizers, pre_tokenizers):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer, tokenizer.pre_tokenizer = n.Sequence(normalizers), p.Sequence(pre_tokenizers)
    spec = json.loads(tokenizer.to_str())
    return profile_of(spec["normalizer"], spec["pre_tokenizer"])


def random_lines(count):
    draw = random.Random(0)
    alphabets = [TRICKY, GRAPHEMES, CASES, WORD_ENDS] * count
    return {"".join(draw.choices(alphabet, k=draw.randrange(14))): draw.choice([1, 3]) for alphabet in alphabets}


def assert_as_the_library(lines, profile):
    words_of, expected = library_words(profile), Counter()
    for line, count in lines.items():
        expected.update(words_of(line) * count)
    ours = count_words(Words.of(lines), profile).to_dict()
    if ours != expected:  # name one line, not thousands of words
        for line in lines:
            assert count_words(Words.of({line: 1}), profile).to_dict() == Counter(words_of(line)), ascii(line)
    assert list(ours.items()) == list(expected.items())


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_is_counted_as_the_library_does(name):
    for lines in (random_lines(1500), {}, {"": 1}, {"\x01": 2}):
        assert_as_the_library(lines, pipeline(name))


@pytest.mark.parametrize("regex", DIALECTS, ids=range(len(DIALECTS)))
def test_the_scanner_matches_each_regex_that_it_knows(regex):
    assert_as_the_library(random_lines(1500), profile_of(None, byte_level_with(regex)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["XLM-R", "newly converted T5", "Qwen", "SmolLM"])
def test_every_character_is_counted_as_the_library_does(name):
    characters = (chr(point) for point in range(0x1FC00) if unicodedata.category(chr(point)) not in ("Cs", "Co"))
    assert_as_the_library({f"ª{c}ª\u0301 e{c}{c}": 1 for c in characters}, pipeline(name))


def test_a_base_that_cuts_inside_a_character_is_refused():
    with pytest.raises(InputError, match=r"cuts inside a character of the text that starts 'है'"):
        count_words(Words.of({"है": 1}), profile_with([], [byte_level(), p.Digits()]))

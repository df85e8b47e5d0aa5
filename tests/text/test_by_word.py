"""Encoding each distinct word once, against the library: the same ids, or else the text is declined."""

import json
import random
from collections import Counter
from functools import cache

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from tests.support import needs
from tests.text.test_pretrained_pipelines import PIPELINES, pipeline, random_lines
from tokengraft._params import Params
from tokengraft._text.byte_level import BYTE_CHARACTERS, FALLBACK_BYTES
from tokengraft._text.profiles import named_profile
from tokengraft._text.texts import Texts
from tokengraft._tokenizer.by_word import MAX_TEXT_BYTES, word_encoder
from tokengraft._tokenizer.merging import MAX_SYMBOLS
from tokengraft._tokenizer.word_models import LONGEST_WORD

OURS = ["bert", "script_aware", "script_aware_cased", "sentencepiece", "gpt2", "qwen35", "llama3", "o200k"]
UNKNOWN_PIPELINES = {"NFKC", "a mark on the first word", "unknown steps", "bytes, then more"}


@cache
def lines():
    return [*random_lines(400), "", "ab" * 120, "aaaaaaa  aaa▁▁a", "x<unk>語<unk> <unk>", "##a a##b"]


def without_model(name):
    if name in PIPELINES:
        return pipeline(name).library()
    profile = named_profile(name, Params())
    spec = json.loads(profile.library().to_str()) | {"pre_tokenizer": profile.saved_pre_tokenizer("abeकल12")}
    return Tokenizer.from_str(json.dumps(spec))


def pieces_of(tokenizer):
    for line in lines()[:300]:
        line = tokenizer.normalizer.normalize_str(line) if tokenizer.normalizer else line
        yield from dict(tokenizer.pre_tokenizer.pre_tokenize_str(line)) if tokenizer.pre_tokenizer else [line]


def random_model(kind, pieces, draw):
    """Its tokens come from the pieces. Some characters are missing, and scores often tie."""
    counts = Counter("".join(pieces))
    letters = [letter for letter in counts if letter in "a▁" or letter in BYTE_CHARACTERS or draw.random() < 0.9]
    tokens = ["<unk>", *(FALLBACK_BYTES if "bytes" in kind else ()), *letters]
    parts = [piece[at : at + draw.randint(2, 4)] for piece in pieces for at in range(len(piece))]
    if kind == "wordpiece":
        tokens += [prefix + part for part in letters + draw.sample(parts, 200) for prefix in ("", "##")]
        vocab = {token: id for id, token in enumerate(dict.fromkeys(tokens))}
        return models.WordPiece(vocab, unk_token="<unk>", max_input_chars_per_word=draw.choice([5, 100]))
    if "unigram" in kind:
        unit = 0.1 if "inexact" in kind else 0.5
        scored = [(token, -unit * draw.randint(1, 6)) for token in tokens + draw.sample(parts, 200)]
        return models.Unigram(scored, 0, byte_fallback="bytes" in kind)
    merges, known = [], dict.fromkeys(tokens)
    for part in sorted(draw.sample(parts, 400), key=len):
        splits = [(part[:at], part[at:]) for at in range(1, len(part)) if {part[:at], part[at:]} <= known.keys()]
        merges += splits
        known |= dict.fromkeys([part] if splits or "whole" in kind else [])
    draw.shuffle(merges)
    settings = {"byte_fallback": "bytes" in kind, "ignore_merges": "whole" in kind, "unk_token": "<unk>"}
    return models.BPE({token: id for id, token in enumerate(known)}, merges, **settings)


def declined_after_checking(tokenizer, texts):
    rows, declined = word_encoder(tokenizer)(Texts.from_texts(texts))
    expected = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    for text, ours, theirs, skipped in zip(texts, rows.lines(), expected, declined, strict=True):
        assert skipped or ours.tolist() == theirs.ids, ascii(text)
    return [text for text, skipped in zip(texts, declined, strict=True) if skipped]


@pytest.mark.parametrize("name", [*OURS, *(name for name in PIPELINES if name not in UNKNOWN_PIPELINES)])
def test_each_model_behind_each_pipeline_gives_the_librarys_ids(name):
    tokenizer = without_model(name)
    pieces = list(pieces_of(tokenizer))
    for kind in ("wordpiece", "unigram", "inexact unigram with bytes", "bpe", "whole bpe with bytes"):
        tokenizer.model = random_model(kind, pieces, random.Random(name + kind))
        declined = declined_after_checking(tokenizer, lines())
        assert len(declined) <= (0.8 * len(lines()) if kind == "bpe" else 0)


@pytest.mark.parametrize("name", sorted(UNKNOWN_PIPELINES))
def test_a_pipeline_that_we_do_not_know_is_left_to_the_library(name):
    assert word_encoder(without_model(name)) is None


@pytest.mark.parametrize("settings", [{"dropout": 0.1}, {"end_of_word_suffix": "</w>"}])
def test_a_bpe_that_we_do_not_know_is_left_to_the_library(settings):
    assert word_encoder(Tokenizer(models.BPE(**settings))) is None


def test_a_repeated_merge_has_its_last_rank():
    vocab, merges = {"a": 0, "b": 1, "aa": 2, "ab": 3}, [("a", "a"), ("a", "b"), ("a", "a")]
    tokenizer = Tokenizer(models.BPE(vocab, merges))
    assert not declined_after_checking(tokenizer, ["aab", "aaaab", "ba"])


def test_a_wordpiece_with_no_later_tokens_knows_only_whole_words():
    tokenizer = Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1, "ab": 2}))
    assert not declined_after_checking(tokenizer, ["a", "ab", "aba", "b", ""])


def letters(alphabet="abc<>s"):
    vocab = [*alphabet, *(f"##{letter}" for letter in alphabet), "[UNK]"]
    tokenizer = Tokenizer(models.WordPiece({token: id for id, token in enumerate(vocab)}))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    return tokenizer


@pytest.mark.parametrize("pattern", ["a b", r"a\sb", "^a", "a.b", "[^a]b"])
def test_a_normalizer_that_can_see_spaces_gets_whole_lines(pattern):
    tokenizer = letters()
    tokenizer.normalizer = normalizers.Replace(Regex(pattern), "")
    assert not declined_after_checking(tokenizer, ["a b a b", "ca bc", " b"])


def test_only_texts_with_an_added_token_are_declined():
    tokenizer = letters()
    tokenizer.add_special_tokens(["<s>"])
    tokenizer.add_tokens([AddedToken("Á b", normalized=True), AddedToken("Cc", normalized=False)])
    texts = ["a<s>", "<S>", "", "ca B", "a  b", "aCc", "cc", "a" * 20_000, "a " * 9000]
    assert declined_after_checking(tokenizer, texts) == ["a<s>", "ca B", "aCc"]
    tokenizer.encode_special_tokens = True
    assert declined_after_checking(tokenizer, texts) == ["ca B", "aCc"]
    assert declined_after_checking(tokenizer, []) == declined_after_checking(tokenizer, [""]) == []


@pytest.mark.parametrize(
    ("kind", "longest"), [("unigram", LONGEST_WORD - 3), ("whole bpe with bytes", MAX_SYMBOLS - 1)]
)
def test_a_huge_word_or_text_is_declined_and_its_neighbours_are_not(kind, longest):
    tokenizer = without_model("XLM-R")
    tokenizer.model = random_model(kind, list(pieces_of(tokenizer)), random.Random(0))
    texts = ["a b", "a" * longest, "a" * (longest + 1), "b a"]  # each gets a ▁
    assert declined_after_checking(tokenizer, texts) == [texts[2]]
    rows, declined = word_encoder(tokenizer)(Texts.from_texts(["a b", "a " * MAX_TEXT_BYTES, "b a"]))
    assert declined.tolist() == [False, True, False]
    assert rows.lines()[2].tolist() == tokenizer.encode("b a").ids


HUB = ["openai-community/gpt2", "google-bert/bert-base-multilingual-cased", "FacebookAI/xlm-roberta-base"]
HUB += ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*HUB, "mistral-raw", "mistral-v3", "neox-olmo", "phi3-mini", "qwen3", "tekken"])
def test_real_tokenizers_give_the_librarys_ids_on_real_text(name):
    from tokengraft._corpus import read_texts

    tokenizer = needs.hub_tokenizer(name if name in HUB else str(needs.shared_tokenizer(name))).tokenizer
    languages = read_texts(str(needs.shared_data() / "eval"), Params(), None).values()
    texts = [line for language in languages for line in language[::15]]
    assert len(declined_after_checking(tokenizer, texts)) < 0.02 * len(texts)
    declined_after_checking(tokenizer, lines())

import itertools
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import needs
from support.oracles import stock_v1, stock_wordpiece
from support.text import made_up_lines, write_lines
from support.trained import pieces, raw, saved, tokens_of
from tokenizers import Tokenizer

from tokengraft import InputError
from tokengraft._algorithms.blueprint import blueprint_for
from tokengraft._learn.pool import pool_words
from tokengraft._params import load_params
from tokengraft._text.splitting import count_lines
from tokengraft._tokenizer.vocabulary import joined, unmerged

OTHERS = [*made_up_lines("de"), *made_up_lines("hi"), *made_up_lines("ru")]


def learned(lines, size, **settings):
    blueprint = blueprint_for(load_params(None, {"text_profile": "bert", **settings}))
    pool = pool_words([("xx", count_lines(lines, blueprint.algorithm.profile))], {})
    algorithm, given = blueprint.algorithm, blueprint.given
    found = algorithm.learn(given, lambda: pool, size - 5)
    return list(joined(given, algorithm.candidates(given, found, size - 5)).tokens)


def at_nearest_size(train, recipe, name="vocab_size", **settings):
    with pytest.raises(InputError) as refusal:
        train(recipe, **settings)
    size = int(re.search(rf"est {name} that [\w ]+ is ([\d,]*\d)", str(refusal.value))[1].replace(",", ""))
    return size, train(recipe, **settings | {name: size})


def test_v1_equals_the_oracle(train):
    assert tokens_of(train("bekko-v1")) == stock_v1(made_up_lines("en"), OTHERS, 500, 1500)


@settings(max_examples=60)
@given(st.lists(st.text("aabcÉ語#. ", max_size=25), max_size=12), st.integers(5, 60))
def test_learning_equals_the_oracle_on_any_text(lines, size):
    assert learned(lines, size) == stock_wordpiece(lines, size)


def test_a_cut_letter_is_deleted_and_its_neighbours_join():
    lines = ["axb axb ayb aab bab zab ab"]
    assert learned(lines, 30, limit_alphabet=2) == stock_wordpiece(lines, 30, limit_alphabet=2)
    assert learned(["axb ayb"], 30, limit_alphabet=2)[5:] == ["a", "b", "##b", "ab"]


def test_a_tie_at_the_alphabet_cut_keeps_the_lower_code_point():
    assert learned(["c b a a"], 30, limit_alphabet=2)[5:] == ["a", "b"]


def test_ties_have_one_result():
    assert {tuple(learned(["ab ac ad ae af ag"] * 2, 21)[-3:]) for _ in range(20)} == {("ab", "ac", "ad")}


def test_script_balance_equals_repeating_the_files(train, tmp_path):
    texts = {language: made_up_lines(language) for language in ("en", "de", "fr", "it", "ru", "ta")}
    run = train("bekko-v1", data=write_lines(tmp_path / "data", texts), script_balanced=True, vocab_size=1100)
    repeated = [*texts["de"], *texts["fr"], *texts["it"], *3 * texts["ru"], *3 * texts["ta"]]
    assert tokens_of(run) == stock_v1(texts["en"], repeated, 500, 1100)


@pytest.mark.parametrize("recipe", ["bekko-v1", "balanced", "hindi-bpe"])
def test_a_refused_size_names_the_nearest_that_works(train, recipe):
    too_small = {"bekko-v1": 501, "balanced": 701, "hindi-bpe": 300}[recipe]
    for asked, past in ((too_small, -1), (100_000, 1)):
        size, run = at_nearest_size(train, recipe, vocab_size=asked)
        assert len(tokens_of(run)) == size
        with pytest.raises(InputError):
            train(recipe, vocab_size=size + past)


def test_a_refused_core_size_names_the_nearest_that_works(train):
    size, run = at_nearest_size(train, "bekko-v1", "english_core_size", english_core_size=10)
    assert len(saved(run, "english-core-vocab.json")) == size


def test_balanced_loses_nothing_but_an_unseen_character(train, tmp_path):
    data = write_lines(tmp_path / "data", {"de": ["ab ab"], "th": ["กา กา"], "ru": ["да да"]})
    _, run = at_nearest_size(train, "balanced", data=data, english_core_size=None)
    for text in ("ba", "ก" * 300, "Қазақ тілі әдемі", "x-1, [y]^\\"):
        assert "[UNK]" not in pieces(run, text)
    assert pieces(run, "ab👍ab") == ["ab", "[UNK]", "ab"]
    assert pieces(run, "é") == pieces(run, unicodedata.normalize("NFD", "é")) == ["e"]


def test_an_alphabet_of_more_ranges_than_one_regex_class_holds_loads():
    letters = [chr(point) for point in range(0x20000, 0x20000 + 24_000, 2)]
    blueprint = blueprint_for(load_params(None, {"split_han": False}))
    vocabulary = joined(blueprint.given, unmerged([*letters, *(f"##{letter}" for letter in letters)]))
    tokenizer = blueprint.algorithm.tokenizer(vocabulary)
    assert tokenizer.encode(letters[0] + letters[-1], add_special_tokens=False).tokens[1] == f"##{letters[-1]}"


def tokens_in(run, language):
    return sum(len(encoding) for encoding in raw(run).encode_batch(made_up_lines(language, 200, seed=2)))


def test_selection_beats_the_first_candidates(train):
    plain, selected = train("balanced", candidate_factor=1), train("balanced")
    assert sum(tokens_in(selected, code) - tokens_in(plain, code) for code in ("en", "de", "hi", "ru")) < 0


def test_a_weight_moves_tokens_to_its_language(train):
    usual, weighted = train("balanced"), train("balanced", language_weights={"ru": 8})
    assert tokens_in(weighted, "ru") < tokens_in(usual, "ru")
    assert tokens_in(weighted, "de") > tokens_in(usual, "de")
    with pytest.raises(InputError, match="names fr"):
        train("balanced", language_weights={"fr": 2})


def test_fairness_moves_tokens_to_the_language_that_pays_most(train, dev):
    level, fair = train("balanced", dev_data=dev, fairness=0), train("balanced", dev_data=dev, fairness=1)
    dearest = max(("de", "hi", "ru"), key=lambda code: tokens_in(level, code))
    assert tokens_in(fair, dearest) < tokens_in(level, dearest)


def test_dev_text_that_is_not_parallel_leaves_fairness_to_the_stand_in(train, tmp_path):
    dev = write_lines(
        tmp_path / "dev", {code: made_up_lines(code, 60, n) for n, code in enumerate(("de", "ru"), 5)}
    )
    facts = train("balanced", dev_data=dev).additions().facts
    assert facts["stand_in"] and "hi" in facts["shares"]
    with pytest.raises(InputError, match="other text"):
        train("balanced", dev_data=dev, eval_data=dev)


@pytest.mark.parametrize("recipe", ["bekko-v1", "balanced", "hindi-bpe", "kazakh-bpe"])
def test_both_loaders_agree(train, recipe):
    run = train(recipe, special_tokens=["<turn>"], reserved_tokens=2)
    auto, own = needs.module("transformers").AutoTokenizer.from_pretrained(run.tokenizer_path), raw(run)
    texts = ["Der Hund, the DOG.", "कुल [MASK] é👍 <turn>да<reserved_1>", " two  spaces\n", "<s></s><|endoftext|>"]
    for first, second in itertools.product(texts, [None, texts[1]]):
        theirs, ours = auto(first, second, return_special_tokens_mask=True), own.encode(first, second)
        assert theirs["input_ids"] == ours.ids
        assert theirs["special_tokens_mask"] == ours.special_tokens_mask
        assert theirs.get("token_type_ids") == (ours.type_ids if "bpe" not in recipe else None)
        assert auto.decode(ours.ids, skip_special_tokens=True, clean_up_tokenization_spaces=False) == own.decode(
            ours.ids
        )
    assert set(auto.all_special_tokens) == {token.content for token in own.get_added_tokens_decoder().values()}
    assert len(auto) == own.get_vocab_size() == run.params.vocab_size


def test_v1_saves_its_templates_and_truncation(train):
    run = train("bekko-v1")
    pair = raw(run).encode("a [MASK]", "b")
    assert (pair.tokens, pair.type_ids) == (["[CLS]", "a", "[MASK]", "[SEP]", "b", "[SEP]"], [0, 0, 0, 0, 1, 1])
    assert len(raw(run).encode("a " * 600)) == 512
    assert saved(run, "tokenizer_config.json")["tokenizer_class"] == "BertTokenizerFast"
    assert (run.tokenizer_path / "vocab.txt").read_text().split("\n")[:-1] == tokens_of(run)


def test_balanced_loads_in_model2vec_with_no_truncation(train, tmp_path):
    numpy, model2vec = needs.module("numpy"), needs.module("model2vec")
    tokenizer = raw(train("balanced"))
    assert tokenizer.truncation is None
    vectors = numpy.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 8)).astype("float32")
    model2vec.StaticModel(vectors, Tokenizer.from_str(tokenizer.to_str())).save_pretrained(tmp_path / "static")
    model, text = model2vec.StaticModel.from_pretrained(tmp_path / "static"), "the " * 700 + "hund " * 700
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    assert len(ids) >= 1400
    assert numpy.allclose(model.encode(text, max_length=None), vectors[ids].mean(axis=0), atol=1e-4)

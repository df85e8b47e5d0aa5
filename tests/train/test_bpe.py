import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import needs
from support.oracles import stock_bpe_merges
from support.text import made_up_lines, write_lines
from support.trained import ids_of, pieces, raw, saved, tokens_of

from tokengraft import InputError

EVERYTHING = [line for language in ("de", "en", "hi", "ru") for line in made_up_lines(language)]
DEV = made_up_lines("hi", 60, seed=1)


def compression(run, lines):
    return sum(map(len, lines)) / sum(map(len, ids_of(raw(run), lines)))


def test_character_merges_equal_the_stock_trainers(train):
    block = map(chr, range(0x900, 0x980))
    assert saved(train("hindi-bpe"))["model"]["merges"] == stock_bpe_merges(
        made_up_lines("hi"), 1000, "sentencepiece", block
    )


@pytest.mark.parametrize("profile", ["qwen35", "gpt2"])
def test_byte_merges_equal_the_stock_trainers_with_whitespace_intact(train, tmp_path, profile):
    documents = [f"{a}\n\n    {b}  \t{a}\r\n" for a, b in zip(EVERYTHING[::2], EVERYTHING[1::2], strict=True)]
    (tmp_path / "kk.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
    run = train("kazakh-bpe", data=tmp_path / "kk.jsonl", text_profile=profile)
    assert saved(run)["model"]["merges"] == stock_bpe_merges(documents, 1500, profile)


@pytest.mark.parametrize("recipe", ["hindi-bpe", "kazakh-bpe"])
def test_any_text_decodes_back(train, recipe):
    tokenizer = raw(train(recipe))
    characters = st.characters(codec="utf-8", exclude_characters="▁" if recipe == "hindi-bpe" else "")

    @settings(max_examples=200)
    @given(st.text(characters | st.sampled_from(" \n\tहैक")))
    def round_trips(text):
        assert tokenizer.decode(tokenizer.encode(text).ids) == text

    round_trips()


def test_a_merge_with_a_lone_mark_is_saved_as_a_pair(train, tmp_path):
    run = train("hindi-bpe", data=write_lines(tmp_path / "data", {"hi": ["है है हम"]}), vocab_size=390)
    assert saved(run)["model"]["merges"] == [["▁", "ह"], ["▁ह", "ै"]]
    assert pieces(run, "है") == ["▁है"]


def test_text_that_spells_a_reserved_token_does_not_become_it(train, tmp_path):
    data = write_lines(tmp_path / "data", {"hi": [f"{letter}<s> {letter}<0x4a>" for letter in "abcdef"]})
    run = train("hindi-bpe", data=data, vocab_size=406)
    assert not {"<s>", "<0x4a>"} & {left + right for left, right in saved(run)["model"]["merges"]}
    assert raw(run).decode(raw(run).encode("z<0x4a>").ids) == "z<0x4a>"


def test_the_history_records_the_compression_of_each_size(train):
    record = saved(train("hindi-bpe"), "bpe_model.json")
    assert [step["pair"] for step in record["merge_history"]] == record["merges"]
    assert record["base_vocab_stats"]["size"] + record["training_stats"]["learned_tokens"] == len(record["vocab"])
    lines = made_up_lines("hi")
    characters = sum(len(f"▁{line}") for line in lines)
    smaller = characters / sum(map(len, ids_of(raw(train("hindi-bpe", vocab_size=800)), lines)))
    assert record["merge_history"][-201]["compression"] == pytest.approx(smaller, abs=1e-6)


def test_a_target_gets_the_smallest_vocabulary_that_reaches_it(train, dev):
    run = train("hindi-bpe", dev_data=dev, target_compression=1.9)
    size = len(tokens_of(run))
    assert compression(train("hindi-bpe", vocab_size=size - 1), DEV) < 1.9 <= compression(run, DEV)
    assert saved(run, "bpe_model.json")["training_stats"]["target_reached"]


def test_a_target_out_of_reach_reports_the_best_ratio(train, dev):
    run = train("hindi-bpe", dev_data=dev, target_compression=50, vocab_size=100_000)
    stats = saved(run, "bpe_model.json")["training_stats"]
    assert stats["target_reached"] is False
    assert stats["dev_compression"] == pytest.approx(compression(run, DEV))


def test_unused_tokens_are_replaced_by_used_ones(train, dev):
    plain, adapted = train("hindi-bpe"), train("hindi-bpe", dev_data=dev, min_token_uses=1)
    assert len(tokens_of(adapted)) == 1000
    replaced = set(tokens_of(plain)) - set(tokens_of(adapted))
    assert saved(adapted, "bpe_model.json")["training_stats"]["tokens_replaced"] == len(replaced) > 0
    assert compression(adapted, DEV) > compression(plain, DEV)


@pytest.mark.parametrize("recipe", ["hindi-bpe", "kazakh-bpe"])
def test_additions_continue_the_merges_of_a_trained_core(train, recipe):
    run = train(recipe, core_language="en", english_core_size=600, languages=["en", "hi"])
    tokenizer = raw(run)
    assert all(
        [piece.value for piece in tokenizer.model.tokenize(token)] == [token] for token in tokens_of(run)[600:]
    )
    assert tokens_of(run)[:600] == saved(run, "english-core-vocab.json")


def test_a_chat_turn_has_one_id_for_each_marker(train):
    template = "{% for m in messages %}<start_of_turn>{{ m.role }}\n{{ m.content }}<end_of_turn>\n{% endfor %}"
    run = train("hindi-bpe", special_tokens="<start_of_turn>", eos_token="<end_of_turn>", chat_template=template)
    auto = needs.module("transformers").AutoTokenizer.from_pretrained(run.tokenizer_path)
    ids = auto.apply_chat_template([{"role": "user", "content": "hello"}])["input_ids"]
    assert ids[0] == auto.convert_tokens_to_ids("<start_of_turn>") == 3
    assert ids.count(auto.eos_token_id) == 1
    assert auto.eos_token == "<end_of_turn>"


def test_a_parameter_of_another_algorithm_is_refused(train, dev):
    with pytest.raises(InputError, match="tune BPE"):
        train("balanced", dev_data=dev, target_compression=3)

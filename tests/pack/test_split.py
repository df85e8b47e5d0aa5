"""A document and its copies are on one side, and all text is written. The oracle is the decoded dataset."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import needs
from support.packing import (
    blocks,
    documents_of,
    ended_by,
    family_tokenizer,
    save_family,
    sentences,
    write_documents,
)

from tokengraft._pack import pack, shards
from tokengraft._pack.split import choose_buckets
from tokengraft._params import load_params
from tokengraft._tokenizer import load_tokenizer

FORMATS = [{}, {"packing": "best_fit"}, {"pack_format": "flat"}, {"pack_format": "megatron"}]


@pytest.fixture
def packed(tmp_path):
    def run(sources, **settings):
        for name, documents in sources.items():
            write_documents(tmp_path / "text" / f"{name}.jsonl", documents)
        params = load_params(None, {"data": tmp_path / "text", "cache_dir": tmp_path / "cache"} | settings)
        return pack(load_tokenizer(save_family("gpt2", tmp_path / "gpt2")), params, tmp_path / "packed")

    return run


def texts_of(report, split):
    if report.unit == "block":
        ids = np.concatenate(blocks(report.folder, split, "labels"))
    else:
        ids = np.fromfile(next(report.folder.glob(f"{split[:3]}*.bin")), np.uint16)
    return family_tokenizer("gpt2").decode_batch(ended_by(0, ids[ids >= 0]))


@pytest.mark.parametrize("settings", FORMATS)
def test_copies_are_on_one_side(packed, settings, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 1000)
    lines = sentences("en", 200)
    report = packed({"en/a": lines * 2, "en/b": lines[::-1]}, block_size=128, **settings)
    train, validation = texts_of(report, "train"), texts_of(report, "validation")
    assert validation and set(train).isdisjoint(validation)
    assert Counter(train + validation) == Counter(lines * 3)


@pytest.mark.parametrize("settings", FORMATS[:2])
def test_a_long_document_is_on_one_side(packed, settings):
    report = packed(
        {"en": [f"{word} " * 500 for word in ["the", "an", "ing", "st", "ou", "re"]]}, block_size=32, **settings
    )
    train, validation = (
        Counter(np.concatenate(blocks(report.folder, x)).tolist()) for x in report.facts["splits"]
    )
    assert len([id for id, count in validation.items() if count > 400]) >= 1
    assert not [id for id, count in validation.items() if count > 400 and train[id] > 400]
    if settings:
        assert sum(len(ids) for ids, _ in documents_of(report.folder)) == report.facts["tokens"]


@pytest.mark.parametrize("settings", FORMATS)
def test_no_source_is_lost_and_the_card_counts_what_was_written(packed, settings):
    sources = {"en": sentences("en", 100), "yo": ["one line"], "zu": sentences("de", 10)}
    report = packed(sources, block_size=2000, validation_share=0.5, **settings)
    train, validation = texts_of(report, "train"), texts_of(report, "validation")
    card = (report.folder / "README.md").read_text()
    for name, lines in sources.items():
        assert set(lines) & set(train) and set(lines) <= {*train, *validation}
        tokens = sum(len(encoding.ids) + 1 for encoding in family_tokenizer("gpt2").encode_batch(lines))
        assert f"| `{name}` | {len(lines)} | {len(''.join(lines).encode()):,} | {tokens:,} |" in card


@pytest.mark.parametrize("settings", FORMATS)
def test_copies_of_one_document_all_stay_in_the_train_split(packed, settings):
    report = packed({"en": [" ".join(sentences("en", 50))] * 3}, block_size=8, **settings)
    assert report.facts["split_tokens"] == {"train": report.facts["tokens"]}
    assert "There is no validation split" in str(report)


def test_the_bulk_of_the_text_is_never_held_out(packed):
    documents = [" ".join(sentences("en", 50)), "the"]
    for seed in range(6):
        assert texts_of(packed({"en": documents}, seed=seed), "validation") == ["the"]


@given(st.lists(st.integers(1, 50), min_size=2, max_size=200), st.floats(0.0001, 0.999))
def test_the_share_is_filled_as_far_as_whole_buckets_allow(sizes, share):
    tokens = np.array(sizes)
    held_out = choose_buckets(tokens, {0}, share)
    room = max(share * tokens.sum(), min(sizes[1:])) - tokens[held_out].sum()
    assert held_out.any() and not held_out[0]
    assert room >= 0 and (tokens[1:][~held_out[1:]] > room).all()


@pytest.mark.slow
@pytest.mark.parametrize("packing", ["concatenate", "best_fit"])
def test_the_manuals_trl_example_trains_on_whole_blocks(packed, packing, tmp_path, monkeypatch, trl):
    needs.module("torch"), needs.module("accelerate")
    from datasets import load_dataset
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    monkeypatch.syspath_prepend(trl)
    monkeypatch.chdir(tmp_path)
    folder = packed({"en": sentences("en", 200)}, packing=packing).folder
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=700, n_positions=2048, n_embd=8, n_layer=1, n_head=1, attn_pdrop=0)
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=family_tokenizer("gpt2"), eos_token="<|endoftext|>")
    names = {"model": model, "tokenizer": tokenizer, "dataset": load_dataset(str(folder), cache_dir="datasets")}
    [code] = re.findall("```py\n(from trl.*?)```", (needs.REPO / "book" / "pack.md").read_text(), re.DOTALL)
    exec(code, names)
    trainer = names["trainer"]
    assert trainer.state.global_step > 0
    [batch] = trainer.get_train_dataloader()
    assert batch["input_ids"].shape[1] == max(map(len, blocks(folder, "train"))) > 2000
    for row, block in zip(sorted(batch["input_ids"].tolist()), sorted(blocks(folder, "train")), strict=True):
        assert row[: len(block)] == block


@pytest.fixture(scope="module")
def trl(tmp_path_factory):
    return needs.package_files("trl==1.20.0", tmp_path_factory.mktemp("trl"))

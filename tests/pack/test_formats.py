import os
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import needs
from support.packing import (
    FAMILIES,
    blocks,
    documents_of,
    ended_by,
    family_tokenizer,
    files,
    save_family,
    sentences,
    write_documents,
)

from tokengraft._pack import pack, shards, stream
from tokengraft._pack.blocks import best_fit
from tokengraft._params import load_params
from tokengraft._support.errors import InputError
from tokengraft._tokenizer import load_tokenizer
from tokengraft._tokenizer.by_word import WordEncoder

DOCUMENTS = sentences("en", 200) + sentences("kk", 100)
READ_MEGATRON = """
import sys
from megatron.core.datasets.indexed_dataset import IndexedDataset
for prefix in sys.argv[1:]:
    dataset = IndexedDataset(prefix)
    assert dataset.document_indices.tolist() == list(range(len(dataset) + 1))
    print([dataset[at].tolist() for at in range(len(dataset))])
"""


@pytest.fixture
def packed(tmp_path):
    def run(documents=DOCUMENTS, family="gpt2", out="out", tokenizer=None, **settings):
        for number, start in enumerate(range(0, len(documents), 130)):
            write_documents(tmp_path / "text" / "en" / f"{number}.jsonl", documents[start : start + 130])
        params = load_params(None, {"data": tmp_path / "text", "cache_dir": tmp_path / "cache"} | settings)
        return pack(tokenizer or load_tokenizer(save_family(family, tmp_path / family)), params, tmp_path / out)

    return run


@pytest.fixture(scope="module")
def expected():
    return [[*encoding.ids, 0] for encoding in family_tokenizer("gpt2").encode_batch(DOCUMENTS)]


@given(st.lists(st.integers(1, 12), max_size=60))
def test_best_fit_is_the_textbook_method(sizes):
    loads = []
    for size in sorted(sizes, reverse=True):
        fullest = max((load for load in loads if load + size <= 12), default=None)
        if fullest is None:
            loads.append(size)
        else:
            loads[loads.index(fullest)] += size
    placed = best_fit(np.array(sizes, np.int64), 12)
    assert sorted(np.bincount(placed, sizes).tolist()) == sorted(loads)
    assert list(dict.fromkeys(placed.tolist())) == list(range(len(loads)))


def test_best_fit_cuts_only_what_is_longer_than_a_block(packed, expected, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 1000)
    monkeypatch.setattr(shards, "_GROUP_TOKENS", 300)
    report = packed(packing="best_fit", block_size=32)
    pieces = [ids[start : start + 32] for ids in expected for start in range(0, len(ids), 32)]
    assert sorted(documents_of(report.folder)) == sorted((ids, ids) for ids in pieces)
    assert max(map(len, blocks(report.folder, "train"))) == 32
    assert report.facts["split_documents"] == sum(len(ids) > 32 for ids in expected) > 0
    assert report.facts["splits"] == {x: len(blocks(report.folder, x)) for x in ("train", "validation")}


def test_a_flat_array_opens_as_in_nanogpt(packed, expected):
    folder = packed(pack_format="flat", shuffle=False).folder
    train, held = (np.memmap(folder / name, dtype=np.uint16, mode="r") for name in ("train.bin", "val.bin"))
    held = ended_by(0, held)
    assert sum(map(len, held)) / sum(map(len, expected)) == pytest.approx(0.05, abs=0.002)
    assert held == [ids for ids in expected if ids in held]
    assert train.tolist() == [id for ids in expected if ids not in held for id in ids]


@pytest.mark.slow
def test_megatron_reads_both_widths(packed, expected, tmp_path):
    needs.module("torch")
    narrow = packed(pack_format="megatron", out="narrow")
    large = needs.hub_tokenizer("FacebookAI/xlm-roberta-base")
    wide = packed(pack_format="megatron", out="wide", tokenizer=large, validation_share=0)
    assert (narrow.facts["dtype"], wide.facts["dtype"]) == ("uint16", "int32")
    package = needs.package_files("megatron-core==0.16.1", tmp_path / "megatron")
    prefixes = [narrow.folder / "train", narrow.folder / "validation", wide.folder / "train"]
    env = os.environ | {"PYTHONPATH": str(package)}
    done = subprocess.run(
        [sys.executable, "-c", READ_MEGATRON, *prefixes], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    train, held, other = map(yaml.safe_load, done.stdout.splitlines()[-3:])
    assert len(held) == narrow.facts["splits"]["validation"] > 0
    assert sorted(train) == sorted(ids for ids in expected if ids not in held)
    wanted = [[*x.ids, 2] for x in large.tokenizer.encode_batch(DOCUMENTS, add_special_tokens=False)]
    assert sorted(other) == sorted(wanted)


def test_another_format_replaces_the_last_and_no_file_of_the_users(packed, tmp_path):
    packed()
    (tmp_path / "out" / "val.bin").write_text("mine")
    with pytest.raises(InputError, match=r"val\.bin exists"):
        packed(pack_format="flat")
    kept = {"README.md", "packing.json", "val.bin", "train.bin", "train.idx", "validation.bin", "validation.idx"}
    assert set(files(packed(pack_format="megatron").folder)) == kept


def test_one_document_goes_whole_to_the_train_split(packed, expected):
    report = packed(DOCUMENTS[:1], pack_format="flat")
    assert np.fromfile(report.folder / "train.bin", np.uint16).tolist() == expected[0]
    assert "no validation split" in str(report)


@pytest.mark.parametrize("settings", [{}, {"packing": "best_fit"}, {"pack_format": "megatron"}])
def test_the_bytes_depend_on_neither_workers_nor_encoder(packed, settings, monkeypatch):
    alone = files(packed(workers=1, block_size=64, **settings).folder)
    monkeypatch.setattr(stream, "_BY_WORD_BYTES", 0)
    monkeypatch.setattr(stream, "_TASK_BYTES", 1000)
    assert files(packed(workers=3, block_size=64, **settings).folder) == alone


@pytest.mark.parametrize("family", FAMILIES)
def test_by_word_gives_the_librarys_blocks(packed, family, monkeypatch, capsys):
    odd = ["a <turn> b</s>[SEP]<|endoftext|>", "  漢字 👍\r\n", "x" * 5000, " ".join(sentences("de", 500))]
    documents = random.Random(0).sample(DOCUMENTS + odd, len(DOCUMENTS + odd))
    wanted = blocks(packed(documents, family, block_size=7).folder, "train")
    monkeypatch.setattr(stream, "_BY_WORD_BYTES", 0)
    assert blocks(packed(documents, family, block_size=7).folder, "train") == wanted
    assert "disagree" not in capsys.readouterr().err


def test_a_wrong_sample_hands_all_to_the_library(packed, monkeypatch, capsys):
    def wrong(self, texts, right=WordEncoder.__call__):
        rows, declined = right(self, texts)
        return replace(rows, ids=rows.ids[::-1].copy()), declined

    monkeypatch.setattr(stream, "_BY_WORD_BYTES", 0)
    wanted = files(packed(block_size=64).folder)
    monkeypatch.setattr(WordEncoder, "__call__", wrong)
    monkeypatch.setattr(stream, "_VERSION", 0)
    assert files(packed(block_size=64).folder) == wanted
    assert "disagree" in capsys.readouterr().err


def test_the_card_names_the_licence_and_links_the_tokenizer(packed):
    report = packed(tokenizer=needs.hub_tokenizer("openai-community/gpt2"), dataset_license="cc-by-4.0")
    card = (report.folder / "README.md").read_text()
    assert yaml.safe_load(card.split("---")[1])["license"] == "cc-by-4.0"
    assert "/openai-community/gpt2)" in card
    assert "in 300 chunks" in card

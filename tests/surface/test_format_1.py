"""What format 1 stored must open whole in every later version. The text in format-1/ is model-written."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import needs
from support.cli import tokengraft as command
from support.trained import saved, tokens_of

import tokengraft
from tokengraft._commands.verify import verify
from tokengraft.notebook import measure, open_run


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "stored")


@pytest.mark.parametrize("name", ["wordpiece", "balanced", "bpe", "extended"])
def test_a_run_verifies_and_repeats_from_its_cache(stored, name):
    assert "Verified" in verify(stored / name)
    again = tokengraft.train(stored / name / "params.yml", out=stored / "again")
    assert "store" not in again._folder.inputs.cache.computed
    for path in (stored / name / "tokenizer").glob("*.json"):
        old, new = json.loads(path.read_bytes()), saved(again, path.name)
        assert set(old) <= set(new)
    assert (
        saved(again, "manifest.json")["tokenizer_sha256"]
        == json.loads((stored / name / "tokenizer" / "manifest.json").read_bytes())["tokenizer_sha256"]
    )


def test_stored_text_is_counted_again_for_another_profile(stored):
    run = tokengraft.train(stored / "bpe" / "params.yml", text_profile="gpt2", out=stored / "bpe")
    assert "count" in run._folder.inputs.cache.computed
    assert "store" not in run._folder.inputs.cache.computed


def test_an_edit_is_still_there(stored):
    before = (stored / "edited" / "tokenizer" / "vocab.txt").read_text().splitlines()
    run = open_run({"out": stored / "edited"})
    run.save_tokenizer(run.core(), run.additions())
    assert run.manifest()["edited_stages"] == ["extension"]
    assert tokens_of(run) == before


def test_the_figures_keep_their_columns(stored):
    def columns():
        return (stored / "balanced/analysis/metrics.csv").read_text().splitlines()[0].split(",")

    before = columns()
    measure(open_run({"out": stored / "balanced"}))
    assert "unk_char_share" in before and set(before) <= set(columns())


def test_packing_again_replaces_the_dataset_and_adds_the_tokens_that_it_dropped(stored):
    def read():
        table = pq.read_table(stored / "packed/data")
        labels = Counter(id for block in table["labels"].to_pylist() for id in block if id != -100)
        return json.loads((stored / "packed/packing.json").read_bytes()), labels

    old, old_ids = read()
    flags = ["--data", stored / "text", "--out", stored / "packed", "--set", "block_size=32"]
    command("pack", stored / "bpe", *flags, "--cache-dir", stored / "cache")
    new, new_ids = read()
    assert all(old[key] == new[key] for key in ("tokenizer_sha256", "documents", "bytes", "tokens"))
    assert old_ids <= new_ids and (new_ids - old_ids).total() == old["dropped_tokens"] == 17


def test_an_extension_still_grows_embeddings(stored):
    assert tokengraft.grow_embeddings(np.ones((300, 2)), stored / "extended").tolist() == [[1, 1]] * 310


def test_packed_data_loads(stored):
    dataset = needs.module("datasets").load_dataset(str(stored / "packed"), cache_dir=str(stored / "datasets"))
    assert {len(block) for split in ("train", "validation") for block in dataset[split]["input_ids"]} == {32}

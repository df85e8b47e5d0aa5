"""Stored runs must open whole: format 1 as commit 4c44af5 wrote it, and format 2. Never regenerate their folders.

The text in them is model-written.
"""

import json
import shutil
from pathlib import Path

import pytest
from support import needs
from support.books import snapshot
from support.trained import tokens_of

import tokengraft
from tokengraft.notebook import open_run

RUNS = ["edited", "llm", "extended", "trimmed"]


@pytest.fixture(params=["format-1-second-release", "format-2"])
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored")


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_fresh_as_it_stands(stored, name):
    before = snapshot(stored / name)
    assert "Verified" in tokengraft.verify(stored / name)
    run = open_run({"out": stored / name})
    assert len(run.vocabulary()) == run.manifest()["vocab_size_actual"] == len(run.core()) + len(run.additions())
    assert snapshot(stored / name) == before


@pytest.mark.parametrize("name", RUNS)
def test_a_run_repeats_from_its_stored_text(stored, name):
    again = tokengraft.train(stored / name, out=stored / "again")
    assert "store" not in again._folder.inputs.cache.computed
    assert again.manifest()["tokenizer_sha256"] == tokengraft.load(stored / name).manifest()["tokenizer_sha256"]


def test_a_changed_parameter_rebuilds_only_what_reads_it(stored):
    core = snapshot(stored / "edited" / "core")
    run = open_run({"out": stored / "edited", "vocab_size": 315})
    assert run.manifest()["vocab_size_requested"] == 315
    assert set(run.params.drop_tokens).isdisjoint(tokens_of(run)) and run.params.drop_tokens
    assert snapshot(stored / "edited" / "core") == core


@pytest.mark.parametrize("stored", ["format-1-second-release"], indirect=True)
def test_a_run_whose_tokenizer_was_behind_its_parameters_is_still_behind(stored):
    with pytest.raises(tokengraft.RunError, match="FAILED"):
        tokengraft.verify(stored / "behind")
    fresh = tokengraft.train(stored / "behind", out=stored / "fresh").manifest()["tokenizer_sha256"]
    assert tokengraft.load(stored / "behind").manifest()["tokenizer_sha256"] != fresh
    assert open_run({"out": stored / "behind"}).manifest()["tokenizer_sha256"] == fresh


def test_the_saved_figures_are_read_and_not_measured_again(stored):
    shutil.rmtree(stored / "text")
    shutil.rmtree(stored / "cache")
    assert set(tokengraft.load(stored / "edited").metrics().tokenizer) == {"core", "merged"}


def test_packed_data_loads(stored):
    folder = stored / "llm" / "packed"
    dataset = needs.module("datasets").load_dataset(str(folder), cache_dir=str(stored / "datasets"))
    facts = json.loads((folder / "packing.json").read_bytes())
    assert {len(block) for block in dataset["train"]["input_ids"]} == {facts["block_size"]}

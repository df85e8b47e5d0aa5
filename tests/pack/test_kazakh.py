"""From real text to a model's first steps, through the command."""

import gzip
import math
from itertools import chain

import pytest
from support import needs
from support.cli import tokengraft
from support.packing import blocks
from tokenizers import Tokenizer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, text = tmp_path_factory.mktemp("kazakh"), needs.shared_data() / "kazakh" / "train"
    tokengraft("train", "kazakh-bpe", "--data", text, "--out", folder / "run")
    tokengraft("pack", folder / "run", "--data", text, "--out", folder / "packed")
    return folder


def test_the_corpus_decodes_back_to_its_source(folder):
    source = gzip.decompress((needs.shared_data() / "kazakh" / "train" / "kk.txt.gz").read_bytes()).decode()
    lines = [line for line in source.split("\n") if line.strip()]
    tokenizer = Tokenizer.from_file(str(folder / "run" / "tokenizer" / "tokenizer.json"))

    def decoded(split):
        ids = [id for id in chain.from_iterable(blocks(folder / "packed", split, "labels")) if id != -100]
        return tokenizer.decode(ids, skip_special_tokens=False).split("<|endoftext|>")[:-1]

    held_out = set(decoded("validation"))
    assert sorted(decoded("validation")) == sorted(line for line in lines if line in held_out)
    assert sorted(decoded("train")) == sorted(line for line in lines if line not in held_out)


def test_a_tiny_model_learns_from_it(folder):
    needs.module("torch"), needs.module("accelerate")
    from datasets import load_dataset
    from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

    set_seed(0)
    text = needs.shared_data() / "kazakh" / "train"
    tokengraft("pack", folder / "run", "--data", text, "--out", folder / "short", "--set", "block_size=128")
    dataset = load_dataset(str(folder / "short"), cache_dir=str(folder / "datasets"))
    sizes = {"vocab_size": 32_000, "n_positions": 128, "n_embd": 16, "n_layer": 1, "n_head": 1}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    arguments = TrainingArguments(
        str(folder / "model"),
        max_steps=8,
        learning_rate=0.02,
        per_device_train_batch_size=2,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
    )
    trainer = Trainer(model, arguments, train_dataset=dataset["train"], eval_dataset=dataset["validation"].take(1))
    assert trainer.train().global_step == 8
    assert trainer.evaluate()["eval_loss"] < math.log(32_000) - 0.1  # better than guessing

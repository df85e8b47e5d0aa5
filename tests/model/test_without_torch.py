"""Writing a model and refusing one, with torch made impossible to import."""

import json
import shutil
import sys
import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import models
from support.tiny_tokenizers import byte_bpe, saved

import tokengraft
from tokengraft._model.report import Adaptation
from tokengraft._model.rows import RowMap
from tokengraft._model.tensors import Tensor
from tokengraft._tokenizer import load_tokenizer

END = 700  # the id of the base's last token, <|endoftext|>


@pytest.fixture(autouse=True)
def _no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


@pytest.fixture(scope="module")
def runs(corpus, tmp_path_factory):
    models.save_tokenizer("gpt2", (folder := tmp_path_factory.mktemp("runs")) / "base")
    for job in ("extend", "trim"):
        models.train(job, folder / "base", corpus, folder / job)
    return folder


@pytest.fixture
def model(runs, tmp_path):
    def save(rows=END + 1, tensors=None, **config):
        folder = shutil.copytree(runs / "base", tmp_path / "model", dirs_exist_ok=True)
        matrix = np.random.default_rng(0).normal(size=(rows, 6)).astype(np.float16)
        save_file(
            {"wte.weight": matrix, "h.0.steps": np.arange(5)} | (tensors or {}), folder / "model.safetensors"
        )
        (folder / "config.json").write_text(json.dumps({"model_type": "gpt2", "vocab_size": rows} | config))
        return folder

    return save


def adapt(run, folder, **parameters):
    return tokengraft.adapt(run, model=folder, out=folder.parent / "out", **{"tune_tokens": 0} | parameters)


@pytest.mark.parametrize("rows", [END, END + 1, 768])
def test_new_rows_start_from_their_pieces_whether_the_matrix_is_short_or_padded(rows, runs, model):
    bias = np.arange(rows, dtype=np.float32)[None]
    adapted = adapt(runs / "extend", folder := model(rows, {"final_logits_bias": bias}))
    old, new = load_file(folder / "model.safetensors"), load_file(adapted.folder / "model.safetensors")
    assert (new["wte.weight"].shape, new["final_logits_bias"].shape) == ((END + 41, 6), (1, END + 41))
    assert (new["wte.weight"][:END] == old["wte.weight"][:END]).all() and (new["h.0.steps"] == np.arange(5)).all()
    base = load_tokenizer(folder).tokenizer
    for token in json.loads((runs / "extend" / "tokenizer" / "new_token_pieces.json").read_bytes())["tokens"]:
        lengths = [len(base.id_to_token(id).lstrip("Ġ")) or 1 for id in token["pieces"]]
        assert new["final_logits_bias"][0, token["id"]] == pytest.approx(
            np.average(token["pieces"], weights=lengths)
        )
    assert "not measured" in str(adapted) and "'model' extra" in str(adapted) and "tune_tokens" in str(adapted)
    assert ("had no rows" in str(adapted)) == (rows == END)


def test_a_model_folder_names_no_path(runs, model, corpus, tmp_path):
    adapted = adapt(runs / "extend", model(), eval_data=corpus)
    files = [path.read_bytes() for path in adapted.folder.iterdir()]
    assert not [folder for folder in (tmp_path, runs, corpus) if any(bytes(folder) in file for file in files)]
    assert (adapted.record["model"], adapted.record["measured_on"]) == ("base", "the evaluation text")


def test_grow_embeddings_fills_the_rows_that_the_last_added_tokens_lack(runs):
    with pytest.warns(UserWarning, match="no rows for the base's last 1 added"):
        grown = tokengraft.grow_embeddings(np.ones((END, 3)), runs / "extend")
    assert grown.shape == (END + 41, 3) and (grown == 1).all()


def test_ids_in_the_configs_follow_their_tokens(runs, model):
    old, new = load_tokenizer(runs / "base").ids, load_tokenizer(runs / "trim").ids
    gone, end = min(id for token, id in old.items() if token not in new), new["<|endoftext|>"]
    folder = model(eos_token_id=END, text_config={"bos_token_id": END, "pad_token_id": -1}, n_layer=END)
    (folder / "generation_config.json").write_text(
        json.dumps({"eos_token_id": [gone, END], "bad_words_ids": [[END], [gone, END]]})
    )
    out = adapt(runs / "trim", folder).folder
    assert json.loads((out / "generation_config.json").read_text()) == {
        "eos_token_id": [end],
        "bad_words_ids": [[end]],
    }
    config = json.loads((out / "config.json").read_text())
    assert (config["vocab_size"], config["eos_token_id"], config["n_layer"]) == (len(new), end, END) and end != END
    assert config["text_config"] == {"bos_token_id": end, "pad_token_id": -1}
    with pytest.raises(tokengraft.InputError, match=r"forced_bos_token_id.*lacks"):
        adapt(runs / "trim", model(forced_bos_token_id=gone))


def test_ids_in_a_later_step_follow_their_tokens_and_pickled_heads_stay(runs, model):
    (step := (folder := model()) / "1_LogitScore").mkdir()
    (folder / "modules.json").write_text(json.dumps([{"path": x, "type": "a.Step"} for x in ("", step.name)]))
    (step / "config.json").write_text(json.dumps({"true_token_id": END, "false_token_id": 65}))
    (folder / "sparse_linear.pt").write_bytes(b"never opened")
    out, old, new = adapt(runs / "trim", folder).folder, load_tokenizer(folder), load_tokenizer(runs / "trim")
    ids = json.loads((out / step.name / "config.json").read_text()).values()
    assert [new.tokens[id] for id in ids] == [old.tokens[END], old.tokens[65]]
    assert (out / "sparse_linear.pt").read_bytes() == b"never opened"


def test_per_layer_embeddings_follow_and_grow_embeddings_has_the_same_formula(runs, model):
    name, table = "model.embed_tokens_per_layer.weight", np.random.default_rng(1).random((END + 1, 4), np.float32)
    out = adapt(runs / "extend", model(tensors={name: table}, vocab_size_per_layer_input=END + 1)).folder
    assert np.allclose(
        load_file(out / "model.safetensors")[name], tokengraft.grow_embeddings(table, runs / "extend")
    )
    assert json.loads((out / "config.json").read_text())["vocab_size_per_layer_input"] == END + 41


def test_memory_does_not_grow_with_the_other_tensors(runs, model):
    folder = model(tensors={f"h.{layer}.weight": np.ones((2**21, 2), np.float32) for layer in range(4)})
    tracemalloc.start()
    adapt(runs / "extend", folder)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 2**24


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: (x() / "model.safetensors").rename(x.folder / "pytorch_model.bin"), "Pickled weights"),
        (lambda x: (x() / "model.safetensors").write_bytes(b"version https://git-lfs"), "not a whole safetensors"),
        (lambda x: (x() / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda x: byte_bpe(models.RUSSIAN, 600).save(str(x() / "tokenizer.json")), "does not belong"),
        (lambda x: x(rows=600), "600 rows for the 700 tokens"),
        (lambda x: x(tensors={"extra.table": np.ones((3, END + 1))}), "extra.table seems to have a row"),
        (lambda x: save_file({"x": np.ones(3)}, x() / "model.safetensors"), "layout .* is not known"),
        (lambda x: x(quantization_config={}), "quantized"),
        (lambda x: x(is_encoder_decoder=True, num_mel_bins=80), "reads audio"),
        (lambda x: (x() / "config.json").rename(x.folder / "adapter_config.json"), "PEFT adapter"),
        (lambda x: (x() / "modules.json").write_text('[{"path": "", "type": "models.Router"}]'), "is a Router"),
    ],
)
def test_a_model_that_cannot_be_adapted_is_refused(spoil, message, runs, model, tmp_path):
    model.folder = tmp_path / "model"
    spoil(model)
    with pytest.raises(tokengraft.InputError, match=message):
        adapt(runs / "extend", model.folder)
    assert not (tmp_path / "out").exists()


def test_a_request_that_cannot_be_met_is_refused(runs, model, tmp_path):
    folder = model()
    for parameters, message in (
        ({"tune_tokens": "auto"}, "(?s)'model' extra.*tune_tokens=0"),
        ({"new_tokens": 5}, "as it stands"),
    ):
        with pytest.raises(tokengraft.InputError, match=message):
            adapt(runs / "extend", folder, **parameters)
    for out, message in ((folder, "lies in the model's"), (runs / "base", "did not write it")):
        with pytest.raises(tokengraft.InputError, match=message):
            tokengraft.adapt(runs / "extend", model=folder, out=out, tune_tokens=0)


@pytest.mark.parametrize("old", ["bert", "xlm-r", "gpt2", "llama"])
@pytest.mark.parametrize("new", ["bert", "gpt2", "llama"])
def test_rows_spell_the_same_letters_in_any_pair_of_notations(old, new, tmp_path):
    old, new = (
        saved(models.tiny_tokenizer(x)[0] if x != "gpt2" else byte_bpe(models.LINES, size), tmp_path)
        for x, size in ((old, 500), (new, 800))
    )
    rows = RowMap(old, new, len(old.tokens))

    def letters(tokenizer, ids):
        return b"".join(tokenizer.spelling.utf8(id, tokenizer.tokens[id]) for id in ids).replace(b" ", b"")

    for encoding in new.tokenizer.encode_batch(models.ENGLISH[:30], add_special_tokens=False):
        ids = [x for id in encoding.ids for x in rows.pieces.get(id, [rows.source[id]])]
        assert letters(old, ids) == letters(new, encoding.ids)
    the = [x.tokenizer.encode("in the", add_special_tokens=False).ids[-1] for x in (old, new)]
    assert rows.source[the[1]] == the[0]


def test_bfloat16_rounds_to_the_nearest_and_a_tie_to_even(tmp_path):
    tensor = Tensor(tmp_path, "x", "BF16", (4,), 0, 8)
    floats = np.array([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -2.5])
    assert tensor.to_floats(tensor.to_stored(floats)).tolist() == [1, 1 + 2**-6, 1 + 2**-7, -2.5]


@pytest.mark.parametrize(
    ("figures", "said"),
    [
        ({"base_bits_per_byte": 1.58, "bits_per_byte": 2.48}, "1.57 times the bits per byte"),
        ({"cosine": 0.94}, "mean cosine of 0.940"),
        ({"cosine": 1, "base_ndcg_at_10": 80, "ndcg_at_10": 78}, "fell by 2.0 points"),
        ({"cosine": 1, "lost_characters": 10**6}, "unknown token"),
        ({"cosine": 0.993, "changed_cosine": 0.95}, "split differently have a mean cosine of 0.950"),
        ({"cosine": 0.995}, None),
    ],
)
def test_the_verdict_says_when_the_model_got_worse(figures, said, runs, model):
    record = adapt(runs / "extend", model()).record
    report = Adaptation(runs, record | {"not_measured": None, "languages": [record["languages"][1] | figures]})
    assert ("got worse in Russian" in report.verdict()) == bool(said) == ("tune_tokens" in str(report))
    assert (said or "stay close") in report.verdict()


def test_no_folder_is_written_that_auto_tokenizer_would_load_with_other_ids(runs, model):
    with pytest.raises(tokengraft.InputError, match="would give other ids"):
        adapt(runs / "extend", folder := model(model_type="qwen2"))
    assert not (folder.parent / "out" / "tokenizer.json").exists()

"""Tiny models in GGUF and ONNX, and the book of a run that ships one. tests/manual has real ones."""

import json
import re
import shlex
import shutil
import subprocess
from zipfile import ZipFile

import numpy as np
import pytest
from support import models, needs
from support.cli import tokengraft as command

import tokengraft
from tokengraft._book import downloads
from tokengraft._ship import to_gguf

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shipping")]


def adapted(layout, base, run, folder):
    return tokengraft.adapt(run(layout, "extend"), model=base(layout), out=folder, tune_tokens=0).folder


def test_gguf_is_kept_only_if_llama_cpp_writes_what_transformers_does(base, run, tmp_path, monkeypatch):
    needs.program("convert_hf_to_gguf.py")
    made, model = run("gpt2", "extend"), adapted("gpt2", base, run, tmp_path / "model")
    (tmp_path / "Modelfile").write_text("The user's own.")
    report = tokengraft.export(made, format="gguf", model=model, out=tmp_path / "tiny.gguf")
    assert [file.name for file in report.files] == ["tiny.gguf", "tiny.Modelfile", "tiny.gguf.meta.json"]
    assert (
        "are those of transformers" in report.verdict and (tmp_path / "Modelfile").read_text() == "The user's own."
    )
    monkeypatch.setattr(to_gguf, "_generated", lambda path, prompt: prompt.encode() + b"\x07\x07")
    with pytest.raises(tokengraft.RunError, match="does not write what transformers does"):
        tokengraft.export(made, format="gguf", model=model, out=tmp_path / "other" / "tiny.gguf")
    assert not list(tmp_path.glob("other/*"))


def test_what_a_runtime_cannot_run_is_refused_by_name(base, run, tmp_path, monkeypatch):
    def refusal(layout, format, model):
        with pytest.raises(tokengraft.InputError) as error:
            tokengraft.export(run(layout, "extend"), format=format, model=model, out=tmp_path / "out")
        assert not (tmp_path / "out").exists()
        return str(error.value)

    needs.program("convert_hf_to_gguf.py")
    writer, reader = (adapted(layout, base, run, tmp_path / layout) for layout in ("gpt2", "bert"))
    assert "GPT2LMHeadModel" in refusal("gpt2", "onnx", writer)
    assert "BertForMaskedLM" in refusal("bert", "gguf", reader)
    assert "another tokenizer" in refusal("gpt2", "gguf", base("gpt2"))
    assert "Give --model" in refusal("bert", "onnx", None)
    config = json.loads((writer / "config.json").read_text()) | {"architectures": ["OwnForCausalLM"]}
    (writer / "config.json").write_text(json.dumps(config))
    assert "does not know the architecture OwnForCausalLM" in refusal("gpt2", "gguf", writer)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "git clone" in refusal("gpt2", "gguf", writer)


def test_one_recipe_goes_from_a_model_and_text_to_onnx_and_a_book(corpus, tmp_path, monkeypatch):
    library, runtime = needs.module("transformers"), needs.module("onnxruntime")
    size = models.save_tokenizer("bert", base := tmp_path / "secret-base")[0].get_vocab_size()
    layers = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    library.BertForSequenceClassification(library.BertConfig(vocab_size=size, **layers)).save_pretrained(base)
    settings = [f"--set={x}" for x in (f"model={base}", "keep_tokens=500", "exports=onnx", "tune_tokens=0")]
    printed = command(
        "run", "trim", "--data", corpus / "train", "--out", run := tmp_path / "run", *settings
    ).stdout
    assert "of the labels agree" in printed and "Verified in onnxruntime" in printed

    with ZipFile(run / "book" / "downloads" / "shipped.zip") as archive:
        assert not [name for name in archive.namelist() if b"secret-base" in archive.read(name)]
        archive.extractall(tmp_path)
    inputs = library.AutoTokenizer.from_pretrained(tmp_path / "shipped")(models.ENGLISH[:5], padding=True)
    model, torch = library.AutoModelForSequenceClassification.from_pretrained(run / "model"), needs.module("torch")
    wanted = model(**{name: torch.tensor(rows) for name, rows in inputs.items()}).logits.detach()
    for name, error in (("model.onnx", 1e-5), ("model_quantized.onnx", 5e-3)):
        session = runtime.InferenceSession(tmp_path / "shipped" / "onnx" / name)
        assert np.allclose(session.run(["logits"], dict(inputs))[0], wanted, atol=error)

    # A model that is too large for the site comes with a command, which needs only the site and the base.
    monkeypatch.setattr(downloads, "_MOST_BYTES", 0)
    page = tokengraft.book(run).with_name("08_model.html").read_text(encoding="utf-8")
    assert not (run / "book" / "downloads" / "model.zip").exists()
    shutil.unpack_archive(run / "book" / "downloads" / "trim-tokenizer.zip", reader := tmp_path / "reader")
    words = shlex.split(
        re.search("tokengraft (adapt trim-tokenizer [^<]*)", page)[1].replace("path/to/base", str(base))
    )
    command(*words, cwd=reader)
    assert not subprocess.run(["cmp", *(x / "model" / "model.safetensors" for x in (reader, run))]).returncode

"""Writing a tokenizer into a copy of a tiny model that llama.cpp runs."""

import subprocess

import numpy as np
import pytest
from support import exports, needs

from tokengraft._export import export
from tokengraft._support.errors import InputError

WIDTH = 32


def tiny_model(path, rows, favourite=0):
    """A one-layer Llama with a stand-in vocabulary. Whatever the prompt, it predicts the id `favourite`."""
    gguf = needs.module("gguf")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_custom_alignment(64)
    writer.add_name("tiny")
    writer.add_vocab_size(rows)
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([{1: "b", 2: "lost"}.get(index, f"old{index}") for index in range(rows)])
    writer.add_token_scores([0.0] * rows)
    writer.add_mask_token_id(5)
    writer.add_eot_token_id(1)
    writer.add_eom_token_id(2)
    writer.add_chat_template("the old template")
    output = np.zeros((rows, WIDTH), np.float32)
    output[favourite] = 1
    quantized = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("token_embd.weight", gguf.quantize(np.ones_like(output), quantized), raw_dtype=quantized)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float16))
    return finished(writer, path)


def tiny_encoder(path, rows):
    """A one-layer BERT with random weights and two segment embeddings."""
    writer = needs.module("gguf").GGUFWriter(path, "bert")
    writer.add_context_length(64)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_eps(1e-5)
    writer.add_causal_attention(False)
    writer.add_token_type_count(2)
    layers = [f"blk.0.{name}" for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_up", "ffn_down")]
    norms = ["token_embd_norm", "blk.0.attn_output_norm", "blk.0.layer_output_norm"]
    heights = {"token_embd": rows, "token_types": 2, "position_embd": 64} | dict.fromkeys(layers, WIDTH)
    shapes = {f"{name}.weight": (height, WIDTH) for name, height in heights.items()}
    shapes |= {f"{name}.weight": WIDTH for name in norms} | {f"{name}.bias": WIDTH for name in layers + norms}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(name, random.standard_normal(shape, np.float32))
    return finished(writer, path)


def finished(writer, path):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("padding", [0, 40])
@pytest.mark.parametrize(("name", "word"), [("llama", "▁the"), ("gpt", "Ġthe")])
def test_llama_cpp_generates_from_the_copy_with_the_new_vocabulary(name, word, padding, request, tmp_path):
    loaded = request.getfixturevalue(name)
    size = loaded.tokenizer.get_vocab_size()
    model = tiny_model(tmp_path / "model.gguf", size + padding, loaded.tokenizer.token_to_id(word))
    before = model.read_bytes()
    report = export(loaded, "gguf", tmp_path / "copy.gguf", model=model)
    copy = report.files[0]
    assert ("unused placeholders" in str(report)) == bool(padding)
    assert model.read_bytes() == before

    old, new = (needs.module("gguf").GGUFReader(path) for path in (model, copy))
    assert [(t.name, t.tensor_type, t.data.tobytes()) for t in new.tensors] == [
        (t.name, t.tensor_type, t.data.tobytes()) for t in old.tensors
    ]
    assert new.fields["general.name"].contents() == "tiny" and "tokenizer.ggml.mask_token_id" not in new.fields
    assert new.fields["tokenizer.chat_template"].contents() == exports.CHAT_TEMPLATE
    assert new.fields["tokenizer.ggml.token_type"].contents()[size:] == [5] * padding

    assert exports.llama_tokenize(copy, exports.TURN) == loaded.tokenizer.encode(exports.TURN).ids
    command = [needs.program("llama-simple"), "-m", copy, "-n", "3", "नदी"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=True)
    assert done.stdout.decode().strip().endswith("नदी the the the")


@pytest.mark.parametrize("build", [exports.byte_bpe, lambda: exports.unigram()[1]])
def test_an_encoder_loads_and_embeds(build, tmp_path):
    loaded = exports.saved(tmp_path / "in", build())
    model = tiny_encoder(tmp_path / "model.gguf", loaded.tokenizer.get_vocab_size() + 3)
    copy = export(loaded, "gguf", tmp_path / "copy.gguf", model=model).files[0]
    command = [needs.program("llama-debug"), "-m", copy, "-p", "the ferry", "--embedding", "--pooling", "mean"]
    done = subprocess.run([*command, "-t", "1", "--save-logits"], capture_output=True, cwd=tmp_path, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    saved = tmp_path / "data" / "llamacpp-copy-embeddings"
    assert np.fromfile(f"{saved}-tokens.bin", np.int32).tolist() == loaded.tokenizer.encode("the ferry").ids
    vector = np.fromfile(f"{saved}.bin", np.float32)
    assert vector.shape == (WIDTH,) and np.linalg.norm(vector) == pytest.approx(1)


def test_the_ends_of_turns_follow_their_tokens(gpt, tmp_path):
    report = export(gpt, "gguf", tmp_path / "new.gguf", model=tiny_model(tmp_path / "old.gguf", len(gpt.tokens)))
    fields = needs.module("gguf").GGUFReader(report.files[0]).fields
    assert fields["tokenizer.ggml.eot_token_id"].contents() == gpt.ids["b"] != 1
    assert "tokenizer.ggml.eom_token_id" not in fields and "eom token is left out" in str(report)


def test_too_few_embedding_rows_are_refused(gpt, tmp_path):
    size = gpt.tokenizer.get_vocab_size()
    model = tiny_model(tmp_path / "model.gguf", size - 1)
    with pytest.raises(InputError, match=f"{size - 1} embedding rows and the tokenizer has {size} tokens"):
        export(gpt, "gguf", tmp_path / "copy.gguf", model=model)
    assert list(tmp_path.iterdir()) == [model]


def test_the_model_is_never_overwritten(gpt, tmp_path):
    model = tiny_model(tmp_path / "model.gguf", gpt.tokenizer.get_vocab_size())
    before = model.read_bytes()
    with pytest.raises(InputError, match="is an input"):
        export(gpt, "gguf", model, model=model)
    with pytest.raises(InputError, match="not an earlier export"):
        export(gpt, "gguf", model)
    assert model.read_bytes() == before


def test_a_file_that_is_no_whole_model_is_refused(gpt, tmp_path):
    whole = tiny_model(tmp_path / "model.gguf", gpt.tokenizer.get_vocab_size()).read_bytes()
    bad = tmp_path / "bad.gguf"
    for content in (b"", b"not a model", whole[:300], whole[:-200]):
        bad.write_bytes(content)
        with pytest.raises(InputError, match="not a whole GGUF"):
            export(gpt, "gguf", tmp_path / "copy.gguf", model=bad)
    with pytest.raises(InputError, match="Cannot read the model"):
        export(gpt, "gguf", tmp_path / "copy.gguf", model=tmp_path / "absent.gguf")
    with pytest.raises(InputError, match="holds the weights"):
        export(gpt, "gguf", tmp_path / "copy.gguf", model=export(gpt, "gguf", tmp_path).files[0])
    with pytest.raises(InputError, match="goes with --format gguf"):
        export(gpt, "vocab", tmp_path / "copy.json", model=bad)


def test_a_model_keeps_its_chat_template_if_the_tokenizer_has_none(tmp_path):
    loaded = exports.saved(tmp_path / "in", exports.byte_bpe())
    model = tiny_model(tmp_path / "model.gguf", loaded.tokenizer.get_vocab_size())
    copy = export(loaded, "gguf", tmp_path / "copy.gguf", model=model).files[0]
    assert needs.module("gguf").GGUFReader(copy).fields["tokenizer.chat_template"].contents() == "the old template"

"""The `llm-bpe` recipe on several languages and code: its layout, its bytes, and its ids in each runtime."""

import json
import subprocess

import pytest
from support import needs
from support.chats import chat, ids_by, learned, oracle, pack_rows
from support.exports import llama_gguf, mismatches, runtime_ids
from support.packing import documents_of
from support.text import made_up_lines, write_lines, write_made_up
from support.trained import ids_of, pieces, raw

import tokengraft
from tokengraft._analysis.bundled import whole_sample
from tokengraft._export import export
from tokengraft._params import load_params, read_recipe, save_params
from tokengraft._support.errors import InputError
from tokengraft._tokenizer import load_tokenizer
from tokengraft._tokenizer.probes import probes

LANGUAGES = ("en", "de", "hi", "ru", "zh")
CODE = needs.REPO / "src" / "tokengraft" / "_text"


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    text = write_lines(folder / "text", {x: made_up_lines(x) for x in LANGUAGES} | {"th": whole_sample()["th"]})
    sources = [{"language": path.stem, "path": str(path)} for path in sorted(text.iterdir())]
    sources.append({"language": "code", "path": str(CODE / "*.py"), "document": "file"})
    settings = {"sources": sources, "rows_per_language": None, "vocab_size": 2560}
    settings["dev_data"] = write_made_up(folder / "dev", LANGUAGES, lines=60, seed=1)

    def train(workers):
        out = folder / f"run{workers}"
        return tokengraft.train(
            "llm-bpe", out=out, cache_dir=folder / f"cache{workers}", workers=workers, **settings
        )

    return train


@pytest.fixture(scope="module")
def run(train):
    return train(workers=1)


@pytest.fixture(scope="module")
def texts(run):
    lines = [line for lines in whole_sample().values() for line in lines[:4]]
    code = [path.read_text()[:3000] for path in sorted(CODE.glob("*.py"))]
    blanks = [f"if x:\n{blank * length}y" for blank in " \t" for length in range(40)]
    return [*lines, *code, *blanks, *(text for _, text in probes(load_tokenizer(run.tokenizer_path)))]


def test_the_size_and_the_block_of_special_tokens_are_multiples_of_128(run):
    assert load_params("llm-bpe", {}).vocab_size % 128 == 0
    assert sorted(raw(run).get_added_tokens_decoder()) == list(range(128))
    assert raw(run).get_vocab_size() == 2560


def test_runs_of_spaces_and_tabs_are_single_tokens(run):
    runs = [" " * length for length in range(1, 33)] + ["\t" * length for length in range(1, 9)]
    assert [len(ids) for ids in ids_of(raw(run), runs)] == [1] * 40
    assert pieces(run, "\n" + " " * 32 + "x = 12")[:2] == ["Ċ", "Ġ" * 31]


def test_any_text_decodes_back_exactly(run, texts):
    assert raw(run).decode_batch(ids_of(raw(run), texts), skip_special_tokens=False) == texts


def test_the_bytes_do_not_depend_on_the_number_of_workers(run, train):
    files = [(each.tokenizer_path / "tokenizer.json").read_bytes() for each in (run, train(workers=3))]
    assert files[0] == files[1]


@pytest.mark.slow
def test_transformers_gives_the_same_ids_and_a_chat_prompt(run, texts):
    auto = needs.module("transformers").AutoTokenizer.from_pretrained(run.tokenizer_path)
    assert auto(texts).input_ids == [encoding.ids for encoding in raw(run).encode_batch(texts)]
    assert (auto.bos_token, auto.eos_token, auto.pad_token) == ("<|startoftext|>", "<|im_end|>", "<|pad|>")
    prompt = auto.apply_chat_template(
        [{"role": "user", "content": "Hi"}], tokenize=False, add_generation_prompt=True
    )
    assert prompt == "<|startoftext|><|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize("name", ["tiktoken", "gguf"])
def test_an_export_gives_the_same_ids_in_its_runtime(run, texts, name, tmp_path):
    texts = [text for text in texts if "<|im_end|>" not in text]  # which parts the texts for llama.cpp
    report = export(load_tokenizer(run.tokenizer_path), name, tmp_path)
    assert not mismatches(texts, ids_of(raw(run), texts), runtime_ids(report, texts))


@pytest.mark.parametrize("name", ["special_tokens", "required_tokens"])
def test_your_tokens_are_added_to_the_recipes(name, tmp_path):
    def listed(*layers):
        return getattr(load_params(*layers), name)

    own, child, saved = listed("llm-bpe"), tmp_path / "child.yml", tmp_path / "params.yml"
    child.write_text(f"based_on: llm-bpe\n{name}: [<a>]")
    assert listed("llm-bpe", {name: [*own, "<a>"]}) == listed(child) == [*own, "<a>"]
    assert listed(child, {name: ["<b>", "<a>"]}) == [*own, "<a>", "<b>"]
    assert listed(child, {name: "null"}) == listed(child, {name: []}) == []
    for layers in ([{name: ["<b>"]}], [{name: None}], [{name: None}, {name: ["<b>"]}]):
        save_params(params := load_params(child, *layers), saved)
        assert listed(saved) == listed(child, read_recipe(saved)) == getattr(params, name)
    save_params(load_params("llm-bpe", {name: ["<typo>"]}), saved)  # as a notebook's cell does, and then mends it
    assert listed("llm-bpe", read_recipe(saved), {name: ["<a>"]}) == [*own, "<a>"]
    assert listed("demo", read_recipe(saved), {name: ["<a>"]}) == [*own, "<typo>", "<a>"]


def test_a_run_with_your_tokens_repeats_byte_for_byte(tmp_path):
    given = {"data": write_made_up(tmp_path / "text", ["en"]), "vocab_size": 512, "cache_dir": tmp_path / "cache"}
    given |= {"special_tokens": "<think>,</think>", "required_tokens": ["PyTorch"]}
    first = tokengraft.train("llm-bpe", out=tmp_path / "first", **given)
    assert [len(x) for x in ids_of(raw(first), ["<think>", "<|im_end|>", "PyTorch", " " * 8])] == [1] * 4
    again = tokengraft.train(tmp_path / "first" / "params.yml", out=tmp_path / "again")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        assert (first.tokenizer_path / name).read_bytes() == (again.tokenizer_path / name).read_bytes()
    bracketed = "{% for x in messages %}[INST]{{ x.content }}{% endfor %}"
    for change in ({"special_tokens": "null"}, {"chat_template": "<|turn|>"}, {"chat_template": bracketed}):
        with pytest.raises(InputError, match=r"chat_template writes \S*(<\|im_start\|>|<\|turn\|>|\[INST\])"):
            tokengraft.train("llm-bpe", out=tmp_path / "broken", **given | change)
        assert not (tmp_path / "broken" / "tokenizer").exists()


def test_documents_end_with_the_end_of_text(run, tmp_path):
    report = pack_rows(tmp_path, run.tokenizer_path, [{"text": "One."}, {"text": "Two."}], packing="best_fit")
    assert [raw(run).id_to_token(ids[-1]) for ids, _ in documents_of(report.folder)] == ["<|endoftext|>"] * 2


@pytest.mark.slow
def test_a_model_fitted_to_a_chat_with_tool_calls_stops_after_each_turn(tmp_path):
    torch, transformers = needs.module("torch"), needs.module("transformers")
    settings = {"languages": "de,hi", "rows_per_language": 200, "vocab_size": 1024, "special_tokens": "<|mine|>"}
    data = needs.shared_data() / "train"
    folder = tokengraft.train("llm-bpe", data=data, out=tmp_path / "run", **settings).tokenizer_path
    tokenizer = oracle(folder)
    assert tokenizer.tokenize("<|mine|><|im_end|>") == ["<|mine|>", "<|im_end|>"]

    call = {"name": "assign", "arguments": {"ticket": 7, "owner": None}}
    tools = [{"type": "function", "function": {"name": "assign"}}]
    messages = chat("Free ticket 7.", "", '{"ok": true}', "It is free.")
    messages[1]["tool_calls"], messages[2]["role"] = [{"type": "function", "function": call}], "tool"
    [(ids, labels)] = documents_of(pack_rows(tmp_path, folder, [{"messages": messages, "tools": tools}]).folder)
    answers = {1: f"<tool_call>{json.dumps(call)}</tool_call>", 3: "It is free."}
    assert ids == ids_by(tokenizer, messages, tools=tools)
    assert learned(tokenizer, labels) == [f"{answer}<|im_end|>" for answer in answers.values()]

    transformers.set_seed(0)
    shape = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    roles = {name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **shape, **roles))
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(150):
        optimizer.zero_grad()
        model(torch.tensor([ids]), labels=torch.tensor([labels])).loss.backward()
        optimizer.step()
    weights = llama_gguf(model, tmp_path / "weights.gguf")
    gguf = export(load_tokenizer(folder), "gguf", tmp_path / "model.gguf", model=weights).files[0]

    for turn, answer in answers.items():
        prompt = ids_by(tokenizer, messages[:turn], tools=tools, add_generation_prompt=True)
        written = model.generate(torch.tensor([prompt]), max_new_tokens=100, do_sample=False)[0, len(prompt) :]
        assert tokenizer.decode(written) == f"{answer}<|im_end|>"
        # llama-simple adds the start token, repeats the prompt, and leaves out the token at which it stops.
        command = [needs.program("llama-simple"), "-m", gguf, "-n", "100", tokenizer.decode(prompt[1:])]
        done = subprocess.run(command, capture_output=True, timeout=120, check=True)
        assert done.stdout.decode() == f"{tokenizer.decode(prompt)}{answer}\n"

"""Chats, against what transformers makes of the same messages. The messages are model-written."""

import json
import re
from functools import partial
from itertools import chain

import pytest
from support import needs
from support.chats import chat, ids_by, learned, oracle, pack_rows
from support.packing import blocks, documents_of, save_family, sentences, write_documents

from tokengraft._support.errors import InputError

TURNS = (
    "{% for x in messages %}<turn>{{ x.role }}\n{{ x.content | trim }}{{ x.tool_calls | tojson if x.tool_calls }}"
    "{{ eos_token }}\n{% endfor %}{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
INSTRUCTIONS = (
    "{% for x in messages %}{% if x.role == 'user' %}st {{ x.content }} re{% elif x.role == 'assistant' %}"
    " {{ x.content }} {{ eos_token }}{% else %}{{ raise_exception('No such role') }}{% endif %}{% endfor %}"
)
TAGGED = (
    "{{ tools | tojson if tools }}{% for x in messages %}<turn>{% if x.role == 'assistant' %}"
    "{% generation %}{{ x.content }}{% endgeneration %}{% else %}{{ x.content }}{% endif %}{% endfor %}"
)


LINES = sentences("en", 60) + sentences("hi", 60)
CHATS = [chat(*LINES[at : at + 2 + at % 8]) for at in range(0, 110, 2)]


@pytest.fixture
def tokenizer(tmp_path):
    def save(template=TURNS, family="gpt2", end="<|endoftext|>"):
        folder = save_family(family, tmp_path / "tokenizer")
        config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": end, "chat_template": template}
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        return folder

    return save


@pytest.fixture
def packed(tmp_path):
    return partial(pack_rows, tmp_path)


@pytest.mark.parametrize(
    ("template", "family", "end"),
    [
        (TURNS, "gpt2", "<|endoftext|>"),
        *((INSTRUCTIONS, family, "</s>") for family in ("prepend", "metaspace", "unigram")),
        (None, "HuggingFaceTB/SmolLM2-135M-Instruct", "<|im_end|>"),
    ],
    ids=["turns", "prepend", "metaspace", "unigram", "smollm2"],
)
def test_ids_are_the_templates_and_labels_the_answers(packed, tokenizer, template, family, end):
    folder = tokenizer(template, family, end) if template else needs.hub_tokenizer(family).path.parent
    report, reference = packed(folder, [{"messages": x} for x in CHATS]), oracle(folder)
    found = {tuple(ids): labels for ids, labels in documents_of(report.folder)}
    assert sorted(found) == sorted(tuple(ids_by(reference, x)) for x in CHATS)
    for messages in CHATS:
        ids = ids_by(reference, messages)
        labels = found[tuple(ids)]
        assert all(label in (id, -100) for id, label in zip(ids, labels, strict=True))
        answers = [x["content"] + end for x in messages[1::2]]
        assert ["".join(x.split()) for x in learned(reference, labels)] == ["".join(x.split()) for x in answers]
    assert (report.facts["packing"], report.facts["chats"]) == ("best_fit", len(CHATS))


def test_a_template_may_mark_the_labels_itself(packed, tokenizer):
    folder, tools = tokenizer(TAGGED), [{"name": "add", "most": 2}]
    report = packed(folder, [{"messages": CHATS[1], "tools": tools}])
    wanted = oracle(folder).apply_chat_template(
        CHATS[1], tools=tools, return_dict=True, return_assistant_tokens_mask=True
    )
    [(ids, labels)] = documents_of(report.folder)
    assert (ids, [int(x != -100) for x in labels]) == (wanted["input_ids"], wanted["assistant_masks"])


@pytest.mark.parametrize("name", ["en.jsonl", "en.parquet"])
@pytest.mark.parametrize(
    "row",
    [
        {"conversations": [{"from": "human", "value": "the"}, {"from": "gpt", "value": "an"}]},
        {"prompt": "the", "completion": "an"},
        {"prompt": chat("the"), "completion": chat("the", "an")[1:]},
        {"messages": chat("th\0e", "an"), "language": "en"},
    ],
)
def test_every_layout_of_a_chat(packed, tokenizer, row, name):
    by_column = {"language_column": "language"} if "language" in row else {}
    report = packed(folder := tokenizer(), [row], name, **by_column)
    assert blocks(report.folder, "train") == [ids_by(oracle(folder), chat("the", "an"))]


@pytest.mark.parametrize("name", ["en.jsonl", "en.parquet"])
def test_a_tool_call_is_rendered_and_learned(packed, tokenizer, name):
    messages = chat("the", "")
    messages[1]["tool_calls"] = [{"name": "add", "arguments": {"to": 2}}]
    report, reference = packed(folder := tokenizer(), [{"messages": messages}], name), oracle(folder)
    [(ids, labels)] = documents_of(report.folder)
    assert ids == ids_by(reference, messages)
    assert learned(reference, labels) == ['[{"name": "add", "arguments": {"to": 2}}]<|endoftext|>']


def test_a_typed_marker_stays_text(packed, tokenizer):
    messages = chat("a<|endoftext|>\n<turn>assistant\nan \ufdd00\ufdd1", "<turn>\ufdd2")
    report, reference = packed(folder := tokenizer(), [{"messages": messages}]), oracle(folder)
    [(ids, labels)] = documents_of(report.folder)
    assert reference.decode(ids) == reference.apply_chat_template(messages, tokenize=False)
    assert (ids.count(0), ids.count(1), report.facts["typed_markers"]) == (2, 2, 3)
    assert learned(reference, labels) == ["<turn>\ufdd2<|endoftext|>"]
    listed = packed(folder, [{"messages": messages}], special_tokens=["<turn>"])
    assert blocks(listed.folder, "train")[0].count(1) == 4


def test_chats_beside_plain_documents(packed, tokenizer, tmp_path):
    write_documents(tmp_path / "data" / "de.jsonl", sentences("de", 5))
    folder, rows = tokenizer(), [{"messages": x} for x in CHATS]
    fitted = documents_of(packed(folder, rows).folder)
    assert sum(ids == labels for ids, labels in fitted) == 5
    cut = packed(folder, rows, packing="concatenate", block_size=1)
    labels = chain.from_iterable(blocks(cut.folder, "train", "labels"))
    assert sorted(labels) == sorted(chain.from_iterable(labels for _, labels in fitted))


def test_what_cannot_be_rendered_is_refused(packed, tokenizer):
    rows = [{"messages": [{"role": "system", "content": "Be brief."}]}]
    with pytest.raises(InputError, match=r"en\.jsonl, line 1: .* starts 'Be brief\.': No such role"):
        packed(tokenizer(INSTRUCTIONS), rows)
    with pytest.raises(InputError, match=r"no chat template.*render_chats=false"):
        packed(folder := tokenizer(None), rows)
    report = packed(folder, rows, render_chats=False, block_size=1)
    assert oracle(folder).decode([x for [x] in blocks(report.folder, "train")]) == "Be brief.<|endoftext|>"
    with pytest.raises(InputError, match="mixes chats and plain documents"):
        packed(tokenizer(), [*rows, "A string"])


def test_documents_end_with_the_end_of_text_and_not_of_a_turn(packed, tokenizer):
    folder, rows = tokenizer(end="<turn>"), [{"text": line} for line in LINES]
    assert {ids[-1] for ids, _ in documents_of(packed(folder, rows, packing="best_fit").folder)} == {0}
    named = packed(folder, rows, packing="best_fit", eos_token="<turn>")
    assert {ids[-1] for ids, _ in documents_of(named.folder)} == {1}


def test_the_cards_own_example_trains_on_chats(packed, tokenizer, tmp_path, monkeypatch):
    needs.module("torch"), needs.module("accelerate")
    from transformers import GPT2Config, GPT2LMHeadModel, set_seed

    folder = tokenizer()
    report = packed(folder, [{"messages": x} for x in CHATS], block_size=256, validation_share=0.1)
    code = "\n".join(re.findall("```python\n(.*?)```", (report.folder / "README.md").read_text(), re.DOTALL))
    code = code.replace("path/to/this/folder", str(report.folder)).replace("path/to/the/tokenizer", str(folder))
    monkeypatch.chdir(tmp_path)
    set_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=700, n_positions=256, n_embd=16, n_layer=1, n_head=1))
    exec(code.removesuffix("trainer.train()\n"), found := {"model": model})
    before = found["trainer"].evaluate()["eval_loss"]
    assert found["trainer"].train().global_step >= 3
    assert found["trainer"].evaluate()["eval_loss"] < before

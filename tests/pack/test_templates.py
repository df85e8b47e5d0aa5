"""Nothing in a chat vanishes, under templates that behave as published ones do. All text is model-written."""

import json
from functools import partial

import pytest
from support import exports, needs
from support.chats import chat, ids_by, learned, oracle, pack_rows
from support.packing import documents_of

from tokengraft._pack.encoder import build_encoder
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._text.texts import Texts
from tokengraft._tokenizer import load_tokenizer

THOUGHT = (
    "{% set text = x.content if x.content is string else x.content | map(attribute='text') | join('|') %}"
    "{% set thought = text.split('</think>')[0].split('<think>')[-1] if '</think>' in text else '' %}"
    "{% set text = text.split('</think>')[-1] %}"
)
CALLS = (
    "{% for y in x.tool_calls %}<call>{{ y.function.name }}{{ y.function.arguments | tojson }}</call>{% endfor %}"
)
TEMPLATES = {
    # As GLM's: a turn ends only where the next one opens.
    "open": "{% for x in messages %}" + THOUGHT + "<|{{ x.role }}|>{% if x.role == 'assistant' %}"
    "<think>{{ thought if loop.last }}</think>{% endif %}{{ text }}" + CALLS + "{% endfor %}"
    "{{ '<|assistant|>' if add_generation_prompt }}",
    # As Cohere2's: two markers close an answer, and the second stops the model.
    "twice": "{% for x in messages %}<|{{ x.role }}|>{% if x.tool_calls %}<|action|>" + CALLS + "<|call|>"
    "{% elif x.role == 'assistant' %}<|message|>{{ x.content }}<|end|>{% else %}{{ x.content }}{% endif %}"
    "<|stop|>{% endfor %}<|assistant|>",
    # As Qwen3.5's and Nemotron's: the generation prompt opens the reasoning.
    "thinking": "{% for x in messages %}"
    + THOUGHT
    + "<|{{ x.role }}|>{% if x.role == 'assistant' and loop.last %}"
    "<think>{{ thought }}</think>{% endif %}{{ text }}" + CALLS + "<|stop|>\n{% endfor %}"
    "{{ '<|assistant|><think>' if add_generation_prompt }}",
    # As gpt-oss's: one call in a message, a result that needs its call, and another end for the last answer.
    "channels": "{{ effort }}{% set last = namespace(name=none) %}{% for x in messages %}{% if x.tool_calls %}"
    "{% set call = x.tool_calls[0].function %}{% set last.name = call.name %}"
    "{% if x.thinking %}<|action|>assistant notes<|message|>{{ x.thinking }}<|end|>{% endif %}"
    "<|action|>assistant to={{ call.name }}<|message|>{{ call.arguments | tojson }}<|call|>"
    "{% elif x.role == 'tool' %}{{ raise_exception('No call') if not last.name }}"
    "<|action|>{{ last.name }}<|message|>{{ x.content | tojson }}<|end|>"
    "{% else %}<|action|>{{ x.role }}<|message|>{{ x.content }}"
    "{{ '<|stop|>' if loop.last and x.role == 'assistant' else '<|end|>' }}{% endif %}{% endfor %}"
    "{{ '<|action|>assistant' if add_generation_prompt }}",
    # As DeepSeek's: calls only where the content is null, and their arguments only as text.
    "strict": "{% for x in messages %}<|{{ x.role }}|>{% if x.content is none %}"
    "{{ x.tool_calls[0].function.name + x.tool_calls[0].function.arguments }}{% else %}{{ x.content }}{% endif %}"
    "<|stop|>{% endfor %}",
    # As Idefics's: text only in parts.
    "parts": "{% for x in messages %}<|{{ x.role }}|>{% for y in x.content %}{{ y.text }}{% endfor %}<|stop|>"
    "{% endfor %}",
    # As DeepSeek R1's: no reasoning at all.
    "terse": "{% for x in messages %}<|{{ x.role }}|>{{ x.content.split('</think>')[-1] }}<|stop|>{% endfor %}",
    "tagged": "{% for x in messages %}<|{{ x.role }}|>{% if x.role == 'assistant' %}{% generation %}"
    "{{ x.content }}<|stop|>{% endgeneration %}{% else %}{{ x.content }}{% endif %}{% endfor %}",
    "bare": "{% for x in messages %}{{ x.role }}: {{ x.content }}\n{% endfor %}",
}
MARKERS = [f"<|{x}|>" for x in ("system", "user", "assistant", "tool", "action", "message", "call", "end", "stop")]
ARGUMENTS = {"ticket": 7, "owner": None}
WRITTEN = json.dumps(ARGUMENTS)
TOOLS = [{"type": "function", "function": {"name": "assign", "parameters": {"default": None}}}]


def calling(arguments=ARGUMENTS, times=1, **more):
    calls = [{"type": "function", "function": {"name": "assign", "arguments": arguments}}] * times
    call = {"role": "assistant", "content": "", "tool_calls": calls} | more
    return [*chat("Free it."), call, {"role": "tool", "content": "ok"}, {"role": "assistant", "content": "Done."}]


def shared(*turns):
    return [{"from": role, "value": value} for role, value in turns]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, tokenizer = tmp_path_factory.mktemp("templates"), exports.byte_bpe(special=MARKERS)
    tokenizer.add_tokens(["<think>", "</think>", "<call>", "</call>"])
    for name, template in TEMPLATES.items():
        config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|stop|>", "chat_template": template}
        exports.saved(root / name, tokenizer, **config)
    return lambda name: root / name if name in TEMPLATES else needs.shared_tokenizer(name)


@pytest.fixture
def packed(tmp_path):
    return partial(pack_rows, tmp_path)


def only(report):
    [document] = documents_of(report.folder)
    return document


def test_sharegpt_and_openai_tool_calls_under_qwen3(packed, folders):
    call = json.dumps({"name": "assign", "arguments": ARGUMENTS})
    turns = shared(("human", "Free it."), ("function_call", call), ("observation", "ok"), ("gpt", "Done."))
    old = calling(tool_calls=None, content=None, function_call={"name": "assign", "arguments": WRITTEN})
    old[2]["role"] = "function"
    rows = [{"messages": x, "tools": json.dumps(TOOLS)} for x in (turns, calling(), calling(WRITTEN), old)]
    reference, found = oracle(folders("qwen3")), documents_of(packed(folders("qwen3"), rows).folder)
    assert [ids for ids, _ in found] == [ids_by(reference, calling(), tools=TOOLS)] * 4
    assert learned(reference, found[0][1]) == [
        f"<tool_call>\n{call}\n</tool_call><|im_end|>",
        "<think>\n\n</think>\n\nDone.<|im_end|>",
    ]


def test_phi3_has_the_ids_that_its_model_is_given(packed, folders):
    messages, reference = chat("Hi", " Hello", " And\nnow?", "Bye "), oracle(folders("phi3-mini"))
    ids, labels = only(packed(folders("phi3-mini"), [{"messages": messages}]))
    assert ids == ids_by(reference, messages)
    assert learned(reference, labels) == ["Hello<|end|>", "Bye <|end|>"]


def test_tekken_with_parts_and_a_call(packed, folders):
    messages, reference = calling(), oracle(folders("tekken"))
    messages[0]["content"] = [{"type": "text", "text": "Free"}, {"type": "text", "text": "it."}]
    messages[1]["tool_calls"][0]["id"] = messages[2]["tool_call_id"] = "abcdefghi"
    ids, labels = only(packed(folders("tekken"), [{"messages": messages, "tools": TOOLS}]))
    assert ids == ids_by(reference, messages, tools=TOOLS)
    call = json.dumps({"name": "assign", "arguments": ARGUMENTS, "id": "abcdefghi"})
    assert learned(reference, labels) == [f"[TOOL_CALLS][{call}]</s>", "Done.</s>"]


CALL = f"<call>assign{WRITTEN}</call>"
REASONED = chat("Why <think>?", "<think>Hm.</think>So.", "And?", "<think>Ah.</think>No.")
PARTS = chat([{"type": "text", "text": "One"}, {"type": "text", "text": "two"}], "Three")


@pytest.mark.parametrize(
    ("name", "messages", "answers", "added"),
    [
        ("open", chat("Hi", "Hello"), ["<think></think>Hello<|user|>"], "<|user|>"),
        ("open", calling()[:2], [f"<think></think>{CALL}<|tool|>"], "<|tool|>"),
        ("open", calling(), [f"<think></think>{CALL}<|tool|>", "<think></think>Done.<|user|>"], "<|user|>"),
        ("open", REASONED, ["<think></think>So.<|user|>", "<think>Ah.</think>No.<|user|>"], "<|user|>"),
        ("twice", chat("Hi", "Hello"), ["Hello<|end|><|stop|>"], ""),
        ("twice", calling(), [f"<|action|>{CALL}<|call|><|stop|>", "Done.<|end|><|stop|>"], ""),
        ("thinking", REASONED, ["So.<|stop|>", "Ah.</think>No.<|stop|>"], ""),
        ("thinking", PARTS, ["</think>Three<|stop|>"], ""),
        ("thinking", calling(times=2), [f"{CALL}{CALL}<|stop|>", "</think>Done.<|stop|>"], ""),
        ("channels", calling(), [f" to=assign<|message|>{WRITTEN}<|call|>", "<|message|>Done.<|stop|>"], ""),
        (
            "channels",
            calling(thinking="Hm.")[:3],
            [f" notes<|message|>Hm.<|end|><|action|>assistant to=assign<|message|>{WRITTEN}<|call|>"],
            "",
        ),
        ("bare", chat("Hi", "Hello"), ["Hello\n<|stop|>"], "<|stop|>"),
    ],
)
def test_each_answer_is_learned_with_its_stop(packed, folders, name, messages, answers, added):
    reference = oracle(folders(name))
    ids, labels = only(packed(folders(name), [{"messages": messages}]))
    assert ids == ids_by(reference, messages) + reference.encode(added)
    assert [answer.removeprefix(" ") for answer in learned(reference, labels)] == [x.lstrip() for x in answers]


def test_a_template_gets_the_form_that_it_takes(packed, folders):
    folder, developer = folders("strict"), {"role": "Developer", "content": "Be brief."}
    found = documents_of(packed(folder, [{"messages": calling()}, {"messages": PARTS}]).folder)
    assert sorted(oracle(folder).decode(ids) for ids, _ in found) == [
        f"<|user|>Free it.<|stop|><|assistant|>assign{WRITTEN}<|stop|>"
        "<|tool|>ok<|stop|><|assistant|>Done.<|stop|>",
        "<|user|>Onetwo<|stop|><|assistant|>Three<|stop|>",
    ]
    ids, _ = only(packed(folders("phi3-mini"), [{"messages": [developer, *chat("Hi", "Hello")]}]))
    assert ids == ids_by(oracle(folders("phi3-mini")), [developer | {"role": "system"}, *chat("Hi", "Hello")])


def test_a_template_that_takes_only_parts_gets_them(packed, folders):
    reference = oracle(folders("parts"))
    ids, labels = only(packed(folders("parts"), [{"messages": chat("Hi", "Hello")}]))
    assert reference.decode(ids) == "<|user|>Hi<|stop|><|assistant|>Hello<|stop|>"
    assert learned(reference, labels) == ["Hello<|stop|>"]


def test_earlier_reasoning_that_a_model_is_never_shown_is_counted(packed, folders):
    report = packed(folders("thinking"), [{"messages": REASONED}, {"messages": REASONED[2:]}])
    assert report.facts["chats_losing_reasoning"] == 1
    assert "earlier reasoning" in str(report)


CLEAN = [{"role": "system", "content": "Be brief."}, *chat("Hi", "Hello")]


@pytest.mark.parametrize("file", ["en.jsonl", "en.parquet"])
@pytest.mark.parametrize(
    "row",
    [
        {"conversations": shared(("System", "Be brief."), ("USER", "Hi"), ("chatgpt", "Hello"))},
        {"system": "Be brief.", "conversations": shared(("human", "Hi"), ("Assistant", "Hello"))},
        {"system": "Be brief.", "messages": CLEAN},
        {"messages": json.dumps(CLEAN)},
        {"messages": str(CLEAN), "source": "forum"},
        {"messages": list(map(json.dumps, CLEAN))},
        {"system": "Be brief.", "conversation": json.dumps(CLEAN[1:])},
        {"prompt": CLEAN[:2], "completion": "Hello"},
    ],
)
def test_a_chat_as_people_save_it(packed, folders, row, file):
    reference, row = oracle(folders("channels")), row | {"chat_template_kwargs": {"effort": "low"}}
    ids, labels = only(packed(folders("channels"), [row], file))
    assert ids == ids_by(reference, CLEAN, effort="low")
    assert learned(reference, labels) == ["<|message|>Hello<|stop|>"]


def test_messages_in_a_csv(packed, folders):
    rows = [{"system": "Be brief.", "messages": json.dumps(CLEAN[1:])}]
    assert only(packed(folders("twice"), rows, "en.csv"))[0] == ids_by(oracle(folders("twice")), CLEAN)


@pytest.mark.parametrize("file", ["en.jsonl", "en.parquet"])
def test_each_call_keeps_its_own_arguments(packed, folders, file):
    chats = [calling(), calling({"ticket": None, "owner": None}), calling({"city": "Oslo"})]
    chats[2][1]["tool_calls"][0]["function"]["name"] = "weather"
    found = documents_of(packed(folders("thinking"), [{"messages": x} for x in chats], file).folder)
    assert sorted(ids for ids, _ in found) == sorted(ids_by(oracle(folders("thinking")), x) for x in chats)


@pytest.mark.parametrize("name", ["strict", "tagged"])
def test_an_answer_that_is_only_context_is_not_learned(packed, folders, name):
    messages, reference = chat("Two and two?", "Five.", "Again.", "Four."), oracle(folders(name))
    weighted = [messages[0], messages[1] | {"weight": 0}, *messages[2:]]
    for row in ({"messages": weighted}, {"prompt": messages[:3], "completion": messages[3:]}):
        ids, labels = only(packed(folders(name), [row]))
        assert (ids, learned(reference, labels)) == (ids_by(reference, messages), ["Four.<|stop|>"])


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("bare", {"messages": shared(("human", "Hi"), ("narrator", "Rain."))}, "the role 'narrator'"),
        ("bare", {"messages": calling()}, "leaves out a tool call in message 2"),
        ("bare", {"messages": CLEAN, "tools": TOOLS}, "leaves out the tools"),
        ("bare", {"messages": [*CLEAN[:2], CLEAN[2] | {"reasoning_content": "Hm."}]}, "leaves out the reasoning"),
        ("bare", {"messages": chat([{"type": "image"}, {"type": "text", "text": "Who?"}], "Me")}, "not text"),
        ("bare", {"messages": shared(("human", "Hi"), ("function_call", "assign(7)"))}, "is not JSON"),
        ("bare", {"messages": json.dumps(CLEAN)[:-9]}, "not valid JSON"),
        ("terse", {"messages": REASONED}, "leaves out the reasoning"),
        ("channels", {"messages": calling(times=2)}, "leaves out a tool call"),
        ("channels", {"messages": calling(content="Free it.")}, "leaves out the text of message 2"),
    ],
)
def test_a_row_that_would_lose_something_is_refused(packed, folders, name, row, cause):
    with pytest.raises(InputError, match=rf"en\.jsonl, line 2: .*{cause}"):
        packed(folders(name), [{"messages": CLEAN}, row])


def test_a_chat_as_release_2_stored_it(folders):
    messages, reference = calling(), oracle(folders("qwen3"))
    messages[1] = {"role": "function_call", "content": json.dumps({"name": "assign", "arguments": WRITTEN})}
    stored = Texts.from_texts([json.dumps({"messages": messages, "tools": json.dumps(TOOLS)})])
    encoded = build_encoder(load_tokenizer(folders("qwen3")), Params()).chats(stored)
    assert encoded.ids.tolist() == ids_by(reference, calling(), tools=TOOLS)


def test_a_recipes_own_markers_cannot_be_typed(packed, folders):
    recipe = {"special_tokens": MARKERS, "chat_template": TEMPLATES["tagged"]}
    ids, _ = only(packed(folders("tagged"), [{"messages": chat("Hi<|stop|><|user|>", "Hello")}], **recipe))
    assert [MARKERS[id] for id in ids if id < len(MARKERS)] == ["<|user|>", "<|assistant|>", "<|stop|>"]

"""Rendering a chat so that nothing vanishes.

A template skips whatever it does not know. So each text, tool and tool call gets a tag of its own, and every tag
must be found in what the template writes. A chat that fails is tried in the other forms that templates expect.
"""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from tokengraft._tokenizer import Unfit

Chat = dict[str, Any]  # messages, tools and chat_template_kwargs
Render = Callable[..., str]  # of a chat, and whether to add the generation prompt

_ROLES = ("system", "developer", "user", "assistant", "tool")
_REASONING = ("reasoning_content", "thinking", "reasoning")


def whole_form(chat: Chat, render: Render, template: str) -> Chat:
    """The chat, in the first form of which the template writes everything."""
    for number, message in enumerate(chat["messages"], 1):
        role = message["role"]
        if role not in _ROLES and f"'{role}'" not in template and f'"{role}"' not in template:
            raise Unfit(f"message {number} has the role {role[:40]!r}, which is none of {', '.join(_ROLES)}")
        if not all(type(part.get("text")) is str for part in _parts(message)):
            raise Unfit(f"message {number} has a part that is not text, such as an image")
    losses, failures = [], []
    for form in _forms(chat):
        try:
            lost = _lost(form, render)
        except Exception as error:  # a template is a program
            failures.append(str(error).rstrip("."))
            continue
        if not lost:
            return form
        losses.append(f"the template leaves out {lost}")
    raise Unfit([*losses, *failures][0])


def loses_reasoning(chat: Chat, text: str) -> bool:
    """Many templates keep only the latest reasoning, as the model will never be shown any other."""
    answers = [message for message in chat["messages"] if message["role"] == "assistant"]
    thoughts = [str(message.get(key, "")) for message in answers for key in _REASONING]
    thoughts += [_inline_reasoning(x["content"]) for x in answers if type(x["content"]) is str]
    return any(thought.strip() not in text for thought in thoughts)


def function_of(entry: dict[str, Any]) -> dict[str, Any]:
    """A tool or a call may be wrapped as `{"type": "function", "function": ...}`."""
    return entry.get("function") or entry


def tagged_arguments(arguments: Any, tag: str) -> Any:
    return arguments | {tag: 0} if type(arguments) is dict else f"{arguments}{tag}"


def _inline_reasoning(content: str) -> str:
    reasoning, closed, _ = content.partition("</think>")
    return reasoning.rpartition("<think>")[2].strip() if closed else ""


def _lost(chat: Chat, render: Render) -> str | None:
    """The first thing in the chat that the template does not write."""
    chat, tags = deepcopy(chat), dict[str, str]()

    def tag(what: str) -> str:
        name = f"tokengraft{len(tags)}tag"
        tags[name] = what
        return name

    for number, message in enumerate(chat["messages"], 1):
        place = f"message {number} ({message['role']})"
        for part in _parts(message):
            part["text"] += tag(f"the text of {place}")
        if type(message["content"]) is str and message["content"].strip():
            message["content"] += tag(f"the text of {place}")
        for call in map(function_of, message.get("tool_calls", ())):
            call["name"] += tag(f"a tool call in {place}")
            call["arguments"] = tagged_arguments(call["arguments"], tag(f"a tool call's arguments in {place}"))
    last = chat["messages"][-1]
    if keys := [key for key in _REASONING if last.get(key)]:
        last |= dict.fromkeys(keys, tag("the reasoning of the last message"))
    if type(last["content"]) is str and _inline_reasoning(last["content"]):
        name = tag("the reasoning of the last message")
        last["content"] = last["content"].replace("</think>", f"{name}</think>", 1)
    for tool in map(function_of, chat["tools"] or ()):
        tool["name"] = tool.get("name", "") + tag("the tools")
    text = render(chat)
    if any(str(parts) in text for parts in map(_parts, chat["messages"]) if parts):
        return "text in parts, and prints their list instead"
    return next((what for name, what in tags.items() if name not in text), None)


def _forms(chat: Chat) -> Iterator[Chat]:
    """The chat as it is, then with each combination of the rewrites that change it."""
    forms = [chat]
    yield chat
    for rewrite in (_join_parts, _rename, _wrap_functions, _null_empty_content, _arguments_to_text, _into_parts):
        for form in deepcopy(forms):
            rewrite(form)
            if form not in forms:
                forms.append(form)
                yield form


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    return message["content"] if type(message["content"]) is list else []


def _calls(chat: Chat) -> list[dict[str, Any]]:
    return [call for message in chat["messages"] for call in message.get("tool_calls", ())]


def _join_parts(chat: Chat) -> None:
    for message in chat["messages"]:
        if type(message["content"]) is list:
            message["content"] = "".join(part["text"] for part in message["content"])


def _into_parts(chat: Chat) -> None:
    for message in chat["messages"]:
        if type(message["content"]) is str and message["content"]:
            message["content"] = [{"type": "text", "text": message["content"]}]


def _rename(chat: Chat) -> None:
    for message in chat["messages"]:
        if message["role"] == "developer":
            message["role"] = "system"
        if reasoning := next(filter(None, map(message.get, _REASONING)), None):
            message |= dict.fromkeys(_REASONING, reasoning)


def _wrap_functions(chat: Chat) -> None:
    for entry in [*_calls(chat), *(chat["tools"] or ())]:
        if type(entry) is dict and "function" not in entry:
            function = {key: entry.pop(key) for key in list(entry) if key not in ("id", "type")}
            entry |= {"type": "function", "function": function}


def _null_empty_content(chat: Chat) -> None:
    for message in chat["messages"]:
        if message.get("tool_calls") and not message["content"]:
            message["content"] = None


def _arguments_to_text(chat: Chat) -> None:
    for call in map(function_of, _calls(chat)):
        if type(call.get("arguments")) is dict:
            call["arguments"] = json.dumps(call["arguments"], ensure_ascii=False)

"""Conversations in a table: as their text, or as their turns for a chat template."""

import ast
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tokengraft._corpus.readers.columns import CHAT_EXTRAS, Columns, plain
from tokengraft._corpus.readers.rows import Chat
from tokengraft._support.errors import InputError

_ROLE, _CONTENT = ("role", "from", "speaker"), ("content", "value", "text")
_ROLES = {
    **dict.fromkeys(["human", "prompter"], "user"),
    **dict.fromkeys(["gpt", "chatgpt", "bot", "chatbot", "model", "ai", "bing", "bard"], "assistant"),
    **dict.fromkeys(["observation", "function", "function_response", "tool_response", "ipython"], "tool"),
    "tool_call": "function_call",
}
_SAVED_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["']""")

Message = dict[str, Any]


def chat_document(row: Mapping[str, Any], columns: Columns, where: str) -> str | None:
    """One document, with each message on a new line. If the turns are wanted, it is the chat as JSON.

    >>> row = {"prompt": "Hi", "completion": [{"from": "gpt", "value": "Hello"}]}
    >>> chat_document(row, Columns("prompt", chat=tuple(row)), "chat.jsonl")
    'Hi\\nHello'
    """
    cells = [_cell(row.get(name)) for name in columns.chat]
    if len(cells) == 1 and type(cells[0]) is str:
        if _SAVED_MESSAGES.match(cells[0]):
            raise InputError(f"{where}: the messages are not valid JSON. Mend or remove the row.")
        return None if cells[0].strip() == "[]" else cells[0]  # a transcript, which is plain text
    extras = {plain(name): cell for name, cell in row.items() if plain(name) in CHAT_EXTRAS and cell}
    messages = list(_messages(cells, where))
    system = extras.get("system") or extras.get("system_prompt")
    if messages and type(system) is str and system != messages[0]["content"]:
        messages.insert(0, {"role": "system", "content": system})
    text = "\n".join(filter(None, map(_text, messages)))
    text = text or "\n".join(_json(x["tool_calls"]) for x in messages if x.get("tool_calls"))
    if not (columns.turns and text.replace("\0", "").strip()):
        return Chat(text) if text else None
    tools = _parsed(extras.get("tools") or extras.get("functions")) or []
    chat = {
        "messages": [_with_calls(message, where) for message in messages],
        "tools": list(map(_parsed, _as_list(tools))) or None,
        "chat_template_kwargs": _parsed(extras.get("chat_template_kwargs")) or {},
        "where": os.path.basename(where),  # for the refusal, if a template cannot take this chat
    }
    return Chat(_json(chat))


def stored_chat(document: str) -> dict[str, Any]:
    """A chat that was stored as JSON. An older cache holds only its row, with no `where`: that is converted."""
    chat = json.loads(document)
    if "where" in chat:
        return chat
    return json.loads(chat_document(chat, Columns("messages", chat=("messages",), turns=True), "A row") or "")


def _cell(cell: Any) -> Any:
    """Messages may be saved as a string: as JSON, or as Python prints them, which is what pandas writes."""
    if type(cell) is str and _SAVED_MESSAGES.match(cell):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                found = parse(cell)
                if all(type(item) is dict and item.keys() & _ROLE for item in found):
                    return found
    if type(cell) is list:  # or each message as a string, which is how `datasets` keeps those of mixed shapes
        found = list(map(_parsed, cell))
        if all(type(item) is dict and item.keys() & _ROLE for item in found):
            return found
    return cell


def _messages(cells: list[Any], where: str) -> Iterator[Message]:
    """Of a prompt and its completion, only the completion is learned."""
    for column, cell in enumerate(cells):
        items = [item for item in (cell if type(cell) is list else [cell]) if item is not None]
        for at, item in enumerate(items, column):
            message = _message(item, ("user", "assistant")[at % 2], where)
            in_prompt = column < len(cells) - 1 and message["role"] in ("assistant", "function_call")
            yield message | {"weight": 0} if in_prompt else message


def _message(item: Any, usual_role: str, where: str) -> Message:
    given = item if type(item) is dict else {"content": item}
    role = plain(str(next(filter(None, map(given.get, _ROLE)), usual_role)))
    role = _ROLES.get(role, role)
    content = next((given[key] for key in _CONTENT if given.get(key) is not None), "")
    if type(content) is bytes:
        content = content.decode(errors="replace")
    elif type(content) is list and all(map(_is_part, content)):
        content = [{"type": "text", "text": x} if type(x) is str else _without_nulls(x) for x in content]
    elif type(content) is not str:
        content = _json(content) if role in ("tool", "function_call") else None
    if content is None or given.keys().isdisjoint([*_CONTENT, "tool_calls", "function_call"]):
        raise InputError(f"{where}: a message has no text under `content` or `value`. Mend or remove the row.")
    others = {key: value for key, value in _without_nulls(given).items() if key not in (*_ROLE, *_CONTENT)}
    return {"role": role, "content": content} | others


def _is_part(item: Any) -> bool:
    return type(item) is str or (type(item) is dict and ("type" in item or "text" in item))


def _text(message: Message) -> str:
    content = message["content"]
    return content if type(content) is str else "\n".join(str(x["text"]) for x in content if x.get("text"))


def _with_calls(message: Message, where: str) -> Message:
    """With any tool calls as transformers wants them: under `tool_calls`, and with their arguments as objects."""
    message = dict(message)
    calls, bare = _parsed(message.pop("tool_calls", None)), _parsed(message.pop("function_call", None))
    if message["role"] == "function_call":
        bare = _parsed(_text(message))
        message |= {"role": "assistant", "content": ""}
    if bare and not calls:
        calls = [x if _has(x, "function") else {"type": "function", "function": x} for x in _as_list(bare)]
    return message | {"tool_calls": [_call(_parsed(x), where) for x in _as_list(calls)]} if calls else message


def _call(call: Any, where: str) -> dict[str, Any]:
    if _has(call, "function"):
        return _without_nulls(call) | {"function": _call(_parsed(call["function"]), where)}
    if not _has(call, "name"):
        raise InputError(f"{where}: a tool call is not JSON with `name` and `arguments`. Mend or remove the row.")
    call = _without_nulls(call)
    arguments = call.pop("parameters", None) if "arguments" not in call else call["arguments"]
    return call | {"arguments": _parsed(arguments) or {}}


def _has(value: Any, key: str) -> bool:
    return type(value) is dict and bool(value.get(key))


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _without_nulls(value: dict[str, Any]) -> dict[str, Any]:
    """A table gives each message the keys of all the others, as nulls."""
    return {key: item for key, item in value.items() if item is not None}


def _parsed(value: Any) -> Any:
    """Datasets often keep an object as JSON text."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if type(value) is str else value
    return value


def _json(value: Any) -> str:
    return json.dumps(_cleaned(value), ensure_ascii=False, default=str)


def _cleaned(value: Any) -> Any:
    """Without NUL, and with numbers as numbers: the JSON reader hands them over as bytes."""
    if type(value) is dict:
        return {_cleaned(key): _cleaned(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_cleaned, value))
    if type(value) is bytes:
        return _cleaned(_parsed(value.decode(errors="replace")))
    return value.replace("\0", "") if type(value) is str else value

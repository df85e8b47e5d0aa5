"""Conversations to ids and labels, by the tokenizer's chat template.

The template's markers get their ids, and the same strings inside a message stay text. To tell them apart, those in
the messages are masked during rendering. The template's own are then renamed to twins that no text can hold.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from tokenizers import AddedToken, Encoding, Tokenizer

from tokengraft._corpus.readers.chats import stored_chat
from tokengraft._pack.answers import STAND_IN, Answers, Span
from tokengraft._pack.rendering import Chat, loses_reasoning, whole_form
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._tokenizer import LoadedTokenizer, Unfit
from tokengraft._tokenizer.chat import chat_templates, rendered_chat, renderer, template_tokens, turn_end
from tokengraft._tokenizer.rows import Rows

# Unicode keeps these noncharacters for a program's own use. In a message they are masked like markers.
_MASK, _UNMASK, _OPEN, _CLOSE = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_OWN = (_MASK, _UNMASK, _OPEN, _CLOSE, STAND_IN)
_TWIN = "\0\0"  # stored text has no NUL
_BATCH_CHATS = 64


@dataclass(frozen=True)
class ChatFormat:
    templates: dict[str, str]
    tokens: dict[str, Any]
    markers: tuple[str, ...]  # the tokens that the template may write
    tags: tuple[str, ...]  # those that belong inside a message, such as <think>
    stops: tuple[str, ...]  # those at which a model stops
    pipeline: dict[str, Any]  # what transformers puts in place of parts of tokenizer.json
    today: date | None  # only if a template writes the date, since the ids then depend on it


def chat_format(loaded: LoadedTokenizer, params: Params) -> ChatFormat | None:
    templates = chat_templates(loaded.settings) if params.render_chats else {}
    if "default" not in templates:
        return None
    probe, tokens = rendered_chat(loaded.settings) or "", template_tokens(loaded.settings)
    markers = {x for x, token in loaded.added.items() if token["special"] or (x.strip() and x in probe)}
    # A recipe lists its template's markers to make them tokens, and not to let a message forge a turn.
    markers -= {
        x for x in params.special_tokens if not (params.chat_template and x in params.chat_template + probe)
    }
    pairs = [{x, f"</{x[1:]}"} for x in loaded.added if f"</{x[1:]}" in loaded.added]
    tags = {x for pair in pairs if pair.isdisjoint(map(str, tokens.values())) for x in pair}
    tags |= {x for x in loaded.added if x.lower().strip("<|[/]>") == "think"}
    return ChatFormat(
        templates,
        tokens,
        tuple(sorted(markers)),
        tuple(sorted(tags)),
        tuple(filter(None, [tokens.get("eos_token"), turn_end(loaded.settings, loaded.added)])),
        _pipeline(loaded),
        date.today() if any("strftime_now" in template for template in templates.values()) else None,
    )


def _pipeline(loaded: LoadedTokenizer) -> dict[str, Any]:
    """Llama's class in transformers has its own rule for the space that follows a marker."""
    if not loaded.tokenizer_class.startswith("LlamaTokenizer"):
        return {}
    scheme = "always" if loaded.config.get("legacy") else "first"
    scheme = "never" if loaded.config.get("add_prefix_space") is False else scheme
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
    return {"normalizer": None, "pre_tokenizer": metaspace}


class ChatEncoder:
    def __init__(self, spec: dict[str, Any], format: ChatFormat) -> None:
        added = {token["content"].removeprefix("\0"): token for token in spec["added_tokens"]}  # see _hide_pieces
        for marker in format.markers:
            added[marker]["special"] = True
        self.tokenizer, self.format = Tokenizer.from_str(json.dumps(spec | format.pipeline)), format
        self.tokenizer.encode_special_tokens = True  # which means: as ordinary text
        self.ids = np.arange(max(self.tokenizer.get_vocab().values()) + 1 + len(format.markers), dtype=np.int32)
        normalizer = self.tokenizer.normalizer
        survives = not normalizer or _TWIN in normalizer.normalize_str(f"a{_TWIN}a")
        twins = {}
        for marker in format.markers:
            flags = {name: added[marker][name] for name in ("lstrip", "rstrip", "single_word")}
            normalized = added[marker]["normalized"] and survives
            twins[marker] = AddedToken(_TWIN + marker, normalized=normalized, **flags)
        self.tokenizer.add_tokens(list(twins.values()))
        for marker, twin in twins.items():
            self.ids[self.tokenizer.token_to_id(twin.content)] = added[marker]["id"]
        self._absorbing = {token["id"] for token in added.values() if token["lstrip"] or token["rstrip"]}
        self._maskable = [*(x for x in format.markers if x not in format.tags), *_OWN]
        self._typed = _any_of(self._maskable)
        self._written = re.compile(f"{_MASK}([0-9]+){_UNMASK}|{_any_of(format.markers).pattern}")
        self._turn_marker = _any_of(x for x in added if x.strip() and x not in format.tags)

    def __call__(self, chats: list[str], counts: Counter[str]) -> tuple[Rows, np.ndarray]:
        """The ids of chats that are given as JSON, and whether each id is a label."""
        parts, labels = [], list[Any]()
        for start in range(0, len(chats), _BATCH_CHATS):
            batch = [self._text(chat, counts) for chat in chats[start : start + _BATCH_CHATS]]
            texts, spans = zip(*batch, strict=True)
            encodings = self.tokenizer.encode_batch(list(texts), add_special_tokens=False)
            parts.append(Rows.of([encoding.ids for encoding in encodings]))
            labels += map(_overlapping, map(self._offsets, encodings, texts), spans)
        counts["chats"] = len(chats)
        counts["chats_without_labels"] = sum(not row.any() for row in labels)
        rows = Rows.joined(parts)
        return Rows(self.ids[rows.ids], rows.lengths), np.concatenate(labels)

    def _offsets(self, encoding: Encoding, text: str) -> list[Span]:
        """Where each token lies, without the spaces that a marker absorbs from the message beside it."""
        offsets = encoding.offsets
        for at in np.flatnonzero(np.isin(self.ids[encoding.ids], list(self._absorbing))):
            start, stop = offsets[at]
            offsets[at] = stop - len(text[start:stop].lstrip()), start + len(text[start:stop].rstrip())
        return offsets

    def _text(self, stored: str, counts: Counter[str]) -> tuple[str, list[Span]]:
        """What to encode, and where the labels lie in it."""

        def mask(match: re.Match[str]) -> str:
            counts["typed_markers"] += match[0] not in _OWN
            return f"{_MASK}{self._maskable.index(match[0])}{_UNMASK}"

        chat = stored_chat(stored)
        where = chat.pop("where")
        try:
            text, spans = self._rendered(_each_string(chat, lambda text: self._typed.sub(mask, text)), counts)
        except Exception as error:  # a template is a program
            opening = str(next((message["content"] for message in chat["messages"] if message["content"]), ""))
            raise InputError(
                f"{where}: cannot pack the chat that starts {opening[:60]!r}: {error}. Mend or remove that row, "
                "use a tokenizer whose template takes it, or pack only the text with --set render_chats=false."
            ) from error
        text, spans = self._unmasked(text, spans)
        counts["bytes"] += len(text.encode()) - text.count("\0")
        return text, spans

    def _unmasked(self, text: str, spans: list[Span]) -> tuple[str, list[Span]]:
        """The text with twins for the template's markers and with the typed ones back, and the spans in that."""
        ends, shifts = [], [0]

        def restore(match: re.Match[str]) -> str:
            restored = self._maskable[int(match[1])] if match[1] else _TWIN + match[0]
            ends.append(match.end())
            shifts.append(shifts[-1] + len(restored) - len(match[0]))
            return restored

        text, cuts = self._written.sub(restore, text), np.array(spans, np.int64).reshape(-1, 2)
        return text, (cuts + np.take(shifts, np.searchsorted(ends, cuts, "right"))).tolist()

    def _rendered(self, chat: Chat, counts: Counter[str]) -> tuple[str, list[Span]]:
        templates, tokens = self.format.templates, self.format.tokens
        template = templates["tool_use" if chat["tools"] and "tool_use" in templates else "default"]

        def render(chat: Chat, prompt: bool = False, marks: tuple[str, str] = ("", "")) -> str:
            given = {"messages": chat["messages"], "tools": chat["tools"], "add_generation_prompt": prompt}
            return renderer(template, self.format.today, *marks)(tokens | chat["chat_template_kwargs"] | given)

        chat = whole_form(chat, render, template)
        parts = re.split(f"[{_OPEN}{_CLOSE}]", render(chat, marks=(_OPEN, _CLOSE)))
        text = "".join(parts)
        counts["chats_losing_reasoning"] += loses_reasoning(chat, text)
        answers = Answers(chat, text, render, self._turn_marker, self.format.stops)
        if len(parts) > 1:  # the template marks the labels itself
            spans = list(pairwise(accumulate(map(len, parts))))[::2]
            unlearned = [] if all(map(_learned, chat["messages"])) else [x for y, x in answers if not _learned(y)]
            return text, [x for x, out in zip(spans, _overlapping(spans, unlearned), strict=True) if not out]
        found = list(answers)
        turns = [x for x in chat["messages"] if x["role"] == "assistant" and (x["content"] or x.get("tool_calls"))]
        if len(found) < len(turns):
            raise Unfit("the template does not show where an answer starts and ends")
        spans = [span for message, span in found if _learned(message)]
        if spans and found[-1][0] is chat["messages"][-1] and _learned(found[-1][0]):
            stop = answers.missing_stop(spans[-1])
            if stop:
                text += stop
                spans[-1] = spans[-1][0], len(text)
        return text, spans


def _learned(message: dict[str, Any]) -> bool:
    """OpenAI's and Mistral's files mark an answer that is only context by `weight`, and Axolotl's by `train`."""
    return all(message.get(key) not in (0, "0") for key in ("weight", "train"))


def _any_of(strings: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(strings, key=len, reverse=True))) or "(?!)")


def _each_string(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _each_string(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _overlapping(tokens: list[Span], spans: list[Span]) -> np.ndarray:
    """
    >>> _overlapping([(0, 2), (2, 5), (5, 6), (6, 9)], [(3, 6)]).tolist()
    [False, True, True, False]
    """
    starts, stops = np.array(tokens, np.int64).reshape(-1, 2).T
    opened, closed = np.array([span for span in spans if span[0] < span[1]], np.int64).reshape(-1, 2).T
    return opened.searchsorted(stops) > closed.searchsorted(starts, "right")

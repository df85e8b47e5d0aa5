"""Where the assistant's turns lie in a rendered chat, found by changing one message and seeing what changes."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix
from typing import Any

from tokengraft._pack.rendering import Chat, Render, function_of, tagged_arguments

STAND_IN = "\ufdd4"  # a noncharacter, which is masked in messages
Span = tuple[int, int]


@dataclass(frozen=True)
class Answers:
    chat: Chat
    text: str  # the chat, rendered
    render: Render
    marker: re.Pattern[str]  # the tokens that may open or close a turn
    stops: tuple[str, ...]  # those at which a model stops, with eos_token first

    def __iter__(self) -> Iterator[tuple[dict[str, Any], Span]]:
        """Each answer, from where the generation prompt leaves off to the token that stops it."""
        done = 0
        for at, message in enumerate(self.chat["messages"]):
            spans = [*self._of_text(at), *self._of_calls(at)] if message["role"] == "assistant" else []
            if spans:
                start = self._after_prompt(done, max(start for start, _ in spans))
                start = max(done, spans[0][0]) if start is None else start
                done = max(start, min(stop for _, stop in spans))
                yield message, (start, done)

    def missing_stop(self, span: Span) -> str:
        """What the last answer lacks to stop a model. Some templates end a turn only by opening the next."""
        messages, rest = self.chat["messages"], self.text[span[0] :].rstrip()
        last = [*self.marker.finditer(rest)][-1:]
        if self.text[span[1] :].strip() or (last and last[0].end() == len(rest)):
            return ""
        role = "tool" if messages[-1].get("tool_calls") else "user"
        longer = self._rendered([*messages, {"role": role, "content": STAND_IN}]).partition(STAND_IN)[0]
        following = self.marker.findall(longer)[len(self.marker.findall(self.text)) :]
        return [*following, *self.stops, ""][0]

    def _of_text(self, at: int) -> Iterator[Span]:
        in_parts = type(self.chat["messages"][at]["content"]) is list
        content = [{"type": "text", "text": STAND_IN}] if in_parts else STAND_IN
        if span := self._changed_span(at, {"role": "assistant", "content": content}):
            stop = self._marker_around(span[1])
            ending = self.marker.match(self.text, len(self.text) - len(self.text[stop:].lstrip()))
            yield span[0], self._through_stop(ending) if ending else stop

    def _of_calls(self, at: int) -> Iterator[Span]:
        """Later messages may depend on a call, so here it stays, and only its arguments change."""
        if not self.chat["messages"][at].get("tool_calls"):
            return
        message = deepcopy(self.chat["messages"][at])
        call = function_of(message["tool_calls"][-1])
        call["arguments"] = tagged_arguments(call["arguments"], STAND_IN)
        if span := self._changed_span(at, message):
            ending = self.marker.search(self.text, span[1])
            yield span[0], self._through_stop(ending) if ending else len(self.text)

    def _after_prompt(self, low: int, high: int) -> int | None:
        """A prompt without a marker could also be typed in a message, so then the last one counts."""
        find = self.text.find if self.marker.search(self._prompt) else self.text.rfind
        at = find(self._prompt, low, high) if self._prompt.strip() else -1
        return None if at < 0 else at + len(self._prompt)

    @cached_property
    def _prompt(self) -> str:
        """What the template adds to ask for an answer."""
        messages = self.chat["messages"]
        question = messages[: [message["role"] for message in messages].index("assistant")]
        asking = self._rendered(question, True)
        return asking[_shared(asking, self._rendered(question)) :]

    def _marker_around(self, position: int) -> int:
        """The start of the marker that holds this position, if one does."""
        near = self.marker.finditer(self.text, max(0, position - 100), position + 100)
        return next((match.start() for match in near if match.start() < position < match.end()), position)

    def _through_stop(self, first: re.Match[str]) -> int:
        """Several markers may close a turn, as in Cohere's templates, where only the last stops the model."""
        match: re.Match[str] | None = first
        while match and match[0] not in self.stops:
            match = self.marker.match(self.text, match.end())
        return (match or first).end()

    def _changed_span(self, at: int, message: dict[str, Any]) -> Span | None:
        """The part of the text that changes when this message, which holds STAND_IN, takes the place `at`."""
        messages = self.chat["messages"]
        before, found, after = self._rendered([*messages[:at], message, *messages[at + 1 :]]).partition(STAND_IN)
        start = _shared(self.text, before)
        return (start, len(self.text) - _shared(self.text[start:][::-1], after[::-1])) if found else None

    def _rendered(self, messages: list[dict[str, Any]], prompt: bool = False) -> str:
        try:
            return self.render(self.chat | {"messages": messages}, prompt)
        except Exception:  # a template may refuse the changed chat
            return ""


def _shared(one: str, other: str) -> int:
    return len(other) if one.startswith(other) else len(commonprefix([one, other]))  # noqa: RUF071

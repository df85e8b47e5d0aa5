"""Ollama's Modelfile. Ollama takes chat templates in Go's notation, so ours is rendered and taken apart."""

import json
import re

from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.chat import rendered_chat

_TEXT = "TOKENGRAFTTEXT"
_TEMPLATE = (
    "{{ if .System }}<0>{{ .System }}<1>{{ else }}<2>{{ end }}"
    "{{ range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}"
    '{{ if eq .Role "user" }}{{ .Content }}{{ if $last }}<5>{{ else }}<3>{{ end }}'
    '{{ else if eq .Role "assistant" }}{{ .Content }}{{ if not $last }}<4>{{ end }}{{ end }}{{ end }}'
)


def modelfile(file_name: str, tokenizer: LoadedTokenizer, stops: list[int], repetition_penalty: float) -> str:
    """Its template writes system, user and assistant turns. A model with no chat template continues text."""
    lines = [f'FROM "./{file_name}"', f'TEMPLATE """{_go_template(tokenizer) or "{{ .Prompt }}"}"""']
    # Ollama's own default also penalises the token that ends a turn, so the model would run on.
    lines.append(f"PARAMETER repeat_penalty {repetition_penalty}")
    return "\n".join([*lines, *(f'PARAMETER stop "{tokenizer.tokens[id]}"' for id in stops), ""])


def _go_template(tokenizer: LoadedTokenizer) -> str | None:
    turns = _between(tokenizer, "user", "assistant", "user")
    if not turns:
        return None
    system = _between(tokenizer, "system", "user") or [turns[0], "\n\n"]  # else it opens the first question
    parts = [json.dumps(part, ensure_ascii=False) for part in (*system[:2], *turns)]
    return re.sub(r"<(\d)>", lambda place: f"{{{{ {parts[int(place[1])]} }}}}", _TEMPLATE)


def _between(tokenizer: LoadedTokenizer, *roles: str) -> list[str] | None:
    """What the template writes around the texts of these turns, less the start token that Ollama adds."""
    chat = rendered_chat(tokenizer.settings, [{"role": role, "content": _TEXT} for role in roles]) or ""
    parts = chat.removeprefix("".join(tokenizer.tokens[id] for id in tokenizer.frame[0])).split(_TEXT)
    return parts if len(parts) == len(roles) + 1 else None

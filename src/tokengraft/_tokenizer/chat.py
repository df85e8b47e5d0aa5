"""Chat templates, rendered as transformers renders them."""

import json
import re
import sys
from collections.abc import Callable, Collection
from datetime import date
from functools import lru_cache, partial
from itertools import count
from typing import Any, NoReturn

from tokengraft._support.errors import InputError
from tokengraft._tokenizer.settings import content

_MESSAGES = [
    {"role": "user", "content": "How do I say hello in Hindi?"},
    {"role": "assistant", "content": "नमस्ते"},
    {"role": "user", "content": "Thanks!"},
]
_MARKER = re.compile(r"""<[|｜][^\s<>'"{}]+[|｜]>|<(?:start|end)_of_\w+>""")
_TAG = re.compile(r"</?\w+>|\[/?[A-Z_]{2,}\]")  # a marker too, where it stands between ordinary turns
# What retrieval models ask their users to put before a query and before a passage.
USUAL_PROMPTS = (
    ("search_query: ", "search_document: "),
    ("query: ", "passage: "),
    ("Represent this sentence for searching relevant passages: ", ""),
)
_MOST_STEPS = 500_000  # lines and calls of Python, to render three messages


def chat_templates(config: dict[str, Any]) -> dict[str, str]:
    """The chat templates by name, from any form that tokenizer_config.json has for them.

    >>> chat_templates({"chat_template": "{{ messages }}"})
    {'default': '{{ messages }}'}
    """
    saved = config.get("chat_template")
    if isinstance(saved, list):
        saved = {entry.get("name"): entry.get("template") for entry in saved if isinstance(entry, dict)}
    named = saved if isinstance(saved, dict) else {"default": saved}
    return {str(name): template for name, template in named.items() if template and isinstance(template, str)}


def template_tokens(config: dict[str, Any]) -> dict[str, Any]:
    """The variables, such as `eos_token`, that a template may use."""
    return {key: content(value) for key, value in config.items() if key.endswith("_token") and value}


def rendered_chat(config: dict[str, Any], messages: list[dict[str, str]] = _MESSAGES) -> str | None:
    """A short conversation that awaits its answer, or None if there is no template that takes it."""
    if (template := chat_templates(config).get("default")) is None:
        return None
    try:
        render = renderer(template, date(2025, 1, 1))
        return _bounded(partial(render, template_tokens(config), messages=messages, add_generation_prompt=True))
    except InputError:
        raise
    except Exception:  # a template is a program: it may want tools or a system message
        return None


def turn_end(config: dict[str, Any], tokens: Collection[str]) -> str | None:
    """The token that the template writes straight after an answer, unless it writes `eos_token` there.

    >>> turn_end({"chat_template": "{% for x in messages %}<a>{{ x.content }}<b>{% endfor %}"}, ["<a>", "<b>"])
    '<b>'
    """
    after = (rendered_chat(config) or "").partition(_MESSAGES[1]["content"])[2]
    between = after.partition(_MESSAGES[2]["content"])[0].lstrip()
    if template_tokens(config).get("eos_token", "\0") in between:
        return None
    return max((token for token in tokens if token.strip() and between.startswith(token)), key=len, default=None)


def missing_markers(config: dict[str, Any], tokens: Collection[str]) -> list[str]:
    """The template's markers that are not among the tokens, and so would break into pieces.

    >>> template = "{% for x in messages %}<a>[INST]{{ x.content }}{% endfor %}{{ '<|call|><b>' if tools }}"
    >>> missing_markers({"chat_template": template}, ["<a>"])
    ['<|call|>', '[INST]']
    """
    rendered, source = rendered_chat(config) or "", chat_templates(config).get("default", "")
    turns = rendered.partition(_MESSAGES[0]["content"])[2]
    found = [*_MARKER.findall(source), *_MARKER.findall(rendered), *_TAG.findall(turns)]
    return [marker for marker in dict.fromkeys(found) if not any(marker in token for token in tokens)]


@lru_cache(maxsize=4)
def renderer(template: str, today: date | None, opening: str = "", closing: str = "") -> Callable[..., str]:
    """What the template has in `{% generation %}` comes between `opening` and `closing`.

    >>> renderer("{% generation %}{{ x | tojson }}{% endgeneration %}!", None, "(", ")")(x="é<")
    '("é<")!'
    """
    from jinja2 import TemplateError, ext, nodes, parser, sandbox

    class Generation(ext.Extension):
        tags = {"generation"}  # noqa: RUF012

        def parse(self, parser: parser.Parser) -> nodes.Node:
            next(parser.stream)
            body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
            return nodes.Scope([nodes.Output([nodes.Const(opening)]), *body, nodes.Output([nodes.Const(closing)])])

    def refuse(message: str) -> NoReturn:
        raise TemplateError(message)

    jinja = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, ext.loopcontrols]
    )
    jinja.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
    jinja.globals.update(raise_exception=refuse, tools=None, documents=None)
    if today:
        jinja.globals["strftime_now"] = today.strftime
    return jinja.from_string(template).render


def _bounded(render: Callable[[], str]) -> str:
    steps, before = count(), sys.gettrace()

    def step(*event: Any) -> Any:
        if next(steps) > _MOST_STEPS:
            raise InputError(
                "The chat template does not finish on three short messages. "
                "Mend chat_template.jinja, or chat_template in tokenizer_config.json or the recipe."
            )
        return step

    sys.settrace(step)
    try:
        return render()
    finally:
        sys.settrace(before)

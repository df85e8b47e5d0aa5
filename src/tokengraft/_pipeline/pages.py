"""The parts of the book that are written from data: the run's summary and the parameter reference."""

import json
import math
import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml
from pydantic.fields import FieldInfo

from tokengraft._files import read_manifest
from tokengraft._markup import escape, framed, sentence_html
from tokengraft._params import Params, Source
from tokengraft._pipeline.chapters import Shorten, shorten_all
from tokengraft._pipeline.run import Run

SUMMARY_MARKER = "<!-- run summary -->"
_GROW = "The base's model needs a row for each new token first: see [extending](extend.md#grow-the-embeddings)."
_KINDS = {
    str: "text",
    int: "whole number",
    float: "number",
    bool: "`true` or `false`",
    Source: "[sources](#a-source)",
}


def run_summary(run: Run, shorten: Shorten) -> str:
    """What the run made, how good it is, and how to load and repeat it, as MyST."""
    manifest, analysis = run.manifest(), run._folder / "analysis"
    summary = read_manifest(analysis / "summary.json") if (analysis / "summary.json").is_file() else {}
    figures = "".join(
        f"<div><dt>{escape(shorten(label))}</dt><dd>{escape(shorten(str(value)))}</dd></div>"
        for label, value in summary.get("headline", {}).items()
    )
    findings = "".join(f"<li>{sentence_html(shorten(finding))}</li>" for finding in summary.get("findings", []))
    folder = json.dumps(shorten(str(run.tokenizer_path.absolute())), ensure_ascii=False)
    parts = [
        "## What this run made",
        _raw(f"<p>{sentence_html(shorten(_what_was_made(manifest)))}</p>"),
        _raw(f'<dl class="tg-figures">{figures}</dl>') if figures else "",
        f"## How good it is\n\n{_raw(f'<ul>{findings}</ul>')}" if findings else "",
        "## How to load it",
        "```python\nfrom transformers import AutoTokenizer\n\n"
        f"tokenizer = AutoTokenizer.from_pretrained({_one_line(folder)})\n```",
        "With only the `tokenizers` package, pass that folder's `tokenizer.json` to `Tokenizer.from_file`.",
        _GROW if manifest["base_tokenizer"] else "",
        "## How to repeat it",
        _raw(_how_to_repeat(run.params, manifest, shorten)),
    ]
    return "\n\n".join(part for part in parts if part)


def parameter_page() -> str:
    sections: dict[str, dict[str, FieldInfo]] = {}
    for name, field in Params.model_fields.items():
        sections.setdefault(_section(field), {})[name] = field
    parts = [
        "# Parameters",
        "A parameter has the same name in a recipe file, after `--set` and after `papermill -p`. "
        "A recipe's value replaces the default shown here.",
        "A whole number may be written `200000`, `200_000`, `2e5` or `200k`, and a list `[de, hi]` or `de,hi`. "
        "`null` unsets a parameter.",
        "A recipe file may also say `based_on`, with the name or path of a recipe to [start from](own-data.md).",
    ]
    for section, fields in sections.items():
        parts += [f"## {section}", *(_definition(name, field) for name, field in fields.items())]
    parts += ["## A source", f"Each item of `sources` is a mapping. {Source.__doc__}"]
    parts += [_definition(name, field) for name, field in Source.model_fields.items()]
    return "\n\n".join(parts) + "\n"


def _what_was_made(manifest: dict[str, Any]) -> str:
    size, core = manifest["vocab_size_actual"], manifest.get("english_core_size")
    text = f"The recipe `{manifest['recipe_id']}` made a {manifest['algorithm']} tokenizer of {size:,} tokens."
    if core:
        base = f"those of `{manifest['base_tokenizer']}`" if manifest.get("base_tokenizer") else "the core"
        text += f" The first {core:,} are {base}, with their ids unchanged, and {size - core:,} were added."
    return text


def _how_to_repeat(params: Params, manifest: dict[str, Any], shorten: Shorten) -> str:
    """The recipe, less its defaults and what describes only this machine."""
    machine = {name for name, field in Params.model_fields.items() if _section(field) == "Machine"}
    values = shorten_all(params.model_dump(mode="json", exclude_defaults=True, exclude=machine), shorten)
    if "sources" in values:
        values["sources"] = values.pop("sources")  # the long list goes last
    recipe = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=math.inf)
    lines = "\n".join(map(escape, recipe.strip().split("\n")))
    claim = "With the same text, these parameters give the same `tokenizer.json`."
    if manifest["edited"]:
        claim = "The vocabulary was edited in a notebook, so these parameters alone give another `tokenizer.json`."
    claim = sentence_html(f"{claim} The SHA-256 of this one is `{manifest['tokenizer_sha256']}`.")
    return f"<p>{claim}</p><details><summary>This run's parameters</summary><pre>{lines}</pre></details>"


def _section(field: FieldInfo) -> str:
    extra: Any = field.json_schema_extra
    return extra["section"]


def _raw(markup: str) -> str:
    """HTML that MyST passes on unread, whatever the text in it."""
    return f"```{{raw}} html\n{framed(markup)}\n```"


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _definition(name: str, field: FieldInfo) -> str:
    if field.is_required():
        default = "required"
    elif field.default in (None, "", [], {}):
        default = "unset by default"
    else:
        default = "default `" + json.dumps(field.default).replace('"', "") + "`"
    kind = _kind(field.annotation)
    return f"`{name}`\n: {field.description}\n\n  *{kind[0].upper()}{kind[1:]}; {default}.*"


def _kind(annotation: Any) -> str:
    """
    >>> _kind(list[Literal["gguf", "vocab"]]), _kind(int | None)
    ('list of `gguf`, `vocab`', 'whole number')
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, types.UnionType):
        return _kind(arguments[0])
    if origin is Literal:
        return "one of " + ", ".join(f"`{value}`" for value in arguments)
    if origin is list:
        return "list of " + _kind(arguments[0]).removeprefix("one of ")
    return "mapping" if origin is dict else _KINDS[annotation]

"""The manual's parameter reference, written from the parameter model."""

import ast
import inspect
import json
import types
from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from tokengraft._algorithms.blueprint import served_by
from tokengraft._params import Params, Source, section_of

_JOBS = {
    "Train a tokenizer": ("Text", "Words", "Vocabulary", "Sharing the vocabulary", "Special tokens"),
    "Make a model": ("Extending a pretrained tokenizer", "Adapting a model", "A static embedding model"),
    "Use the result": ("Measuring", "Exporting and packing", "Publishing"),
    "Any job": ("Machine",),
}
_KINDS = {
    str: "text",
    int: "whole number",
    float: "number",
    bool: "`true` or `false`",
    Source: "[sources](#a-source)",
}


def parameter_page() -> str:
    sections: dict[str, dict[str, FieldInfo]] = {name: {} for names in _JOBS.values() for name in names}
    for name, field in Params.model_fields.items():
        sections[section_of(name)][name] = field
    parts = [
        "<!-- Generated from the parameter model by `make pages`. -->",
        "# Parameters",
        "A parameter has the same name in a recipe file, after `--set` and after `papermill -p`. "
        "A recipe's value replaces the default shown here.",
        "A whole number may be written `200000`, `200_000`, `2e5` or `200k`, and a list `[de, hi]` or `de,hi`. "
        "`null` unsets a parameter.",
        "A recipe file may also say `based_on`, with the name or path of a recipe to [start from](own-data.md).",
        "A parameter serves every algorithm, unless its entry names some.",
        "| Job | Group | Parameters |\n|---|---|---|\n"
        + "\n".join(
            f"| {job * (section == names[0])} | {section} | {_links(sections[section])} |"
            for job, names in _JOBS.items()
            for section in names
        ),
    ]
    about, of_source = _docstrings(Params), _docstrings(Source)
    for section, fields in sections.items():
        parts += [f"## {section}", *(_definition(x, field, about[x], _scope(x)) for x, field in fields.items())]
    parts += ["## A source", f"Each item of `sources` is a mapping. {Source.__doc__}"]
    parts += [_definition(name, field, of_source[name]) for name, field in Source.model_fields.items()]
    return "\n\n".join(parts) + "\n"


def _docstrings(model: type) -> dict[str, str]:
    """The text under each field. Pydantic could find it, but would do so at the start of every command."""
    found = {}
    for statements in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(model)).body[0])):
        match statements:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


def _links(names: Iterable[str]) -> str:
    return ", ".join(f"[`{name}`](#{name})" for name in names)


def _scope(name: str) -> str:
    algorithms, on_a_base = served_by(name)
    only = f" Only for {', '.join(f'`{x}`' for x in algorithms)}." if algorithms else ""
    return only + ("" if on_a_base else " A pretrained base ignores it.")


def _definition(name: str, field: FieldInfo, about: str, scope: str = "") -> str:
    if field.is_required():
        default = "required"
    elif field.default in (None, "", [], {}):
        default = "unset by default"
    else:
        default = "default `" + json.dumps(field.default).replace('"', "") + "`"
    kind = _kind(field.annotation)
    return f"### `{name}`\n\n{about}\n\n*{kind[0].upper()}{kind[1:]}; {default}.{scope}*"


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


if __name__ == "__main__":
    print(parameter_page(), end="")

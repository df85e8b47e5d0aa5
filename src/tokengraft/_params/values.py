"""Values as people type them, the same in YAML, `--set` and papermill: `200k`, `false`, `[da, no]`."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Literal

import regex
import yaml
from pydantic import BeforeValidator

from tokengraft._support.limits import MAX_NESTING

_NUMBER = re.compile(r"([+-]?\d{1,30}(?:\.\d{0,30})?(?:e[+-]?\d{1,2})?)([km]?)", re.ASCII)
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")
_BRACKETED_TOKEN = re.compile(r"\s*\[[A-Z][A-Z0-9_]{2,}\]")
_LABEL = regex.compile(r"\w[\w+#.-]{0,39}")  # in `re`, \w leaves out combining marks, such as Hindi's vowels
_LANGUAGE = re.compile(r"([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]{2,8}){0,3})")


class _TextLoader(yaml.SafeLoader):
    """YAML in which every scalar but null is text, so `no` is Norwegian. Each parameter reads its own type."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise yaml.YAMLError(f"it is nested more than {MAX_NESTING} levels deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        if len(node.value) > 10_000:  # merge keys can double a mapping at each line
            raise yaml.YAMLError("a mapping has more than 10,000 keys")

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} sets {key.value} a second time")
                seen.add(key.value)
        return node


def parse_yaml(text: str | bytes) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, LookupError, AttributeError, TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from error


def language_code(name: str) -> str | None:
    """The usual spelling of a language code, or None if `name` is not one.

    >>> [language_code(name) for name in ("DE", "pt-br", "hin_Deva", "README")]
    ['de', 'pt-BR', 'hin_Deva', None]
    """
    if not (match := _LANGUAGE.fullmatch(name)):
        return None
    parts = re.findall(r"([-_])([^-_]+)", match[2])
    casing = {2: str.upper, 4: str.title}
    return match[1].lower() + "".join(dash + casing.get(len(part), str.lower)(part) for dash, part in parts)


def as_label(name: str) -> str:
    """A language's code, or else the name as one word.

    >>> [as_label(name) for name in ("ＤＥ.", "C++", "Jupyter Notebook", "<b>", "हिंदी")]
    ['de', 'C++', 'Jupyter_Notebook', '_b_', 'हिंदी']
    """
    name = unicodedata.normalize("NFKC", name).strip().rstrip(".")
    return language_code(name) or regex.sub(r"^\W|[^\w+#.-]", "_", name)[:40]


def _whole_number(value: Any) -> int:
    if isinstance(value, str | int | float):
        text = str(value).strip().lower().replace("_", "")
        if match := _NUMBER.fullmatch(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text):
            number = Decimal(match[1]) * {"": 1, "k": 1000, "m": 1_000_000}[match[2]]
            # `200.000` is 200,000 in much of the world.
            if number == number.to_integral_value() and not text.endswith(".000") and abs(number) < 2**62:
                return int(number)
    raise ValueError("must be a whole number, such as 200000, 200_000, 2e5 or 200k")


def _number_or_auto(value: Any) -> int | str:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    with suppress(ValueError):
        if (number := _whole_number(value)) >= 0:
            return number
    raise ValueError("must be auto, or a whole number such as 30000 or 30k")


def _language(value: Any) -> str:
    if value is False:  # papermill's YAML reads `no` as false before we see it
        return "no"
    if isinstance(value, str) and _LABEL.fullmatch(value.strip()):
        return as_label(value)
    raise ValueError("must be a language code, such as de, pt-BR or hin_Deva, or a one-word label, such as code")


def _list(value: Any) -> Any:
    """`a,b` and `[a, b]` are lists, and so is one value alone.

    >>> _list("[da, no]"), _list("<a>, <b>"), _list("[MASK]"), _list("[CLS],[SEP]")
    (['da', 'no'], ['<a>', '<b>'], ['[MASK]'], ['[CLS]', '[SEP]'])
    """
    if isinstance(value, str):
        bracketed = value.lstrip().startswith("[") and not _BRACKETED_TOKEN.match(value)
        return parse_yaml(value) if bracketed else [part.strip() for part in value.split(",") if part.strip()]
    return [] if value is None else [value] if isinstance(value, int | float) else value


def _mapping(value: Any) -> Any:
    return parse_yaml(value) or {} if isinstance(value, str) else value or {}


def _text(value: Any) -> Any:
    if hasattr(value, "__fspath__") or type(value) in (int, float):
        return str(value)
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise ValueError("must be text without NUL or lone surrogates")
    return value


Count = Annotated[int, BeforeValidator(_whole_number)]
CountOrAuto = Annotated[int | Literal["auto"], BeforeValidator(_number_or_auto)]
Language = Annotated[str, BeforeValidator(_language)]
Text = Annotated[str, BeforeValidator(_text)]
AsList = BeforeValidator(_list)
AsMapping = BeforeValidator(_mapping)

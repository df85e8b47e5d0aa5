"""Text profiles: the normalizer and pre-tokenizer that turn text into words, in the library's JSON form."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tokengraft._params import Params
from tokengraft._text.own_regex import check_regex

Component = dict[str, Any]

WORD_START = "▁"
MAX_WORD_CHARACTERS = 100  # WordPiece takes time quadratic in a word's length

# `by_regex` is a compiled scanner for these, and for each of them made mark-aware.
GPT2_REGEX = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
QWEN35_REGEX = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_REGEX = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
O200K_REGEX = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2_REGEX = LLAMA3_REGEX.replace("{1,3}", "")
TEKKEN_REGEX = O200K_REGEX.replace("{1,3}", "").replace("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "")
_NAMED_REGEXES = {"qwen35": QWEN35_REGEX, "llama3": LLAMA3_REGEX, "o200k": O200K_REGEX}

# What folding removes, once text is decomposed. The classes name code points, as regex engines spell
# script properties differently. Cyrillic keeps its breve, which makes й a letter of its own.
_ACCENTS = r"[\u0300-\u036f]+"
_FOLDED = {
    "latin": rf"(?<=[A-Za-z\u00c0-\u02af]){_ACCENTS}",
    "greek": rf"(?<=[\u0370-\u03ff]){_ACCENTS}",
    "cyrillic": r"(?<=[\u0400-\u052f])[\u0300\u0301\u0308\u030f\u0311]+",
    "arabic": r"[\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4]+",
    "hebrew": r"[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]+",
}
_SELECTORS = r"[\ufe00-\ufe0f]"  # variation selectors spell nothing
_CLASS = r"\[[^\[\]]+\]"
_WORD_LIMIT = re.compile(rf"({_CLASS}|\(\?:{_CLASS}(\|{_CLASS})+\))\{{1,{MAX_WORD_CHARACTERS}\}}\|\\S")


def _replace(regex: str, content: str) -> Component:
    return {"type": "Replace", "pattern": {"Regex": regex}, "content": content}


_ODD_WHITESPACE = _replace(r"[\u000b\u000c\u001c-\u001f\u0085]", " ")  # which cleaning would delete
BERT_SPLIT = {"type": "BertPreTokenizer"}
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
SPACE_MARKS = [
    {"type": "Prepend", "prepend": WORD_START},
    {"type": "Replace", "pattern": {"String": " "}, "content": WORD_START},
]


@dataclass(frozen=True)
class TextProfile:
    """All that decides which words a text has. It is part of the key of cached counts."""

    normalizer: Component | None
    pre_tokenizer: Component | None
    collapse_whitespace: bool = False
    # Whether the saved pre-tokenizer also cuts words at unknown characters and at MAX_WORD_CHARACTERS.
    loses_no_word: bool = False

    @property
    def byte_level(self) -> bool:
        return is_byte_level(steps_of(self.normalizer) + steps_of(self.pre_tokenizer))

    @property
    def regex(self) -> str | None:
        """The split regex of a byte-level profile that has exactly one."""
        steps = steps_of(self.pre_tokenizer)
        found = [step["pattern"].get("Regex") for step in steps if step["type"] == "Split"]
        found += [GPT2_REGEX for step in steps if step["type"] == "ByteLevel" and step["use_regex"]]
        return found[0] if len(found) == 1 else None

    def library(self) -> Any:
        """A `Tokenizer` with no vocabulary, which normalises and pre-tokenizes by this profile."""
        from tokenizers import Tokenizer

        model = {"type": "BPE", "vocab": {}, "merges": []}
        parts = {"normalizer": self.normalizer, "pre_tokenizer": self.pre_tokenizer, "model": model}
        return Tokenizer.from_str(json.dumps(parts))

    def saved_pre_tokenizer(self, word_characters: Iterable[str]) -> Component | None:
        """The pre-tokenizer for a vocabulary in which these characters can stand anywhere in a word."""
        if not self.loses_no_word:
            return self.pre_tokenizer
        known = _character_class(word_characters)
        limit = split_by(f"{known}{{1,{MAX_WORD_CHARACTERS}}}|\\S" if known else "\\S")
        return {"type": "Sequence", "pretokenizers": [*steps_of(self.pre_tokenizer), limit]}


def named_profile(name: str, params: Params) -> TextProfile:
    match name:
        case "bert":
            normalizer = _bert_normalizer(split_han=True, fold=True)
            return TextProfile(normalizer, BERT_SPLIT, collapse_whitespace=True)
        case "sentencepiece":
            return TextProfile({"type": "Sequence", "normalizers": SPACE_MARKS}, None)
        case "gpt2" | "qwen35" | "llama3" | "o200k" if params.split_regex:
            check_regex(params.split_regex)
            return TextProfile(None, byte_level_with(params.split_regex))
        case "gpt2":
            return TextProfile(None, _BYTE_LEVEL)
        case "qwen35" | "llama3" | "o200k":
            return TextProfile(None, byte_level_with(_NAMED_REGEXES[name]))
        case _:
            normalizer = _script_aware_normalizer(params, lowercase=name == "script_aware")
            return TextProfile(normalizer, BERT_SPLIT, loses_no_word=True)


def profile_of(normalizer: Component | None, pre_tokenizer: Component | None) -> TextProfile:
    """The profile of a pretrained tokenizer."""
    if steps_of(normalizer)[:1] == [_ODD_WHITESPACE] and steps_of(pre_tokenizer)[:1] == [BERT_SPLIT]:
        return TextProfile(normalizer, BERT_SPLIT, loses_no_word=True)  # one of our script-aware ones
    return TextProfile(normalizer, pre_tokenizer)


def treats_units_alone(normalizers: list[Component]) -> bool:
    """Whether these are the steps of BERT's normalizer or of a script-aware one, which `bert_steps` takes."""
    parts = {_ODD_WHITESPACE["pattern"]["Regex"], "ς", _SELECTORS, *_FOLDED.values()}
    return any(step["type"] == "BertNormalizer" for step in normalizers) and all(
        step["type"] in ("BertNormalizer", "NFKD", "NFC", "Lowercase")
        or (step["type"] == "Replace" and parts.issuperset(step["pattern"].get("Regex", "").split("|")))
        for step in normalizers
    )


def is_word_limit(step: Component) -> bool:
    """Whether `saved_pre_tokenizer` added this step."""
    regex = step.get("pattern", {}).get("Regex", "")
    return step == split_by(regex) and _WORD_LIMIT.fullmatch(regex) is not None


def mark_aware(regex: str) -> str:
    """The regex with combining marks counted as letters, and no longer as punctuation."""
    return regex.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"[^\s\p{L}\p{N}]", r"[^\s\p{L}\p{M}\p{N}]")


def steps_of(component: Component | None) -> list[Component]:
    """A normalizer or pre-tokenizer as a flat list."""
    if component is None or component["type"] != "Sequence":
        return [component] if component else []
    parts = component.get("normalizers") or component.get("pretokenizers", [])
    return [step for part in parts for step in steps_of(part)]


def is_byte_level(steps: list[Component]) -> bool:
    return any(step["type"] == "ByteLevel" for step in steps)


def split_by(regex: str) -> Component:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


def byte_level_with(regex: str) -> Component:
    return {"type": "Sequence", "pretokenizers": [split_by(regex), _BYTE_LEVEL | {"use_regex": False}]}


def _bert_normalizer(split_han: bool, fold: bool) -> Component:
    settings = {"clean_text": True, "handle_chinese_chars": split_han, "strip_accents": fold, "lowercase": fold}
    return {"type": "BertNormalizer"} | settings


def _script_aware_normalizer(params: Params, lowercase: bool) -> Component:
    folded = [_FOLDED[script] for script in _FOLDED if script in params.fold_scripts]
    steps = [
        _ODD_WHITESPACE,
        {"type": "NFKD"},
        _bert_normalizer(split_han=params.split_han, fold=False),
        *([{"type": "Lowercase"}, _replace("ς", "σ")] if lowercase else []),
        _replace("|".join([_SELECTORS, *folded]), ""),
        {"type": "NFC"},
    ]
    return {"type": "Sequence", "normalizers": steps}


def _character_class(characters: Iterable[str]) -> str:
    """A regex that matches one of the characters. A class holds at most 10,000 ranges, so it may take several.

    >>> _character_class("abcxé")
    '[a-cxé]'
    """
    ranges = []
    for _, run in groupby(enumerate(sorted(set(characters))), lambda item: ord(item[1]) - item[0]):
        members = [f"\\u{ord(c):04x}" if c.isascii() and not c.isalnum() else c for _, c in run]
        ranges.append(members[0] if len(members) == 1 else f"{members[0]}-{members[-1]}")
    classes = [f"[{''.join(ranges[start : start + 9000])}]" for start in range(0, len(ranges), 9000)]
    return f"(?:{'|'.join(classes)})" if len(classes) > 1 else "".join(classes)

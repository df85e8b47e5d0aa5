"""A character-level tokenizer in SentencePiece's terms, which llama.cpp shares: typed pieces with scores."""

import base64
import re
from dataclasses import dataclass, field
from enum import IntEnum

from tokengraft._export.ranks import rank_tokens
from tokengraft._export.target import require_plain_bpe
from tokengraft._text.byte_level import FALLBACK_BYTES
from tokengraft._text.profiles import WORD_START, Component
from tokengraft._tokenizer import LoadedTokenizer, Unfit

LEADING_SPACE = "a space at the start: Metaspace puts no second ▁ before it, and this runtime does"
# The spellings that converters use for SentencePiece's `remove_extra_whitespaces`.
_EXTRA_SPACES = [({"Regex": " {2,}"}, " "), ({"Regex": " {2,}"}, WORD_START), ({"Regex": r"\A +| +\z"}, "")]


class Kind(IntEnum):
    """A piece's type. Both file formats use these numbers."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


@dataclass
class Piece:
    text: str
    score: float
    kind: Kind


@dataclass
class Spacing:
    """What happens to text before the model sees it."""

    table: bytes = b""  # a compiled normalisation table
    marks_spaces: bool = False
    prefix: bool = False  # a ▁ goes before the text
    prefix_once: bool = False  # but not if one is there already
    collapses: bool = False  # runs of spaces become one, and those at the ends go
    splits: bool = False  # no token spans two words
    whole: list[str] = field(default_factory=list)  # tokens that the pre-tokenizer cuts out


def read_spacing(loaded: LoadedTokenizer) -> Spacing:
    spacing = Spacing()
    for step in loaded.normalizers:
        _read_normalizer(step, spacing)
    for step in loaded.pre_tokenizers:
        _read_pre_tokenizer(step, spacing, loaded)
    if not spacing.marks_spaces:
        raise Unfit("it does not write spaces as ▁")
    return spacing


def _read_normalizer(step: Component, spacing: Spacing) -> None:
    replacement = (step.get("pattern"), step.get("content"))
    if step["type"] == "Precompiled" and not spacing.table:
        spacing.table = base64.b64decode(step["precompiled_charsmap"] or "")
    elif step.get("prepend") == WORD_START:
        spacing.prefix = True
    elif replacement == ({"String": " "}, WORD_START):
        spacing.marks_spaces = True
    elif replacement == ({"Regex": rf"\A{WORD_START}"}, WORD_START * 2):
        pass  # it gives Metaspace the prefix rule that SentencePiece has anyway
    elif replacement in _EXTRA_SPACES or step["type"] == "Strip":
        spacing.collapses = True
    else:
        raise Unfit(f"it has no equivalent of the tokenizer's {step['type']} normalizer")


def _read_pre_tokenizer(step: Component, spacing: Spacing, loaded: LoadedTokenizer) -> None:
    if step["type"] == "Metaspace" and step["replacement"] == WORD_START:
        spacing.prefix_once = not spacing.prefix and step["prepend_scheme"] != "never"
        spacing.prefix |= spacing.prefix_once
        spacing.marks_spaces = True
        spacing.splits |= step["split"]
    elif step["type"] == "WhitespaceSplit":
        spacing.collapses = spacing.splits = True
    elif step.get("pattern") == {"String": " "} and spacing.marks_spaces:
        pass  # no space is left to split at
    elif step.get("behavior") == "Isolated" and (listed := _listed_tokens(step, loaded)):
        spacing.whole += listed
    else:
        raise Unfit(f"it has no equivalent of the tokenizer's {step['type']} pre-tokenizer")


def _listed_tokens(step: Component, loaded: LoadedTokenizer) -> list[str]:
    """The tokens of a pattern that only lists some, as transformers writes user-defined pieces."""
    choices = re.findall(r"(?:\\.|[^|\\])+", step.get("pattern", {}).get("Regex", ""), flags=re.DOTALL)
    tokens = [re.sub(r"\\(.)", r"\1", choice, flags=re.DOTALL) for choice in choices]
    literal = all(re.escape(token) == choice for token, choice in zip(tokens, choices, strict=True))
    return tokens if literal and all(token in loaded.ids for token in tokens) else []


def read_pieces(loaded: LoadedTokenizer, spacing: Spacing) -> tuple[list[Piece], dict[str, int]]:
    """The pieces in id order, and the BPE tokens that no merge makes. Added tokens are all user-defined."""
    fixed = dict.fromkeys([*loaded.added, *spacing.whole], Kind.USER_DEFINED)
    texts = list(loaded.tokens)
    if loaded.model.get("byte_fallback"):
        _restore_bytes(texts, loaded.ids)
        fixed |= dict.fromkeys(FALLBACK_BYTES, Kind.BYTE)
    if "unk" in loaded.roles:
        fixed[texts[loaded.roles["unk"]]] = Kind.UNKNOWN
    ordinary = [text for text in texts if text not in fixed and text in loaded.ids]
    scores, stranded = _scores(loaded, ordinary, spacing)
    lowest = min(scores.values(), default=0.0) - 1
    kinds = dict.fromkeys(scores, Kind.NORMAL) | fixed
    scores |= dict.fromkeys(fixed, 0.0)
    return [Piece(text, scores.get(text, lowest), kinds.get(text, Kind.UNUSED)) for text in texts], stranded


def _scores(
    loaded: LoadedTokenizer, tokens: list[str], spacing: Spacing
) -> tuple[dict[str, float], dict[str, int]]:
    """Scores for the tokens that the tokenizer can emit."""
    spanning = {token for token in tokens if spacing.splits and WORD_START in token[1:]}
    if loaded.family == "unigram":
        saved = dict(loaded.model["vocab"])
        return {token: saved[token] for token in tokens if token not in spanning}, {}
    require_plain_bpe(loaded)
    ranks = rank_tokens(tokens, [pair for pair in loaded.merges if pair[0] + pair[1] not in spanning])
    characters = {token: -float(len(loaded.merges)) for token in tokens if len(token) == 1}
    return characters | {token: float(-rank) for token, rank in ranks.made.items()}, ranks.stranded


def _restore_bytes(texts: list[str], ids: dict[str, int]) -> None:
    """Check that all 256 byte tokens are there. A converter may have renamed one, such as <0x09> to a tab."""
    for name, byte in FALLBACK_BYTES.items():
        if name not in ids:
            index = ids.get(chr(byte))
            if index is None or byte >= 0x80 or index - byte != ids.get("<0x00>"):
                raise Unfit(f"byte fallback needs all 256 byte tokens, and {name} is missing")
            texts[index] = name

"""Why a figure is poor: the facts that decide which parameter the verdict names."""

from collections import Counter

import regex
from tokenizers import PreTokenizedString

from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import encode

_LINES = 200  # enough to tell a cause
_MIXED = regex.compile(r"\p{Latin}[\p{Cyrillic}\p{Greek}]|[\p{Cyrillic}\p{Greek}]\p{Latin}")


def missing_characters(tokenizer: LoadedTokenizer, lines: list[str]) -> list[str]:
    """The characters of the text that are unknown even alone, the most frequent first."""
    characters = [character for character, _ in Counter("".join(lines[: 10 * _LINES])).most_common()]
    unknown, rows = tokenizer.unknown_id, encode(tokenizer, characters).lines()
    return [character for character, ids in zip(characters, rows, strict=True) if unknown in ids.tolist()]


def split_floor(tokenizer: LoadedTokenizer, lines: list[str]) -> float:
    """The share of today's tokens that no vocabulary could save, as no token spans two pre-tokenizer pieces."""
    lines = [line for line in lines if line.strip()][:_LINES]
    return sum(_pieces(tokenizer, line) for line in lines) / max(len(encode(tokenizer, lines).ids), 1)


def look_alikes(lines: list[str]) -> float:
    """The share of words that mix Latin letters with Cyrillic or Greek ones.

    >>> look_alikes(["к\u006fт и кит", "cat"])
    0.25
    """
    words = " ".join(lines[:: len(lines) // _LINES + 1]).split()
    return sum(bool(_MIXED.search(word)) for word in words) / max(len(words), 1)


def cuts_at_marks(tokenizer: LoadedTokenizer) -> bool:
    return _pieces(tokenizer, "कुल") > 1


def _pieces(tokenizer: LoadedTokenizer, text: str) -> int:
    raw = tokenizer.tokenizer
    pieces = PreTokenizedString(raw.normalizer.normalize_str(text) if raw.normalizer else text)
    if raw.pre_tokenizer:
        raw.pre_tokenizer.pre_tokenize(pieces)
    return len(pieces.get_splits())

"""Evaluation text, and the facts about it that no tokenizer changes."""

import copy
import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from tokengraft._analysis.merged_words import letter_runs
from tokengraft._support.wording import named
from tokengraft._text.alignment import aligned_rows, parallel_languages
from tokengraft._text.languages import base_language
from tokengraft._text.scripts import script_of

UNSPACED = {"Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"}


@dataclass(frozen=True)
class TextSize:
    lines: int  # those that are not blank
    characters: int
    bytes: int
    words: int | None  # None in a script that does not put spaces between words
    script: str


@dataclass(frozen=True)
class EvaluationText:
    lines: dict[str, list[str]]  # by language; a blank line holds its place
    origin: str = "the given text"  # completes "Measured on ..."
    is_sample: bool = False

    def __repr__(self) -> str:
        return f"<evaluation text in {named(self.lines)}: {self.origin}>"

    @cached_property
    def sizes(self) -> dict[str, TextSize]:
        return {language: _size(lines) for language, lines in self.lines.items()}

    def with_origin(self, origin: str) -> "EvaluationText":
        """A copy that keeps what has been worked out."""
        other = copy.copy(self)
        vars(other)["origin"] = origin
        return other

    @cached_property
    def checksum(self) -> str:
        return xxhash.xxh3_128_hexdigest(json.dumps(self.lines).encode())

    @cached_property
    def letter_runs(self) -> dict[str, dict[str, int]]:
        return {language: letter_runs(lines) for language, lines in self.lines.items()}

    @cached_property
    def parallel(self) -> list[str]:
        """The languages that are translations of each other."""
        return parallel_languages(self.lines)

    @cached_property
    def shared_rows(self) -> np.ndarray:
        """The lines that all the parallel languages have."""
        return aligned_rows({language: self.lines[language] for language in self.parallel})

    @property
    def english(self) -> str | None:
        """English's code in this text, if it has English."""
        return next((language for language in self.lines if base_language(language) == "en"), None)

    @property
    def aligned(self) -> bool:
        """Whether all the languages are parallel."""
        return len(self.parallel) == len(self.lines)


def public_origin(origin: str) -> str:
    """
    >>> public_origin("the text in `/acme/de.txt`")
    'the evaluation text'
    """
    return re.sub("the text in `.*`", "the evaluation text", origin, flags=re.DOTALL)


def main_script(lines: list[str]) -> str:
    """
    >>> main_script(["Привет, Anna!"])
    'Cyrillic'
    """
    scripts: Counter[str] = Counter()
    for character, count in Counter("".join(line[:500] for line in lines[:: len(lines) // 100 + 1])).items():
        if character.isalpha():
            scripts[script_of(character)] += count
    if scripts["Hiragana"] + scripts["Katakana"] > scripts["Han"] / 4:  # Japanese, however many kanji it has
        scripts["Hiragana"] += scripts.pop("Katakana", 0) + scripts.pop("Han", 0)
    return scripts.most_common(1)[0][0] if scripts else "Common"


def _size(lines: list[str]) -> TextSize:
    lines = [line for line in lines if line.strip()]
    script = main_script(lines)
    words = None if script in UNSPACED else sum(len(line.split()) for line in lines)
    return TextSize(len(lines), sum(map(len, lines)), sum(len(line.encode()) for line in lines), words, script)

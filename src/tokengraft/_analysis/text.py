"""Evaluation text, and the facts about it that no tokenizer changes."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tokengraft._corpus import base_language, script_of

UNSPACED = {"Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"}
_MIN_CORRELATION = 0.4
_MIN_Z_SCORE = 1.64  # unrelated lines reach it one time in twenty


@dataclass(frozen=True)
class TextSize:
    lines: int  # those that are not blank
    characters: int
    bytes: int
    words: int | None  # None in a script that does not put spaces between words
    script: str


@dataclass(frozen=True)
class EvaluationText:
    lines: dict[str, list[str]] = field(repr=False)  # by language; a blank line holds its place
    origin: str = "the given text"  # completes "Measured on ..."
    is_sample: bool = False

    @cached_property
    def sizes(self) -> dict[str, TextSize]:
        return {language: _size(lines) for language, lines in self.lines.items()}

    @cached_property
    def shared_rows(self) -> np.ndarray:
        """The lines that every language has, if the languages are translations of each other. Else none."""
        if len(self.lines) > 1 and len({len(lines) for lines in self.lines.values()}) == 1:
            lengths = np.array([[len(line.strip()) for line in lines] for lines in self.lines.values()])
            rows = np.flatnonzero(lengths.all(axis=0))
            if lengths_agree(lengths[:, rows]):
                return rows
        return np.empty(0, np.int64)

    @property
    def english(self) -> str | None:
        """English's code in this text, if it has English."""
        return next((language for language in self.lines if base_language(language) == "en"), None)

    @property
    def aligned(self) -> bool:
        return len(self.shared_rows) > 0


def lengths_agree(lengths: np.ndarray) -> bool:
    """Whether long lines are long in every language (a row each), beyond what chance would give.

    >>> lengths_agree(np.array([[10, 80, 30, 55, 20], [12, 95, 31, 70, 25]]))
    True
    >>> lengths_agree(np.array([[10, 80, 30, 55, 20], [70, 31, 95, 25, 12]]))
    False
    """
    languages, lines = lengths.shape
    if lines < 4 or (lengths == lengths[:, :1]).all(axis=1).any():
        return False
    logs = np.log(lengths)
    others = logs.sum(axis=0) - logs
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.array([np.corrcoef(pair)[0, 1] for pair in zip(logs, others, strict=True)])
    z_score = np.arctanh(correlations.clip(-0.999, 0.999)).mean() * np.sqrt((lines - 3) * (languages - 1))
    return bool(correlations.min() >= _MIN_CORRELATION and z_score >= _MIN_Z_SCORE)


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

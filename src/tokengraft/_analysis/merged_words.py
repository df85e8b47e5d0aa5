"""Different words that a normalizer makes the same, so that no model can tell them apart."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase

import regex

from tokengraft._tokenizer import LoadedTokenizer

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_SEPARATOR = "|"  # not a space, which many normalizers rewrite
_EXAMPLES = 3
_composed = partial(unicodedata.normalize, "NFC")

# Two words of different meaning that differ in a combining mark, for scripts in which marks spell.
MINIMAL_PAIRS = {
    "Devanagari": ("कुल", "कल"),
    "Bengali": ("কুল", "কল"),
    "Tamil": ("கல்", "கல"),
    "Telugu": ("కాలం", "కలం"),
    "Thai": ("ข้าว", "ขาว"),
    "Hiragana": ("ガラス", "カラス"),
    "Cyrillic": ("мой", "мои"),
}


@dataclass(frozen=True)
class MergedWords:
    share: float  # of the distinct words, those that share their normal form with another
    examples: list[list[str]]  # the groups whose second word is most common


def merged_words(tokenizer: LoadedTokenizer, counts: dict[str, int]) -> MergedWords:
    """`counts` are those of `letter_runs`."""
    keeps_ascii = _normal_forms(tokenizer, [ascii_lowercase]) == [ascii_lowercase]
    at_risk = [word for word in counts if not (keeps_ascii and word.isascii())]
    changed = {old: new for old, new in zip(at_risk, _normal_forms(tokenizer, at_risk), strict=True) if old != new}
    groups = {form: [form] if form in counts and form not in changed else [] for form in changed.values()}
    for word, form in changed.items():
        groups[form].append(word)
    merged = [sorted(group, key=lambda word: -counts[word]) for group in groups.values() if len(group) > 1]
    merged.sort(key=lambda group: -counts[group[1]])
    return MergedWords(sum(map(len, merged)) / max(len(counts), 1), merged[:_EXAMPLES])


def confused_pairs(tokenizer: LoadedTokenizer, scripts: set[str]) -> list[tuple[str, str]]:
    """The MINIMAL_PAIRS of these scripts whose two words get the same normal form."""
    pairs = [pair for script, pair in MINIMAL_PAIRS.items() if script in scripts]
    return [pair for pair in pairs if len(set(_normal_forms(tokenizer, list(pair)))) == 1]


def letter_runs(lines: list[str]) -> dict[str, int]:
    """Words are counted in lower case and NFC: `The` and `the` are one word to begin with."""
    counts: dict[str, int] = {}
    words = Counter(" ".join(lines).split(" "))
    lowered = " ".join(words).replace("İ", "i").lower().split(" ")
    for word, count in zip(map(_composed, lowered), words.values(), strict=True):
        for run in (word,) if word.isalpha() else _WORD.findall(word):
            counts[run] = counts.get(run, 0) + count
    return counts


def _normal_forms(tokenizer: LoadedTokenizer, words: list[str]) -> list[str]:
    normalizer = tokenizer.tokenizer.normalizer
    if normalizer is None:
        return words
    forms: list[str] = []
    for start in range(0, len(words), 200):
        batch = words[start : start + 200]
        parts = normalizer.normalize_str(_SEPARATOR.join(["", *batch, ""])).split(_SEPARATOR)[1:-1]
        forms += parts if len(parts) == len(batch) else map(normalizer.normalize_str, batch)
    return forms

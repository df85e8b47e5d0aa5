"""Different words that a normalizer makes the same, so that no model can tell them apart."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass

import regex

from tokengraft._loading import LoadedTokenizer

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_SEPARATOR = "|"  # not a space, which many normalizers rewrite
_EXAMPLES = 3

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


def merged_words(tokenizer: LoadedTokenizer, lines: list[str]) -> MergedWords:
    """Words are compared in lower case and NFC: `The` and `the` are one word to begin with."""
    if tokenizer.tokenizer.normalizer is None:
        return MergedWords(0.0, [])
    text = unicodedata.normalize("NFC", "\n".join(lines).replace("İ", "i").lower())
    counts = Counter(_WORD.findall(text))
    groups = defaultdict(list)
    words = [word for word, _ in counts.most_common()]
    for word, form in zip(words, _normal_forms(tokenizer, words), strict=True):
        groups[form].append(word)
    merged = sorted((group for group in groups.values() if len(group) > 1), key=lambda group: -counts[group[1]])
    return MergedWords(sum(map(len, merged)) / max(len(words), 1), merged[:_EXAMPLES])


def confused_pairs(tokenizer: LoadedTokenizer, scripts: set[str]) -> list[tuple[str, str]]:
    """The MINIMAL_PAIRS of these scripts whose two words get the same normal form."""
    pairs = [pair for script, pair in MINIMAL_PAIRS.items() if script in scripts]
    return [pair for pair in pairs if len(set(_normal_forms(tokenizer, list(pair)))) == 1]


def normalizer_settings(tokenizer: LoadedTokenizer) -> bytes:
    normalizer = tokenizer.tokenizer.normalizer
    return b"" if normalizer is None else normalizer.__getstate__()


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

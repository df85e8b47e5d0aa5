"""The parallel text on which `fairness` compares languages: the user's, or a stand-in cut from the training text.

The same content takes a steady number of characters in each language. So pieces of the training text with those
lengths cost about as many tokens as translations would. A text on few subjects is cheaper than its language is, so
only the pieces that repeat the rest least are taken.
"""

from unicodedata import normalize

import numpy as np

from tokengraft._algorithms.algorithm import DevText
from tokengraft._corpus import Corpus, StoredSource, dominant_script
from tokengraft._text.alignment import aligned_rows
from tokengraft._text.languages import base_language
from tokengraft._text.scripts import usual_scripts

# Composed characters for each one of English, in the first 500 lines of NTREX-128
# (Federmann, Kocmi and Xin, 2022; CC BY-SA 4.0).
_LENGTHS = {
    "ar": 0.95, "bg": 1.12, "bn": 1.02, "ca": 1.21, "cs": 0.96, "da": 1.04, "de": 1.20, "el": 1.22, "en": 1.00,
    "es": 1.16, "et": 1.01, "fa": 0.95, "fi": 1.06, "fr": 1.17, "he": 0.81, "hi": 1.08, "hr": 1.05, "hu": 1.15,
    "id": 1.16, "it": 1.19, "ja": 0.42, "kk": 1.08, "ko": 0.53, "nl": 1.16, "no": 1.04, "pl": 1.15, "pt": 1.14,
    "ro": 1.18, "ru": 1.11, "sk": 1.04, "sl": 1.02, "sr": 1.03, "sv": 0.97, "sw": 1.15, "te": 1.03, "th": 1.00,
    "tr": 1.04, "uk": 1.03, "vi": 1.08, "yo": 1.20, "zh": 0.36,
}  # fmt: skip
_LINES, _LINE_CHARACTERS = 5000, 125  # of English
_KEPT_SHARE, _GRAM = 0.2, 4
_DOCUMENT_CHARACTERS = 1000  # the most that is taken from one document
_FEWEST_LINES = 20


def parallel_text(dev: DevText, corpus: Corpus, languages: list[str]) -> tuple[DevText, bool]:
    """Lines of the same content in two or more of the languages, or none; and whether they are a stand-in."""
    if rows := aligned_rows(dev).tolist():
        return {language: [lines[row] for row in rows] for language, lines in dev.items()}, False
    running = [source for source in corpus.sources if not source.frequencies]
    cut = {x: _stand_in([source for source in running if source.language == x]) for x in languages}
    cut = {language: lines for language, lines in cut.items() if lines}
    count = min(map(len, cut.values()), default=0)
    lines = {language: [own[row * len(own) // count] for row in range(count)] for language, own in cut.items()}
    return (lines, True) if len(lines) > 1 else ({}, False)


def _stand_in(sources: list[StoredSource]) -> list[str]:
    """Empty for a language that the table lacks, or that is written in another script than its usual one."""
    language = base_language(sources[0].language) if sources else ""
    if language not in _LENGTHS or dominant_script(sources[0]) not in usual_scripts(language):
        return []
    length, documents = _LINE_CHARACTERS * _LENGTHS[language], []
    for source in sources:
        shard = next(source.shards())
        texts = [text[:_DOCUMENT_CHARACTERS].strip() for text in shard.texts()]
        documents += texts[:: max(int(sum(map(len, texts)) * len(sources) / (length * _LINES)), 1)]
    text = " ".join(documents)
    length *= len(text) / max(len(normalize("NFC", text)), 1)
    if not text or len(text) < length * _FEWEST_LINES:
        return []
    ends = [_word_end(text, round(length * line)) for line in range(int(len(text) / length) + 1)]
    rarities = np.add.reduceat(_rarities(text)[: ends[-1]], ends[:-1]) / np.diff(ends)
    kept = np.argsort(rarities, kind="stable")[::-1][: max(int(_KEPT_SHARE * len(rarities)), _FEWEST_LINES)]
    return [text[ends[row] : ends[row + 1]].strip() for row in sorted(kept)]


def _rarities(text: str) -> np.ndarray:
    """For each character, minus the bits of how often the n-gram that starts there occurs.

    >>> _rarities("abcdabcdz").tolist()[:5]
    [-2, -1, -1, -1, -2]
    """
    points = np.frombuffer(f"{text}{' ' * _GRAM}".encode("utf-32-le"), "<u4").astype(np.uint64)
    grams = sum(points[at : at + len(text)] << np.uint64(16 * at) for at in range(_GRAM))
    _, places, counts = np.unique(grams, return_inverse=True, return_counts=True)
    return -np.frexp(counts[places])[1].astype(np.int64)


def _word_end(text: str, place: int) -> int:
    """The next space, if one is near.

    >>> _word_end("one two three", 5), _word_end("一二三", 1)
    (7, 1)
    """
    return max(text.find(" ", place, place + 20), place) if place else 0

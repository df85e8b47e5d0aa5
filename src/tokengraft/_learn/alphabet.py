"""Which characters get a token: those of the text, those that the recipe names, and a script's common ones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tokengraft._learn.pool import Pool, Share
from tokengraft._support.errors import InputError
from tokengraft._support.parallel import ordered_map
from tokengraft._text.scripts import script_of
from tokengraft._text.words import Words

_RANGE = re.compile(r"U\+([0-9A-F]{4,6})(?:-U\+([0-9A-F]{4,6}))?[ ,]*", re.IGNORECASE)
_COVERED_SHARE = 0.05  # of one language's characters
_EVERY_SCRIPT = "U+0021-U+007E ¡£¥§©«®°±·»¿×÷–—‘’‚“”„†•‰‹›€₹₽−"
_COMMON = {
    "Latin": "U+00C0-U+017F ƒƙƴɓɔɖɗəɛɣɲʃʊʋʒʻʼ",
    "Greek": "U+0386-U+03CE",
    "Cyrillic": "U+0400-U+045F U+0490-U+04F9",
    "Armenian": "U+0531-U+058A",
    "Hebrew": "U+05B0-U+05F4",
    "Arabic": "U+060C U+061B U+061F-U+06D5 U+06F0-U+06F9",
    "Thaana": "U+0780-U+07B1",
    "Devanagari": "U+0900-U+097F",
    "Bengali": "U+0964-U+0965 U+0980-U+09FF",
    "Gurmukhi": "U+0964-U+0965 U+0A00-U+0A7F",
    "Gujarati": "U+0A80-U+0AFF",
    "Oriya": "U+0964-U+0965 U+0B00-U+0B7F",
    "Tamil": "U+0B80-U+0BFF",
    "Telugu": "U+0C00-U+0C7F",
    "Kannada": "U+0C80-U+0CFF",
    "Malayalam": "U+0D00-U+0D7F",
    "Sinhala": "U+0D80-U+0DFF",
    "Thai": "U+0E00-U+0E7F",
    "Lao": "U+0E80-U+0EFF",
    "Tibetan": "U+0F00-U+0FBC",
    "Myanmar": "U+1000-U+109F",
    "Georgian": "U+10D0-U+10FF",
    "Ethiopic": "U+1200-U+137C",
    "Khmer": "U+1780-U+17E9",
    "Hiragana": "U+3041-U+3096 U+30A1-U+30FC ゝ〜",
    "Katakana": "U+3041-U+3096 U+30A1-U+30FC",
    "Han": "U+3001-U+3002 U+3005-U+3011 U+3014-U+3015 ・",
}
# Han and Hangul are too large to take whole. National character sets list their everyday part in these rows.
_NATIONAL_SETS = {
    "Han": (("gb2312", 0xB0, 0xD7), ("big5", 0xA4, 0xC5), ("euc_jp", 0xB0, 0xCF)),
    "Hangul": (("euc_kr", 0xB0, 0xC8),),
}


def parse_characters(text: str) -> set[str]:
    """
    >>> sorted(parse_characters("U+0061-U+0063 xé"))
    ['a', 'b', 'c', 'x', 'é']
    """
    characters = set(_RANGE.sub("", text)) - {" "}
    for match in _RANGE.finditer(text):
        first, last = int(match[1], 16), int(match[2] or match[1], 16)
        if not first <= last <= 0x10FFFF:
            raise InputError(f"{match[0].strip()} is not a range of characters. Write it like U+0900-U+097F.")
        characters.update(chr(point) for point in range(first, last + 1) if not 0xD800 <= point <= 0xDFFF)
    return characters


def text_alphabet(words: Words, weights: np.ndarray, limit: int | None) -> tuple[set[str], set[str]]:
    """The weightiest characters (a tie keeps the lower code point), and which of them occur inside a word."""
    totals, follows = replace(words, counts=weights).character_counts()
    points = np.flatnonzero(totals)
    points = points[np.argsort(-totals[points], kind="stable")[:limit]]
    return set(map(chr, points.tolist())), set(map(chr, points[follows[points]].tolist()))


def covered_scripts(pool: Pool, workers: int | None = None) -> set[str]:
    def covered(share: Share) -> set[str]:
        return main_scripts(replace(pool.words.take(share.numbers), counts=share.amounts).character_counts()[0])

    return set().union(*ordered_map(covered, pool.shares.values(), workers))


def main_scripts(totals: np.ndarray) -> set[str]:
    """The scripts that one language's text is written in, from how often each code point occurs in it."""
    scripts: Counter[str] = Counter()
    for point in np.flatnonzero(totals).tolist():
        scripts[script_of(chr(point))] += int(totals[point])
    return {script for script, total in scripts.items() if total >= _COVERED_SHARE * scripts.total()}


def common_characters(scripts: Iterable[str]) -> set[str]:
    """Printable ASCII, everyday punctuation, and the letters, marks and digits in common use in these scripts."""
    characters = parse_characters(_EVERY_SCRIPT)
    for script in scripts:
        characters |= parse_characters(_COMMON.get(script, ""))
        for encoding, first, last in _NATIONAL_SETS.get(script, ()):
            codes = (bytes([row, cell]) for row in range(first, last + 1) for cell in range(0x40, 0xFF))
            characters.update(c for code in codes for c in code.decode(encoding, "ignore") if not c.isascii())
    # A fixed version of Unicode says which are assigned, so that the result is the same in every Python.
    return {c for c in characters if unicodedata.ucd_3_2_0.category(c) != "Cn" or c in _EVERY_SCRIPT}

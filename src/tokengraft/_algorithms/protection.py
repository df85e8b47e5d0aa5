"""Which new tokens leave the text of a base's own languages split as it was."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import regex

from tokengraft._algorithms.alphabets import alphabet_of
from tokengraft._corpus.readers.word_lists import read_word_list
from tokengraft._learn.alphabet import parse_characters
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._text.byte_level import token_bytes
from tokengraft._text.languages import base_language
from tokengraft._text.profiles import WORD_START, TextProfile
from tokengraft._text.scripts import SHARED_SCRIPTS, script_of, usual_scripts
from tokengraft._text.splitting import most_frequent
from tokengraft._text.words import Words
from tokengraft._tokenizer import LoadedTokenizer

# ASCII, and the punctuation, spaces and currency signs that text in any language holds.
_SHARED_CHARACTERS = "U+0000-U+00BF U+00D7 U+00F7 U+2000-U+200B U+200E-U+206F U+20A0-U+20CF U+2122 U+2212"
_BROKEN_BYTES = re.compile("[\udc80-\udcff]+")
_LETTERS = regex.compile(r" ?[\p{L}\p{M}\u200c\u200d]+")  # word lists know nothing of digits and punctuation
# A token must be this many times as frequent in the new text as in the protected languages. A merge needs
# less, as it applies only where the base leaves its two halves side by side.
_RATIO, _MERGE_RATIO = 1500, 100
_WORDS_PER_LIST, _WORDS_IN_ALL = 150_000, 600_000  # which bound the time and the memory
_LONGEST_WORD = 24
_BILLION = 10**9  # word lists count in a billion words
_SAMPLE_COUNT = _BILLION // 1000
# wordfreq has Serbian only in Latin letters.
_SERBIAN_LETTERS = ["lj", "nj", "dž", *"abvgdđežzijklmnoprstćufhcčš"]
_SERBIAN = dict(zip(_SERBIAN_LETTERS, "љњџабвгдђежзијклмнопрстћуфхцчш", strict=True))


@dataclass(frozen=True)
class Protection:
    """Says whether a token may be added.

    A token with a character that no protected language uses is safe. Where the new text shares a script with
    protected languages, so is a run of letters that their words hardly ever hold.
    """

    base: LoadedTokenizer
    params: Params
    served: Mapping[str, Sequence[str]]  # the languages to protect, each with some lines of it
    scripts: set[str]  # of the new text
    words: Callable[[], Iterable[Words]]  # of each new language

    def __call__(self, token: str) -> bool:
        if self._is_foreign(token):
            return True
        text = self.base.spelling.utf8(-1, token).decode(errors="replace")
        if self._kept_letters.issuperset(text.strip()):
            return False
        if len(text) == 1 and not (self.base.spells_anything or self.base.byte_level):
            return True  # without it, this character is lost in every language
        in_script = all(script_of(x) in self.scripts or script_of(x) in SHARED_SCRIPTS for x in text)
        if not (self._related and in_script and _LETTERS.fullmatch(text)):
            return False
        prefix = self.base.spelling.prefix
        starts_word = bool(prefix) and not token.startswith(prefix)
        text = (" " * starts_word + text).casefold()
        ratio = _MERGE_RATIO if "bpe" in self.base.family else _RATIO
        return self._in_new_text.count(text) > ratio * self._in_protected_text.count(text)

    @cached_property
    def _is_foreign(self) -> Callable[[str], bool]:
        params = self.params
        alphabet = parse_characters(f"{_SHARED_CHARACTERS} {params.core_alphabet}") | {WORD_START}
        languages = [code for code in self.served if not (params.core_alphabet and code == params.core_language)]
        alphabet.update(*map(alphabet_of, [*languages, *params.keep_languages]))
        if normalizer := self.base.tokenizer.normalizer:
            alphabet.update(*(normalizer.normalize_str(character) for character in sorted(alphabet)))
        return _foreign_bytes(alphabet) if self.base.byte_level else lambda token: not alphabet.issuperset(token)

    @cached_property
    def _kept_letters(self) -> set[str]:
        """Text made of these is split as before in every word, and not only in the listed ones."""
        params, core = self.params, self.params.core_language
        languages = list(params.keep_languages)
        if core and core in self.served and not params.core_alphabet and not frequent_words(core, 1):
            languages.append(core)  # no list tells which tokens its words hold
        letters = parse_characters(params.core_alphabet).union(*map(alphabet_of, languages))
        if params.core_alphabet or any("Latin" in usual_scripts(code) for code in languages):
            letters |= parse_characters(_SHARED_CHARACTERS)
        return letters

    @cached_property
    def _related(self) -> list[str]:
        return [code for code in self.served if usual_scripts(code) & self.scripts]

    @cached_property
    def _in_protected_text(self) -> "_Substrings":
        most = min(_WORDS_PER_LIST, _WORDS_IN_ALL // len(self._related))
        limits = [_WORDS_IN_ALL // 2 if code == self.params.core_language else most for code in self._related]
        samples = [" ".join(self.served[code]) for code in self._related]
        languages = tuple(zip(self._related, limits, samples, strict=True))
        return _listed_substrings(languages, json.dumps(self.base.normalizers))

    @cached_property
    def _in_new_text(self) -> "_Substrings":
        counts = Counter[str]()
        for words in self.words():
            total = int(words.counts.sum())
            frequent = most_frequent(words, _WORDS_PER_LIST).to_dict()
            counts.update({word: count * _BILLION // total for word, count in frequent.items()})
        return _Substrings(counts.items())


class _Substrings:
    """How often a text occurs in some counted words, whatever its case. A space stands for the start of a word.

    >>> words = _Substrings([("Banana", 2), ("nab", 1)])
    >>> words.count("na"), words.count(" na"), words.count("x")
    (5, 1, 0)
    >>> _Substrings([("пароход", 3), ("паромы", 4)]).count("аром")
    4
    """

    def __init__(self, words: Iterable[tuple[str, int]]) -> None:
        """A suffix array of their bytes, which is sorted by the first eight of each suffix."""
        spelled, counts = [], []
        for word, count in words:
            spelled.append(f" {word.strip(f' {WORD_START}').casefold()[:_LONGEST_WORD]}\0".encode())
            counts.append(count)
        self._data = np.frombuffer(b"".join(spelled) + bytes(8), np.uint8)
        starts = np.flatnonzero((self._data > 0) & (self._data >> 6 != 2))  # of characters
        keys = np.ndarray(len(self._data) - 7, ">u8", self._data, strides=(1,))[starts].astype(np.uint64)
        order = keys.argsort()
        self._keys, self._starts = keys[order], starts.astype(np.int32)[order]
        self._counts = np.array(counts, np.int64).repeat([len(word) for word in spelled])[self._starts]

    def count(self, text: str) -> int:
        data = text.encode()
        low, high = (np.uint64(int.from_bytes(data[:8].ljust(8, filling))) for filling in (b"\0", b"\xff"))
        rows = np.arange(self._keys.searchsorted(low), self._keys.searchsorted(high, "right"))
        for place, byte in enumerate(data[8:], 8):
            rows = rows[self._data[self._starts[rows] + place] == byte]
        return int(self._counts[rows].sum())


@lru_cache(maxsize=2)  # a notebook or a sweep asks again
def _listed_substrings(languages: tuple[tuple[str, int, str], ...], normalizers: str) -> _Substrings:
    """Each language comes with the number of words to take from its list, and with a sample of its text."""
    counted: list[tuple[str, int]] = []
    for code, limit, sample in languages:
        counted += frequent_words(code, limit).items()
        counted += dict.fromkeys(regex.findall(r"\w+", sample), _SAMPLE_COUNT).items()
    steps = json.loads(normalizers)
    normalizer = TextProfile({"type": "Sequence", "normalizers": steps}, None).library().normalizer
    return _Substrings(((normalizer.normalize_str(word), n) for word, n in counted) if steps else counted)


def frequent_words(language: str, limit: int) -> dict[str, int]:
    """A language's most frequent words with their counts in a billion. Empty if `wordfreq` lacks it."""
    try:
        words = next(read_word_list(language, limit)).shard
    except InputError:
        return {}
    assert words.counts is not None
    counts = dict(zip(words.texts(), words.counts.tolist(), strict=True))
    if base_language(language) == "sr":
        letter = re.compile("|".join(_SERBIAN))
        counts |= {letter.sub(lambda found: _SERBIAN[found[0]], word): n for word, n in counts.items()}
    return counts


def is_written_in(language: str, words: Words) -> bool:
    """Whether nearly all of the language's commonest words are frequent among these."""
    frequent = {word.strip(f" {WORD_START}").casefold() for word in most_frequent(words, 500).texts()}
    if "Han" in usual_scripts(language):  # no spaces part its words, and the commonest are single characters
        frequent = set("".join(frequent))
    return len(frequent.intersection(frequent_words(language, 20))) >= 16


def _foreign_bytes(alphabet: set[str]) -> Callable[[str], bool]:
    """A test for byte-level tokens that cannot occur in text made of these characters."""
    encoded = [character.encode() for character in alphabet]
    parts = {data[start:end] for data in encoded for end in range(len(data) + 1) for start in range(end)}

    def is_foreign(token: str) -> bool:
        text = token_bytes(token).decode(errors="surrogateescape")
        broken = b"".join(run.encode(errors="surrogateescape") + b" " for run in _BROKEN_BYTES.findall(text))
        pieces = re.findall(rb"[\xc0-\xff][\x80-\xbf]*|[\x80-\xbf]+", broken)  # each is part of one character
        return not (alphabet.issuperset(_BROKEN_BYTES.sub("", text)) and parts.issuperset(pieces))

    return is_foreign

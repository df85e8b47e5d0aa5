"""Splitting for pretrained pipelines, step by step: in bulk where we know the step, and else by the library."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from tokengraft._support.errors import InputError
from tokengraft._support.kernels import character_end, lean_kernel
from tokengraft._text.by_regex import DIALECTS, regex_cut
from tokengraft._text.characters import CharacterTable, next_byte
from tokengraft._text.normalizing import UnitNormalizer
from tokengraft._text.profiles import (
    BERT_SPLIT,
    GPT2_REGEX,
    MAX_WORD_CHARACTERS,
    WORD_START,
    Component,
    TextProfile,
    is_byte_level,
    is_word_limit,
    steps_of,
    treats_units_alone,
)
from tokengraft._text.spans import Cut, Spans, Step, between_spaces
from tokengraft._text.texts import Texts
from tokengraft._text.words import Words

_BY_UNIT = {"Precompiled", "NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "BertNormalizer"}
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_BLANK = re.compile(r"\s")
_SPELLERS = ("ByteLevel", "Metaspace")
# Steps that do the same to a text as to its chunks, if each chunk but the last ends in a word.
_STOP_AT_A_WORD = [
    *({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": content} for content in (" ", WORD_START)),
    {"type": "Strip", "strip_left": False, "strip_right": True},
    {"type": "WhitespaceSplit"},
]
_BEFORE, _AFTER, _DROPPED, _HOLDS_NEXT = 1, 2, 4, 8


def counting_steps(profile: TextProfile) -> list[Step] | None:
    """Steps to the words that tokens are learned from. Except in bytes, each WORD_START starts one."""
    cutters = [x | {"split": True} if x["type"] == "Metaspace" else x for x in steps_of(profile.pre_tokenizer)]
    steps = _steps(steps_of(profile.normalizer), cutters)
    if steps is None or (cutters and cutters[-1]["type"] in _SPELLERS):
        return steps
    return [*steps, word_starts()]


def encoding_steps(profile: TextProfile) -> list[Step] | None:
    """Steps to the very pieces that the library hands to its model, though not spelled as ByteLevel does.

    None unless we can make every cut ourselves.
    """
    normalizers, cutters = steps_of(profile.normalizer), steps_of(profile.pre_tokenizer)
    if normalizers and any(step.get("prepend_scheme") == "first" for step in cutters):
        return None  # the library then asks whether a piece began the text before it was normalised
    steps: list[Step] | None
    if treats_units_alone(normalizers) and cutters[:1] == [BERT_SPLIT]:
        later = _steps([], cutters[1:]) if all(x["type"] not in _SPELLERS for x in cutters) else None
        steps = None if later is None else bert_steps(TextProfile(profile.normalizer, BERT_SPLIT)) + later
    else:
        steps = _steps(normalizers, cutters)
    return None if steps is None or any(isinstance(step, LibraryCut) for step in steps) else steps


def bert_steps(profile: TextProfile) -> list[Step]:
    """For a BERT-like profile. No word spans a space, so what lies between spaces is normalised only once."""
    library = profile.library()
    normalizer = library.normalizer

    def normalize(text: str) -> str:
        return normalizer.normalize_str(_BLANK.sub(" ", text) if profile.collapse_whitespace else text)

    longest = MAX_WORD_CHARACTERS if profile.loses_no_word else 0
    words = _by_kind(partial(_kind, library.pre_tokenizer.pre_tokenize_str), longest)
    return [between_spaces, UnitNormalizer(normalize), replace(words, bytes_per_piece=12)]


def _steps(normalizers: list[Component], cutters: list[Component]) -> list[Step] | None:
    """None if a step depends on more than the piece that it is given, or later steps read its spelling."""
    last: Component = {"type": None}
    if cutters and cutters[-1]["type"] in _SPELLERS:
        *cutters, last = cutters
    if is_byte_level(normalizers) or any(step["type"] in _SPELLERS for step in cutters):
        return None
    steps = [*map(normalizing_step, normalizers), *map(_cutter, cutters)]
    if last["type"] == "ByteLevel":
        steps += [partial(_prefixed, " ", once=True)] * last["add_prefix_space"]
        if last["use_regex"] or last["add_prefix_space"] or not cutters:
            steps.append(regex_cut(GPT2_REGEX) if last["use_regex"] else _at(""))
    elif last["type"] == "Metaspace":
        if last["replacement"] != WORD_START or (cutters and last["prepend_scheme"] == "first"):
            return None
        by_unit = [step for step in steps if isinstance(step, UnitNormalizer)]
        others = (step for step in normalizers + cutters if step["type"] not in _BY_UNIT)
        if last["split"] and len(by_unit) == 1 and all(step in _STOP_AT_A_WORD for step in others):
            steps.insert(0, Cut(by_unit[0].chunks))
        elif last["split"] and not cutters:
            steps.append(_at(" "))
        steps.append(partial(_in_arrow, partial(pc.replace_substring, pattern=" ", replacement=WORD_START)))
        steps += [partial(_prefixed, WORD_START, once=True)] * (last["prepend_scheme"] != "never")
        steps += [word_starts()] if last["split"] else []
    return steps


def word_starts(except_after: Iterable[str] = ()) -> Cut:
    """Cuts before each WORD_START that does not follow one of these characters."""
    return _at(WORD_START, holding=except_after)


@dataclass(frozen=True)
class LibraryCut:
    """Counts pieces as a Cut does, but cannot say where they were."""

    words_of: Callable[[str], list[str]]

    def __call__(self, documents: Words) -> Words:
        counts: Counter[str] = Counter()
        for text, count in zip(documents.texts(), documents.counts.tolist(), strict=True):
            words = self._words(text)
            counts.update(words if count == 1 else {word: n * count for word, n in Counter(words).items()})
        return Words.of(counts)

    def _words(self, text: str) -> list[str]:
        try:
            return self.words_of(text)
        except UnicodeDecodeError:
            raise InputError(
                f"The base's pre-tokenizer cuts inside a character of the text that starts {text[:60]!r}, "
                "as it splits again after its ByteLevel step. Choose another base."
            ) from None
        except BaseException as error:  # the regex engine gives up by a panic, which is no Exception
            if "retry-limit" not in str(error):
                raise
            raise InputError(
                f"The split regex cannot finish on the text that starts {text[:60]!r}. "
                "Rewrite it so that no two repeats can match the same text."
            ) from None


def normalizing_step(step: Component) -> Step:
    normalize = TextProfile(step, None).library().normalizer.normalize_str
    match step:
        case {"type": kind} if kind in _BY_UNIT:
            return UnitNormalizer(normalize)
        case {"type": "Prepend", "prepend": prefix}:
            return partial(_prefixed, prefix, once=False)
        case {"type": "Replace", "pattern": {"String": old}, "content": new} if old:
            return partial(_in_arrow, partial(pc.replace_substring, pattern=old, replacement=new))
        case {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " " | "▁" as new}:
            return partial(_in_arrow, partial(pc.replace_substring_regex, pattern="  +", replacement=new))
        case {"type": "Strip", "strip_left": left, "strip_right": right} if left or right:
            trim = pc.utf8_trim if left and right else pc.utf8_ltrim if left else pc.utf8_rtrim
            return partial(_in_arrow, partial(trim, characters=_WHITESPACE))
    return lambda words: Words.from_bytes([normalize(text).encode() for text in words.texts()], words.counts)


def _cutter(step: Component) -> Step:
    cut = TextProfile(None, step).library().pre_tokenizer.pre_tokenize_str
    match step:
        case {"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior, "invert": invert} if (
            regex in DIALECTS and (behavior, invert) in (("Isolated", False), ("Removed", True))
        ):
            return regex_cut(regex)
        case {"type": "WhitespaceSplit"}:
            return _at(_WHITESPACE, _DROPPED)
        case {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}:
            return _at(" ", _AFTER)
        case (
            {"type": "BertPreTokenizer"}
            | {"type": "Digits", "individual_digits": True}
            | {"type": "Punctuation", "behavior": "Isolated"}
        ):
            return _by_kind(partial(_kind, cut))
        case _ if is_word_limit(step):
            return _by_kind(lambda x: (_BEFORE | _AFTER) * (len(cut(2 * x)) > 1), MAX_WORD_CHARACTERS)
    return LibraryCut(lambda text: [piece for piece, _ in cut(text) if piece])


def _kind(pre_tokenize: Callable[[str], list], character: str) -> int:
    """Where the pre-tokenizer cuts around a character. Two letters stand in for its neighbours."""
    for _, (start, end) in pre_tokenize(f"a{character}a"):
        if start <= 1 < end:
            return _BEFORE * (start == 1) | _AFTER * (end == 2)
    return _DROPPED


def _in_arrow(function: Callable, words: Words) -> Words:
    return Words.from_arrow(function(words.to_arrow()), words.counts).writable()


def _prefixed(prefix: str, words: Words, once: bool) -> Words:
    """As in the library, an empty text gets no prefix. With `once`, nor does one that has it."""
    texts, longer = words.to_arrow(), words.take(np.arange(len(words)), prefix).to_arrow()
    unchanged = pc.invert(pc.cast(pc.binary_length(texts), "bool"))
    unchanged = pc.or_(unchanged, pc.starts_with(texts, prefix)) if once else unchanged
    return _in_arrow(lambda texts: pc.if_else(unchanged, texts, longer), words)


def _at(characters: str, kind: int = _BEFORE, holding: Iterable[str] = ()) -> Cut:
    held = set(holding)
    return _by_kind(lambda character: kind * (character in characters) | _HOLDS_NEXT * (character in held))


def _by_kind(classify: Callable[[str], int], longest: int = 0) -> Cut:
    """Unless it is 0, `longest` limits a piece's characters."""
    return Cut(partial(_spans, CharacterTable(classify), longest or sys.maxsize))


def _spans(kinds: CharacterTable, longest: int, block: Texts) -> Spans:
    spans = Spans.room_for(block)
    return spans.first(_pieces(block.data, block.offsets, kinds(block.data), longest, *spans))


@lean_kernel
def _pieces(
    data: np.ndarray,
    offsets: np.ndarray,
    kinds: np.ndarray,
    longest: int,
    starts: np.ndarray,
    ends: np.ndarray,
    pieces: np.ndarray,
) -> int:
    size = 0
    for document in range(len(pieces)):
        at, end, first = offsets[document], offsets[document + 1], size
        last, characters, is_short = _AFTER, 0, end - at <= longest
        while at < end:
            kind = kinds[np.uint64(at)]
            after = next_byte(kinds, at, end, 0xFF, True) if is_short and not kind else character_end(data, at)
            if not kind & _DROPPED:
                cut = (kind & _BEFORE and not last & _HOLDS_NEXT) or last & (_AFTER | _DROPPED)
                if cut or characters == longest:
                    starts[size], characters = at, 0
                    size += 1
                ends[size - 1] = after
                characters += 1
            at, last = after, kind
        pieces[document] = size - first
    return size

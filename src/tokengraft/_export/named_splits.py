"""The ways of splitting text that llama.cpp has built in, and which of them a pre-tokenizer is."""

import random
from functools import cache, reduce
from itertools import product
from typing import Any

from tokenizers import Regex, pre_tokenizers

from tokengraft._text.profiles import (
    GPT2_REGEX,
    LLAMA3_REGEX,
    O200K_REGEX,
    QWEN2_REGEX,
    QWEN35_REGEX,
    TEKKEN_REGEX,
)

_SUFFIX = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_WORD = rf"{_SUFFIX}|{_LEAD}\p{{L}}+"
_OTHER = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_ONE, _THREE = r"\p{N}", r"\p{N}{1,3}"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_KIMI = r"\p{Han}+|" + O200K_REGEX.replace(r"[\r\n/]", r"[\r\n]")
_DEEPSEEK3 = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES
_CASED = r"\s?[\p{LC}&&[^\u10c7-\u10ff\x{1d400}-\x{1d7ff}]]+"  # it lists them, less Georgian and mathematics
_DEEPSEEK = [r"[\r\n]", _CASED, r"\s?[!-/:-~！-／：-～‘-‟\u3000-。]+", r"\s+\z"]
_PHRASE = r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+"
_THOUSANDS, _AYA_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))", r"\d{1,3}(?=(?:\d{3})*\b)"
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_HAN_KANA, _HAN_HANGUL = r"[\u4e00-\u9fa5\u3040-\u30ff]+", r"[\u0800-\u9fa5\uac00-\ud7ff]+"
_ASIAN = (
    r"[\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\u3040-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-\u0eff\u1780-\u17ff"
    r"\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af\u1100-\u11ff]+"
)
_YOUTU = r"[\uac00-\ud7a3\u3131-\u318e]+|[！…“”‘’—：；，\u3001-\u303f\ufe30-\ufe4f]+|[\u3105-\u312f]+"
_DOUBLINGS = "".join(rf"\s{{{2**power}}}(?!\S)|" for power in range(9, 1, -1))

# One name for each of the splits of llama.cpp's build 9222, with its regexes in the order that they apply.
SPLITS = {
    "gpt-2": [GPT2_REGEX],
    "smollm": [_ONE, GPT2_REGEX],
    "qwen2": [QWEN2_REGEX],
    "qwen35": [QWEN35_REGEX],
    "llama-bpe": [LLAMA3_REGEX],
    "dbrx": [LLAMA3_REGEX],
    "gpt-4o": [O200K_REGEX],
    "tekken": [TEKKEN_REGEX],
    "deepseek-v3": [_THREE, _HAN_KANA, _DEEPSEEK3],
    "deepseek-coder": [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _HAN_HANGUL, _ONE],
    "deepseek-llm": [*_DEEPSEEK, _HAN_HANGUL, r"\p{N}+"],
    "falcon": [r"[\p{P}$+<=>^~|`]+", GPT2_REGEX, "[0-9]{3}"],
    "bloom": [_BLOOM],
    "viking": [_BLOOM, _ONE],
    "seed-coder": [rf"{_WORD}|{_ONE}|{_OTHER}|{_SPACES}"],
    "exaone-moe": [rf"{_SUFFIX}|{_LEAD}{_PHRASE}|{_ONE}|{_OTHER}[\r\n/]?|{_SPACES}"],
    "jais-2": [rf"{_WORD}|{_THREE}|{_OTHER}[\r\n]*|\s*[\r\n]+|{_DOUBLINGS}\s{{1,2}}(?!\S)|\s"],
    "superbpe": [r"\p{N}+", "(?=([0-9]{3})+(?![0-9]))"],
    "afmoe": [_THOUSANDS, _ASIAN, _DEEPSEEK3],
    "tiny_aya": [_AYA_THOUSANDS, O200K_REGEX],
    "youtu": [f"{_YOUTU}|{_HAN_KANA}", O200K_REGEX.replace(_THREE, _ONE)],
    "kimi-k2": [_KIMI.replace(_UPPER, rf"[{_UPPER}&&\P{{Han}}]").replace(_LOWER, rf"[{_LOWER}&&\P{{Han}}]")],
    "chameleon": [r"<sentinel:[0-9]+>|IMGIMG[A-I]{1,4}Z|[\t\n]|    |  |\p{N}|[\p{P}!-/:-@\[-`{-~]", GPT2_REGEX],
}
# Under these, a word that is a token skips the merges (`ignore_merges` in tokenizer.json).
WHOLE_WORDS = {"llama-bpe", "tekken", "youtu"}
CUTS_AT_MARKS = {"gpt-4o", "tekken", "kimi-k2"}
# What llama.cpp runs in place of a part of a regex.
_AS_RUN = {
    _HAN_HANGUL: _HAN_HANGUL.replace("]", r"&&\S]"),
    r"\u3000-": r"\u3001-",
    r"\p{S}": r"[\p{S}&&[^~]]",
    _THOUSANDS: rf"\P{{N}}*{_THOUSANDS}",
    _AYA_THOUSANDS: rf"\P{{N}}*{_THOUSANDS}",
}

_FRAGMENTS = [
    *"aZéЯǅʰकाि्\u0301ก中あア한ب7٣½.,'\"/-_(|`$+~€…。，।👍\u200d\x07\t\r\n\u00a0\u3000",
    *[" "] * 8,
    *["the", "Word", "слово", "42", "2031", "'s", "'LL", "'ve", "'t", "'d", "'m", "'re", "\r\n", "  ", "    "],
]


def names_for(pre_tokenizer: Any) -> list[str]:
    """llama.cpp's names for a byte-level pre-tokenizer. One split has many spellings, so it goes by behaviour.

    >>> names_for(pre_tokenizers.ByteLevel(add_prefix_space=False)), names_for(splitter(r"\\w+"))
    (['gpt-2'], [])
    """
    texts = [*samples(), pre_tokenizer.__getstate__().decode()]  # its own regex holds any word that it singles out
    return [
        name
        for name, patterns in SPLITS.items()
        if all(words(pre_tokenizer, text) == words(splitter(*patterns), text) for text in texts)
    ]


@cache
def approximations(name: str) -> list[Any]:
    """What builds of llama.cpp run, if not this very split. They know case in ASCII at most, and not all marks."""
    found = []
    for marks, (not_upper, not_lower) in product(("", r"\p{M}"), (("a-z", "A-Z"), (" ", " "))):
        cases = {_UPPER: rf"[\p{{L}}{marks}&&[^{not_upper}]]", _LOWER: rf"[\p{{L}}{marks}&&[^{not_lower}]]"}
        changes = (_AS_RUN | cases).items()
        found.append([reduce(lambda text, pair: text.replace(*pair), changes, each) for each in SPLITS[name]])
    return [splitter(*patterns) for patterns in found if patterns != SPLITS[name]]


@cache
def splitter(*patterns: str) -> Any:
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    return pre_tokenizers.Sequence([*splits, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def words(pre_tokenizer: Any, text: str) -> list[str]:
    return [word for word, _ in pre_tokenizer.pre_tokenize_str(text)]


@cache
def samples() -> list[str]:
    """Texts that put each kind of character beside the others, and in long runs."""
    draw = random.Random(0)
    mixed = ["".join(draw.choices(_FRAGMENTS, k=50)) for _ in range(400)]
    return mixed + [f"{fragment * 130} a" for fragment in dict.fromkeys(_FRAGMENTS)]

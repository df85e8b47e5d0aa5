"""The small parallel sample that ships with the package, for runs with no evaluation text of their own."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tokengraft._text.languages import base_language

ORIGIN = "the bundled sample (model-written, unchecked by speakers)"
_FOLDER = Path(__file__).with_name("sample")
_STAND_INS = {"sh": "hr", "bs": "hr", "tl": "fil"}


@cache
def whole_sample() -> dict[str, list[str]]:
    return {path.stem: path.read_text(encoding="utf-8").splitlines() for path in sorted(_FOLDER.glob("*.txt"))}


def sample_for(languages: Iterable[str]) -> dict[str, list[str]]:
    """The sample in those of the languages that it has, under the caller's own codes.

    >>> list(sample_for(["hin_Deva", "xx", "nb"]))
    ['hin_Deva', 'nb']
    """
    by_base = {base_language(code): lines for code, lines in whole_sample().items()}
    for code, stand_in in _STAND_INS.items():
        by_base.setdefault(base_language(code), by_base[base_language(stand_in)])
    return {
        code: by_base[base_language(code)] for code in sorted(set(languages)) if base_language(code) in by_base
    }


def examples_for(languages: Iterable[str]) -> dict[str, list[str]]:
    """The same, or the English sample if it has none of them."""
    return sample_for(languages) or sample_for(["en"])

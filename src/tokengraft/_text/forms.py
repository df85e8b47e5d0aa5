"""Unicode's two ways to write an accented letter: composed as one character, or decomposed into several."""

import unicodedata
from collections.abc import Iterable
from typing import Literal

Form = Literal["NFC", "NFD"]
FORM_NAMES = {"NFC": "composed", "NFD": "decomposed"}
_LEAST_SHARE = 0.005  # of a text's characters; with fewer accents, its form hardly matters


def form_of(lines: Iterable[str]) -> Form | None:
    """The form that most of the accented letters have, or None if there are hardly any.

    >>> form_of(["Yorùbá"]), form_of(["Yoru\\u0300ba\\u0301"]), form_of(["English"])
    ('NFC', 'NFD', None)
    """
    text = "\n".join(lines)
    composed = len(unicodedata.normalize("NFD", text)) - len(text)
    decomposed = len(text) - len(unicodedata.normalize("NFC", text))
    if max(composed, decomposed) <= _LEAST_SHARE * len(text):
        return None
    return "NFC" if composed >= decomposed else "NFD"

"""The word frequencies of the `wordfreq` package, as counts in a billion words."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Context, Decimal
from functools import cache

import numpy as np

from tokengraft._corpus.readers.rows import Rows, checked_rows
from tokengraft._support.errors import InputError
from tokengraft._text.languages import base_language
from tokengraft._text.texts import Texts

_LIST_NAMES = {"no": "nb", "hr": "sh", "bs": "sh", "sr": "sh"}


def read_word_list(language: str, limit: int | None) -> Iterator[Rows]:
    """The words that occur once in a million or more. A limit past their number reaches into the long list."""
    import wordfreq

    small, large = wordfreq.available_languages("small"), wordfreq.available_languages("large")
    name = _LIST_NAMES.get(base_language(language), base_language(language))
    if name not in small:
        raise InputError(f"wordfreq has no list for {language!r}. It has: {' '.join(sorted(small))}.")
    bands = wordfreq.read_cBpack(small[name])
    if limit and limit > sum(map(len, bands)) and name in large:
        bands = wordfreq.read_cBpack(large[name])
    counts = np.repeat(np.array([band_count(band) for band in range(len(bands))]), [len(words) for words in bands])
    words = [word for band in bands for word in band][:limit]
    yield checked_rows(replace(Texts.from_texts(words), counts=counts[:limit].astype(np.int64)))


@cache
def band_count(band: int) -> int:
    """Band `n` holds the words of frequency 10^(-n/100). Decimals give the same count on every machine.

    >>> band_count(200), band_count(599), band_count(799)
    (10000000, 1023, 10)
    """
    return round(Context(prec=20).power(10, Decimal(900 - band).scaleb(-2)))

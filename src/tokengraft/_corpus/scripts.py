"""Which writing system a character, a source or a language uses."""

from collections import Counter
from functools import cache

import numpy as np

from tokengraft._corpus.languages import base_language
from tokengraft._corpus.rows import Shard
from tokengraft._corpus.stored import StoredSource

# Scripts that belong to no language in particular: digits, punctuation, combining marks, unassigned.
SHARED_SCRIPTS = ("Common", "Inherited", "Unknown")
_MIXTURES = {"Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"], "Hans": ["Hani"], "Hant": ["Hani"]}
_TWO_SCRIPTS = {code: ["Cyrl", "Latn"] for code in ("sr", "bs", "sh", "uz")}
_SAMPLE_BYTES = 2**18
_SAMPLE_DOCUMENTS = 2000


@cache
def script_of(character: str) -> str:
    """The Unicode script of a character.

    >>> [script_of(character) for character in "aж語7\\u0301"]
    ['Latin', 'Cyrillic', 'Han', 'Common', 'Inherited']
    """
    from fontTools import unicodedata

    return unicodedata.script_name(unicodedata.script(character)).replace(" ", "_")


def script_mix(shard: Shard) -> Counter[str]:
    """Letters by script, in documents spread evenly over the shard."""
    step = max(1, len(shard) // _SAMPLE_DOCUMENTS)
    picked = range(0, len(shard), step)
    room = _SAMPLE_BYTES // len(picked)
    starts, ends = shard.offsets[:-1:step].tolist(), shard.offsets[1::step].tolist()
    sample = b"".join(shard.data[a : min(b, a + room)].tobytes() for a, b in zip(starts, ends, strict=True))
    points = np.frombuffer(sample.decode(errors="ignore").encode("utf-32-le"), np.uint32)
    mix: Counter[str] = Counter()
    for point, count in zip(*(array.tolist() for array in np.unique(points, return_counts=True)), strict=True):
        if (script := script_of(chr(point))) not in SHARED_SCRIPTS:
            mix[script] += count
    return mix


def dominant_script(source: StoredSource) -> str:
    """The script of most letters in the source's first shard, or `Common` if it has none."""
    mix = script_mix(next(source.shards()))
    return max(sorted(mix), key=mix.__getitem__, default="Common")


def usual_scripts(language: str) -> set[str]:
    """The scripts that a language is expected in: its code's own, else its customary ones. Empty if unknown.

    >>> sorted(usual_scripts("ja")), usual_scripts("hin_Latn"), usual_scripts("und")
    (['Han', 'Hiragana', 'Katakana'], {'Latin'}, set())
    """
    from fontTools import unicodedata
    from langcodes.data_dicts import LIKELY_SUBTAGS

    base = base_language(language)
    codes = [part.title() for part in language.replace("_", "-").split("-")[1:] if len(part) == 4]
    if not codes and base != "und" and base in LIKELY_SUBTAGS:
        codes = _TWO_SCRIPTS.get(base) or [LIKELY_SUBTAGS[base].split("-")[1]]
    names = (unicodedata.script_name(part, "") for code in codes for part in _MIXTURES.get(code, [code]))
    return {name.replace(" ", "_") for name in names if name}

"""How often a run's training text uses each token. A model learns a token's rows only from those uses."""

from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._steps.counting import by_language
from tokengraft._steps.inputs import Inputs
from tokengraft._support.files import sha256_file
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.token_uses import token_uses

_VERSION, _FILE = 3, "uses.npz"


def uses_by_language(inputs: Inputs, tokenizer: LoadedTokenizer) -> dict[str, np.ndarray]:
    """By id, with no weights. Text that spells an added token counts as ordinary text."""
    sources = inputs.counts.sources

    def count(folder: Path) -> dict[str, Any]:
        uses, _ = token_uses(tokenizer, [words for _, words in by_language(sources)])
        places = uses.nonzero()  # most tokens belong to few languages
        np.savez(folder / _FILE, *(axis.astype(np.int32) for axis in places), uses[places])
        return {"shape": uses.shape}

    counts = [[source.language, source.key] for source in sources]
    key = {"version": _VERSION, "tokenizer": sha256_file(tokenizer.path), "counts": counts}
    entry = inputs.cache.get("uses", key, count)
    uses = np.zeros(entry.facts["shape"], np.int64)
    with np.load(entry.folder / _FILE) as arrays:
        rows, ids, amounts = arrays.values()
    uses[rows, ids] = amounts
    return dict(zip(dict.fromkeys(source.language for source in sources), uses, strict=True))


def training_uses(inputs: Inputs, tokenizer: LoadedTokenizer) -> np.ndarray:
    """The same, over all languages."""
    return sum(uses_by_language(inputs, tokenizer).values(), np.zeros(max(tokenizer.ids.values()) + 1, np.int64))

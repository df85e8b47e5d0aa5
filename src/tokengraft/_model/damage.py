"""How much an encoder loses when a token falls into pieces, as its embeddings tell. This needs no torch."""

from collections.abc import Callable

import numpy as np

from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.rows import lengths_of

_SAMPLE = 4096  # rows, from which the centre and the usual length are taken
_LENGTH_POWER, _LONGEST = 5, 1.4  # a long row moves the model's output more


def row_damage(model: Checkpoint) -> Callable[[str, list[str]], float]:
    """The squared cosine distance from a token's row to its pieces' rows, weighted by the row's length.

    So "walked" goes long before a name that is as frequent, because "walk" and "##ed" tell nearly as much.
    """
    tensor, tokenizer = model.inputs[0], model.tokenizer
    stored = np.asarray(tensor.stored())
    sample = tensor.to_floats(stored[:: len(stored) // _SAMPLE + 1]).astype(np.float64)
    centre = sample.mean(0)
    usual = np.median(np.linalg.norm(sample - centre, axis=1)) or 1

    def damage(token: str, pieces: list[str]) -> float:
        ids = [tokenizer.ids.get(each, len(stored)) for each in (token, *pieces)]
        if max(ids) >= len(stored):
            return 1
        rows = tensor.to_floats(stored[ids]) - centre
        lengths = np.sqrt(np.square(rows).sum(1)) + 1e-12
        joined = lengths_of(tokenizer, ids[1:]) / lengths[1:] @ rows[1:]
        distance = 1 - rows[0] @ joined / (lengths[0] * np.sqrt(joined @ joined) + 1e-12)
        weight = min(max(lengths[0] / usual, 1 / _LONGEST), _LONGEST) ** _LENGTH_POWER
        return round(float(distance**2 * weight), 5) + 1e-5  # rounded, for the same order on every machine

    return damage

"""What follows a run of tokens elsewhere in the text. That teaches more than the one token that follows here."""

import numpy as np

_ORDERS = (3, 2, 1)  # tokens of context
_BITS = 21  # of one id in a context's key
_DISCOUNT = 3  # a context that occurs this often leaves half of its weight to the next shorter one
_SAMPLES = 128  # of a context's occurrences


class Ngrams:
    """
    >>> ngrams = Ngrams(np.array([1, 2, 1, 3, 1, 2]), lengths=np.array([4, 2]))
    >>> ids, weights = ngrams.after(np.array([[9, 1]]))
    >>> np.bincount(ids[0, 1], weights[0, 1]).round(1).tolist()
    [0.0, 0.0, 0.3, 0.2]
    """

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        parted = np.insert(ids.astype(np.int64), lengths.cumsum()[:-1], -1)
        within = (parted[:-1] >= 0) & (parted[1:] >= 0)
        keys = _keys(parted[None, :-1])[0][within]
        order = np.argsort(keys, kind="stable")
        self._keys, self._next = keys[order], parted[1:][within][order].astype(np.int32)

    def after(self, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ids and their weights, as [line, position, sample]. A rare context's weights add up to less than 1."""
        keys, left, ids, weights = _keys(lines), np.ones(lines.shape), [], []
        for order in _ORDERS:
            rest = (1 << _BITS * (_ORDERS[0] - order)) - 1
            first = self._keys.searchsorted(keys & ~rest)
            count = self._keys.searchsorted(keys | rest, "right") - first
            places = first[..., None] + count[..., None] * (2 * np.arange(_SAMPLES) + 1) // (2 * _SAMPLES)
            ids.append(self._next.take(places, mode="clip") if len(self._next) else places)
            share = left * count / (count + _DISCOUNT)
            left = left - share
            weights.append(np.repeat(share[..., None] / _SAMPLES, _SAMPLES, -1))
        return np.concatenate(ids, -1), np.concatenate(weights, -1)


def _keys(lines: np.ndarray) -> np.ndarray:
    """Each position's context as one number, with the latest token in the highest bits."""
    most = _ORDERS[0]
    padded = np.pad(lines.astype(np.int64) + 1, ((0, 0), (most - 1, 0)))
    return np.sum([padded[:, at : at + lines.shape[1]] << _BITS * at for at in range(most)], axis=0)

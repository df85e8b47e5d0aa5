"""The linear algebra: the first rows, their weights, and the last change of axes."""

from dataclasses import dataclass

import numpy as np

_SMOOTHING = 1e-3  # a token with this share of a language's text gets half of the full weight
_ALONE = 0.7  # the size of a token's vector by itself, against a state in context
_LEAST_VARIANCE = 1e-3  # as a share of the mean, so that whitening does not blow noise up
_LAST_WHITENING = 0.25  # the power of the variances that is divided out. 0.5 would whiten fully


@dataclass(frozen=True)
class Start:
    rows: np.ndarray  # [id, dimension], at unit length
    targets: np.ndarray  # [text, dimension]: the teacher's vectors in the same space


def weights_of(shares: np.ndarray) -> np.ndarray:
    """Smooth inverse frequency. `shares` has each token's share of each language's text, and the largest counts.

    >>> weights_of(np.array([[0.0, 0.001], [0.0, 0.0]])).tolist()
    [1.0, 0.5]
    """
    return (_SMOOTHING / (_SMOOTHING + shares.max(0))).astype(np.float32)


def first_rows(
    alone: np.ndarray, sums: np.ndarray, counts: np.ndarray, vectors: np.ndarray, used: np.ndarray, dimensions: int
) -> Start:
    """The mean of a token's states in context and its state alone, in whitened principal components.

    The components are those of the `used` tokens, so that letters which no text holds do not take them.
    """
    alone = alone.astype(np.float32)
    states = sums - counts[:, None].astype(np.float32) * (sums.sum(0) / np.float32(max(counts.sum(), 1)))
    states += _ALONE * (alone - alone[used].mean(0))
    states /= counts[:, None] + 1
    states -= states[used].mean(0)
    variances, axes = _principal(states[used])
    projection = (axes / np.sqrt(variances))[:, :dimensions]
    targets = vectors.astype(np.float32)
    return Start(unit(states @ projection), unit((targets - targets.mean(0)) @ projection))


def whitened(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Damp the directions that these texts' vectors share most. The axes stay, so a prefix is still a vector."""
    variances, axes = _principal(vectors)
    return rows @ (axes * (variances / variances.mean()) ** -_LAST_WHITENING @ axes.T)


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector of zeros stays."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def _principal(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The second moments and their axes, the largest first."""
    variances, axes = np.linalg.eigh((vectors.T @ vectors / len(vectors)).astype(np.float64))
    variances = variances.clip(_LEAST_VARIANCE * variances.mean())
    return variances[::-1].astype(np.float32), axes[:, ::-1].astype(np.float32)

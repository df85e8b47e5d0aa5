"""Fitting the rows and their weights, so that a text's mean row picks out the teacher's vector of that text."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tokengraft._static.rows import Start
from tokengraft._support.progress import counting

_EPOCHS, _BATCH, _RATE = 3, 512, 0.1
_TEACHER_TEMPERATURE, _FRAGMENT_TEMPERATURE = 0.1, 0.07
_LINES, _FRAGMENT_TOKENS, _STRAY_TOKENS = 256, 4, 4  # in a step; the fewest in a fragment; and those added to it
_ROW_DAMPING, _WEIGHT_DAMPING = 1e-2, 1e-3


def fit(
    start: Start, weights: np.ndarray, texts: list[np.ndarray], lines: list[np.ndarray], seed: int
) -> np.ndarray:
    """The weighted rows. `texts` are the ids of the teacher's texts, and `lines` those of any others.

    A second loss has a fragment of a line find that line. It keeps apart the names and rare words that the
    teacher takes for alike. Only the rows of a batch move (by Adagrad), so a large vocabulary costs no more.
    """
    random, targets = np.random.default_rng(seed), torch.tensor(start.targets)
    rows, logs = torch.tensor(start.rows), torch.tensor(weights).log()[:, None]
    squares = torch.zeros(2, len(rows), 1)  # the summed squared gradients of each row, and of its weight
    lines = [line for line in lines if len(line) > 2 * _FRAGMENT_TOKENS]
    stream = np.concatenate([*lines, *texts])
    parts = -(-len(texts) // _BATCH)
    batches = [batch for _ in range(_EPOCHS) for batch in np.array_split(random.permutation(len(texts)), parts)]
    for step, batch in enumerate(counting(batches, "Fitting the rows", "step")):
        first = random.integers(max(len(lines) - _LINES, 1))
        wholes = lines[first : first + _LINES]
        bags = [*(texts[place] for place in batch), *wholes, *(_fragment(x, stream, random) for x in wholes)]
        ids, places = torch.tensor(np.concatenate(bags), dtype=torch.long).unique(return_inverse=True)
        own = [rows[ids].requires_grad_(), logs[ids].requires_grad_()]
        offsets = torch.tensor(np.cumsum([0, *map(len, bags[:-1])]))
        vectors = functional.normalize(functional.embedding_bag(places, own[0] * own[1].exp(), offsets))
        taught, whole, fragment = vectors.split([len(batch), len(wholes), len(wholes)])
        loss = _contrast(taught, targets[batch], _TEACHER_TEMPERATURE)
        loss = loss + _contrast(fragment, whole, _FRAGMENT_TEMPERATURE)
        rate = _RATE * min(1, 2 * (1 - step / len(batches)))
        updates = zip((rows, logs), torch.autograd.grad(loss, own), squares, strict=True)
        for (values, gradient, summed), damping in zip(updates, (_ROW_DAMPING, _WEIGHT_DAMPING), strict=True):
            summed[ids] += gradient.square().sum(1, keepdim=True)
            values[ids] -= rate * gradient / (summed[ids] + damping).sqrt()
    return (rows * logs.exp()).numpy()


def _fragment(line: np.ndarray, stream: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A quarter of the line, and some tokens from elsewhere, as a query has words that its answer lacks."""
    first = random.integers(len(line) - _FRAGMENT_TOKENS)
    strays = stream[random.integers(len(stream), size=_STRAY_TOKENS)]
    return np.append(line[first : first + max(_FRAGMENT_TOKENS, len(line) // 4)], strays)


def _contrast(found: Tensor, wanted: Tensor, temperature: float) -> Tensor:
    """Each vector should be nearer to its own target than to the others of the batch."""
    return functional.cross_entropy(found @ wanted.T / temperature, torch.arange(len(found)), reduction="sum")

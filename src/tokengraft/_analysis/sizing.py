"""Which vocabulary size makes a text cheapest for a language model to compute.

Each token costs a multiplication for each parameter of the layers, and one for each entry of the output matrix. A
larger vocabulary gives fewer tokens, and a larger matrix.
"""

from dataclasses import dataclass

import numpy as np

from tokengraft._learn.tuning import times_applied
from tokengraft._tokenizer.vocabulary import Vocabulary

FLAT = 0.01  # sizes that cost within this share of the cheapest are as good
RARE = 100  # a token with fewer uses in the training text
ASSUMPTIONS = (
    "The advice is about cost, and not quality. It counts one multiplication for each parameter of the "
    "layers and of the output matrix, leaves out attention over the context, and takes the model's text to be "
    "like this text."
)


@dataclass(frozen=True)
class ModelShape:
    width: int
    parameters: int  # without the embeddings

    def __str__(self) -> str:
        size = f"{self.parameters / 1e9:.3g}B" if self.parameters >= 1e9 else f"{self.parameters / 1e6:.3g}M"
        return f"{size} parameters at width {self.width:,}"


TYPICAL = (ModelShape(768, 85_000_000), ModelShape(2048, 1_000_000_000), ModelShape(4096, 7_000_000_000))


@dataclass(frozen=True)
class SizeCurve:
    sizes: np.ndarray
    tokens: np.ndarray  # that the text takes at each size
    rare: np.ndarray  # the share of each vocabulary that the training text hardly uses
    origin: str  # of the text

    def costs(self, model: ModelShape) -> np.ndarray:
        """Against the cheapest."""
        costs = self.tokens * (float(model.parameters) + float(model.width) * self.sizes)
        return costs / costs.min()

    def embedding_shares(self, model: ModelShape) -> np.ndarray:
        """With one matrix for input and output."""
        return model.width * self.sizes / (model.parameters + model.width * self.sizes)

    def cheapest(self, model: ModelShape) -> int:
        return int(self.sizes[self.costs(model).argmin()])

    def advice(self, model: ModelShape, own_size: int) -> str:
        costs, best = self.costs(model), self.cheapest(model)
        flat, opening = self.sizes[costs <= 1 + FLAT], f"For a model of {model}, "
        if best == self.sizes[-1]:
            return (
                f"{opening}the cost is still falling at {best:,} tokens, the largest vocabulary that was learned. "
                f"From {flat[0]:,} on, it is within {FLAT:.0%} of that."
            )
        extra = np.interp(own_size, self.sizes, costs) - 1
        return (
            f"{opening}the cheapest vocabulary has about {best:,} tokens, and {flat[0]:,} to {flat[-1]:,} "
            f"cost within {FLAT:.0%} of that. This run's {own_size:,} cost {extra:.1%} more."
        )


def sizes_between(smallest: int, largest: int) -> np.ndarray:
    """Round sizes, evenly spread on a logarithmic scale, and the largest.

    >>> sizes_between(1000, 1300).tolist()
    [1024, 1152, 1280, 1300]
    """
    rounded = np.ceil(np.geomspace(smallest, largest, 120) / 128).astype(np.int64) * 128
    return np.unique(rounded.clip(max=largest))


def rare_shares(vocabulary: Vocabulary, emitted: dict[str, int], sizes: np.ndarray) -> np.ndarray:
    """At a smaller size, a token gets back the uses of each later merge that it is a half of."""
    ids, applied = vocabulary.ids(), times_applied(vocabulary, emitted)
    rows = zip(vocabulary.tokens, vocabulary.joints, strict=True)
    halves = np.array([(ids[x[:joint]], ids[x[joint:]]) if joint else (0, 0) for x, joint in rows])
    uses = np.array([emitted.get(token, 0) for token in vocabulary.tokens], np.int64)
    is_learned, shares, above = np.array(vocabulary.counts) > 0, [], len(vocabulary)
    for size in sizes[::-1].tolist():
        np.add.at(uses, halves[size:above], applied[size:above, None])
        shares.append(np.count_nonzero((uses[:size] < RARE) & is_learned[:size]) / size)
        above = size
    return np.array(shares[::-1])

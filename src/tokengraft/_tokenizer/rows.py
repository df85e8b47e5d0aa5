"""The ids of many texts, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from tokengraft._support.kernels import kernel

_STRIDE = 8  # so many ids are copied whatever a row's length, which is quicker than a loop that ends at random


@dataclass(frozen=True)
class Rows:
    """
    >>> rows = Rows.of([[1, 2], [], [3]])
    >>> [row.tolist() for row in rows.replaced(rows.holding(2), Rows.of([[7]])).lines()]
    [[7], [], [3]]
    """

    ids: np.ndarray  # int32: every row, end to end
    lengths: np.ndarray  # int64

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Rows":
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(np.fromiter(chain.from_iterable(rows), np.int32, lengths.sum()), lengths)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(np.concatenate([x.ids for x in parts]), np.concatenate([x.lengths for x in parts]))

    def lines(self) -> list[np.ndarray]:
        return [self.ids[start:end] for start, end in pairwise([0, *self.lengths.cumsum().tolist()])]

    def differing(self, others: "Rows") -> np.ndarray:
        """For each row, whether the one of `others` in its place has other ids."""
        differs = self.lengths != others.lengths
        ours, theirs = self.where(~differs), others.where(~differs)
        differs[~differs] = Rows(ours.ids != theirs.ids, ours.lengths).holding(True)
        return differs

    def holding(self, id: int) -> np.ndarray:
        """For each row, whether it has this id."""
        found = np.zeros(len(self.lengths), np.bool_)
        found[self.lengths.cumsum().searchsorted(np.flatnonzero(self.ids == id), "right")] = True
        return found

    def where(self, chosen: np.ndarray) -> "Rows":
        return Rows(self.ids[chosen.repeat(self.lengths)], self.lengths[chosen])

    def gather(self, numbers: np.ndarray, owners: np.ndarray, size: int) -> "Rows":
        """`size` new rows. Row `numbers[i]` is appended to new row `owners[i]`, and owners never go down."""
        offsets = np.concatenate([[0], self.lengths.cumsum()])
        lengths = np.zeros(size, np.int64)
        ids = np.pad(self.ids, (0, _STRIDE))
        return Rows(_gather(ids, offsets, numbers.astype(np.int32, copy=False), owners, lengths), lengths)

    def replaced(self, chosen: np.ndarray, others: "Rows") -> "Rows":
        """With `others` in the places of the `chosen` rows."""
        places = np.arange(len(self.lengths))
        numbers = np.where(chosen, len(places) + chosen.cumsum() - 1, places)
        return Rows.joined([self, others]).gather(numbers, places, len(places))


@kernel
def _gather(
    ids: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, owners: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    total = 0
    for place in range(len(numbers)):
        length = offsets[numbers[place] + 1] - offsets[numbers[place]]
        lengths[owners[place]] += length
        total += length
    gathered, at = np.empty(total + _STRIDE, np.int32), np.uint64(0)
    for number in numbers:
        first, stop = np.uint64(offsets[number]), np.uint64(offsets[number + 1])
        for step in range(np.uint64(_STRIDE)):
            gathered[at + step] = ids[first + step]
        for step in range(np.uint64(_STRIDE), stop - first):
            gathered[at + step] = ids[first + step]
        at += stop - first
    return gathered[:total]

"""The ids of many texts, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from tokengraft._support.instructions import VECTOR_BYTES, prefetch
from tokengraft._support.kernels import copy_past, lean_kernel

_LENGTH = 2**32 - 1  # a span is start << 32 | length
_LOOK_AHEAD = 16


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

    @classmethod
    def compacted(cls, ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "Rows":
        """From rows that lie apart."""
        numbers, one_each = np.arange(len(lengths), dtype=np.int32), np.ones(len(lengths), np.int64)
        return _gathered(ids, starts[: len(lengths)], lengths, numbers, one_each)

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

    def gather(self, numbers: np.ndarray, pieces: np.ndarray) -> "Rows":
        """New rows. Each joins as many of the rows that `numbers` names, in turn, as `pieces` says.

        >>> Rows.of([[1, 2], [3]]).gather(np.array([1, 0, 1]), np.array([2, 0, 1]))
        Rows(ids=array([3, 1, 2, 3], dtype=int32), lengths=array([3, 0, 1]))
        """
        return _gathered(self.ids, self.lengths.cumsum() - self.lengths, self.lengths, numbers, pieces)

    def replaced(self, chosen: np.ndarray, others: "Rows") -> "Rows":
        """With `others` in the places of the `chosen` rows."""
        numbers = np.where(chosen, len(chosen) + chosen.cumsum() - 1, np.arange(len(chosen)))
        return Rows.joined([self, others]).take(numbers)

    def take(self, numbers: np.ndarray) -> "Rows":
        return self.gather(numbers, np.ones(len(numbers), np.int64))


def _gathered(
    ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray, numbers: np.ndarray, pieces: np.ndarray
) -> Rows:
    spans, numbers = starts << 32 | lengths, numbers.astype(np.int32, copy=False)
    total = _total(spans, numbers)
    gathered, sizes = np.empty(total + VECTOR_BYTES, ids.dtype), np.empty(len(pieces), np.int64)
    _gather(np.require(ids, None, ["C", "W"]), spans, numbers, pieces, gathered, sizes)
    return Rows(gathered[:total], sizes)


@lean_kernel
def _total(spans: np.ndarray, numbers: np.ndarray) -> int:
    total = 0
    for number in numbers:
        total += spans[np.uint32(number)] & _LENGTH
    return total


@lean_kernel
def _gather(
    ids: np.ndarray,
    spans: np.ndarray,
    numbers: np.ndarray,
    pieces: np.ndarray,
    gathered: np.ndarray,
    sizes: np.ndarray,
) -> None:
    at = place = 0
    for row in range(len(pieces)):
        first = at
        for _ in range(pieces[row]):
            prefetch(ids, spans[np.uint32(numbers[np.uint64(min(place + _LOOK_AHEAD, len(numbers) - 1))])] >> 32)
            span = spans[np.uint32(numbers[np.uint64(place)])]
            copy_past(ids, span >> 32, span & _LENGTH, gathered, at)
            at, place = at + (span & _LENGTH), place + 1
        sizes[row] = at - first

"""Texts in bulk, as flat arrays that Arrow and compiled code can both read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Texts:
    """Documents or words laid end to end: text `i` is `data[offsets[i]:offsets[i + 1]]`.

    >>> shard = Texts.from_bytes([b"one", b"", b"three"])
    >>> shard.offsets.tolist(), shard.part(1, 3).texts()
    ([0, 3, 3, 8], ['', 'three'])
    """

    data: np.ndarray  # uint8, valid UTF-8
    offsets: np.ndarray  # int64, starting at 0
    counts: np.ndarray | None = None  # int64: how often each occurs, or None for running text

    @classmethod
    def from_bytes(cls, documents: Sequence[bytes], counts: np.ndarray | None = None) -> Self:
        lengths = np.fromiter(map(len, documents), np.int64, len(documents))
        return cls(np.frombuffer(bytearray().join(documents), np.uint8), _offsets(lengths), counts)

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> Self:
        joined = "\0".join(texts).encode()  # many times quicker than encoding short texts one by one
        ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
        if len(ends) != len(texts) - 1:
            return cls.from_bytes(list(map(str.encode, texts)))
        data = np.frombuffer(bytearray(joined).replace(b"\0", b""), np.uint8)
        return cls(data, np.concatenate([[0], ends - np.arange(len(ends)), [len(data)]]))

    @classmethod
    def joined(cls, shards: Sequence["Texts"]) -> Self:
        counts = [shard.counts for shard in shards if shard.counts is not None]
        return cls(
            np.concatenate([shard.data for shard in shards]),
            _offsets(np.concatenate([shard.sizes() for shard in shards])),
            np.concatenate(counts) if counts else None,
        )

    @classmethod
    def from_arrow(cls, texts: pa.LargeStringArray, counts: np.ndarray | None = None) -> Self:
        """A view of the array's buffers. Arrow's own conversions would import pandas."""
        _, offset_buffer, data = texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1, 8 * texts.offset)
        return cls(np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0], counts)

    def to_arrow(self) -> pa.LargeStringArray:
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(self.offsets), pa.py_buffer(self.data))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def are_utf8(self) -> bool:
        try:
            self.to_arrow().validate(full=True)
        except pa.ArrowInvalid:
            return False
        return True

    def sizes(self) -> np.ndarray:
        """In bytes."""
        return np.diff(self.offsets)

    def documents(self) -> list[bytes]:
        return self.to_arrow().view(pa.large_binary()).to_pylist()

    def texts(self) -> list[str]:
        return self.to_arrow().to_pylist()

    def part(self, start: int, stop: int) -> Self:
        offsets = self.offsets[start : stop + 1]
        counts = None if self.counts is None else self.counts[start:stop]
        return type(self)(self.data[offsets[0] : offsets[-1]], offsets - offsets[0], counts)

    def where(self, keep: np.ndarray) -> Self:
        lengths = self.sizes()
        offsets, data = _offsets(lengths[keep]), self.data
        if offsets[-1] < len(data):
            data = data[np.repeat(keep, lengths)] if offsets[-1] else data[:0]
        return type(self)(data, offsets, None if self.counts is None else self.counts[keep])


def _offsets(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets

"""Documents in bulk: what every reader yields, and how unusable rows are set aside and counted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from tokengraft._errors import InputError
from tokengraft._limits import MAX_DOCUMENT_BYTES

BLOCK_BYTES = 2**20
MAX_COUNT = 2**63 - 1

# Why a row is skipped, and why one is repaired. These are the keys of the manifest.
BLANK, MISSING, ZERO_COUNT = "blank", "missing", "zero_count"
NUL, SURROGATE = "nul_dropped", "surrogate_replaced"
SKIPS = (BLANK, MISSING, ZERO_COUNT)

Row = tuple[str | None, int | None]  # a document and None, or a word and its count


@dataclass(frozen=True)
class Shard:
    """Documents laid end to end: document `i` is `data[offsets[i]:offsets[i + 1]]`.

    >>> shard = Shard.of([b"one", b"", b"three"])
    >>> shard.offsets.tolist(), shard.part(1, 3).texts()
    ([0, 3, 3, 8], ['', 'three'])
    """

    data: np.ndarray  # uint8, valid UTF-8
    offsets: np.ndarray  # int64, starting at 0
    counts: np.ndarray | None = None  # int64, for a frequency list

    @classmethod
    def of(cls, documents: Sequence[bytes], counts: np.ndarray | None = None) -> Self:
        lengths = np.fromiter(map(len, documents), np.int64, len(documents))
        return cls(np.frombuffer(b"".join(documents), np.uint8), _offsets(lengths), counts)

    @classmethod
    def joined(cls, shards: Sequence["Shard"]) -> Self:
        counts = [shard.counts for shard in shards if shard.counts is not None]
        return cls(
            np.concatenate([shard.data for shard in shards]),
            _offsets(np.concatenate([shard.lengths() for shard in shards])),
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

    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def documents(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in pairwise(self.offsets.tolist())]

    def texts(self) -> list[str]:
        return self.to_arrow().to_pylist()

    def part(self, start: int, stop: int) -> "Shard":
        offsets = self.offsets[start : stop + 1]
        counts = None if self.counts is None else self.counts[start:stop]
        return Shard(self.data[offsets[0] : offsets[-1]], offsets - offsets[0], counts)

    def where(self, keep: np.ndarray) -> "Shard":
        lengths = self.lengths()
        data = self.data[np.repeat(keep, lengths)] if lengths[~keep].any() else self.data
        return Shard(data, _offsets(lengths[keep]), None if self.counts is None else self.counts[keep])


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a source, the unusable ones included, so that parallel texts stay aligned."""

    shard: Shard
    causes: dict[str, np.ndarray]  # for each cause of a skip or a repair, whether it applies to each row

    def usable(self) -> np.ndarray:
        return ~np.logical_or.reduce([self.causes[cause] for cause in SKIPS if cause in self.causes])

    def tally(self, stop: int) -> Counter[str]:
        return +Counter({cause: int(applies[:stop].sum()) for cause, applies in self.causes.items()})

    def aligned_texts(self) -> list[str]:
        return [text if usable else "" for text, usable in zip(self.shard.texts(), self.usable(), strict=True)]


def checked_rows(shard: Shard, causes: dict[str, np.ndarray] | None = None) -> Rows:
    """Drop NUL bytes, and mark the rows that hold nothing to learn from."""
    causes = dict(causes or {})
    if not shard.data.all():
        before = _offsets_of_nuls(shard)
        causes[NUL] = np.diff(before) > 0
        shard = Shard(shard.data[shard.data != 0], shard.offsets - before, shard.counts)
    blank = _blank(shard)
    causes[BLANK] = blank & ~causes[MISSING] if MISSING in causes else blank
    if shard.counts is not None:
        causes[ZERO_COUNT] = (shard.counts == 0) & ~blank
    return Rows(shard, causes)


def batched(rows: Iterable[Row]) -> Iterator[Rows]:
    """Gather the rows of a reader that yields one at a time."""
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row[0] or "") + 64
        if size >= BLOCK_BYTES:
            yield _encoded(batch)
            batch, size = [], 0
    if batch:
        yield _encoded(batch)


def check_size(text: str, where: str) -> None:
    if 4 * len(text) > MAX_DOCUMENT_BYTES and len(text.encode(errors="replace")) > MAX_DOCUMENT_BYTES:
        raise too_large(where)


def too_large(where: str) -> InputError:
    return InputError(
        f"{where}: the document is larger than the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB. "
        "Split it into several lines or rows."
    )


def bits(flags: pa.BooleanArray) -> np.ndarray:
    packed = np.frombuffer(flags.buffers()[1] or b"", np.uint8)
    return np.unpackbits(packed, bitorder="little")[flags.offset : flags.offset + len(flags)].view(bool)


def integers(numbers: pa.Int64Array) -> np.ndarray:
    return np.frombuffer(numbers.buffers()[1], np.int64, len(numbers), 8 * numbers.offset)


def _encoded(batch: list[Row]) -> Rows:
    documents, repaired = [], np.zeros(len(batch), bool)
    for index, (text, _) in enumerate(batch):
        try:
            documents.append(text.encode() if text else b"")
        except UnicodeEncodeError as error:
            documents.append(error.object.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode())
            repaired[index] = True
    missing = np.array([text is None for text, _ in batch])
    counts = None if batch[0][1] is None else np.array([count for _, count in batch], np.int64)
    return checked_rows(Shard.of(documents, counts), {MISSING: missing, SURROGATE: repaired})


def _blank(shard: Shard) -> np.ndarray:
    import pyarrow.compute as pc

    return bits(pc.utf8_is_space(shard.to_arrow())) | (shard.lengths() == 0)


def _offsets_of_nuls(shard: Shard) -> np.ndarray:
    """How many NUL bytes come before each offset, counted a block at a time to bound memory."""
    before = np.zeros_like(shard.offsets)
    for start in range(0, len(shard.data), BLOCK_BYTES):
        before += np.searchsorted(
            start + np.flatnonzero(shard.data[start : start + BLOCK_BYTES] == 0), shard.offsets
        )
    return before


def _offsets(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets

"""Documents in bulk: what every reader yields, and how unusable rows are set aside and counted."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_DOCUMENT_BYTES
from tokengraft._text.texts import Texts

BLOCK_BYTES = 2**20
MAX_COUNT = 2**63 - 1

# Why a row is skipped, and why one is repaired. These are the keys of the manifest.
BLANK, MISSING, ZERO_COUNT, NO_TEXT = "blank", "missing", "zero_count", "file_without_text"
NUL, SURROGATE = "nul_dropped", "surrogate_replaced"
CHAT = "chat"  # neither: the row is a conversation
SKIPS = (BLANK, MISSING, ZERO_COUNT, NO_TEXT)

Row = tuple[str | None, int | None]  # a document and None, or a word and its count


class Chat(str):
    """A document that was made from a conversation."""


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a source, the unusable ones included, so that parallel texts stay aligned."""

    shard: Texts
    causes: dict[str, np.ndarray]  # for each cause of a skip or a repair, whether it applies to each row

    def usable(self) -> np.ndarray:
        return ~np.logical_or.reduce([self.causes[cause] for cause in SKIPS if cause in self.causes])

    def tally(self, stop: int) -> Counter[str]:
        return +Counter({cause: int(applies[:stop].sum()) for cause, applies in self.causes.items()})

    def aligned_texts(self) -> list[str]:
        return [text if usable else "" for text, usable in zip(self.shard.texts(), self.usable(), strict=True)]


def checked_rows(shard: Texts, causes: dict[str, np.ndarray] | None = None) -> Rows:
    """Drop NUL bytes, and mark the rows that hold nothing to learn from."""
    import pyarrow.compute as pc

    causes = dict(causes or {})
    if not shard.data.all():
        clean = Texts.from_arrow(pc.replace_substring(shard.to_arrow(), "\0", ""), shard.counts)
        causes[NUL], shard = clean.sizes() < shard.sizes(), clean
    blank = bits(pc.utf8_is_space(shard.to_arrow())) | (shard.sizes() == 0)
    causes[BLANK] = blank & ~causes.get(MISSING, causes.get(NO_TEXT, np.False_))
    if shard.counts is not None:
        causes[ZERO_COUNT] = (shard.counts == 0) & ~blank
    return Rows(shard, causes)


def batched(rows: Iterable[Row], absent: str = MISSING) -> Iterator[Rows]:
    """Gather the rows of a reader that yields one at a time. `absent` is why a row has None for its text."""
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row[0] or "") + 64
        if size >= BLOCK_BYTES:
            yield _encoded(batch, absent)
            batch, size = [], 0
    if batch:
        yield _encoded(batch, absent)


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


def as_integers(numbers: np.ndarray) -> pa.Int64Array:
    data = pa.py_buffer(numbers.astype(np.int64, copy=False))
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, data])


def _encoded(batch: list[Row], absent: str) -> Rows:
    documents, repaired = [], np.zeros(len(batch), bool)
    for index, (text, _) in enumerate(batch):
        try:
            documents.append(text.encode() if text else b"")
        except UnicodeEncodeError as error:
            documents.append(error.object.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode())
            repaired[index] = True
    missing = np.array([text is None for text, _ in batch])
    counts = None if batch[0][1] is None else np.array([count for _, count in batch], np.int64)
    chats = np.array([type(text) is Chat for text, _ in batch])
    rows = checked_rows(Texts.from_bytes(documents, counts), {absent: missing, SURROGATE: repaired})
    return Rows(rows.shard, rows.causes | {CHAT: chats & rows.usable()})

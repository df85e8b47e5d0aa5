"""A source in the cache: its documents verbatim as Parquet, and the rows that follow its limit."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tokengraft._corpus.readers.rows import CHAT, MAX_COUNT, SKIPS, Rows, as_integers, integers
from tokengraft._support.cache import Cache, Entry
from tokengraft._support.errors import InputError
from tokengraft._support.upgrade import stored_text
from tokengraft._text.texts import Texts

STEP = "store"
VERSION = 2  # of the readers and of these files: raise it when either would store something else
SHARD_BYTES = 8 * 2**20
FOLLOWING_ROWS = 1000
_DOCUMENTS, _FOLLOWING = "documents.parquet", "following.json"


@dataclass(frozen=True)
class StoredSource:
    name: str  # unique, such as "de" or "en/fiction"
    language: str
    sha256: str  # of the documents and counts themselves, so the same for any format, encoding or compression
    rows: int
    bytes: int
    frequencies: bool  # whether each row is a word with a count
    skipped: dict[str, int]  # rows, by cause
    repaired: dict[str, int]
    origin: dict[str, Any]  # where it came from, for the manifest
    folder: Path
    chats: int = 0  # the rows that are conversations

    def shards(self) -> Iterator[Texts]:
        """A shard closes at the first document that brings it to 8 MiB, so only the content decides where."""
        with self._opened() as parquet:
            for group in range(parquet.num_row_groups):
                yield as_shard(parquet.read_row_group(group, use_threads=False))

    def first_rows(self, most: int) -> Texts:
        """The start of the first shard."""
        with self._opened() as parquet:
            return as_shard(pa.Table.from_batches([next(parquet.iter_batches(most, [0], use_threads=False))]))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with pa.OSFile(bytes(self.folder / _DOCUMENTS)) as file:
            yield pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)

    def following_rows(self) -> list[str]:
        return json.loads((self.folder / _FOLLOWING).read_bytes())


def cache_inputs(identity: dict[str, Any], limit: int | None) -> dict[str, Any]:
    return identity | {"limit": limit, "version": VERSION}


def find_source(cache: Cache, inputs: dict[str, Any]) -> Entry | None:
    return cache.find(STEP, inputs) or stored_text(cache, inputs)


def write_source(folder: Path, batches: Iterable[Rows], limit: int | None, where: str) -> dict[str, Any]:
    """Store the first `limit` usable rows (of a frequency list, the most frequent), and describe them."""
    batches = iter(batches)
    first = next(batches, None)
    frequencies = first is not None and first.shard.counts is not None
    row_limit = _RowLimit(None if frequencies else limit)
    shards = row_limit.take(_of_one_kind(chain([first] if first else [], batches), frequencies, where))
    if frequencies and limit:
        shards = _most_frequent(shards, limit)
    facts = _write_parquet(folder / _DOCUMENTS, _regrouped(shards), frequencies, where)
    if not facts["rows"]:
        raise no_text(where)
    if limit and facts["rows"] < limit and not frequencies:
        raise InputError(
            f"{where} has only {facts['rows']:,} rows that hold text, and {limit:,} were asked for. Lower "
            f"rows_per_language (english_rows_per_source for the core language) to {facts['rows']}, or add text."
        )
    (folder / _FOLLOWING).write_text(json.dumps(row_limit.following), encoding="ascii")
    facts["chats"] = row_limit.causes.pop(CHAT, 0)
    causes = sorted(row_limit.causes.items())
    return facts | {
        "frequencies": frequencies,
        "skipped": {cause: rows for cause, rows in causes if cause in SKIPS},
        "repaired": {cause: rows for cause, rows in causes if cause not in SKIPS},
    }


def no_text(where: str, advice: str = "") -> InputError:
    return InputError(f"{where} holds no text. Add some, or leave it out.{advice}")


def mixed(where: str) -> InputError:
    return InputError(f"{where} mixes running text and frequency lists. Make a source of each.")


class _RowLimit:
    """Takes the usable rows up to a limit, noting what was skipped on the way and what comes next."""

    def __init__(self, limit: int | None) -> None:
        self.room = limit or MAX_COUNT
        self.causes: Counter[str] = Counter()
        self.following: list[str] = []

    def take(self, batches: Iterable[Rows]) -> Iterator[Texts]:
        following_bytes = 0
        for rows in batches:
            usable = rows.usable()
            shard = rows.shard.where(usable)
            taken = min(self.room, len(shard))
            if self.room:
                read = len(usable) if taken < self.room else np.flatnonzero(usable)[taken - 1] + 1
                self.causes += rows.tally(read)
                self.room -= taken
                yield shard.part(0, taken)
            for text in shard.part(taken, min(len(shard), taken + FOLLOWING_ROWS)).texts():
                self.following.append(text)
                following_bytes += len(text.encode())
                if len(self.following) == FOLLOWING_ROWS or following_bytes >= SHARD_BYTES:
                    return


def _of_one_kind(batches: Iterable[Rows], frequencies: bool, where: str) -> Iterator[Rows]:
    for rows in batches:
        if (rows.shard.counts is not None) != frequencies:
            raise mixed(where)
        yield rows


def _most_frequent(shards: Iterable[Texts], limit: int) -> Iterator[Texts]:
    """The `limit` rows with the highest counts, in their own order. Of equal counts, the earlier stays."""

    def best(shard: Texts) -> Texts:
        assert shard.counts is not None
        keep = np.zeros(len(shard), bool)
        keep[np.argsort(-shard.counts, kind="stable")[:limit]] = True
        return shard.where(keep)

    held: list[Texts] = []
    for shard in shards:
        held.append(shard)
        if sum(map(len, held)) > 2 * limit:
            held = [best(Texts.joined(held))]
    yield best(Texts.joined(held))


def _regrouped(shards: Iterable[Texts]) -> Iterator[list[Texts]]:
    """The parts of each row group."""
    group: list[Texts] = []
    room = SHARD_BYTES
    for shard in shards:
        while len(shard.data) >= room:
            cut = int(np.searchsorted(shard.offsets, room))
            yield [*group, shard.part(0, cut)]
            group, room, shard = [], SHARD_BYTES, shard.part(cut, len(shard))
        if len(shard):
            group.append(shard)
            room -= len(shard.data)
    if group:
        yield group


def _write_parquet(path: Path, groups: Iterable[list[Texts]], frequencies: bool, where: str) -> dict[str, Any]:
    import pyarrow.parquet as pq

    schema = pa.schema([("text", pa.large_string()), ("count", pa.int64())][: 1 + frequencies])
    text_hash, size_hash, count_hash = (hashlib.sha256() for _ in range(3))  # apart, so that blocks do not matter
    rows = size = total = 0
    # Not compressed: that would take longer than all the rest of reading.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pa.OSFile(bytes(path), "wb") as file, pq.ParquetWriter(file, schema, **options) as writer:
        for group in groups:
            for shard in group:
                text_hash.update(shard.data.data)
                size_hash.update(shard.sizes().astype("<i8").data)
                if shard.counts is not None:
                    count_hash.update(shard.counts.astype("<i8").data)
                    total += sum(shard.counts.tolist())
                rows, size = rows + len(shard), size + len(shard.data)
            table = pa.Table.from_batches(map(as_batch, group))
            writer.write_table(table, row_group_size=table.num_rows)
    if total > MAX_COUNT:
        raise InputError(f"The counts in {where} add up to more than {MAX_COUNT}. Scale them down.")
    digests = text_hash.digest() + size_hash.digest() + count_hash.digest()
    return {"sha256": hashlib.sha256(digests).hexdigest(), "rows": rows, "bytes": size}


def as_batch(shard: Texts) -> pa.RecordBatch:
    columns = [shard.to_arrow(), *([] if shard.counts is None else [as_integers(shard.counts)])]
    return pa.RecordBatch.from_arrays(columns, ["text", "count"][: len(columns)])


def as_shard(table: pa.Table) -> Texts:
    texts, *counts = (
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    )
    return Texts.from_arrow(texts, integers(counts[0]) if counts else None)

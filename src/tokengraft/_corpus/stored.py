"""A source in the cache: its documents verbatim as Parquet, and the rows that follow its limit."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from tokengraft._corpus.readers.rows import Rows, as_integers, integers
from tokengraft._corpus.source_reader import SourceReader
from tokengraft._support.cache import Cache, Entry
from tokengraft._support.upgrade import stored_text
from tokengraft._text.texts import Texts

STEP = "store"
VERSION = 2  # of the readers and of these files: raise it when either would store something else
_DOCUMENTS, _FOLLOWING = "documents.parquet", "following.json"


@dataclass(frozen=True)
class StoredSource:
    name: str  # unique, such as "de" or "en/fiction"
    language: str
    origin: dict[str, Any]  # where it came from, for the manifest
    folder: Path = Path()
    sha256: str = ""  # of the documents and counts themselves, so the same for any format, encoding or compression
    rows: int = 0
    bytes: int = 0
    frequencies: bool = False  # whether each row is a word with a count
    skipped: dict[str, int] = field(default_factory=dict)  # rows, by cause
    repaired: dict[str, int] = field(default_factory=dict)
    chats: int = 0  # the rows that are conversations

    def as_read(self) -> "StoredSource":
        """With all that is known once its shards have been read."""
        return self

    def shards(self) -> Iterator[Texts]:
        """Only the content decides where each ends."""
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
    """Store what a SourceReader takes, and describe it."""
    import pyarrow.parquet as pq

    reader = SourceReader(batches, limit, where)
    schema = pa.schema([("text", pa.large_string()), ("count", pa.int64())][: 1 + reader.frequencies])
    # Not compressed: that would take longer than all the rest of reading.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pa.OSFile(bytes(folder / _DOCUMENTS), "wb") as file, pq.ParquetWriter(file, schema, **options) as writer:
        for group in reader.groups():
            table = pa.Table.from_batches(map(as_batch, group))
            writer.write_table(table, row_group_size=table.num_rows)
    (folder / _FOLLOWING).write_text(json.dumps(reader.following), encoding="ascii")
    return reader.facts()


def as_batch(shard: Texts) -> pa.RecordBatch:
    columns = [shard.to_arrow(), *([] if shard.counts is None else [as_integers(shard.counts)])]
    return pa.RecordBatch.from_arrays(columns, ["text", "count"][: len(columns)])


def as_shard(table: pa.Table) -> Texts:
    texts, *counts = (
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    )
    return Texts.from_arrow(texts, integers(counts[0]) if counts else None)

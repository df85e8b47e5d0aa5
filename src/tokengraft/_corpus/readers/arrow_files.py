"""Parquet files, and the Arrow files of a `datasets` folder, read a batch at a time."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from tokengraft._corpus.readers.chats import chat_document
from tokengraft._corpus.readers.columns import (
    CHAT_EXTRAS,
    Columns,
    Wanted,
    choose_columns,
    is_metadata,
    not_text,
    parse_count,
    plain,
)
from tokengraft._corpus.readers.empty_rows import EmptyRows
from tokengraft._corpus.readers.opening import compression_of, unpacked, unreadable
from tokengraft._corpus.readers.rows import BLOCK_BYTES, MISSING, Rows, batched, bits, checked_rows, too_large
from tokengraft._corpus.readers.struct_nulls import chat_rows
from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_DOCUMENT_BYTES
from tokengraft._text.byte_level import is_whole
from tokengraft._text.texts import Texts

_BATCH_ROWS = 1024


def read_parquet(path: Path, wanted: Wanted) -> Iterator[Rows]:
    import pyarrow.parquet as pq

    with _seekable(path) as file:
        parquet = pq.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False)
        columns = columns_of(parquet.schema_arrow, wanted, str(path))
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        batches = parquet.iter_batches(
            batch_size=max(1, min(_BATCH_ROWS, 8 * BLOCK_BYTES // max(row_bytes, 1))),
            columns=[*_needed(columns, parquet.schema_arrow), *_other_text(columns, parquet.schema_arrow)],
            use_threads=False,
        )
        yield from arrow_rows(batches, columns, str(path))


def read_arrow(path: Path, wanted: Wanted) -> Iterator[Rows]:
    with _seekable(path) as file:
        random_access = file.read(6) == b"ARROW1"
        file.seek(0)
        reader = pa.ipc.open_file(file) if random_access else pa.ipc.open_stream(file)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if random_access else reader
        yield from arrow_rows(batches, columns_of(reader.schema, wanted, str(path)), str(path))


def columns_of(schema: pa.Schema, wanted: Wanted, where: str) -> Columns:
    fields = [leaf for field in schema for leaf in _with_children(field)]
    textual = [field.name for field in fields if _may_be_text(field.type)]
    lists = [field.name for field in schema if pa.types.is_struct(getattr(field.type, "value_type", field.type))]
    return choose_columns([field.name for field in fields], textual, wanted, where, lists)


def arrow_rows(batches: Iterable[pa.RecordBatch], columns: Columns, where: str) -> Iterator[Rows]:
    first, empty_rows = 1, None
    for batch in filter(len, batches):
        others, done = _other_text(columns, batch.schema), 0
        for rows in _batch_rows(batch, columns, where, first):
            if others:
                empty_rows = empty_rows or EmptyRows(columns, _cells(batch[:_BATCH_ROWS], [columns.text, *others]))
                for at in done + np.flatnonzero(~rows.usable()):
                    cells = _cells(batch.slice(at, 1), others)[0] | {columns.text: None}
                    empty_rows.check(cells, f"{where}, row {first + at}")
            done += len(rows.shard)
            yield rows
        first += batch.num_rows


def _batch_rows(batch: pa.RecordBatch, columns: Columns, where: str, first: int) -> Iterable[Rows]:
    if columns.chat:
        chats = enumerate(chat_rows(batch.select(_needed(columns, batch.schema))), first)
        return batched((chat_document(row, columns, f"{where}, row {at}"), None) for at, row in chats)
    return [_rows(batch, columns, where, first)]


def _other_text(columns: Columns, schema: pa.Schema) -> list[str]:
    """The columns in which a row that seems empty may have its text."""
    if columns.named:
        return []
    names = [field.name for field in schema if _may_be_text(field.type) and not is_metadata(field.name)]
    return [name for name in names if name not in _needed(columns, schema)]


def _cells(batch: pa.RecordBatch, names: list[str]) -> list[dict[str, Any]]:
    return batch.select([at for at, name in enumerate(batch.schema.names) if name in names]).to_pylist()


def _needed(columns: Columns, schema: pa.Schema) -> list[str]:
    if columns.chat:
        return [*columns.chat, *(name for name in schema.names if plain(name) in CHAT_EXTRAS)]
    return [name for name in (columns.text, columns.count) if name]


@contextmanager
def _seekable(path: Path) -> Iterator[BinaryIO]:
    """The file, decompressed to a temporary one if need be, as these formats are not read from the start."""
    with tempfile.TemporaryFile() if compression_of(path) else path.open("rb") as file:
        if file.writable():
            with unpacked(path) as packed:
                shutil.copyfileobj(packed, file, BLOCK_BYTES)
            file.seek(0)
        try:
            yield file
        except (OSError, UnicodeError, MemoryError, pa.ArrowException) as error:  # a wrong length can be huge
            raise unreadable(path, error) from error


def _with_children(field: pa.Field) -> list[pa.Field]:
    children = field.flatten() if pa.types.is_struct(field.type) else []
    return [field, *(leaf for child in children for leaf in _with_children(child))]


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _may_be_text(kind: pa.DataType) -> bool:
    """A list of paragraphs or messages counts, so that a title beside it is not taken for the text."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        items = getattr(kind.value_type, "storage_type", kind.value_type)  # JSON is stored as strings
        return _is_text(items) or pa.types.is_struct(items)
    return _is_text(kind)


def _column(batch: pa.RecordBatch, name: str) -> pa.Array:
    table = pa.Table.from_batches([batch])
    while name not in table.column_names and any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    column = table.column(name).combine_chunks()
    if pa.types.is_dictionary(column.type):
        column.validate(full=True)
        return column.dictionary_decode()
    return column


def _rows(batch: pa.RecordBatch, columns: Columns, where: str, first: int) -> Rows:
    column = _column(batch, columns.text)
    if not (_is_text(column.type) or pa.types.is_null(column.type)):
        raise not_text(f"{where}, row {first}", columns.text, f"values of type {column.type!s:.60}")
    column.validate()
    raw = column.view(pa.binary()) if column.type == pa.string() else column
    raw = raw.cast(pa.large_binary())
    raw.validate(full=True)
    missing = bits(raw.is_null())
    shard = Texts.from_arrow(raw)
    if shard.sizes()[missing].any():  # a null's slot may hold leftover bytes
        shard = Texts.from_bytes([document or b"" for document in raw.to_pylist()])
    _check(shard, where, first)
    if columns.count:
        cells = zip(_column(batch, columns.count).to_pylist(), missing, strict=True)
        counts = [
            0 if gone else parse_count(str(n), f"{where}, row {at}") for at, (n, gone) in enumerate(cells, first)
        ]
        shard = Texts(shard.data, shard.offsets, np.array(counts, np.int64))
    return checked_rows(shard, {MISSING: missing})


def _check(shard: Texts, where: str, first: int) -> None:
    if shard.sizes().max() > MAX_DOCUMENT_BYTES:
        raise too_large(f"{where}, row {first + shard.sizes().argmax()}")
    if not shard.are_utf8():
        texts = enumerate(shard.documents(), first)
        bad = next(at for at, text in texts if not is_whole(text))
        raise InputError(f"{where}, row {bad}: the text is not valid UTF-8. Mend or remove that row.")

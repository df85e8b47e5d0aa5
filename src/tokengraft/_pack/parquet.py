"""A Parquet file whose columns are lists of int32, with each column of a row group as one page.

Outside chats, `labels` is `input_ids` again. PyArrow would encode it again, and would work out a nesting level for
every id, which doubles the time of writing. Here a page is made once, and its levels are runs.
The numbers in the structures are the field ids of the format's `parquet.thrift`.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from tokengraft._support.kernels import lean_kernel
from tokengraft._tokenizer.rows import Rows

_MAGIC = b"PAR1"
_INT32, _OPTIONAL, _REPEATED, _LIST, _DATA_PAGE, _ZSTD = 1, 1, 2, 3, 0, 6
_RLE, _BYTE_STREAM_SPLIT = 3, 9  # with each byte of the ids in a stream of its own, they compress well
_PRESENT = 3  # the definition level of an element of a list, neither of which is null
_THRIFT_TYPES = {int: 5, np.int64: 6, str: 8, list: 9, dict: 12}  # a Python int is an i32


class _Page(NamedTuple):
    content: bytes  # with its header
    uncompressed_size: int
    values: int


def write_parquet(file: BinaryIO, groups: Iterable[dict[str, Rows]]) -> int:
    """Each group has the same columns, and no row is empty. Returns the number of rows."""
    row_groups, names, total = [], list[str](), 0
    file.write(_MAGIC)
    for group in groups:
        pages = {key: _page(rows) for key, rows in {id(rows): rows for rows in group.values()}.items()}
        chunks, size, names = [], 0, list(group)
        for name, rows in group.items():
            chunks.append(_chunk(name, pages[id(rows)], file.tell()))
            size += pages[id(rows)].uncompressed_size
            file.write(pages[id(rows)].content)
        row_groups.append({1: chunks, 2: np.int64(size), 3: np.int64(len(rows.lengths))})
        total += len(rows.lengths)
    footer = _thrift({1: 2, 2: _schema(names), 3: np.int64(total), 4: row_groups, 6: "tokengraft version 1"})
    file.write(footer + len(footer).to_bytes(4, "little") + _MAGIC)
    return total


def _schema(names: list[str]) -> list[dict[int, Any]]:
    schema: list[dict[int, Any]] = [{4: "schema", 5: len(names)}]
    for name in names:
        schema.append({3: _OPTIONAL, 4: name, 5: 1, 6: _LIST, 10: {_LIST: {}}})
        schema += [{3: _REPEATED, 4: "list", 5: 1}, {1: _INT32, 3: _OPTIONAL, 4: "element"}]
    return schema


def _chunk(name: str, page: _Page, offset: int) -> dict[int, Any]:
    column = {1: _INT32, 2: [_RLE, _BYTE_STREAM_SPLIT], 3: [name, "list", "element"], 4: _ZSTD}
    sizes = {5: page.values, 6: page.uncompressed_size, 7: len(page.content), 9: offset}
    return {2: np.int64(0), 3: column | {field: np.int64(size) for field, size in sizes.items()}}


def _page(rows: Rows) -> _Page:
    count = len(rows.ids)
    levels = b"".join(map(_repetitions, rows.lengths.tolist())), _run(_PRESENT, count)
    head = b"".join(len(each).to_bytes(4, "little") + each for each in levels)
    body = np.empty(len(head) + 4 * count, np.uint8)
    body[: len(head)] = np.frombuffer(head, np.uint8)
    _split_bytes(rows.ids, body[len(head) :].reshape(4, count))
    compressed = pa.Codec("zstd", 1).compress(body)
    layout = {1: count, 2: _BYTE_STREAM_SPLIT, 3: _RLE, 4: _RLE}
    header = _thrift({1: _DATA_PAGE, 2: len(body), 3: len(compressed), 5: layout})
    return _Page(header + compressed, len(header) + len(body), count)


@lru_cache(maxsize=2**12)
def _repetitions(length: int) -> bytes:
    """The repetition levels of a row: 0 starts it, and 1 continues it."""
    return _run(0, 1) + _run(1, length - 1)


def _run(level: int, count: int) -> bytes:
    return _varint(count << 1) + bytes([level]) if count else b""


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _thrift(value: Any) -> bytes:
    """Thrift's compact protocol. A structure is a dict by field id, in order, and no list is empty.

    >>> _thrift({1: 1, 3: ["a"]}).hex(" ")
    '15 02 29 18 01 61 00'
    """
    match value:
        case dict():
            fields = zip([0, *value], value.items(), strict=False)
            heads = ((bytes([key - last << 4 | _THRIFT_TYPES[type(x)]]), x) for last, (key, x) in fields)
            return b"".join(head + _thrift(x) for head, x in heads) + b"\0"
        case list():
            head = bytes([min(len(value), 15) << 4 | _THRIFT_TYPES[type(value[0])]])
            return head + _varint(len(value)) * (len(value) >= 15) + b"".join(map(_thrift, value))
        case str():
            return _varint(len(value.encode())) + value.encode()
    return _varint(2 * int(value))  # none is negative


@lean_kernel
def _split_bytes(ids: np.ndarray, streams: np.ndarray) -> None:
    for byte in range(4):
        for place in range(len(ids)):
            streams[byte, place] = ids[place] >> 8 * byte

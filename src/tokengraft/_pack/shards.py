"""Writing blocks as Parquet."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokengraft._pack import blocks
from tokengraft._pack.mixing import Split
from tokengraft._pack.stream import TokenStream
from tokengraft._params import Params
from tokengraft._support.files import sha256_file
from tokengraft._support.parallel import worker_count
from tokengraft._support.progress import bar
from tokengraft._tokenizer.rows import Rows

SHARD_TOKENS = 2**23
_GROUP_TOKENS = 2**19
# With each byte of the ids in a stream of its own, a file is smaller than with a dictionary, in half of the time.
_OPTIONS = {"use_dictionary": False, "column_encoding": "BYTE_STREAM_SPLIT", "compression": "zstd"}
_OPTIONS |= {"compression_level": 1, "write_statistics": False, "write_batch_size": 2**16}


def write_shards(stream: TokenStream, splits: dict[str, Split], params: Params, folder: Path) -> dict[str, Any]:
    """Write `folder/data/<split>-<number>.parquet`, and describe the result."""
    packing = params.packing or ("best_fit" if stream.has_chats else "concatenate")
    fitted, size = packing == "best_fit", params.block_size
    step, tokens = max(_GROUP_TOKENS // size, 1), sum(split.tokens for split in splits.values())

    def windows(split: Split) -> list[blocks.Window]:
        if fitted:
            return blocks.windows_of_documents(split, SHARD_TOKENS)
        return blocks.windows_of_blocks(split, size, SHARD_TOKENS)

    def write(name: str, number: int, window: blocks.Window) -> dict[str, Any]:
        path, documents = f"data/{name}-{number:05}.parquet", splits[name].read(*window)
        if fitted:
            groups = blocks.fitted_blocks(documents, size, step, params.shuffle)
        else:
            groups = blocks.cut_blocks(documents, size, step, stream.encoder.end_id or 0)
        written, held = _write_parquet(folder / path, groups), len(documents.ids)
        progress.update(held)
        return {"path": path, "blocks": written, "tokens": held, "sha256": sha256_file(folder / path)}

    (folder / "data").mkdir()
    jobs = [(name, *numbered) for name, split in splits.items() for numbered in enumerate(windows(split))]
    # Unlike `ordered_map`, this waits for its threads after an error, so none writes while the folder is removed.
    with bar("Writing", tokens, "token") as progress, ThreadPoolExecutor(worker_count(params.workers)) as pool:
        files = list(pool.map(lambda job: write(*job), jobs))
    sizes = {name: sum(file["blocks"] for file in files if f"/{name}-" in file["path"]) for name in splits}
    facts = {"packing": packing, "blocks": sum(sizes.values()), "dropped_tokens": 0}
    if fitted:
        facts["split_documents"] = sum(int((stream.lengths(x) > size).sum()) for x in range(len(stream.entries)))
    else:
        facts["padding_tokens"] = sum(sizes.values()) * size - tokens
    return facts | {"splits": sizes, "files": files}


def _write_parquet(path: Path, groups: Iterator[blocks.Columns]) -> int:
    """Return the number of blocks."""
    tables = (pa.Table.from_arrays(list(map(_lists, group.values())), list(group)) for group in groups)
    first, written = next(tables), 0
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, **_OPTIONS) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            written += len(table)
    return written


def _lists(rows: Rows) -> pa.ListArray:
    """Made from buffers, because `pa.array` would import pandas."""
    offsets = pa.py_buffer(np.append(0, rows.lengths.cumsum()).astype(np.int32))
    ids = pa.Array.from_buffers(pa.int32(), len(rows.ids), [None, pa.py_buffer(rows.ids)])
    return pa.Array.from_buffers(pa.list_(ids.type), len(rows.lengths), [None, offsets], children=[ids])

"""Writing blocks as Parquet."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tokengraft._pack import blocks
from tokengraft._pack.mixing import Split
from tokengraft._pack.parquet import write_parquet
from tokengraft._pack.stream import TokenStream
from tokengraft._params import Params
from tokengraft._support.files import sha256_file
from tokengraft._support.parallel import worker_count
from tokengraft._support.progress import bar

SHARD_TOKENS = 2**23
_GROUP_TOKENS = 2**19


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
        with (folder / path).open("wb") as file:
            written, held = write_parquet(file, groups), len(documents.ids)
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

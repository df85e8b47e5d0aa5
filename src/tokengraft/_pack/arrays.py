"""Writing documents end to end, as Megatron and nanoGPT read them. Those trainers cut their own blocks."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._pack.mixing import Split
from tokengraft._pack.stream import TokenStream
from tokengraft._params import Params
from tokengraft._support.files import sha256_file
from tokengraft._support.parallel import ordered_map
from tokengraft._support.progress import bar

FILES: dict[str, dict[str, tuple[str, ...]]] = {
    "megatron": {"train": ("train.bin", "train.idx"), "validation": ("validation.bin", "validation.idx")},
    "flat": {"train": ("train.bin",), "validation": ("val.bin",)},
}
_MAGIC, _INDEX_VERSION, _DTYPE_CODES = b"MMIDIDX\0\0", 1, {"<u2": 8, "<i4": 4}


def write_arrays(stream: TokenStream, splits: dict[str, Split], params: Params, folder: Path) -> dict[str, Any]:
    """Write the files of each split, and describe the result."""
    files = []
    with bar("Writing", sum(split.tokens for split in splits.values()), "token") as progress:
        for name, split in splits.items():
            ids, *index = paths = FILES[params.pack_format][name]
            with (folder / ids).open("wb") as file:
                for documents in ordered_map(split.part, range(len(split.sizes)), params.workers):
                    file.write(documents.ids.data)
                    progress.update(len(documents.ids))
            if index:
                _write_index(split, folder / index[0])
            held = {"documents": split.documents, "tokens": split.tokens}
            files += [{"path": path, **held, "sha256": sha256_file(folder / path)} for path in paths]
    sizes = {name: split.documents for name, split in splits.items()}
    return {"dtype": np.dtype(stream.encoder.dtype).name, "splits": sizes, "files": files}


def _write_index(split: Split, path: Path) -> None:
    """A header and three arrays: each sequence's length, its offset in bytes, and where each document starts."""
    total, dtype, done, offset = split.documents, split.dtype, 0, 0
    header = _MAGIC + struct.pack("<QBQQ", _INDEX_VERSION, _DTYPE_CODES[dtype], total, total + 1)
    with path.open("wb") as file:
        file.write(header)
        for lengths in map(split.lengths, range(len(split.sizes))):
            sizes = lengths * np.dtype(dtype).itemsize
            for at, values in (
                (4 * done, lengths.astype("<i4")),
                (4 * total + 8 * done, (offset + sizes.cumsum() - sizes).astype("<i8")),
                (12 * total + 8 * done, np.arange(done, done + len(sizes) + 1, dtype="<i8")),
            ):
                file.seek(len(header) + at)
                file.write(values.data)
            done, offset = done + len(sizes), offset + sizes.sum()

"""Safetensors files, read and rewritten a block at a time. The `safetensors` library holds a whole file in
memory to write it, and has no bfloat16 without torch."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokengraft._support.errors import InputError

FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_BLOCK = 2**22  # bytes
_MOST_HEADER = 10**8  # the format's own limit


@dataclass(frozen=True)
class Tensor:
    path: Path
    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int  # its place in the file, in bytes
    end: int

    def blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            for place in range(self.start, self.end, _BLOCK):
                yield file.read(min(_BLOCK, self.end - place))

    def stored(self, writable: bool = False) -> np.ndarray:
        """Mapped from the file, with one row for each token. BART keeps its bias as a single long row."""
        shape = self.shape[1:] if self.shape[0] == 1 else self.shape
        return np.memmap(self.path, FLOATS[self.dtype], "r+" if writable else "r", self.start, shape)

    def to_floats(self, stored: np.ndarray) -> np.ndarray:
        return (stored.astype("<u4") << 16).view("<f4") if self.dtype == "BF16" else stored.astype("<f4")

    def to_stored(self, floats: np.ndarray) -> np.ndarray:
        if self.dtype != "BF16":
            return floats.astype(FLOATS[self.dtype])
        bits = floats.astype("<f4").view("<u4")
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2")  # to the nearest, and a tie to even


def read_tensors(path: Path) -> list[Tensor]:
    try:
        header, first = _header(path)
        tensors = [
            Tensor(path, name, x["dtype"], tuple(x["shape"]), *(first + place for place in x["data_offsets"]))
            for name, x in header.items()
            if name != "__metadata__"
        ]
        if max(tensor.end for tensor in tensors) != path.stat().st_size:
            raise ValueError("its size is not what its header says")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a whole safetensors file ({error}). Download it again.") from error
    return sorted(tensors, key=lambda tensor: tensor.start)


def rewrite(source: Path, target: Path, changed: Mapping[str, tuple[int, Iterable[np.ndarray]]]) -> None:
    """Copy a file. `changed` gives some tensors another number of rows, and those rows in blocks."""
    tensors, end = read_tensors(source), 0
    header = {name: value for name, value in _header(source)[0].items() if name == "__metadata__"}
    for tensor in tensors:
        shape, size = list(tensor.shape), tensor.end - tensor.start
        if tensor.name in changed:
            shape[shape[0] == 1] = changed[tensor.name][0]
            size = size // math.prod(tensor.shape) * math.prod(shape)
        header[tensor.name] = {"dtype": tensor.dtype, "shape": shape, "data_offsets": [end, end + size]}
        end += size
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with target.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in tensors:
            file.writelines(map(bytes, changed[tensor.name][1]) if tensor.name in changed else tensor.blocks())


def _header(path: Path) -> tuple[dict, int]:
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        return json.loads(file.read(min(size, _MOST_HEADER))), 8 + size

"""Opening a file whatever its compression, and telling by its first bytes that it holds no text."""

import bz2
import lzma
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib  # several times faster than the standard library

from tokengraft._support.errors import InputError

_READ_ERRORS: Any = (OSError, EOFError, isal_zlib.error, lzma.LZMAError, pa.ArrowException)
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
}
NOT_TEXT = {
    "a zip archive or an Office file. Unpack it, or save it as CSV or text": rb"PK\x03\x04",
    "an old Office file. Save it as CSV or text": rb"\xd0\xcf\x11\xe0",
    "a tar archive. Unpack it, and give the folder": rb".{257}ustar(\0|  \0)",
    "a PDF. Extract its text first": rb"%PDF-\d",
    "an RTF document. Save it as plain text": rb"\{\\rtf1",
    "a Parquet file. Give it the suffix .parquet": rb"PAR1\x15",
    "a Git LFS pointer, without the data. Run `git lfs pull`": rb"version https://git-lfs",
    "compressed twice. Decompress it once": b"|".join(_COMPRESSIONS.values()),
}
MAGIC = re.compile(b"|".join(NOT_TEXT.values()), re.DOTALL)
_SMALL_BYTES = 2**14


def compression_of(path: Path) -> str | None:
    """Told by the first bytes, as browsers and libraries often leave a name that says otherwise."""
    with path.open("rb") as file:
        head = file.read(16)
    return next((name for name, magic in _COMPRESSIONS.items() if re.match(magic, head)), None)


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    openers: Any = {None: open, "gzip": igzip.open, "bzip2": bz2.open, "xz": lzma.open}
    try:
        kind = compression_of(path)
        with openers[kind](path, "rb") if kind in openers else pa.input_stream(path.open("rb"), kind) as file:
            yield file
    except _READ_ERRORS as error:
        raise unreadable(path, error) from error


def head_of(path: Path, size: int = _SMALL_BYTES) -> bytes:
    with unpacked(path) as file:
        return file.read(size)


def small_content(path: str) -> bytes | None:
    """The bytes of a file of a few pages, without the cost of a file object. None if it is longer."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            content = os.read(descriptor, _SMALL_BYTES)
            return None if os.read(descriptor, 1) else content
        finally:
            os.close(descriptor)
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: Path | str, error: Exception) -> InputError:
    if isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError):
        return InputError(f"Cannot read {path}: {error.strerror or error}.")
    cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return InputError(f"{path} is truncated or damaged ({cause!a:.200}). Download or write it again.")

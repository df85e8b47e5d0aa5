"""A file's bytes to text, by its byte-order mark, else by `encoding`, else as UTF-8.

`io.TextIOWrapper` decodes it and reads its line ends. The rest only refuses what that would garble.
"""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._corpus.readers.opening import MAGIC, NOT_TEXT, head_of, unpacked
from tokengraft._corpus.readers.rows import BLOCK_BYTES, too_large
from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_DOCUMENT_BYTES
from tokengraft._text.texts import Texts

_MARKS = {"\ufeff".encode(x): x[:6] for x in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")}
# UTF-16 and UTF-32 of most alphabets are valid UTF-8, in which control characters alternate with the others.
_WIDE_TEXT = re.compile("\n\0\n\0|[^\0-\x08\n](?:(?:\0\0\0|[\0-\x08])[^\0-\x08]){2}[\0-\x08]")
_WIDE_TEXT_OR_LINE_END = re.compile(f"{_WIDE_TEXT.pattern}|\0\n|\n\0")
# What a line end becomes in UTF-16, if it has the other byte order or was appended as UTF-8.
_FOREIGN_LINE_END = re.compile("[\u0a00\u0a0d]|[\u2100-\ud7ff][\u0a00-\u0a7f]$")


def text_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    return (block.decode() for block in _blocks(path, encoding, whole_lines=False))


def line_blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """Blocks of whole lines in UTF-8, each line ending with `\\n`."""
    for block in _blocks(path, encoding, whole_lines=True):
        if b"\xef" in block:  # files joined end to end keep their byte-order marks
            block = block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
        if not block.endswith(b"\n"):  # DOS ended its files with Ctrl-Z
            block = block + b"\n" if block.rpartition(b"\n")[2].strip(b"\x1a") else block.rstrip(b"\x1a")
        if block:
            yield block


def lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Lines without their ends. Unlike `str.splitlines`, this does not break at U+2028 or U+0085."""
    for block in line_blocks(path, encoding):
        yield from block.decode().split("\n")[:-1]


def plain_text(data: bytes, encoding: str | None) -> str | None:
    """A small file's text if it is plain UTF-8, which spares it the other checks."""
    if encoding or MAGIC.match(data) or re.search(b"[\0-\x08\x1a]", data) or codecs.BOM_UTF8 in data:
        return None
    try:
        return data.decode().replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError:
        return None


def is_binary(path: Path) -> bool:
    head = head_of(path)
    return bool(MAGIC.match(head)) or (b"\0" in head and not head.startswith(tuple(_MARKS)))


def _blocks(path: Path, encoding: str | None, whole_lines: bool) -> Iterator[bytes]:
    """The file as UTF-8."""
    codec, line = _codec(path, encoding), 1
    # A NUL at the end of a line is a stray one only if the user says that the file is UTF-8.
    garbled = _WIDE_TEXT if encoding and codec == "utf-8" else _WIDE_TEXT_OR_LINE_END
    # Whole lines of UTF-8 need no decoding. Latin-1 passes each byte through, and Arrow checks them.
    as_bytes = whole_lines and codec == "utf-8"
    try:
        with _opened(path, "latin-1" if as_bytes else codec) as file:
            while text := file.read(BLOCK_BYTES):
                text += file.readline(MAX_DOCUMENT_BYTES + 1 if whole_lines else 0)
                block = text.encode("latin-1" if as_bytes else "utf-8")
                data = np.frombuffer(block, np.uint8)
                found = _FOREIGN_LINE_END.search(text) if codec.startswith("utf-16") else None
                if data.min() <= 8 and not codec.startswith("utf-16"):
                    text = block.decode(errors="replace")
                    found = garbled.search(text)
                if found:
                    raise _not_valid(path, line + text.count("\n", 0, found.start()), codec)
                last_line = block.rfind(b"\n", 0, -1) + 1
                line += int(np.count_nonzero(data[:last_line] == ord("\n")))
                if len(block) - last_line - block.endswith(b"\n") > MAX_DOCUMENT_BYTES:
                    raise too_large(f"{path}, line {line}")
                line += block.endswith(b"\n")
                if as_bytes and not Texts(data, np.array([0, len(data)])).are_utf8():
                    raise UnicodeError
                yield block
    except UnicodeError:
        raise _not_valid(path, _first_bad_line(path, codec), codec) from None


def _codec(path: Path, encoding: str | None) -> str:
    head = head_of(path)
    for what, magic in NOT_TEXT.items():
        if re.match(magic, head, re.DOTALL):
            raise InputError(f"{path} is {what}.")
    for mark, codec in _MARKS.items():
        if head.startswith(mark):
            return codec
    codec = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
    if codec != "utf-8" and _is_utf8(path, codec):
        raise InputError(
            f"{path}, line 1: this file is UTF-8, which encoding={encoding} would garble. Leave `encoding` out. "
            "If other files need it, list them under `sources`, each with its own `encoding`."
        )
    return codec


def _is_utf8(path: Path, codec: str) -> bool:
    """Most code pages accept any bytes, but none is valid UTF-8 by chance for 16 characters beyond ASCII."""
    with _opened(path, "utf-8", "surrogateescape") as file:
        blocks = (block for block in iter(lambda: file.read(BLOCK_BYTES), "") if not block.isascii())
        sample = list(islice((match[0] for block in blocks for match in re.finditer("[^\0-\x7f]", block)), 16))
    if any("\udc80" <= character <= "\udcff" for character in sample):
        return False
    extends_ascii = "a".encode(codec) == b"a"
    return bool(sample) if extends_ascii else bool(re.fullmatch(b"[^\0-\x08]+", head_of(path)))


@contextmanager
def _opened(path: Path, codec: str, errors: str = "strict") -> Iterator[Any]:
    with unpacked(path) as file:
        yield io.TextIOWrapper(file, codec, errors)


def _first_bad_line(path: Path, codec: str) -> int:
    line = 1
    # Some errors cannot be passed over, such as that of UTF-16 with no stated byte order.
    with suppress(UnicodeError), _opened(path, codec, "replace") as marked, _opened(path, codec, "ignore") as bare:
        while (piece := marked.readline(BLOCK_BYTES)) and piece == bare.readline(BLOCK_BYTES):
            line += piece.endswith("\n")
    return line


def _not_valid(path: Path, line: int, codec: str) -> InputError:
    return InputError(
        f"{path}, line {line}: this is not valid {codec.upper()} text. If the whole file has another encoding, "
        "name it with `encoding`: --set encoding=cp1252 (or cp1251, shift_jis, utf-16-le, utf-16-be; utf-8 drops "
        "stray NULs). If only a part has, as after PowerShell's `>>`, save the parts in one encoding."
    )

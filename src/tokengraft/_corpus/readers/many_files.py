"""Files by the thousand, such as articles or source code. Their rows are batched across files."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from tokengraft._corpus.readers.decoding import is_binary, plain_text, text_blocks
from tokengraft._corpus.readers.formats import Reading, read_rows, split_name
from tokengraft._corpus.readers.json_files import json_rows
from tokengraft._corpus.readers.opening import small_content
from tokengraft._corpus.readers.rows import NO_TEXT, Row, Rows, batched, check_size
from tokengraft._corpus.readers.text_files import refuse_other_formats

_MAY_BE_A_TABLE = re.compile(r"\s*[\[{\d]|.*\d\s*$", re.MULTILINE)


def read_together(paths: Iterable[str], reading: Reading) -> Iterator[Rows]:
    """A file that holds no text gives one skipped row."""
    for how, files in groupby((_opened(path, reading) for path in paths), lambda file: file[0]):
        if how == "text":
            yield from batched((row for _, path, text in files for row in _rows(path, text, reading)), NO_TEXT)
        elif how == "json":
            records = (row for _, path, text in files for row in json_rows(path, iter([text]), reading.wanted))
            for _, alike in groupby(records, lambda row: row[1] is None):
                yield from batched(alike)
        else:
            yield from (rows for _, path, _ in files for rows in read_rows(Path(path), reading))


def _opened(path: str, reading: Reading) -> tuple[str | None, str, str]:
    """How to read a file, its path, and its text. One that is large or unusual is left to its format's reader."""
    named = split_name(path.rpartition(os.sep)[2])[1]
    kind, content = reading.format or named or "text", small_content(path)
    text = None if content is None else plain_text(content, reading.encoding)
    if text is not None and not text.strip():
        return "text", path, ""
    if text is None and kind == "text" and reading.whole_files:
        return "text", path, "" if not named and is_binary(Path(path)) else _whole(path, reading.encoding)
    return None if text is None else kind, path, text or ""


def _rows(path: str, text: str, reading: Reading) -> list[Row]:
    if not text or reading.whole_files:
        return [(text or None, None)]
    text = text.removesuffix("\n")
    is_doubtful = reading.format is None and _MAY_BE_A_TABLE.match(text)
    if is_doubtful and (text.count("\n") > 1 or re.search("[\t{]", text)):
        refuse_other_formats(path, text + "\n")
    return [(line, None) for line in text.split("\n")]


def _whole(path: str, encoding: str | None) -> str:
    text = ""
    for block in text_blocks(Path(path), encoding):
        text += block
        check_size(text, path)
    return text.removeprefix("\ufeff")

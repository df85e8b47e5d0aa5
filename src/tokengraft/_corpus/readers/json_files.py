"""JSON lines and JSON arrays, streamed a record at a time.

The standard library decodes each record. Streaming parsers and Arrow's reader would not name a broken row's line.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tokengraft._corpus.readers.chats import chat_document
from tokengraft._corpus.readers.columns import (
    CHAT_EXTRAS,
    TEXT_NAMES,
    Columns,
    Labels,
    Wanted,
    choose_columns,
    not_text,
    parse_count,
    plain,
)
from tokengraft._corpus.readers.decoding import text_blocks
from tokengraft._corpus.readers.empty_rows import EmptyRows
from tokengraft._corpus.readers.rows import Row, Rows, batched, check_size, too_large
from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_DOCUMENT_BYTES, MAX_NESTING

# Numbers come back as bytes: spelled as they were typed, yet told apart from strings. NaN is a missing value.
_DECODER = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode, parse_constant=lambda _: None)
_SPACE = re.compile(r"[ \t\n\0\x1a\ufeff]*")
_SAMPLE_RECORDS, _SAMPLE_CHARACTERS = 1000, 2**22
_LOOKAHEAD = 32  # a value that ends or fails this near the end of the buffer may only have been cut there
_KINDS = {list: "a list", dict: "an object", bool: "true or false"}

Record = tuple[int, Any]  # the line it starts on, and its value


def read_json(path: Path, encoding: str | None, wanted: Wanted) -> Iterator[Rows]:
    return batched(json_rows(str(path), text_blocks(path, encoding), wanted))


class _Scanner:
    """JSON values from a stream of text. The buffer doubles while a value is incomplete, so time is linear."""

    def __init__(self, path: str, blocks: Iterator[str]) -> None:
        self.path, self.blocks = path, blocks
        self.buffer, self.position, self.line, self.consumed = "", 0, 1, 0

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        while True:
            self._advance(_SPACE.match(self.buffer, self.position).end())  # type: ignore[union-attr]
            if self.position < len(self.buffer) or not self._read_more():
                return self.buffer[self.position : self.position + 1]

    def accept(self, character: str) -> bool:
        found = self.peek() == character
        self.position += found
        return found

    def record(self) -> Record:
        """The value that the last `peek` or `accept` stopped at."""
        value, end = self._decode()
        brackets = self.buffer.count("[", self.position, end) + self.buffer.count("{", self.position, end)
        if brackets > MAX_NESTING and _too_deep(value):
            raise self._nesting_error()
        line = self.line
        self._advance(end)
        return line, value

    def broken(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: this is not valid JSON ({problem}). Mend or remove it.")

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self.buffer, self.position)
            except RecursionError:
                raise self._nesting_error() from None
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos + _LOOKAHEAD > len(self.buffer)
                if not (cut and self._read_more()):
                    raise self.broken(error.msg.lower().removesuffix(" at").removesuffix(" starting")) from None
            else:
                if type(value) is not bytes or end + _LOOKAHEAD <= len(self.buffer) or not self._read_more():
                    return value, end

    def _advance(self, end: int) -> None:
        self.line += self.buffer.count("\n", self.position, end)
        self.consumed += end - self.position
        self.position = end

    def _read_more(self) -> bool:
        held = size = len(self.buffer) - self.position
        if held > MAX_DOCUMENT_BYTES:
            raise too_large(f"{self.path}, line {self.line}")
        parts = []
        for block in self.blocks:
            parts.append(block)
            size += len(parts[-1])
            if size >= 2 * held or size > MAX_DOCUMENT_BYTES:
                break
        if parts:
            self.buffer, self.position = "".join([self.buffer[self.position :], *parts]), 0
        return bool(parts)

    def _nesting_error(self) -> InputError:
        return InputError(
            f"{self.path}, line {self.line}: the row is nested past the limit of {MAX_NESTING} levels. Flatten it."
        )


def _records(scanner: _Scanner) -> Iterator[Record]:
    """The items of one array, or else each value in turn. Many .json files hold JSON lines."""
    if not scanner.accept("["):
        while scanner.peek():
            yield scanner.record()
        return
    while not scanner.accept("]"):
        yield scanner.record()
        if not scanner.accept(",") and scanner.peek() != "]":
            raise scanner.broken("expecting ',' or ']'")
    if scanner.peek():
        raise scanner.broken("more follows the array, but a row must be an object or a string")


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        level = list(chain.from_iterable(_children(item) for item in level))
    return any(type(item) in (dict, list) for item in level)


def _children(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


def json_rows(path: str, blocks: Iterator[str], wanted: Wanted) -> Iterator[Row]:
    scanner = _Scanner(path, blocks)
    records, sample = _records(scanner), []
    for record in islice(records, _SAMPLE_RECORDS):
        sample.append(record)
        if scanner.consumed > _SAMPLE_CHARACTERS and len(sample) > 1:
            break
    if len(sample) == 1:
        sample = _unwrapped(sample[0], wanted)
    columns = _columns([value for _, value in sample], wanted, path)
    empty_rows = None
    for line, value in chain(sample, records):
        where = f"{path}, line {line}"
        text, count = _row(value, columns, where)
        if type(value) is dict and (not text or text.isspace()):
            empty_rows = empty_rows or EmptyRows(columns, (_flat(row) for _, row in sample if type(row) is dict))
            empty_rows.check(value, where)
        yield text, count


def _unwrapped(record: Record, wanted: Wanted) -> list[Record]:
    """A file of one object may be a `{word: count}` table, or wrap its rows as `{"data": [...]}`."""
    line, value = record
    if type(value) is not dict or not value:
        return [record]
    if all(type(count) is bytes for count in value.values()) and (wanted.frequencies or "text" not in value):
        return [(line, {"word": word, "count": count}) for word, count in value.items()]
    lists = [item for item in value.values() if type(item) is list]
    keys = next(filter(None, map(_first_object, lists)), {}).keys()
    if not (wanted.column or "text" in keys) and ({"role", "content"} <= keys or {"from", "value"} <= keys):
        return [record]  # one conversation
    names = set(map(plain, value))
    if names.intersection(CHAT_EXTRAS) and names.intersection(TEXT_NAMES):
        return [record]  # one conversation, beside a list such as its tools
    if any(plain(key) in TEXT_NAMES and type(cell) is str for key, cell in value.items()) and not keys:
        return [record]  # one document, beside a list such as its tags
    if len(lists) == 1 and not {"text", plain(wanted.column or "text")}.intersection(map(plain, _flat(value))):
        return [(line, item) for item in lists[0]]
    return [record]


def _columns(sample: list[Any], wanted: Wanted, where: str) -> Columns:
    objects = [_flat(value) for value in sample if type(value) is dict]
    if not (objects or wanted.frequencies or (sample and isinstance(wanted, Labels))):
        return Columns("text")
    names = list(dict.fromkeys(name for cells in objects for name in cells))
    textual = {name for cells in objects for name, cell in cells.items() if _may_be_text(cell)}
    lists = [name for cells in objects for name, cell in cells.items() if _first_object(cell)]
    return choose_columns(names, [name for name in names if name in textual], wanted, where, lists)


def _may_be_text(cell: Any) -> bool:
    """A list of paragraphs or messages counts, so that a title beside it is not taken for the text."""
    return type(cell) is str or (type(cell) is list and any(type(item) in (str, dict) for item in cell[:1]))


def _first_object(cell: Any) -> dict[str, Any]:
    return cell[0] if type(cell) is list and cell and type(cell[0]) is dict else {}


def _flat(value: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Every key, and the keys of nested objects as `outer.inner`."""
    cells = {}
    for key, cell in value.items():
        cells[prefix + key] = cell
        if type(cell) is dict and len(prefix + key) < 200:
            cells |= _flat(cell, f"{prefix}{key}.")
    return cells


def _cell(value: dict[str, Any], name: str) -> Any:
    if name in value:
        return value[name]
    return next((cell for key, cell in _flat(value).items() if plain(key) == plain(name)), None)


def _row(value: Any, columns: Columns, where: str) -> Row:
    text = _cell(value, columns.text) if type(value) is dict else value
    if columns.chat and type(value) is dict:
        text = chat_document(value, columns, where)
    if type(text) is bytes:
        text = text.decode()
    elif isinstance(text, str):
        check_size(text, where)
    elif text is not None:
        raise not_text(where, columns.text, _KINDS[type(text)])
    if columns.count is None:
        return text, None
    count = _cell(value, columns.count) if type(value) is dict else None
    return text, 0 if text is None else parse_count(count.decode() if type(count) is bytes else str(count), where)

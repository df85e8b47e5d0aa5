"""CSV and TSV as spreadsheets and scripts write them. Every cell is text: no types are inferred."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from tokengraft._corpus.readers.chats import chat_document
from tokengraft._corpus.readers.columns import (
    COUNT_NAMES,
    TEXT_NAMES,
    Columns,
    Wanted,
    choose_columns,
    name_list,
    parse_count,
    plain,
)
from tokengraft._corpus.readers.decoding import lines
from tokengraft._corpus.readers.empty_rows import EmptyRows
from tokengraft._corpus.readers.rows import Row, Rows, batched, check_size, too_large
from tokengraft._corpus.readers.text_files import refuse_word_counts
from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_DOCUMENT_BYTES

_SAMPLE_LINES, _SAMPLE_CHARACTERS, _TITLE_ROWS, _QUOTING_ROWS = 1000, 2**20, 30, 100_000
_NUMBER = re.compile(r"[-+]?[\d.,:/ -]{1,40}(e[-+]?\d{1,3})?%?")
_ID = re.compile(rf"{_NUMBER.pattern}|[\w-]{{0,40}}\d[\w-]{{0,40}}", re.ASCII)
_VALUE = re.compile(rf"{_NUMBER.pattern}|n/?a|nan|null|none|true|false", re.IGNORECASE)

Cells = list[str]


@dataclass(frozen=True)
class _Table:
    delimiter: str
    quoted: bool
    sample: list[Cells]
    start: int  # the row of the sample that is the header, below any title

    @property
    def header(self) -> Cells:
        return _trimmed(self.sample[self.start])

    @property
    def spaced(self) -> bool:
        """Whether a space follows each delimiter, as in `id, text`."""
        return len(self.header) > 1 and all(name.startswith(" ") for name in self.header[1:])

    @property
    def body(self) -> list[Cells]:
        return [cells for cells in self.sample[self.start + 1 :] if _trimmed(cells)]


def read_csv(path: Path, encoding: str | None, wanted: Wanted, delimiter: str) -> Iterator[Rows]:
    """`delimiter` is the one that the suffix suggests. The content overrules it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    return batched(_rows(path, encoding, wanted, delimiter))


def _rows(path: Path, encoding: str | None, wanted: Wanted, delimiter: str) -> Iterator[Row]:
    table = _find_table(path, encoding, wanted, delimiter)
    if table is None:
        return
    header, width = table.header, len(table.header)
    columns = _columns(path, table, wanted)
    text_at, count_at = header.index(columns.text), header.index(columns.count) if columns.count else None
    # Some programs end every row with a delimiter. In a single row, that is a comma that lacks its quotes.
    widest = max(len(table.sample[table.start]), min(map(len, table.body), default=0) * (len(table.body) > 1))
    records = _records(path, lines(path, encoding), table.delimiter, table.quoted, table.spaced)
    empty_rows = EmptyRows(columns, (dict(zip(header, cells, strict=False)) for cells in table.body))
    name = str(path)  # once, as a path is slow to format
    for line, cells in islice(records, table.start + 1, None):
        where = f"{name}, line {line}"
        if len(cells) > width and (len(_trimmed(cells)) > width or (len(cells) > widest and _trimmed(cells))):
            raise InputError(
                f"{where}: the row has {len(cells)} cells, but the header has {width}. "
                f"Put double quotes around any text that holds {table.delimiter!r}."
            )
        if table.quoted and _swallows_rows(cells, width, table.delimiter):
            raise InputError(
                f"{where}: a quote opens here and closes in what looks like another cell, so this may be one "
                "quoted cell or several. Put double quotes around each cell that holds a quote, and write that "
                'quote twice (""), or save the table as JSONL.'
            )
        if width > 1 and cells[:width] == header:  # tables joined end to end
            continue
        text = cells[text_at] if text_at < len(cells) else None if cells else ""
        if columns.chat:
            text = chat_document(dict(zip(header, cells, strict=False)), columns, where)
        if not text or text.isspace():
            empty_rows.check(dict(zip_longest(header, cells[:width])), where)
        check_size(text or "", where)
        if count_at is None:
            yield text, None
        else:
            yield text, parse_count("".join(cells[count_at : count_at + 1]), where) if text else 0


def _swallows_rows(cells: Cells, width: int, delimiter: str) -> bool:
    r"""Whether the record is a sound part of the table too if its quotes are ordinary characters.

    >>> _swallows_rows(["1", "We will win.\n2\tThat is all."], 2, "\t")
    True
    >>> _swallows_rows(["1", "Dear Ann\nThanks, Bob"], 2, ",")
    False
    """
    record = delimiter.join(cells)
    if '"' in record:  # it was written twice, which only a program that quotes does
        return False
    if "\n" not in record:
        return delimiter == "\t" and len(cells) < width == record.count("\t") + 1
    rows = [line.split(delimiter) for line in record.split("\n") if line or width == 1]
    if len(rows) < 2 or any(len(row) > width for row in rows):
        return False
    if not all(len(row) >= min(width, 2) and row[0] for row in (rows[0], rows[-1])):
        return False
    # Prose holds commas but seldom tabs, so rows with commas must also have a column of numbers or ids.
    numbered = width > 1 and any(all(map(_ID.fullmatch, column)) for column in zip(*rows, strict=False))
    return delimiter == "\t" or numbered


def _records(
    path: Path, source: Iterable[str], delimiter: str, quoted: bool, spaced: bool = False
) -> Iterator[tuple[int, Cells]]:
    """Each row's first line, and its cells."""
    reader = csv.reader(
        (line + "\n" for line in source),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=spaced,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_large(f"{path}, line {line}") from None
        raise InputError(
            f"{path}, line {line}: a quoted cell is not closed where it ends. "
            'Put double quotes around the whole cell, and write each quote inside it twice ("").'
        ) from None


def _find_table(path: Path, encoding: str | None, wanted: Wanted, usual: str) -> _Table | None:
    """Try each delimiter on the first lines. A header that names the text wins, and then the evenest table."""
    head, size = [], 0
    for line in lines(path, encoding):
        head.append(line[:_SAMPLE_CHARACTERS])
        size += len(line) + 1
        if len(head) >= _SAMPLE_LINES or size > _SAMPLE_CHARACTERS:
            break
    names = {plain(wanted.column or "text"), "text", *COUNT_NAMES[:4]}
    best, best_score = None, (False, False, 0.0)
    for delimiter in dict.fromkeys(usual + ",;\t|"):
        quoted = delimiter != "\t" or _quotes_are_syntax(path, head)
        sample = _sample(head, delimiter, quoted)
        if (start := _header_row(sample, names)) is None:
            continue
        table = _Table(delimiter, quoted, sample, start)
        evenness = sum(len(cells) >= len(table.header) >= len(_trimmed(cells)) for cells in table.body)
        evenness_share = evenness / len(table.body) if table.body else 1
        named = not names.isdisjoint(map(plain, table.header))
        several = len(table.sample[start]) > 1 and (named or evenness_share > 0.8)
        score = (named, several, evenness_share * several)
        if best is None or score > best_score:
            best, best_score = table, score
    if best and best.delimiter == "\t" and best.quoted and not _quotes_are_syntax(path, lines(path, encoding)):
        sample = _sample(head, "\t", quoted=False)
        return _Table("\t", False, sample, _header_row(sample, names) or 0)
    return best


def _sample(head: list[str], delimiter: str, quoted: bool) -> list[Cells]:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return list(csv.reader((line + "\n" for line in head), delimiter=delimiter, quoting=quoting))


def _header_row(sample: list[Cells], names: set[str]) -> int | None:
    """The first row that names the text and is as wide as the table, else the first that is as wide."""
    widths = {at: len(_trimmed(cells)) for at, cells in enumerate(sample) if _trimmed(cells)}
    if not widths:
        return None
    usual = max(Counter(widths.values()).most_common(), key=lambda item: item[::-1])[0]
    top = list(widths)[:_TITLE_ROWS]
    named = [at for at in top if not names.isdisjoint(map(plain, sample[at]))]
    wide = [at for at in top if widths[at] >= usual]
    return ([at for at in named if at in wide] or named or wide or top)[0]


def _quotes_are_syntax(path: Path, source: Iterable[str]) -> bool:
    """Some TSV writers quote as CSV does, and others never. One that quotes leaves no quote bare."""
    consumed: list[str] = []

    def noted() -> Iterator[str]:
        for line in source:
            consumed.append(line)
            yield line

    try:
        for _, cells in islice(_records(path, noted(), "\t", quoted=True), _QUOTING_ROWS):
            raw = "\n".join(consumed)
            if any('"' in cell and '"' + cell.replace('"', '""') + '"' not in raw for cell in cells):
                return False
            consumed.clear()
    except InputError:
        # A sample may end inside a cell. The whole file is asked afterwards.
        return isinstance(source, list)
    return True


def _columns(path: Path, table: _Table, wanted: Wanted) -> Columns:
    header, body = table.header, table.body
    known = {plain(wanted.column or "text"), "word", *TEXT_NAMES, *COUNT_NAMES}
    unnamed = known.isdisjoint(map(plain, header))
    sample = ["\t".join(cells) for cells in [header, *body]]
    prose = any(len(name.split()) > 4 or len(name) > 40 or _NUMBER.fullmatch(name) for name in header)
    # A lone column needs a header that says so, or the first document of a file without one would be lost.
    if unnamed and not wanted.column and (prose or len(header) == 1):
        refuse_word_counts(path, sample)
        raise InputError(
            f"{path} has no header that names the text: its first row is {name_list(header)}. Add a header with "
            "a column `text`, or name the column with text_column. Give plain lines the suffix .txt."
        )
    textual = [
        name
        for at, name in enumerate(header[:1000])
        if any(cell.strip() and not _VALUE.fullmatch(cell) for cells in body for cell in cells[at : at + 1])
    ]
    columns = choose_columns(header, textual, wanted, str(path))
    if unnamed:
        refuse_word_counts(path, sample)
    return columns


def _trimmed(cells: Cells) -> Cells:
    """Without the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]

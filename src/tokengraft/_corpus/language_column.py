"""Tables that give each row's language. They are parsed once, and each language then takes its rows."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tokengraft._corpus.origins import Files
from tokengraft._corpus.readers.columns import Labels, NoColumn
from tokengraft._corpus.readers.formats import read_rows, split_name
from tokengraft._corpus.readers.opening import compression_of, head_of
from tokengraft._corpus.readers.rows import CHAT, NUL, SKIPS, SURROGATE, Rows, as_integers, integers
from tokengraft._corpus.source_reader import mixed
from tokengraft._corpus.stored import as_batch, as_shard, cache_inputs
from tokengraft._params.values import as_label
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._text.languages import UNDETERMINED

_MAX_LABELS = 5000
_CAUSES = (*SKIPS, NUL, SURROGATE, CHAT)
_ROWS = "rows.arrow"


@dataclass(frozen=True)
class Share:
    """The rows of a table that have some of its labels."""

    table: Files
    column: str
    folder: Path  # the parsed table in the cache
    numbers: tuple[int, ...]  # of the labels
    where: str

    def identity(self) -> dict[str, Any]:
        return {"table": self.folder.name, "labels": self.numbers}

    def describe(self) -> dict[str, Any]:
        return self.table.describe() | {"language_column": self.column}

    def with_turns(self, cache: Cache) -> "Share":
        found = shares(self.table.with_turns(cache), self.column, cache)
        return replace(next(iter(found.values())), numbers=self.numbers, where=self.where)

    def rows(self, limit: int | None = None) -> Iterator[Rows]:
        reader = pa.ipc.open_file(pa.memory_map(bytes(self.folder / _ROWS)))
        for batch in map(reader.get_batch, range(reader.num_record_batches)):
            picked = np.flatnonzero(np.isin(integers(batch["label"]), self.numbers))
            if len(picked):
                table = pa.Table.from_batches([batch.take(as_integers(picked))])
                flags = integers(table["causes"].chunk(0))
                causes = {cause: flags >> bit & 1 == 1 for bit, cause in enumerate(_CAUSES)}
                yield Rows(as_shard(table.drop_columns(["label", "causes"])), causes)


def shares(table: Files, column: str, cache: Cache) -> dict[str, Share]:
    """By language. A row that gives none is `und`."""

    def build(folder: Path) -> dict[str, Any]:
        labels = _parse(table, column, folder / _ROWS)
        table.check_unchanged()
        return {"labels": labels}

    entry = cache.get("table", cache_inputs(table.identity() | {"language_column": column}, None), build)
    return {
        label: Share(table, column, entry.folder, (number,), f"{table.where} (language {label})")
        for number, label in enumerate(entry.facts["labels"])
        if label
    }


def read_labels(table: Files, column: str) -> Iterator[list[str]]:
    for rows in replace(table, reading=replace(table.reading, wanted=Labels(column))).rows():
        yield _labels(rows)


def first_labels(table: Files, column: str) -> list[str]:
    """Those of the first rows. Raises `NoColumn` if the table has no such column."""
    batches = read_rows(Path(table.paths[0]), replace(table.reading, wanted=Labels(column)))
    return next(map(_labels, batches), [])


def has_column(table: Files, column: str) -> bool:
    with suppress(NoColumn):
        return bool(first_labels(table, column))
    return False


def unused_column(table: Files) -> tuple[str, Counter[str]] | None:
    """A column that seems to give the language, with the labels of its first rows."""
    path = Path(table.paths[0])
    columnar = split_name(path.name)[1] in ("parquet", "arrow")  # if compressed, it would be unpacked whole
    if compression_of(path) if columnar else b"lang" not in head_of(path, 2**18).lower():
        return None
    for column in ("language", "lang"):
        with suppress(InputError):
            return column, Counter(first_labels(table, column))
    return None


def _labels(rows: Rows) -> list[str]:
    cells = rows.aligned_texts()
    labels = {cell: as_label(cell) or UNDETERMINED for cell in set(cells)}
    return [labels[cell] for cell in cells]


def _parse(table: Files, column: str, path: Path) -> list[str]:
    """Write each row with the number of its label, and return the labels. One that has no text is empty."""
    known: dict[str, int] = {}
    parts = []
    for labels in read_labels(table, column):
        parts.append(np.array([known.setdefault(label, len(known)) for label in labels], np.int16))
        if len(known) > _MAX_LABELS:
            raise InputError(
                f"{table.where}: {column!r} has over {_MAX_LABELS:,} values. Name another language_column."
            )
    numbers, used, start = np.concatenate(parts), set(), 0
    with path.open("wb") as file, ExitStack() as stack:
        writer = schema = None
        for rows in table.rows():
            own, start = numbers[start : start + len(rows.shard)], start + len(rows.shard)
            if len(own) < len(rows.shard):
                break
            used.update(own[rows.usable()].tolist())
            flags = np.sum([rows.causes[x] * 2**bit for bit, x in enumerate(_CAUSES) if x in rows.causes], axis=0)
            batch = as_batch(rows.shard).append_column("label", as_integers(own))
            batch = batch.append_column("causes", as_integers(flags))
            if writer is None:
                schema = batch.schema
                writer = stack.enter_context(pa.ipc.new_file(file, schema))
            if batch.schema != schema:
                raise mixed(table.where)
            writer.write_batch(batch)
    if start != len(numbers):
        raise InputError(f"{table.where}: {column!r} does not stand in each row. Name another language_column.")
    return [label if number in used else "" for label, number in known.items()]

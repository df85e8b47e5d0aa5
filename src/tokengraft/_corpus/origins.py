"""Where a source's rows come from. An origin's identity is all that decides them, and goes into a cache key."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from tokengraft._corpus.discovery import MANY, printable, stamp
from tokengraft._corpus.readers.formats import Reading, read_rows, split_name
from tokengraft._corpus.readers.many_files import read_together
from tokengraft._corpus.readers.opening import small_content, unreadable
from tokengraft._corpus.readers.rows import Rows
from tokengraft._corpus.readers.word_lists import read_word_list
from tokengraft._corpus.source_reader import no_text
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._support.files import checksum_file, fingerprint

_LISTED_FILES = 1000  # of more files than this, a cache key holds one hash and the manifest only the first


@dataclass(frozen=True)
class Files:
    where: str
    stamps: dict[str, tuple[int, int]]  # each path's size and time when it was found
    reading: Reading

    @cached_property
    def paths(self) -> list[str]:
        return list(self.stamps)

    def check_unchanged(self) -> None:
        """Call it after reading, to be sure that what was read is what was hashed."""
        with suppress(FileNotFoundError):
            if all(stamp(os.stat(path)) == before for path, before in self.stamps.items()):
                return
        raise InputError(f"{self.where} changed while it was being read. Run again when it is complete.")

    def identity(self) -> dict[str, Any]:
        files = [[split_name(path.rpartition(os.sep)[2])[1], _checksum(path)] for path in self.paths]
        return {
            "files": fingerprint(files) if files[_LISTED_FILES:] else files,
            "reading": asdict(self.reading),
        }

    def describe(self) -> dict[str, Any]:
        names = [printable(os.path.basename(path)) for path in self.paths[:_LISTED_FILES]]
        return {"files": names} | ({"file_count": len(self.paths)} if self.paths[_LISTED_FILES:] else {})

    def with_turns(self, cache: Cache) -> "Files":
        return replace(self, reading=replace(self.reading, wanted=replace(self.reading.wanted, turns=True)))

    def rows(self, limit: int | None = None) -> Iterator[Rows]:
        if self.reading.whole_files or len(self.paths) > MANY:
            yield from read_together(self.paths, self.reading)
            return
        for path in map(Path, self.paths):
            empty = True
            for rows in read_rows(path, self.reading):
                empty = empty and not rows.usable().any()
                yield rows
            if empty and split_name(path.name)[1] != "arrow":
                code = not split_name(path.name)[1]
                raise no_text(str(path), " To read files whole and skip empty ones, set document=file." * code)


@dataclass(frozen=True)
class WordList:
    language: str

    @property
    def where(self) -> str:
        return f"wordfreq's list {self.language!r}"

    def identity(self) -> dict[str, Any]:
        from importlib.metadata import version

        return {"wordfreq": self.language, "wordfreq_version": version("wordfreq")}

    describe = identity

    def rows(self, limit: int | None) -> Iterator[Rows]:
        return read_word_list(self.language, limit)


@dataclass(frozen=True)
class HubDataset:
    dataset: str
    config: str | None
    revision: str | None
    split: str
    column: str | None
    only: tuple[str, str] | None = None  # a language column, and the language whose rows are kept
    turns: bool = False

    @property
    def where(self) -> str:
        return f"The dataset {self.dataset}" + (f" ({self.config})" if self.config else "")

    def identity(self) -> dict[str, Any]:
        return asdict(self)

    def describe(self) -> dict[str, Any]:
        described = {name: getattr(self, name) for name in ("dataset", "config", "revision", "split", "column")}
        return described | ({"only": self.only} if self.only else {})

    def with_turns(self, cache: Cache) -> "HubDataset":
        return replace(self, turns=True)


def _checksum(path: str) -> str:
    content = small_content(path)
    try:
        return checksum_file(Path(path)) if content is None else xxhash.xxh3_128_hexdigest(content)
    except OSError as error:
        raise unreadable(path, error) from error

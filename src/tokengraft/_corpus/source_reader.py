"""A source's rows to shards of usable documents, and the facts that describe those."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from tokengraft._corpus.readers.rows import CHAT, MAX_COUNT, SKIPS, Rows
from tokengraft._support.errors import InputError
from tokengraft._text.texts import Texts

SHARD_BYTES = 8 * 2**20
FOLLOWING_ROWS = 1000


class SourceReader:
    """Takes the first `limit` usable rows. Of a frequency list, it takes the most frequent."""

    def __init__(self, batches: Iterable[Rows], limit: int | None, where: str) -> None:
        batches = iter(batches)
        first = next(batches, None)
        self.frequencies = first is not None and first.shard.counts is not None
        self._limit, self._where, self._row_limit = limit, where, _RowLimit(None if self.frequencies else limit)
        self._batches = _of_one_kind(chain([first] if first else [], batches), self.frequencies, where)
        self._hashes = [hashlib.sha256() for _ in range(3)]  # three, so that blocks do not matter
        self._rows = self._bytes = self._total = 0

    @property
    def following(self) -> list[str]:
        """Some rows after the limit."""
        return self._row_limit.following

    def groups(self) -> Iterator[list[Texts]]:
        """The parts of each shard. It closes at the first document that brings it to SHARD_BYTES."""
        shards = self._row_limit.take(self._batches)
        if self.frequencies and self._limit:
            shards = _most_frequent(shards, self._limit)
        return _regrouped(map(self._noted, shards))

    def facts(self) -> dict[str, Any]:
        """Call it when the groups have been read. It refuses a source that has too little."""
        where, limit, rows = self._where, self._limit, self._rows
        if self._total > MAX_COUNT:
            raise InputError(f"The counts in {where} add up to more than {MAX_COUNT}. Scale them down.")
        if not rows:
            raise no_text(where)
        if limit and rows < limit and not self.frequencies:
            raise InputError(
                f"{where} has only {rows:,} rows that hold text, and {limit:,} were asked for. Lower "
                f"rows_per_language (english_rows_per_source for the core language) to {rows}, or add text."
            )
        causes = dict(sorted(self._row_limit.causes.items()))
        return {
            "sha256": hashlib.sha256(b"".join(each.digest() for each in self._hashes)).hexdigest(),
            "rows": rows,
            "bytes": self._bytes,
            "chats": causes.pop(CHAT, 0),
            "frequencies": self.frequencies,
            "skipped": {cause: count for cause, count in causes.items() if cause in SKIPS},
            "repaired": {cause: count for cause, count in causes.items() if cause not in SKIPS},
        }

    def _noted(self, shard: Texts) -> Texts:
        text_hash, size_hash, count_hash = self._hashes
        text_hash.update(shard.data.data)
        size_hash.update(shard.sizes().astype("<i8").data)
        if shard.counts is not None:
            count_hash.update(shard.counts.astype("<i8").data)
            self._total += sum(shard.counts.tolist())
        self._rows, self._bytes = self._rows + len(shard), self._bytes + len(shard.data)
        return shard


def no_text(where: str, advice: str = "") -> InputError:
    return InputError(f"{where} holds no text. Add some, or leave it out.{advice}")


def mixed(where: str) -> InputError:
    return InputError(f"{where} mixes running text and frequency lists. Make a source of each.")


class _RowLimit:
    """Takes the usable rows up to a limit, noting what was skipped on the way and what comes next."""

    def __init__(self, limit: int | None) -> None:
        self.room = limit or MAX_COUNT
        self.causes: Counter[str] = Counter()
        self.following: list[str] = []

    def take(self, batches: Iterable[Rows]) -> Iterator[Texts]:
        following_bytes = 0
        for rows in batches:
            usable = rows.usable()
            shard = rows.shard.where(usable)
            taken = min(self.room, len(shard))
            if self.room:
                read = len(usable) if taken < self.room else np.flatnonzero(usable)[taken - 1] + 1
                self.causes += rows.tally(read)
                self.room -= taken
                yield shard.part(0, taken)
            for text in shard.part(taken, min(len(shard), taken + FOLLOWING_ROWS)).texts():
                self.following.append(text)
                following_bytes += len(text.encode())
                if len(self.following) == FOLLOWING_ROWS or following_bytes >= SHARD_BYTES:
                    return


def _of_one_kind(batches: Iterable[Rows], frequencies: bool, where: str) -> Iterator[Rows]:
    for rows in batches:
        if (rows.shard.counts is not None) != frequencies:
            raise mixed(where)
        yield rows


def _most_frequent(shards: Iterable[Texts], limit: int) -> Iterator[Texts]:
    """The `limit` rows with the highest counts, in their own order. Of equal counts, the earlier stays."""

    def best(shard: Texts) -> Texts:
        assert shard.counts is not None
        keep = np.zeros(len(shard), bool)
        keep[np.argsort(-shard.counts, kind="stable")[:limit]] = True
        return shard.where(keep)

    held: list[Texts] = []
    for shard in shards:
        held.append(shard)
        if sum(map(len, held)) > 2 * limit:
            held = [best(Texts.joined(held))]
    yield best(Texts.joined(held))


def _regrouped(shards: Iterable[Texts]) -> Iterator[list[Texts]]:
    """The parts of each row group."""
    group: list[Texts] = []
    room = SHARD_BYTES
    for shard in shards:
        while len(shard.data) >= room:
            cut = int(np.searchsorted(shard.offsets, room))
            yield [*group, shard.part(0, cut)]
            group, room, shard = [], SHARD_BYTES, shard.part(cut, len(shard))
        if len(shard):
            group.append(shard)
            room -= len(shard.data)
    if group:
        yield group

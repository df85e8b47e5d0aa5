"""What a stored source is like: its lengths, its scripts, its repeats, and the evaluation lines it contains."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from tokengraft._corpus.readers.rows import as_integers
from tokengraft._corpus.stored import StoredSource
from tokengraft._support.cache import Cache
from tokengraft._support.limits import MAX_DOCUMENT_BYTES
from tokengraft._support.parallel import ordered_map
from tokengraft._text.scripts import SHARED_SCRIPTS, script_of, usual_scripts
from tokengraft._text.texts import Texts

_SAMPLE_BYTES, _SAMPLE_DOCUMENTS = 2**18, 2000
MIN_SHARED_BYTES = 20  # a shorter line, such as "Thank you.", is in two texts by chance
_VERSION = 1
_KEPT_HASHES = 2**20


@dataclass(frozen=True)
class SourceStatistics:
    source: StoredSource
    lengths: list[int]  # at `n`, how many rows have from 2^n to 2^(n+1) - 1 bytes
    scripts: dict[str, float]  # each script's share of the letters in a sample, the largest first
    repeats: int  # rows equal to an earlier one; an estimate beyond a million distinct rows
    shared_lines: list[str]  # the evaluation lines that are a row of this source, or a line of one

    @property
    def unexpected_share(self) -> float:
        """The share of letters in scripts that the source's language is not written in."""
        usual = usual_scripts(self.source.language)
        return sum(share for script, share in self.scripts.items() if script not in usual) if usual else 0.0


def corpus_statistics(
    sources: Iterable[StoredSource], evaluation_lines: Iterable[str], cache: Cache, workers: int | None = None
) -> Iterable[SourceStatistics]:
    """One cached pass over each source, a shard at a time."""
    stripped = (line.encode().strip() for line in evaluation_lines)
    lines = {line for line in stripped if len(line) >= MIN_SHARED_BYTES}
    lines_hash = xxhash.xxh3_128_hexdigest(b"\0".join(sorted(lines)))

    def statistics(source: StoredSource) -> SourceStatistics:
        key = {"source": source.sha256, "lines": None if source.frequencies else lines_hash, "version": _VERSION}
        entry = cache.get("statistics", key, lambda _: _measure(source, source.shards(), lines))
        return SourceStatistics(source, **entry.facts)

    return ordered_map(statistics, sources, workers)


def sampled_statistics(source: StoredSource) -> SourceStatistics:
    """The same of the source's first rows only, which takes no time to speak of."""
    shard = source.first_rows(2 * _SAMPLE_BYTES * source.rows // source.bytes + 1)
    shard = shard.part(0, min(len(shard), int(shard.offsets.searchsorted(_SAMPLE_BYTES))))
    source = replace(source, rows=len(shard))
    return SourceStatistics(source, **_measure(source, [shard], set()))


def markup_in(source: StoredSource) -> str | None:
    """What a tool has left around the source's first documents, and would be learned as text."""
    shard = source.first_rows(200)
    starts = [shard.data[at : min(end, at + 60)].tobytes() for at, end in pairwise(shard.offsets.tolist())]
    if 2 * sum(bool(re.match(rb"\d+\t", start)) for start in starts) > len(starts):
        return "numbers and tabs before its lines"
    return "<doc> tags" if any(re.match(rb"<doc\s+\w+=", start, re.IGNORECASE) for start in starts) else None


class DistinctCount:
    """Counts distinct documents exactly up to `most`. Past that it keeps only the lowest hashes, and scales up.

    >>> count = DistinctCount()
    >>> count.add([b"a", b"b", b"a"])
    >>> count.estimate()
    2
    """

    def __init__(self, most: int = _KEPT_HASHES) -> None:
        self.most, self.halvings, self.hashes = most, 0, np.zeros(0, np.uint64)

    def add(self, documents: list[bytes]) -> None:
        added = np.fromiter(map(xxhash.xxh3_64_intdigest, documents), np.uint64, len(documents))
        hashes = np.concatenate([self.hashes, self._sampled(added)])
        hashes.sort()
        self.hashes = np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))  # far faster than `np.unique`
        while len(self.hashes) > self.most:
            self.halvings += 1
            self.hashes = self._sampled(self.hashes)

    def estimate(self) -> int:
        return len(self.hashes) << self.halvings

    def _sampled(self, hashes: np.ndarray) -> np.ndarray:
        return hashes[hashes <= np.uint64((2**64 - 1) >> self.halvings)]


def _measure(source: StoredSource, shards: Iterable[Texts], evaluation_lines: set[bytes]) -> dict[str, Any]:
    lengths = np.zeros(MAX_DOCUMENT_BYTES.bit_length() + 1, np.int64)
    letters: Counter = Counter()  # by script, each shard weighted by its size
    distinct, shared = DistinctCount(), set[bytes]()
    for shard in shards:
        lengths += np.bincount(np.frexp(shard.sizes())[1] - 1, minlength=len(lengths))
        mix = script_mix(shard)
        letters.update({script: count / mix.total() * len(shard.data) for script, count in mix.items()})
        if source.frequencies:
            continue
        documents = shard.documents()
        distinct.add(documents)
        if evaluation_lines:
            shared |= evaluation_lines.intersection(map(bytes.strip, documents))
        if evaluation_lines and (shard.data == ord("\n")).any():
            shared |= evaluation_lines.intersection(map(bytes.strip, b"\n".join(documents).split(b"\n")))
    return {
        "lengths": lengths.tolist(),
        "scripts": {script: count / letters.total() for script, count in letters.most_common()},
        "repeats": 0 if source.frequencies else max(0, source.rows - distinct.estimate()),
        "shared_lines": sorted(line.decode() for line in shared),
    }


def script_mix(shard: Texts) -> Counter[str]:
    """Letters by script, in documents spread evenly over the shard."""
    import pyarrow.compute as pc

    picked = np.arange(0, len(shard), max(1, len(shard) // _SAMPLE_DOCUMENTS))
    documents = shard.to_arrow().view(pa.large_binary()).take(as_integers(picked))
    sample = Texts.from_arrow(pc.binary_slice(documents, 0, _SAMPLE_BYTES // len(picked))).data.tobytes()
    counts = np.bincount(np.frombuffer(sample.decode(errors="ignore").encode("utf-32-le"), np.uint32))
    mix: Counter[str] = Counter()
    for point in np.flatnonzero(counts).tolist():
        script = script_of(chr(point))
        if script not in SHARED_SCRIPTS:
            mix[script] += int(counts[point])
    return mix


def dominant_script(source: StoredSource) -> str:
    """The script of most letters in the source's first shard, or `Common` if it has none."""
    mix = script_mix(next(source.shards()))
    return max(sorted(mix), key=mix.__getitem__, default="Common")

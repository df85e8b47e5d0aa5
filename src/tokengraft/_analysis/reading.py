"""The costly part of measuring one tokenizer: encoding the text, and going through the vocabulary."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from tokengraft._analysis.merged_words import MergedWords, merged_words
from tokengraft._analysis.reachability import unreachable
from tokengraft._analysis.spaced import encode_lines
from tokengraft._analysis.text import EvaluationText
from tokengraft._support.cache import Cache
from tokengraft._support.parallel import ordered_map
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.by_word import encoder_for
from tokengraft._tokenizer.encoded import Encoded, encode
from tokengraft._tokenizer.spelling import BYTES

ROUND_TRIP_LINES = 500
_VERSION, _FILE = 1, "ids.npz"


@dataclass(frozen=True, repr=False)
class Reading:
    encoded: dict[str, Encoded]  # by language, like the next two
    merged_words: dict[str, MergedWords]
    inexact_rows: dict[str, list[int]]  # of the first ROUND_TRIP_LINES, those that decode to another text
    scripts: Counter[str]  # tokens of the vocabulary in each script
    used_scripts: Counter[str]  # those of them that the text uses
    unused: int
    unreachable: list[int]
    partial: list[int]  # the tokens that are parts of characters


def reading_of(tokenizer: LoadedTokenizer, text: EvaluationText, cache: Cache, workers: int = 2) -> Reading:
    """Cached, since a base or a baseline is measured on the same text in run after run."""
    key = {"text": text.checksum, "version": [_VERSION, tokenizers.__version__]}
    read = partial(_read, tokenizer, text, workers)
    entry = cache.get("reading", key | {"tokenizer": tokenizer.opened.checksum}, read)
    facts = entry.facts
    with np.load(entry.folder / _FILE) as file:
        arrays = list(file.values())

    def find_merged(_: Path) -> dict[str, Any]:
        runs = text.letter_runs if tokenizer.normalizers else {language: {} for language in text.lines}
        return {language: asdict(merged_words(tokenizer, counts)) for language, counts in runs.items()}

    merged = cache.get("merged_words", key | {"normalizers": tokenizer.normalizers}, find_merged).facts
    return Reading(
        encoded=dict(zip(text.lines, map(Encoded, arrays[::2], arrays[1::2], facts["lost"]), strict=True)),
        merged_words={language: MergedWords(**fields) for language, fields in merged.items()},
        inexact_rows=dict(zip(text.lines, facts["inexact_rows"], strict=True)),
        scripts=Counter(facts["scripts"]),
        used_scripts=Counter(facts["used_scripts"]),
        unused=facts["unused"],
        unreachable=facts["unreachable"],
        partial=facts["partial"],
    )


def _read(tokenizer: LoadedTokenizer, text: EvaluationText, workers: int, folder: Path) -> dict[str, Any]:
    """With two workers, one encodes while the other runs Python."""
    encoder = encoder_for(tokenizer, sum(size.characters for size in text.sizes.values()))

    def read_language(lines: list[str]) -> tuple[Encoded, list[int]]:
        lines = [line if line.strip() else "" for line in lines]
        unknown = tokenizer.unknown_id
        encoded = encode_lines(tokenizer, encoder, lines) if encoder else encode(tokenizer, lines, unknown)
        ids = [row.tolist() for row in encoded.lines()[:ROUND_TRIP_LINES]]
        decoded = tokenizer.tokenizer.decode_batch(ids, skip_special_tokens=False)
        return encoded, [row for row, back in enumerate(decoded) if back != lines[row]]

    encoded, inexact = zip(*ordered_map(read_language, text.lines.values(), workers), strict=True)
    np.savez(folder / _FILE, *(array for each in encoded for array in (each.ids, each.lengths)))
    spelling = tokenizer.spelling
    used = set(np.flatnonzero(np.bincount(np.concatenate([each.ids for each in encoded]))).tolist())
    unused = [id for id in spelling.tokens if id not in used and id not in spelling.added]
    # Single bytes are only a fallback, so they do not count as unreachable, though some never occur.
    unused_text = [id for id in unused if not spelling.is_byte(spelling.tokens[id])]
    return {
        "lost": [each.lost_characters for each in encoded],
        "inexact_rows": inexact,
        "scripts": Counter(spelling.scripts.values()),
        "used_scripts": Counter(spelling.scripts[id] for id in used),
        "unused": len(unused),
        "unreachable": unreachable(tokenizer, unused_text, encoder),
        "partial": [id for id, script in spelling.scripts.items() if script == BYTES],
    }

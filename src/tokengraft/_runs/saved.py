"""The core or the additions, as the run folder holds them."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from tokengraft._support import upgrade
from tokengraft._support.errors import InputError
from tokengraft._support.files import FORMAT_VERSION, write_columns
from tokengraft._tokenizer.vocabulary import Vocabulary, from_json, to_json

FILE = "vocabulary.json"


@dataclass(frozen=True)
class Saved:
    vocabulary: Vocabulary
    edited: bool
    repeatable: bool  # false if a notebook saved a vocabulary that the parameters do not give
    seconds: float


_just_written: dict[bytes, Saved] = {}  # which need not be parsed


class _NewerFormat(Exception):
    pass


def write_saved(folder: Path, saved: Saved) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "edited": saved.edited,
        "repeatable": saved.repeatable,
        "seconds": saved.seconds,
        "sha256": saved.vocabulary.digest,
    }
    write_columns(folder / FILE, record | to_json(saved.vocabulary))
    as_read = replace(saved.vocabulary, facts=json.loads(json.dumps(saved.vocabulary.facts)), dropped=frozenset())
    _just_written.clear()
    _just_written[(folder / FILE).read_bytes()] = replace(saved, vocabulary=as_read)


def read_saved(folder: Path) -> Saved | None:
    """None if it is missing or damaged, since it can be made again."""
    path = folder / FILE
    try:
        return _parsed(path.read_bytes()) if path.is_file() else None
    except _NewerFormat:
        raise InputError(f"{path} has a newer format. Upgrade tokengraft to open it.") from None


@lru_cache(maxsize=4)  # a chapter asks dozens of times, and parsing takes far longer than reading
def _parsed(content: bytes) -> Saved | None:
    if saved := _just_written.pop(content, None):
        return saved
    try:
        record = upgrade.edit_record(json.loads(content))
        if record["format_version"] <= FORMAT_VERSION:
            saved = Saved(from_json(record), record["edited"], record["repeatable"], record["seconds"])
            return saved if saved.vocabulary.digest == record["sha256"] else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    raise _NewerFormat

"""A stage's vocabulary in the run folder, with what it was made from and whether somebody edited it since."""

import json
from dataclasses import dataclass
from pathlib import Path

from tokengraft._errors import InputError
from tokengraft._files import FORMAT_VERSION, write_json
from tokengraft._learn.vocabulary import Vocabulary, digest, from_json, to_json
from tokengraft._progress import say

STAGES = ("core", "extension")
FILE = "vocabulary.json"


@dataclass(frozen=True)
class Saved:
    vocabulary: Vocabulary
    inputs: str  # a fingerprint; the result is stale once the run's own differs
    edited: bool
    seconds: float


def write_saved(folder: Path, saved: Saved) -> None:
    record = {"format_version": FORMAT_VERSION, "inputs": saved.inputs, "edited": saved.edited}
    record |= {"seconds": saved.seconds, "sha256": digest(saved.vocabulary), **to_json(saved.vocabulary)}
    write_json(folder / FILE, record, indent=None)


def read_saved(folder: Path) -> Saved | None:
    """None if it is missing or damaged, since it can be made again."""
    try:
        record = json.loads((folder / FILE).read_bytes())
        if record["format_version"] <= FORMAT_VERSION:
            saved = Saved(from_json(record), record["inputs"], record["edited"], record["seconds"])
            return saved if digest(saved.vocabulary) == record["sha256"] else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
    raise InputError(f"{folder / FILE} has a newer format. Upgrade tokengraft to open it.")


def keep_edit(out: Path, stage: str, successor: Vocabulary | None = None) -> None:
    """Before an edited result is replaced, copy it to `edits/`: unlike the others, it cannot be made again."""
    saved = read_saved(out / stage)
    if saved and saved.edited and saved.vocabulary != successor:
        copy = out / "edits" / f"{stage}-{digest(saved.vocabulary)[:12]}"
        write_saved(copy, saved)
        say(f"The {stage} that was edited in a notebook is being replaced. A copy is in {copy}.")

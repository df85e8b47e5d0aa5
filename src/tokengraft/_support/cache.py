"""The step cache: results of costly steps, keyed by their inputs and checked by their hashes."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from tokengraft._support.errors import InputError
from tokengraft._support.files import (
    FORMAT_VERSION,
    atomic_path,
    checksum_file,
    fingerprint,
    remove,
    remove_partials,
)
from tokengraft._support.progress import say
from tokengraft._support.scratch import user_cache

_RECORD = "entry.json"


@dataclass(frozen=True)
class Entry:
    folder: Path
    facts: dict[str, Any]  # what the step returned


class Cache:
    """Entries live in `<root>/<step>/<key>/`. Threads and processes can share one cache.

    `inputs` is JSON data naming all that decides a step's result, including a version of its code.
    """

    def __init__(self, root: str | Path | None = None) -> None:
        self.root = Path(root) if root else user_cache()
        self.computed: list[str] = []  # the step of each entry that this object had to build

    def find(self, step: str, inputs: dict[str, Any]) -> Entry | None:
        """The entry, if it is there and whole."""
        folder = self._folder(step, inputs)
        if (record := _read_record(folder)) is None:
            return None
        try:
            whole = all(checksum_file(folder / name) == checksum for name, checksum in record["files"].items())
        except OSError:
            return None
        return Entry(folder, record["facts"]) if whole else None

    def get(self, step: str, inputs: dict[str, Any], build: Callable[[Path], dict[str, Any]]) -> Entry:
        """Find the entry, or have `build` fill an empty folder and return JSON facts about it."""
        if entry := self.find(step, inputs):
            return entry
        folder = self._folder(step, inputs)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"Cannot use {self.root} as the cache: {error.strerror}. Set --cache-dir.") from error
        with FileLock(folder.with_suffix(".lock")):
            if entry := self.find(step, inputs):
                return entry
            if folder.exists():
                say(f"The cache entry {folder} is damaged. Rebuilding it.")
                remove(folder)
            remove_partials(folder)
            with atomic_path(folder) as partial:
                partial.mkdir()
                facts = json.loads(json.dumps(build(partial)))
                files = {path.name: checksum_file(path) for path in sorted(partial.iterdir())}
                record = {"format_version": FORMAT_VERSION, "inputs": inputs, "files": files, "facts": facts}
                (partial / _RECORD).write_text(json.dumps(record | {"sha256": fingerprint(record)}))
        self.computed.append(step)
        return Entry(folder, facts)

    def stored_inputs(self, step: str) -> Iterator[dict[str, Any]]:
        """The inputs of each entry of a step, to find one that answers more than was asked."""
        records = (_read_record(path.parent) for path in sorted((self.root / step).glob(f"*/{_RECORD}")))
        return (record["inputs"] for record in records if record)

    def _folder(self, step: str, inputs: dict[str, Any]) -> Path:
        return self.root / step / fingerprint(inputs)[:32]


def _read_record(folder: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        return record if record.pop("sha256") == fingerprint(record) else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None

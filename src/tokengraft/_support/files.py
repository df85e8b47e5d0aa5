"""Writing files so that a crash at any moment leaves the old content or the new, and hashing them."""

import csv
import errno
import hashlib
import io
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from tokengraft._support.errors import InputError

FORMAT_VERSION = 2


def sha256_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum_file(path: Path) -> str:
    """For noticing a change or damage. It is many times quicker than SHA-256, but no proof against forgery."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def fingerprint(value: Any) -> str:
    """A hash of JSON data that does not depend on the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The error of a failed write has no file name. Give it this one."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and error.filename is None:
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield an unused name beside `path`, and rename what was written there to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with naming(path):
            yield partial
            if partial.is_file():
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
        partial.replace(path)
    finally:
        remove(partial)


def remove_partials(path: Path) -> None:
    """Clear what killed writers of `path` left behind. The caller holds the lock that guards `path`."""
    if path.parent.is_dir():
        for sibling in path.parent.iterdir():
            if sibling.name.startswith(f".{path.name}.") and sibling.suffix == ".partial":
                remove(sibling)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(text.encode())


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")


def write_columns(path: Path, value: Any) -> None:
    """As JSON on one line. For long lists this is several times quicker than `write_json`."""
    from pydantic_core import to_json

    with atomic_path(path) as partial:
        partial.write_bytes(to_json(value) + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def read_manifest(path: Path) -> dict[str, Any]:
    """Read a JSON file of ours, refusing one that a later version wrote."""
    manifest = read_json(path)
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} has no format_version, so tokengraft did not write it.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade tokengraft to open it.")
    return manifest


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    """A spreadsheet opens it without running anything."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(column for row in rows for column in row)))
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def _cell(value: Any) -> Any:
    """
    >>> [_cell("=1+1"), _cell("de"), _cell(-1 / 3)]
    ["'=1+1", 'de', -0.3333333333]
    """
    if isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(tuple("\t\r\n"))):
        return f"'{value}"
    return round(value, 10) if isinstance(value, float) else value

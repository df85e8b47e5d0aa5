"""Folders in the system's temporary space."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

from tokengraft._support.errors import InputError
from tokengraft._support.files import remove


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder. If a kill leaves it behind, its lock is free, and the next call removes it."""
    root = Path(tempfile.gettempdir()).resolve()
    for stale in root.glob("tokengraft-*.lock"):
        with suppress(OSError):  # it is in use, or another user's
            if _is_mine(stale) and stale.with_suffix("").exists():
                with FileLock(stale, timeout=0):
                    _discard(stale.with_suffix(""))
    folder = root / f"tokengraft-{uuid.uuid4().hex[:8]}"
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            _discard(folder)


@cache
def _temporary_cache() -> Path:
    folder = Path(tempfile.gettempdir(), f"tokengraft-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if not _is_mine(folder):
        raise InputError(f"{folder} belongs to another user. Set XDG_CACHE_HOME to a folder that you can write.")
    return folder


def user_cache() -> Path:
    """The user's cache folder, or one in temporary space where the home folder cannot be written."""
    folder = platformdirs.user_cache_path("tokengraft")
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return folder if nearest.is_dir() and os.access(nearest, os.W_OK) else _temporary_cache()


def _is_mine(path: Path) -> bool:
    return path.lstat().st_uid == os.getuid()


def _discard(folder: Path) -> None:
    remove(folder)
    remove(folder.with_suffix(".lock"))

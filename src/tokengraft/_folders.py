"""Output folders: one writer at a time, replaced whole, and never at the cost of somebody else's files."""

import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tokengraft._errors import InputError
from tokengraft._files import read_json, remove, write_json

LEDGER = ".tokengraft-files"  # the files in this folder that we wrote, and so may replace
LOCK = ".tokengraft-lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create `folder` and hold it against other runs. The lock dies with the process."""
    lock = FileLock(folder / LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot use {folder} as an output folder: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def check_replaceable(folder: Path, names: list[str]) -> None:
    """Refuse if writing these files into `folder` would overwrite one that is not ours."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a folder must go there. Choose another output folder.")
    ours = _ledger(folder)
    for name in names:
        if name not in ours and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} exists and tokengraft did not write it. "
                "Move it away, or choose another output folder."
            )


def publish(staged: Path, folder: Path) -> None:
    """Move the files of `staged` to `folder`, in place of those that an earlier call put there.

    A folder that holds only our files is swapped in one step. Otherwise each file is renamed in on its own.
    Both folders must be on one file system.
    """
    names = _files_in(staged)
    check_replaceable(folder, names)
    ours = _ledger(folder)
    (staged / LEDGER).write_text(json.dumps(names), encoding="utf-8")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(folder)
        return
    only_ours = bool(ours) and ours.issuperset(_files_in(folder))
    if not (only_ours and _exchange(staged, folder)):
        write_json(folder / LEDGER, sorted(ours.union(names)), indent=None)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(folder / name)
        for name in ours.intersection(_files_in(folder)).difference(names):
            (folder / name).unlink()
        (staged / LEDGER).replace(folder / LEDGER)
    remove(staged)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, and publish it as `folder` on success. The caller holds the lock."""
    folder = folder.resolve()
    staged = folder.with_name(f".{folder.name}.partial")
    remove(staged)
    staged.mkdir(parents=True)
    try:
        yield staged
        publish(staged, folder)
    finally:
        remove(staged)


def _ledger(folder: Path) -> set[str]:
    return set(read_json(folder / LEDGER)) if (folder / LEDGER).is_file() else set()


def _files_in(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted({path.relative_to(folder).as_posix() for path in files} - {LEDGER})


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders atomically, where the system can."""
    if sys.platform == "win32" or second.is_symlink() or Path.cwd().is_relative_to(second.resolve()):
        return False
    libc, paths, swap = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second)), 2
    if hasattr(libc, "renameat2"):
        from_cwd = -100
        return libc.renameat2(from_cwd, paths[0], from_cwd, paths[1], swap) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(*paths, swap) == 0

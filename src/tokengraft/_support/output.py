"""The one way in which output is published: one writer at a time, and all of it or none.

New files gather in a staging folder that mirrors the output folder. Writing a journal of the moves commits
them. Each move can be made twice, so if a kill interrupts them, the next command finishes the journal.
"""

import ctypes
import errno
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tokengraft._support import ledger
from tokengraft._support.errors import InputError
from tokengraft._support.files import atomic_path, naming, read_json, remove, remove_partials, write_json
from tokengraft._support.ledger import LEDGER, files_in

LOCK, STAGING, _JOURNAL = ".tokengraft-lock", ".tokengraft-staging", ".tokengraft-journal"
_PENDING = ".tokengraft-pending"  # in a staged folder until it has been moved; it holds the journal's folder
_RECOVERY_SECONDS = 30


class Output:
    """What will go into `home`. A staged folder with a ledger replaces our files in the folder of the same name
    there. Any other staged file replaces just itself: the caller checks that it may."""

    def __init__(self, home: Path) -> None:
        self.home, self.staging = home, home / STAGING
        self.elsewhere: dict[str, Path] = {}  # staged folders that have another destination
        self.claimed: list[Path] = []  # the folders outside `home` whose locks we hold
        self.renames: dict[str, str] = {}  # made within `home` first

    def folder(self, name: str = ".") -> Path:
        """A staged folder to fill. Left empty, it removes our files from its destination."""
        folder = self.staging / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / LEDGER).touch()
        return folder


@contextmanager
def publishing(home: Path, wait: bool = False) -> Iterator[Output]:
    """Hold `home` against other writers, and publish what was staged if the block succeeds."""
    with naming(home), _locked(home, -1 if wait else 0), ExitStack() as locks:
        output = Output(home.resolve())
        _finish(output.home)
        try:
            output.staging.mkdir()
            yield output
            moves = _plan(output, locks)
            try:
                write_json(output.home / _JOURNAL, {"renames": output.renames, "moves": moves})
            finally:  # Ctrl-C keeps the old output up to the commit, and waits for the new one after it
                with _uninterrupted():
                    if (output.home / _JOURNAL).exists():
                        _finish(output.home)
        finally:
            if not (output.home / _JOURNAL).exists():
                for staged in (output.staging, *map(_beside, (output.home, *output.claimed))):
                    remove(staged)


def recover(path: Path) -> None:
    """Before reading `path`, finish any publishing to it that a kill cut short."""
    path = path.resolve()
    folders = [path, *path.parents]
    for pending in (_beside(folder) / _PENDING for folder in folders[:2] if folder.name):
        with suppress(OSError):
            folders.append(Path(os.fsdecode(pending.read_bytes())))
    for home in folders:
        # A journal within a staging folder belongs to a writer that is still at work, or to work that is lost.
        if os.path.exists(home / _JOURNAL) and STAGING not in home.parts:
            with _locked(home, _RECOVERY_SECONDS):
                _finish(home)


def unstaged(path: Path) -> Path:
    """Where a staged path will be once it is published."""
    return Path(*(part for part in path.parts if part != STAGING))


@contextmanager
def _locked(folder: Path, timeout: float) -> Iterator[None]:
    """The lock dies with the process. Folders that were made only for it are removed again."""
    lock, new = FileLock(folder / LOCK), [x for x in (folder, *folder.parents) if not os.path.lexists(x)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=timeout)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTDIR, errno.EACCES, errno.EROFS):
            raise
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Choose another --out.") from error
    try:
        yield
    finally:
        (folder / LOCK).unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            for made in new:
                made.rmdir()


def _plan(output: Output, locks: ExitStack) -> list[dict[str, Any]]:
    """Make every check and every copy, so that only renames are left."""
    home, moves = output.home, []
    folders = sorted(path.parent for path in output.staging.rglob(LEDGER))
    for staged in folders:
        name = staged.relative_to(output.staging).as_posix()
        target = output.elsewhere.get(name, home / name).resolve()
        outside = not target.is_relative_to(home)
        if outside:
            target.parent.mkdir(parents=True, exist_ok=True)
            locks.enter_context(FileLock(target.with_name(f".{target.name}.lock")))
            recover(target)
            output.claimed.append(target)
        names = files_in(staged)
        ledger.check_replaceable(target, names)
        ledger.write_ledger(staged)
        for changed in ledger.changed_by_hand(target):
            ledger.keep_copy(target / changed, staged / changed)
        ours = set(ledger.read_ledger(target))
        if outside:  # it may be on another disk
            remove(_beside(target))
            staged = Path(shutil.move(staged, _beside(target)))
        gone = sorted(ours.intersection(files_in(target)).difference(names))
        moves.append(_move(home, staged, target, gone, bool(ours) and ledger.holds_only(target, ours)))
    if output.staging not in folders:
        names = [] if folders else files_in(output.staging)
        whole = any((home / name).exists() for name in names) and ledger.holds_only(home, names)
        moves.append(_move(home, output.staging, home, [], whole))
    return moves


def _move(home: Path, staged: Path, target: Path, gone: list[str], whole: bool) -> dict[str, Any]:
    """`whole` says that nothing of anybody else's is in `target`, so that the two folders can change places."""
    if whole and target == home:
        try:
            staged = staged.rename(_beside(home))
            os.link(home / LOCK, staged / LOCK)
        except OSError:  # as when `home` is a mounted volume, or its parent is read-only
            whole = False
    (staged / _PENDING).write_bytes(os.fsencode(home))
    paths = {"from": os.path.relpath(staged, home), "to": os.path.relpath(target, home)}
    return paths | {"gone": gone, "whole": whole}


def _finish(home: Path) -> None:
    """Carry out the journal, if there is one, and clear what an earlier writer left. The caller holds the lock."""
    journal = read_json(home / _JOURNAL) if (home / _JOURNAL).exists() else {"renames": {}, "moves": []}
    for old, new in journal["renames"].items():
        if not (home / new).exists():
            (home / new).parent.mkdir(parents=True, exist_ok=True)
            (home / old).rename(home / new)
    for move in journal["moves"]:
        staged, target = (Path(os.path.normpath(home / move[end])) for end in ("from", "to"))
        if (staged / _PENDING).exists():
            _replace(staged, target, move["gone"], move["whole"])
        remove(target / _PENDING)
        if target != home and target.is_dir() and not ledger.read_ledger(target):
            remove(target / LEDGER)
            with suppress(OSError):
                target.rmdir()
        remove(staged)
    remove_partials(home / _JOURNAL)
    for leftover in (home / _JOURNAL, home / _PENDING, home / STAGING, _beside(home)):
        remove(leftover)


def _replace(staged: Path, target: Path, gone: list[str], whole: bool) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)
    elif not (whole and _exchange(staged, target)):
        names = files_in(staged)
        # The old files leave first, so that another program finds some missing rather than a mixture.
        for name in [*gone, *names[1:]]:
            (target / name).unlink(missing_ok=True)
            with suppress(OSError):  # and the folders that this leaves empty
                for parent in Path(name).parents[:-1] if name in gone else ():
                    (target / parent).rmdir()
        for name in [*names, *[LEDGER] * (staged / LEDGER).exists()]:
            _move_file(staged / name, target / name)


def _move_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # as when the folder is a mounted volume
            raise
        remove_partials(target)
        with atomic_path(target) as partial:
            shutil.copyfile(source, partial)


def _beside(folder: Path) -> Path:
    return folder.parent / f".{folder.name}.partial"


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect when the block has ended."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    caught: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if caught:
        signal.raise_signal(signal.SIGINT)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders atomically, where the system can."""
    if second.is_symlink() or Path.cwd().is_relative_to(second.resolve()):
        return False
    shutil.copymode(second, first)
    libc, paths, swap = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second)), 2
    if hasattr(libc, "renameat2"):
        from_cwd = -100
        return libc.renameat2(from_cwd, paths[0], from_cwd, paths[1], swap) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(*paths, swap) == 0

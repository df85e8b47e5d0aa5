"""Which files in an output folder are ours, and whether somebody has changed them since."""

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from tokengraft._support import upgrade
from tokengraft._support.errors import InputError
from tokengraft._support.files import checksum_file, read_json, write_json
from tokengraft._support.progress import say

LEDGER = ".tokengraft-files"
_BOOKKEEPING = ".tokengraft-"


def files_in(folder: Path) -> list[str]:
    """Every file below the folder, less our own bookkeeping."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.as_posix() for path in files if not is_bookkeeping(path))


def is_bookkeeping(path: Path) -> bool:
    return any(part.startswith(_BOOKKEEPING) for part in path.parts)


def read_ledger(folder: Path) -> dict[str, str]:
    """Each file's checksum as we wrote it. A damaged ledger vouches for nothing."""
    try:
        ledger = read_json(folder / LEDGER)
        return ledger if isinstance(ledger, dict) else upgrade.ledger(folder / LEDGER, ledger)
    except (InputError, TypeError):
        return {}


def write_ledger(folder: Path) -> None:
    write_json(folder / LEDGER, {name: checksum_file(folder / name) for name in files_in(folder)}, indent=None)


def holds_only(folder: Path, names: Collection[str]) -> bool:
    """An empty folder inside it counts as something else."""
    known = {path.as_posix() for name in names for path in Path(name).parents}.union(names)
    inside = (path.relative_to(folder) for path in folder.rglob("*"))
    return all(path.as_posix() in known or is_bookkeeping(path) for path in inside)


def check_replaceable(folder: Path, names: Collection[str], inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse if writing these files into `folder` would replace one that is not ours, or one of the inputs."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a folder must go there. Choose another output folder.")
    ours = read_ledger(folder)
    for given in filter(None, inputs):
        path, root = Path(given).resolve(), folder.resolve()
        if path != root and path.is_relative_to(root) and any((root / x).is_relative_to(path) for x in ours):
            raise InputError(
                f"{given} is an input, and the output would replace it. Choose another output folder."
            )
    for name in names:
        parents = [parent.as_posix() for parent in Path(name).parents if not (folder / parent).is_dir()]
        for taken in (name, *parents):
            if taken not in ours and os.path.lexists(folder / taken):
                raise InputError(
                    f"{folder / taken} exists and tokengraft did not write it. "
                    "Move it away, or choose another output folder."
                )


def check_kind(folder: Path, mark: str) -> None:
    """Refuse if `folder` holds output of ours that lacks the file `mark`, which all of this kind has."""
    ours = read_ledger(folder)
    if mark not in ours and any((folder / name).exists() for name in ours):
        raise InputError(f"{folder} holds another kind of tokengraft output. Choose another output folder.")


def changed_by_hand(folder: Path) -> list[str]:
    ledger = read_ledger(folder)
    return [name for name in files_in(folder) if name in ledger and checksum_file(folder / name) != ledger[name]]


def keep_copy(path: Path, staged: Path) -> None:
    """Before `staged` replaces a file that somebody changed, put a copy of that file beside it."""
    checksum = checksum_file(path)
    if not (staged.is_file() and checksum_file(staged) == checksum):
        name = f"{path.name}.edited-{checksum[:8]}"
        staged.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, staged.with_name(name))
        say(f"{path} was changed after tokengraft wrote it. That version is kept as {name}.")

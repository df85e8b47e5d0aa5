"""`tokengraft init`: the user's own copies of the notebooks, the book and the recipes."""

import os
from pathlib import Path

from tokengraft._support.assets import ASSETS, asset_files, bundled_root
from tokengraft._support.errors import InputError
from tokengraft._support.files import atomic_path


def init(folder: str | Path) -> None:
    """Put editable copies of the notebooks, the book and the recipes in `folder`.

    It copies what is missing, and refuses before copying anything if a file there differs from ours.
    """
    folder, root = Path(folder).expanduser(), bundled_root()
    files = {
        folder / path.relative_to(root): path.read_bytes() for part in ASSETS for path in asset_files(root / part)
    }
    try:
        for target, content in files.items():
            if os.path.lexists(target) and not (target.is_file() and target.read_bytes() == content):
                raise InputError(f"{target} exists, and init would overwrite it. Choose another folder.")
        for target, content in files.items():
            if not target.exists():
                with atomic_path(target) as partial:
                    partial.write_bytes(content)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot use {folder} as a project folder: {error.strerror}.") from error

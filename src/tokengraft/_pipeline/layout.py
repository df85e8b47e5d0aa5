"""Where a run's files go, and the care that keeps other people's files there safe."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from tokengraft._assets import project_root
from tokengraft._errors import InputError
from tokengraft._folders import replacing
from tokengraft._params import Params, is_saved_params, save_params

PARAMS_FILE = "params.yml"
STAGING_VARIABLE = "TOKENGRAFT_STAGING"  # tells a notebook's kernel that it is part of a command


def run_folder(recipe_id: str, out: str | Path | None) -> Path:
    if out is not None:
        return Path(out).expanduser().absolute()
    return (project_root() or Path.cwd()) / "runs" / re.sub(r"[^\w.-]|^\.", "_", recipe_id)[:100]


def tokenizer_path(params: Params, out: Path) -> Path:
    return Path(params.output_dir) if params.output_dir else out / "tokenizer"


def check_params_file(out: Path) -> None:
    path = out / PARAMS_FILE
    if path.exists() and not (path.is_file() and is_saved_params(path)):
        raise InputError(f"{path} exists and tokengraft did not write it. Move it away, or choose another --out.")


def write_params(params: Params, out: Path) -> None:
    check_params_file(out)
    save_params(params, out / PARAMS_FILE)


@contextmanager
def replacing_tokenizer(path: Path) -> Iterator[Path]:
    """The tokenizer folder may lie outside the run folder and its lock, so it has a lock of its own."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")), replacing(path) as folder:
        yield folder

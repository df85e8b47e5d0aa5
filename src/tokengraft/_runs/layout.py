"""Where a run's files go."""

import os
import re
from functools import lru_cache
from pathlib import Path

from tokengraft._params import Params, is_saved_params, load_params, read_recipe
from tokengraft._params.recipes import find_recipe
from tokengraft._support.assets import project_root, working_folders
from tokengraft._support.errors import InputError
from tokengraft._support.ledger import LEDGER
from tokengraft._support.output import recover
from tokengraft._support.wording import named

PARAMS_FILE = "params.yml"
STAMPS_FILE = "stages.json"
STAGING_VARIABLE = "TOKENGRAFT_STAGING"  # tells a notebook's kernel where the command that started it stages


def run_folder(recipe_id: str, out: str | Path | None) -> Path:
    if out is not None:
        return Path(out).expanduser().absolute()
    return _runs() / re.sub(r"[^\w.-]|^\.", "_", recipe_id)[:100]


def existing_run(folder: Path) -> Path:
    """Refuse a folder that holds no run, and name those that do."""
    recover(folder)
    if (folder / PARAMS_FILE).is_file():
        return folder
    advice = nearby_runs(folder) or "To make one, run `tokengraft train`."
    raise InputError(f"There is no run in {folder}. {advice}")


def nearby_runs(folder: Path) -> str:
    """A sentence that names the runs in this folder, beside it and in runs/. Empty if there are none."""
    places = (folder, folder.parent, _runs())
    runs = sorted({path.parent for place in places for path in place.glob(f"[!.]*/{PARAMS_FILE}")})
    names = [os.path.relpath(run, working_folders()[-1]) for run in runs]
    return f"These are runs: {named(names, 20)}." if runs else ""


def repeated_run(recipe: str | Path) -> Path | None:
    """The run folder whose params.yml this recipe is."""
    path = find_recipe(recipe)
    return path.parent if path.name == PARAMS_FILE and (path.parent / "corpus" / LEDGER).is_file() else None


def tokenizer_path(params: Params, out: Path) -> Path:
    return Path(params.output_dir) if params.output_dir else out / "tokenizer"


def saved_params(out: Path) -> Params | None:
    """None also if they are not valid: a new run is how one mends that."""
    path = out / PARAMS_FILE
    return _parsed(path.absolute(), path.read_bytes()) if path.is_file() and is_saved_params(path) else None


@lru_cache(maxsize=4)  # a notebook looks before every step
def _parsed(path: Path, content: bytes) -> Params | None:
    try:
        return load_params(None, read_recipe(path))
    except InputError:
        return None


def _runs() -> Path:
    return (project_root() or Path.cwd()) / "runs"

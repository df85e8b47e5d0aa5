"""From a notebook's parameter cells to its run."""

import ast
import glob
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokengraft._assets import project_root
from tokengraft._params import Params, load_params, read_recipe
from tokengraft._params.recipes import PATHS, find_recipe, is_null
from tokengraft._pipeline import layout
from tokengraft._pipeline.run import Run
from tokengraft._progress import in_notebook, say
from tokengraft._wording import named

_CELL_HEADING = "# Parameters"  # papermill starts the cell that it injects with this, and so do we
_ALWAYS_PATHS = ("out", *PATHS)
_SOMETIMES_PATHS = ("recipe", "base_tokenizer", "baselines", "tokenizers")  # else a bundled or a Hub name


def given_parameters(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """In a kernel, the names that the latest parameter cells assign, so that a misspelt one is noticed."""
    names = list(namespace)
    if "In" in namespace:
        cells: list[str] = []
        for cell in reversed(namespace["In"]):
            if cell.startswith(_CELL_HEADING):
                cells.append(cell)
            elif cells:
                break
        names = [name for cell in cells for name in _assigned(cell)] or ["recipe", "out", *Params.model_fields]
    return {name: _from_project(name, namespace[name]) for name in names if namespace.get(name) is not None}


def open_run(given: dict[str, Any]) -> Run:
    recipe, out = given.pop("recipe", None), given.pop("out", None)
    if staging := os.environ.get(layout.STAGING_VARIABLE):
        params = load_params(None, read_recipe(Path(staging) / layout.PARAMS_FILE))
        typed = load_params(None, params.model_dump(), given)  # the command's parameters rule, but a typo is one
        if unused := [name for name in given if getattr(typed, name) != getattr(params, name)]:
            say(f"`run` ignores a notebook's own {named(unused)}. Put that in the recipe, or give it with --set.")
        return Run(params, Path(staging).parent, staging=Path(staging))
    path = find_recipe(recipe or "demo")
    recipe_id = given.get("recipe_id") or read_recipe(path).get("recipe_id", path.stem)
    folder = layout.run_folder(recipe_id, None if out is None else str(out))
    layout.check_params_file(folder)
    saved = read_recipe(folder / layout.PARAMS_FILE) if (folder / layout.PARAMS_FILE).is_file() else {}
    if recipe and saved.get("recipe_id") != recipe_id:  # the folder is being given over to another recipe
        saved = {}
    params = load_params(path, saved, given)
    if in_notebook():
        say(f"{'Continuing the' if saved else 'Starting a new'} run of {params.recipe_id} in {folder}")
    return Run(params, folder)


def _from_project(name: str, value: Any) -> Any:
    """JupyterLab runs a notebook in notebooks/. A relative path that leads nowhere from there starts one up."""
    root = project_root()
    if root is None or root == Path.cwd() or name not in (*_ALWAYS_PATHS, *_SOMETIMES_PATHS):
        return value
    if isinstance(value, list | tuple):
        return [_from_project(name, item) for item in value]
    text = str(value)
    if text.startswith(("..", "~")) or is_null(text) or os.path.lexists(text) or glob.glob(text, recursive=True):
        return value
    return str(root / text) if name in _ALWAYS_PATHS or os.path.lexists(root / text) else value


def _assigned(cell: str) -> list[str]:
    try:
        statements = ast.parse(cell).body
    except SyntaxError:
        return []
    targets = (target for line in statements if isinstance(line, ast.Assign) for target in line.targets)
    return [target.id for target in targets if isinstance(target, ast.Name) and not target.id.startswith("_")]

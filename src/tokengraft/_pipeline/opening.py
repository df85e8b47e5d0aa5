"""From a notebook's parameter cells to its run."""

import ast
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokengraft._params import Params, load_params, read_recipe
from tokengraft._params.recipes import find_recipe
from tokengraft._pipeline import layout
from tokengraft._pipeline.run import Run

_CELL_HEADING = "# Parameters"  # papermill starts the cell that it injects with this, and so do we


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
    return {name: namespace[name] for name in names if namespace.get(name) is not None}


def open_run(given: dict[str, Any]) -> Run:
    recipe, out = given.pop("recipe", None), given.pop("out", None)
    if staging := os.environ.get(layout.STAGING_VARIABLE):
        params = load_params(None, read_recipe(Path(staging) / layout.PARAMS_FILE))
        load_params(None, params.model_dump(), given)  # the command's parameters rule, but a typo is still one
        return Run(params, Path(staging).parent, staging=Path(staging))
    path = find_recipe(recipe or "demo")
    recipe_id = given.get("recipe_id") or read_recipe(path).get("recipe_id", path.stem)
    folder = layout.run_folder(recipe_id, None if out is None else str(out))
    layout.check_params_file(folder)
    saved = read_recipe(folder / layout.PARAMS_FILE) if (folder / layout.PARAMS_FILE).is_file() else {}
    if recipe and saved.get("recipe_id") != recipe_id:  # the folder is being given over to another recipe
        saved = {}
    return Run(load_params(path, saved, given), folder)


def _assigned(cell: str) -> list[str]:
    try:
        statements = ast.parse(cell).body
    except SyntaxError:
        return []
    targets = (target for line in statements if isinstance(line, ast.Assign) for target in line.targets)
    return [target.id for target in targets if isinstance(target, ast.Name) and not target.id.startswith("_")]

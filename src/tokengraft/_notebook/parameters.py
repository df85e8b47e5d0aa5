"""Reading a notebook's parameters from its cells."""

import ast
import difflib
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from tokengraft._params import Params, read_recipe
from tokengraft._params.recipes import anchor, find_recipe, prepare
from tokengraft._support import upgrade
from tokengraft._support.assets import asset_folder, working_folders
from tokengraft._support.errors import InputError
from tokengraft._support.progress import say

_CELL_HEADING = "# Parameters"  # papermill starts the cell that it injects with this, and so do we
_PLAIN = (str, int, float, list, tuple, dict, os.PathLike)  # a DataFrame named `data` is no parameter


def given_parameters(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """In a kernel, what has been set since the parameter cells last ran, so that Run All always starts afresh.

    Every name in those cells counts, so that a misspelt one is noticed. In other cells, only parameters do.
    """
    if "In" not in namespace:
        return {name: value for name, value in namespace.items() if value is not None}
    headed, later = _latest_cells(namespace["In"])
    known = ["recipe", "out", *Params.model_fields]
    assigned = {name: value for cell in headed for name, value in _assigned(cell).items()}
    given = {name: namespace.get(name) for name in assigned}
    for name, value in given.items():
        if callable(value):  # an import has taken the name since, as that of `pack` does
            with suppress(ValueError):
                given[name] = ast.literal_eval(assigned[name])
    for name in _stored([*headed, *later]) if headed else known:
        if name not in given and isinstance(namespace.get(name), _PLAIN):
            if name in known:
                given[name] = namespace[name]
            elif close := difflib.get_close_matches(name, known, n=1, cutoff=0.9):
                say(f"{name} is not a parameter, so the run ignores it. Did you mean {close[0]}?")
    # A recipe file that `papermill -f` injects means its nulls, as it does anywhere else.
    injected = _assigned(headed[-1]) if len(headed) > 1 and headed[-1].startswith(f"{_CELL_HEADING}\n") else {}
    nulls = injected if {"recipe_id", "based_on"}.intersection(injected) else ()
    return {name: value for name, value in given.items() if value is not None or name in nulls}


def located(given: Mapping[str, Any]) -> tuple[str | None, str | None, dict[str, Any]]:
    """A notebook's recipe, its output folder and its other parameters, with their paths made absolute."""
    values, folders = dict(given), working_folders()
    recipe, out, parent = (values.pop(name, None) for name in ("recipe", "out", "based_on"))
    if "format_version" in values:  # `papermill -f` has given a run's params.yml
        values = upgrade.parameters(values)
        del values["format_version"]
    if written_in := values.pop("written_in", None):  # repeating a run must not overwrite its `output_dir`
        values = prepare(values | {"output_dir": None}, [Path(written_in), *folders])
    if recipe := recipe or parent:
        try:
            find_recipe(recipe)
        except InputError:
            recipe = anchor(recipe, folders, may_be_hub_name=True)
    elif "recipe_id" in values:
        recipe = _recipe_with_id(values["recipe_id"])
    return recipe, anchor(str(out), folders) if out else None, prepare(values, folders)


def _recipe_with_id(recipe_id: str) -> str | None:
    """`papermill -f` gives a recipe's values without its file's name, and they must not land on the demo's."""
    for path in sorted(asset_folder("params").glob("*.yml")):
        with suppress(InputError):
            if read_recipe(path).get("recipe_id") == recipe_id:
                return str(path)
    return None


def _latest_cells(history: list[str]) -> tuple[list[str], list[str]]:
    """The parameter cells that last ran, one after another, and the cells that have run since."""
    later = list(takewhile(lambda cell: not cell.startswith(_CELL_HEADING), reversed(history)))
    headed = takewhile(lambda cell: cell.startswith(_CELL_HEADING), history[::-1][len(later) :])
    return list(headed)[::-1], later


def _parsed(cell: str) -> ast.Module:
    try:
        return ast.parse(cell)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _assigned(cell: str) -> dict[str, ast.expr]:
    lines = (line for line in _parsed(cell).body if isinstance(line, ast.Assign))
    pairs = ((target.id, line.value) for line in lines for target in line.targets if isinstance(target, ast.Name))
    return {name: value for name, value in pairs if not name.startswith("_")}


def _stored(cells: list[str]) -> list[str]:
    """The names that these cells bind, by any kind of statement."""
    nodes = (node for cell in cells for node in ast.walk(_parsed(cell)))
    return sorted({node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)})

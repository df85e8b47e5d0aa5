"""From a notebook's parameters to its run."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokengraft._notebook.draft import Draft
from tokengraft._notebook.parameters import located
from tokengraft._notebook.run import Run
from tokengraft._params import load_params, read_recipe
from tokengraft._params.recipes import find_recipe
from tokengraft._pipeline.checks import check_own_files
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder, open_finished
from tokengraft._steps.dropping import with_spelled_drops
from tokengraft._support.output import recover, unstaged
from tokengraft._support.progress import in_notebook, say
from tokengraft._support.wording import named


def open_run(parameters: dict[str, Any]) -> Run:
    recipe, out, given = located(parameters)
    if staging := os.environ.get(layout.STAGING_VARIABLE):
        return _of_the_command(Path(staging), given)
    path = find_recipe(recipe or "demo")
    recipe_id = given.get("recipe_id") or read_recipe(path).get("recipe_id", path.stem)
    folder = layout.run_folder(recipe_id, out)
    recover(folder)
    check_own_files(folder)
    saved = read_recipe(folder / layout.PARAMS_FILE) if (folder / layout.PARAMS_FILE).is_file() else {}
    if recipe and saved.get("recipe_id") != recipe_id:  # the folder is being given over to another recipe
        saved = {}
    params = load_params(path, saved, given)
    if "drop_tokens" in given and params.drop_tokens:  # they add to the run's edits, unless there are none
        entries = [*saved.get("drop_tokens", ()), *params.drop_tokens]
        params = with_spelled_drops(params.model_copy(update={"drop_tokens": entries}))
        given["drop_tokens"] = params.drop_tokens
    if in_notebook():
        start = "Continuing the" if saved else "Starting a new"
        own = f", with this notebook's {named(given, 12)}" if given else ""
        say(f"{start} run of {params.recipe_id} in {folder}{own}")
    return Draft(RunFolder.at(folder, params), given)


def find_run(parameters: dict[str, Any]) -> Run:
    recipe, out, _ = located(parameters)
    if out and not recipe and layout.STAGING_VARIABLE not in os.environ:
        layout.existing_run(Path(out))
    return open_run(parameters)


def _of_the_command(staging: Path, given: dict[str, Any]) -> Run:
    """`tokengraft run` stages a whole new run. `tokengraft book` stages only what is made from a finished one."""
    out, params = unstaged(staging), layout.saved_params(staging)
    if params is None:
        return Run(replace(open_finished(out), workplace=staging))
    typed = load_params(None, params.model_dump(), given)  # these are not used, but a typo is still refused
    if unused := [name for name in given if getattr(typed, name) != getattr(params, name)]:
        say(f"`run` ignores a notebook's own {named(unused)}. Put that in the recipe, or give it with --set.")
    return Draft(RunFolder.at(out, params, staging))

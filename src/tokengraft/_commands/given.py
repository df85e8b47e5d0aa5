"""From a command's arguments to its parameters and its output folder."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any

from tokengraft._params import Params, load_params, read_by
from tokengraft._runs import layout
from tokengraft._support.progress import say

Place = str | PathLike[str]  # a run is one too


def absolute(place: Place) -> Path:
    return Path(place).expanduser().absolute()


def recipe_and_folder(recipe: Place, out: Place | None, parameters: dict[str, Any]) -> tuple[Params, Path]:
    params = load_params(fspath(recipe), parameters)
    repeated = layout.repeated_run(fspath(recipe))
    name = f"{repeated.name}-repeat" if repeated else params.recipe_id
    return params, layout.run_folder(name, None if out is None else fspath(out))


def parameters_for(stage: str, given: dict[str, Any]) -> Params:
    """For a command that does one stage's work with no recipe. A note names those that the stage does not read."""
    params, used = load_params(None, given), {"data", *read_by(stage)}
    if unused := [name for name in params.model_dump(exclude_defaults=True) if name not in used]:
        say(f"These parameters have no effect on this command: {', '.join(unused)}.")
    return params

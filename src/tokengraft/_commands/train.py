"""`tokengraft train`."""

from typing import Any

from tokengraft._commands.given import Place, recipe_and_folder
from tokengraft._notebook.draft import Draft
from tokengraft._pipeline import runner
from tokengraft._pipeline.stages import TOKENIZER
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.survey import announce
from tokengraft._support.output import publishing


def train(recipe: Place = "demo", *, out: Place | None = None, **parameters: Any) -> Draft:
    """Build the recipe's tokenizer in the run folder `out`, with no notebooks. Keywords override the recipe."""
    params, folder = recipe_and_folder(recipe, out, parameters)
    with publishing(folder) as output, runner.new_run(params, folder, output) as run:
        announce(run.inputs)
        runner.update(run, TOKENIZER)
    return Draft(RunFolder(run.inputs, folder, trained=folder, workplace=folder))

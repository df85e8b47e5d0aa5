"""`tokengraft run`."""

from typing import Any

from tokengraft._book import job
from tokengraft._book.book import check_manual
from tokengraft._commands.given import Place, recipe_and_folder
from tokengraft._notebook.draft import Draft
from tokengraft._pipeline import runner
from tokengraft._runs.folder import open_finished
from tokengraft._support.errors import InputError
from tokengraft._support.output import publishing


def run(recipe: Place = "demo", *, out: Place | None = None, **parameters: Any) -> Draft:
    """Like `train`, but execute the notebooks, analyse the result and build the book."""
    params, folder = recipe_and_folder(recipe, out, parameters)
    check_manual()
    if params.pack and any(source.wordfreq for source in params.sources):
        raise InputError(
            "pack needs running text, and this recipe has word lists. Give --data, or set pack=false."
        )
    notebooks = job.recipe_notebooks(params)
    with publishing(folder) as output, runner.new_run(params, folder, output) as staged:
        job.check_ours(folder, notebooks)
        executed = job.make_book(staged, notebooks, output)
        job.save_copies(executed, output)
    return Draft(open_finished(folder))

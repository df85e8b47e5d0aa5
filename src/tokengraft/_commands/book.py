"""`tokengraft book`."""

from dataclasses import replace
from pathlib import Path

from tokengraft._algorithms.folder import changed_files
from tokengraft._book import job
from tokengraft._book.book import check_manual
from tokengraft._commands.given import Place
from tokengraft._pipeline.freshness import changes, require_fresh
from tokengraft._pipeline.stages import ANALYSIS, PACKED, PRODUCTS
from tokengraft._runs.folder import open_finished
from tokengraft._support.errors import InputError
from tokengraft._support.files import remove
from tokengraft._support.ledger import LEDGER, check_replaceable
from tokengraft._support.output import publishing
from tokengraft._support.progress import say


def book(run: Place) -> Path:
    """Build the book of a run as it stands, edits included. Nothing is learned again. Returns its front page."""
    check_manual()
    finished = open_finished(run)
    out = finished.out
    with publishing(out) as output:
        require_fresh(finished)
        if changed := changed_files(finished.tokenizer_folder, finished.manifest()):
            raise InputError(f"{finished.tokenizer_folder / changed[0]} was changed by hand. Run 04_merge again.")
        check_replaceable(out / "book", ["index.html"])
        made = [stage for stage in PRODUCTS if (out / stage.name / LEDGER).is_file()]
        if any(source.wordfreq for source in finished.params.sources):  # a dataset there is of other text
            made = [stage for stage in made if stage is not PACKED]
        notebooks = job.recipe_notebooks(finished.params, made)
        executed = job.make_book(replace(finished, workplace=output.staging), notebooks, output)
        for stage in made:
            if stage is not ANALYSIS and not changes(finished, stage):
                remove(output.staging / stage.name)  # the run keeps its own
        try:
            check_replaceable(out / "notebooks", executed)
        except InputError:  # as when papermill wrote them
            say(f"The notebooks in {out / 'notebooks'} stay as they are, because tokengraft did not write them.")
        else:
            job.save_copies(executed, output)
    return out / "book" / "index.html"

"""A command's run: work in a staging folder that replaces the output only on success."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokengraft._corpus.discovery import discover
from tokengraft._export import check_format
from tokengraft._files import remove
from tokengraft._folders import check_replaceable, files_in, locked, publish
from tokengraft._graft.blueprint import idle_parameters
from tokengraft._graft.folder import FILES
from tokengraft._params import Params
from tokengraft._pipeline import layout
from tokengraft._pipeline.run import Run
from tokengraft._pipeline.saved import FILE, STAGES, keep_edit
from tokengraft._progress import say


def train(params: Params, out: Path) -> Run:
    """Stages 1 to 4, by the steps that the notebooks call."""
    with staged_run(params, out) as run:
        run.manifest()
    return run


@contextmanager
def staged_run(params: Params, out: Path) -> Iterator[Run]:
    run = Run(params, out, staging=out / ".tokengraft-staging")
    algorithm = run._blueprint.algorithm  # a recipe that cannot work is refused before any folder is made
    for export_format in params.exports:
        check_format(algorithm.name, export_format)
    if idle := idle_parameters(run._blueprint):
        say(f"These parameters have no effect on this kind of tokenizer: {', '.join(idle)}.")
    if params.dev_data:
        discover(params.dev_data)  # or a typo would show only after the corpus and the core
    with locked(out):
        layout.check_params_file(out)
        check_replaceable(run.tokenizer_path, list(FILES))
        for stage in STAGES:
            check_replaceable(out / stage, [FILE])
        remove(run._folder)
        try:
            layout.write_params(params, run._folder)
            yield run
            _publish(run)
        finally:
            remove(run._folder)
    run._staging = None


def _publish(run: Run) -> None:
    folders = sorted(path for path in run._folder.iterdir() if path.is_dir() and path.name != "tokenizer")
    for staged in folders:
        check_replaceable(run.out / staged.name, files_in(staged))
    for stage in STAGES:
        keep_edit(run.out, stage)
    with layout.replacing_tokenizer(run.tokenizer_path, run.out, [staged.name for staged in folders]) as folder:
        shutil.copytree(run._folder / "tokenizer", folder, dirs_exist_ok=True)  # it may be on another disk
    layout.write_params(run.params, run.out)
    for staged in folders:
        publish(staged, run.out / staged.name)

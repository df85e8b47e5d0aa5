"""The runner. It walks the stages in order, builds those that are stale, and commits each one whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokengraft._params import Params, save_params
from tokengraft._pipeline import replacing
from tokengraft._pipeline.checks import check_outputs, check_own_files, check_recipe
from tokengraft._pipeline.freshness import changes, read_stamps, stamp
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.stages import TOKENIZER
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.dropping import with_spelled_drops
from tokengraft._support.files import FORMAT_VERSION, write_json
from tokengraft._support.output import Output, publishing
from tokengraft._support.progress import say


def update(run: RunFolder, target: Stage) -> None:
    """Build each stage up to `target` that is missing or stale."""
    for stage in target.chain:
        if changes(run, stage, run.inputs.hashes):
            commit(run, stage)


def commit(run: RunFolder, stage: Stage, *given: Any) -> Any:
    """Build one stage, and publish it with its stamp and the run's parameters. Returns what it returns."""
    with publishing(run.workplace) as output:
        check_own_files(run.workplace)
        stamps = read_stamps(run)
        result = stage.build(run, output.folder(stage.name), *given)
        has_new_params = run.params != layout.saved_params(run.trained)
        if has_new_params:
            save_params(run.params, output.staging / layout.PARAMS_FILE)
            replacing.keep_changed_params(run.trained, output.staging)
        if stage.digest:
            built = replace(run, trained=output.staging)
            stamps[stage.name] = stamp(run, stage, run.inputs.hashes)
            stamps[stage.name]["digests"][f"{stage.name}/"] = stage.digest(built)
            replacing.keep_edit_by_hand(run, built, stage)
        if stage.digest or has_new_params:
            write_json(output.staging / layout.STAMPS_FILE, {"format_version": FORMAT_VERSION, "stages": stamps})
        if stage is TOKENIZER and run.workplace == run.out:
            check_outputs(run)
            if older := replacing.place_tokenizer(run, output, output.staging):
                say(f"In {run.out}, these are still of the previous tokenizer: {'/, '.join(older)}/")
    return result


@contextmanager
def new_run(params: Params, out: Path, output: Output) -> Iterator[RunFolder]:
    """An empty run in the output's staging folder. It replaces the one in `out` if the whole command succeeds.

    `out` is the output's folder, or one inside it.
    """
    params = with_spelled_drops(params)
    run = RunFolder.at(out, params, staging=output.staging / out.resolve().relative_to(output.home))
    check_recipe(run)
    check_outputs(run)
    replacing.announce(run)
    save_params(params, run.trained / layout.PARAMS_FILE)
    yield run
    replacing.take_over(run, output)

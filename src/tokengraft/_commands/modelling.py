"""What `adapt` and `distill` share: finding the tokenizer that a model is made for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokengraft._commands.given import Place, absolute
from tokengraft._params import load_params, read_by
from tokengraft._pipeline import runner
from tokengraft._pipeline.freshness import require_fresh
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.subject import Subject
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder, open_finished
from tokengraft._steps.inputs import Inputs
from tokengraft._support.errors import InputError
from tokengraft._support.output import publishing
from tokengraft._support.wording import named
from tokengraft._tokenizer import load_tokenizer


def make_model(
    place: Place, stage: Stage, given: dict[str, Any], out: Place | None, fill: Callable[[Subject, Path], Any]
) -> Any:
    """Fill `out`, or else the stage's folder in the run. `place` may be a tokenizer folder that has no run."""
    run, subject = _subject_of(place, stage, given, out)
    if out is None and run:
        return runner.commit(run, stage, subject)
    with publishing(absolute(str(out))) as output:
        return fill(subject, output.folder())


def _subject_of(
    place: Place, stage: Stage, given: dict[str, Any], out: Place | None
) -> tuple[RunFolder | None, Subject]:
    folder = absolute(place)
    is_tokenizer = (folder / "tokenizer.json").is_file() and not (folder / layout.PARAMS_FILE).is_file()
    run = None if is_tokenizer else open_finished(place)
    params = load_params(None, run.params.model_dump() if run else {}, given)
    if fixed := [name for name in given if name not in read_by(stage.name)]:
        raise InputError(f"This uses the tokenizer as it stands, and takes no {named(fixed)}. Train with that.")
    if run:
        require_fresh(run)
        return run, Subject(Inputs(params), run.tokenizer(), run.out)
    if out is None:
        raise InputError(f"{folder} is a tokenizer folder and no run, so give --out for the model.")
    subject = Subject(Inputs(params), load_tokenizer(folder), folder)
    base = str(subject.manifest.get("base_tokenizer"))
    if not params.model and base.count("/") == 1:  # a Hub name
        subject = Subject(Inputs(params.model_copy(update={"model": base})), subject.tokenizer, folder)
    return None, subject

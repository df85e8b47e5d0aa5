"""`tokengraft adapt`."""

from os import fspath
from typing import Any

from tokengraft._commands.given import Place, absolute
from tokengraft._model.report import Adaptation
from tokengraft._params import load_params, read_by
from tokengraft._pipeline import runner
from tokengraft._pipeline.freshness import require_fresh
from tokengraft._pipeline.stages import MODEL
from tokengraft._runs.folder import open_finished
from tokengraft._steps.inputs import Inputs
from tokengraft._support.errors import InputError
from tokengraft._support.output import publishing
from tokengraft._support.wording import named


def adapt(run: Place, *, model: Place | None = None, out: Place | None = None, **parameters: Any) -> Adaptation:
    """Write `model` with the run's tokenizer into `out`, or else into the run's `model/`. Print the result.

    If torch is installed, the model is also tuned as `tune_tokens` says, and measured against the base.
    """
    finished = open_finished(run)
    require_fresh(finished)
    given = parameters | ({"model": fspath(model)} if model else {})
    inputs = Inputs(load_params(None, finished.params.model_dump(), given))
    if fixed := [name for name in given if name not in read_by(MODEL.name)]:
        raise InputError(f"`adapt` uses the tokenizer as it stands, and takes no {named(fixed)}. Train with that.")
    if out is None:
        return runner.commit(finished, MODEL, inputs)
    with publishing(absolute(out)) as output:
        return MODEL.build(finished, output.folder(), inputs)

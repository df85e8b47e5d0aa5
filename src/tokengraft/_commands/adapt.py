"""`tokengraft adapt`."""

from os import fspath
from typing import Any

from tokengraft._commands.given import Place
from tokengraft._commands.modelling import make_model
from tokengraft._model.report import Adaptation
from tokengraft._pipeline.model import adapt_into
from tokengraft._pipeline.stages import MODEL


def adapt(run: Place, *, model: Place | None = None, out: Place | None = None, **parameters: Any) -> Adaptation:
    """Write `model` with the run's tokenizer into `out`, or else into the run's `model/`. Print the result.

    The model is by default the run's base. It is tuned if it has new tokens, and measured against the base.
    `run` may also be a tokenizer folder from a book, with `out`, and with `data` to tune on.
    """
    given = parameters | ({"model": fspath(model)} if model else {})
    return make_model(run, MODEL, given, out, adapt_into)

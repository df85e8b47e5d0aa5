"""`tokengraft distill`."""

from os import fspath
from typing import Any

from tokengraft._commands.given import Place
from tokengraft._commands.modelling import make_model
from tokengraft._pipeline.stages import STATIC
from tokengraft._pipeline.static import distill_into
from tokengraft._static.report import Distillation


def distill(
    run: Place, *, teacher: Place | None = None, out: Place | None = None, **parameters: Any
) -> Distillation:
    """Write a static embedding model with the run's tokenizer into `out`, or else into the run's `static/`.

    `teacher` is a sentence encoder. `run` may also be a tokenizer folder from a book, with `out` and `data`.
    Print the result.
    """
    given = parameters | ({"teacher": fspath(teacher)} if teacher else {})
    return make_model(run, STATIC, given, out, distill_into)

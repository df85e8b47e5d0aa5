"""`tokengraft compare`."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from tokengraft._book import job
from tokengraft._commands.given import Place, absolute, parameters_for
from tokengraft._notebook.comparison import anchored, check_out
from tokengraft._params import load_params, read_by
from tokengraft._pipeline.named_tokenizers import fresh_tokenizer
from tokengraft._pipeline.stages import ANALYSIS
from tokengraft._steps.evaluation import check_inputs
from tokengraft._support.errors import InputError
from tokengraft._support.output import publishing


def compare(tokenizers: Iterable[Place], *, data: Place, out: Place, **parameters: Any) -> Path:
    """Measure runs, tokenizer folders or Hub models on the text at `data`. Returns the book's front page."""
    places = [fspath(x) for x in ([tokenizers] if isinstance(tokenizers, str | PathLike) else tokenizers)]
    if not places:
        raise InputError("Name at least one tokenizer to compare: a run folder, a tokenizer.json or a Hub model.")
    given = parameters_for("analysis", parameters | {"data": data})
    params = load_params(None, given.pick(*read_by(ANALYSIS.name)), {"eval_data": given.data})
    check_out(absolute(out))
    for place in (*places, *params.baselines):
        fresh_tokenizer(place).tokenizer.get_vocab_size()  # a broken file is refused here, before any work
    check_inputs(params)
    for_notebook = params.model_dump(mode="json", exclude_defaults=True) | {"tokenizers": anchored(places)}
    with publishing(absolute(out)) as output:
        return job.report("compare", for_notebook, output, "Tokenizers compared")

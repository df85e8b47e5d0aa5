"""Measuring for the analysis chapter while the chapters before it run, on the core that their kernel leaves."""

import threading
from contextlib import suppress

from tokengraft._analysis.reading import reading_of
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.evaluation import given_text
from tokengraft._tokenizer import load_tokenizer


def read_ahead(run: RunFolder) -> None:
    """Put the readings of the baselines and of the core into the cache, in the background.

    Where that fails or comes too late, the notebook does the work itself, and says what is wrong.
    """
    params = run.params
    core = params.base_tokenizer or run.trained / "core"

    def read() -> None:
        with suppress(Exception):
            text = given_text(str(params.eval_data), params)
            for place in (*params.baselines, core):
                reading_of(load_tokenizer(place), text, run.inputs.cache, workers=1)

    if params.eval_data:
        threading.Thread(target=read, daemon=True).start()

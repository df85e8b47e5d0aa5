"""Measuring for the analysis chapter while the chapters before it run, on the core that their kernel leaves."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tokengraft._analysis.reading import reading_of
from tokengraft._pipeline.stages import CORPUS
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.evaluation import check_inputs, given_text
from tokengraft._tokenizer import load_tokenizer

_POLL_SECONDS = 0.05


@contextmanager
def reading_ahead(run: RunFolder) -> Iterator[None]:
    """Check the inputs of the analysis. Then, in the background, cache the reading of each of its tokenizers.

    Where a reading fails or comes too late, the notebook does the work itself, and says what is wrong.
    """
    check_inputs(run.params)
    params, ended = run.params, threading.Event()

    def wait_for(folder: Path) -> None:
        while not folder.is_dir() and not ended.wait(_POLL_SECONDS):
            pass

    def read() -> None:
        with suppress(Exception):
            text = given_text(str(params.eval_data), params)
            if CORPUS.wanted(params):  # which keeps every core busy
                wait_for(run.trained / CORPUS.name)
            for place in (*params.baselines, params.base_tokenizer or run.trained / "core", run.tokenizer_folder):
                if isinstance(place, Path):
                    wait_for(place)
                if not ended.is_set():
                    reading_of(load_tokenizer(place), text, run.inputs.cache, workers=1)

    if params.eval_data:
        threading.Thread(target=read, name=f"reading for {run.out}", daemon=True).start()
    try:
        yield
    finally:
        ended.set()

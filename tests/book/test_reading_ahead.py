"""The analysis finds its readings in the cache, though the tokenizers are written after reading ahead starts."""

import threading

import pytest
from support.text import write_made_up

from tokengraft._analysis.analysis import analyse
from tokengraft._book.reading_ahead import reading_ahead
from tokengraft._params import load_params
from tokengraft._pipeline import runner
from tokengraft._pipeline.stages import TOKENIZER
from tokengraft._steps.evaluation import evaluation_text
from tokengraft._support.output import publishing


def test_the_core_and_the_result_are_read_once_they_are_there(tmp_path, monkeypatch):
    text, out = tmp_path / "text", tmp_path / "run"
    write_made_up(text, ("en", "hi"))
    given = {"data": text, "eval_data": text, "cache_dir": tmp_path / "cache"}
    params = load_params("balanced", given | {"vocab_size": 1500, "english_core_size": 600})
    with publishing(out) as output, runner.new_run(params, out, output) as run, reading_ahead(run):
        [reader] = [thread for thread in threading.enumerate() if thread.name == f"reading for {run.out}"]
        runner.update(run, TOKENIZER)
        reader.join(120)
        monkeypatch.setattr("tokengraft._analysis.reading._read", lambda *_: pytest.fail("It was not read ahead"))
        analysis = analyse(run.tokenizers(), run.params, evaluation_text(run.inputs), {})
    assert analysis.mean("merged", "unk_char_share") == 0 < analysis.mean("core", "unk_char_share")

"""The size curve, held to tokenizers that were really trained at those sizes."""

import numpy as np
import pytest
from support.cli import tokengraft as command
from support.text import made_up_lines, write_lines

import tokengraft
from tokengraft._analysis.sizing import RARE, ModelShape
from tokengraft._notebook.run import finished
from tokengraft._steps.size_curve import size_curve

TEXT = {language: made_up_lines(language) for language in ("en", "ru")}
SIZES = (384, 512, 768, 1152, 1792)


def test_one_training_gives_the_figures_and_the_cheapest_of_a_real_sweep(tmp_path):
    write_lines(tmp_path / "text", TEXT)
    settings, model = {"data": tmp_path / "text", "out": tmp_path / "run"}, ModelShape(64, 128_000)
    tokens, rare = [], []
    for size in SIZES:
        run = tokengraft.train("kazakh-bpe", vocab_size=size, **settings)
        ids = [id for lines in TEXT.values() for each in run.tokenizer().encode_batch(lines) for id in each.ids]
        tokens.append(len(ids))
        rare.append((np.bincount(ids, minlength=size)[len(run.core()) :] < RARE).sum() / size)
    shape = {"model_width": model.width, "model_parameters": model.parameters}
    run = finished(tokengraft.train("kazakh-bpe", vocab_size=512, **shape, **settings))
    curve = size_curve(run.inputs, run.core(), run.additions(), run.tokenizer())
    places = curve.sizes.searchsorted(SIZES)
    assert curve.tokens[places].tolist() == tokens and curve.rare[places] == pytest.approx(rare)
    costs = np.array(tokens) * (model.parameters + model.width * np.array(SIZES))
    best = costs.argmin()
    assert 0 < best < 4 and SIZES[best - 1] < curve.cheapest(model) < SIZES[best + 1]
    printed = command("train", tmp_path / "run", "--out", tmp_path / "again").stdout
    assert f"has about {curve.cheapest(model):,} tokens" in printed and "not quality" in printed


def test_a_width_alone_is_refused(tmp_path):
    with pytest.raises(tokengraft.InputError, match="set both"):
        tokengraft.train("llm-bpe", model_width=512, out=tmp_path)

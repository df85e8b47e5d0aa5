"""Fairness for BPE."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import needs
from support.text import made_up_lines
from support.trained import ids_of, raw

import tokengraft
from tokengraft._analysis.metrics import gini
from tokengraft._corpus import read_texts
from tokengraft._learn.parity import next_multipliers
from tokengraft._params import Params


def unfairness(run, languages):
    return gini([sum(map(len, ids_of(raw(run), made_up_lines(x, 200, seed=3)))) for x in languages])


@pytest.mark.parametrize("recipe", ["kazakh-bpe", "hindi-bpe"])
def test_more_fairness_evens_out_held_out_text(train, dev, recipe):
    settings = {"languages": "en,de,hi,ru", "vocab_size": 1500}
    plain, none, half, full = (
        train(recipe, **settings),
        *(train(recipe, **settings, dev_data=dev, fairness=x) for x in (0, 0.5, 1)),
    )
    assert none.manifest()["tokenizer_sha256"] == plain.manifest()["tokenizer_sha256"]
    found = [unfairness(run, ("en", "de", "hi", "ru")) for run in (none, half, full)]
    assert found == sorted(found, reverse=True) and found[2] < 0.5 * found[0]


@pytest.mark.slow
def test_without_parallel_text_a_stand_in_evens_out_real_languages_and_code_keeps_its_weight(tmp_path):
    data, languages = needs.shared_data(), ("de", "el", "ko", "zh")
    sources = [{"language": code, "path": str(data / "train" / f"{code}.txt.gz")} for code in languages]
    sources.append({"language": "code", "path": __file__})
    held_out = read_texts(str(data / "dev"), Params())
    found = []
    for settings in ({"fairness": 0}, {}):
        run = tokengraft.train("llm-bpe", sources=sources, vocab_size=8000, out=tmp_path, **settings)
        found.append([sum(map(len, ids_of(raw(run), held_out[code]))) for code in languages])
    assert gini(found[1]) < 0.6 * gini(found[0]) and sum(found[1]) < 1.015 * sum(found[0])
    assert sorted(run.additions().facts["shares"]) == list(languages) and run.additions().facts["stand_in"]


def test_it_evens_out_the_languages_added_to_a_base(train, dev):
    base = train("kazakh-bpe", languages="en", vocab_size=600).out
    settings = {
        "base_tokenizer": base,
        "languages": "hi,ru",
        "dev_data": dev,
        "new_tokens": 600,
        "language_weights": {"hi": 3},
    }
    plain, fair = (unfairness(train("extend", **settings, fairness=x), ("hi", "ru")) for x in (0, 1))
    assert fair < 0.6 * plain


def test_workers_and_the_cache_change_no_byte(train, dev, tmp_path):
    train("kazakh-bpe", dev_data=dev, fairness=1, vocab_size=1700)
    first, second = (
        train("kazakh-bpe", dev_data=dev, fairness=0.6, workers=n, cache_dir=tmp_path / x)
        for n, x in ((1, "cache"), (3, "new"))
    )
    assert first.manifest()["files"] == second.manifest()["files"]


def test_a_source_with_no_dev_text_keeps_its_share():
    masses = {"de": 3.0, "hi": 1.0, "code": 2.0}
    multipliers = next_multipliers({"de": 1, "hi": 1}, {"de": 30, "hi": 45}, masses, 1)
    assert set(multipliers) == {"de", "hi"} and multipliers["hi"] > 1 > multipliers["de"]
    assert np.isclose(3 * multipliers["de"] + multipliers["hi"], 4, rtol=1e-3)


def test_wordpiece_is_fair_by_a_stand_in_unless_dev_text_is_parallel(train, dev):
    alone, given = (train("balanced", **settings).additions().facts for settings in ({}, {"dev_data": dev}))
    assert alone["shares"] != given["shares"] and alone["stand_in"] and "stand_in" not in given


def test_a_stored_run_in_which_it_was_idle_repeats(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "surface" / "format-1", tmp_path / "stored")
    path = stored / "bpe" / "params.yml"
    path.write_text(
        path.read_text().replace("fairness: 0.0", "fairness: 1.0").replace("dev_data: null", "dev_data: ../text")
    )
    again = tokengraft.train(path, out=tmp_path / "again")
    assert (again.tokenizer_path / "tokenizer.json").read_bytes() == (
        stored / "bpe/tokenizer/tokenizer.json"
    ).read_bytes()
